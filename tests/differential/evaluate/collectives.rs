//! The reference for scatters, scans, sorts and matrix products.

use super::Machine;
use crate::dual;
use crate::elementwise::apply;
use crate::number::{Num, Ty};
use crate::reduce::{reduce, running_sums};
use crate::tensor::{Tensor, broadcast, spliced, tabulate};
use std::cmp::Ordering;
use std::rc::Rc;

impl Machine<'_> {
    /// Each element of `x`, reduced by `op` with the values whose `positions` are its own.
    pub(super) fn scatter(&mut self, op: &str, x: &Tensor, positions: &Tensor, values: &Tensor) -> Option<Tensor> {
        let mut terms = Vec::from_iter(x.data.iter().map(|&old| vec![old]));
        tabulate(&positions.shape, |i| {
            if let Num::Int(at) = positions.at(i) {
                terms[at as usize].push(values.at(i));
            }
        });
        let lost = Num::taint(&positions.data);
        self.work += positions.data.len();
        self.build(x, &x.shape, |i| match &terms[x.position(i)][..] {
            _ if lost.is_some() => lost.unwrap(),
            &[untouched] => untouched,
            all => reduce(op, x.ty, all),
        })
    }

    /// Replaces each lane of `x` along axis `k` by the `len` elements that `change` makes of it.
    fn by_lanes(
        &mut self,
        x: &Tensor,
        ty: Ty,
        [k, len]: [usize; 2],
        change: impl Fn(&[Num]) -> Vec<Num>,
    ) -> Option<Tensor> {
        let others = Tensor { shape: spliced(&x.shape, k, 1, &[1]), ..x.clone() };
        let lanes = tabulate(&others.shape, |i| change(&tabulate(&[x.shape[k]], |j| x.at(&spliced(i, k, 1, j)))));
        self.work += x.data.len();
        self.compute(&Tensor { ty, ..x.clone() }, &spliced(&x.shape, k, 1, &[len]), |i| lanes[others.position(i)][i[k]])
    }

    pub(super) fn matrix_product(&mut self, a: &Tensor, b: &Tensor) -> Option<Tensor> {
        let [left, right] = [(a, 0), (b, 2)]
            .map(|(x, from_end)| Tensor { shape: spliced(&x.shape, x.shape.len() - from_end, 0, &[1]), ..x.clone() });
        let shape = broadcast(&[left.clone(), right.clone()]);
        let terms = self.compute(a, &shape, |i| unrounded(a.ty, left.at(i), right.at(i)))?;
        self.reduce("sum", &terms, Some(shape.len() - 2))
    }

    /// The outer `None` means that `name` is none of these.
    pub(super) fn collective(&mut self, name: &str, args: &[Tensor]) -> Option<Option<Tensor>> {
        let (x, ty, stem) = (&args[0], args[0].ty, name.trim_end_matches("_axis"));
        let number = |k: usize| args[k].integers()[0];
        let last = x.shape.len().saturating_sub(1);
        let axis = || if stem == name { last } else { number(1).rem_euclid(x.shape.len() as i64) as usize };
        Some(match stem {
            "cumsum" | "cumprod" | "cummin" | "cummax" => {
                let flat = Tensor { shape: vec![x.data.len()], ..x.clone() };
                let (x, k) = if stem == name { (&flat, 0) } else { (x, axis()) };
                let extra = if starts_again(&stem[3..], &x.data) { x.data.len() * x.shape[k] / 4 } else { 0 };
                self.spend(extra)
                    .and_then(|()| self.by_lanes(x, ty, [k, x.shape[k]], |lane| running(&stem[3..], ty, lane)))
            }
            "sort" | "argsort" | "top_k.0" | "top_k.1" => {
                let (k, is_top, gives_values) = (axis(), stem.starts_with("top"), matches!(stem, "sort" | "top_k.0"));
                let len = if is_top { number(1) as usize } else { x.shape[k] };
                self.by_lanes(x, if gives_values { ty } else { Ty::Usize }, [k, len], |lane| {
                    let Some(lost) = unordered(lane) else {
                        let mut places = Vec::from_iter(0..lane.len());
                        places.sort_by(|&a, &b| if is_top { order(lane[b], lane[a]) } else { order(lane[a], lane[b]) });
                        return places
                            .into_iter()
                            .map(|at| if gives_values { lane[at] } else { Num::Int(at as i128) })
                            .collect();
                    };
                    vec![lost; len]
                })
            }
            "searchsorted" => {
                let (keys, lost) = (&args[1], unordered(&x.data));
                self.work += keys.data.len();
                self.compute(&Tensor { ty: Ty::Usize, ..x.clone() }, &keys.shape, |i| match unordered(&[keys.at(i)]) {
                    // Bisection may never meet a fault in the vector, or need its key.
                    _ if lost.is_some() || x.data.is_empty() && !keys.at(i).is_sharp() => Num::Unknown,
                    Some(lost) => lost,
                    None => Num::Int(x.data.partition_point(|&below| order(below, keys.at(i)).is_lt()) as i128),
                })
            }
            "matmul" => self.matrix_product(x, &args[1]),
            "dot" if last == 1 && args[1].shape.len() == 2 => self.matrix_product(x, &args[1]),
            "bincount" => {
                let zeros = Tensor {
                    ty: Ty::Usize,
                    shape: vec![number(1) as usize],
                    data: Rc::new(vec![Num::Int(0); number(1) as usize]),
                    ..*x
                };
                self.scatter_at("sum", &zeros, x, &Tensor::scalar(Ty::Usize, Num::Int(1)))
            }
            "scatter_max" | "scatter_min" => self.scatter_at(&stem[8..], x, &args[1], &args[2]),
            _ => return None,
        })
    }

    /// A new array, which is `x` but for a scatter to the rows at `indices`.
    fn scatter_at(&mut self, op: &str, x: &Tensor, indices: &Tensor, values: &Tensor) -> Option<Tensor> {
        let all = self.compute(x, &x.shape, |i| Num::Int(x.position(i) as i128))?;
        let indices = self.checked(indices, 0, x.shape[0])?;
        let positions = self.gather(&all, &[(0, indices)])?;
        self.scatter(op, x, &positions, values)
    }
}

