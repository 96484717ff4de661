//! The rules of the loop IR. Every pass may assume them, and must keep them.

mod plan;
mod tasks;

use super::{ExprId, Graph, Interface, Memory, Op, SubscriptId};
use crate::types::Ty;
use crate::verdict::{Verdict, ensure};

/// The rules that both forms share.
fn graph_and_interface(graph: &Graph, interface: &Interface) -> Verdict {
    let shapes =
        graph.buffers.iter().map(|buffer| &buffer.shape).chain(interface.outputs.iter().map(|(_, shape)| shape));
    for extent in graph.spaces.iter().flatten().map(|&extent| graph.capacity(extent)).chain(shapes.flatten().copied()) {
        ensure!(is_host_index(graph, extent), "the extent {extent:?} is no `usize` on the host");
    }
    for id in interface
        .checks
        .iter()
        .flat_map(|check| check.operands())
        .chain(interface.exports.iter().copied())
        .chain(interface.suits)
    {
        ensure!(graph.on_host(id), "the host needs {id:?}, which is on the device");
    }
    graph.subscripts.indices().try_for_each(|id| subscript(graph, id).map_err(|broken| format!("{id:?}: {broken}")))?;
    graph.ids().try_for_each(|id| expr(graph, interface, id).map_err(|broken| format!("{id:?}: {broken}")))
}

fn is_host_index(graph: &Graph, id: ExprId) -> bool {
    graph.on_host(id) && graph[id].ty == Ty::Usize
}

fn subscript(graph: &Graph, id: SubscriptId) -> Verdict {
    let indices = &graph.subscripts[id].indices;
    ensure!(indices.len() == graph.buffer_of(id).shape.len(), "it needs an index for each axis of its buffer");
    for index in indices {
        ensure!(is_host_index(graph, index.offset), "the host does not know its offset");
        for term in &index.terms {
            ensure!(is_host_index(graph, term.scale), "the host does not know a scale");
            ensure!(term.index.axis < graph.spaces[term.index.space].len(), "its space lacks an axis");
        }
    }
    Ok(())
}

fn expr(graph: &Graph, interface: &Interface, id: ExprId) -> Verdict {
    let (ty, ty_of) = (graph[id].ty, |id: ExprId| graph[id].ty);
    ensure!(graph.operands(id).iter().all(|&operand| operand < id), "an operand comes after it");
    match &graph[id].op {
        Op::Literal(_) | Op::Input(_) | Op::Strip => {}
        Op::Extent { param, .. } => ensure!(interface.params.get(*param).is_some(), "there is no such parameter"),
        Op::Map(operation, operands) => {
            let types: Vec<_> = operands.iter().copied().map(ty_of).collect();
            ensure!(
                operation.accepts(&types, ty, &interface.generics),
                "`{operation}` does not take {types:?} to {ty}"
            );
        }
        Op::Variable(variable) => ensure!(graph.variables[*variable].ty == ty, "its variable has another type"),
        Op::Load(load) | Op::Lent(load) => {
            ensure!(graph.buffer_of(load.subscript).ty == ty, "its buffer has another type");
            let wanted = graph.subscripts[load.subscript].computed_indices();
            let is_begun = matches!(graph[id].op, Op::Lent(_)) && load.computed.len() < wanted;
            ensure!(
                is_begun || [0, wanted].contains(&load.computed.len()),
                "its subscript has {wanted} computed indices"
            );
            ensure!(load.computed.iter().all(|&index| ty_of(index) == Ty::Usize), "an index is no `usize`");
            ensure!(load.guard.is_none_or(|guard| ty_of(guard) == Ty::Bool), "its guard is no `bool`");
        }
        Op::Fold(fold) => {
            ensure!(fold.reducer.result(ty_of(fold.value)) == ty, "its reducer gives another type");
            ensure!(
                fold.position.is_some() == fold.reducer.finds_position(),
                "it must have a position if it finds one"
            );
            ensure!(fold.columns.is_none() || fold.depth == 0, "only a total is swept as rows");
            let deepest = fold.depth + 1 + usize::from(fold.columns.is_some());
            ensure!(graph.depth(fold.value) <= deepest, "its value needs a sweep that it does not open");
        }
        Op::Collective(collective) => {
            let is_lent = |&id: &ExprId| matches!(&graph[id].op, Op::Lent(load) if graph.is_memory(load.subscript) && load.guard.is_none());
            ensure!(collective.lent.iter().all(is_lent), "it is lent what is no array in memory");
            let is_scalar = |&id: &ExprId| graph.depth(id) == 0 && ty_of(id) == Ty::Usize;
            ensure!(collective.measures.iter().all(is_scalar), "a measure is not one `usize`");
        }
    }
    Ok(())
}

fn store(graph: &Graph, place: ExprId, value: ExprId) -> Verdict {
    let Some(load) = graph[place].op.as_load() else { return Err(format!("{place:?} is stored to, but is no load")) };
    let is_writable = match graph.buffer_of(load.subscript).memory {
        Memory::Operand { is_writable, .. } => is_writable,
        Memory::Result(_) | Memory::Scratch | Memory::DoubleBuffer | Memory::Copy { .. } => true,
        Memory::Positions | Memory::Workspace => false,
    };
    ensure!(is_writable, "{place:?} is stored to, but its buffer is read-only");
    let is_scatter = graph[value].op.as_collective().is_some_and(|it| it.kind.is_scatter());
    ensure!(is_scatter == graph.is_chosen_by_collective(place), "only a scatter chooses the indices of {place:?}");
    ensure!(graph[place].ty == graph[value].ty, "{value:?} is stored to {place:?}, which has another type");
    Ok(())
}
