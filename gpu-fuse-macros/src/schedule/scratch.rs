//! Lets scratch buffers that are never in use at once take turns in one piece of memory.
//!
//! ```text
//! sweep { t[i] = f(x) }   sweep { u[i] = f(t) }   sweep { v[i] = f(u) }   sweep { y[i] = f(v) }
//! ```
//! puts `v` where `t` was. If the two have one type and shape they become one buffer, and so share their arguments too.

use crate::loop_ir::{BufferId, Graph, Memory, Plan, Stmt};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

pub fn reuse_scratch(plan: &mut Plan) {
    let mut lives = Lives::default();
    lives.find(&plan.graph, &plan.body);
    let mut spans: Vec<_> = lives.touched.keys().map(|&buffer| (lives.span(&plan.graph, buffer), buffer)).collect();
    spans.sort_by_key(|(span, buffer)| (*span.start(), *buffer));
    let arrays = spans
        .iter()
        .map(|&(_, buffer)| &plan.graph.buffers[buffer])
        .filter(|buffer| !buffer.shape.is_empty() && buffer.memory != Memory::Workspace);
    plan.stored = arrays
        .map(|it| it.name.clone() + if it.memory == Memory::DoubleBuffer { " (twice, in turns)" } else { "" })
        .collect();

    // For each slot, the buffer that had it last, and until when.
    let (graph, mut slots) = (&mut plan.graph, Vec::<(BufferId, usize)>::new());
    for (span, buffer) in spans {
        let own = &graph.buffers[buffer];
        let is_alike = |other: BufferId| {
            let other = &graph.buffers[other];
            (other.ty, &other.shape, other.memory) == (own.ty, &own.shape, own.memory)
                && (own.is_by_columns, own.has_row_loops) == (other.is_by_columns, other.has_row_loops)
                && own.is_per_block == other.is_per_block
                && [own, other].iter().all(|it| !it.is_optional() && it.memory != Memory::Workspace)
        };
        let free = slots.iter_mut().filter(|(_, until)| until < span.start());
        match free.max_by_key(|(last, _)| is_alike(*last)) {
            Some((last, until)) if is_alike(*last) => {
                graph.subscripts.iter_mut().filter(|it| it.buffer == buffer).for_each(|it| it.buffer = *last);
                *until = *span.end();
            }
            Some(slot) => {
                graph.buffers[buffer].slot = graph.buffers[slot.0].slot;
                *slot = (buffer, *span.end());
            }
            None => slots.push((buffer, *span.end())),
        }
    }
}

/// Positions in the code, where all of an outermost sweep is one.
#[derive(Default)]
struct Lives {
    next: usize,
    /// The first and the last position that touch each scratch buffer.
    touched: BTreeMap<BufferId, RangeInclusive<usize>>,
    /// Inner loops come first.
    loops: Vec<RangeInclusive<usize>>,
}

impl Lives {
    fn find(&mut self, graph: &Graph, body: &[Stmt]) {
        for stmt in body {
            self.next += 1;
            let position = self.next;
            if stmt.as_sweep().is_none() && !stmt.bodies().is_empty() {
                stmt.bodies().iter().for_each(|body| self.find(graph, body));
                self.loops.extend(matches!(stmt, Stmt::Loop { .. }).then_some(position..=self.next));
                continue;
            }
            let buffers = graph.touches(std::slice::from_ref(stmt)).map(|touch| graph.buffer_id(touch.id));
            for buffer in buffers.filter(|&buffer| graph.buffers[buffer].memory.is_scratch()) {
                let span = self.touched.entry(buffer).or_insert(position..=position);
                *span = *span.start()..=position;
            }
        }
    }

    /// Where the buffer holds something that is needed. That takes in all of a loop that it enters or leaves.
    fn span(&self, graph: &Graph, buffer: BufferId) -> RangeInclusive<usize> {
        // The halves of a double buffer stay equal outside a window, from one turn to the next.
        let outlasts_turns =
            graph.buffers[buffer].outlasts_turns || graph.buffers[buffer].memory == Memory::DoubleBuffer;
        self.loops.iter().fold(self.touched[&buffer].clone(), |span, own| {
            let [has_start, has_end] = [span.start(), span.end()].map(|position| own.contains(position));
            let is_spanned = has_start != has_end || has_start && outlasts_turns;
            if is_spanned { *span.start().min(own.start())..=*span.end().max(own.end()) } else { span }
        })
    }
}
