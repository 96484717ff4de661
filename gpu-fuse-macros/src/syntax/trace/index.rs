//! Square brackets: slices, elements and gathers.

use super::scope::Value;
use super::typing::{Subject, check_rank, rank_noun};
use super::{Tracer, error};
use crate::array_ir::{Bound, NodeId, Selection, Selector};
use crate::syntax::tree::{as_path, integer_literal, unwrap};
use crate::types::{Kind, Ty};
use syn::{Expr, ExprIndex, ExprRange, RangeLimits, Result, UnOp};

impl<'a> Tracer<'a> {
    pub(super) fn index(&mut self, index: &'a ExprIndex) -> Result<Value<'a>> {
        self.spend()?;
        let (base, is_mutable) = self.indexed(&index.expr)?;
        let is_constant = integer_literal(&index.index).or_else(|| self.constant_index(&index.index)).is_some();
        let has_aggregate = base.any(&|part| matches!(part, Value::Aggregate(_)));
        if has_aggregate || is_constant && matches!(base, Value::List(_)) {
            let item = self.item(base, &index.index)?;
            return Ok(if is_mutable { self.copied(item, index) } else { item });
        }
        let base = self.array_of(base, &index.expr)?;
        let selection = self.selection(base, &index.index)?;
        Ok(Value::Array(self.ir.read(base, &selection)))
    }

    /// As [`Tracer::borrowed`]. A constant is read once, however often it is indexed.
    fn indexed(&mut self, expr: &'a Expr) -> Result<(Value<'a>, bool)> {
        let is_constant =
            |path: &Vec<_>| self.scope.types.module.constant_at(path).is_some() && self.lookup(&path[0]).is_none();
        let Some(key) = as_path(expr).filter(is_constant).map(|path| (path, self.frame)) else {
            return self.borrowed(expr);
        };
        let known = self.constants.get(&key).copied().filter(|&local| !self.locals[local].elements.is_empty());
        let value = known.map_or_else(|| self.expr(expr), |local| Ok(Value::Host(local)))?;
        self.constants.extend(if let Value::Host(local) = value { Some((key, local)) } else { None });
        Ok((value, false))
    }

    /// The part of `base` that `index` names.
    pub(super) fn selection(&mut self, base: NodeId, index: &'a Expr) -> Result<Selection> {
        let written: Vec<_> = match unwrap(index) {
            Expr::Array(list) => list.elems.iter().collect(),
            Expr::Tuple(_) => return error(index, "several indices go in a list: write `m[[i, j]]`"),
            _ => vec![index],
        };
        if written.len() > self.ir.rank(base) {
            return error(index, format!("too many indices for {}", rank_noun(self.ir.rank(base))));
        }
        let mut selector = self.ir.begin_selection(base);
        for expr in written.into_iter().map(unwrap) {
            match expr {
                Expr::Range(range) => self.slice(&mut selector, range)?,
                _ => self.element(&mut selector, expr)?,
            }
        }
        check_rank(selector.rank(self.ir.graph()), index)?;
        Ok(self.ir.end_selection(selector))
    }

    /// An index, or an array of them.
    fn element(&mut self, selector: &mut Selector, expr: &'a Expr) -> Result<()> {
        let bound = self.bound(expr)?;
        if self.ir.ty(bound.value) == Ty::Bool {
            return error(
                expr,
                "a mask cannot index, as the length would depend on data; write `if mask { x } else { 0.0 }`",
            );
        }
        self.expect_kind(bound.value, Kind::INTEGER, Subject::Noun("an index"), expr)?;
        self.ir.select_index(selector, bound);
        Ok(())
    }

    fn slice(&mut self, selector: &mut Selector, range: &'a ExprRange) -> Result<()> {
        let mut offset = |expr: &'a Expr, is_inclusive| {
            let bound = self.bound(expr)?;
            if self.ir.rank(bound.value) > 0 {
                let message =
                    format!("a slice's bound is one integer, but this is {}", rank_noun(self.ir.rank(bound.value)));
                return error(expr, message + "; for many slices of one length, use `windows_axis`");
            }
            self.expect_kind(bound.value, Kind::INTEGER, Subject::Noun("a slice's bound"), expr)?;
            Result::Ok(self.ir.slice_bound(selector, bound, is_inclusive))
        };
        let start = range.start.as_ref().map(|start| offset(start, false)).transpose()?;
        let end =
            range.end.as_ref().map(|end| offset(end, matches!(range.limits, RangeLimits::Closed(_)))).transpose()?;
        self.ir.select_slice(selector, start, end);
        Ok(())
    }

    /// A minus that is written before the whole of it counts from the end.
    pub(super) fn bound(&mut self, expr: &'a Expr) -> Result<Bound> {
        match unwrap(expr) {
            Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => {
                Ok(Bound { value: self.array(expr)?, from_end: true })
            }
            _ => Ok(Bound { value: self.array(expr)?, from_end: false }),
        }
    }
}
