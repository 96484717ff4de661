//! Folds what is the same for every element, or for every call. Above all, this removes what is left of a check once
//! it has been proved.

use super::Rebuilt;
use crate::array_ir::{Graph, NodeId, Op, Pick, Program, StorageId};
use crate::ops::{Elementwise, Prim};
use crate::types::Ty;
use std::collections::{BTreeMap, BTreeSet};

/// The variables that are read, but are only ever given one literal, or what they hold already.
pub fn storages(program: &Program) -> BTreeMap<StorageId, NodeId> {
    let graph = &program.graph;
    let mut values = BTreeMap::<_, BTreeSet<_>>::new();
    for (_, commit) in
        program.commits().filter(|(_, it)| it.join.is_some() && graph[it.value].op != Op::State(it.storage))
    {
        values.entry(commit.storage).or_default().insert(commit.value);
    }
    values.retain(|_, all| all.len() == 1 && all.iter().all(|&value| matches!(graph[value].op, Op::Literal(_))));
    if values.is_empty() {
        return BTreeMap::new();
    }
    let constant = |id: NodeId| {
        let Op::State(storage) = graph[id].op else { return None };
        Some((storage, *values.get(&storage)?.first()?))
    };
    program.live_nodes().into_iter().filter_map(constant).collect()
}

impl Rebuilt<'_> {
    /// The scalar that all the elements of `id` are.
    pub(super) fn as_uniform(&self, id: NodeId) -> Option<NodeId> {
        let Op::View { source, picks } = &self.graph[id].op else { return None };
        picks.is_empty().then_some(*source)
    }

    /// A simpler form of an elementwise node, which may be a scalar where the node is an array.
    pub(super) fn fold_constants(
        &mut self,
        operation: Elementwise,
        operands: &mut [NodeId],
        ty: Ty,
        shape: &[NodeId],
    ) -> Option<NodeId> {
        operands.iter_mut().for_each(|operand| *operand = self.as_uniform(*operand).unwrap_or(*operand));
        if !shape.is_empty() && operands.iter().all(|&operand| self.graph.rank(operand) == 0) {
            return Some(self.map(operation, operands, ty));
        }
        let [x, y] = [0, 1].map(|position| self.graph.as_integer(*operands.get(position)?));
        let (a, b, own) = (operands[0], operands[operands.len() - 1], self.graph[operands[0]].ty);
        let is_exact = |value: &i128| {
            [own, ty].iter().all(|it| !it.is_float() && !matches!(it, Ty::Generic(_) | Ty::Complex(_)))
                && ty.holds(*value)
        };
        if let Some(value) = x.and_then(|x| on_integers(operation, x, y)).filter(is_exact) {
            return Some(self.graph.integer(value, ty));
        }
        let prim = match operation {
            Elementwise::Cast => return (own == ty).then_some(a),
            Elementwise::Select if operands[1] == b => return Some(b),
            Elementwise::Select => return x.map(|holds| if holds != 0 { operands[1] } else { b }),
            Elementwise::Round => return None,
            Elementwise::Apply(prim) => prim,
        };
        match (own, prim, x, y) {
            (Ty::Usize, Prim::Add, Some(0), _) | (Ty::Usize, Prim::Mul, Some(1), _) => Some(b),
            (Ty::Usize, Prim::Add | Prim::Sub, _, Some(0)) | (Ty::Usize, Prim::Mul, _, Some(1)) => Some(a),
            // The worst of two fault codes.
            (Ty::Fault, Prim::Maximum, Some(0), _) => Some(b),
            (Ty::Fault, Prim::Maximum, _, Some(0)) => Some(a),
            (Ty::Usize, Prim::Eq | Prim::Ne, ..) if self.are_equal(a, b) => Some(self.truth(prim == Prim::Eq)),
            (Ty::Bool, Prim::And, Some(0), _)
            | (Ty::Bool, Prim::And, _, Some(1))
            | (Ty::Bool, Prim::Or, _, Some(0)) => Some(a),
            (Ty::Bool, Prim::Or, Some(0), _) => Some(b),
            (Ty::Bool, Prim::Not, Some(x), _) => Some(self.truth(x == 0)),
            _ => None,
        }
    }

    pub(super) fn truth(&mut self, holds: bool) -> NodeId {
        self.graph.integer(holds.into(), Ty::Bool)
    }

    /// What a view is if it moves nothing, or if all that it could show is one value.
    pub(super) fn fold_view(&mut self, source: NodeId, picks: &mut [Pick], shape: &[NodeId]) -> Option<NodeId> {
        for pick in picks.iter_mut() {
            if let Pick::At { in_range, .. } = pick {
                *in_range = self.as_uniform(*in_range).unwrap_or(*in_range);
            }
        }
        if is_whole(&self.graph, source, picks, shape) {
            return Some(source);
        }
        self.as_uniform(source).map(|value| self.broadcast(value, shape))
    }
}

/// The operations that a loop's count is made of. Back ends can unroll a loop whose count is a literal.
fn on_integers(operation: Elementwise, x: i128, y: Option<i128>) -> Option<i128> {
    let Elementwise::Apply(prim) = operation else { return (operation == Elementwise::Cast).then_some(x) };
    let y = y?;
    let results = [
        (Prim::Add, x + y),
        (Prim::Sub, x - y),
        (Prim::Max, x.max(y)),
        (Prim::Eq, (x == y).into()),
        (Prim::Lt, (x < y).into()),
        (Prim::Le, (x <= y).into()),
    ];
    results.into_iter().find(|&(own, _)| own == prim).map(|(_, result)| result)
}

/// Whether a window of `shape` into `source` is all of it, as it is.
pub fn is_whole(graph: &Graph, source: NodeId, picks: &[Pick], shape: &[NodeId]) -> bool {
    graph[source].shape == shape && picks.iter().enumerate().all(|(axis, &pick)| pick == Pick::whole(axis))
}
