//! Rebuilds a traced program in canonical form: equal values and equal extents become one node, each node moves
//! to the earliest region that can compute it, and commits that nothing reads are dropped.
//!
//! ```text
//! loop { let r = b - x; if dot(r, r) < tol { break }  s = dot(r, r) / sum(b); ... }
//! ```
//! has one `dot`, and sums `b` before the loop.

use crate::graph::{Graph, Id, Node, Op};
use crate::ops::{Prim, Reducer};
use crate::program::{Program, Region, Step};
use crate::types::Ty;
use std::collections::{BTreeSet, HashMap, HashSet};

pub fn simplify(mut program: Program) -> Program {
    let traced = std::mem::replace(&mut program.graph, Graph::new());
    let mut rebuilt =
        Rebuilt { graph: Graph::new(), regions: &program.regions, new: HashMap::new(), same: HashMap::new() };
    // Shapes are made of host values, so those come first.
    let (host, device): (Vec<_>, Vec<_>) = traced.ids().partition(|&id| traced.on_host(id));
    host.into_iter().for_each(|id| rebuilt.add(id, &traced[id]));
    for (a, b) in std::mem::take(&mut program.equal) {
        let (a, b) = (rebuilt.extent(a), rebuilt.extent(b));
        if a != b {
            rebuilt.same.insert(a.max(b), a.min(b));
        }
    }
    device.into_iter().for_each(|id| rebuilt.add(id, &traced[id]));

    for storage in &mut program.storages {
        storage.shape.iter_mut().for_each(|extent| *extent = rebuilt.extent(*extent));
    }
    let Rebuilt { graph, new, .. } = rebuilt;
    let mut renew = |id: &mut Id| *id = new[id];
    for region in &mut program.regions {
        region.states.values_mut().chain(region.commits.iter_mut().map(|commit| &mut commit.value)).for_each(renew);
    }
    program.checks.iter_mut().flat_map(|check| check.values.iter_mut().chain([&mut check.fails])).for_each(renew);
    Step::conditions(&mut program.body, &mut renew);
    let mut checked = HashSet::new();
    program.checks.retain(|check| graph.as_integer(check.fails) != Some(0) && checked.insert(check.fails));
    program.graph = graph;
    drop_dead_commits(&mut program);
    program
}

struct Rebuilt<'a> {
    graph: Graph,
    regions: &'a [Region],
    new: HashMap<Id, Id>,
    /// Leads from an extent to an earlier one that equals it.
    same: HashMap<Id, Id>,
}

impl Rebuilt<'_> {
    fn extent(&self, traced: Id) -> Id {
        let mut extent = self.new[&traced];
        while let Some(&earlier) = self.same.get(&extent) {
            extent = earlier;
        }
        extent
    }

    fn add(&mut self, id: Id, traced: &Node) {
        let args = traced.args.iter().map(|arg| self.new[arg]).collect();
        let shape = traced.shape.iter().map(|&extent| self.extent(extent)).collect();
        let mut node = Node { args, shape, ..traced.clone() };
        let new = self.rewrite(&mut node).unwrap_or_else(|| {
            node.region = self.home(&node);
            self.graph.intern(node)
        });
        self.new.insert(id, new);
    }

    /// The earliest region in which the operands exist. Nothing leaves an `if`, which may be there to save work.
    fn home(&self, node: &Node) -> usize {
        if self.graph.is_for_host(node) {
            return 0;
        }
        let mut region = node.region;
        while let Region { parent: Some(parent), conditional: false, .. } = self.regions[region]
            && !matches!(node.op, Op::State(_))
            && node.args.iter().all(|&arg| self.graph[arg].region != region)
        {
            region = parent;
        }
        region
    }

    /// Returns a node that has the same value, or improves `node`.
    fn rewrite(&mut self, node: &mut Node) -> Option<Id> {
        let graph = &mut self.graph;
        let is = |index: usize, value: i128| graph.as_integer(node.args[index]) == Some(value);
        let is_index = node.ty == Ty::Usize && node.shape.is_empty();
        match (&node.op, &node.args[..]) {
            (Op::Apply(prim @ (Prim::Add | Prim::Mul)), &[a, b]) if is_index => {
                let neutral = i128::from(*prim == Prim::Mul);
                [(0, b), (1, a)].into_iter().find(|&(index, _)| is(index, neutral)).map(|(_, other)| other)
            }
            (Op::Apply(Prim::Sub), &[a, _]) if is_index && is(1, 0) => Some(a),
            (Op::Apply(Prim::Maximum), &[_, b]) if node.ty == Ty::U8 && node.shape.is_empty() && is(0, 0) => Some(b),
            (Op::Apply(Prim::Ne), &[a, b]) if a == b && graph[a].ty == Ty::Usize && node.shape.is_empty() => {
                Some(graph.integer(0, Ty::Bool))
            }
            (Op::Cast, &[x]) if graph[x].ty == node.ty => Some(x),
            (Op::Round, _) if !node.ty.may_round() => {
                node.op = Op::Cast;
                self.rewrite(node)
            }
            (&Op::Reduce(Reducer::Sum, axes), &[terms]) if node.shape.is_empty() => {
                // This frees the sum from waiting for the maximum, so that the two share a sweep.
                node.args = vec![softmax_operand(graph, terms, axes)?];
                node.op = Op::Reduce(Reducer::SumExp, axes);
                None
            }
            _ => None,
        }
    }
}

/// The `x` of `exp(x - max(x))`.
fn softmax_operand(graph: &Graph, terms: Id, axes: u8) -> Option<Id> {
    let operands = |id: Id, op: Op| (graph[id].op == op).then_some(&graph[id].args[..]);
    let &[shifted] = operands(terms, Op::Apply(Prim::Exp))? else { return None };
    let &[x, shift] = operands(shifted, Op::Apply(Prim::Sub))? else { return None };
    (operands(shift, Op::Reduce(Reducer::Max, axes))? == [x] && graph.rank(shift) == 0).then_some(x)
}

/// Keeps the commits that the results or a condition depend on.
fn drop_dead_commits(program: &mut Program) {
    let graph = &program.graph;
    let commits = || program.regions.iter().flat_map(|region| &region.commits);
    let mut pending: Vec<_> = commits().filter(|commit| commit.join.is_none()).map(|commit| commit.value).collect();
    Step::conditions(&mut program.body, &mut |condition| pending.push(*condition));
    let (mut seen, mut read) = (HashSet::new(), BTreeSet::new());
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            pending.extend(&graph[id].args);
            if let Node { op: Op::State(storage), region, .. } = graph[id] {
                read.insert((storage, region));
                pending.extend(commits().filter(|c| c.storage == storage && c.join == Some(region)).map(|c| c.value));
            }
        }
    }
    for region in &mut program.regions {
        region.commits.retain(|commit| commit.join.is_none_or(|join| read.contains(&(commit.storage, join))));
    }
}
