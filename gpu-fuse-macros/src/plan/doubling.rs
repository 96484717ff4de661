//! Finds the arrays that a loop replaces by a function of their neighbours, as `u = u[..-2] + u[2..]` does.
//! Each gets a buffer with two sides, so that a step reads one and writes the other, with no copy.

use crate::graph::{Graph, Id, Op, Picked};
use crate::program::{Commit, Program, Role};
use std::collections::{BTreeMap, HashMap};

/// Every step replaces this window, and no more, or else each step writes the whole array.
pub type Doubling = Option<(Vec<Picked>, Vec<Id>)>;

/// The updates that lead from `state` to `value`, first to last, if that is all there is between them.
pub fn updates(graph: &Graph, value: Id, state: Option<Id>) -> Option<Vec<Id>> {
    let is_update = |id: &Id| matches!(graph[*id].op, Op::Update(_));
    let mut chain: Vec<_> =
        std::iter::successors(Some(value), |id| is_update(id).then(|| graph[*id].args[0])).collect();
    (chain.pop() == state).then(|| chain.into_iter().rev().collect())
}

pub fn doubling(program: &Program) -> BTreeMap<usize, Doubling> {
    let (graph, mut doubled) = (&program.graph, BTreeMap::new());
    for (region, commit) in
        program.regions.iter().enumerate().flat_map(|(at, it)| it.commits.iter().map(move |c| (at, c)))
    {
        if is_step(program, region, commit) {
            let window =
                match updates(graph, commit.value, program.regions[region].states.get(&commit.storage).copied())
                    .as_deref()
                {
                    Some(&[update]) => Some((graph[update].picks(), graph[graph[update].args[1]].shape.clone())),
                    _ => None,
                };
            let known = doubled.entry(commit.storage).or_insert(window.clone());
            if *known != window {
                *known = None;
            }
        }
    }
    doubled
}

/// Whether `commit`, in a loop, replaces most of an array with values that read it elsewhere.
pub fn is_step(program: &Program, region: usize, commit: &Commit) -> bool {
    let (graph, region) = (&program.graph, &program.regions[region]);
    let is_variable = matches!(program.storages[commit.storage].role, Role::Variable { .. });
    let Some(&state) = region.states.get(&commit.storage).filter(|_| is_variable && region.loops > 0) else {
        return false;
    };
    let displaces = |value: Id, window: &[Picked]| {
        let reading = Reader { program, state, window, known: HashMap::new() }.read(value);
        // After a barrier that it needs anyway, a reduction's result can be stored in place.
        graph.rank(value) == graph.rank(state) && (reading.shifted || reading.reduced && !reading.waits)
    };
    match updates(graph, commit.value, Some(state)) {
        Some(chain) => chain.iter().any(|&update| displaces(graph[update].args[1], &graph[update].picks())),
        None => displaces(commit.value, &[]),
    }
}

/// How a value reads a state.
#[derive(Clone, Copy, Default)]
struct Reading {
    in_place: bool,
    shifted: bool,
    reduced: bool,
    /// It uses a full reduction that the loop computes.
    waits: bool,
}

struct Reader<'a> {
    program: &'a Program,
    state: Id,
    window: &'a [Picked],
    known: HashMap<Id, Reading>,
}

impl Reader<'_> {
    fn read(&mut self, id: Id) -> Reading {
        let node = &self.program.graph[id];
        let is_window = matches!(node.op, Op::View(_)) && node.args[0] == self.state && node.picks() == self.window;
        if id == self.state || is_window {
            return Reading { in_place: true, ..Reading::default() };
        }
        if let Some(&known) = self.known.get(&id) {
            return known;
        }
        let mut reading = Reading::default();
        for (position, &arg) in node.args.iter().enumerate() {
            let Reading { in_place, shifted, reduced, waits } = self.read(arg);
            reading.waits |= waits;
            reading.reduced |= reduced;
            match (&node.op, position) {
                (Op::Reduce(..) | Op::SegmentSum | Op::CumSum, _) => reading.reduced |= in_place || shifted,
                (Op::View(_), 0) | (Op::Update(_), 1) => reading.shifted |= in_place || shifted,
                _ => (reading.in_place, reading.shifted) = (reading.in_place || in_place, reading.shifted || shifted),
            }
        }
        if node.shape.is_empty() {
            let is_total = matches!(node.op, Op::Reduce(..)) && self.program.regions[node.region].loops > 0;
            reading = Reading { waits: reading.waits || is_total, ..Reading::default() };
        }
        *self.known.entry(id).or_insert(reading)
    }
}
