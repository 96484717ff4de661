//! Finds the sweeps that only load, compute and reduce, so that one loop can do all of that in registers.

use super::{Column, Operand, Outliner, Tile};
use crate::backend::lanes::Nesting;
use crate::loop_ir::{ExprId, Stmt, Sweep, Touch, Turns, has_loop};

/// The most statements that a tile's loop may have once it is unrolled, and the most terms that it unrolls.
const MOST_UNROLLED: usize = 128;
const MOST_TERMS: usize = 8;
/// With more reductions than this, their partial results would not stay in registers.
const MOST_FOLDS: usize = 10;

impl Outliner {
    /// `sweep` as a tile, if it can be one. `inside` is the nesting of its body.
    pub(super) fn tile<'a>(&self, inside: &Nesting<'a>, sweep: &'a Sweep) -> Option<Tile<'a>> {
        let graph = inside.graph;
        let mut tile =
            Tile { sweep, loads: Vec::new(), maps: Vec::new(), feeds: Vec::new(), unroll: 0, may_be_tall: false };
        for stmt in &sweep.body {
            match *stmt {
                Stmt::Let(id) if graph[id].op.as_load().is_some() => tile.loads.push((id, self.operand(inside, id)?)),
                Stmt::Let(id) if !graph[id].op.as_prim().is_some_and(|prim| prim.is_costly()) => tile.maps.push(id),
                Stmt::Feed { fold, value, .. } if graph[fold].op.as_fold()?.reducer.is_associative() => {
                    tile.feeds.push((fold, value))
                }
                Stmt::Let(_) | Stmt::Feed { .. } | Stmt::Store { .. } | Stmt::Sweep(_) | Stmt::If { .. } => {
                    return None;
                }
                Stmt::Read { .. } | Stmt::Declare { .. } | Stmt::Assign { .. } | Stmt::Loop { .. } => return None,
                Stmt::Combine(_)
                | Stmt::Check(_)
                | Stmt::Agree(_)
                | Stmt::Solo(_)
                | Stmt::Barrier
                | Stmt::TeamBarrier
                | Stmt::Jump(_)
                | Stmt::Report(_)
                | Stmt::Log(..) => return None,
            }
        }
        tile.unroll = 1 << (MOST_UNROLLED / sweep.body.len()).min(MOST_TERMS).checked_ilog2()?;
        (1..=MOST_FOLDS).contains(&tile.feeds.len()).then_some(tile)
    }

    /// The loads and stores of a sweep within lanes that can be done for several of its elements at once: the loads
    /// early, and the stores late.
    pub(super) fn columns(&self, inside: &Nesting, sweep: &Sweep) -> Vec<Column> {
        let graph = inside.graph;
        let column = |(position, stmt): (usize, &Stmt)| {
            let touch = stmt.touch(graph).filter(|it| graph[it.id].op.as_load().is_some())?;
            let overlaps = |other: &Touch| graph.may_overlap(touch.id, other.id, Turns::Same);
            let is_written_before = graph.touches(&sweep.body[..position]).any(|it| it.writes && overlaps(&it));
            let is_needed_after = touch.writes && graph.touches(&sweep.body[position + 1..]).any(|it| overlaps(&it));
            let follows = graph.subscripts[touch.subscript].follows(inside.path.len() - 1);
            let is_regular =
                matches!(self.operand(inside, touch.id), Some(Operand::Lanes { may_be_broadcast: false, .. }));
            let is_single = graph.touches(&sweep.body).filter(|&it| it == touch).count() == 1;
            (!is_written_before && !is_needed_after && follows && is_regular && is_single)
                .then(|| Column { touch, may_be_kept: self.is_unchanged(graph, touch.id) })
        };
        if has_loop(&sweep.body) { Vec::new() } else { sweep.body.iter().enumerate().filter_map(column).collect() }
    }

    /// How a tile gets a load. It cannot if the index or the guard differs from lane to lane, or from term to term.
    fn operand(&self, inside: &Nesting, id: ExprId) -> Option<Operand> {
        let (graph, lanes) = (inside.graph, inside.lanes?);
        if graph.operands(id).iter().any(|&operand| inside.varies(operand) || graph.depth(operand) == inside.path.len())
        {
            return None;
        }
        let (subscript, last_axis) = (graph.load(id).subscript, inside.plan.rank(inside.path[lanes]) - 1);
        if !inside.varies(id) {
            return Some(if graph.is_memory(subscript) { Operand::Uniform } else { Operand::Position });
        }
        let mut indices = graph.subscripts[subscript].loop_indices();
        let may_be_broadcast = !indices.any(|index| (index.depth, index.axis) == (lanes, last_axis));
        graph
            .is_memory(subscript)
            .then(|| Operand::Lanes { may_be_broadcast, may_be_kept: self.is_unchanged(graph, id) })
    }
}
