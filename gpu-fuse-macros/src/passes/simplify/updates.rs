//! Keeps an assignment to a part of an array from becoming one to the whole.
//!
//! ```text
//! let mut next = out;   next[i] = v;   out = if c { next } else { out }
//! ```
//! becomes
//! ```text
//! out[i] = if c { v } else { out[i] }
//! ```

use super::Rebuilt;
use super::constants::is_whole;
use crate::array_ir::{Collective, Node, NodeId, Op, Pick};
use crate::ops::{Elementwise, Prim};
use crate::types::Ty;

impl Rebuilt<'_> {
    /// A choice on a scalar between two arrays that are updates of the same one, as updates of that one.
    pub(super) fn choose_within_updates(&mut self, condition: NodeId, a: NodeId, b: NodeId) -> Option<NodeId> {
        let [of_a, of_b] = [a, b].map(|id| self.history(id));
        let common = *of_a.iter().find(|id| of_b.contains(id)).filter(|_| self.graph.rank(condition) == 0)?;
        let mut chosen = Some(common).filter(|&it| self.graph[it].op != Op::Blank)?;
        for (history, is_taken) in [(of_a, true), (of_b, false)] {
            for update in history.into_iter().rev().skip_while(|&id| id != common).skip(1) {
                let Op::Update { new, picks, .. } = self.graph[update].op.clone() else {
                    unreachable!("it has an old")
                };
                let kept = self.view(chosen, &self.graph[new].shape.clone(), picks.clone());
                let part = if is_taken { self.select(condition, new, kept) } else { self.select(condition, kept, new) };
                chosen = self.update(chosen, part, picks);
            }
        }
        Some(chosen)
    }

    /// `id` rounded to `ty`, if it is an array that needs no rounding, or updates of one. Then only the new parts are
    /// rounded.
    pub(super) fn round_within_updates(&mut self, id: NodeId, ty: Ty) -> Option<NodeId> {
        let history: Vec<_> = std::iter::successors(Some(id), |&id| self.graph[id].op.old()).collect();
        let (&first, updates) = history.split_last()?;
        if self.graph[id].ty != ty || !self.program.is_rounded(&self.graph, first) {
            return None;
        }
        // A scatter would go on from what has been rounded, where the body keeps that as `f32`.
        let is_kept = |&id: &NodeId| self.program.is_rounded(&self.graph, id);
        if updates.iter().any(|&id| self.graph[id].op.is_scatter() && !self.graph[id].op.old().iter().all(is_kept)) {
            return None;
        }
        Some(updates.iter().rfold(first, |old, &update| {
            let Node { op, shape, .. } = self.graph[update].clone();
            if let Op::Collective(Collective::Scatter { values, targets, whole, reducer, .. }) = op {
                let scatter = Collective::Scatter { old, values, targets, whole, reducer, rounds: true };
                return self.node(Op::Collective(scatter), ty, shape);
            }
            let Op::Update { new, picks, .. } = op else { unreachable!("it has an old") };
            let part = self.map(Elementwise::Round, &[new], ty);
            self.update(old, part, picks)
        }))
    }

    /// `id`, and then the arrays that it is an update of.
    fn history(&self, id: NodeId) -> Vec<NodeId> {
        let old = |&id: &NodeId| if let Op::Update { old, .. } = self.graph[id].op { Some(old) } else { None };
        std::iter::successors(Some(id), old).collect()
    }

    fn update(&mut self, old: NodeId, new: NodeId, picks: Vec<Pick>) -> NodeId {
        self.node(Op::Update { old, new, picks }, self.graph[old].ty, self.graph[old].shape.clone())
    }

    /// A simpler form of an update that replaces everything, or nothing, or a part by an update of that part. The last
    /// comes from `m[i][j] = v`, and from a helper that assigns to a part of a slice.
    pub(super) fn flatten_update(&mut self, old: NodeId, new: NodeId, picks: &[Pick]) -> Option<NodeId> {
        if is_whole(&self.graph, old, picks, &self.graph[new].shape) {
            return Some(new);
        }
        let history = self.history(new);
        let (&part, updates) = history.split_last()?;
        if self.graph[part].op != (Op::View { source: old, picks: picks.to_vec() }) {
            return None;
        }
        Some(updates.iter().rfold(old, |old, &update| {
            let Op::Update { new, picks: inner, .. } = self.graph[update].op.clone() else {
                unreachable!("it has an old")
            };
            let picks = picks.iter().map(|&outer| self.within(outer, &inner)).collect();
            self.update(old, new, picks)
        }))
    }

    /// Where a part of a part lies along one axis of the whole. An update's slices have a step of 1.
    fn within(&mut self, outer: Pick, inner: &[Pick]) -> Pick {
        let Pick::Along { axis, start: first, .. } = outer else { return outer };
        match inner[axis] {
            Pick::Along { axis, start, step, .. } => Pick::slice(axis, self.apply(Prim::Add, &[first, start]), step),
            Pick::Sum { .. } => unreachable!("no update has one"),
            Pick::At { index, in_range } => Pick::At { index: self.apply(Prim::Add, &[first, index]), in_range },
        }
    }
}
