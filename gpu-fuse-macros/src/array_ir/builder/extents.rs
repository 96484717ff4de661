//! Extents: how they are compared, and how one that moves is made.

use super::Builder;
use crate::array_ir::{Graph, NodeId, Pick};
use crate::contract::Problem;
use crate::ops::Prim;
use crate::types::Ty;

impl Builder {
    pub(super) fn capacity(&self, extent: NodeId) -> NodeId {
        self.graph().capacity(extent).expect("it is an extent")
    }

    /// The extent `length`, which is at most the host value `capacity`, and follows from the extents `sources`.
    pub(super) fn moving_extent(&mut self, length: NodeId, capacity: NodeId, sources: &[NodeId]) -> NodeId {
        let extent = self.unchecked(Prim::AtMost, &[length, capacity]);
        let causes: Vec<_> = sources.iter().filter_map(|source| self.faults.spoiled.get(source).copied()).collect();
        causes.into_iter().for_each(|is_bad| self.spoil(extent, is_bad));
        extent
    }

    /// The extent that `formula` makes of `extents`. It must not fall where one of those rises.
    pub(super) fn derive_extent(
        &mut self,
        extents: &[NodeId],
        formula: impl Fn(&mut Self, &[NodeId]) -> NodeId,
    ) -> NodeId {
        let length = formula(self, extents);
        if self.graph().capacity(length).is_some() {
            return length;
        }
        let capacities: Vec<_> = extents.iter().map(|&extent| self.capacity(extent)).collect();
        let capacity = formula(self, &capacities);
        self.moving_extent(length, capacity, extents)
    }

    /// Notes that `extent` means nothing where `is_bad` holds, which has been reported.
    pub(super) fn spoil(&mut self, extent: NodeId, is_bad: NodeId) {
        if !self.on_host(extent) {
            let known = self.faults.spoiled.get(&extent).copied();
            let either = known.map_or(is_bad, |known| self.calculate(Prim::Or, known, is_bad));
            self.faults.spoiled.insert(extent, either);
        }
    }

    /// `fails`, but false where one of `extents` means nothing. A bad bound is then reported, and not what follows.
    pub(super) fn unless_spoiled(&mut self, fails: NodeId, extents: &[NodeId]) -> NodeId {
        extents.iter().fold(fails, |fails, extent| {
            let Some(&is_bad) = self.faults.spoiled.get(extent) else { return fails };
            let is_good = self.unchecked(Prim::Not, &[is_bad]);
            self.calculate(Prim::And, fails, is_good)
        })
    }

    /// Checks that two extents are equal. `context` says what needs that.
    pub(super) fn same_extent(&mut self, a: NodeId, b: NodeId, context: &str) {
        if a != b {
            let differ = self.calculate(Prim::Ne, a, b);
            let fails = self.unless_spoiled(differ, &[a, b]);
            self.require(fails, Problem::ShapeMismatch, format!("{context}: extents {{}} and {{}} differ"), &[a, b]);
            // An extent that is checked to be 1 must still not broadcast, so it does not become `UNIT`.
            if self.on_host(fails) && a != Graph::UNIT && b != Graph::UNIT {
                self.program.equal.push((a, b));
            }
        }
    }

    /// Checks that `extent` is `length`. If the host can, the compiler then counts on it.
    pub fn declare_extent(&mut self, extent: NodeId, length: u64) {
        let length = self.integer(length.into(), Ty::Usize);
        self.same_extent(extent, length, "the extent that a pattern declares");
    }

    /// `x`, whose `axis` is checked to have `extent`. If only the device can tell, this is a view that has that extent
    /// whatever happens, and loads nothing if the two differ.
    pub(super) fn with_extent(&mut self, x: NodeId, axis: usize, extent: NodeId, context: &str) -> NodeId {
        let (shape, mark) = (self.shape(x), self.deferred_mark());
        self.same_extent(extent, shape[axis], context);
        if shape[axis] == extent || !self.graph().moves(&[extent, shape[axis]]) {
            return x;
        }
        let id = self.resized(x, axis, extent);
        self.settle_deferred(mark, &[id]);
        id
    }

    /// A view of `x` whose `axis` has `extent`. It loads nothing unless that is the axis's own.
    pub fn resized(&mut self, x: NodeId, axis: usize, extent: NodeId) -> NodeId {
        let mut shape = self.shape(x);
        let in_range = self.calculate(Prim::Eq, extent, std::mem::replace(&mut shape[axis], extent));
        let pick = Pick::Along { axis, start: Graph::ZERO, step: Graph::ONE, may_repeat: false, in_range };
        self.view_along(x, shape, axis, pick)
    }

    /// The sides of a choice. If that is on a scalar, their moving extents need not agree, and both get the chosen one's.
    pub(super) fn with_chosen_extents(&mut self, condition: NodeId, mut sides: [NodeId; 2]) -> [NodeId; 2] {
        let [of_a, of_b] = sides.map(|side| self.shape(side));
        for (from_end, (&a, &b)) in of_a.iter().rev().zip(of_b.iter().rev()).enumerate() {
            if self.rank(condition) > 0 || a == b || !self.graph().moves(&[a, b]) || [a, b].contains(&Graph::UNIT) {
                continue;
            }
            let (length, capacity) =
                (self.select(condition, a, b), self.calculate(Prim::Max, self.capacity(a), self.capacity(b)));
            let extent = self.moving_extent(length, capacity, &[]);
            let [is_a_bad, is_b_bad] =
                [a, b].map(|it| self.faults.spoiled.get(&it).copied().unwrap_or(self.integer(0, Ty::Bool)));
            let is_bad = self.select(condition, is_a_bad, is_b_bad);
            self.spoil(extent, is_bad);
            sides = sides.map(|side| self.resized(side, self.rank(side) - 1 - from_end, extent));
        }
        sides
    }
}
