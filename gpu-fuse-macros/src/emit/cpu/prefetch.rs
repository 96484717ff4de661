//! Which loads ask early for their next block. Asking for much at once stalls the processor as loading it would, so
//! the passes over a row each ask for a part of the next one.

use super::Printer;
use crate::emit::put;
use crate::graph::{Id, Op};
use crate::plan::{Memory, Role, Stmt, Sweep};

/// More arrays than this keep memory busy by themselves, unless the sweep stops for a row's other passes.
const MAX_STREAMS: usize = 3;

impl Printer<'_> {
    /// The loads that prefetch, if `sweep` has the lanes.
    pub(super) fn streams(&self, sweep: &Sweep) -> Vec<Id> {
        let (code, class) = (&self.plan.code, self.plan.classes[sweep.class]);
        let depth = self.plan.path(class.parent).len();
        let is_stream = |&id: &Id| {
            let Op::Load { access, .. } = code.graph[id].op else { return false };
            let moves = |depth: usize| code.accesses[access].vars().any(|var| var.depth == depth);
            let is_gather = code.operands_of(id).0.iter().any(|&index| code.indices(index).has_depth(depth));
            // What every row reads is in the cache already.
            let is_new = moves(0) || class.role == Role::Values;
            moves(depth) && is_new && !is_gather && code.buffer_of(access).memory != Memory::Positions
        };
        let values = sweep.body.iter().filter_map(|stmt| if let Stmt::Let(id) = stmt { Some(*id) } else { None });
        let streams: Vec<_> = values.filter(is_stream).collect();
        if class.parent.is_some() || streams.len() <= MAX_STREAMS { streams } else { Vec::new() }
    }

    /// Has `load` ask for this pass's part, if it is one of the open sweep's streams.
    pub(super) fn prefetch(&mut self, load: Id) {
        if !self.streams.contains(&load) {
            return;
        }
        let part = self.prefetched.iter().filter(|&&id| id == load).count();
        let parts = self.touches.iter().filter(|&&touch| touch == (load, false)).count();
        let (cursor, slot) = self.cursor(load);
        put!(self, "{cursor}.prefetch({slot}, {}, {part}, {parts});", self.at());
        self.prefetched.push(load);
    }
}
