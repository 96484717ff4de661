//! When each value is computed, and what memory holds by then.
//!
//! A region's writes happen one after another, and every other task runs as early as its operands allow. An array that
//! is inlined is read only when its user runs, and a write may have replaced it since. Such a read *clashes*:
//!
//! ```text
//! let up = m[i - 1];   for j in .. { m[i][j] = up[j] + up[j - 1] }
//! ```
//! Lowering then goes back from the read towards its user, to the smallest value that can be computed before the write,
//! and stores that. Here it is the row `up`, and not all of `m`.

use super::Lowering;
use crate::array_ir::{NodeId, Op, Program, RegionId};
use crate::loop_ir::{BufferId, ExprId, Turns};
use index_vec::{IndexVec, index_vec};
use std::collections::HashMap;

/// A moment in a region: that after so many of its writes. Of two on one path, the later is the greater.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Time {
    pub region: RegionId,
    pub writes: usize,
}

/// Memory that holds an array, from some time on.
#[derive(Clone, Copy)]
pub struct Home {
    pub buffer: BufferId,
    /// For a double buffer, the half.
    pub half: Option<ExprId>,
    pub since: Time,
}

impl Home {
    /// A buffer that only one task writes.
    pub fn lasting(buffer: BufferId) -> Home {
        Home { buffer, half: None, since: Time { region: RegionId::ENTRY, writes: 0 } }
    }
}

/// A read of an array that has been overwritten.
#[derive(Clone, Copy)]
pub struct Clash {
    /// The last time at which the read is right.
    pub until: Time,
    /// How many axes the array has.
    pub rank: usize,
}

/// A write, as far as other reads care.
pub struct Event {
    pub buffer: BufferId,
    pub halves: Vec<ExprId>,
    pub places: Vec<ExprId>,
}

pub struct Timeline {
    /// For each node, how many of the `Write`s of its region must have happened for it to be computed.
    awaited: IndexVec<NodeId, usize>,
    /// For each region, the time after each of its `Write`s, one of which may take several writes.
    pub ends: IndexVec<RegionId, Vec<Time>>,
    pub events: IndexVec<RegionId, Vec<Event>>,
    pub homes: HashMap<NodeId, Vec<Home>>,
    /// The write whose value is being lowered.
    pub pending: Option<Event>,
}

impl Timeline {
    pub fn of(program: &Program) -> Timeline {
        let (graph, mut awaited) = (&program.graph, IndexVec::new());
        for id in graph.ids() {
            let writes = &program.regions[graph[id].region].writes;
            let after = |&operand: &NodeId| match writes.binary_search_by_key(&operand, |write| write.value) {
                Ok(position) => position + 1,
                Err(_) if graph[operand].region == graph[id].region => awaited[operand],
                Err(_) => 0,
            };
            awaited.push(graph.operands(id).iter().map(after).max().unwrap_or(0));
        }
        let (ends, events) =
            (index_vec![Vec::new(); program.regions.len()], program.regions.iter().map(|_| Vec::new()));
        Timeline { awaited, ends, events: events.collect(), homes: HashMap::new(), pending: None }
    }

    /// The time after the writes that `region` has had so far.
    pub fn now(&self, region: RegionId) -> Time {
        Time { region, writes: self.events[region].len() }
    }
}

impl Lowering<'_> {
    /// The first time at which `id` can be computed from its operands.
    pub(super) fn time(&self, id: NodeId) -> Time {
        let region = self.node(id).region;
        let last = self.timeline.awaited[id].checked_sub(1);
        last.map_or(Time { region, writes: 0 }, |last| self.timeline.ends[region][last])
    }

    /// Whether `a` is known by the time that `b` is computed.
    pub(super) fn precedes(&self, a: NodeId, b: NodeId) -> bool {
        let [first, second] = [a, b].map(|id| (self.node(id).region, self.timeline.awaited[id]));
        first <= second && self.program.dominators(second.0).any(|region| region == first.0)
    }

    /// The places that `id` has been in by `time`, first to last.
    pub(super) fn homes(&mut self, id: NodeId, time: Time) -> Vec<Home> {
        let mut homes = Vec::new();
        if let Op::State(storage) = self.node(id).op {
            let since = Time { region: self.node(id).region, writes: 0 };
            homes.push(Home { buffer: self.buffer_of(storage), half: self.state_half(storage, since.region), since });
        }
        homes.extend(self.timeline.homes.get(&id).into_iter().flatten().filter(|home| self.is_past(home.since, time)));
        homes
    }

    /// Whether every path to `time` has been through `earlier`.
    pub(super) fn is_past(&self, earlier: Time, time: Time) -> bool {
        earlier <= time && self.program.dominators(time.region).any(|region| region == earlier.region)
    }

    /// The last time before `time` at which nothing that `spoils` accepts has been written to `home`, if anything has.
    pub(super) fn intact_until(&self, home: Home, time: Time, spoils: impl Fn(&Event) -> bool) -> Option<Time> {
        let mut path: Vec<_> = self.program.dominators(time.region).take_while(|&it| it >= home.since.region).collect();
        let mut until = home.since;
        while let Some(region) = path.pop() {
            // Where paths join, any of them may have written the storages that get a new state.
            let mut states = self.program.regions[region].states.iter();
            let is_renewed = |(&storage, &state): (_, &NodeId)| {
                self.node(state).region == region
                    && self.buffers.get(&self.program.owner(storage)) == Some(&home.buffer)
            };
            if region != home.since.region && states.any(is_renewed) {
                return Some(until);
            }
            let events = &self.timeline.events[region];
            let first = if region == home.since.region { home.since.writes } else { 0 };
            let end = if region == time.region { time.writes } else { events.len() };
            let found = (first..end).find(|&write| events[write].buffer == home.buffer && spoils(&events[write]));
            until = Time { region, writes: found.unwrap_or(end) };
            if found.is_some() {
                return Some(until);
            }
        }
        None
    }

    /// The last time at which `load`, of an array in `home`, is right, unless it still is at `time`.
    pub(super) fn right_until(&self, load: ExprId, home: Home, time: Time, is_writing: bool) -> Option<Time> {
        let graph = &self.out.graph;
        let overlaps = |&place: &ExprId| graph.may_overlap(place, load, Turns::Same);
        // A thread may read the very element that it goes on to write, and a single element is read before any is.
        let races =
            |place: &ExprId| overlaps(place) && !graph.is_aligned(*place, load, Turns::Same) && graph.depth(load) > 0;
        let is_raced = is_writing && self.timeline.pending.iter().flat_map(|event| &event.places).any(races);
        self.intact_until(home, time, |event| event.places.iter().any(overlaps)).or(is_raced.then_some(time))
    }
}
