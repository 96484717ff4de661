//! Scans, sorts, searches, matrix products and scatters.

use super::arrays::plain;
use super::{Generator, Variable};
use crate::ast::{Expr, Extent, Pick, Stmt, Type};
use crate::number::Ty;
use crate::tensor::spliced;

impl Generator {
    /// `op` of `x` along some axis of `of`. With one axis, that need not be named.
    fn along_any_axis(&mut self, op: &str, x: Expr, of: &Type) -> Option<Expr> {
        let (k, rank) = (self.any_axis(of)?, plain(of)?.len());
        if rank == 1 && self.random.percent(60) {
            return Some(self.call(op, [x]));
        }
        let axis = self.axis(k, rank);
        Some(self.call(&format!("{op}_axis"), [x, axis]))
    }

    pub(super) fn scan(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        plain(of).filter(|shape| !shape.is_empty() && of.ty != Ty::Bool)?;
        let (op, x) = (self.random.word("cumsum cumsum cumsum cumprod cummin cummax"), self.expr(of, depth));
        self.along_any_axis(op, x, of)
    }

    pub(super) fn sorting(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let last = plain(of)?.len().checked_sub(1)?;
        let gives_values = self.random.percent(60);
        let from = if gives_values { of.clone() } else { of.holding(self.any_ty()) };
        let result = match of.shape[last].plus(self.random.pick(&[0, 2, 70])).filter(|_| self.random.percent(35)) {
            Some(all) => {
                let args = [self.expr(&from.with(last, all), depth), self.length(of.shape[last])];
                self.call(if gives_values { "top_k.0" } else { "top_k.1" }, args)
            }
            None => {
                let x = self.expr(&from, depth);
                self.along_any_axis(if gives_values { "sort" } else { "argsort" }, x, of)?
            }
        };
        Some(if gives_values { result } else { self.convert(result, Ty::Usize, of.ty) })
    }

    pub(super) fn search(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let (keys, extent) = (of.holding(self.any_number()), self.any_extent());
        let sorted = Expr::call("sort", [self.expr(&keys.shaped(&[extent]), depth)]);
        let sorted = if self.random.percent(40) { self.any_slice(sorted, extent) } else { sorted };
        let args = [sorted, self.expr(&keys, depth)];
        let places = self.call("searchsorted", args);
        Some(self.convert(places, Ty::Usize, of.ty))
    }

    pub(super) fn matrix_product(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let inner = self.any_extent();
        self.product_along(inner, of, depth)
    }

    pub(super) fn product_along(&mut self, inner: Extent, of: &Type, depth: usize) -> Option<Expr> {
        let [batch @ .., rows, columns] = plain(of).filter(|_| of.ty != Ty::Bool)? else { return None };
        let mut batches = [batch, &self.narrowed(&of.shaped(batch)).shape];
        batches.rotate_left(self.random.below(2));
        let shapes = [[batches[0], &[*rows, inner]].concat(), [batches[1], &[inner, *columns]].concat()];
        let op = if batch.is_empty() { self.random.word("dot dot matmul") } else { "matmul" };
        let args = shapes.map(|shape| self.expr(&of.shaped(&shape), depth));
        Some(self.call(op, args))
    }

    /// The shape of an array of indices.
    fn index_shape(&mut self, most: usize) -> Vec<Extent> {
        (0..self.random.pick(&[1, 1, 1, 2]).min(most)).map(|_| self.any_extent()).collect()
    }

    pub(super) fn scattered(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let (&extent, row) = plain(of).filter(|_| of.ty != Ty::Bool)?.split_first()?;
        let shape = self.index_shape(if row.is_empty() { 2 } else { 1 });
        let indices = self.indices(extent, &shape, depth)?;
        if row.is_empty() && self.random.percent(50) {
            let args = [indices, self.length(extent)];
            let counts = self.call("bincount", args);
            return Some(self.convert(counts, Ty::Usize, of.ty));
        }
        let args = [self.expr(of, depth), indices, self.operand(&of.shaped(&[&shape, row].concat()), depth)];
        let op = self.random.word("scatter_max scatter_min");
        Some(self.call(op, args))
    }

    /// An assignment through one array of indices, or two.
    pub(super) fn scatter(&mut self, _: usize) -> Option<Vec<Stmt>> {
        let Variable { name, of, .. } = self.any_mutable()?;
        let (k, rank) = (self.random.pick_any(0..plain(&of)?.len())?, of.shape.len());
        let count = if k + 1 < rank && self.random.percent(35) { 2 } else { 1 };
        let (shape, mut picks) = (self.index_shape(if rank - count < 2 { 2 } else { 1 }), vec![Pick::ALL; rank]);
        self.target = Some(name.clone());
        let indices = Vec::from_iter((k..k + count).map(|k| self.indices(of.shape[k], &shape, 1).map(Pick::At)));
        let mut part = of.shaped(&spliced(&of.shape, k, count, &shape));
        if k > 0 && self.random.percent(30) {
            part.shape[0] = of.shape[0].plus(-1).unwrap_or(of.shape[0]);
            picks[0] = self.range(of.shape[0], part.shape[0]).unwrap_or(Pick::ALL);
        }
        let value = self.operand(&part, 2);
        self.target = None;
        picks.splice(k..k + count, indices.into_iter().collect::<Option<Vec<_>>>()?);
        let op = self.random.pick(if of.ty == Ty::Bool { &["", "|"][..] } else { &["", "", "+", "+", "+", "-", "*"] });
        Some(vec![Stmt::Assign { name, picks, op, value }])
    }
}
