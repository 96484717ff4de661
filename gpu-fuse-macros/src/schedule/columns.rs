//! Makes the columns of an array contiguous, where loops take it a column at a time. Neighbouring threads and lanes
//! then touch neighbouring elements.
//!
//! ```text
//! loop { sweep i { x[i, j] += x[i, j - 1] }   j += 1 }
//! ```
//! becomes, with `t` in scratch memory and stored by columns,
//! ```text
//! sweep i, j { t[i, j] = x[i, j] }
//! loop { sweep i { t[i, j] += t[i, j - 1] }   j += 1 }
//! sweep i, j { x[i, j] = t[i, j] }
//! ```
//! An array that is in scratch memory anyway needs no copy. Whether a copy pays depends on the call's strides and
//! extents, so only a generous plan has any.
//!
//! Where each row of a scratch matrix runs a loop of its own, the CPU's lanes do best to go across the rows, if those are
//! short. So such a matrix is only marked, and a call chooses its order.

use crate::array_ir::{Jump, RegionId};
use crate::contract::DomainKind;
use crate::dag::find_or_push;
use crate::loop_ir::{
    Affine, Buffer, BufferId, Domain, Expr, ExprId, Graph, Load, LoopIndex, Memory, Op, Plan, Stmt, Subscript, Sweep,
    Touch, walk,
};
use crate::ops::Prim;
use crate::passes::Policy;
use std::collections::BTreeMap;
use std::slice::from_ref;

pub fn store_by_columns(plan: &mut Plan, policy: Policy) {
    for buffer in with_row_loops(plan) {
        plan.graph.buffers[buffer].has_row_loops = true;
    }
    let mut copies = Vec::new();
    for (buffer, turns) in walked_by_columns(plan) {
        let (own, copy) = (&plan.graph.buffers[buffer], plan.graph.buffers.next_idx());
        match (own.memory, turns) {
            (Memory::Scratch, _) => plan.graph.buffers[buffer].is_by_columns = true,
            (Memory::Operand { operand, .. }, Some(turns)) if policy == Policy::Generous && own.offsets.is_none() => {
                let (name, memory) = (format!("a copy of `{}` by columns", own.name), Memory::Copy { operand, turns });
                let new = Buffer { is_by_columns: true, ..Buffer::new(&name, own.ty, own.shape.clone(), memory, copy) };
                plan.graph.buffers.push(new);
                plan.graph.subscripts.iter_mut().filter(|it| it.buffer == buffer).for_each(|it| it.buffer = copy);
                copies.push((buffer, copy, operand.index() < plan.interface.params.len()));
            }
            _ => {}
        }
    }

    // All the copies are made together and put back together, so that they share their barriers.
    let touches = |stmt: &Stmt, copy: BufferId, must_write: bool| {
        plan.graph.touches(from_ref(stmt)).any(|it| plan.graph.buffer_id(it.id) == copy && (it.writes || !must_write))
    };
    let uses_any = |stmt: &Stmt, must_write| copies.iter().any(|&(_, copy, _)| touches(stmt, copy, must_write));
    let Some(start) = plan.body.iter().position(|stmt| uses_any(stmt, false)) else { return };
    let end = plan.body.iter().rposition(|stmt| uses_any(stmt, true)).map_or(start, |last| last + 1);
    let written: Vec<_> = copies.iter().filter(|it| plan.body.iter().any(|stmt| touches(stmt, it.1, true))).collect();
    let back: Vec<_> = written.iter().map(|&&(buffer, copy, _)| copy_sweep(plan, copy, buffer)).collect();
    // An array that is returned holds nothing yet.
    let params = copies.iter().filter(|&&(.., is_param)| is_param);
    let forth: Vec<_> = params.map(|&(buffer, copy, _)| copy_sweep(plan, buffer, copy)).collect();
    plan.body.splice(end..end, back);
    plan.body.splice(start..start, forth);
}

/// The scratch matrices of each loop that is within a sweep of rows, and that takes little else element by element.
fn with_row_loops(plan: &Plan) -> Vec<BufferId> {
    let (graph, mut found) = (&plan.graph, Vec::new());
    let is_matrix = |touch: &Touch| {
        let (buffer, indices) = (graph.buffer_of(touch.subscript), &graph.subscripts[touch.subscript].indices);
        let depths = |index: &Affine| Vec::from_iter(index.terms.iter().map(|term| term.index.depth));
        let own = &indices[usize::from(buffer.memory == Memory::DoubleBuffer)..];
        buffer.memory.is_unrounded() && matches!(own, [row, column] if depths(row) == [0] && depths(column).len() == 1)
    };
    let nests = walk(&plan.body).filter_map(|(stmt, _)| stmt.as_sweep());
    for nest in nests.filter(|sweep| plan.domains[sweep.domain].parent.is_none() && plan.rank(sweep.domain) == 1) {
        for (stmt, _) in walk(&nest.body).filter(|(stmt, _)| matches!(stmt, Stmt::Loop { .. })) {
            let is_element = |it: &Touch| {
                graph.is_memory(it.subscript) && graph.depth(it.id) > 1 && graph.subscripts[it.subscript].follows(0)
            };
            let (matrices, others): (Vec<_>, Vec<_>) =
                graph.touches(from_ref(stmt)).filter(is_element).partition(is_matrix);
            if matrices.len() > others.len() {
                found.extend(matrices.iter().map(|touch| graph.buffer_id(touch.id)));
            }
        }
    }
    found
}

