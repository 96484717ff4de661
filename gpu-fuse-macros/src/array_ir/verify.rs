//! The rules of the array IR. Every pass may assume them, and must keep them.

use super::{Axes, Collective, Graph, LoopId, Node, NodeId, Op, Pick, Program, RegionId, Step, StorageKind};
use crate::contract::MAX_RANK;
use crate::ops::Literal;
use crate::types::{Kind, Ty};
use crate::verdict::{Verdict, ensure};
use std::collections::{BTreeSet, HashMap};

impl Program {
    /// The first rule that the program breaks, if any.
    pub fn verify(&self) -> Verdict {
        let mut verifier = Verifier { program: self, earlier_equal: HashMap::new(), placed: BTreeSet::new() };
        for &(a, b) in &self.equal {
            let (a, b) = (verifier.canonical(a), verifier.canonical(b));
            verifier.earlier_equal.extend((a != b).then_some((a.max(b), a.min(b))));
        }
        self.graph.ids().try_for_each(|id| verifier.node(id).map_err(|broken| format!("{id:?}: {broken}")))?;
        verifier.host_interface()?;
        verifier.steps(&self.body, RegionId::ENTRY, &mut Vec::new())?;
        ensure!(verifier.placed.len() == self.regions.len(), "some region is in no step");
        for &id in &self.stored {
            ensure!(self.graph.rank(id) > 0, "{id:?} is stored, but is a scalar");
        }
        Ok(())
    }
}

struct Verifier<'a> {
    program: &'a Program,
    /// Leads from an extent to an earlier one that equals it.
    earlier_equal: HashMap<NodeId, NodeId>,
    /// The regions that the steps so far have named.
    placed: BTreeSet<RegionId>,
}

