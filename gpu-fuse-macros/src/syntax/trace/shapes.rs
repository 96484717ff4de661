//! Calls of the built-ins that reshape, join, pad and mask.

use super::builtins::axis;
use super::scope::Value;
use super::typing::{Subject, check_rank, rank_noun};
use super::{Tracer, error};
use crate::array_ir::{Graph, NodeId};
use crate::ops::Prim;
use crate::syntax::tree::{integer_literal, unwrap};
use crate::types::Kind;
use proc_macro2::Ident;
use syn::{Expr, Result};

impl<'a> Tracer<'a> {
    pub(super) fn reshape(&mut self, args: &[&'a Expr]) -> Result<NodeId> {
        let x = self.array(args[0])?;
        let Expr::Array(written) = unwrap(args[1]) else {
            let shape = self.written_shape(args[1])?;
            return Ok(self.ir.reshape(x, &Vec::from_iter(shape.into_iter().map(Some))));
        };
        check_rank(written.elems.len(), written)?;
        let mut wanted = Vec::new();
        for expr in &written.elems {
            wanted.push(match integer_literal(expr) {
                Some(-1) if wanted.contains(&None) => return error(expr, "only one extent can be `-1`"),
                Some(-1) => None,
                Some(..=-2) => {
                    return error(expr, "an extent cannot be negative, but for one `-1`, which is what is left");
                }
                // A written 1 broadcasts.
                Some(1) => Some(Graph::UNIT),
                _ => Some(self.written_extent(expr)?),
            });
        }
        Ok(self.ir.reshape(x, &wanted))
    }

    /// `concat`, or `stack` if it `adds_axis`.
    pub(super) fn join(&mut self, adds_axis: bool, name: &Ident, args: &[&'a Expr]) -> Result<NodeId> {
        let parts = self.expr(args[0])?;
        let (Value::List(values), at) = (self.expanded(parts), args[0]) else {
            return error(args[0], format!("`{name}` takes a list of arrays, as in `{name}([a, b], 0)`"));
        };
        let mut parts = values.into_iter().map(|value| self.array_of(value, at)).collect::<Result<Vec<_>>>()?;
        let Some(&first) = parts.first() else { return error(at, format!("`{name}` needs at least one array")) };
        self.make_alike(&mut parts, Subject::Named(name), at)?;
        for &part in &parts {
            if self.ir.rank(part) != self.ir.rank(first) {
                let [a, b] = [first, part].map(|id| rank_noun(self.ir.rank(id)));
                return error(at, format!("`{name}` cannot join {a} and {b}; add an axis with `insert_axis`"));
            }
        }
        let rank = self.ir.rank(first) + usize::from(adds_axis);
        if rank == 0 {
            return error(at, "scalars have no axis to be joined along; use `stack`");
        }
        check_rank(rank, name)?;
        let axis = axis(args[1], rank)?;
        parts.iter_mut().filter(|_| adds_axis).for_each(|part| *part = self.ir.insert_axis(*part, axis));
        Ok(self.ir.concat(&parts, axis, &name.to_string()))
    }

    pub(super) fn pad_axis(&mut self, name: &Ident, args: &[&'a Expr]) -> Result<NodeId> {
        let (x, axis) = self.array_and_axis(name, args)?;
        let (widths, value) = ([self.width(args[2], 0)?, self.width(args[3], 0)?], self.array(args[4])?);
        self.expect_rank(value, 0, name, args[4])?;
        let value = self.promoted(value, self.ir.ty(x));
        self.expect_type(value, self.ir.ty(x), "the padding", args[4])?;
        Ok(self.ir.pad(x, axis, widths, value))
    }

    pub(super) fn windows_axis(&mut self, name: &Ident, args: &[&'a Expr]) -> Result<NodeId> {
        let ((x, axis), width) = (self.array_and_axis(name, args)?, self.width(args[2], 1)?);
        check_rank(self.ir.rank(x) + 1, name)?;
        Ok(self.ir.windows(x, axis, width))
    }

    /// A host value that counts elements. A literal must be at least `least`.
    pub(super) fn width(&mut self, expr: &'a Expr, least: i128) -> Result<NodeId> {
        if integer_literal(expr).is_some_and(|width| width < least) {
            return error(expr, format!("this counts elements, and must be at least {least}"));
        }
        let given = self.array(expr)?;
        self.expect_host_integer(
            given,
            "a count of elements",
            "give the most that it can be, and slice the result",
            expr,
        )?;
        Ok(self.ir.extent(given))
    }

    /// `tril` or `triu`, which keep what passes `test` against a diagonal.
    pub(super) fn triangle(&mut self, test: Prim, name: &Ident, args: &[&'a Expr]) -> Result<NodeId> {
        let (m, diagonal) = (self.array(args[0])?, self.array(args[1])?);
        self.expect_rank(m, self.ir.rank(m).max(2), name, args[0])?;
        self.expect_rank(diagonal, 0, name, args[1])?;
        self.expect_kind(diagonal, Kind::INTEGER, Subject::Noun("a diagonal"), args[1])?;
        Ok(self.ir.triangle(m, test, diagonal))
    }

    pub(super) fn linspace(&mut self, name: &Ident, args: &[&'a Expr]) -> Result<NodeId> {
        let [start, end] = [self.array(args[0])?, self.array(args[1])?];
        for (id, at) in [(start, args[0]), (end, args[1])] {
            self.expect_rank(id, 0, name, at)?;
            self.expect_kind(id, Kind::FLOAT, Subject::Named(name), at)?;
        }
        self.agree(start, end, Subject::Named(name), name)?;
        let count = self.written_extent(args[2])?;
        Ok(self.ir.linspace(start, end, count))
    }
}
