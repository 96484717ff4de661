//! The rules for tasks, and for the phases that group them.

use crate::loop_ir::{ExprId, Stmt, Store, Task, Tasks, Work};
use crate::verdict::{Verdict, ensure};

impl Tasks {
    /// The first rule that the tasks break, if any.
    pub fn verify(&self) -> Verdict {
        super::graph_and_interface(&self.graph, &self.interface)?;
        for (id, task) in self.tasks.iter_enumerated() {
            self.verify_task(task).map_err(|broken| format!("{id:?}: {broken}"))?;
        }
        let is_fused = self.regions.iter().any(|region| !region.phases.is_empty());
        let mut placed = Vec::new();
        for (region, code) in self.regions.iter_enumerated() {
            ensure!(code.opening.iter().all(|stmt| matches!(stmt, Stmt::Read { .. })), "{region:?} opens with no read");
            let is_scalar = |stmt: &Stmt| stmt.operands(&self.graph).into_iter().all(|id| self.graph.depth(id) == 0);
            ensure!(code.closing.iter().all(is_scalar), "{region:?} closes with a value that needs a sweep");
            ensure!(code.phases.is_sorted_by_key(|phase| phase.level), "the phases of {region:?} are out of order");
            for (phase, &id) in code.phases.iter().flat_map(|phase| phase.tasks.iter().map(move |id| (phase, id))) {
                ensure!(self.tasks[id].region == region, "{id:?} is in a phase of another region");
                ensure!(self.tasks[id].nest.first() == phase.space.as_ref(), "{id:?} is in a phase of another space");
                placed.push(id);
            }
        }
        placed.sort();
        ensure!(!is_fused || placed.into_iter().eq(self.tasks.indices()), "each task must be in one phase");
        Ok(())
    }

    fn verify_task(&self, task: &Task) -> Verdict {
        let graph = &self.graph;
        ensure!(task.nest.len() <= 2, "it opens more than two sweeps");
        ensure!(task.guard.is_none_or(|guard| graph.depth(guard) == 0), "its guard needs a sweep");
        match task.work {
            Work::Read(load) => {
                let is_single = graph[load].op.as_load().is_some() && graph.depth(load) == 0 && task.nest.is_empty();
                ensure!(is_single, "it reads more than one element");
            }
            Work::Total(total) => {
                let fold = graph[total].op.as_fold().filter(|fold| fold.depth == 0);
                let nest = fold.map(|fold| [fold.space].into_iter().chain(fold.columns).collect::<Vec<_>>());
                ensure!(nest.as_ref() == Some(&task.nest), "it is no total over its own spaces");
            }
            Work::Stores(ref stores) => {
                for &Store { place, value } in stores {
                    super::store(graph, place, value)?;
                    let is_within = |id: ExprId| graph.depth(id) <= task.nest.len();
                    ensure!(is_within(place) && is_within(value), "it needs a sweep that it does not open");
                }
            }
        }
        Ok(())
    }
}
