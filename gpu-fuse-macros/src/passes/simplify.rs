//! Rebuilds the graph in canonical form. Equal values become one node, and so do extents that a check proves equal.
//! Each node moves to the earliest region that can compute it, and a few patterns are rewritten.
//!
//! ```text
//! loop { if dot(r, r) < tol { break }   r *= dot(r, r) / sum(b) }
//! ```
//! becomes
//! ```text
//! let s = sum(b);   loop { let d = dot(r, r);   if d < tol { break }   r *= d / s }
//! ```

use crate::array_ir::{Axes, Graph, Node, NodeId, Op, Program, Region, RegionId, Step};
use crate::dag::HasOperands;
use crate::ops::{Elementwise, Prim, Reducer};
use crate::types::Ty;
use index_vec::{IndexVec, index_vec};
use std::collections::{HashMap, HashSet};

pub fn simplify(program: &mut Program) {
    let old = std::mem::replace(&mut program.graph, Graph::new());
    let new = index_vec![None; old.ids().len()];
    let mut rebuilt = Rebuilt { graph: Graph::new(), regions: &program.regions, new, earlier_equal: HashMap::new() };
    // Shapes are made of host values, so those come first, and the equal ones are merged before any array needs them.
    let (host, device): (Vec<_>, Vec<_>) = old.ids().partition(|&id| old.on_host(id));
    host.into_iter().for_each(|id| rebuilt.add(id, &old[id]));
    for (a, b) in std::mem::take(&mut program.equal) {
        let (a, b) = (rebuilt.extent(a), rebuilt.extent(b));
        rebuilt.earlier_equal.extend((a != b).then_some((a.max(b), a.min(b))));
    }
    device.into_iter().for_each(|id| rebuilt.add(id, &old[id]));

    for extent in program.storages.iter_mut().flat_map(|storage| &mut storage.shape) {
        *extent = rebuilt.extent(*extent);
    }
    let Rebuilt { graph, new, .. } = rebuilt;
    let mut renew = |id: NodeId| new[id].expect("every node is rebuilt");
    for Region { states, commits, .. } in &mut program.regions {
        states.values_mut().chain(commits.iter_mut().map(|commit| &mut commit.value)).for_each(|id| *id = renew(*id));
    }
    program.exports.iter_mut().for_each(|id| *id = renew(*id));
    program.body = Step::map_conditions(&program.body, &mut renew);
    let mut tested = HashSet::new();
    let checks = program.checks.iter().map(|check| check.map(renew));
    program.checks = checks.filter(|it| graph.as_integer(it.fails) != Some(0) && tested.insert(it.fails)).collect();
    program.graph = graph;
}

struct Rebuilt<'a> {
    graph: Graph,
    regions: &'a IndexVec<RegionId, Region>,
    /// What each node of the old graph has become.
    new: IndexVec<NodeId, Option<NodeId>>,
    /// Leads from a new extent to an earlier one that equals it.
    earlier_equal: HashMap<NodeId, NodeId>,
}

impl Rebuilt<'_> {
    fn renewed(&self, old: NodeId) -> NodeId {
        self.new[old].expect("operands are rebuilt before their users")
    }

    fn extent(&self, old: NodeId) -> NodeId {
        let mut extent = self.renewed(old);
        while let Some(&earlier) = self.earlier_equal.get(&extent) {
            extent = earlier;
        }
        extent
    }

    fn add(&mut self, id: NodeId, old: &Node) {
        let mut node = old.clone();
        node.op.visit_operands(|operand, _| *operand = self.renewed(*operand));
        node.shape.iter_mut().for_each(|extent| *extent = self.extent(*extent));
        let new = self.rewrite(&mut node).unwrap_or_else(|| {
            node.region = self.earliest_region(&node);
            self.graph.intern(node)
        });
        self.new[id] = Some(new);
    }

    /// The earliest region in which the operands exist. Nothing leaves an `if`, which may be there to save work.
    fn earliest_region(&self, node: &Node) -> RegionId {
        if self.graph.is_host_value(node) {
            return RegionId::ENTRY;
        }
        let (mut region, operands) = (node.region, node.operands());
        while let Region { parent: Some(parent), is_conditional: false, .. } = self.regions[region]
            && !matches!(node.op, Op::State(_))
            && operands.iter().all(|&operand| self.graph[operand].region != region)
        {
            region = parent;
        }
        region
    }

    /// Returns a node that has the same value, or else may improve `node`.
    fn rewrite(&mut self, node: &mut Node) -> Option<NodeId> {
        match &mut node.op {
            Op::Map(operation, operands) => {
                if *operation == Elementwise::Round && !node.ty.may_round() {
                    *operation = Elementwise::Cast;
                }
                match *operation {
                    Elementwise::Apply(prim) if node.shape.is_empty() => self.fold_scalars(prim, operands),
                    Elementwise::Cast => Some(operands[0]).filter(|&x| self.graph[x].ty == node.ty),
                    Elementwise::Apply(_) | Elementwise::Round | Elementwise::Select => None,
                }
            }
            Op::Reduce { reducer, source, axes } => {
                // This frees a softmax's sum from waiting for the maximum, so that the two share a sweep.
                if *reducer == Reducer::Sum && node.shape.is_empty() {
                    (*source, *reducer) = (softmax_operand(&self.graph, *source, *axes)?, Reducer::SumExp);
                }
                None
            }
            Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::State(_) | Op::Position => None,
            Op::View { .. } | Op::Update { .. } | Op::Collective(_) => None,
        }
    }

    /// Drops the arithmetic on indices and on the status that changes nothing, and a comparison of an extent with
    /// itself.
    fn fold_scalars(&mut self, prim: Prim, operands: &[NodeId]) -> Option<NodeId> {
        let &[a, b] = operands else { return None };
        match (self.graph[a].ty, prim, self.graph.as_integer(a), self.graph.as_integer(b)) {
            (Ty::Usize, Prim::Add, Some(0), _) | (Ty::Usize, Prim::Mul, Some(1), _) => Some(b),
            (Ty::Usize, Prim::Add | Prim::Sub, _, Some(0)) | (Ty::Usize, Prim::Mul, _, Some(1)) => Some(a),
            (Ty::U8, Prim::Maximum, Some(0), _) => Some(b),
            (Ty::Usize, Prim::Ne, ..) if a == b => Some(self.graph.integer(0, Ty::Bool)),
            _ => None,
        }
    }
}

/// The `x` of `exp(x - max(x))`, where the maximum is over `axes`.
fn softmax_operand(graph: &Graph, terms: NodeId, axes: Axes) -> Option<NodeId> {
    let &[shifted] = graph[terms].op.as_apply(Prim::Exp)? else { return None };
    let &[x, shift] = graph[shifted].op.as_apply(Prim::Sub)? else { return None };
    (graph[shift].op == Op::Reduce { reducer: Reducer::Max, source: x, axes } && graph.rank(shift) == 0).then_some(x)
}
