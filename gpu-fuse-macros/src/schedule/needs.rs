//! What a task depends on.

use crate::loop_ir::{ExprId, Graph, Op, SubscriptId, Task, Work};

/// What it takes to compute some expressions.
pub struct Needs {
    /// The memory that they read within sweeps.
    pub reads: Vec<SubscriptId>,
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
            reads: own.iter().filter_map(|&id| graph[id].op.subscript()).collect(),
            results,
            folds: own.into_iter().filter(|&id| graph[id].op.sweep().is_some()).collect(),
        }
    }

    pub fn of_task(graph: &Graph, task: &Task) -> Needs {
        match task.work {
            Work::Total(id) | Work::Read(id) => {
                let mut needs = Needs::of(graph, graph.operands(id).iter().copied());
                needs.reads.extend(graph[id].op.subscript());
                needs
            }
            Work::Fill { place, value } | Work::Overwrite { place, value, .. } => {
                Needs::of(graph, graph.operands(place).iter().copied().chain([value]))
            }
        }
    }
}
