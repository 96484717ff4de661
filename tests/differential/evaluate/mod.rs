//! The reference: runs a program eagerly, one whole array at a time. It shares nothing with the compiler.
//!
//! A fault is an element's value. The call must report it if it reaches an output, must not if it stays on the side
//! of a choice that is not taken, and may if it is dropped in any other way, since dead code need not run.

mod collectives;
mod gradients;
mod shapes;

use crate::ast::{Expr, FREE, Function, Head, HelperCall, Jump, Pick, Program, Role, Stmt};
use crate::elementwise::{self, apply, cast, divides};
use crate::number::{Fault, Num, Ty};
use crate::reduce::{self, reduce};
use crate::tensor::{Tensor, broadcast, spliced, tabulate};
use std::collections::BTreeSet;
use std::rc::Rc;

pub struct Expected {
    /// The outputs, then the `&mut` parameters.
    pub values: Vec<Tensor>,
    pub may_fault: BTreeSet<Fault>,
    pub must_fault: bool,
    /// The elements that its operations compute, reduce and assign, and those of its arguments and outputs. Views are
    /// free, and a choice on a scalar pays for one side.
    pub work: usize,
}

/// `None` if the run takes more than `budget` steps, or if control flow depends on something unknown.
pub fn evaluate(program: &Program, arguments: Vec<(String, Tensor)>, budget: usize) -> Option<Expected> {
    let work = arguments.iter().map(|(_, x)| x.data.len()).sum();
    let scope = arguments.into_iter().map(|(name, value)| (name, Binding::Memory(value))).collect();
    let mut machine = Machine { helpers: &program.helpers, scope, may_fault: BTreeSet::new(), budget, work };
    machine.statements(&program.kernel.body)?;
    let updated = program.kernel.params.iter().filter(|p| p.role == Role::Mutable).map(|p| Expr::Name(p.name.clone()));
    let mut values = Vec::new();
    for expr in program.kernel.outputs.iter().map(|output| output.value.clone()).chain(updated) {
        let x = machine.value(&expr)?;
        values.push(Tensor { data: Rc::new(x.data.iter().map(|value| x.ty.stored(*value)).collect()), ..x });
    }
    let must_fault = machine.may_fault.contains(&Fault::Assertion)
        || values.iter().any(|x| matches!(Num::taint(&x.data), Some(Num::Fault(_))));
    let work = machine.work + values.iter().map(|x| x.data.len()).sum::<usize>();
    Some(Expected { values, work, may_fault: machine.may_fault, must_fault })
}

/// It starts with the free extents.
type Scope<'a> = Vec<(String, Binding<'a>)>;

#[derive(Clone)]
enum Binding<'a> {
    Local(Tensor),
    /// A parameter, where an assignment rounds to the storage type.
    Memory(Tensor),
    Closure(&'a [String], &'a Expr, Scope<'a>),
}

struct Machine<'a> {
    helpers: &'a [Function],
    scope: Scope<'a>,
    may_fault: BTreeSet<Fault>,
    budget: usize,
    work: usize,
}

