//! The functions that move elements about without computing.

use super::build::{FIRST, along};
use super::expr::unwrap;
use super::{Tracer, error};
use crate::graph::{Graph, Id, Op, Pick, Picked};
use crate::ops::Prim;
use crate::program::Problem;
use crate::signature::integer_literal;
use crate::types::{Kind, Ty};
use proc_macro2::Ident;
use syn::{Expr, Result};

/// Whether the function is one of those that a scalar can be given too.
pub fn adds_axes(function: &Ident) -> bool {
    function == "insert_axis" || function == "broadcast_to"
}

impl<'a> Tracer<'a> {
    pub(super) fn rearrange(&mut self, function: &str, name: &Ident, args: &[&'a Expr]) -> Result<Id> {
        let x = if adds_axes(name) { self.array(args[0])? } else { self.non_scalar(args[0], name)? };
        let rank = self.graph.rank(x);
        match function {
            "t" => self.expect_rank(x, 2, "t", args[0]).map(|()| self.permute(x, &[1, 0])),
            "permute" => self.permutation(args[1], rank).map(|axes| self.permute(x, &axes)),
            "insert_axis" => {
                self.check_rank(rank + 1, name)?;
                self.axis(args[1], rank + 1).map(|axis| self.insert_axis(x, axis))
            }
            "broadcast_to" => self.broadcast_to(x, args[1]),
            _ => {
                let (axis, mut shape) = (self.axis(args[1], rank)?, self.shape(x));
                let mut picks: Vec<_> = (0..rank).map(along).collect();
                picks[axis] = match function {
                    "flip" => self.flipped(axis, shape[axis]),
                    "step_axis" => self.stepped(axis, &mut shape[axis], args[2])?,
                    _ => self.rolled(axis, &shape, args[2])?,
                };
                Ok(self.view(x, shape, &picks))
            }
        }
    }

    fn permutation(&self, expr: &Expr, rank: usize) -> Result<Vec<usize>> {
        let written = if let Expr::Array(list) = unwrap(expr) { list.elems.iter().collect() } else { Vec::new() };
        let axes = written.into_iter().map(|axis| self.axis(axis, rank)).collect::<Result<Vec<_>>>()?;
        if axes.len() != rank || !(0..rank).all(|axis| axes.contains(&axis)) {
            let example: Vec<_> = (0..rank).rev().collect();
            return error(expr, format!("`permute` needs a list that names each axis once, such as `{example:?}`"));
        }
        Ok(axes)
    }

    fn permute(&mut self, x: Id, axes: &[usize]) -> Id {
        let mut picks = vec![FIRST; axes.len()];
        axes.iter().enumerate().for_each(|(new, &old)| picks[old] = along(new));
        self.view(x, axes.iter().map(|&old| self.graph[x].shape[old]).collect(), &picks)
    }

    fn flipped(&mut self, axis: usize, extent: Id) -> Picked {
        let [last, back] = [extent, Graph::ZERO].map(|from| self.graph.calculate(Prim::Sub, from, Graph::ONE));
        (Pick::Along(axis), last, back)
    }

    fn stepped(&mut self, axis: usize, extent: &mut Id, written: &'a Expr) -> Result<Picked> {
        if integer_literal(written).is_some_and(|step| step <= 0) {
            return error(written, "a step is at least 1; to go backwards, use `flip`");
        }
        let given = self.array(written)?;
        let (step, zero) = (self.host_index(given, "a step", written)?, self.constant(0, given));
        let fails = self.op(Prim::Le, &[given, zero]);
        self.check(
            fails,
            Problem::InvalidArgument,
            "the step of `step_axis` is {}; it must be at least 1".into(),
            &[step],
        );
        *extent = self.div_ceil(*extent, step);
        Ok((Pick::Along(axis), Graph::ZERO, step))
    }

    /// Element `i` comes from `i - shift`, wrapped into range without a division for each.
    fn rolled(&mut self, axis: usize, shape: &[Id], written: &'a Expr) -> Result<Picked> {
        let (shift, extent) = (self.array(written)?, shape[axis]);
        self.expect_rank(shift, 0, "roll_axis", written)?;
        self.expect_kind(shift, Kind::INTEGER, "a shift", written)?;
        self.loose_poison.extend(self.poison.get(&shift));
        let signed = [shift, extent].map(|id| self.cast(id, Ty::I64));
        let shift = self.op(Prim::RemEuclid, &signed);
        let shift = self.cast(shift, Ty::Usize);
        let positions = self.node(Op::Position, Vec::new(), Ty::Usize, vec![extent]);
        let (wraps, moved) = (self.op(Prim::Lt, &[positions, shift]), self.op(Prim::Sub, &[positions, shift]));
        let wrapped = self.op(Prim::Add, &[moved, extent]);
        let index = self.select(wraps, wrapped, moved);
        Ok((Pick::At, self.view(index, shape.to_vec(), &[along(axis)]), Graph::TRUE))
    }

    /// The one place where an extent that happens to be 1 stretches.
    fn broadcast_to(&mut self, x: Id, written: &'a Expr) -> Result<Id> {
        let shape = self.written_shape(written)?;
        let Some(added) = shape.len().checked_sub(self.graph.rank(x)) else {
            return error(
                written,
                "`broadcast_to` cannot drop axes; give it a shape with at least as many as the array has",
            );
        };
        let extents = self.shape(x);
        let pick = |(axis, own): (usize, Id)| {
            let wanted = shape[added + axis];
            let [differs, not_one] = [wanted, Graph::ONE].map(|extent| self.graph.calculate(Prim::Ne, own, extent));
            let fails = self.graph.calculate(Prim::And, differs, not_one);
            self.check(
                fails,
                Problem::ShapeMismatch,
                "`broadcast_to` cannot stretch extent {} to {}".into(),
                &[own, wanted],
            );
            if own == Graph::UNIT {
                FIRST
            } else {
                (Pick::Along(added + axis), Graph::ZERO, self.cast(not_one, Ty::Usize))
            }
        };
        let picks: Vec<_> = extents.into_iter().enumerate().map(pick).collect();
        Ok(self.view(x, shape, &picks))
    }
}
