//! The index at which an array is evaluated, and how sweeps and views make one.

use super::Lowering;
use super::elements::User;
use super::rows::Offers;
use super::timeline::Time;
use crate::array_ir::{self, Axes, NodeId, Pick};
use crate::dag::find_or_push;
use crate::loop_ir::{Affine, ExprId, Graph, IndexSet, LoopIndex, SpaceId};
use crate::ops::Prim;
use crate::types::Ty;

/// Where an array is evaluated: when, within which sweeps, and at which index.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Point {
    pub time: Time,
    /// It is evaluated for the write that happens at that time.
    pub is_writing: bool,
    /// The spaces of the open sweeps, outermost first.
    pub nest: Vec<SpaceId>,
    /// The outermost is that of a collective's results, which share its values and do not each compute them.
    pub is_in_collective: bool,
    /// One for each axis of the array.
    pub coordinates: Vec<Coordinate>,
}

/// The index along one axis.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Coordinate {
    pub affine: Affine,
    /// The part of it that the kernel computes.
    pub computed: Option<ExprId>,
    /// Whether it is in range. This speaks for its own axis alone, so a broadcast that drops the axis drops it too.
    pub guard: ExprId,
    /// It runs along windows that overlap.
    pub is_windowed: bool,
}

impl From<Affine> for Coordinate {
    fn from(affine: Affine) -> Coordinate {
        Coordinate { affine, computed: None, guard: Graph::TRUE, is_windowed: false }
    }
}

impl Coordinate {
    /// An index that the host knows.
    pub fn fixed(offset: ExprId) -> Coordinate {
        Affine::fixed(offset).into()
    }

    pub fn at(index: ExprId, graph: &Graph) -> Coordinate {
        if graph.on_host(index) { Coordinate::fixed(index) } else { Coordinate::fixed(Graph::ZERO).plus(Some(index)) }
    }

    /// The same with `computed` for its computed part.
    fn plus(self, computed: Option<ExprId>) -> Coordinate {
        Coordinate { affine: Affine { is_computed: computed.is_some(), ..self.affine }, computed, ..self }
    }

    /// The index, if the host knows it.
    pub fn as_fixed(&self) -> Option<ExprId> {
        (self.affine.is_still() && self.computed.is_none()).then_some(self.affine.offset)
    }

    /// Whether it may be the same for several elements of a sweep, although it varies within that.
    pub fn is_gathered(&self, graph: &Graph) -> bool {
        let is_looked_up = |index: ExprId| graph.depth(index) > 0 && graph[index].op.as_prim() != Some(Prim::Wrap);
        self.computed.is_some_and(is_looked_up) || self.is_windowed
    }

    /// The loop indices that it varies with.
    pub fn indices(&self, graph: &Graph) -> IndexSet {
        let values = self.computed.into_iter().chain([self.guard]).map(|id| graph.indices(id));
        values.chain(self.affine.terms.iter().map(|term| term.index.into())).collect()
    }
}

impl Point {
    pub fn scalar(time: Time) -> Point {
        Point { time, is_writing: false, nest: Vec::new(), is_in_collective: false, coordinates: Vec::new() }
    }

    /// The same time and sweeps, at another index.
    pub fn moved(&self, coordinates: Vec<Coordinate>) -> Point {
        Point { nest: self.nest.clone(), coordinates, ..*self }
    }
}

