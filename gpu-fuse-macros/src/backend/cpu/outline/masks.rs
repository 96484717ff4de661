//! Finds the masks that only compare positions with bounds, as those of a padded slice do. Such a mask is true over a
//! stretch of each row, so it needs no position for each lane.

use crate::backend::lanes::Nesting;
use crate::loop_ir::ExprId;
use crate::ops::Prim;

/// `positions < bound`, or else `positions == bound`.
pub struct Test {
    pub positions: ExprId,
    pub bound: ExprId,
    pub is_equality: bool,
}

/// The tests that must all hold for `id` to, if it is such a mask. `carried` are the values that come from variables.
pub(super) fn tests(at: &Nesting, id: ExprId, carried: &[ExprId]) -> Option<Vec<Test>> {
    let graph = at.graph;
    let (prim, &[a, b]) = (graph[id].op.as_prim().filter(|_| at.varies(id))?, graph.operands(id)) else { return None };
    // What an outer sweep has computed, or a variable has kept, has left its operands behind.
    if graph.depth(a) != at.path.len() || [id, a].iter().any(|it| carried.contains(it)) {
        return None;
    }
    if prim == Prim::And {
        return Some([tests(at, a, carried)?, tests(at, b, carried)?].into_iter().flatten().collect());
    }
    let is_position = graph[a].op.as_load().is_some_and(|it| !graph.is_memory(it.subscript));
    let is_steady = !graph.operands(a).iter().chain([&b]).any(|&it| at.varies(it));
    ([Prim::Lt, Prim::Eq].contains(&prim) && is_position && is_steady)
        .then(|| vec![Test { positions: a, bound: b, is_equality: prim == Prim::Eq }])
}
