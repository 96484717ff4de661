//! What an element of each array costs if it is computed where it is used, in the units of `Prim::cost`.

use crate::array_ir::{NodeId, Op, Program};
use crate::ops::{COSTLY, Elementwise, LOAD};
use index_vec::IndexVec;
use std::collections::BTreeSet;

/// An element that costs no more than this is never worth storing: two loads and an addition.
const CHEAP: usize = 2 * LOAD + 1;
/// What a gather costs beyond its indices and its source.
const GATHER: usize = 2 * LOAD;

#[derive(Clone, Copy, Default)]
struct Cost {
    /// A reduction counts as one load here.
    arithmetic: usize,
    reduces: bool,
}

pub struct Costs {
    costs: IndexVec<NodeId, Cost>,
    /// The nodes whose users load them.
    in_memory: BTreeSet<NodeId>,
    /// Those of them that have no other way to be read.
    never_inlined: BTreeSet<NodeId>,
}

impl Costs {
    pub fn of(program: &Program) -> Costs {
        let graph = &program.graph;
        let collectives = graph.ids().filter(|&id| matches!(graph[id].op, Op::Collective(_)));
        let never_inlined: BTreeSet<_> = collectives.chain(program.factors()).collect();
        let written = program.writes().map(|(_, write)| write.value);
        let in_memory = program.stored.union(&never_inlined).copied().chain(written).collect();
        let mut costs = Costs { costs: IndexVec::new(), in_memory, never_inlined };
        for id in graph.ids() {
            let operands: BTreeSet<_> =
                graph.operands(id).iter().map(|&operand| (operand, costs.as_operand(operand).arithmetic)).collect();
            let inherited = Cost {
                arithmetic: operands.iter().map(|&(_, cost)| cost).fold(0, usize::saturating_add),
                reduces: operands.iter().any(|&(operand, _)| costs.as_operand(operand).reduces),
            };
            let plus = |own: usize| Cost { arithmetic: inherited.arithmetic.saturating_add(own), ..inherited };
            let cost = match graph[id].op {
                // A scalar is computed once, whatever it takes.
                _ if graph.rank(id) == 0 => Cost::default(),
                Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::Counter { .. } => Cost::default(),
                Op::Position | Op::Blank => plus(1),
                Op::State(_) | Op::Collective(_) => Cost { arithmetic: LOAD, reduces: false },
                Op::Reduce { .. } => Cost { arithmetic: LOAD, reduces: true },
                Op::Map(Elementwise::Apply(prim), _) => plus(prim.cost()),
                Op::Map(Elementwise::Cast | Elementwise::Round | Elementwise::Select, _) | Op::Update { .. } => plus(1),
                Op::View { .. } if graph.is_gather(id) => plus(GATHER),
                // What is broadcast is computed outside the loop that repeats it, or else stored, unless it is cheap.
                Op::View { source, .. } if graph.real_rank(source) < graph.real_rank(id) => Cost {
                    arithmetic: if costs.is_cheap(source) { inherited.arithmetic } else { LOAD },
                    reduces: false,
                },
                Op::View { .. } => inherited,
            };
            costs.costs.push(cost);
        }
        costs
    }

    fn as_operand(&self, id: NodeId) -> Cost {
        if self.is_in_memory(id) { Cost { arithmetic: LOAD, reduces: false } } else { self.costs[id] }
    }

    pub fn is_in_memory(&self, id: NodeId) -> bool {
        self.in_memory.contains(&id)
    }

    /// Whether it must be in memory, however large it is.
    pub fn is_never_inlined(&self, id: NodeId) -> bool {
        self.never_inlined.contains(&id)
    }

    /// What an element costs, apart from the reductions within it.
    pub fn arithmetic(&self, id: NodeId) -> usize {
        self.costs[id].arithmetic
    }

    /// Whether loading an element would be no cheaper to speak of than computing it.
    pub fn is_cheap(&self, id: NodeId) -> bool {
        self.costs[id].arithmetic <= CHEAP && !self.costs[id].reduces
    }

    /// Whether an element takes a reduction, or at least as much as a costly function.
    pub fn is_costly(&self, id: NodeId) -> bool {
        self.costs[id].arithmetic > COSTLY || self.costs[id].reduces
    }
}
