//! Calls of the built-ins that scan, sort, search and scatter.

use super::builtins::axis;
use super::scope::Value;
use super::typing::Subject;
use super::{Tracer, error};
use crate::array_ir::{Bound, Graph, NodeId};
use crate::ops::{Prim, Reducer};
use crate::types::Kind;
use proc_macro2::Ident;
use syn::{Expr, Result};

impl<'a> Tracer<'a> {
    /// `cumsum` and its like. As in NumPy, one with no axis flattens its operand.
    pub(super) fn running(&mut self, reducer: Reducer, name: &Ident, args: &[&'a Expr]) -> Result<NodeId> {
        let x = self.non_scalar(args[0], name)?;
        let kind = match reducer {
            Reducer::Sum => Prim::Add.operand_kind(),
            Reducer::Prod => Kind::NUMBER,
            _ => Kind::ANY,
        };
        self.expect_kind(x, kind, Subject::Named(name), args[0])?;
        let (x, axis) = match args.get(1) {
            Some(written) => (x, axis(written, self.ir.rank(x))?),
            None => (self.ir.flatten(x), 0),
        };
        Ok(self.ir.scan(reducer, x, axis))
    }

    /// An array whose elements have an order.
    fn ordered(&mut self, expr: &'a Expr, name: &Ident) -> Result<NodeId> {
        let x = self.non_scalar(expr, name)?;
        self.expect_kind(x, Kind::ANY, Subject::Named(name), expr).map(|()| x)
    }

    /// As in NumPy, one with no axis takes the last.
    pub(super) fn sort(&mut self, gives_places: bool, name: &Ident, args: &[&'a Expr]) -> Result<NodeId> {
        let x = self.ordered(args[0], name)?;
        let axis = args.get(1).map_or(Ok(self.ir.rank(x) - 1), |written| axis(written, self.ir.rank(x)))?;
        Ok(self.ir.sort(x, axis, gives_places))
    }

    pub(super) fn top_k(&mut self, name: &Ident, args: &[&'a Expr]) -> Result<Value<'a>> {
        let (x, count) = (self.ordered(args[0], name)?, self.width(args[1], 0)?);
        Ok(Value::Tuple(self.ir.top_k(x, count).map(Value::Array).into()))
    }

    pub(super) fn searchsorted(&mut self, name: &Ident, args: &[&'a Expr]) -> Result<NodeId> {
        let [sorted, keys] = [self.array(args[0])?, self.array(args[1])?];
        self.expect_rank(sorted, 1, name, args[0])?;
        self.expect_kind(sorted, Kind::ANY, Subject::Named(name), args[0])?;
        self.agree(sorted, keys, Subject::Named(name), name)?;
        Ok(self.ir.search(sorted, keys))
    }

    /// `scatter_max` or `scatter_min`, whose indices are written as they are within brackets.
    pub(super) fn scatter(&mut self, reducer: Reducer, name: &Ident, args: &[&'a Expr]) -> Result<NodeId> {
        let x = self.ordered(args[0], name)?;
        let (selection, values) = (self.selection(x, args[1])?, self.array(args[2])?);
        if !selection.gathers(self.ir.graph()) {
            return error(
                args[1],
                format!("`{name}` needs an array of indices; for one element, write `x[i] = x[i].max(v)`"),
            );
        }
        self.agree(x, values, Subject::Named(name), name)?;
        let values = self.fitted(values, selection.shape(), &format!("`{name}`"), args[2])?;
        Ok(self.ir.scatter(x, &selection, values, Some(reducer)))
    }

    pub(super) fn bincount(&mut self, name: &Ident, args: &[&'a Expr]) -> Result<NodeId> {
        let (indices, bins) = (self.non_scalar(args[0], name)?, self.written_extent(args[1])?);
        self.expect_kind(indices, Kind::INTEGER, Subject::Noun("an index"), args[0])?;
        let zeros = self.ir.broadcast(Graph::ZERO, &[bins]);
        let mut selector = self.ir.begin_selection(zeros);
        self.ir.select_index(&mut selector, Bound { value: indices, from_end: false });
        let selection = self.ir.end_selection(selector);
        let ones = self.ir.broadcast(Graph::ONE, selection.shape());
        Ok(self.ir.scatter(zeros, &selection, ones, Some(Reducer::Sum)))
    }
}
