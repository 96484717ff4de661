//! What an element of each operation is, as a scalar expression.

use super::Lowering;
use super::point::{Coordinate, Point};
use crate::array_ir::{self, Axes, NodeId, Op as Array, Pick};
use crate::loop_ir::{Affine, Collective, CollectiveKind, Expr, ExprId, Fold, Graph, IndexSet, Op, SubscriptId};
use crate::loop_ir::{Task, Term, Work};
use crate::ops::{Elementwise, Prim, Reducer};

impl Lowering<'_> {
    /// A value of rank 0. It is computed once, in its own region.
    pub(super) fn scalar(&mut self, id: NodeId) -> ExprId {
        if self.program.graph.on_host(id) {
            return self.host.get(id);
        }
        self.inlined(id, &Point { region: self.node(id).region, nest: Vec::new(), coordinates: Vec::new() })
    }

    /// The element of `id` at `at`.
    pub(super) fn element(&mut self, id: NodeId, at: &Point) -> ExprId {
        let node = self.node(id);
        if node.shape.is_empty() {
            self.scalar(id)
        } else if self.program.stored.contains(&id) || matches!(node.op, Array::Collective(_)) {
            self.stored(id, at)
        } else {
            self.inlined(id, at)
        }
    }

    /// The element of `id` at `at`, computed from its operands even if `id` is stored.
    pub(super) fn inlined(&mut self, id: NodeId, at: &Point) -> ExprId {
        if let Some(&known) = self.elements.get(at).and_then(|elements| elements.get(&id)) {
            return known;
        }
        let node = self.node(id);
        let element = match node.op {
            Array::Literal(_) | Array::Unit | Array::Input(_) | Array::Extent { .. } => self.host.get(id),
            Array::Map(operation, ref operands) => {
                let operands = operands.iter().map(|&operand| self.element(operand, at)).collect();
                self.out.graph.pure(Op::Map(operation, operands), node.ty)
            }
            Array::State(storage) => self.state(id, storage, at),
            Array::Position => self.index(at.coordinates[0]),
            Array::View { source, ref picks } => {
                let coordinates = self.pick(picks, at);
                self.element(source, &at.moved(coordinates))
            }
            Array::Update { old, new, ref picks } => self.update(id, old, new, picks, at),
            Array::Reduce { reducer, source, axes } => self.reduce(id, reducer, source, axes, at),
            Array::Collective(collective) => self.collective(collective, at),
        };
        self.elements.entry(at.clone()).or_default().insert(id, element);
        element
    }

    /// An update that is read, and not committed: a choice between the new part and the rest.
    fn update(&mut self, id: NodeId, old: NodeId, new: NodeId, picks: &[Pick], at: &Point) -> ExprId {
        let (shape, new_shape) = (&self.node(id).shape, &self.node(new).shape);
        let (mut is_inside, mut coordinates) = (Graph::TRUE, Vec::new());
        for ((&pick, &own), &extent) in picks.iter().zip(&at.coordinates).zip(shape) {
            let test = match pick {
                Pick::Along { axis, start, .. } if start == array_ir::Graph::ZERO && new_shape[axis] == extent => {
                    coordinates.push(own);
                    continue;
                }
                Pick::Along { axis, start, .. } => {
                    // Before the slice the index wraps round to a huge one, so one comparison tests both ends.
                    let offset = self.out.graph.calculate(Prim::Sub, own.affine.offset, self.host.get(start));
                    let moved = Coordinate { affine: Affine { offset, ..own.affine }, ..own };
                    let index = self.index(moved);
                    let guard = self.out.graph.calculate(Prim::Lt, index, self.host.get(new_shape[axis]));
                    coordinates.push(Coordinate { guard, ..moved });
                    guard
                }
                Pick::At { index, .. } => {
                    let (own, replaced) = (self.index(own), self.scalar(index));
                    self.out.graph.calculate(Prim::Eq, own, replaced)
                }
            };
            is_inside = self.out.graph.calculate(Prim::And, is_inside, test);
        }
        let operands = vec![is_inside, self.element(new, &at.moved(coordinates)), self.element(old, at)];
        self.out.graph.pure(Op::Map(Elementwise::Select, operands), self.node(id).ty)
    }

    /// A coordinate as a number.
    fn index(&mut self, coordinate: Coordinate) -> ExprId {
        self.position(&[Graph::ONE], &[coordinate])
    }

    /// The row-major position of an element in an array of `shape`, whose first extent does not matter.
    fn position(&mut self, shape: &[ExprId], coordinates: &[Coordinate]) -> ExprId {
        match *coordinates {
            [Coordinate { affine: Affine { term: Term::Zero, offset, .. }, .. }] => offset,
            [Coordinate { affine: Affine { scale, offset, .. }, computed: Some(index), .. }] => {
                let scaled = self.out.graph.calculate(Prim::Mul, index, scale);
                self.out.graph.calculate(Prim::Add, scaled, offset)
            }
            _ => self.load_position(shape, coordinates),
        }
    }

    /// An element of a reduction, as a fold over new sweeps, or else as a load if the reduction is better stored.
    fn reduce(&mut self, id: NodeId, reducer: Reducer, source: NodeId, axes: Axes, at: &Point) -> ExprId {
        // The fold will stand in the outermost sweep that has all its indices. It runs once for each element of the
        // sweeps round it, so if it does not vary along every one of their axes, it repeats its work. It may do so too
        // if it is gathered, since indices can be equal.
        let graph = &self.out.graph;
        let indices: IndexSet = at.coordinates.iter().map(|it| it.indices(graph)).collect();
        let depth = indices.depth();
        let axes_round: usize = at.nest[..depth].iter().map(|&space| graph.spaces[space].len()).sum();
        let is_gathered = at.coordinates.iter().any(|it| it.computed.is_some() && it.indices(graph).depth() > 0);
        let may_store = self.sizes.may_store(&self.node(id).shape);
        if (indices.axes() < axes_round || is_gathered) && may_store || depth >= IndexSet::MAX_DEPTH {
            return self.stored(id, at);
        }

        let (shape, mut outer) = (&self.node(source).shape, at.coordinates.iter().copied());
        let coordinate = |axis: usize| match axes.contains(axis) {
            true => Coordinate::fixed(Graph::ZERO),
            false => outer.next().expect("there is one for each axis that is left"),
        };
        let coordinates = (0..shape.len()).map(coordinate).collect();
        let mut inner = Point { region: at.region, nest: at.nest[..depth].to_vec(), coordinates };
        if depth == 0 {
            self.open_outermost(&mut inner, source, shape, axes)
        } else {
            self.open(&mut inner, shape, axes)
        }
        let value = self.element(source, &inner);
        let position = reducer.finds_position().then(|| {
            let (extents, coordinates): (Vec<_>, Vec<_>) =
                axes.iter().map(|axis| (self.host.get(shape[axis]), inner.coordinates[axis])).unzip();
            self.position(&extents, &coordinates)
        });
        let (space, columns) = (inner.nest[depth], inner.nest.get(depth + 1).copied());
        let op = Op::Fold(Fold { reducer, value, position, depth, space, columns });
        let fold = self.out.graph.add(Expr { op, ty: self.node(id).ty, region: at.region });
        if depth == 0 {
            self.add_scalar_task(fold, Task { region: at.region, nest: inner.nest, work: Work::Total(fold) });
        } else if may_store {
            self.out.origins.insert(fold, id);
        }
        fold
    }

    /// An element of a collective, in the task that stores it.
    fn collective(&mut self, collective: array_ir::Collective, at: &Point) -> ExprId {
        let (array_ir::Collective::CumSum { values } | array_ir::Collective::SegmentSum { values, .. }) = collective;
        let mut inner = at.clone();
        self.open(&mut inner, &self.node(values).shape, Axes::only(0));
        let (value, space) = (self.element(values, &inner), inner.nest[1]);
        let kind = match collective {
            array_ir::Collective::CumSum { .. } => CollectiveKind::Prefix,
            array_ir::Collective::SegmentSum { offsets, .. } => {
                CollectiveKind::Segment { offsets: self.in_memory(offsets, at) }
            }
        };
        let op = Op::Collective(Collective { kind, value, space });
        self.out.graph.add(Expr { op, ty: self.node(values).ty, region: at.region })
    }

    /// A subscript that runs over all of `vector`, for a kernel that must search it. It is stored if it is computed.
    fn in_memory(&mut self, vector: NodeId, at: &Point) -> SubscriptId {
        let mut all = Point { nest: Vec::new(), ..at.clone() };
        self.open(&mut all, &self.node(vector).shape, Axes::only(0));
        let element = self.element(vector, &all);
        let graph = &self.out.graph;
        let is_plain = graph[element].op.as_load().is_some_and(|load| graph.is_memory(load.subscript));
        let load = if is_plain && graph.operands(element).is_empty() { element } else { self.stored(vector, &all) };
        self.out.graph.load(load).subscript
    }
}
