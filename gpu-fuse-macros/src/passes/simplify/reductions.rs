//! Merges a chain of reductions into one, and unrolls a reduction over a small constant axis.
//!
//! ```text
//! x.sum_axis(3).sum_axis(0)      becomes   x.sum_axis([0, 3])
//! p.sum_axis(1), of [n, 3]       becomes   p[[.., 0]] + (p[[.., 1]] + p[[.., 2]])
//! ```

use super::Rebuilt;
use crate::array_ir::{Axes, Graph, MAX_UNROLLED, NodeId, Op, Pick, Program};
use crate::ops::{Elementwise, Literal, Prim, Reducer};
use crate::types::Ty;
use std::collections::BTreeSet;

/// The reductions whose operand is a reduction that nothing else needs, and that they can take in.
pub fn chained(program: &Program) -> BTreeSet<NodeId> {
    let graph = &program.graph;
    let mut found: Vec<_> = graph.ids().filter_map(|id| Some((id, Chain::of(graph, &graph[id].op)?))).collect();
    if !found.is_empty() {
        let (users, live) = (program.users(), program.live_nodes());
        let is_private = |&id: &NodeId| users[id].len() == 1 && program.commits().all(|(_, it)| it.value != id);
        found.retain(|(id, chain)| live.binary_search(id).is_ok() && chain.links.iter().all(is_private));
    }
    found.into_iter().map(|(id, _)| id).collect()
}

/// A reduction of a reduction. Between the two, axes may have been reordered or kept, and a sum divided by its count.
struct Chain {
    /// The nodes from the outer one's operand to the inner one.
    links: Vec<NodeId>,
    /// The inner one's operand, and the axes of it that the two reduce.
    source: NodeId,
    axes: Axes,
    /// For each axis of the outer one's result, the axis of `source` that it is, unless it is a kept one.
    origins: Vec<Option<usize>>,
    divisor: Option<NodeId>,
}

impl Chain {
    fn of(graph: &Graph, outer: &Op) -> Option<Chain> {
        let &Op::Reduce { reducer, source: first, axes: outer_axes } = outer else { return None };
        // For each axis of `first`, the axis of `id` that it is.
        let mut origins: Vec<_> = (0..graph.rank(first)).map(Some).collect();
        let (mut id, mut links, mut divisor) = (first, Vec::new(), None);
        let (source, inner_axes) = loop {
            links.push(id);
            id = match (&graph[id].op, graph[id].op.as_apply(Prim::Div)) {
                (&Op::Reduce { reducer: own, source, axes }, _) if own == reducer && reducer.is_associative() => {
                    break (source, axes);
                }
                (Op::View { source, picks }, _) if only_reorders(graph, id, *source, picks) => {
                    let origin = |axis: usize| picks.iter().position(|&pick| pick == Pick::whole(axis));
                    origins.iter_mut().for_each(|own| *own = own.and_then(origin));
                    *source
                }
                (_, Some(&[sum, count])) if reducer == Reducer::Sum && divisor.is_none() && is_count(graph, count) => {
                    divisor = Some(count);
                    sum
                }
                _ => return None,
            };
        };
        let left: Vec<_> = Axes::all(graph.rank(source)).without(inner_axes).iter().collect();
        let origins: Vec<_> = origins.into_iter().map(|origin| origin.map(|axis| left[axis])).collect();
        let axes = inner_axes.iter().chain(outer_axes.iter().filter_map(|axis| origins[axis])).collect();
        let origins = Axes::all(origins.len()).without(outer_axes).iter().map(|axis| origins[axis]).collect();
        Some(Chain { links, source, axes, origins, divisor })
    }
}

/// Whether a view has each element of its source once.
fn only_reorders(graph: &Graph, view: NodeId, source: NodeId, picks: &[Pick]) -> bool {
    let own_axis = |(&pick, &extent): (&Pick, &NodeId)| {
        (0..graph.rank(view)).find(|&axis| pick == Pick::whole(axis) && graph[view].shape[axis] == extent)
    };
    let axes: Option<Axes> = picks.iter().zip(&graph[source].shape).map(own_axis).collect();
    axes.is_some_and(|axes| axes.len() == picks.len()) && graph.real_rank(view) == graph.real_rank(source)
}

