//! Random arguments for a program, what the evaluator makes of them, and the comparison with a back end's answer.

use crate::ast::{FREE, Param, Program, Role};
use crate::evaluate::{Expected, evaluate};
use crate::number::{Num, Ty};
use crate::random::Random;
use crate::tensor::{Tensor, tabulate};
use crate::worker::Message;
use std::fmt;

/// The most steps that the evaluator takes for one case.
const BUDGET: usize = 300_000;
/// The elements of the largest array in the rare case that is meant to be shared out among CPU threads.
const THREADED: usize = 70_000;

/// A view, and the buffer that it lies in.
struct Argument {
    param: Param,
    shape: Vec<usize>,
    strides: Vec<isize>,
    offset: usize,
    buffer: Vec<u64>,
}

pub struct Case {
    free: [usize; FREE],
    arguments: Vec<Argument>,
    pub expected: Expected,
}

impl Case {
    /// The same `draw` gives a parameter the same values, whatever else the program holds.
    pub fn new(program: &Program, draw: usize) -> Option<Case> {
        let mut random = Random::new(program.seed, &format!("case {draw}"));
        let mut free = program.least.map(|least| random.pick(&[1, 2, 3, 3, 4, 5, 7, 8, 9, 13, 17]).max(least as usize));
        if random.percent(20) {
            free[random.below(FREE)] += 30;
        }
        let special = random.pick(&[0, 0, 0, 1, 1, 2]);
        free[special] = match random.below(20) {
            2.. if program.differentiates && !draw.is_multiple_of(4) => {
                free[special].min(9).max(program.least[special] as usize)
            }
            0 | 1 => program.least[special] as usize,
            2..9 => random.pick(&[31, 32, 33, 64, 65, 100, 129, 257]),
            9..12 => random.pick(&[512, 513, 1025, 2050]),
            12..14 => random.pick(&[8193, 9000, 20_001]),
            _ => free[special],
        };
        let sizes = |free| {
            let size = move |param: &Param| {
                param.of.shape.iter().map(|extent| extent.given(free).max(1)).fold(1, usize::saturating_mul)
            };
            program.kernel.params.iter().map(size)
        };
        let threaded = draw == 1 && random.percent(8);
        while threaded && free[0] < THREADED && sizes(free).all(|size: usize| size < THREADED) {
            free[0] += free[0] / 4 + 1;
        }
        let budget = if threaded { 10 * BUDGET } else { BUDGET };
        if sizes(free).fold(0, usize::saturating_add) > budget / 4 {
            return None;
        }
        Case::drawn(program, draw, free, (random.percent(25), random.percent(35)), budget)
    }

    /// Dense arguments of ordinary values, with all free extents `side` above their least.
    pub fn of_side(program: &Program, side: usize) -> Option<Case> {
        let free = program.least.map(|least| least as usize + side);
        let size = |param: &Param| param.of.shape.iter().map(|extent| extent.given(free)).product::<usize>();
        program
            .kernel
            .params
            .iter()
            .all(|param| size(param) <= BUDGET)
            .then(|| Case::drawn(program, 0, free, (false, true), 4 * BUDGET))?
    }

    fn drawn(
        program: &Program,
        draw: usize,
        free: [usize; FREE],
        (wild, dense): (bool, bool),
        budget: usize,
    ) -> Option<Case> {
        let argument = |param: &Param| {
            let mut random = Random::new(program.seed, &format!("case {draw} {}", param.name));
            let mut argument = Argument::laid_out(param, free, dense, &mut random);
            argument.fill(free, wild, program.differentiates && draw % 3 < 2, &mut random);
            argument
        };
        let arguments: Vec<Argument> = program.kernel.params.iter().map(argument).collect();
        let extents = (0..FREE).map(|id| (format!("n{id}"), Tensor::scalar(Ty::Usize, Num::Int(free[id] as i128))));
        let scope = extents.chain(arguments.iter().map(|x| (x.param.name.clone(), x.tensor()))).collect();
        Some(Case { free, expected: evaluate(program, scope, budget)?, arguments })
    }