impl<'a> Machine<'a> {
    fn find(&mut self, name: &str) -> Option<&mut Binding<'a>> {
        self.scope.iter_mut().rev().find(|(bound, _)| bound == name).map(|(_, binding)| binding)
    }

    fn spend(&mut self, steps: usize) -> Option<()> {
        self.budget.checked_sub(steps + 4).map(|left| self.budget = left)
    }

    fn build(&mut self, like: &Tensor, shape: &[usize], element: impl FnMut(&[usize]) -> Num) -> Option<Tensor> {
        self.spend(shape.iter().product())?;
        Some(Tensor { shape: shape.into(), data: Rc::new(tabulate(shape, element)), ..*like })
    }

    /// As [`Machine::build`], for an operation that is more than a view.
    fn compute(&mut self, like: &Tensor, shape: &[usize], element: impl FnMut(&[usize]) -> Num) -> Option<Tensor> {
        self.work += shape.iter().product::<usize>();
        self.build(like, shape, element)
    }

    fn note_faults(&mut self, x: &Tensor) {
        self.may_fault.extend(x.data.iter().filter_map(|x| if let Num::Fault(fault) = x { Some(fault) } else { None }));
    }

    fn statements(&mut self, statements: &'a [Stmt]) -> Option<Option<Jump>> {
        for statement in statements {
            if let Some(jump) = self.statement(statement)? {
                return Some(Some(jump));
            }
        }
        Some(None)
    }

    fn block(&mut self, statements: &'a [Stmt], bound: Scope<'a>) -> Option<Option<Jump>> {
        let outer = self.scope.len();
        self.scope.extend(bound);
        let jump = self.statements(statements);
        self.scope.truncate(outer);
        jump
    }

    fn statement(&mut self, statement: &'a Stmt) -> Option<Option<Jump>> {
        match statement {
            Stmt::Let { bindings, .. } => {
                let bound = self.bind(bindings.iter().map(|(name, value)| (name, value)))?;
                self.work += bound
                    .iter()
                    .map(|(_, it)| if let Binding::Local(x) = it { x.data.len() } else { 0 })
                    .sum::<usize>();
                self.scope.extend(bound);
            }
            Stmt::Closure { name, params, body } => {
                self.scope.push((name.clone(), Binding::Closure(params, body, self.scope.clone())));
            }
            Stmt::Assign { name, picks, op, value } => self.assign(name, picks, op, value)?,
            Stmt::Update { name, picks, call } => self.update(name, picks, call)?,
            Stmt::If { condition, then, otherwise } => {
                let side = if self.control(condition)? == 1 { then } else { otherwise };
                return self.block(side, vec![]);
            }
            Stmt::Loop { label, head, body } => return self.repeat(*label, head, body),
            Stmt::Jump(jump) => return Some(Some(*jump)),
            // It ends the loops early, so what follows may meet any fault.
            Stmt::Assert(condition) if self.control(condition)? == 0 => {
                self.may_fault.extend([Fault::Assertion, Fault::OutOfBounds, Fault::DivisionByZero, Fault::Empty]);
            }
            Stmt::Assert(_) => {}
            Stmt::Gradient(gradient) => self.gradient(gradient)?,
        }
        Some(None)
    }

    fn bind<'e>(&mut self, bindings: impl Iterator<Item = (&'e String, &'e Expr)>) -> Option<Scope<'a>> {
        bindings.map(|(name, value)| Some((name.clone(), Binding::Local(self.value(value)?)))).collect()
    }

    fn control(&mut self, expr: &Expr) -> Option<i128> {
        if let Num::Int(value) = self.value(expr)?.data[0] { Some(value) } else { None }
    }

    fn repeat(&mut self, label: usize, head: &Head, body: &'a [Stmt]) -> Option<Option<Jump>> {
        let trips: Box<dyn Iterator<Item = Scope<'a>>> = match head {
            Head::For { name, range, reversed, step } => {
                let ty = self.value(&range[1])?.ty;
                let (start, end) = (self.control(&range[0])?, self.control(&range[1])?);
                let counter = move |i| Tensor::scalar(ty, Num::Int(if *reversed { start + end - 1 - i } else { i }));
                Box::new((start..end).step_by(*step).map(move |i| vec![(name.clone(), Binding::Local(counter(i)))]))
            }
            _ => Box::new(std::iter::repeat(vec![])),
        };
        for bound in trips {
            // A trip is dear in the simulator, however little it does.
            self.spend(500)?;
            self.work += 4;
            if let Head::While(condition) = head
                && self.control(condition)? == 0
            {
                break;
            }
            match self.block(body, bound)? {
                Some(jump) if jump.label.is_some_and(|target| target != label) => return Some(Some(jump)),
                Some(jump) if jump.breaks => break,
                _ => {}
            }
        }
        Some(None)
    }

    fn assign(&mut self, name: &str, picks: &[Pick], op: &str, value: &Expr) -> Option<()> {
        let place = Expr::Name(name.into());
        let old = self.value(&place)?;
        let all = self.build(&old, &old.shape, |i| Num::Int(old.position(i) as i128))?;
        let mut positions = self.index(all.clone(), picks)?;
        self.note_faults(&positions);
        self.work += positions.data.len();
        let mut is_scatter = false;
        for pick in picks {
            is_scatter |= if let Pick::At(at) = pick { !self.value(at)?.shape.is_empty() } else { false };
        }
        let new = match op {
            "" => self.value(value)?,
            "+" | "-" if is_scatter => {
                let terms = self.value(&if op == "-" { Expr::call("neg", [value.clone()]) } else { value.clone() })?;
                let sums = self.scatter("sum", &old, &positions, &terms)?;
                positions = all;
                Tensor { on_device: terms.on_device, ..sums }
            }
            _ => self.value(&Expr::call(op, [place.index(picks.into()), value.clone()]))?,
        };
        let (target, rounds) = match self.find(name)? {
            Binding::Memory(target) => (target, true),
            Binding::Local(target) => (target, false),
            Binding::Closure(..) => return None,
        };
        target.on_device &= rounds || new.on_device;
        let data = Rc::make_mut(&mut target.data);
        tabulate(&positions.shape, |i| match positions.at(i) {
            Num::Int(at) => data[at as usize] = if rounds { old.ty.stored(new.at(i)) } else { new.at(i) },
            lost => data.fill(lost),
        });
        Some(())
    }

    /// Runs a helper's statements, and leaves its scope in place. Returns the helper and its caller's scope.
    fn enter(&mut self, call: &HelperCall, updated: Option<Binding<'a>>) -> Option<(&'a Function, Scope<'a>)> {
        let helper = self.helpers.iter().find(|helper| helper.name == call.name)?;
        let mut names = helper.params.iter().map(|param| &param.name);
        let mut scope = self.scope[..FREE].to_vec();
        if let Some(binding) = updated {
            scope.push((names.next()?.clone(), binding));
        }
        scope.extend(self.bind(names.zip(&call.args))?);
        let caller = std::mem::replace(&mut self.scope, scope);
        self.statements(&helper.body)?;
        Some((helper, caller))
    }

    /// Copies the place in and out, which is right because the other arguments are values, not references.
    fn update(&mut self, name: &str, picks: &[Pick], call: &HelperCall) -> Option<()> {
        let part = self.value(&Expr::Name(name.into()).index(picks.into()))?;
        let rounds = matches!(self.find(name)?, Binding::Memory(_));
        let (helper, caller) =
            self.enter(call, Some(if rounds { Binding::Memory(part) } else { Binding::Local(part) }))?;
        let updated = std::mem::replace(&mut self.scope, caller).swap_remove(FREE);
        self.scope.push(updated);
        self.assign(name, picks, "", &Expr::Name(helper.params[0].name.clone()))?;
        self.scope.pop().map(drop)
    }

    /// For a use that may drop elements.
    fn value(&mut self, expr: &Expr) -> Option<Tensor> {
        self.operand(expr).inspect(|x| self.note_faults(x))
    }

    fn operand(&mut self, expr: &Expr) -> Option<Tensor> {
        match expr {
            Expr::Literal(ty, value) | Expr::Bare(ty, value) => Some(Tensor::scalar(*ty, cast(*value, *ty, false))),
            Expr::Host(decoy) => self.operand(&Expr::Literal(decoy.value.0, decoy.value.1)),
            Expr::Helper(call) => {
                let (helper, caller) = self.enter(call, None)?;
                self.operand(&helper.outputs[0].value).inspect(|_| self.scope = caller)
            }
            Expr::Typed(_, inner) => self.operand(inner),
            Expr::Alike(both) => self.operand(&both[1]),
            Expr::Name(name) => match self.find(name)? {
                Binding::Local(x) | Binding::Memory(x) => Some(x.clone()),
                Binding::Closure(..) => None,
            },
            Expr::List(items) => {
                let items: Vec<Num> = items.iter().map(|x| self.control(x).map(Num::Int)).collect::<Option<_>>()?;
                self.build(&Tensor::scalar(Ty::Usize, Num::Unknown), &[items.len()], |i| items[i[0]])
            }
            Expr::Cast(x, ty) => {
                let x = self.operand(x)?;
                self.compute(&Tensor { ty: *ty, ..x.clone() }, &x.shape, |i| cast(x.at(i), *ty, x.on_device))
            }
            Expr::If(parts) => self.choose(&parts[0], &parts[1], &parts[2]),
            Expr::Index(x, picks) => self.value(x).and_then(|x| self.index(x, picks)),
            Expr::Call(name, args) | Expr::Method(name, args) => self.call(name, args),
        }
    }

    fn call(&mut self, name: &str, args: &[Expr]) -> Option<Tensor> {
        let truth = |holds| Expr::Literal(Ty::Bool, Num::truth(holds));
        if let Some(Binding::Closure(params, body, mut scope)) = self.find(name).cloned() {
            scope.extend(self.bind(params.iter().zip(args))?);
            let caller = std::mem::replace(&mut self.scope, scope);
            return self.operand(body).inspect(|_| self.scope = caller);
        }
        match name {
            "&&" => self.choose(&args[0], &args[1], &truth(false)),
            "concat" | "stack" => {
                let Expr::List(parts) = &args[0] else { return None };
                self.join(name, parts, &args[1])
            }
            "||" => self.choose(&args[0], &truth(true), &args[1]),
            _ => {
                let args: Vec<Tensor> = args.iter().map(|arg| self.operand(arg)).collect::<Option<_>>()?;
                match self.whole_array(name, &args) {
                    Some(result) => result.inspect(|_| args.iter().for_each(|arg| self.note_faults(arg))),
                    None => self.map(name, &args),
                }
            }
        }
    }

    fn choose(&mut self, mask: &Expr, yes: &Expr, no: &Expr) -> Option<Tensor> {
        let mask = self.value(mask)?;
        let mut side = |expr, other: Num| {
            let (before, work) = (self.may_fault.clone(), self.work);
            let x = self.operand(expr)?;
            if mask.data.iter().all(|taken| *taken == other) {
                self.may_fault = before;
                self.work = if mask.shape.is_empty() { work } else { self.work };
            } else if Num::taint(&mask.data).is_some() {
                self.note_faults(&x);
            }
            Some(x)
        };
        let parts = [side(yes, Num::truth(false))?, side(no, Num::truth(true))?, mask];
        let shape = broadcast(&parts);
        if shape.contains(&0) {
            parts.iter().for_each(|x| self.note_faults(x));
        }
        self.compute(&Tensor { on_device: parts[2].on_device, ..parts[0].clone() }, &shape, |i| match parts[2].at(i) {
            Num::Int(taken) => parts[1 - taken as usize].at(i),
            lost => lost,
        })
    }

    fn map(&mut self, op: &str, args: &[Tensor]) -> Option<Tensor> {
        let (ty, shape) = (args[0].ty, broadcast(args));
        if divides(op) && !ty.is_float() {
            let lost = args.iter().any(|x| Num::taint(&x.data).is_some());
            let unused = shape.contains(&0) && args[1].data.contains(&Num::Int(0));
            self.may_fault.extend((lost || unused).then_some(Fault::DivisionByZero));
        }
        // One of several faults may hide the others.
        if shape.contains(&0) || args.iter().filter(|x| Num::taint(&x.data).is_some()).count() > 1 {
            args.iter().for_each(|x| self.note_faults(x));
        }
        let on_device = args.iter().any(|x| x.on_device);
        let like = Tensor { ty: elementwise::result_type(op, ty), on_device, ..args[0].clone() };
        self.compute(&like, &shape, |i| apply(op, ty, &args.iter().map(|x| x.at(i)).collect::<Vec<_>>()))
    }

    /// Rearranges axis `k`.
    fn along(&mut self, x: &Tensor, k: usize, len: usize, source: impl Fn(usize) -> usize) -> Option<Tensor> {
        self.build(x, &spliced(&x.shape, k, 1, &[len]), |i| x.at(&spliced(i, k, 1, &[source(i[k])])))
    }

    fn permute(&mut self, x: &Tensor, axes: Vec<usize>) -> Option<Tensor> {
        let shape: Vec<usize> = axes.iter().map(|&k| x.shape[k]).collect();
        let inverse: Vec<usize> = (0..axes.len()).filter_map(|k| axes.iter().position(|&axis| axis == k)).collect();
        self.build(x, &shape, |i| x.at(&inverse.iter().map(|&k| i[k]).collect::<Vec<_>>()))
    }

    fn reduce(&mut self, op: &str, x: &Tensor, axis: Option<usize>) -> Option<Tensor> {
        self.spend(x.data.len())?;
        self.work += x.data.len();
        self.note_faults(x);
        let like = Tensor { ty: reduce::result_type(op, x.ty)?, ..x.clone() };
        let Some(k) = axis else { return self.build(&like, &[], |_| reduce(op, x.ty, &x.data)) };
        if x.shape[k] == 0 && reduce(op, x.ty, &[]) == Num::Fault(Fault::Empty) {
            self.may_fault.insert(Fault::Empty);
        }
        self.build(&like, &spliced(&x.shape, k, 1, &[]), |i| {
            reduce(op, x.ty, &tabulate(&[x.shape[k]], |j| x.at(&spliced(i, k, 0, j))))
        })
    }

    /// Several `axes` are reduced as one, in row-major order.
    fn reduce_axes(&mut self, op: &str, x: &Tensor, axes: &[i64], keeps: bool) -> Option<Tensor> {
        let rank = x.shape.len();
        let (reduced, others): (Vec<_>, Vec<_>) =
            (0..rank).partition(|&k| axes.iter().any(|axis| axis.rem_euclid(rank as i64) == k as i64));
        let count = reduced.iter().map(|&k| x.shape[k]).product();
        let shape = others.iter().map(|&k| x.shape[k]).chain([count]).collect();
        let rows = Tensor { shape, ..self.permute(x, [&others[..], &reduced].concat())? };
        let result = self.reduce(op, &rows, Some(others.len()))?;
        let kept = (0..rank).map(|k| if reduced.contains(&k) { 1 } else { x.shape[k] });
        Some(if keeps { Tensor { shape: kept.collect(), ..result } } else { result })
    }

    /// The outer `None` means that the operation is elementwise.
    fn whole_array(&mut self, name: &str, args: &[Tensor]) -> Option<Option<Tensor>> {
        if let Some(result) = self.rearranged(name, args).or_else(|| self.collective(name, args)) {
            return Some(result);
        }
        let (x, rank) = (&args[0], args[0].shape.len());
        let number = |k: usize| args[k].integers()[0];
        let axis = |rank: usize| number(1).rem_euclid(rank as i64) as usize;
        let list = |k: usize| args[k].integers().into_iter().map(|len| len as usize).collect::<Vec<_>>();
        let column = || Tensor { shape: vec![x.shape[0], 1], ..x.clone() };
        let host = Tensor::scalar(Ty::Usize, Num::Int(0));
        let diagonal = |machine: &mut Self| machine.build(x, &[x.shape[0].min(x.shape[1])], |i| x.at(&[i[0]; 2]));
        Some(match name {
            "len" => Some(Tensor::scalar(Ty::Usize, Num::Int(x.data.len() as i128))),
            "shape" => self.build(&host, &[rank], |k| Num::Int(x.shape[k[0]] as i128)),
            "arange" => self.build(&host, &list(0), |i| Num::Int(i[0] as i128)),
            "random.bits::<u32>" | "random.uniform::<f32>" => {
                let (shape, ty) = (list(0), if name.contains("bits") { Ty::U32 } else { Ty::F32 });
                self.compute(&Tensor { ty, on_device: true, ..host }, &shape, |i| {
                    let word =
                        crate::random::drawn(i.iter().zip(&shape).fold(0, |position, (i, len)| position * len + i));
                    if ty == Ty::U32 {
                        Num::Int(word.into())
                    } else {
                        Num::exactly(f64::from(word >> 8) / f64::from(1 << 24))
                    }
                })
            }
            "zeros" => self.build(&host, &list(0), |_| Num::Int(0)),
            "zeros_like" => self.build(&Tensor { ty: x.ty, ..host }, &x.shape, |_| x.ty.number(0)),
            "full" => self.build(&args[1], &list(0), |_| args[1].data[0]),
            "broadcast_to" => self.build(x, &list(1), |i| x.at(i)),
            "t" => self.permute(x, (0..rank).rev().collect()),
            "permute" => self.permute(x, list(1)),
            "insert_axis" => Some(Tensor { shape: spliced(&x.shape, axis(rank + 1), 0, &[1]), ..x.clone() }),
            "flip" | "roll_axis" | "step_axis" => {
                let (k, len) = (axis(rank), x.shape[axis(rank)]);
                match name {
                    "flip" => self.along(x, k, len, |i| len - 1 - i),
                    // A helper's caller may pass a shift that faults or is unknown, and then no position is known.
                    "roll_axis" if Num::taint(&args[2].data).is_some() => None,
                    "roll_axis" => self.along(x, k, len, |i| (i as i64 - number(2)).rem_euclid(len as i64) as usize),
                    _ => self.along(x, k, len.div_ceil(number(2) as usize), |i| i * number(2) as usize),
                }
            }
            "diag" => diagonal(self),
            "trace" => diagonal(self).and_then(|x| self.reduce("sum", &x, None)),
            "outer" => self.map("*", &[column(), args[1].clone()]),
            "dot" => {
                let (left, k) = if args[1].shape.len() == 2 { (column(), 0) } else { (x.clone(), rank - 1) };
                self.map("*", &[left, args[1].clone()]).and_then(|x| self.reduce("sum", &x, Some(k)))
            }
            "segment_sum" => {
                self.work += x.data.len() + args[1].data.len();
                let offsets = list(1);
                self.may_fault.extend(offsets.iter().any(|&at| at > x.data.len()).then_some(Fault::OutOfBounds));
                self.build(x, &[offsets.len() - 1], |i| match x.data.get(offsets[i[0]]..offsets[i[0] + 1]) {
                    Some(segment) => reduce("sum", x.ty, segment),
                    None => Num::Fault(Fault::OutOfBounds),
                })
            }
            _ => match name.rsplit_once('_') {
                Some((op, how @ ("axis" | "keepdim"))) => {
                    self.reduce_axes(op, x, &args[1].integers(), how == "keepdim")
                }
                _ if args.len() == 1 && reduce::result_type(name, x.ty).is_some() => self.reduce(name, x, None),
                _ => return None,
            },
        })
    }
}
