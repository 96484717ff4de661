//! What an element of each collective is: the values that it is fed, the arrays that it is lent, and its measures.

use super::Lowering;
use super::elements::User;
use super::point::{Coordinate, Point};
use super::repeats::Storing;
use super::timeline::Home;
use crate::array_ir::{self, Axes, NodeId};
use crate::contract;
use crate::dag::find_or_push;
use crate::loop_ir::{Affine, Collective, Expr, ExprId, Graph, Load, Memory, Op, Term};
use crate::ops::{Elementwise, Prim, Reducer};
use crate::types::{Kind, Ty};

impl Lowering<'_> {
    /// An element of a collective, in the task that stores it.
    pub(super) fn collective(&mut self, user: &mut User, collective: array_ir::Collective, at: &Point) -> ExprId {
        use array_ir::Collective as Array;
        let (node, shape_of) = (self.node(user.id), |id: NodeId| &self.program.graph[id].shape[..]);
        let kind = collective.kind(node.shape.len());
        let (mut reducer, mut rounds, mut position, mut lent) = (None, false, None, Vec::new());
        let mut measures = Vec::new();
        if kind.row().has_workspace {
            let buffer = self.new_buffer("workspace", Ty::U8, vec![Graph::ONE], Memory::Workspace);
            let chosen = Affine { is_computed: true, ..Affine::fixed(Graph::ZERO) };
            let all = self.place(Home::lasting(buffer), &[chosen.into()], at.time.region, None);
            lent.push(self.lend(all, at));
        }
        // Each measure is the product of some extents.
        let (values, measured): (_, Vec<&[NodeId]>) = match collective {
            Array::Scan { reducer: own, values, axis } => {
                reducer = Some(own);
                (
                    values,
                    if node.shape.len() > 1 {
                        vec![&node.shape[axis..=axis], &node.shape[axis + 1..]]
                    } else {
                        Vec::new()
                    },
                )
            }
            Array::SegmentSum { values, offsets } => {
                reducer = Some(Reducer::Sum);
                lent.push(self.lend_vector(user, offsets, at));
                (values, Vec::new())
            }
            Array::Sort { values, .. } => {
                let last = node.shape.len() - 1;
                (values, vec![&shape_of(values)[last..], &node.shape[last..]])
            }
            Array::Search { sorted, keys } => {
                let (axis, start_and_length) = self.lend_sorted(user, sorted, at);
                lent.push(axis);
                measures.extend(start_and_length);
                (keys, Vec::new())
            }
            Array::Reshape { values } => (values, Vec::new()),
            Array::Product { a, b } => return self.product(user, [a, b], lent, at),
            Array::Scatter { values, targets, whole, reducer: own, rounds: is_rounded, .. } => {
                (reducer, rounds) = (own, is_rounded);
                if whole > 0 {
                    lent.push(self.lend_vector(user, targets, at));
                } else {
                    let inner = self.over_values(values, at);
                    position = Some(self.taken(user, targets, &inner));
                }
                (values, Vec::from_iter((whole > 0).then(|| &node.shape[node.shape.len() - whole..])))
            }
        };
        let inner = self.over_values(values, at);
        let (value, space) = (self.taken(user, values, &inner), inner.nest[1]);
        measures.extend(measured.into_iter().map(|extents| self.count(extents)));
        let op = Op::Collective(Collective { kind, reducer, rounds, value, position, space, lent, measures });
        self.out.graph.add(Expr { op, ty: node.ty, region: at.time.region })
    }

    fn product(&mut self, user: &mut User, factors: [NodeId; 2], mut lent: Vec<ExprId>, at: &Point) -> ExprId {
        let (node, rank) = (self.node(user.id), at.coordinates.len());
        let (mut inner, shape) = (at.clone(), &self.node(factors[0]).shape);
        self.open(&mut inner, shape, Axes::only(rank - 1));
        let mut of_right = at.coordinates.clone();
        of_right[rank - 2] = inner.coordinates[rank - 1].clone();

        let mut terms = self.scalar(shape[rank - 1]);
        for (factor, at) in factors.into_iter().zip([inner.clone(), inner.moved(of_right)]) {
            let element = self.taken(user, factor, &at);
            let element = if self.is_strided(element) { element } else { self.stored(factor, &at, Storing::Freely) };
            terms = self.unless_out_of_range(terms, element);
            lent.push(self.lend(element, &at));
        }
        let op = Op::Collective(Collective {
            kind: contract::Collective::Product,
            reducer: None,
            rounds: false,
            value: self.out.graph.integer(0, node.ty),
            position: None,
            space: inner.nest[1],
            lent,
            measures: vec![terms],
        });
        self.out.graph.add(Expr { op, ty: node.ty, region: at.time.region })
    }

    /// The point that runs over all of `values`, in a sweep within that of the results.
    fn over_values(&mut self, values: NodeId, at: &Point) -> Point {
        let shape = &self.node(values).shape;
        let mut inner = Point { is_in_collective: true, ..at.moved(vec![Coordinate::fixed(Graph::ZERO); shape.len()]) };
        self.open(&mut inner, shape, Axes::all(shape.len()));
        inner
    }

    /// The element of an operand. A scatter is a write, which cannot be done any earlier to spare it a clash.
    fn taken(&mut self, user: &mut User, id: NodeId, at: &Point) -> ExprId {
        let element = self.operand(user, id, at);
        let is_late = self.node(user.id).op.is_scatter() && user.clash.take().is_some();
        if is_late { self.stored(id, at, Storing::Freely) } else { element }
    }

    fn count(&mut self, extents: &[NodeId]) -> ExprId {
        extents.iter().fold(Graph::ONE, |count, &extent| {
            let extent = self.scalar(extent);
            self.out.graph.calculate(Prim::Mul, count, extent)
        })
    }

    fn is_load(&self, element: ExprId) -> bool {
        self.out.graph[element].op.as_load().is_some_and(|load| self.out.graph.is_memory(load.subscript))
    }

    /// Whether `element` is a load whose guard and computed indices are the same throughout its sweeps.
    fn is_strided(&self, element: ExprId) -> bool {
        let graph = &self.out.graph;
        self.is_load(element) && graph.operands(element).iter().all(|&it| graph.depth(it) == 0)
    }

    /// `count`, or 0 where the guard of a strided `load` fails. A collective has no guards, and must then read nothing.
    fn unless_out_of_range(&mut self, count: ExprId, load: ExprId) -> ExprId {
        let Some(guard) = self.out.graph.load(load).guard else { return count };
        self.out.graph.pure(Op::Map(Elementwise::Select, vec![guard, count, Graph::ZERO]), Ty::Usize)
    }

    /// The array that `load` reads, with the same indices.
    fn lend(&mut self, load: ExprId, at: &Point) -> ExprId {
        let op = Op::Lent(Load { guard: None, ..self.out.graph.load(load).clone() });
        self.out.graph.add(Expr { op, ty: self.out.graph[load].ty, region: at.time.region })
    }

    /// The point that runs over all of `vector`, in a sweep of its own.
    fn along(&mut self, vector: NodeId, at: &Point) -> Point {
        let mut all = Point { nest: Vec::new(), ..at.moved(vec![Coordinate::fixed(Graph::ZERO)]) };
        self.open(&mut all, &self.node(vector).shape, Axes::only(0));
        all
    }

    /// The axis that `load` steps along one element at a time, if no later one has a computed index.
    fn last_moving_axis(&self, load: ExprId) -> Option<usize> {
        let graph = &self.out.graph;
        let indices = &graph.subscripts[graph.load(load).subscript].indices;
        let terms = Vec::from_iter(indices.iter().flat_map(|index| &index.terms));
        let axis = indices.iter().rposition(|index| !index.is_still() || index.is_computed)?;
        (matches!(terms[..], [Term { scale: Graph::ONE, .. }]) && !indices[axis].is_still()).then_some(axis)
    }

    /// The array that `load` reads along one axis, whose index there is left to a collective.
    fn lend_axis(&mut self, load: ExprId, at: &Point) -> ExprId {
        // An axis that only broadcasts has no index.
        let Some(axis) = self.last_moving_axis(load) else { return self.lend(load, at) };
        let graph = &mut self.out.graph;
        let (mut own, ty) = (graph.load(load).clone(), graph[load].ty);
        let mut subscript = graph.subscripts[own.subscript].clone();
        let index = &mut subscript.indices[axis];
        own.computed.truncate(own.computed.len() - usize::from(index.is_computed));
        *index = Affine { is_computed: true, ..Affine::fixed(index.offset) };
        let op = Op::Lent(Load { subscript: find_or_push(&mut graph.subscripts, subscript), guard: None, ..own });
        graph.add(Expr { op, ty, region: at.time.region })
    }

    /// All of `vector`, for a collective that picks its own elements. It is stored if it is computed.
    fn lend_vector(&mut self, user: &mut User, vector: NodeId, at: &Point) -> ExprId {
        let all = self.along(vector, at);
        let element = self.taken(user, vector, &all);
        let graph = &self.out.graph;
        // A collective widens indices by itself.
        let is_index = |&id: &ExprId| graph[id].ty.kind(&self.program.generics) == Kind::INTEGER;
        let narrow = graph[element].op.as_map(Elementwise::Cast).map(|operands| operands[0]).filter(is_index);
        let element = narrow.filter(|_| self.node(user.id).op.is_scatter()).unwrap_or(element);
        let is_plain =
            self.is_load(element) && graph.operands(element).is_empty() && self.last_moving_axis(element).is_some();
        let element = if is_plain { element } else { self.stored(vector, &all, Storing::Freely) };
        self.lend_axis(element, at)
    }

    /// The same for a search, with the vector's start and length. A search reads so little that it must not copy a row or
    /// a slice that moves.
    fn lend_sorted(&mut self, user: &mut User, vector: NodeId, at: &Point) -> (ExprId, [ExprId; 2]) {
        let all = self.along(vector, at);
        let element = self.taken(user, vector, &all);
        let is_plain = self.is_strided(element) && self.last_moving_axis(element).is_some();
        let element = if is_plain { element } else { self.stored(vector, &all, Storing::Freely) };
        let (axis, length) = (self.lend_axis(element, at), self.scalar(self.node(vector).shape[0]));
        let [given, kept] = [element, axis].map(|id| &self.out.graph.load(id).computed);
        let start = given.get(kept.len()).copied().unwrap_or(Graph::ZERO);
        (axis, [start, self.unless_out_of_range(length, element)])
    }
}