impl Lowering<'_> {
    /// The points that together run over all of an array of `shape`, in new sweeps that suit the elements of `id`.
    /// There is one, unless small axes are unrolled.
    pub(super) fn everywhere(&mut self, id: NodeId, shape: &[NodeId], time: Time) -> Vec<Point> {
        let unrolled = self.rows.unrolled(id, shape, self.program, time.region);
        let mut at = Point { coordinates: vec![Coordinate::fixed(Graph::ZERO); shape.len()], ..Point::scalar(time) };
        let swept = Axes::all(shape.len()).without(unrolled.iter().map(|&(axis, _)| axis).collect());
        self.open_outermost(&mut at, self.rows.of_node(id), shape, swept);
        unrolled.into_iter().fold(vec![at], |points, (axis, length)| {
            let pairs = points.into_iter().flat_map(|at| (0..length).map(move |index| (at.clone(), index)));
            let fix = |(mut at, index): (Point, usize)| {
                at.coordinates[axis] = Coordinate::fixed(self.out.graph.integer(index as i128, Ty::Usize));
                at
            };
            pairs.map(fix).collect()
        })
    }

    /// Opens the sweeps of a task over the `axes` of `shape`: rows and then columns if some are on offer, or else one.
    pub(super) fn open_outermost(&mut self, at: &mut Point, offers: Offers, shape: &[NodeId], axes: Axes) {
        let mut rows = offers.choose(shape, axes);
        if self.program.swept_by_rows.contains(&at.time.region) {
            let real =
                if rows.is_empty() { axes } else { rows }.iter().filter(|&axis| shape[axis] != array_ir::Graph::UNIT);
            rows = real.take(1).collect();
        }
        for axes in [rows, axes.without(rows)].into_iter().filter(|axes| !axes.is_empty()) {
            self.open(at, shape, axes);
        }
    }

    /// Opens a sweep over the `axes` of `shape`, and points those axes of `at` along it.
    pub(super) fn open(&mut self, at: &mut Point, shape: &[NodeId], axes: Axes) {
        // An axis that broadcasts has one element and needs no loop, but a sweep must have some axis.
        let real: Axes = axes.iter().filter(|&axis| shape[axis] != array_ir::Graph::UNIT).collect();
        let swept = if real.is_empty() { axes } else { real };
        let extents = swept.iter().map(|axis| self.scalar(shape[axis])).collect();
        let (depth, space) = (at.nest.len(), find_or_push(&mut self.out.graph.spaces, extents));
        for (own, axis) in swept.iter().enumerate() {
            at.coordinates[axis] = Affine::along(LoopIndex { depth, space, axis: own }).into();
        }
        at.nest.push(space);
    }

    /// The index into a view's source that the view's element `at` comes from.
    pub(super) fn pick(&mut self, user: &mut User, picks: &[Pick], at: &Point) -> Vec<Coordinate> {
        let coordinate = |pick: &Pick| match *pick {
            Pick::Along { axis, start, step, in_range, .. } => {
                let (start, in_range) = (self.scalar(start), self.scalar(in_range));
                let scaled = self.scaled(at.coordinates[axis].clone(), self.host.get(step));
                let guard = self.out.graph.calculate(Prim::And, scaled.guard, in_range);
                self.shifted(Coordinate { guard, ..scaled }, start)
            }
            Pick::Sum { steps, may_repeat } => {
                let sum = pick.followed().iter().fold(Coordinate::fixed(Graph::ZERO), |sum, axis| {
                    let scaled = self.scaled(at.coordinates[axis].clone(), self.host.get(steps[axis]));
                    self.added(sum, scaled)
                });
                Coordinate { is_windowed: sum.is_windowed || may_repeat && sum.affine.terms.len() > 1, ..sum }
            }
            Pick::At { index, in_range } => {
                // An array of indices that is not checked one by one, as a roll's is not, is in range only where `at` is.
                let is_covered = self.program.graph.rank(index) == self.program.graph.rank(in_range);
                let outer = if is_covered { Graph::TRUE } else { self.guard(&at.coordinates) };
                let (index, in_range) = (self.operand(user, index, at), self.operand(user, in_range, at));
                let guard = self.out.graph.calculate(Prim::And, outer, in_range);
                Coordinate { guard, ..self.as_affine(index).unwrap_or(Coordinate::at(index, &self.out.graph)) }
            }
        };
        picks.iter().map(coordinate).collect()
    }

    /// An index that is a multiple of a loop's, plus something that the loop does not change, as in `x[arange(n) + k]`.
    /// Its elements are then a slice, and need no gather.
    fn as_affine(&mut self, index: ExprId) -> Option<Coordinate> {
        let graph = &self.out.graph;
        if let Some(load) = graph[index].op.as_load().filter(|load| !graph.is_memory(load.subscript)) {
            let [affine] = &graph.subscripts[load.subscript].indices[..] else { return None };
            return Some(Coordinate { computed: load.computed.first().copied(), ..affine.clone().into() });
        }
        let (prim, &[a, b]) = (graph[index].op.as_prim()?, graph.operands(index)) else { return None };
        let (inner, outer) = if graph.depth(a) < graph.depth(b) && prim != Prim::Sub { (b, a) } else { (a, b) };
        let fits = [Prim::Add, Prim::Sub].contains(&prim) || prim == Prim::Mul && graph.on_host(outer);
        if !fits || graph.depth(outer) >= graph.depth(inner) {
            return None;
        }
        let coordinate = self.as_affine(inner)?;
        let outer = if prim == Prim::Sub { self.out.graph.calculate(Prim::Sub, Graph::ZERO, outer) } else { outer };
        Some(if prim == Prim::Mul { self.scaled(coordinate, outer) } else { self.shifted(coordinate, outer) })
    }

    fn scaled(&mut self, mut own: Coordinate, by: ExprId) -> Coordinate {
        let scales = own.affine.terms.iter_mut().map(|term| &mut term.scale);
        for part in scales.chain([&mut own.affine.offset]).chain(&mut own.computed) {
            *part = self.out.graph.calculate(Prim::Mul, *part, by);
        }
        own
    }

    pub(super) fn shifted(&mut self, mut own: Coordinate, by: ExprId) -> Coordinate {
        let graph = &mut self.out.graph;
        if graph.on_host(by) {
            own.affine.offset = graph.calculate(Prim::Add, by, own.affine.offset);
            return own;
        }
        let computed = graph.calculate(Prim::Add, own.computed.unwrap_or(Graph::ZERO), by);
        own.plus(Some(computed))
    }

    fn added(&mut self, mut own: Coordinate, other: Coordinate) -> Coordinate {
        own.affine.terms.extend(other.affine.terms);
        own.guard = self.out.graph.calculate(Prim::And, own.guard, other.guard);
        own.is_windowed |= other.is_windowed;
        other.computed.into_iter().chain([other.affine.offset]).fold(own, |own, by| self.shifted(own, by))
    }

    /// Whether all the coordinates are in range.
    pub(super) fn guard(&mut self, coordinates: &[Coordinate]) -> ExprId {
        coordinates.iter().fold(Graph::TRUE, |all, it| self.out.graph.calculate(Prim::And, all, it.guard))
    }
}
