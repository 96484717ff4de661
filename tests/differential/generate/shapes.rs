//! Expressions that give elements a new arrangement: reshaped, joined, padded, in windows or in triangles.

use super::Generator;
use super::arrays::plain;
use crate::ast::{Expr, Extent, Pick, Role, Type};
use crate::number::{Num, Ty};
use crate::tensor::spliced;

impl Type {
    /// The same, with another extent for axis `k`.
    pub(super) fn with(&self, k: usize, extent: Extent) -> Type {
        self.shaped(&spliced(&self.shape, k, 1, &[extent]))
    }
}

impl Generator {
    /// `extent` less so much, which the inputs are made large enough for.
    fn shortened(&mut self, extent: Extent, by: i64) -> Option<Extent> {
        extent.plus(-by).filter(|&rest| self.require(rest, 0).is_some())
    }

    pub(super) fn reshaping(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let rank = plain(of).filter(|shape| !shape.is_empty())?.len();
        if rank == 1 {
            let (mut from, other) = (of.clone(), self.any_extent());
            self.require(other, 1)?;
            from.shape.insert(self.random.below(2), other);
            let (x, end) = (self.expr(&from, depth), self.length(of.shape[0]));
            return Some(self.call("flatten", [x]).index(vec![Pick::Range(None, Some(end))]));
        }
        let from = of.shaped(&Vec::from_iter(self.random.permutation(rank).into_iter().map(|k| of.shape[k])));
        let (x, mut shape) = (self.expr(&from, depth), Vec::from_iter(of.shape.iter().map(|&it| self.length(it))));
        if self.random.percent(40) {
            of.shape.iter().try_for_each(|&extent| self.require(extent, 1))?;
            shape[self.random.below(rank)] = Expr::int(-1);
        }
        let x = if self.random.percent(20) { self.call("flatten", [x]) } else { x };
        Some(self.call("reshape", [x, Expr::List(shape)]))
    }

    pub(super) fn joining(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let (k, added) = (self.random.pick_any(0..plain(of)?.len())?, self.random.between(1, 2));
        let axis = self.axis(k, of.shape.len());
        if let Extent::Fixed(count @ 1..5) = of.shape[k] {
            let part = of.shaped(&spliced(&of.shape, k, 1, &[]));
            // One part is surely on the device, or else the call would be the user's own.
            let first = self.parameter(&of.with(k, Extent::Fixed(1)), Role::Input);
            let first = first.index([vec![Pick::ALL; k], vec![Pick::At(Expr::int(0))]].concat());
            let parts = [first].into_iter().chain((1..count).map(|_| self.expr(&part, depth))).collect();
            return Some(Expr::call("stack", [Expr::List(parts), axis]));
        }
        let rest = self.shortened(of.shape[k], added)?;
        let main = self.expr(&of.with(k, rest), depth);
        if self.random.percent(50) {
            let before = self.random.between(0, added);
            let value = if self.random.percent(50) { self.literal(of.ty) } else { self.expr(&of.shaped(&[]), 1) };
            return Some(self.call("pad_axis", [main, axis, Expr::int(before), Expr::int(added - before), value]));
        }
        let mut parts = Vec::from_iter((0..added).map(|_| self.expr(&of.with(k, Extent::Fixed(1)), depth.min(1))));
        parts.insert(self.random.below(parts.len() + 1), main);
        Some(Expr::call("concat", [Expr::List(parts), axis]))
    }

    /// Windows, or a reduction of each.
    pub(super) fn windows(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let (counts, width) = match *plain(of)? {
            [ref counts @ .., Extent::Fixed(width @ 1..)] if !counts.is_empty() => (of.shaped(counts), width),
            [_] | [_, _] | [_, _, _] => (of.clone(), self.random.between(1, 4)),
            _ => return None,
        };
        let (k, rank) = (self.any_axis(&counts)?, counts.shape.len());
        self.require(counts.shape[k], 1)?;
        let args =
            [self.expr(&counts.with(k, counts.shape[k].plus(width - 1)?), depth), self.axis(k, rank), Expr::int(width)];
        let windows = self.call("windows_axis", args);
        let op = self.random.word(if of.ty == Ty::Bool { "any_axis" } else { "sum_axis sum_axis max_axis" });
        Some(if counts == *of { self.call(op, [windows, Expr::int(-1)]) } else { windows })
    }

    pub(super) fn triangle(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        match *plain(of).filter(|_| of.ty != Ty::Bool)? {
            [extent] if of.ty.is_float() => {
                let [start, end] = [-2, 5].map(|end| Expr::Literal(of.ty, Num::exactly(f64::from(end) / 2.0)));
                Some(Expr::call("gpu_fuse::linspace", [start, end, self.length(extent)]))
            }
            [rows, columns] if rows == columns && self.random.percent(30) => {
                let eye = Expr::call("gpu_fuse::eye", [self.length(rows)]).cast(Ty::I32);
                Some(self.convert(eye, Ty::I32, of.ty))
            }
            [.., _, _] => {
                let (op, diagonal) = (self.random.word("tril triu"), Expr::int(self.random.between(-2, 2)));
                let x = self.expr(of, depth);
                Some(self.call(op, [x, diagonal]))
            }
            _ => None,
        }
    }

    /// Two arrays of indices, which pick from neighbouring axes or from the outer two of three.
    pub(super) fn pointwise_gather(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let (outer, inner) = of.shape.split_at(self.random.pick_any(1..=plain(of)?.len())?);
        let [rows, columns] = [self.any_extent(), self.any_extent()];
        let narrow = &outer[self.random.below(outer.len())..];
        let [first, second] =
            [(rows, outer), (columns, narrow)].map(|(extent, shape)| self.indices(extent, shape, depth));
        let between = self.random.below(inner.len() + 1);
        let table = self.expr(&of.shaped(&[&[rows], &inner[..between], &[columns], &inner[between..]].concat()), depth);
        let picks = [vec![Pick::At(first?)], vec![Pick::ALL; between], vec![Pick::At(second?)]].concat();
        (inner.len() < 3).then(|| table.index(picks))
    }
}
