//! Rebuilds the graph in canonical form. Equal values become one node, and so do extents that a check proves equal.
//! Each node leaves the loops that do not change it, and the modules here rewrite what has a cheaper form.
//!
//! ```text
//! loop { if dot(r, r) < tol { break }   r *= dot(r, r) / sum(b) }
//! ```
//! becomes
//! ```text
//! let s = sum(b);   loop { let d = dot(r, r);   if d < tol { break }   r *= d / s }
//! ```

mod collectives;
mod complex;
mod constants;
mod faults;
mod lifting;
mod powers;
mod ranges;
mod reductions;
mod slices;
mod updates;

use crate::array_ir::{Graph, Node, NodeId, Op, Pick, Program, Region, RegionId, Step, StorageId, StorageKind};
use crate::ops::{Elementwise, Form, Prim};
use crate::types::Ty;
use index_vec::{IndexVec, index_vec};
use lifting::Lifter;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// If it `unrolls`, a reduction over a small constant axis becomes arithmetic on that axis's elements.
pub fn simplify(program: &mut Program, unrolls: bool) {
    rebuild(program, &Findings::default(), unrolls);
    loop {
        let findings = Findings { constants: constants::storages(program), chained: reductions::chained(program) };
        if findings.constants.is_empty() && findings.chained.is_empty() {
            return;
        }
        rebuild(program, &findings, unrolls);
    }
}

/// What shows only once equal values are one node.
#[derive(Default)]
struct Findings {
    /// The variables that always hold one literal.
    constants: BTreeMap<StorageId, NodeId>,
    /// The reductions whose operand is a reduction that they can take in.
    chained: BTreeSet<NodeId>,
}

fn rebuild(program: &mut Program, findings: &Findings, unrolls: bool) {
    let (old, lifter) = (&program.graph, Lifter::of(program));
    let (graph, new, region) = (Graph::new(), index_vec![None; old.ids().len()], RegionId::ENTRY);
    let (representatives, first_sites) = Default::default();
    let mut rebuilt = Rebuilt { program, graph, lifter, new, representatives, first_sites, region, unrolls };
    // Shapes are made of host values, so those come first, and the equal ones are merged before any array needs them.
    let (host, device): (Vec<_>, Vec<_>) = old.ids().partition(|&id| old.on_host(id));
    host.into_iter().for_each(|id| rebuilt.copy(id, &old[id], false));
    program.equal.iter().for_each(|&(a, b)| rebuilt.equate(a, b));
    device.into_iter().for_each(|id| rebuilt.copy_from_device(id, &old[id], findings));

    let shapes: Vec<Vec<_>> =
        program.storages.iter().map(|it| it.shape.iter().map(|&extent| rebuilt.extent(extent)).collect()).collect();
    let states: Vec<_> = program.regions.iter().map(|region| rebuilt.states(old, region)).collect();
    let Rebuilt { graph, new, lifter, .. } = rebuilt;
    program.invariant = lifter.finish();
    program.storages.iter_mut().zip(shapes).for_each(|(storage, shape)| storage.shape = shape);
    let mut renew = |id: NodeId| new[id].expect("every node is rebuilt");
    for (region, states) in program.regions.iter_mut().zip(states) {
        region.states = states;
        region.commits.iter_mut().for_each(|commit| commit.value = renew(commit.value));
        // There is nothing to report if every check has been proved.
        region.commits.retain(|it| {
            program.storages[it.storage].kind != StorageKind::Status || graph.as_integer(it.value) != Some(0)
        });
    }
    program.names = std::mem::take(&mut program.names).into_iter().rev().map(|(id, name)| (renew(id), name)).collect();
    program.renew_host_values(renew);
    program.body = Step::map_conditions(&program.body, &mut renew);
    let mut tested = HashSet::new();
    program.checks.retain(|it| graph.as_integer(it.fails) != Some(0) && tested.insert(it.fails));
    program.equal.clear();
    program.graph = graph;
}

/// The new graph, as far as it is built.
struct Rebuilt<'a> {
    /// It still has the old graph.
    program: &'a Program,
    graph: Graph,
    lifter: Lifter<'a>,
    /// What each node of the old graph has become.
    new: IndexVec<NodeId, Option<NodeId>>,
    /// Leads from a new extent towards the one that stands for all that equal it.
    representatives: HashMap<NodeId, NodeId>,
    /// For each condition that is a fault, the code of the first site that tests it.
    first_sites: HashMap<NodeId, NodeId>,
    /// The region of the old node that is being copied.
    region: RegionId,
    unrolls: bool,
}

