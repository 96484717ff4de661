//! Finds the condition under which each value is needed, so that the task that computes it runs only then.
//!
//! ```text
//! if exact { x / norm(x) } else { x }
//! ```
//! needs the norm only if `exact`. A value that a loop never changes, but that stands under an `if` in it, is needed
//! only if it has not been computed yet.

use super::Lowering;
use crate::array_ir::{NodeId, Op, Program, RegionId};
use crate::loop_ir::{ExprId, Graph, Stmt};
use crate::ops::{Elementwise, Prim};
use crate::types::Ty;
use index_vec::{IndexVec, index_vec};
use std::collections::HashMap;

/// The sides of choices on scalars that a value is within, outermost first: each a condition, and whether it holds.
type Sides = Vec<(NodeId, bool)>;

pub struct Conditions {
    /// For each live node, the sides that all its uses are within.
    sides: IndexVec<NodeId, Option<Sides>>,
    /// The guard of the invariant tasks of a region, by that region, the one before their loop, and their condition.
    first_times: HashMap<(RegionId, RegionId, ExprId), ExprId>,
}

impl Conditions {
    pub fn of(program: &Program) -> Conditions {
        let graph = &program.graph;
        let mut sides: IndexVec<NodeId, Option<Sides>> = index_vec![None; graph.ids().len()];
        let (writes, commits) = (program.writes().map(|(_, it)| it.value), program.commits().map(|(_, it)| it.value));
        writes.chain(commits).chain(program.conditions()).for_each(|id| sides[id] = Some(Sides::new()));
        for id in graph.ids().rev() {
            let Some(own) = sides[id].clone() else { continue };
            let operands = graph.operands(id);
            let is_choice = matches!(graph[id].op, Op::Map(Elementwise::Select, _)) && graph.rank(operands[0]) == 0;
            for (position, &operand) in operands.iter().enumerate() {
                let side = (is_choice && position > 0).then(|| (operands[0], position == 1));
                let within = own.iter().copied().chain(side);
                let common = sides[operand].get_or_insert_with(|| within.clone().collect());
                common.truncate(common.iter().zip(within).take_while(|(a, b)| *a == b).count());
            }
        }
        Conditions { sides, first_times: HashMap::new() }
    }
}

impl Lowering<'_> {
    /// The scalar that says whether `id` is needed, unless it always may be.
    pub(super) fn condition(&mut self, id: NodeId) -> Option<ExprId> {
        let mut all = Graph::TRUE;
        for (condition, holds) in self.conditions.sides[id].clone().unwrap_or_default() {
            if self.precedes(condition, id) {
                let condition = self.scalar(condition);
                let condition = if holds { condition } else { self.out.graph.not(condition) };
                all = self.out.graph.calculate(Prim::And, all, condition);
            }
        }
        Some(all).filter(|&all| all != Graph::TRUE)
    }

    /// The guard of the task that computes `id` in `region`.
    pub(super) fn guard_of_task(&mut self, id: NodeId, region: RegionId) -> Option<ExprId> {
        let condition = self.condition(id);
        let Some(&before_loop) = self.program.invariant.get(&id).filter(|_| region == self.node(id).region) else {
            return condition;
        };
        let key = (region, before_loop, condition.unwrap_or(Graph::TRUE));
        if let Some(&guard) = self.conditions.first_times.get(&key) {
            return Some(guard);
        }
        let (variable, no) = (self.out.graph.scalar_variable(Ty::Bool), self.out.graph.integer(0, Ty::Bool));
        let is_done = self.read(variable, region);
        let graph = &mut self.out.graph;
        let (is_due, value) = (graph.not(is_done), graph.calculate(Prim::Or, is_done, key.2));
        let guard = graph.calculate(Prim::And, is_due, key.2);
        self.out.regions[before_loop].closing.push(Stmt::Assign { variable, value: no });
        self.out.regions[region].closing.push(Stmt::Assign { variable, value });
        Some(*self.conditions.first_times.entry(key).or_insert(guard))
    }
}
