//! Finds what cannot be differentiated, while the front end can still say where it is written.

use super::activity::{Activity, Request};
use super::blocks::{Block, Item, Loop};
use crate::array_ir::{Jump, NodeId, Program};

/// Why a gradient cannot pass `node`. For a loop, that is one of its states.
pub enum Refusal {
    Complex { node: NodeId },
    While { node: NodeId },
    Break { node: NodeId },
    CountOnDevice { node: NodeId },
}

pub fn check_gradients(program: &Program) -> Result<(), Refusal> {
    let requests = Request::all(program);
    let body = if requests.is_empty() { Block::default() } else { Block::of(program) };
    for request in requests {
        let activity = Activity::of(program, &request);
        if let Some(node) = activity.nodes().find(|&id| program.graph[id].ty.is_complex()) {
            return Err(Refusal::Complex { node });
        }
        let mut loops = Vec::new();
        body.walk(&mut |block| loops.extend(block.items.iter().filter(|item| activity.has_any(item.results()))));
        for item in loops {
            if let Item::Loop(active) = item {
                check_loop(program, active)?;
            }
        }
    }
    Ok(())
}

fn check_loop(program: &Program, active: &Loop) -> Result<(), Refusal> {
    let (graph, node) = (&program.graph, active.head.states[0]);
    // A jump out of an inner loop breaks that, whichever keyword it has.
    let mut is_broken = false;
    active.body.walk(&mut |block| {
        is_broken |= block.items.iter().any(|item| matches!(item, Item::Loop(_)) && !item.escapes().is_empty());
    });
    if active.repeats() {
        let counting = active.counting(graph).ok_or(Refusal::While { node })?;
        if !graph.on_host(counting.count) {
            return Err(Refusal::CountOnDevice { node });
        }
        let mut jumps = active.body.items[counting.tests..].iter().flat_map(Item::escapes).chain(active.body.jump);
        is_broken |= jumps.any(|jump| jump != Jump::Continue(active.label));
    }
    if is_broken { Err(Refusal::Break { node }) } else { Ok(()) }
}
