//! Adds the adjoints of an array's parts in one sweep over all of it, where each would otherwise take a sweep.
//!
//! ```text
//! g = zeros;   g[1..] += a;   g[..-1] += b
//! ```
//! becomes
//! ```text
//! g[i] = (if i - 1 < n - 1 { a[i - 1] } else { 0 }) + (if i < n - 1 { b[i] } else { 0 })
//! ```
//! That is an expression like any other, so it need never be in memory.

use super::Rewriter;
use super::adjoints::Term;
use crate::array_ir::{Axes, Graph, NodeId, Op, Pick, Window};
use crate::ops::Prim;

/// Each part costs a test for every element of the array, which pays for only a few that are small.
const MOST_SMALL_PARTS: usize = 4;

/// The axis along which the indices `id` count from 0, as those of `arange` do.
pub fn counted_axis(graph: &Graph, id: NodeId) -> Option<usize> {
    let Op::View { source, picks } = &graph[id].op else {
        return (graph[id].op == Op::Position && graph.rank(id) == 1).then_some(0);
    };
    let own = picks[counted_axis(graph, *source)?];
    own.followed().iter().next().filter(|&axis| own == Pick::whole(axis))
}

impl Rewriter<'_> {
    /// Of the `parts` that are to be added to `sum`, which has `shape`: those to pad, and those to add in place.
    pub(super) fn split_parts(&self, sum: Option<NodeId>, parts: Vec<Term>, shape: &[NodeId]) -> [Vec<Term>; 2] {
        let graph = self.ir.graph();
        let is_large = |term: &Term| self.is_nearly_all(&self.ir.shape(term.adjoint.value), &term.picks, shape);
        let (large, mut others): (Vec<_>, Vec<_>) = parts.into_iter().partition(is_large);
        let is_in_memory =
            sum.is_some_and(|sum| matches!(graph[sum].op, Op::State(_)) || graph[sum].op.old().is_some());
        if is_in_memory && large.len() < 2 || sum.is_none() && large.is_empty() {
            return [Vec::new(), [large, others].concat()];
        }
        let small: Vec<_> =
            others.iter().map(|term| self.with_rows_as_slices(term)).collect::<Option<_>>().unwrap_or_default();
        if small.len() == others.len() && small.len() <= MOST_SMALL_PARTS {
            others.clear();
            return [[large, small].concat(), others];
        }
        [large, others]
    }

    /// Whether a part with these extents and picks lacks only a few elements at the ends of each axis of `shape`.
    pub(super) fn is_nearly_all(&self, extents: &[NodeId], picks: &[Pick], shape: &[NodeId]) -> bool {
        let is_near = |(pick, &all): (&Pick, &NodeId)| match *pick {
            Pick::Along { axis, start, .. } => self.ir.on_host(start) && self.is_near(extents[axis], all, 4),
            Pick::Sum { .. } | Pick::At { .. } => false,
        };
        picks.iter().zip(shape).all(is_near)
    }

    /// Whether `extent` is `all`, less at most so many literals.
    fn is_near(&self, extent: NodeId, all: NodeId, literals: usize) -> bool {
        let graph = self.ir.graph();
        let is_literal = |id: NodeId| graph.as_integer(id).is_some();
        let is_few =
            |id: NodeId| is_literal(id) || graph[id].op.as_apply(Prim::Min).is_some_and(|it| is_literal(it[0]));
        let mut equal = self.extents.keys().copied().filter(|&id| self.representative(id) == extent).chain([extent]);
        extent == all
            || literals > 0
                && equal.any(|id| match graph[id].op.as_apply(Prim::Sub) {
                    Some(&[from, few]) => is_few(few) && self.is_near(self.representative(from), all, literals - 1),
                    _ => false,
                })
    }

    /// The same term with only slices and indices, if it has at most one value for each element, and no slice moves.
    /// `m[[arange(n), labels]]` is a slice of the rows, with an index in each.
    fn with_rows_as_slices(&self, term: &Term) -> Option<Term> {
        let graph = self.ir.graph();
        let as_slice = |&pick: &Pick| match pick {
            Pick::At { index, .. } => counted_axis(graph, index).map_or(pick, Pick::whole),
            Pick::Along { .. } | Pick::Sum { .. } => pick,
        };
        let term = Term { adjoint: term.adjoint.clone(), picks: term.picks.iter().map(as_slice).collect() };
        let slices = term.picks.iter().filter(|pick| matches!(pick, Pick::Along { .. })).count();
        let shape = &graph[term.adjoint.value].shape;
        let is_thin = slices < term.picks.len() && slices == shape.len();
        (is_thin && term.repeated(graph) == Axes::NONE && !graph.moves(shape)).then_some(term)
    }

    /// An array of `shape` that has the term's values in its part, and zeros elsewhere.
    pub(super) fn padded(&mut self, term: &Term, shape: &[NodeId]) -> NodeId {
        let (value, zero) = (term.adjoint.value, self.ir.zero_like(term.adjoint.value));
        let (sources, is_inside) =
            self.locate(&Window { shape: self.ir.shape(value), picks: term.picks.clone() }, shape);
        let moved = self.ir.view(value, shape.to_vec(), sources);
        let padded = self.ir.select(is_inside, moved, zero);
        if term.gathers(self.ir.graph()) {
            return padded;
        }
        // The derivative of a gather would be a scatter.
        let zeros = self.ir.broadcast(zero, shape);
        let assigned = self.add_part(zeros, term.clone());
        self.ir.unchecked(Prim::Surrogate, &[padded, assigned])
    }

    /// For each element of an array of `shape`: where it is in `window`, and whether it is there at all.
    pub(super) fn locate(&mut self, window: &Window, shape: &[NodeId]) -> (Vec<Pick>, NodeId) {
        let (mut sources, mut is_inside) = (vec![Pick::FIRST; window.shape.len()], Graph::TRUE);
        for (own, &pick) in window.picks.iter().enumerate() {
            let Pick::Along { axis, start, .. } = pick else { continue };
            sources[axis] = if start == Graph::ZERO && window.shape[axis] == shape[own] {
                Pick::whole(own)
            } else {
                // Before the slice the index wraps round to a huge one, so one comparison tests both ends.
                let (positions, back) = (self.ir.arange(shape[own]), self.ir.calculate(Prim::Sub, Graph::ZERO, start));
                let index = self.ir.view(positions, shape.to_vec(), vec![Pick::slice(own, back, Graph::ONE)]);
                let in_range = self.ir.unchecked(Prim::Lt, &[index, window.shape[axis]]);
                is_inside = self.ir.calculate(Prim::And, is_inside, in_range);
                Pick::At { index, in_range }
            };
        }
        for (own, &pick) in window.picks.iter().enumerate() {
            let Pick::At { mut index, .. } = pick else { continue };
            if self.ir.rank(index) > 0 {
                index = self.ir.view(index, shape.to_vec(), sources.clone());
            }
            let positions = self.positions(shape, own);
            let is_picked = self.ir.unchecked(Prim::Eq, &[positions, index]);
            is_inside = self.ir.calculate(Prim::And, is_inside, is_picked);
        }
        (sources, is_inside)
    }
}
