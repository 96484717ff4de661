//! What an element of each operation is, as a scalar expression.

use super::Lowering;
use super::point::{Coordinate, Point};
use super::repeats::Storing;
use super::timeline::Clash;
use crate::array_ir::{self, Axes, NodeId, Op as Array, Pick};
use crate::dag::find_or_push;
use crate::loop_ir::{Affine, Expr, ExprId, Fold, Graph, IndexSet, Label, Op, Origin, Oversize, SpaceId, Work};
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
    pub id: NodeId,
    /// The earliest of its operands' clashes.
    pub clash: Option<Clash>,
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
        let is_needed = self.costs.is_never_inlined(id);
        let is_stored = is_needed || self.program.stored.contains(&id);
        let storing = match is_stored || !self.costs.is_cheap(id) && self.scratch_of(id, at.time).is_some() {
            true if (is_needed || self.policy == Policy::Generous) && !self.sizes.may_store(&node.shape) => {
                Some(Storing::Oversize(Oversize { repeats: None, is_needed }))
            }
            true => Some(Storing::Freely),
            false => self.is_better_stored(id, at),
        };
        match storing {
            Some(storing) => self.stored(id, at, storing).into(),
            None => self.inlined(id, at),
        }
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
            Array::Map(operation, ref operands) => self.map(user, operation, operands, at),
            Array::State(storage) => match self.registers.get(&storage) {
                Some(&variable) => self.read(variable, node.region),
                None => return self.load_from_home(id, at).expect("a state is in its storage"),
            },
            Array::Counter { value, .. } => self.scalar(value),
            Array::Position if node.shape.len() == 1 => self.index(&at.coordinates[0]),
            Array::Position => {
                let extents: Vec<_> = node.shape.iter().map(|&extent| self.scalar(extent)).collect();
                self.position(&extents, &at.coordinates)
            }
            Array::Blank => self.out.graph.integer(0, node.ty),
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

    /// An element of an elementwise node. A choice by a position that is a constant here is made at once.
    fn map(&mut self, user: &mut User, operation: Elementwise, operands: &[NodeId], at: &Point) -> ExprId {
        let first = self.operand(user, operands[0], at);
        if let (Elementwise::Select, Some(holds)) = (operation, self.out.graph.as_integer(first)) {
            return self.operand(user, operands[if holds != 0 { 1 } else { 2 }], at);
        }
        let operands: Vec<_> =
            [first].into_iter().chain(operands[1..].iter().map(|&it| self.operand(user, it, at))).collect();
        let (ty, graph) = (self.node(user.id).ty, &mut self.out.graph);
        match (operation, graph.as_integer(first), graph.as_integer(operands[operands.len() - 1])) {
            (Elementwise::Apply(Prim::Lt), Some(a), Some(b)) if graph[first].ty == Ty::Usize => {
                graph.integer((a < b).into(), ty)
            }
            _ => graph.pure(Op::Map(operation, operands), ty),
        }
    }

    /// A lazy update: a choice between the new part and the rest.
    fn update(&mut self, user: &mut User, old: NodeId, new: NodeId, picks: &[Pick], at: &Point) -> ExprId {
        let (shape, new_shape) = (&self.node(user.id).shape, &self.node(new).shape);
        let (mut is_inside, mut coordinates) = (Graph::TRUE, Vec::new());
        for ((&pick, own), &extent) in picks.iter().zip(&at.coordinates).zip(shape) {
            let test = match pick {
                Pick::Along { axis, start, .. } if start == array_ir::Graph::ZERO && new_shape[axis] == extent => {
                    coordinates.push(own.clone());
                    continue;
                }
                Pick::Along { axis, start, .. } => {
                    // Before the slice the index wraps round to a huge one, so one comparison tests both ends.
                    let (start, length) = (self.scalar(start), self.scalar(new_shape[axis]));
                    let back = self.out.graph.calculate(Prim::Sub, Graph::ZERO, start);
                    let moved = self.shifted(own.clone(), back);
                    let index = self.index(&moved);
                    let guard = self.out.graph.calculate(Prim::Lt, index, length);
                    coordinates.push(Coordinate { guard, ..moved });
                    guard
                }
                Pick::Sum { .. } => unreachable!("no update has one"),
                Pick::At { index, .. } => match (self.index(own), self.scalar(index)) {
                    (own, replaced) if own == replaced => continue,
                    (own, replaced) => self.out.graph.calculate(Prim::Eq, own, replaced),
                },
            };
            is_inside = self.out.graph.calculate(Prim::And, is_inside, test);
        }
        let inside = self.operand(user, new, &at.moved(coordinates));
        if is_inside == Graph::TRUE || self.node(old).op == Array::Blank {
            return inside;
        }
        let operands = vec![is_inside, inside, self.operand(user, old, at)];
        self.out.graph.pure(Op::Map(Elementwise::Select, operands), self.node(new).ty)
    }

    /// A coordinate as a number.
    pub(super) fn index(&mut self, coordinate: &Coordinate) -> ExprId {
        self.position(&[Graph::ONE], std::slice::from_ref(coordinate))
    }

    /// The row-major position of an element in an array of `shape`, whose first extent does not matter.
    fn position(&mut self, shape: &[ExprId], coordinates: &[Coordinate]) -> ExprId {
        let graph = &mut self.out.graph;
        let varies = |graph: &Graph, it: &Coordinate| it.computed.is_some_and(|computed| graph.depth(computed) > 0);
        match coordinates {
            [only] if only.affine.is_still() => {
                graph.calculate(Prim::Add, only.computed.unwrap_or(Graph::ZERO), only.affine.offset)
            }
            // Positions are addresses, which only a scalar can move.
            [only] if varies(graph, only) => {
                let steady = Coordinate {
                    affine: Affine { is_computed: false, ..only.affine.clone() },
                    computed: None,
                    ..only.clone()
                };
                let steady = self.index(&steady);
                self.out.graph.calculate(Prim::Add, steady, only.computed.expect("it varies"))
            }
            // A load that no sweep moves would need a task of its own, so a single position is worked out below.
            _ if shape[1..].iter().all(|&extent| graph.on_host(extent))
                && !coordinates.iter().all(|it| it.affine.is_still())
                && !coordinates.iter().any(|it| varies(graph, it)) =>
            {
                let capacities: Vec<_> = shape.iter().map(|&extent| graph.capacity(extent)).collect();
                self.load_position(&capacities, coordinates)
            }
            _ => shape.iter().zip(coordinates).fold(Graph::ZERO, |before, (&extent, coordinate)| {
                let (before, index) = (self.out.graph.calculate(Prim::Mul, before, extent), self.index(coordinate));
                self.out.graph.calculate(Prim::Add, before, index)
            }),
        }
    }

    /// An element of a reduction, as a fold over new sweeps. It stands in the outermost sweep that has all its indices.
    fn reduce(&mut self, user: &mut User, reducer: Reducer, source: NodeId, axes: Axes, at: &Point) -> ExprId {
        let depth = at.coordinates.iter().map(|it| it.indices(&self.out.graph)).collect::<IndexSet>().depth();
        let (shape, mut outer) = (&self.node(source).shape, at.coordinates.iter().cloned());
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
                axes.iter().map(|axis| (self.scalar(shape[axis]), inner.coordinates[axis].clone())).unzip();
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
        let count = graph.spaces[space]
            .clone()
            .into_iter()
            .fold(Graph::ONE, |all, it| graph.calculate(Prim::Mul, all, graph.capacity(it)));
        let longest = graph.integer(LONGEST, Ty::Usize);
        let is_short = graph.calculate(Prim::Le, count, longest);
        self.out.interface.suits =
            Some(graph.calculate(Prim::And, self.out.interface.suits.unwrap_or(Graph::TRUE), is_short));
    }
}