/// Whether the reference reduces each prefix anew. A tie's slope is shared among all who lead in it.
fn starts_again(op: &str, xs: &[Num]) -> bool {
    op == "prod" || op != "sum" && dual::any(xs)
}

fn running(op: &str, ty: Ty, lane: &[Num]) -> Vec<Num> {
    match op {
        "sum" => running_sums(ty, lane),
        _ if starts_again(op, lane) => (1..=lane.len()).map(|len| reduce(op, ty, &lane[..len])).collect(),
        _ => {
            let step = |so_far: &mut Option<Num>, &x| Some(*so_far.insert(reduce(op, ty, &[so_far.unwrap_or(x), x])));
            lane.iter().scan(None, step).collect()
        }
    }
}

/// What a sort of these gives, if their order is not known.
fn unordered(lane: &[Num]) -> Option<Num> {
    Num::taint(lane).or(lane.iter().any(|x| !x.is_sharp()).then_some(Num::Unknown))
}

/// NaN is last, and the zeros are equal.
fn order(a: Num, b: Num) -> Ordering {
    match (a, b) {
        (Num::Int(a), Num::Int(b)) => a.cmp(&b),
        _ => a.ends()[0].partial_cmp(&b.ends()[0]).unwrap_or(a.is_nan().cmp(&b.is_nan())),
    }
}

/// A term of a matrix product, which may be added with or without being rounded.
fn unrounded(ty: Ty, a: Num, b: Num) -> Num {
    if dual::any(&[a, b]) {
        return dual::chained(ty, unrounded(ty, a.value(), b.value()), &[a, b], |k| [b, a][k].value());
    }
    let (term, (epsilon, tiny, _)) = (apply("*", ty, &[a, b]), ty.precision());
    let (Num::Real(low, high), Num::Real(x, _), Num::Real(y, _)) = (term, a, b) else { return term };
    let is_exact =
        a.is_sharp() && b.is_sharp() && x.mul_add(y, -low) == 0.0 && (low.abs() > tiny || x == 0.0 || y == 0.0);
    match low.is_finite() {
        _ if is_exact || !x.is_finite() || !y.is_finite() => term,
        true => ty.around(low, high, 2.0 * epsilon * low.abs().max(high.abs()) + tiny),
        false => Num::Unknown,
    }
}