/// Whether `id` is a count of elements as a float, which is what a mean divides by.
fn is_count(graph: &Graph, id: NodeId) -> bool {
    let is_float = graph[id].ty.is_float() || matches!(graph[id].ty, Ty::Generic(_));
    let is_cast = matches!(&graph[id].op, Op::Map(Elementwise::Cast, from) if graph[from[0]].ty == Ty::Usize);
    is_cast && is_float && graph.on_host(id)
}

impl Rebuilt<'_> {
    /// The reduction `outer`, of `shape`, and the one within it, as one.
    pub(super) fn merge_reductions(&mut self, outer: &Op, shape: &[NodeId]) -> Option<NodeId> {
        let &Op::Reduce { reducer, source: first, axes: outer_axes } = outer else { return None };
        let Chain { source, axes, origins, divisor, .. } = Chain::of(&self.graph, outer)?;
        let left = Axes::all(self.graph.rank(source)).without(axes);
        let own_shape = left.iter().map(|axis| self.graph[source].shape[axis]).collect();
        let mut merged = self.node(Op::Reduce { reducer, source, axes }, self.graph[source].ty, own_shape);
        if let Some(divisor) = divisor {
            // The sum of no means is 0, even if each would have been of nothing.
            let extents: Vec<_> = outer_axes.iter().map(|axis| self.graph[first].shape[axis]).collect();
            let (is_empty, one) = (self.is_empty(&extents), self.graph.integer(1, self.graph[merged].ty));
            let divisor = self.select(is_empty, one, divisor);
            merged = self.apply(Prim::Div, &[merged, divisor]);
        }
        let pick = |axis: usize| origins.iter().position(|&origin| origin == Some(axis)).map(Pick::whole);
        Some(self.view(merged, shape, left.iter().map(pick).collect::<Option<_>>()?))
    }

    /// Returns a node that has the reduction's value, or else may improve it.
    pub(super) fn rewrite_reduction(
        &mut self,
        reducer: &mut Reducer,
        source: &mut NodeId,
        axes: &mut Axes,
        shape: &[NodeId],
    ) -> Option<NodeId> {
        if shape.is_empty() {
            *source = self.unshaped(*source);
            *axes = Axes::all(self.graph.rank(*source));
        }
        let axes = *axes;
        if let Some(code) =
            self.as_uniform(*source).filter(|&it| *reducer == Reducer::Max && self.graph[it].ty == Ty::Fault)
        {
            // Every element has the same fault code, which counts if there is an element.
            let extents: Vec<_> = axes.iter().map(|axis| self.graph[*source].shape[axis]).collect();
            let (is_empty, none) = (self.is_empty(&extents), self.graph.integer(0, Ty::Fault));
            let worst = self.select(is_empty, none, code);
            return Some(self.broadcast(worst, shape));
        }
        if let Some(unrolled) = self.unroll(*reducer, *source, axes, shape) {
            return Some(unrolled);
        }
        // This frees a softmax's sum from waiting for the maximum, so that the two share a sweep.
        if *reducer == Reducer::Sum && shape.is_empty() {
            (*source, *reducer) = (softmax_operand(&self.graph, *source, axes)?, Reducer::SumExp);
        }
        None
    }

    fn is_empty(&mut self, extents: &[NodeId]) -> NodeId {
        let fewest = extents.iter().fold(Graph::ONE, |least, &extent| self.apply(Prim::Min, &[least, extent]));
        self.apply(Prim::Eq, &[fewest, Graph::ZERO])
    }

    fn unroll(&mut self, reducer: Reducer, source: NodeId, axes: Axes, shape: &[NodeId]) -> Option<NodeId> {
        let (extents, ty) = (self.graph[source].shape.clone(), self.graph[source].ty);
        let lengths: Vec<_> =
            axes.iter().map(|axis| self.graph.as_small_extent(extents[axis])).collect::<Option<_>>()?;
        let count = Some(lengths.iter().product()).filter(|&count| self.unrolls && count <= MAX_UNROLLED)?;
        let term = |position: usize| {
            let (mut picks, mut left, mut rest) = (Vec::new(), 0..shape.len(), position);
            let mut lengths = lengths.iter();
            for axis in (0..extents.len()).rev() {
                picks.push(if axes.contains(axis) {
                    let length = lengths.next_back().expect("each reduced axis has one");
                    let index = self.graph.integer((rest % length) as i128, Ty::Usize);
                    rest /= length;
                    Pick::At { index, in_range: Graph::TRUE }
                } else {
                    Pick::whole(left.next_back().expect("the result has each other axis"))
                });
            }
            picks.reverse();
            self.view(source, shape, picks)
        };
        let terms: Vec<_> = (0..count).map(term).collect();
        Some(match reducer {
            Reducer::Sum => {
                // A sum begins with +0, which only matters if all its terms can be -0.
                let is_square = matches!(self.graph[source].op.as_apply(Prim::Mul), Some([a, b]) if a == b);
                let (sum, zero) = (self.tree(Prim::Add, &terms), self.graph.integer(0, ty));
                if is_square { sum } else { self.apply(Prim::Add, &[sum, zero]) }
            }
            Reducer::Prod => self.tree(Prim::Mul, &terms),
            Reducer::Min => self.tree(Prim::Minimum, &terms),
            Reducer::Max => self.tree(Prim::Maximum, &terms),
            Reducer::ArgMin => self.first_extreme(Prim::Minimum, &terms, shape),
            Reducer::ArgMax => self.first_extreme(Prim::Maximum, &terms, shape),
            Reducer::Norm => self.norm(&terms)?,
            Reducer::SumExp | Reducer::Deviation => return None,
        })
    }

    fn tree(&mut self, prim: Prim, terms: &[NodeId]) -> NodeId {
        let (first @ [_, ..], second) = terms.split_at(terms.len() / 2) else { return terms[0] };
        let halves = [first, second].map(|half| self.tree(prim, half));
        self.apply(prim, &halves)
    }

    /// The position of the first term that is NaN, or else of the first that is the extreme.
    fn first_extreme(&mut self, prim: Prim, terms: &[NodeId], shape: &[NodeId]) -> NodeId {
        let (extreme, last) = (self.tree(prim, terms), self.graph.integer(terms.len() as i128 - 1, Ty::Usize));
        let position = terms.iter().enumerate().rev().skip(1).fold(last, |later, (position, &term)| {
            let (is_extreme, is_nan) = (self.apply(Prim::Eq, &[term, extreme]), self.apply(Prim::Ne, &[term, term]));
            let (wins, position) =
                (self.apply(Prim::Or, &[is_extreme, is_nan]), self.graph.integer(position as i128, Ty::Usize));
            self.select(wins, position, later)
        });
        self.broadcast(position, shape)
    }

    /// Terms near either end of the range are scaled by a power of two, so that their squares stay within it.
    fn norm(&mut self, terms: &[NodeId]) -> Option<NodeId> {
        let ty = self.graph[terms[0]].ty;
        let (limit, shift) =
            [(Ty::F32, (40, 90)), (Ty::F64, (400, 600))].into_iter().find(|it| it.0 == ty.computed())?.1;
        let [large, small, up, down, one] = [limit, -limit, shift, -shift, 0]
            .map(|power| self.graph.host_value(Op::Literal(Literal::Float(format!("{:e}", 2f64.powi(power)))), ty));
        let magnitudes: Vec<_> = terms.iter().map(|&term| self.apply(Prim::Abs, &[term])).collect();
        let size = self.tree(Prim::Add, &magnitudes);
        let (is_large, is_small) = (self.apply(Prim::Gt, &[size, large]), self.apply(Prim::Lt, &[size, small]));
        let [scale, back] = [(down, up), (up, down)].map(|(if_large, if_small)| {
            let otherwise = self.select(is_small, if_small, one);
            self.select(is_large, if_large, otherwise)
        });
        let square = |&term: &NodeId| {
            let scaled = self.apply(Prim::Mul, &[term, scale]);
            self.apply(Prim::Mul, &[scaled, scaled])
        };
        let squares: Vec<_> = terms.iter().map(square).collect();
        let sum = self.tree(Prim::Add, &squares);
        let root = self.apply(Prim::Sqrt, &[sum]);
        Some(self.apply(Prim::Mul, &[root, back]))
    }
}

/// The `x` of `exp(x - max(x))`, where the maximum is over `axes`.
fn softmax_operand(graph: &Graph, terms: NodeId, axes: Axes) -> Option<NodeId> {
    let &[shifted] = graph[terms].op.as_apply(Prim::Exp)? else { return None };
    let &[x, shift] = graph[shifted].op.as_apply(Prim::Sub)? else { return None };
    (graph[shift].op == Op::Reduce { reducer: Reducer::Max, source: x, axes } && graph.rank(shift) == 0).then_some(x)
}