    pub fn request(&self) -> Message {
        let mut message = vec![self.free.map(|len| len as u64).into()];
        for x in &self.arguments {
            let (shape, strides) = (x.shape.iter().map(|&len| len as u64), x.strides.iter().map(|&step| step as u64));
            message.extend([shape.chain(strides).chain([x.offset as u64]).collect(), x.buffer.clone()]);
        }
        message
    }

    /// `reply` has a shape and the elements for each `&mut` buffer, then for each output.
    pub fn check(&self, error: &str, reply: &Message) -> Result<(), String> {
        let Expected { values, may_fault, must_fault, .. } = &self.expected;
        let allowed = may_fault.iter().any(|fault| error.starts_with(&format!("{fault:?}")));
        if !allowed && !error.is_empty() {
            return Err(format!("wrong error: {error}, where the evaluator allows {may_fault:?}"));
        }
        if *must_fault && !allowed {
            return Err(format!("missed fault: one of {may_fault:?}"));
        }
        let updated: Vec<&Argument> = self.arguments.iter().filter(|x| x.param.role == Role::Mutable).collect();
        let (outputs, finals) = values.split_at(values.len() - updated.len());
        let mut arrays = reply.chunks(2);
        for ((argument, expected), array) in updated.iter().zip(finals).zip(&mut arrays) {
            let (name, mut guards) = (&argument.param.name, array[1].clone());
            let positions = argument.positions();
            positions.iter().for_each(|&at| guards[at] = argument.buffer[at]);
            if let Some(at) = guards.iter().zip(&argument.buffer).position(|(now, before)| now != before) {
                return Err(format!("stray write: at {at} of the buffer around {name}"));
            }
            if !allowed {
                compare(name, expected, &positions.iter().map(|&at| array[1][at]).collect::<Vec<_>>())?;
            }
        }
        for (k, (expected, array)) in outputs.iter().zip(arrays).enumerate() {
            if !array[0].iter().map(|&len| len as usize).eq(expected.shape.iter().copied()) {
                return Err(format!("wrong shape: output {k} is {:?}, not {:?}", array[0], expected.shape));
            }
            compare(&format!("output {k}"), expected, &array[1])?;
        }
        Ok(())
    }
}

fn compare(name: &str, expected: &Tensor, bits: &[u64]) -> Result<(), String> {
    let wrong: Vec<usize> =
        (0..bits.len()).filter(|&i| !expected.data[i].admits(expected.ty.decode(bits[i]))).collect();
    let Some(&i) = wrong.first() else { return Ok(()) };
    Err(format!(
        "wrong value: {name}{:?} is {}, not {} ({} of {} differ)",
        tabulate(&expected.shape, <[usize]>::to_vec)[i],
        show(expected.ty.decode(bits[i])),
        show(expected.data[i]),
        wrong.len(),
        bits.len()
    ))
}

fn show(value: Num) -> String {
    match value {
        Num::Int(x) => x.to_string(),
        Num::Real(low, high) if low < high => format!("{low:?}..={high:?}"),
        Num::Real(x, _) => format!("{x:?}"),
        _ => format!("{value:?}"),
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "n0, n1, n2 = {:?}", self.free)?;
        self.arguments.iter().try_for_each(|x| {
            let first: Vec<String> = x.tensor().data.iter().take(12).map(|value| show(*value)).collect();
            let Argument { param: Param { name, .. }, shape, strides, offset, .. } = x;
            writeln!(f, "{name}: shape {shape:?}, strides {strides:?}, offset {offset}, starts {}", first.join(" "))
        })
    }
}

