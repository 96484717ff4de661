//! What an element of each operation is, as a scalar expression.

use super::Lowering;
use super::point::{Coordinate, Point};
use super::repeats::Storing;
use super::timeline::Clash;
use crate::array_ir::{self, Axes, NodeId, Op as Array, Pick};
use crate::dag::find_or_push;
use crate::loop_ir::{
    Affine, Collective, CollectiveKind, Expr, ExprId, Fold, Graph, IndexSet, Label, Op, Origin, Oversize,
};
use crate::loop_ir::{SpaceId, SubscriptId, Work};
use crate::ops::{Elementwise, Prim, Reducer};
use crate::passes::Policy;
use crate::types::Ty;

/// An element, and whether it reads something that is no longer there.
#[derive(Clone, Copy)]
pub struct Element {
    pub id: ExprId,
    pub clash: Option<Clash>,
}

impl From<ExprId> for Element {
    fn from(id: ExprId) -> Element {
        Element { id, clash: None }
    }
}

/// A node whose element is being put together from those of its operands.
pub struct User {
    id: NodeId,
    /// The earliest of its operands' clashes.
    clash: Option<Clash>,
}

impl User {
    pub fn new(id: NodeId) -> User {
        User { id, clash: None }
    }
}

impl Lowering<'_> {
    /// A value of rank 0. It is computed once, as early as it can be.
    pub(super) fn scalar(&mut self, id: NodeId) -> ExprId {
        if self.program.graph.on_host(id) {
            return self.host.get(id);
        }
        self.inlined(id, &Point::scalar(self.time(id))).id
    }

    /// The element of `id` at `at`.
    pub(super) fn element(&mut self, id: NodeId, at: &Point) -> Element {
        let node = self.node(id);
        if node.shape.is_empty() {
            return self.scalar(id).into();
        }
        if let Some(loaded) = self.load_from_home(id, at) {
            return loaded;
        }
        let is_stored = self.program.stored.contains(&id) || matches!(node.op, Array::Collective(_));
        let storing = match is_stored || !self.costs.is_cheap(id) && self.scratch_of(id, at.time).is_some() {
            true if self.is_optional(id) => Some(Storing::WithinBudget(Oversize { repeats: None })),
            true => Some(Storing::Freely),
            false => self.is_better_stored(id, at),
        };
        match storing {
            Some(storing) => self.stored(id, at, storing).into(),
            None => self.inlined(id, at),
        }
    }

    /// Whether `id` is larger than any array, and stored only so as not to be computed again.
    fn is_optional(&self, id: NodeId) -> bool {
        self.policy == Policy::Generous && !self.sizes.may_store(&self.node(id).shape)
    }

    /// The element of an operand. If it clashes, then either the operand is stored in time, or that is left to `user`.
    pub(super) fn operand(&mut self, user: &mut User, id: NodeId, at: &Point) -> ExprId {
        let element = self.element(id, at);
        let Some(clash) = element.clash else { return element.id };
        let graph = &self.program.graph;
        let is_as_good = self.time(user.id) <= clash.until && graph.real_rank(user.id) <= graph.real_rank(id);
        // A task's own node has nobody to leave it to.
        if !is_as_good || graph.real_rank(id) < clash.rank || graph.rank(user.id) == 0 {
            return self.stored(id, at, Storing::Freely);
        }
        user.clash = [user.clash, Some(clash)].into_iter().flatten().min_by_key(|clash| clash.until);
        element.id
    }

    /// The element of `id` at `at`, computed from its operands even if `id` is in memory.
    pub(super) fn inlined(&mut self, id: NodeId, at: &Point) -> Element {
        if let Some(&known) = self.elements.get(at).and_then(|elements| elements.get(&id)) {
            return known;
        }
        let (node, user) = (self.node(id), &mut User::new(id));
        let element = match node.op {
            Array::Literal(_) | Array::Unit | Array::Input(_) | Array::Extent { .. } => self.host.get(id),
            Array::Map(operation, ref operands) => {
                let operands = operands.iter().map(|&operand| self.operand(user, operand, at)).collect();
                self.out.graph.pure(Op::Map(operation, operands), node.ty)
            }
            Array::State(storage) => match self.registers.get(&storage) {
                Some(&variable) => self.read(variable, node.region),
                None => return self.load_from_home(id, at).expect("a state is in its storage"),
            },
            Array::Counter { value, .. } => self.scalar(value),
            Array::Position => self.index(at.coordinates[0]),
            Array::View { source, ref picks } => {
                let coordinates = self.pick(user, picks, at);
                self.operand(user, source, &at.moved(coordinates))
            }
            Array::Update { old, new, ref picks } => self.update(user, old, new, picks, at),
            Array::Reduce { reducer, source, axes } => self.reduce(user, reducer, source, axes, at),
            Array::Collective(collective) => self.collective(user, collective, at),
        };
        let is_costly = matches!(node.op, Array::Map(Elementwise::Apply(prim), _) if prim.is_costly());
        let is_named = matches!(node.op, Array::Map(..)) && self.program.names.contains_key(&id);
        let is_notable = is_costly || is_named || matches!(node.op, Array::Reduce { .. });
        if is_notable && !at.coordinates.is_empty() {
            let fixed = at.coordinates.iter().map(Coordinate::as_fixed).collect();
            self.out.graph.labels.entry(element).or_insert_with(|| Label {
                node: id,
                noun: self.program.noun(id),
                fixed,
            });
        }
        let element = Element { id: element, clash: user.clash };
        self.elements.entry(at.clone()).or_default().insert(id, element);
        element
    }

    /// A lazy update: a choice between the new part and the rest.
    fn update(&mut self, user: &mut User, old: NodeId, new: NodeId, picks: &[Pick], at: &Point) -> ExprId {
        let (shape, new_shape) = (&self.node(user.id).shape, &self.node(new).shape);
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
                Pick::At { index, .. } => match (self.index(own), self.scalar(index)) {
                    (own, replaced) if own == replaced => continue,
                    (own, replaced) => self.out.graph.calculate(Prim::Eq, own, replaced),
                },
            };
            is_inside = self.out.graph.calculate(Prim::And, is_inside, test);
        }
        let inside = self.operand(user, new, &at.moved(coordinates));
        if is_inside == Graph::TRUE {
            return inside;
        }
        let operands = vec![is_inside, inside, self.operand(user, old, at)];
        self.out.graph.pure(Op::Map(Elementwise::Select, operands), self.node(new).ty)
    }

    /// A coordinate as a number.
    fn index(&mut self, coordinate: Coordinate) -> ExprId {
        self.position(&[Graph::ONE], &[coordinate])
    }

    /// The row-major position of an element in an array of `shape`, whose first extent does not matter.
    fn position(&mut self, shape: &[ExprId], coordinates: &[Coordinate]) -> ExprId {
        match *coordinates {
            [Coordinate { affine: Affine { term: None, offset, .. }, computed, .. }] => {
                self.out.graph.calculate(Prim::Add, computed.unwrap_or(Graph::ZERO), offset)
            }
            _ => self.load_position(shape, coordinates),
        }
    }

    /// An element of a reduction, as a fold over new sweeps. It stands in the outermost sweep that has all its indices.
    fn reduce(&mut self, user: &mut User, reducer: Reducer, source: NodeId, axes: Axes, at: &Point) -> ExprId {
        let depth = at.coordinates.iter().map(|it| it.indices(&self.out.graph)).collect::<IndexSet>().depth();
        let (shape, mut outer) = (&self.node(source).shape, at.coordinates.iter().copied());
        let coordinate = |axis: usize| match axes.contains(axis) {
            true => Coordinate::fixed(Graph::ZERO),
            false => outer.next().expect("there is one for each axis that is left"),
        };
        let mut inner =
            Point { nest: at.nest[..depth].to_vec(), ..at.moved((0..shape.len()).map(coordinate).collect()) };
        if depth == 0 {
            inner.is_in_collective = false;
            self.open_outermost(&mut inner, self.rows.of_operand(source, &self.costs), shape, axes)
        } else {
            self.open(&mut inner, shape, axes)
        }
        let value = self.operand(user, source, &inner);
        let position = reducer.finds_position().then(|| {
            let (extents, coordinates): (Vec<_>, Vec<_>) =
                axes.iter().map(|axis| (self.host.get(shape[axis]), inner.coordinates[axis])).unzip();
            self.position(&extents, &coordinates)
        });

        let fixed = at.coordinates.iter().map(|it| it.as_fixed()).collect();
        let origin = Origin { node: user.id, fixed, condition: self.condition(user.id) };
        let origin = find_or_push(&mut self.out.graph.origins, origin);
        let (space, columns) = (inner.nest[depth], inner.nest.get(depth + 1).copied());
        if depth > 1 && self.policy == Policy::Generous && self.program.swept_by_rows.contains(&at.time.region) {
            self.require_short(space);
        }
        let op = Op::Fold(Fold { reducer, value, position, depth, space, columns, origin });
        let fold = self.out.graph.add(Expr { op, ty: self.node(user.id).ty, region: at.time.region });
        if depth == 0 {
            // An element of an array may be another on each turn of a loop, although the array is the same.
            let is_scalar = at.coordinates.is_empty();
            let guard = if is_scalar { self.guard_of_task(user.id, at.time.region) } else { self.condition(user.id) };
            self.add_scalar_task(fold, &inner, guard, Work::Total(fold));
        }
        fold
    }

    /// Leaves the calls in which `space` is too long for a loop within one thread to another kernel.
    fn require_short(&mut self, space: SpaceId) {
        const LONGEST: i128 = 32;
        let graph = &mut self.out.graph;
        let count =
            graph.spaces[space].clone().into_iter().fold(Graph::ONE, |all, it| graph.calculate(Prim::Mul, all, it));
        let longest = graph.integer(LONGEST, Ty::Usize);
        let is_short = graph.calculate(Prim::Le, count, longest);
        self.out.interface.suits =
            Some(graph.calculate(Prim::And, self.out.interface.suits.unwrap_or(Graph::TRUE), is_short));
    }

    /// An element of a collective, in the task that stores it.
    fn collective(&mut self, user: &mut User, collective: array_ir::Collective, at: &Point) -> ExprId {
        let (array_ir::Collective::CumSum { values } | array_ir::Collective::SegmentSum { values, .. }) = collective;
        let mut inner = Point { is_in_collective: true, ..at.clone() };
        self.open(&mut inner, &self.node(values).shape, Axes::only(0));
        let (value, space) = (self.operand(user, values, &inner), inner.nest[1]);
        let kind = match collective {
            array_ir::Collective::CumSum { .. } => CollectiveKind::Prefix,
            array_ir::Collective::SegmentSum { offsets, .. } => {
                CollectiveKind::Segment { offsets: self.in_memory(user, offsets, at) }
            }
        };
        let op = Op::Collective(Collective { kind, value, space });
        self.out.graph.add(Expr { op, ty: self.node(values).ty, region: at.time.region })
    }

    /// A subscript that runs over all of `vector`, for a kernel that must search it. It is stored if it is computed.
    fn in_memory(&mut self, user: &mut User, vector: NodeId, at: &Point) -> SubscriptId {
        let mut all = Point { nest: Vec::new(), is_in_collective: false, ..at.clone() };
        self.open(&mut all, &self.node(vector).shape, Axes::only(0));
        let element = self.operand(user, vector, &all);
        let graph = &self.out.graph;
        let is_plain = graph[element].op.as_load().is_some_and(|load| graph.is_memory(load.subscript));
        let load = if is_plain && graph.operands(element).is_empty() {
            element
        } else {
            self.stored(vector, &all, Storing::Freely)
        };
        self.out.graph.load(load).subscript
    }
}
