//! Finds the gradients that a program asks for, and the values that lie on the way from their variables to their
//! outputs.

use super::shifts::is_only_a_shift;
use crate::array_ir::{Collective, NodeId, Op, Program};
use crate::ops::{Elementwise, Prim, Reducer};
use crate::types::Kind;
use std::collections::{BTreeMap, BTreeSet};

/// One call of `grad` or its like.
pub struct Request {
    /// A real scalar.
    pub output: NodeId,
    /// The status of faults once the output is known.
    pub status: NodeId,
    /// Each variable, with the node that stands for its gradient.
    pub gradients: Vec<(NodeId, NodeId)>,
    /// It is within the function that another differentiates.
    pub is_nested: bool,
}

impl Request {
    /// One that is within another comes before it.
    pub fn all(program: &Program) -> Vec<Request> {
        let mut requests = BTreeMap::new();
        for id in program.graph.ids() {
            if let Some(&[variable, output, status]) = program.graph[id].op.as_apply(Prim::Gradient) {
                let request = Request { output, status, gradients: Vec::new(), is_nested: false };
                requests.entry(output).or_insert(request).gradients.push((variable, id));
            }
        }
        let spans: Vec<_> = requests.values().map(|it| it.gradients[0].0..it.output).collect();
        let is_nested = |request: &Request| spans.iter().any(|span| span.contains(&request.output));
        requests.into_values().map(|request| Request { is_nested: is_nested(&request), ..request }).collect()
    }
}

pub struct Activity {
    /// Each active value, with its active operands. Those of a state are what is committed to it.
    operands: BTreeMap<NodeId, Vec<NodeId>>,
}

impl Activity {
    pub fn of(program: &Program, request: &Request) -> Activity {
        let (graph, all) = (&program.graph, Activity::without(program, request, &[]));
        let is_maximum = |&id: &NodeId| matches!(graph[id].op, Op::Reduce { reducer: Reducer::Max | Reducer::Min, .. });
        let is_shift = |&id: &NodeId| is_only_a_shift(graph, &all.operands, id, request.output);
        let shifts: Vec<_> = all.nodes().filter(is_maximum).filter(is_shift).collect();
        if shifts.is_empty() { all } else { Activity::without(program, request, &shifts) }
    }

    fn without(program: &Program, request: &Request, constants: &[NodeId]) -> Activity {
        // What comes before the first variable is constant, even if a loop round the gradient changes it.
        let first = request.gradients[0].0;
        let is_variable = |id: NodeId| request.gradients.iter().any(|&(variable, _)| variable == id);
        let (mut operands, mut users) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        let mut pending = vec![request.output];
        while let Some(id) = pending.pop() {
            if id >= first && !constants.contains(&id) && !operands.contains_key(&id) {
                let own = if is_variable(id) { Vec::new() } else { differentiable_operands(program, id) };
                own.iter().for_each(|&operand| users.entry(operand).or_default().push(id));
                pending.extend(&own);
                operands.insert(id, own);
            }
        }

        let (mut varied, mut pending) = (BTreeSet::new(), Vec::from_iter(request.gradients.iter().map(|it| it.0)));
        while let Some(id) = pending.pop() {
            if varied.insert(id) {
                pending.extend(users.get(&id).into_iter().flatten());
            }
        }
        operands.retain(|id, own| {
            own.retain(|operand| varied.contains(operand));
            varied.contains(id)
        });
        Activity { operands }
    }

    pub fn has(&self, id: NodeId) -> bool {
        self.operands.contains_key(&id)
    }

    pub fn has_any(&self, ids: &[NodeId]) -> bool {
        ids.iter().any(|&id| self.has(id))
    }

    pub fn operands(&self, id: NodeId) -> &[NodeId] {
        self.operands.get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.operands.keys().copied()
    }
}

/// The operands by which `id` has a derivative that is not always zero.
fn differentiable_operands(program: &Program, id: NodeId) -> Vec<NodeId> {
    let (graph, node) = (&program.graph, &program.graph[id]);
    let mut operands = match node.op {
        Op::Map(Elementwise::Apply(prim), ref operands) => {
            // These have no row of derivatives: the first is replaced in its turn, and the others are refused.
            let takes_all = prim == Prim::Gradient || operands.iter().chain([&id]).any(|&it| graph[it].ty.is_complex());
            let partials = prim.partials();
            let has_partial = |position: usize| partials.get(position).is_some_and(|partial| !partial.is_zero());
            (0..operands.len()).filter(|&it| takes_all || has_partial(it)).map(|it| operands[it]).collect()
        }
        Op::State(storage) => {
            let commits = program.commits().filter(|(_, it)| it.storage == storage && it.join == Some(node.region));
            commits.map(|(_, commit)| commit.value).collect()
        }
        // Their indices, bounds and conditions are no floats.
        Op::Map(..) | Op::View { .. } | Op::Update { .. } | Op::Reduce { .. } => graph.operands(id).to_vec(),
        Op::Collective(Collective::Search { .. }) => Vec::new(),
        Op::Collective(_) => graph.operands(id).to_vec(),
        Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::Counter { .. } => Vec::new(),
        Op::Position | Op::Blank => Vec::new(),
    };
    operands.retain(|&operand| graph[operand].ty.real().kind(&program.generics) == Kind::FLOAT);
    operands
}
