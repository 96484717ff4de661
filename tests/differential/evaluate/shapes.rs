//! The reference for indexing, and for the functions that give elements a new arrangement.

use super::Machine;
use crate::ast::{Expr, Pick};
use crate::number::{Fault, Num, Ty};
use crate::tensor::{Tensor, broadcast, spliced};

/// Only a written minus counts from the end.
fn from_end(expr: &Expr, len: usize) -> i128 {
    if matches!(expr, Expr::Bare(_, Num::Int(..0))) { len as i128 } else { 0 }
}

impl Machine<'_> {
    pub(super) fn index(&mut self, mut x: Tensor, picks: &[Pick]) -> Option<Tensor> {
        // From the last axis, so that dropping one does not move the others.
        let mut arrays = Vec::<(usize, Tensor)>::new();
        for (k, pick) in picks.iter().enumerate().rev() {
            match pick {
                Pick::Range(start, end) => x = self.slice(&x, k, start, end)?,
                Pick::At(expr) => match self.positions(expr, x.shape[k])? {
                    at if at.shape.is_empty() => {
                        x = self.gather(&x, &[(k, at)])?;
                        arrays.iter_mut().for_each(|(later, _)| *later -= 1);
                    }
                    at => arrays.insert(0, (k, at)),
                },
            }
        }
        if arrays.is_empty() { Some(x) } else { self.gather(&x, &arrays) }
    }

    fn slice(&mut self, x: &Tensor, k: usize, start: &Option<Expr>, end: &Option<Expr>) -> Option<Tensor> {
        let len = x.shape[k];
        let mut bound = |expr: &Option<Expr>, default| match expr {
            Some(expr) => self.control(expr).map(|at| (at + from_end(expr, len)) as usize),
            None => Some(default),
        };
        let (start, end) = (bound(start, 0)?, bound(end, len)?);
        if end <= len {
            return self.along(x, k, end.saturating_sub(start), |i| start + i);
        }
        // What the slice's extent then is, is not specified.
        self.may_fault.extend([Fault::OutOfBounds, Fault::Empty]);
        self.build(x, &spliced(&x.shape, k, 1, &[end - start]), |_| Num::Fault(Fault::OutOfBounds))
    }

    fn positions(&mut self, expr: &Expr, len: usize) -> Option<Tensor> {
        let at = self.value(expr)?;
        self.checked(&at, from_end(expr, len), len)
    }

    /// The indices `at`, moved by `shift`, with a fault for each that is not below `len`.
    pub(super) fn checked(&mut self, at: &Tensor, shift: i128, len: usize) -> Option<Tensor> {
        let at = self.build(at, &at.shape, |i| match at.at(i) {
            Num::Int(at) if (0..len as i128).contains(&(at + shift)) => Num::Int(at + shift),
            Num::Int(_) => Num::Fault(Fault::OutOfBounds),
            lost => lost,
        })?;
        self.may_fault.extend(at.data.iter().any(|at| !at.is_sharp()).then_some(Fault::OutOfBounds));
        Some(at)
    }

    /// The indices broadcast together. Their axes take the place of those that they pick from, if those are neighbours,
    /// and otherwise come first.
    pub(super) fn gather(&mut self, x: &Tensor, arrays: &[(usize, Tensor)]) -> Option<Tensor> {
        let (axes, indices): (Vec<usize>, Vec<Tensor>) = arrays.iter().cloned().unzip();
        let (picked, place) =
            (broadcast(&indices), if axes[axes.len() - 1] - axes[0] < axes.len() { axes[0] } else { 0 });
        let others = Vec::from_iter((0..x.shape.len()).filter(|k| !axes.contains(k)).map(|k| x.shape[k]));
        let shape = spliced(&others, place, 0, &picked);
        self.work += if picked.is_empty() { 1 } else { shape.iter().product::<usize>() * axes.len() };
        self.build(x, &shape, |i| {
            let at = Vec::from_iter(indices.iter().map(|at| at.at(&i[..place + picked.len()])));
            let mut source = spliced(i, place, picked.len(), &[]);
            for (&k, at) in axes.iter().zip(&at) {
                source.insert(k, if let Num::Int(at) = at { *at as usize } else { 0 });
            }
            Num::taint(&at).unwrap_or_else(|| x.at(&source))
        })
    }

    /// `concat` or `stack`.
    pub(super) fn join(&mut self, name: &str, parts: &[Expr], axis: &Expr) -> Option<Tensor> {
        let mut parts: Vec<Tensor> = parts.iter().map(|part| self.value(part)).collect::<Option<_>>()?;
        let is_new = name == "stack";
        let k = self.control(axis)?.rem_euclid((parts[0].shape.len() + usize::from(is_new)) as i128) as usize;
        parts.iter_mut().filter(|_| is_new).for_each(|part| part.shape.insert(k, 1));
        let sources = Vec::from_iter(parts.iter().flat_map(|part| (0..part.shape[k]).map(move |at| (part, at))));
        let like = Tensor { on_device: parts.iter().all(|part| part.on_device), ..parts[0].clone() };
        self.compute(&like, &spliced(&like.shape, k, 1, &[sources.len()]), |i| {
            let (part, at) = sources[i[k]];
            part.at(&spliced(i, k, 1, &[at]))
        })
    }

    /// The outer `None` means that `name` is none of these.
    pub(super) fn rearranged(&mut self, name: &str, args: &[Tensor]) -> Option<Option<Tensor>> {
        let (x, rank) = (&args[0], args[0].shape.len());
        let number = |k: usize| args[k].integers()[0];
        let axis = || number(1).rem_euclid(rank as i64) as usize;
        Some(match name {
            "flatten" | "reshape" => {
                let written = args.get(1).map_or(vec![-1], Tensor::integers);
                let left = || x.data.len() / written.iter().filter(|&&len| len >= 0).product::<i64>() as usize;
                self.work += x.data.len();
                let shape = written.iter().map(|&len| if len < 0 { left() } else { len as usize }).collect();
                Some(Tensor { shape, ..x.clone() })
            }
            "pad_axis" => {
                let (k, before) = (axis(), number(2) as usize);
                let shape = spliced(&x.shape, k, 1, &[before + x.shape[k] + number(3) as usize]);
                self.compute(x, &shape, |i| match i[k].checked_sub(before).filter(|&at| at < x.shape[k]) {
                    Some(at) => x.at(&spliced(i, k, 1, &[at])),
                    None => args[4].data[0],
                })
            }
            "windows_axis" => {
                let (k, width) = (axis(), number(2) as usize);
                let shape = [spliced(&x.shape, k, 1, &[x.shape[k] + 1 - width]), vec![width]].concat();
                self.build(x, &shape, |i| x.at(&spliced(&i[..rank], k, 1, &[i[k] + i[rank]])))
            }
            "tril" | "triu" => self.compute(x, &x.shape, |i| {
                let above = i[rank - 1] as i64 - i[rank - 2] as i64 - number(1);
                if above == 0 || (above < 0) == (name == "tril") { x.at(i) } else { x.ty.number(0) }
            }),
            "gpu_fuse::eye" => self.compute(x, &[number(0) as usize; 2], |i| Num::truth(i[0] == i[1])),
            "gpu_fuse::linspace" => {
                let count = number(2) as usize;
                self.compute(x, &[count], |i| point_between(x.ty, [x.data[0], args[1].data[0]], i[0], count))
            }
            _ => return None,
        })
    }
}

/// The point `k` of `count`, between two finite literals.
fn point_between(ty: Ty, ends: [Num; 2], k: usize, count: usize) -> Num {
    let [start, end] = ends.map(|end| end.ends()[0]);
    let point = start + (end - start) * k as f64 / (count - 1).max(1) as f64;
    let error = if k == 0 || k == count - 1 { 0.0 } else { 4.0 * ty.precision().0 * start.abs().max(end.abs()) };
    ty.around(point, point, error)
}