impl Argument {
    /// Sliced, stepped, flipped, transposed or broadcast, in a buffer of noise.
    fn laid_out(param: &Param, free: [usize; FREE], dense: bool, random: &mut Random) -> Argument {
        let shape: Vec<usize> = param.of.shape.iter().map(|extent| extent.given(free)).collect();
        let odd = if dense || param.role == Role::Host { 0 } else { 25 };
        let order = if random.percent(odd) { random.permutation(shape.len()) } else { (0..shape.len()).collect() };
        let margin = |random: &mut Random| if random.percent(2 * odd) { random.pick(&[1, 3, 16]) } else { 0 };
        let (mut strides, mut offset, mut span) = (vec![0; shape.len()], margin(random), 1);
        let before = offset;
        for &k in order.iter().rev() {
            if param.role == Role::Input && random.percent(odd / 5) {
                continue;
            }
            let step = span * if random.percent(odd) { 2 } else { 1 };
            let flipped = random.percent(odd);
            strides[k] = if flipped { -(step as isize) } else { step as isize };
            offset += if flipped { step * shape[k].saturating_sub(1) } else { 0 };
            span = step * (shape[k].max(1) + usize::from(random.percent(odd)));
        }
        let ty = param.of.ty;
        let buffer =
            (0..before + span + margin(random)).map(|_| ty.encode(ty.number(random.between(70, 99)))).collect();
        Argument { param: param.clone(), shape, strides, offset, buffer }
    }

    fn positions(&self) -> Vec<usize> {
        let distance = |i: &[usize]| i.iter().zip(&self.strides).map(|(&i, step)| i as isize * step).sum();
        tabulate(&self.shape, |i| self.offset.wrapping_add_signed(distance(i)))
    }

    /// Mostly small whole numbers, whose sums are exact in any order. `smooth` ones are where most functions have a slope.
    fn fill(&mut self, free: [usize; FREE], wild: bool, smooth: bool, random: &mut Random) {
        let (ty, positions) = (self.param.of.ty, self.positions());
        let (spread, rare) = (random.pick(&[2, 4, 4, 9, 60]), random.pick(&[0, 1, 10, 40]));
        let (fractional, beyond) = (wild && random.percent(40), usize::from(random.percent(4)));
        let below = |random: &mut Random, end: usize| Num::Int((random.below(end.max(1)) as i128).min(ty.limits().1));
        let value = |_| match self.param.role {
            Role::Indices(_) | Role::Offsets(_) if beyond == 1 && random.percent(rare) => special(ty, random),
            Role::Indices(extent) => below(random, extent.given(free) + beyond),
            Role::Offsets(extent) => below(random, extent.given(free) + 1 + beyond),
            _ if smooth && ty.is_float() => Num::exactly(random.between(16, 250) as f64 / 256.0),
            _ if wild && random.percent(rare) => special(ty, random),
            _ if fractional && ty.is_float() => Num::exactly(random.between(-4000, 4000) as f64 / 1000.0),
            _ => ty.number(random.between(if ty.is_signed() { -spread } else { 0 }, spread)),
        };
        let mut values: Vec<u64> = positions.iter().map(value).map(|value| ty.encode(value)).collect();
        if matches!(self.param.role, Role::Offsets(_)) && (beyond == 0 || random.percent(50)) {
            values.sort_unstable();
        }
        positions.into_iter().zip(values).for_each(|(at, bits)| self.buffer[at] = bits);
    }

    fn tensor(&self) -> Tensor {
        let ty = self.param.of.ty;
        let data: Vec<Num> = self.positions().into_iter().map(|at| ty.decode(self.buffer[at])).collect();
        Tensor { ty, shape: self.shape.clone(), data: data.into(), on_device: self.param.role != Role::Host }
    }
}

fn special(ty: Ty, random: &mut Random) -> Num {
    if !ty.is_float() {
        let ((least, most), any) = (ty.limits(), random.bits().into());
        return ty.wrap(random.pick(&[least, most, -1, most / 2 + 1, any]));
    }
    let (_, tiny, greatest) = ty.precision();
    let magnitude = random.pick(&[f64::NAN, f64::INFINITY, 0.0, 0.5, 2.5, 300.0, 3e9, 1e19, tiny / 4.0, greatest]);
    Num::exactly(magnitude * random.pick(&[1.0, -1.0]))
}
