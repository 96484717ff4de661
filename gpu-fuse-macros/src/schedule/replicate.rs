//! Lets each of a GPU's blocks make a short table for itself, in a loop, and so wait for no other.
//!
//! ```text
//! sweep { feed m with x[i] }   combine m   sweep { t[i] = x[i] / m }   barrier   sweep i { y[i] = Sum of w[i, j] * t[j] }
//! ```
//! Every block reads all of `t` in the last sweep, so computing all of it is no great cost. Each then has a `t` of its
//! own, and both the combine and the barrier are within the block. Only a call can tell whether `t` is short enough.

use super::barriers::count_barriers;
use crate::contract::DomainKind;
use crate::loop_ir::{Affine, BufferId, Domain, LoopIndex, Memory, Plan, SpaceId, Stmt, Sweep, Touch, walk};

pub fn replicate_tables(plan: &mut Plan) {
    let mut chosen = Vec::new();
    search(plan, &plan.body, &mut Vec::new(), false, &mut chosen);
    for Maker { path, sweeps, table } in chosen {
        let (before, original) = (count_barriers(plan), plan.body.clone());
        let body = path.iter().fold(&mut plan.body, |body, &(position, side)| &mut body[position].bodies_mut()[side]);
        for position in sweeps {
            let Stmt::Sweep(sweep) = &mut body[position] else { unreachable!("it was found there") };
            let own = Domain::new(plan.domains[sweep.domain].space, None, DomainKind::Flat);
            sweep.domain = plan.domains.push(Domain { is_replicable: true, ..own });
        }
        plan.graph.buffers[table].is_per_block = true;
        // Something else may have relied on the barriers that it spares.
        if count_barriers(plan) >= before {
            (plan.body, plan.graph.buffers[table].is_per_block) = (original, false);
        }
    }
    super::prune::drop_unused_domains(plan);
}

/// The sweeps that make a table, by their positions in the body that `path` leads to.
struct Maker {
    /// The position of each statement round that body, and which of its bodies is meant.
    path: Vec<(usize, usize)>,
    sweeps: Vec<usize>,
    table: BufferId,
}

fn search(plan: &Plan, body: &[Stmt], path: &mut Vec<(usize, usize)>, is_in_loop: bool, chosen: &mut Vec<Maker>) {
    for (position, stmt) in body.iter().enumerate() {
        if stmt.as_sweep().is_some() {
            let Some((table, space)) = table_of(plan, &body[position..]).filter(|_| is_in_loop) else { continue };
            let sweeps = [vec![position], totals_before(plan, &body[..position], space)].concat();
            chosen.push(Maker { path: path.clone(), sweeps, table });
            continue;
        }
        for (side, inner) in stmt.bodies().iter().enumerate() {
            path.push((position, side));
            search(plan, inner, path, is_in_loop || matches!(stmt, Stmt::Loop { .. }), chosen);
            path.pop();
        }
    }
}

fn is_scalar(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Let(_) | Stmt::Read { .. } | Stmt::Assign { .. })
}

/// The space of `sweep`, if it is a flat one over a vector, with no loop of any kind within.
fn plain_space(plan: &Plan, sweep: &Sweep) -> Option<SpaceId> {
    let is_plain = plan.kind(sweep.domain) == DomainKind::Flat && sweep.body.iter().all(|it| it.bodies().is_empty());
    (is_plain && plan.rank(sweep.domain) == 1 && !plan.moves(sweep.domain)).then_some(plan.domains[sweep.domain].space)
}

/// The scratch vector that the first of `stmts` fills, if only the next sweep reads it, and reads it alike in every
/// row.
fn table_of(plan: &Plan, stmts: &[Stmt]) -> Option<(BufferId, SpaceId)> {
    let (graph, maker) = (&plan.graph, stmts[0].as_sweep().filter(|it| it.folds.is_empty())?);
    let user = stmts[1..].iter().find(|stmt| !is_scalar(stmt))?.as_sweep()?;
    let [store] = Vec::from_iter(graph.touches(&maker.body).filter(|touch| touch.writes))[..] else { return None };
    let (space, table) = (plain_space(plan, maker)?, graph.buffer_id(store.id));
    let (buffer, of_table) = (&graph.buffers[table], |touch: &Touch| graph.buffer_id(touch.id) == table);
    let is_whole = |touch: &Touch, depth| {
        graph.subscripts[touch.subscript].indices == [Affine::along(LoopIndex { depth, space, axis: 0 })]
            && graph.operands(touch.id).is_empty()
    };
    let reads = graph.touches(&user.body).filter(|it| of_table(it) && !it.writes && is_whole(it, 1)).count();
    (buffer.memory == Memory::Scratch
        && buffer.oversize.is_none()
        && plan.kind(user.domain) == DomainKind::Rows
        && is_whole(&store, 0)
        && graph.touches(&plan.body).filter(of_table).count() == 1 + reads)
        .then_some((table, space))
}

/// The positions of the last sweeps of `stmts`, as far as they only reduce over `space` and each has its own combine.
fn totals_before(plan: &Plan, stmts: &[Stmt], space: SpaceId) -> Vec<usize> {
    let (mut others, mut found) = (stmts.iter().enumerate().rev().filter(|(_, stmt)| !is_scalar(stmt)), Vec::new());
    while let (Some((_, Stmt::Combine(folds))), Some((position, Stmt::Sweep(sweep)))) = (others.next(), others.next())
        && *folds == sweep.folds
        && plain_space(plan, sweep) == Some(space)
        && !walk(&sweep.body).any(|(stmt, _)| matches!(stmt, Stmt::Store { .. }))
    {
        found.push(position);
    }
    found
}
