//! Slices whose bounds are on the device. Such an extent lasts for one expression or statement, whose leaves are all
//! cut to it from arrays of one whole extent.

use super::arrays::plain;
use super::{Form, Generator, Variable};
use crate::ast::{Expr, Extent, Head, Pick, Role, Stmt, Type};
use crate::number::Ty;

/// The forms that never need an extent on the host.
pub(super) const FORMS: [(usize, Form); 10] = [
    (10, Generator::arithmetic),
    (2, Generator::function),
    (2, Generator::conversion),
    (2, Generator::choice),
    (2, Generator::normalisation),
    (3, Generator::reduction),
    (3, Generator::linear_algebra),
    (1, Generator::matrix_product),
    (1, Generator::scan),
    (1, Generator::sorting),
];

#[derive(Clone)]
pub(super) struct Moving {
    whole: Extent,
    length: Expr,
    /// It may be longer than the whole.
    is_risky: bool,
}

impl Generator {
    fn moving_part(&mut self, whole: Extent) -> Extent {
        let counter = self.random.pick_any(self.locals.iter().filter(|local| local.below == Some(whole)));
        let counter = counter.map(|local| Expr::Name(local.name.clone())).filter(|_| self.random.percent(80));
        let (scalar, is_risky) = (Type::new(Ty::Usize, &[]), counter.is_none() && self.random.percent(8));
        let length = counter.unwrap_or_else(|| {
            let any = if is_risky || self.random.percent(50) {
                self.parameter(&scalar, Role::Input)
            } else {
                self.expr(&scalar, 0)
            };
            let choices = Expr::call("+", [self.length(whole).cast(Ty::Usize), Expr::int(1 + i64::from(is_risky))]);
            let length = Expr::call("%", [any, choices]);
            // The inputs are mostly small numbers.
            if !is_risky && self.random.percent(50) { Expr::call("-", [self.length(whole), length]) } else { length }
        });
        // The compiler gives such a slice a smaller capacity.
        let most = Expr::int(self.random.pick(&[1, 3, 40]));
        let length = if self.random.percent(20) { Expr::call("min", [length, most]) } else { length };
        self.moving.push(Moving { whole, length, is_risky });
        Extent::Moving(self.moving.len() - 1)
    }

    /// The start, the end or the middle of the whole.
    fn moving_range(&mut self, id: usize) -> Pick {
        let Moving { whole, length, is_risky } = self.moving[id].clone();
        let spare = Expr::call("-", [self.length(whole), length.clone()]);
        match self.random.below(if is_risky { 1 } else { 5 }) {
            0 | 1 => Pick::Range(None, Some(length)),
            2 | 3 => Pick::Range(Some(spare), None),
            _ => {
                let start = Expr::call("/", [spare, Expr::int(2)]);
                Pick::Range(Some(start.clone()), Some(Expr::call("+", [start, length])))
            }
        }
    }

    fn moving_ranges(&mut self, of: &Type) -> Vec<Pick> {
        of.shape.iter().map(|it| if let Extent::Moving(id) = *it { self.moving_range(id) } else { Pick::ALL }).collect()
    }

    pub(super) fn moving_leaf(&mut self, of: &Type) -> Expr {
        let whole = |it: &Extent| if let Extent::Moving(id) = *it { self.moving[id].whole } else { *it };
        let (shape, depth) = (Vec::from_iter(of.shape.iter().map(whole)), self.random.pick(&[0, 0, 0, 1]));
        self.expr(&of.shaped(&shape), depth).index(self.moving_ranges(of))
    }

    /// A part of `vector`, whose extent is `whole`.
    pub(super) fn any_slice(&mut self, vector: Expr, whole: Extent) -> Expr {
        let Extent::Moving(id) = self.moving_part(whole) else { unreachable!("it moves") };
        vector.index(vec![self.moving_range(id)])
    }

    /// A reduction or a product along a moving axis, or its length.
    pub(super) fn over_moving_axis(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let (rank, whole) = (plain(of).filter(|shape| shape.len() < 3)?.len(), self.any_extent());
        let (extent, k, mut from) = (self.moving_part(whole), self.random.below(rank + 1), of.clone());
        if rank == 2 && self.random.percent(50) {
            return self.product_along(extent, of, depth);
        }
        from.shape.insert(k, extent);
        let x = self.expr(&from, depth);
        if rank == 0 && self.random.percent(15) && !self.moving.last()?.is_risky {
            return Some(self.convert(Expr::Method("len".into(), vec![x]), Ty::Usize, of.ty));
        }
        let op = self.random.word(match of.ty {
            Ty::Bool => "any all",
            ty if ty.is_float() => "sum sum sum sum prod max mean norm var logsumexp",
            _ => "sum sum sum sum prod min",
        });
        let axis = self.axis(k, rank + 1);
        Some(self.call(&format!("{op}_axis"), [x, axis]))
    }

    pub(super) fn moving_assignment(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let Variable { name, mut of, .. } = self.any_mutable()?;
        let first = self.random.pick_any(0..plain(&of)?.len())?;
        for k in 0..of.shape.len() {
            if k == first || self.random.percent(40) {
                of.shape[k] = self.moving_part(of.shape[k]);
            }
        }
        let (picks, op) = (self.moving_ranges(&of), if self.random.percent(50) { "" } else { self.operator(of.ty) });
        self.target = Some(name.clone());
        let value = self.operand(&of, 2);
        self.target = None;
        Some(vec![Stmt::Assign { name, picks, op, value: self.right_side(op, of.ty, value) }])
    }

    /// A loop along an axis, with a slice that ends or begins at its counter.
    pub(super) fn triangular_loop(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let extent = *self.any_mutable()?.of.shape.first().filter(|it| **it != Extent::Unit)?;
        let (name, label, outer) = (self.name("i"), self.names, self.locals.len());
        let range = Box::new([Expr::int(0), self.length(extent).cast(Ty::Usize)]);
        self.declare(&name, Type::new(Ty::Usize, &[]), false, Some(extent));
        let body = Vec::from_iter((0..self.random.between(1, 2)).filter_map(|_| self.moving_assignment(0)).flatten());
        self.locals.truncate(outer);
        let head = Head::For { name, range, reversed: self.random.percent(30), step: 1 };
        Some(vec![Stmt::Loop { label, head, body }])
    }
}