impl Verifier<'_> {
    fn canonical(&self, mut extent: NodeId) -> NodeId {
        while let Some(&earlier) = self.earlier_equal.get(&extent) {
            extent = earlier;
        }
        extent
    }

    /// Whether two shapes are known to be equal. An extent that is only checked to be 1 stays apart from `UNIT`.
    fn agree(&self, a: &[NodeId], b: &[NodeId]) -> bool {
        let agree =
            |(&a, &b): (&NodeId, &NodeId)| self.canonical(a) == self.canonical(b) || [a, b].contains(&Graph::UNIT);
        a.len() == b.len() && a.iter().zip(b).all(agree)
    }

    fn is_host_index(&self, id: NodeId) -> bool {
        self.program.graph.on_host(id) && self.program.graph[id].ty == Ty::Usize
    }

    fn is_extent(&self, id: NodeId) -> bool {
        self.program.graph.rank(id) == 0 && self.program.graph.capacity(id).is_some_and(|it| self.is_host_index(it))
    }

    /// Whether `id` has been computed on every path to `region`.
    fn is_visible(&self, id: NodeId, region: RegionId) -> bool {
        let graph = &self.program.graph;
        graph.on_host(id) || self.program.dominators(region).any(|region| region == graph[id].region)
    }

    fn node(&self, id: NodeId) -> Verdict {
        let Program { graph, generics, storages, .. } = self.program;
        let node = &graph[id];
        ensure!(!matches!(node.ty, Ty::Unknown(_)), "its type is not inferred");
        ensure!(node.shape.len() <= MAX_RANK, "its rank is too high");
        ensure!(node.shape.iter().all(|&extent| self.is_extent(extent)), "the host knows no capacity for an extent");
        ensure!(!graph.on_host(id) || node.shape.is_empty(), "a host value is no scalar");
        for &operand in graph.operands(id) {
            ensure!(operand < id, "its operand {operand:?} comes after it");
            ensure!(self.is_visible(operand, node.region), "{operand:?} is not computed on every path to it");
        }
        match &node.op {
            Op::Literal(Literal::Int(_)) | Op::Input(_) | Op::Blank => {}
            Op::Literal(Literal::Float(_)) => ensure!(node.ty.kind(generics) == Kind::FLOAT, "it is no float"),
            Op::Unit => ensure!(id == Graph::UNIT, "there is only one unit"),
            Op::Extent { param, .. } => {
                ensure!(self.program.params.get(*param).is_some(), "there is no such parameter")
            }
            Op::Map(operation, operands) => {
                let types: Vec<_> = operands.iter().map(|&operand| graph[operand].ty).collect();
                ensure!(
                    operation.accepts(&types, node.ty, generics),
                    "`{operation}` does not take {types:?} to {}",
                    node.ty
                );
                operands.iter().try_for_each(|&operand| self.scalar_or_shaped(operand, &node.shape))?;
            }
            Op::State(storage) => {
                let (state, storage) = (self.program.regions[node.region].states.get(storage), &storages[*storage]);
                ensure!(state == Some(&id), "its region has another state for the storage");
                ensure!(storage.ty == node.ty && self.agree(&storage.shape, &node.shape), "it is unlike its storage");
            }
            Op::Counter { .. } => {
                let is_alike = |&operand: &NodeId| graph[operand].ty == node.ty && graph.rank(operand) == 0;
                ensure!(node.shape.is_empty() && graph.operands(id).iter().all(is_alike), "it is unlike its bounds");
            }
            Op::Position => ensure!(node.ty == Ty::Usize && !node.shape.is_empty(), "it is no array of `usize`"),
            Op::View { source, picks } => {
                ensure!(graph[*source].ty == node.ty, "it has another type than its source");
                self.picks(picks, *source, &node.shape)?;
            }
            Op::Update { old, new, picks } => {
                ensure!(graph[*old].ty == node.ty && graph[*new].ty == node.ty, "its operands have another type");
                ensure!(self.agree(&graph[*old].shape, &node.shape), "it has another shape than the old array");
                // Two elements that went to one place would race.
                let is_injective = |pick: &Pick| match *pick {
                    Pick::Along { step, .. } => step == Graph::ONE,
                    Pick::Sum { .. } => false,
                    Pick::At { index, .. } => graph.rank(index) == 0,
                };
                ensure!(picks.iter().all(is_injective), "it replaces more than slices and single elements");
                self.picks(picks, *old, &graph[*new].shape)?;
            }
            Op::Reduce { reducer, source, axes } => {
                let all = Axes::all(graph.rank(*source));
                ensure!(!axes.is_empty() && axes.without(all).is_empty(), "its source has no axes {axes:?}");
                let left: Vec<_> = all.without(*axes).iter().map(|axis| graph[*source].shape[axis]).collect();
                ensure!(self.agree(&left, &node.shape), "its shape is not that of the axes that are left");
                ensure!(reducer.result(graph[*source].ty) == node.ty, "its reducer gives another type");
            }
            Op::Collective(collective) => self.collective(*collective, node)?,
        }
        Ok(())
    }

    fn collective(&self, collective: Collective, node: &Node) -> Verdict {
        let Program { graph, generics, .. } = self.program;
        let is_integer = |id: NodeId| graph[id].ty.kind(generics) == Kind::INTEGER;
        let has_shape = |id: NodeId| self.agree(&graph[id].shape, &node.shape);
        let has_type = |id: NodeId| graph[id].ty == node.ty;
        let (is_shaped, is_typed) = match collective {
            Collective::Scan { values, axis, .. } => (has_shape(values) && axis < node.shape.len(), has_type(values)),
            Collective::SegmentSum { values, offsets } => (
                [graph.rank(values), graph.rank(offsets), node.shape.len()] == [1; 3],
                has_type(values) && is_integer(offsets),
            ),
            Collective::Sort { values, .. } => {
                (graph.rank(values) == node.shape.len(), has_type(values) || node.ty == Ty::Usize)
            }
            Collective::Search { sorted, keys } => {
                (graph.rank(sorted) == 1 && has_shape(keys), graph[sorted].ty == graph[keys].ty && node.ty == Ty::Usize)
            }
            Collective::Reshape { values } => (graph.rank(values) > 0, has_type(values)),
            Collective::Product { a, b } => {
                let Some(((batch, &[m, n]), &k)) = node.shape.split_last_chunk().zip(graph[a].shape.last()) else {
                    return Err("it has no matrices".into());
                };
                let fits = |id: NodeId, own: [NodeId; 2]| self.agree(&graph[id].shape, &[batch, &own].concat());
                let has_parts = |id: NodeId| graph[id].ty.real() == node.ty.real();
                (fits(a, [m, k]) && fits(b, [k, n]), has_parts(a) && has_parts(b))
            }
            Collective::Scatter { old, values, targets, whole, .. } => {
                let is_paired = if whole == 0 {
                    self.agree(&graph[targets].shape, &graph[values].shape)
                } else {
                    graph.rank(targets) == 1
                };
                (has_shape(old) && is_paired, has_type(old) && has_type(values) && is_integer(targets))
            }
        };
        ensure!(is_shaped && !node.shape.is_empty(), "its operands have wrong shapes");
        ensure!(is_typed, "its operands have wrong types");
        Ok(())
    }

    fn scalar_or_shaped(&self, operand: NodeId, shape: &[NodeId]) -> Verdict {
        let own = &self.program.graph[operand].shape;
        ensure!(own.is_empty() || self.agree(own, shape), "{operand:?} has the shape {own:?}, not {shape:?}");
        Ok(())
    }

    /// Checks the picks of a window of `shape` into `source`.
    fn picks(&self, picks: &[Pick], source: NodeId, shape: &[NodeId]) -> Verdict {
        let graph = &self.program.graph;
        ensure!(picks.len() == graph.rank(source), "it needs a pick for each axis of {source:?}");
        for pick in picks {
            ensure!(pick.followed().iter().all(|axis| axis < shape.len()), "a pick follows an axis that is not there");
            match *pick {
                Pick::Along { start, step, in_range, .. } => {
                    ensure!(self.is_host_index(step), "the host does not know a step");
                    let is_scalar = |id: NodeId, ty: Ty| graph[id].ty == ty && graph.rank(id) == 0;
                    ensure!(is_scalar(start, Ty::Usize) && is_scalar(in_range, Ty::Bool), "a slice has wrong types");
                }
                Pick::Sum { steps, .. } => {
                    ensure!(steps.iter().all(|&step| self.is_host_index(step)), "the host does not know a step")
                }
                Pick::At { index, in_range } => {
                    ensure!(graph[index].ty == Ty::Usize && graph[in_range].ty == Ty::Bool, "a pick has wrong types");
                    [index, in_range].into_iter().try_for_each(|operand| self.scalar_or_shaped(operand, shape))?;
                }
            }
        }
        Ok(())
    }

    fn host_interface(&self) -> Verdict {
        let Program { graph, checks, exports, storages, .. } = self.program;
        for check in checks {
            ensure!(
                graph.on_host(check.fails) && graph[check.fails].ty == Ty::Bool,
                "the host cannot test {:?}",
                check.fails
            );
        }
        let is_variable = |storage: &&super::Storage| matches!(storage.kind, StorageKind::Variable { .. });
        let (variables, others): (Vec<_>, Vec<_>) = storages.iter().partition(is_variable);
        ensure!(variables.iter().flat_map(|it| &it.shape).all(|&id| self.is_extent(id)), "a variable has no capacity");
        let shown = checks.iter().flat_map(|check| &check.values);
        for &id in shown.chain(others.iter().flat_map(|storage| &storage.shape)) {
            ensure!(self.is_host_index(id), "{id:?} is no `usize` on the host");
        }
        ensure!(exports.iter().all(|&id| graph.on_host(id)), "an export is on the device");
        Ok(())
    }

    /// `region` is the one that runs before `steps`, and `loops` are those round them.
    fn steps(&mut self, steps: &[Step<NodeId>], mut region: RegionId, loops: &mut Vec<LoopId>) -> Verdict {
        for step in steps {
            match step {
                Step::Region(next) => {
                    region = *next;
                    ensure!(self.placed.insert(region), "{region:?} is in two steps");
                    ensure!(self.program.regions[region].loop_depth == loops.len(), "{region:?} miscounts its loops");
                    self.commits(region).map_err(|broken| format!("{region:?}: {broken}"))?;
                }
                Step::If { condition, sides } => {
                    let node = &self.program.graph[*condition];
                    ensure!(
                        node.ty == Ty::Bool && node.shape.is_empty(),
                        "the condition {condition:?} is not one `bool`"
                    );
                    ensure!(self.is_visible(*condition, region), "the condition {condition:?} is not computed by then");
                    sides.iter().try_for_each(|side| self.steps(side, region, loops))?;
                }
                Step::Loop { label, body } => {
                    loops.push(*label);
                    self.steps(body, region, loops)?;
                    loops.pop();
                }
                Step::Jump(jump) => ensure!(loops.contains(&jump.label()), "{jump:?} is outside its loop"),
            }
        }
        Ok(())
    }

    fn commits(&self, region: RegionId) -> Verdict {
        let Program { graph, regions, storages, .. } = self.program;
        ensure!(regions[region].writes.is_sorted_by_key(|write| write.value), "its writes are out of order");
        for write in &regions[region].writes {
            let (id, storage, value) = (write.storage, &storages[write.storage], &graph[write.value]);
            let is_due = graph.operands(write.value).iter().all(|&operand| self.is_visible(operand, region));
            ensure!(is_due, "the value for {id:?} cannot be computed by then");
            ensure!(value.ty == storage.ty && self.agree(&value.shape, &storage.shape), "{id:?} gets an unlike value");
            ensure!(!matches!(storage.kind, StorageKind::ReadOnly(_)), "{id:?} cannot be written");
            ensure!(!write.swaps || storage.double_buffer.is_some(), "{id:?} swaps, but is no double buffer");
        }
        let mut written = BTreeSet::new();
        for commit in &regions[region].commits {
            let (id, storage, value) = (commit.storage, &storages[commit.storage], &graph[commit.value]);
            ensure!(written.insert(id), "{id:?} is committed twice");
            ensure!(self.is_visible(commit.value, region), "the value for {id:?} is not computed by then");
            ensure!(value.ty == storage.ty && self.agree(&value.shape, &storage.shape), "{id:?} gets an unlike value");
            let is_due = match storage.kind {
                StorageKind::ReadOnly(_) => false,
                StorageKind::Writable(_) | StorageKind::Result(_) | StorageKind::Status | StorageKind::Log(_) => {
                    commit.join.is_none()
                }
                StorageKind::Variable { .. } => commit.join.is_some_and(|join| regions[join].states.contains_key(&id)),
            };
            ensure!(is_due, "{id:?} cannot be committed here");
        }
        Ok(())
    }
}