impl Rebuilt<'_> {
    fn renewed(&self, old: NodeId) -> NodeId {
        self.new[old].expect("operands are rebuilt before their users")
    }

    fn representative(&self, extent: NodeId) -> NodeId {
        std::iter::successors(Some(extent), |id| self.representatives.get(id).copied()).last().unwrap_or(extent)
    }

    fn extent(&self, old: NodeId) -> NodeId {
        self.representative(self.renewed(old))
    }

    /// Makes two old extents one. A constant stands for both if there is one, and else the earlier.
    fn equate(&mut self, a: NodeId, b: NodeId) {
        let mut pair = [self.extent(a), self.extent(b)];
        pair.sort_by_key(|&extent| (self.graph.as_integer(extent).is_none(), extent));
        self.representatives.extend((pair[0] != pair[1]).then_some((pair[1], pair[0])));
    }

    /// The new `State` nodes of a region. They are there even if a literal has taken their place.
    fn states(&mut self, old: &Graph, region: &Region) -> BTreeMap<StorageId, NodeId> {
        let renew = |(&storage, &id): (&StorageId, &NodeId)| {
            let shape = old[id].shape.iter().map(|&extent| self.extent(extent)).collect();
            (storage, self.graph.intern(Node { shape, ..old[id].clone() }))
        };
        region.states.iter().map(renew).collect()
    }

    fn copy_from_device(&mut self, id: NodeId, old: &Node, findings: &Findings) {
        if let Op::State(storage) = old.op
            && let Some(&constant) = findings.constants.get(&storage)
        {
            self.new[id] = Some(self.renewed(constant));
        } else {
            self.copy(id, old, findings.chained.contains(&id));
        }
    }

    fn copy(&mut self, id: NodeId, old: &Node, is_chained: bool) {
        let Node { mut op, ty, shape, region } = old.clone();
        op.visit_operands(|operand, _| *operand = self.renewed(*operand));
        let shape: Vec<_> = shape.into_iter().map(|extent| self.extent(extent)).collect();
        self.region = region;
        let merged = is_chained.then(|| self.merge_reductions(&op, &shape)).flatten();
        self.new[id] = Some(merged.unwrap_or_else(|| self.node(op, ty, shape)));
    }

    /// Adds a node, or a cheaper one with the same value.
    fn node(&mut self, op: Op, ty: Ty, shape: Vec<NodeId>) -> NodeId {
        let mut node = Node { op, ty, shape, region: self.region };
        self.rewrite(&mut node).unwrap_or_else(|| self.lifter.place(&mut self.graph, node))
    }

    /// Returns a node that has the same value, or else may improve `node`.
    fn rewrite(&mut self, node: &mut Node) -> Option<NodeId> {
        let Node { op, ty, shape, .. } = node;
        if let Some(split) = self.split_array(op, *ty, shape) {
            return Some(split);
        }
        match op {
            Op::Map(Elementwise::Apply(prim), operands) if prim.row().form == Form::Marker => {
                let value = if *prim == Prim::Scale { self.scale(operands[0], operands[1]) } else { operands[0] };
                Some(self.broadcast(value, shape))
            }
            Op::Map(operation, operands) => {
                if *operation == Elementwise::Round && !ty.may_round() {
                    *operation = Elementwise::Cast;
                }
                let folded = self.fold_constants(*operation, operands, *ty, shape);
                let simpler =
                    folded.or_else(|| self.split_map(*operation, operands, *ty)).or_else(|| match *operation {
                        Elementwise::Select if *ty == Ty::Fault => self.share_site(operands),
                        Elementwise::Apply(Prim::Maximum) if *ty == Ty::Fault => self.join_host_codes(operands),
                        Elementwise::Apply(Prim::Powf) => self.power(operands[0], operands[1]),
                        Elementwise::Apply(prim @ (Prim::Lt | Prim::Ge | Prim::Gt)) => {
                            self.compare(prim, operands[0], operands[1])
                        }
                        Elementwise::Apply(Prim::AtMost) => self.tighten(operands[0], &mut operands[1]),
                        Elementwise::Select => self.choose_within_updates(operands[0], operands[1], operands[2]),
                        Elementwise::Round => self.round_within_updates(operands[0], *ty),
                        Elementwise::Apply(_) | Elementwise::Cast => None,
                    })?;
                Some(self.broadcast(simpler, shape))
            }
            Op::View { source, picks } => {
                self.fold_view(*source, picks, shape).or_else(|| self.unflatten(*source, picks, shape))
            }
            Op::Update { old, new, picks } => self.flatten_update(*old, *new, picks),
            Op::Reduce { reducer, source, axes } => self.rewrite_reduction(reducer, source, axes, shape),
            Op::Collective(collective) => self.rewrite_collective(collective, shape),
            Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::State(_) | Op::Position => None,
            Op::Counter { .. } | Op::Blank => None,
        }
    }

    /// An elementwise node, whose operands are scalars or have one shape.
    fn map(&mut self, operation: Elementwise, operands: &[NodeId], ty: Ty) -> NodeId {
        let shape = operands.iter().map(|&id| &self.graph[id].shape).max_by_key(|shape| shape.len());
        self.node(Op::Map(operation, operands.to_vec()), ty, shape.cloned().unwrap_or_default())
    }

    fn apply(&mut self, prim: Prim, operands: &[NodeId]) -> NodeId {
        let types: Vec<_> = operands.iter().map(|&operand| self.graph[operand].ty).collect();
        self.map(Elementwise::Apply(prim), operands, prim.result(&types))
    }

    fn select(&mut self, condition: NodeId, a: NodeId, b: NodeId) -> NodeId {
        self.map(Elementwise::Select, &[condition, a, b], self.graph[a].ty)
    }

    /// `x * y`, but 0 wherever `x` is.
    fn scale(&mut self, x: NodeId, y: NodeId) -> NodeId {
        let (zero, product) = (self.graph.integer(0, self.graph[x].ty), self.apply(Prim::Mul, &[x, y]));
        let is_zero = self.apply(Prim::Eq, &[x, zero]);
        self.select(is_zero, zero, product)
    }

    fn view(&mut self, source: NodeId, shape: &[NodeId], picks: Vec<Pick>) -> NodeId {
        self.node(Op::View { source, picks }, self.graph[source].ty, shape.to_vec())
    }

    /// `id`, which is a scalar or has `shape` already, in that shape.
    fn broadcast(&mut self, id: NodeId, shape: &[NodeId]) -> NodeId {
        if self.graph.rank(id) == shape.len() { id } else { self.view(id, shape, Vec::new()) }
    }
}
