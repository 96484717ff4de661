//! Gives two halves to each array that a loop replaces by a function of its neighbours. A step then reads one half
//! and writes the other, where it would otherwise write to scratch memory, wait at a barrier and copy back.
//!
//! ```text
//! loop { u[1..-1] = u[..-2] + u[2..] }
//! ```
//! becomes
//! ```text
//! loop { u[1 - half][1..-1] = u[half][..-2] + u[half][2..];   half = 1 - half }
//! ```

use crate::array_ir::{
    DoubleBuffer, Graph, NodeId, Op, Pick, Program, Reading, RegionId, StorageId, StorageKind, Window, Write,
};
use std::collections::{BTreeMap, HashMap};

pub fn double_buffer(program: &mut Program) {
    let homes: BTreeMap<_, _> = program.writes().map(|(_, write)| (write.value, write.storage)).collect();
    let writes = program.writes().map(|(region, write)| (region, write.storage, write.value));
    let commits = program.commits().map(|(region, commit)| (region, commit.storage, commit.value));
    let stores: Vec<_> = writes.chain(commits.filter(|(.., value)| !homes.contains_key(value))).collect();
    for (region, storage, value) in stores {
        let Some(halves) = as_step(program, &homes, region, storage, value) else { continue };
        if *program.storages[storage].double_buffer.get_or_insert(halves.clone()) == halves {
            program.regions[region].writes.retain(|write| write.value != value);
            let region = soonest(program, region, storage, value);
            let writes = &mut program.regions[region].writes;
            if let Err(position) = writes.binary_search_by_key(&value, |write| write.value) {
                writes.insert(position, Write { storage, value, swaps: true });
            }
        }
    }
}

/// The first step of a turn overwrites nothing that is needed, so it can be written as soon as its value exists. It
/// then shares a sweep with a test for convergence that comes before it.
fn soonest(program: &Program, region: RegionId, storage: StorageId, value: NodeId) -> RegionId {
    let graph = &program.graph;
    let ready = graph.operands(value).iter().map(|&operand| graph[operand].region);
    let ready = if program.as_update(value).is_some() { ready.max().unwrap_or(region) } else { graph[value].region };
    let is_first = |earlier: RegionId| program.regions[earlier].writes.iter().all(|write| write.storage != storage);
    let state = graph[program.regions[region].states[&storage]].region;
    let since_state = program.dominators(region).take_while(|&earlier| earlier >= state).all(is_first);
    if since_state && ready >= state && program.leads_straight(ready, region) { ready } else { region }
}

/// The double buffer that storing `value` asks for, if that is in a loop and replaces most of an array with values that
/// read the array elsewhere.
fn as_step(
    program: &Program,
    homes: &BTreeMap<NodeId, StorageId>,
    region: RegionId,
    storage: StorageId,
    value: NodeId,
) -> Option<DoubleBuffer> {
    let (graph, region) = (&program.graph, &program.regions[region]);
    let is_variable =
        matches!(program.storages[storage].kind, StorageKind::Variable { .. }) && !program.is_list(storage);
    let state = *region.states.get(&storage).filter(|_| is_variable && region.loop_depth > 0)?;
    let (source, window) = match program.as_update(value) {
        Some((old, window)) if old == state || homes.get(&old) == Some(&storage) => {
            (graph.operands(value)[1], Some(window))
        }
        Some(_) => return None,
        None => (value, None),
    };
    // The halves must stay equal outside the window, so that cannot move. Nor can a scatter go to both.
    let moves =
        |window: &Window| graph.moves(&window.shape) || graph.operands(value)[2..].iter().any(|&it| !graph.on_host(it));
    let values = program
        .writes()
        .map(|(_, it)| (it.storage, it.value))
        .chain(program.commits().map(|(_, it)| (it.storage, it.value)));
    let mut history = values.filter(|&(own, _)| own == storage).flat_map(|(_, value)| program.history(value));
    if window.iter().any(moves) || history.any(|id| graph[id].op.is_scatter()) {
        return None;
    }
    let written = window.as_ref().map_or(&[][..], |window| &window.picks);
    let uses = Search { program, homes, storage, state, written, known: HashMap::new() }.within(source);
    // A value that waits for a full reduction follows a barrier anyway. By then every thread has read the state, so
    // what was reduced from it can be stored in place.
    (uses.moved || uses.reduced && !uses.waits).then_some(DoubleBuffer { window })
}

