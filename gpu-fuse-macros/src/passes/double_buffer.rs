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

use crate::array_ir::{Commit, DoubleBuffer, NodeId, Op, Pick, Program, Reading, RegionId, StorageKind};
use std::collections::HashMap;

pub fn double_buffer(program: &mut Program) {
    for region in program.regions.indices() {
        for index in 0..program.regions[region].commits.len() {
            let commit = program.regions[region].commits[index];
            let Some(halves) = as_step(program, region, commit) else { continue };
            program.regions[region].commits[index].swaps = true;
            let known = &mut program.storages[commit.storage].double_buffer;
            let is_like_the_others = known.as_ref().is_none_or(|known| *known == halves);
            *known = Some(if is_like_the_others { halves } else { DoubleBuffer { window: None } });
        }
    }
}

/// The double buffer that `commit` asks for, if it is in a loop and replaces most of an array with values that read
/// the array elsewhere.
fn as_step(program: &Program, region: RegionId, commit: Commit) -> Option<DoubleBuffer> {
    let (graph, region) = (&program.graph, &program.regions[region]);
    let is_variable = matches!(program.storages[commit.storage].kind, StorageKind::Variable { .. });
    let state = *region.states.get(&commit.storage).filter(|_| is_variable && region.loop_depth > 0)?;
    let displaces = |value: NodeId, written: &[Pick]| {
        let uses = Search { program, state, written, known: HashMap::new() }.uses(value);
        // A value that waits for a full reduction follows a barrier anyway. By then every thread has read the state, so
        // what was reduced from it can be stored in place.
        graph.rank(value) == graph.rank(state) && (uses.moved || uses.reduced && !uses.waits)
    };
    let Some(mut updates) = program.updates(Some(state), commit.value) else {
        return displaces(commit.value, &[]).then_some(DoubleBuffer { window: None });
    };
    let is_step = updates.iter().any(|(new, window)| displaces(*new, &window.picks));
    let window = updates.pop().filter(|_| updates.is_empty()).map(|(_, window)| window);
    is_step.then_some(DoubleBuffer { window })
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
    state: NodeId,
    /// The picks of the part that is replaced.
    written: &'a [Pick],
    known: HashMap<NodeId, Uses>,
}

impl Search<'_> {
    fn uses(&mut self, id: NodeId) -> Uses {
        let node = &self.program.graph[id];
        let is_written_part =
            matches!(&node.op, Op::View { source, picks } if *source == self.state && picks == self.written);
        if id == self.state || is_written_part {
            return Uses { in_place: true, ..Uses::default() };
        }
        if let Some(&known) = self.known.get(&id) {
            return known;
        }
        let mut uses = Uses::default();
        for (operand, reading) in node.op.readings() {
            let Uses { in_place, moved, reduced, waits } = self.uses(operand);
            uses.waits |= waits;
            uses.reduced |= reduced;
            match reading {
                Reading::InPlace => (uses.in_place, uses.moved) = (uses.in_place || in_place, uses.moved || moved),
                Reading::Moved => uses.moved |= in_place || moved,
                Reading::Many => uses.reduced |= in_place || moved,
            }
        }
        // A scalar is in a register before the step begins, so the step cannot spoil what it read.
        if node.shape.is_empty() {
            let is_total = matches!(node.op, Op::Reduce { .. }) && self.program.regions[node.region].loop_depth > 0;
            uses = Uses { waits: uses.waits || is_total, ..Uses::default() };
        }
        *self.known.entry(id).or_insert(uses)
    }
}
