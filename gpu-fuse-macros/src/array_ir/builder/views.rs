//! The operations that make or move elements without computing.

use super::Builder;
use crate::array_ir::{Graph, NodeId, Op, Pick};
use crate::contract::Problem;
use crate::ops::Prim;
use crate::types::Ty;

impl Builder {
    pub(super) fn view(&mut self, source: NodeId, shape: Vec<NodeId>, picks: Vec<Pick>) -> NodeId {
        let poison = self.poison_through(source, |this, poison| this.view(poison, shape.clone(), picks.clone()));
        let id = self.node(Op::View { source, picks }, self.ty(source), shape);
        self.add_poison(id, poison);
        id
    }

    /// A view that has `shape`, and leaves every axis but one as it is.
    fn view_along(&mut self, x: NodeId, shape: Vec<NodeId>, axis: usize, pick: Pick) -> NodeId {
        let picks = (0..shape.len()).map(|own| if own == axis { pick } else { Pick::whole(own) }).collect();
        self.view(x, shape, picks)
    }

    /// An integer host value as an extent. The host refuses a negative one.
    pub fn extent(&mut self, given: NodeId) -> NodeId {
        let extent = self.host_index(given);
        if extent != given {
            let zero = self.zero_like(given);
            let fails = self.unchecked(Prim::Lt, &[given, zero]);
            self.check(fails, Problem::InvalidArgument, "an extent is {}; it cannot be negative".into(), &[extent]);
        }
        extent
    }

    pub fn arange(&mut self, extent: NodeId) -> NodeId {
        self.node(Op::Position, Ty::Usize, vec![extent])
    }

    /// Adds an axis that broadcasts, before `axis`.
    pub fn insert_axis(&mut self, x: NodeId, axis: usize) -> NodeId {
        let mut shape = self.shape(x);
        let picks = (0..shape.len()).map(|own| Pick::whole(own + usize::from(own >= axis))).collect();
        shape.insert(axis, Graph::UNIT);
        self.view(x, shape, picks)
    }

    /// Axis `k` of the result is `axes[k]` of `x`.
    pub fn permute(&mut self, x: NodeId, axes: &[usize]) -> NodeId {
        let mut picks = vec![Pick::FIRST; axes.len()];
        axes.iter().enumerate().for_each(|(new, &old)| picks[old] = Pick::whole(new));
        self.view(x, axes.iter().map(|&old| self.graph()[x].shape[old]).collect(), picks)
    }

    pub fn diagonal(&mut self, matrix: NodeId) -> NodeId {
        let shape = self.shape(matrix);
        let extent = self.calculate(Prim::Min, shape[0], shape[1]);
        self.view(matrix, vec![extent], vec![Pick::whole(0); 2])
    }

    pub fn flip(&mut self, x: NodeId, axis: usize) -> NodeId {
        let shape = self.shape(x);
        let [last, minus_one] = [shape[axis], Graph::ZERO].map(|from| self.calculate(Prim::Sub, from, Graph::ONE));
        self.view_along(x, shape, axis, Pick::slice(axis, last, minus_one))
    }

    /// Every `given`th element along `axis`. The step is an integer host value.
    pub fn step(&mut self, x: NodeId, axis: usize, given: NodeId) -> NodeId {
        let (step, zero) = (self.host_index(given), self.zero_like(given));
        let fails = self.unchecked(Prim::Le, &[given, zero]);
        let message = "the step of `step_axis` is {}; it must be at least 1";
        self.check(fails, Problem::InvalidArgument, message.into(), &[step]);

        // The extent is divided by the step and rounded up, in a way that cannot overflow.
        let mut shape = self.shape(x);
        let [whole, rest] = [Prim::Div, Prim::Rem].map(|prim| self.unchecked(prim, &[shape[axis], step]));
        let partial = self.unchecked(Prim::Min, &[rest, Graph::ONE]);
        shape[axis] = self.unchecked(Prim::Add, &[whole, partial]);
        self.view_along(x, shape, axis, Pick::slice(axis, Graph::ZERO, step))
    }

    /// Element `i` comes from `i - shift`. The shift is brought into range once, so that no element needs a division.
    pub fn roll(&mut self, x: NodeId, axis: usize, shift: NodeId) -> NodeId {
        let shape = self.shape(x);
        self.defer_poison(shift);
        let signed = [shift, shape[axis]].map(|id| self.cast(id, Ty::I64));
        let shift = self.unchecked(Prim::RemEuclid, &signed);
        let shift = self.cast(shift, Ty::Usize);
        let (positions, ahead) = (self.arange(shape[axis]), self.unchecked(Prim::Sub, &[shape[axis], shift]));
        let moved = self.unchecked(Prim::Add, &[positions, ahead]);
        let index = self.unchecked(Prim::Wrap, &[moved, shape[axis]]);
        let index = self.view(index, shape.clone(), vec![Pick::whole(axis)]);
        self.view_along(x, shape, axis, Pick::At { index, in_range: Graph::TRUE })
    }

    /// Broadcasts to `shape`, of no lower rank. Only here does an extent that happens to be 1 broadcast: the host
    /// gives such an axis a step of 0.
    pub fn broadcast_to(&mut self, x: NodeId, shape: Vec<NodeId>) -> NodeId {
        let (extents, added) = (self.shape(x), shape.len() - self.rank(x));
        let pick = |(own, axis): (NodeId, usize)| {
            let [differs, not_one] = [shape[axis], Graph::ONE].map(|extent| self.calculate(Prim::Ne, own, extent));
            let fails = self.calculate(Prim::And, differs, not_one);
            let message = "`broadcast_to` cannot stretch extent {} to {}";
            self.check(fails, Problem::ShapeMismatch, message.into(), &[own, shape[axis]]);
            if own == Graph::UNIT {
                return Pick::FIRST;
            }
            Pick::Along { axis, start: Graph::ZERO, step: self.cast(not_one, Ty::Usize), may_repeat: true }
        };
        let picks = extents.into_iter().zip(added..).map(pick).collect();
        self.view(x, shape, picks)
    }
}