/// The buffers of which every touch in a loop is of one column, and not always of the same. With each come the turns of
/// a loop that is certain to go through them, if there is one and the host knows those.
fn walked_by_columns(plan: &Plan) -> BTreeMap<BufferId, Option<ExprId>> {
    let (graph, mut touches) = (&plan.graph, BTreeMap::<_, Vec<_>>::new());
    for (stmt, _) in walk(&plan.body).filter(|(stmt, _)| matches!(stmt, Stmt::Loop { .. })) {
        for touch in graph.touches(from_ref(stmt)).filter(|touch| graph.depth(touch.id) > 0) {
            touches.entry(graph.buffer_id(touch.id)).or_default().push(touch);
        }
    }
    let moves = |touch: &Touch| graph.subscripts[touch.subscript].indices.last().is_some_and(|last| last.is_computed);
    touches.retain(|_, own| own.iter().all(|&touch| is_column(graph, touch)) && own.iter().any(moves));
    touches.into_keys().map(|buffer| (buffer, certain_turns(plan, &plan.body, buffer))).collect()
}

/// Whether sweeps move `touch` along other axes, but not along the last.
fn is_column(graph: &Graph, touch: Touch) -> bool {
    let subscript = &graph.subscripts[touch.subscript];
    let are_scalars = graph[touch.id].op.as_load().is_some_and(|it| it.computed.iter().all(|&it| graph.depth(it) == 0));
    subscript.indices.last().is_some_and(|last| last.is_still()) && subscript.follows(0) && are_scalars
}

/// The turns of the innermost counted loop that touches `buffer` on every turn, and that no choice can skip or cut
/// short.
fn certain_turns(plan: &Plan, body: &[Stmt], buffer: BufferId) -> Option<ExprId> {
    let graph = &plan.graph;
    body.iter().find_map(|stmt| {
        let Stmt::Loop { body, .. } = stmt else { return certain_turns(plan, &stmt.as_sweep()?.body, buffer) };
        // One jump goes on to the next turn, one ends the count, and one may be for a fault.
        let own_jumps = body.iter().filter(|it| !matches!(it, Stmt::Loop { .. } | Stmt::Sweep(_))).flat_map(Stmt::walk);
        let jumps = own_jumps.filter(|(it, _)| matches!(it, Stmt::Jump(_))).count();
        let turns = body
            .iter()
            .find_map(|it| count_of(graph, it))
            .filter(|_| jumps <= 2 + usize::from(plan.interface.can_fault))?;
        let each_turn = body.iter().flat_map(|it| it.as_sweep().map_or(from_ref(it), |sweep| &sweep.body));
        let is_touched = each_turn.filter_map(|it| it.touch(graph)).any(|it| graph.buffer_id(it.id) == buffer);
        certain_turns(plan, body, buffer).or(is_touched.then_some(turns))
    })
}

/// `count`, if `stmt` is `if !(turn < count) { break }` and the host knows that.
fn count_of(graph: &Graph, stmt: &Stmt) -> Option<ExprId> {
    let Stmt::If { condition, sides } = stmt else { return None };
    let operands = |id: ExprId, prim| (graph[id].op.as_prim() == Some(prim)).then(|| graph.operands(id));
    let count = operands(operands(*condition, Prim::Not)?[0], Prim::Lt)?[1];
    (matches!(sides[0].last(), Some(Stmt::Jump(Jump::Break(_)))) && graph.on_host(count) && !graph[count].ty.is_float())
        .then_some(count)
}

fn copy_sweep(plan: &mut Plan, from: BufferId, to: BufferId) -> Stmt {
    let (Buffer { shape, ty, .. }, graph) = (plan.graph.buffers[from].clone(), &mut plan.graph);
    let space = find_or_push(&mut graph.spaces, shape.clone());
    let index = |axis| Affine::along(LoopIndex { depth: 0, space, axis });
    let [value, place] = [from, to].map(|buffer| {
        // A subscript of its own keeps this load apart from any other of the same element.
        let subscript = graph.subscripts.push(Subscript { buffer, indices: (0..shape.len()).map(index).collect() });
        let load = Load { subscript, computed: Vec::new(), guard: None, version: 0 };
        graph.add(Expr { op: Op::Load(load), ty, region: RegionId::ENTRY })
    });
    let domain = find_or_push(&mut plan.domains, Domain::new(space, None, DomainKind::Flat));
    let body = vec![Stmt::Let(value), Stmt::Store { place, value }];
    Stmt::Sweep(Sweep { domain, folds: Vec::new(), lengths: Vec::new(), body })
}
