//! Finds how long a moving extent is, or can be, from the difference of its bounds.
//!
//! ```text
//! x[step * batch..(step + 1) * batch]
//! ```
//! has `batch` elements. That becomes its capacity, and its extent too if the bounds are proved to be in range.
//!
//! ```text
//! x[start..(start + batch).min(n)]
//! ```
//! may have fewer, so `batch` is only its capacity. What is computed from it then needs no room for all of `x`.

use super::Rebuilt;
use crate::array_ir::{Graph, NodeId, Op};
use crate::ops::{Elementwise, Prim};
use crate::types::Ty;

/// A literal length up to this needs no test against the array's, as there is room for so much anyway.
const SHORT: i128 = 1 << 12;
/// Values share operands, so following them all could take exponential time.
const MOST_LEVELS: usize = 6;

/// A difference in wrapping arithmetic, which is `most` less up to `slack`. Both are host values.
#[derive(Clone, Copy)]
struct Distance {
    most: NodeId,
    slack: NodeId,
}

impl Rebuilt<'_> {
    /// Returns a simpler form of `at_most(length, capacity)`, or else may lower the capacity.
    pub(super) fn tighten(&mut self, length: NodeId, capacity: &mut NodeId) -> Option<NodeId> {
        if self.graph.on_host(length) {
            return Some(length);
        }
        let (is_bad, span) = if let Op::Map(Elementwise::Select, operands) = &self.graph[length].op
            && operands[1] == Graph::ZERO
        {
            (operands[0], operands[2])
        } else {
            (self.truth(false), length)
        };
        let [end, mut start] = self.pair(span, Prim::Sub).unwrap_or([span, Graph::ZERO]);
        if let Some([written, _]) = self.pair(start, Prim::Min).filter(|pair| pair[1] == end) {
            start = written;
            if let Some(Distance { most, slack: Graph::ZERO }) = self.distance(end, start, 0) {
                return Some(self.exactly(most, *capacity, is_bad));
            }
        }
        let most = self.longest(end, start, 0)?;
        // An earlier round may have found the same.
        if self.pair(*capacity, Prim::Min).is_none_or(|pair| !pair.contains(&most)) {
            *capacity = self.graph.calculate(Prim::Min, *capacity, most);
        }
        None
    }

    /// The extent of a slice whose bounds are `wanted` apart.
    fn exactly(&mut self, mut wanted: NodeId, capacity: NodeId, is_bad: NodeId) -> NodeId {
        // A slice that starts after its end has a distance that has wrapped round, and is empty.
        if self.graph.as_integer(wanted).is_none_or(|length| length > SHORT) {
            let is_reversed = self.apply(Prim::Gt, &[wanted, capacity]);
            wanted = self.select(is_reversed, Graph::ZERO, wanted);
        }
        let length = self.select(is_bad, Graph::ZERO, wanted);
        self.apply(Prim::AtMost, &[length, wanted])
    }

    /// A host value that `end - start` cannot pass unless it is negative.
    fn longest(&mut self, end: NodeId, start: NodeId, level: usize) -> Option<NodeId> {
        if let Some(Distance { most, slack }) = self.distance(end, start, level) {
            let [may_wrap, any] =
                [self.graph.calculate(Prim::Gt, slack, most), self.graph.integer(u64::MAX.into(), Ty::Usize)];
            return Some(if slack == Graph::ZERO { most } else { self.select(may_wrap, any, most) });
        }
        // The slice is no longer than it would be with either operand of such a bound.
        let ends = self.pair(end, Prim::Min).into_iter().flatten().map(|end| [end, start]);
        let starts = self.pair(start, Prim::Max).into_iter().flatten().map(|start| [end, start]);
        let wider = Vec::from_iter(ends.chain(starts).filter(|_| level < MOST_LEVELS));
        let limits = Vec::from_iter(wider.into_iter().filter_map(|[end, start]| self.longest(end, start, level + 2)));
        limits.into_iter().reduce(|a, b| self.graph.calculate(Prim::Min, a, b))
    }

    /// What the host knows of `a - b`.
    fn distance(&mut self, a: NodeId, b: NodeId, level: usize) -> Option<Distance> {
        if a == b || self.graph.on_host(a) && self.graph.on_host(b) {
            let most = if a == b { Graph::ZERO } else { self.graph.calculate(Prim::Sub, a, b) };
            return Some(Distance { most, slack: Graph::ZERO });
        }
        if level >= MOST_LEVELS {
            return None;
        }
        let (inner, prim, operand) = match [a, b].map(|id| self.with_host_operand(id)) {
            [Some((prim @ (Prim::Add | Prim::Sub), rest, shift)), _] => ([rest, b], prim, shift),
            [_, Some((Prim::Add, rest, shift))] => ([a, rest], Prim::Sub, shift),
            [_, Some((Prim::Sub, rest, shift))] => ([a, rest], Prim::Add, shift),
            [Some((Prim::Mul, a, factor)), Some((Prim::Mul, b, other))] if factor == other => {
                ([a, b], Prim::Mul, factor)
            }
            _ => return self.loose_distance(a, b, level),
        };
        let Distance { most, slack } = self.distance(inner[0], inner[1], level + 1)?;
        (prim != Prim::Mul || slack == Graph::ZERO)
            .then(|| Distance { most: self.graph.calculate(prim, most, operand), slack })
    }

    /// The same, where a bound has a part that is anything up to a host value, as in `i + k.min(8)` or `i.max(8) - 8`.
    fn loose_distance(&mut self, a: NodeId, b: NodeId, level: usize) -> Option<Distance> {
        let limit =
            |part| self.with_host_operand(part).filter(|it| matches!(it.0, Prim::Min | Prim::Rem)).map(|it| it.2);
        // Each has two bounds whose distance must be exact, what is added to that at most, and the slack.
        let adding = |rest: [NodeId; 2], part: NodeId| limit(part).map(|limit| (rest, limit, limit));
        let raised = self.with_host_operand(b).filter(|it| it.0 == Prim::Max);
        let (rest, added, slack) = (raised.map(|(_, rest, least)| ([a, rest], Graph::ZERO, least)))
            .or_else(|| self.pair(a, Prim::Add).and_then(|[x, y]| adding([x, b], y).or(adding([y, b], x))))
            .or_else(|| self.pair(b, Prim::Sub).and_then(|[x, y]| adding([a, x], y)))?;
        let exact = self.distance(rest[0], rest[1], level + 1).filter(|it| it.slack == Graph::ZERO)?;
        Some(Distance { most: self.graph.calculate(Prim::Add, exact.most, added), slack })
    }

    /// The operands of `id`, if it is `prim` of two.
    fn pair(&self, id: NodeId, prim: Prim) -> Option<[NodeId; 2]> {
        self.graph[id].op.as_apply(prim)?.try_into().ok()
    }

    /// `id` as an operation on some value and a host value, in that order.
    fn with_host_operand(&self, id: NodeId) -> Option<(Prim, NodeId, NodeId)> {
        let Op::Map(Elementwise::Apply(prim), operands) = &self.graph[id].op else { return None };
        match operands[..] {
            [a, b] if self.graph.on_host(b) => Some((*prim, a, b)),
            [a, b] if self.graph.on_host(a) && !matches!(prim, Prim::Sub | Prim::Rem) => Some((*prim, b, a)),
            _ => None,
        }
    }

    /// Whether two scalars are known to be equal, if perhaps as extents with different capacities.
    pub(super) fn are_equal(&self, a: NodeId, b: NodeId) -> bool {
        let [a, b] = [a, b].map(|id| self.graph[id].op.as_apply(Prim::AtMost).map_or(id, |operands| operands[0]));
        a == b
    }
}
