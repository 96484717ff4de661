//! The choices for the version of a nest that has no lanes: whether there is one, and which loops take groups.

use super::{Groups, Outliner, Plain, Step};
use crate::backend::lanes::Nesting;
use crate::loop_ir::{ExprId, Graph, Stmt, Sweep, Term, Touch, Turns, has_loop, walk};

/// A longer body gains more by the wide vectors of a block than it loses by its set-up.
const MOST_GROUPED: usize = 24;

/// The plain version of the nest of `sweep`, if some call could gain by it. Each version takes time to compile.
pub(super) fn plain_version<'a>(at: &Nesting<'a>, sweep: &'a Sweep, is_in_loop: bool) -> Option<Plain<'a>> {
    let within = || walk(&sweep.body).map(|(stmt, _)| stmt);
    let inner: Vec<_> = within().filter_map(Stmt::as_sweep).collect();
    // A nest that runs only once has its set-up repeated only by rows. Costly functions need lanes to be fast.
    let is_column =
        |it: Touch| matches!(&at.graph.subscripts[it.subscript].indices[..], [_, .., last] if last.is_still());
    let stores_columns = at.graph.touches(&sweep.body).filter(|it| it.writes).any(is_column);
    let has_rows = !inner.is_empty() || at.plan.rank(sweep.domain) > 1 || stores_columns;
    let may_gain = is_in_loop
        || has_loop(&sweep.body)
        || has_rows && !within().filter_map(Stmt::as_let).any(|id| is_costly(at, id));
    may_gain.then(|| Outliner { is_plain: true, ..Outliner::default() }.plain(at, sweep))
}

fn is_costly(at: &Nesting, id: ExprId) -> bool {
    at.graph[id].op.as_prim().is_some_and(|prim| prim.is_costly())
}

impl Outliner {
    pub(super) fn plain<'a>(&mut self, at: &Nesting<'a>, sweep: &'a Sweep) -> Plain<'a> {
        // A sweep whose extents move is short in some turns, however large its arrays are.
        let may_group = !sweep.lengths.is_empty() && sweep.body.len() <= MOST_GROUPED;
        let groups = may_group.then(|| groups(&at.enter(sweep.domain, false), sweep)).flatten();
        Plain { sweep, groups, body: self.within(at, sweep, false) }
    }
}

/// How `sweep` takes a group of elements, if all their loads can come first and all their stores last.
fn groups(inside: &Nesting, sweep: &Sweep) -> Option<Groups> {
    let (graph, mut groups) = (inside.graph, Groups::default());
    for stmt in &sweep.body {
        if let Stmt::Store { place, value } = *stmt {
            groups.stores.push((place, step(inside, place).filter(|&step| step != Step::None)?, value));
        } else if let Stmt::Feed { fold, value, .. } = *stmt {
            graph[fold].op.as_fold().filter(|it| it.reducer.is_associative())?;
            groups.feeds.push((fold, value));
        } else {
            let id = stmt.as_let().filter(|&id| !is_costly(inside, id))?;
            if graph[id].op.as_load().is_none() {
                groups.maps.push(id);
            } else if groups.stores.iter().any(|&(place, ..)| graph.may_overlap(place, id, Turns::Same)) {
                return None;
            } else {
                groups.loads.push((id, step(inside, id)?));
            }
        }
    }
    Some(groups)
}

/// How a load or a place moves along a row, if its computed indices and its guard stand still.
fn step(inside: &Nesting, id: ExprId) -> Option<Step> {
    let (graph, depth) = (inside.graph, inside.path.len() - 1);
    let subscript = graph.load(id).subscript;
    if graph.operands(id).iter().any(|&operand| graph.depth(operand) > depth) || !graph.is_memory(subscript) {
        return None;
    }
    let along = (depth, inside.plan.rank(inside.path[depth]) - 1);
    let indices = graph.subscripts[subscript].indices.iter().rev().enumerate();
    let is_along = |term: &&Term| (term.index.depth, term.index.axis) == along;
    let terms = indices.flat_map(|(outer, index)| index.terms.iter().filter(is_along).map(move |it| (outer, it.scale)));
    Some(match Vec::from_iter(terms)[..] {
        [] => Step::None,
        [(0, Graph::ONE)] => Step::One,
        _ => Step::Stride,
    })
}
