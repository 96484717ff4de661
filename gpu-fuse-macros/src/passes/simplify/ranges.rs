//! Proves indices in range, so that their checks fold away.
//!
//! ```text
//! for i in 1..x.len() { x[i - 1] }
//! ```
//! Here `i - 1` is at least 0 and at most `x.len() - 2`, so `i - 1 < x.len()` becomes `true`.
//!
//! Indices wrap, so in `for i in 0..n - 1` the end is below `n` only if `n` is not 0. But if an extent is 0, every
//! index is out of range. So a proof may assume that it is not, and the check then becomes `n != 0`, which the host
//! works out.

use super::Rebuilt;
use crate::array_ir::{Graph, NodeId, Op};
use crate::linear::Linear;
use crate::ops::{Elementwise, Prim};
use crate::types::Ty;
use std::cell::Cell;

/// Its unknowns are scalars, and none is negative.
type Sum = Linear<NodeId>;

/// The most nodes that one proof looks at. Values share operands, so it could otherwise take exponential time.
const EFFORT: usize = 200;

impl Rebuilt<'_> {
    /// `index < extent`, `index >= extent` or, of a slice's bound, `index > extent`, if it is known to be in range.
    pub(super) fn compare(&mut self, prim: Prim, index: NodeId, extent: NodeId) -> Option<NodeId> {
        let graph = &self.graph;
        // The host's own checks must not lean on the equalities that they establish.
        if graph[index].ty != Ty::Usize || !graph.on_host(extent) || graph.on_host(index) {
            return None;
        }
        let holds = |nonzero| {
            let prover = Prover { rebuilt: self, nonzero, effort: Cell::new(EFFORT) };
            prover.is_at_most(index, prover.exactly(extent) - Sum::constant((prim != Prim::Gt).into()))
        };
        if !holds(Some(self.representative(extent)).filter(|_| prim != Prim::Gt)) {
            return None;
        }
        if holds(None) {
            return Some(self.truth(prim == Prim::Lt));
        }
        Some(self.graph.calculate(if prim == Prim::Lt { Prim::Ne } else { Prim::Eq }, extent, Graph::ZERO))
    }
}

struct Prover<'a> {
    rebuilt: &'a Rebuilt<'a>,
    /// An extent that is assumed not to be 0.
    nonzero: Option<NodeId>,
    effort: Cell<usize>,
}

impl Prover<'_> {
    fn is_at_most(&self, index: NodeId, most: Sum) -> bool {
        self.bounds(index).is_some_and(|[low, high]| self.is_natural(low) && self.is_natural(most - high))
    }

    /// Whether `sum` is never negative.
    fn is_natural(&self, mut sum: Sum) -> bool {
        let graph = &self.rebuilt.graph;
        // Inner loops come first, as their bounds may name the counters of outer ones.
        while let Some((&id, &factor)) =
            sum.factors.iter().rfind(|&(&id, _)| matches!(graph[id].op, Op::Counter { .. }))
        {
            let Op::Counter { low, high, is_inclusive, .. } = graph[id].op else { unreachable!("it is one") };
            let end =
                if factor > 0 { self.exactly(low) } else { self.exactly(high) - Sum::constant((!is_inclusive).into()) };
            sum = sum + (end - Sum::unknown(id)) * factor;
            if !sum.is_modest() {
                return false;
            }
        }
        let assumed = self.nonzero.and_then(|extent| sum.factors.get(&extent)).unwrap_or(&0);
        sum.factors.values().all(|&factor| factor > 0) && sum.constant + assumed >= 0
    }

    /// A scalar as a sum that does not wrap. At worst that is the scalar itself, as an unknown.
    fn exactly(&self, id: NodeId) -> Sum {
        let (graph, id) = (&self.rebuilt.graph, self.rebuilt.representative(id));
        let cannot_overflow = |sum: &Sum| match Vec::from_iter(sum.factors.iter().filter(|&(_, &factor)| factor > 0))[..]
        {
            [] => true,
            // One more than a counter is at most its end. And an extent that has overflowed by one is 0.
            [(&only, 1)] => {
                let has_room =
                    matches!(graph[only].op, Op::Counter { is_inclusive: false, .. }) || self.nonzero == Some(id);
                sum.constant <= has_room.into()
            }
            _ => false,
        };
        match self.bounds(id) {
            Some([low, high]) if low == high && cannot_overflow(&low) && self.is_natural(low.clone()) => low,
            Some(_) | None => Sum::unknown(id),
        }
    }

    /// Two sums between which every element of `id` lies, before it wraps.
    fn bounds(&self, id: NodeId) -> Option<[Sum; 2]> {
        let id = self.rebuilt.representative(id);
        let itself = || (self.rebuilt.graph.rank(id) == 0).then(|| [Sum::unknown(id), Sum::unknown(id)]);
        let Some(effort) = self.effort.get().checked_sub(1) else { return itself() };
        self.effort.set(effort);
        self.derived_bounds(id).filter(|bounds| bounds.iter().all(Sum::is_modest)).or_else(itself)
    }

    fn derived_bounds(&self, id: NodeId) -> Option<[Sum; 2]> {
        let graph = &self.rebuilt.graph;
        let up_to = |high: Sum| Some([Sum::constant(0), high]);
        // A remainder by 0, or the position of the greatest of nothing, is 0.
        let below = |count: NodeId| {
            let high = self.exactly(count) - Sum::constant(1);
            up_to(high.clone()).filter(|_| self.is_natural(high))
        };
        if let Some(value) = graph.as_integer(id) {
            return Some([Sum::literal(value), Sum::literal(value)]);
        }
        match &graph[id].op {
            Op::Position if graph.rank(id) > 1 => None,
            Op::Position => up_to(self.exactly(graph[id].shape[0]) - Sum::constant(1)),
            Op::View { source, picks } => {
                self.bounds(*source).filter(|_| picks.iter().all(|pick| pick.in_range() == Graph::TRUE))
            }
            Op::Reduce { reducer, source, axes } if reducer.finds_position() && axes.len() == 1 => {
                below(graph[*source].shape[axes.iter().next()?])
            }
            // What the host computes stays an unknown, unless it is a sum, so that it cancels against itself.
            Op::Map(Elementwise::Apply(prim), operands) => match (*prim, &operands[..], graph.on_host(id)) {
                (Prim::Add, &[a, b], _) => {
                    let ([a_low, a_high], [b_low, b_high]) = (self.bounds(a)?, self.bounds(b)?);
                    Some([a_low + b_low, a_high + b_high])
                }
                (Prim::Sub, &[a, b], _) => {
                    let ([a_low, a_high], [b_low, b_high]) = (self.bounds(a)?, self.bounds(b)?);
                    Some([a_low - b_high, a_high - b_low])
                }
                (Prim::Rem | Prim::RemEuclid, &[_, divisor], false) if graph.on_host(divisor) => below(divisor),
                (Prim::Min | Prim::Minimum | Prim::Clamp, [.., high], false)
                | (Prim::Min | Prim::Minimum, [high, _], false)
                    if graph.on_host(*high) =>
                {
                    up_to(self.exactly(*high))
                }
                _ => None,
            },
            Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::Map(..) | Op::State(_) => None,
            Op::Counter { .. } | Op::Blank | Op::Update { .. } | Op::Reduce { .. } | Op::Collective(_) => None,
        }
    }
}
