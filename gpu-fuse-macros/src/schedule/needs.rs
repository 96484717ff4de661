//! What a task depends on.

use crate::loop_ir::{ExprId, Graph, Op, Task, Work};

/// What it takes to compute some expressions.
pub struct Needs {
    /// The loads of memory that they make within sweeps, and the arrays that they lend.
    pub reads: Vec<ExprId>,
    /// The totals and single loads that they use, which other tasks compute.
    pub results: Vec<ExprId>,
    /// The folds and collectives within them, innermost first.
    pub folds: Vec<ExprId>,
}

impl Needs {
    pub fn of(graph: &Graph, roots: impl IntoIterator<Item = ExprId>) -> Needs {
        let is_result = |id: ExprId| graph.depth(id) == 0 && matches!(graph[id].op, Op::Load(_) | Op::Fold(_));
        let all = graph.reachable(roots, |id| !is_result(id) && !graph.on_host(id));
        let (results, own): (Vec<_>, Vec<_>) = all.into_iter().partition(|&id| is_result(id));
        Needs {
            reads: own
                .iter()
                .copied()
                .filter(|&id| graph[id].op.subscript().is_some_and(|it| graph.is_memory(it)))
                .collect(),
            results,
            folds: own.into_iter().filter(|&id| graph[id].op.sweep().is_some()).collect(),
        }
    }

    pub fn of_task(graph: &Graph, task: &Task) -> Needs {
        let operands = match &task.work {
            Work::Total(id) | Work::Read(id) => graph.operands(*id).to_vec(),
            Work::Stores(stores) => {
                stores.iter().flat_map(|it| [graph.operands(it.place), &[it.value]].concat()).collect()
            }
        };
        let lengths = task.nest.iter().flat_map(|&space| graph.lengths(space));
        let mut needs = Needs::of(graph, operands.into_iter().chain(task.guard).chain(lengths));
        if let Work::Read(load) = task.work {
            needs.reads.push(load);
        }
        needs
    }
}