/// How an element of a new value uses the array that it replaces.
#[derive(Clone, Copy, Default)]
struct Uses {
    /// It reads the element that it replaces, which needs no second half.
    in_place: bool,
    /// It reads another element.
    moved: bool,
    /// It reads a reduction of the array along an axis.
    reduced: bool,
    /// It reads a full reduction that the loop computes, of any array.
    waits: bool,
}

struct Search<'a> {
    program: &'a Program,
    /// The storage of each node that is written.
    homes: &'a BTreeMap<NodeId, StorageId>,
    storage: StorageId,
    state: NodeId,
    /// The picks of the part that is replaced.
    written: &'a [Pick],
    known: HashMap<NodeId, Uses>,
}

impl Search<'_> {
    fn is_replaced(&self, id: NodeId) -> bool {
        id == self.state || self.homes.get(&id) == Some(&self.storage)
    }

    fn uses(&mut self, id: NodeId) -> Uses {
        if self.is_replaced(id) || self.homes.contains_key(&id) {
            return Uses { in_place: self.is_replaced(id), ..Uses::default() };
        }
        if let Some(&known) = self.known.get(&id) {
            return known;
        }
        let uses = self.within(id);
        *self.known.entry(id).or_insert(uses)
    }

    /// Whether `id` is a view that rearranges only small constant axes. One thread has all of those.
    fn moves_within_registers(&self, id: NodeId) -> bool {
        let graph = &self.program.graph;
        let Op::View { source, picks } = &graph[id].op else { return false };
        let is_large = |extent: NodeId| extent != Graph::UNIT && graph.as_small_extent(extent).is_none();
        let kept = graph[id].shape.iter().enumerate().filter(|&(_, &extent)| is_large(extent));
        let followed =
            picks.iter().zip(&graph[*source].shape).filter(|&(_, &extent)| is_large(extent)).map(|(pick, extent)| {
                if let &Pick::Along { axis, start: Graph::ZERO, step: Graph::ONE, .. } = pick {
                    Some((axis, extent))
                } else {
                    None
                }
            });
        graph[self.state].shape.iter().any(|&it| graph.as_small_extent(it).is_some())
            && !graph.is_gather(id)
            && followed.eq(kept.map(Some))
    }

    /// The uses of `id` if it is computed from its operands.
    fn within(&mut self, id: NodeId) -> Uses {
        let (graph, node) = (&self.program.graph, &self.program.graph[id]);
        if matches!(&node.op, Op::View { source, picks } if self.is_replaced(*source) && picks == self.written) {
            return Uses { in_place: true, ..Uses::default() };
        }
        let mut uses = Uses::default();
        for (operand, reading) in graph.readings(id) {
            let Uses { in_place, moved, reduced, waits } = self.uses(operand);
            uses.waits |= waits;
            uses.reduced |= reduced;
            match if reading == Reading::Moved && self.moves_within_registers(id) { Reading::InPlace } else { reading }
            {
                Reading::InPlace => (uses.in_place, uses.moved) = (uses.in_place || in_place, uses.moved || moved),
                Reading::Moved => uses.moved |= in_place || moved,
                Reading::Many => uses.reduced |= in_place || moved,
            }
        }
        // A scalar, a row or a column is put aside before the step begins, so the step cannot spoil what it read.
        if graph.real_rank(id) < graph.real_rank(self.state) || node.shape.is_empty() {
            let is_total =
                node.shape.is_empty() && matches!(node.op, Op::Reduce { .. }) && self.program.loop_depth(id) > 0;
            uses = Uses { waits: uses.waits || is_total, ..Uses::default() };
        }
        uses
    }
}
