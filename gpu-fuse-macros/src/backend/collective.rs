//! What both back ends need to know of a sweep over a collective's results.

use super::computed;
use super::lanes::Nesting;
use crate::loop_ir::{Collective, ExprId, Op, Stmt, Sweep};

/// A call of the runtime's function for a collective.
pub struct Call<'a> {
    pub id: ExprId,
    pub collective: &'a Collective,
    pub results: &'a Sweep,
    pub values: &'a Sweep,
    /// The place that a scatter stores to.
    pub target: Option<ExprId>,
}

impl<'a> Call<'a> {
    pub fn of(at: &Nesting<'a>, results: &'a Sweep) -> Call<'a> {
        let values = results.body.iter().find_map(Stmt::as_sweep).expect("a collective has values");
        let (id, graph) = (values.folds[0], at.graph);
        let target = graph
            .touches(&results.body)
            .map(|touch| touch.id)
            .find(|&place| graph[place].op.as_load().is_some() && graph.is_chosen_by_collective(place));
        Call { id, collective: graph.collective(id), results, values, target }
    }

    /// The type arguments of the function, which Rust and the CUDA header spell alike: what combines the values, and
    /// for a scatter the type that it rounds to.
    pub fn types(&self, at: &Nesting) -> Vec<String> {
        let ty = at.graph[self.id].ty;
        let rule = self.collective.reducer.map(|reducer| reducer.row().accumulator).or(self.target.map(|_| "Last"));
        let rounded = self.target.map(|_| if self.collective.rounds { ty.to_string() } else { computed(ty) });
        rule.map(|rule| format!("{rule}<{}>", computed(ty))).into_iter().chain(rounded).collect()
    }

    /// The arrays that the function is passed, each with the slot of the first stride that it needs.
    pub fn arrays(&self, at: &Nesting) -> Vec<(ExprId, usize)> {
        let inside = at.enter(self.results.domain, false).enter(self.values.domain, false);
        let with_slot = |id: ExprId| {
            let first_chosen = || inside.access(id).1.computed_slots().start + at.graph.load(id).computed.len();
            (id, if at.graph.is_chosen_by_collective(id) { first_chosen() } else { 0 })
        };
        self.collective.lent.iter().copied().chain(self.target).map(with_slot).collect()
    }
}

/// Whether `stmt` only lends an array, which takes no code where it stands.
pub fn only_lends(at: &Nesting, stmt: &Stmt) -> bool {
    stmt.as_let().is_some_and(|id| matches!(at.graph[id].op, Op::Lent(_)))
}
