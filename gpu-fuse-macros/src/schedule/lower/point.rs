//! The index at which an array is evaluated, and how sweeps and views make one.

use super::Lowering;
use crate::array_ir::{self, Axes, NodeId, Pick, RegionId};
use crate::dag::find_or_push;
use crate::loop_ir::{Affine, ExprId, Graph, IndexSet, LoopIndex, SpaceId, Term};
use crate::ops::Prim;

/// Where an array is evaluated: in which region, within which sweeps, and at which index.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Point {
    pub region: RegionId,
    /// The spaces of the open sweeps, outermost first.
    pub nest: Vec<SpaceId>,
    /// One for each axis of the array.
    pub coordinates: Vec<Coordinate>,
}

/// The index along one axis.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Coordinate {
    pub affine: Affine,
    /// The value of its term, if that is computed.
    pub computed: Option<ExprId>,
    /// Whether it is in range. This speaks for its own axis alone, so a broadcast that drops the axis drops it too.
    pub guard: ExprId,
}

impl Coordinate {
    fn new(term: Term, scale: ExprId, offset: ExprId) -> Coordinate {
        Coordinate { affine: Affine { term, scale, offset }, computed: None, guard: Graph::TRUE }
    }

    /// An index that the host knows.
    pub fn fixed(offset: ExprId) -> Coordinate {
        Coordinate::new(Term::Zero, Graph::ZERO, offset)
    }

    pub fn computed(index: ExprId) -> Coordinate {
        Coordinate { computed: Some(index), ..Coordinate::new(Term::Computed, Graph::ONE, Graph::ZERO) }
    }

    /// The loop indices that it varies with.
    pub fn indices(&self, graph: &Graph) -> IndexSet {
        let values = self.computed.into_iter().chain([self.guard]).map(|id| graph.indices(id));
        values.chain(self.affine.loop_index().map(IndexSet::from)).collect()
    }
}

impl Point {
    /// The same region and sweeps, at another index.
    pub fn moved(&self, coordinates: Vec<Coordinate>) -> Point {
        Point { region: self.region, nest: self.nest.clone(), coordinates }
    }
}

impl Lowering<'_> {
    /// The point that runs over all of an array of `shape`, in new sweeps that suit the elements of `id`.
    pub(super) fn everywhere(&mut self, id: NodeId, shape: &[NodeId], region: RegionId) -> Point {
        let mut at = Point { region, nest: Vec::new(), coordinates: vec![Coordinate::fixed(Graph::ZERO); shape.len()] };
        self.open_outermost(&mut at, id, shape, Axes::all(shape.len()));
        at
    }

    /// Opens the sweeps of a task over the `axes` of `shape`: rows and then columns if `id` asks for that, or else one.
    pub(super) fn open_outermost(&mut self, at: &mut Point, id: NodeId, shape: &[NodeId], axes: Axes) {
        let rows = self.rows.choose(id, shape, axes);
        for axes in [rows, axes.without(rows)].into_iter().filter(|axes| !axes.is_empty()) {
            self.open(at, shape, axes);
        }
    }

    /// Opens a sweep over the `axes` of `shape`, and points those axes of `at` along it.
    pub(super) fn open(&mut self, at: &mut Point, shape: &[NodeId], axes: Axes) {
        // An axis that broadcasts has one element and needs no loop, but a sweep must have some axis.
        let real: Axes = axes.iter().filter(|&axis| shape[axis] != array_ir::Graph::UNIT).collect();
        let swept = if real.is_empty() { axes } else { real };
        let extents = swept.iter().map(|axis| self.host.get(shape[axis])).collect();
        let (depth, space) = (at.nest.len(), find_or_push(&mut self.out.graph.spaces, extents));
        for (own, axis) in swept.iter().enumerate() {
            let term = Term::Loop(LoopIndex { depth, space, axis: own });
            at.coordinates[axis] = Coordinate::new(term, Graph::ONE, Graph::ZERO);
        }
        at.nest.push(space);
    }

    /// The index into a view's source that the view's element `at` comes from.
    pub(super) fn pick(&mut self, picks: &[Pick], at: &Point) -> Vec<Coordinate> {
        let coordinate = |pick: &Pick| match *pick {
            Pick::Along { axis, start, step, .. } => {
                let (own, [start, step]) = (at.coordinates[axis], [start, step].map(|id| self.host.get(id)));
                let graph = &mut self.out.graph;
                let [scale, moved] =
                    [own.affine.scale, own.affine.offset].map(|id| graph.calculate(Prim::Mul, id, step));
                let offset = graph.calculate(Prim::Add, start, moved);
                Coordinate { affine: Affine { scale, offset, ..own.affine }, ..own }
            }
            Pick::At { index, in_range } => {
                let (index, in_range) = (self.element(index, at), self.element(in_range, at));
                // An index that needs no check of its own, as a roll's does not, is in range only where `at` is.
                let guard = if in_range == Graph::TRUE { self.guard(&at.coordinates) } else { in_range };
                let is_fixed = self.out.graph.on_host(index);
                Coordinate { guard, ..if is_fixed { Coordinate::fixed(index) } else { Coordinate::computed(index) } }
            }
        };
        picks.iter().map(coordinate).collect()
    }

    /// Whether all the coordinates are in range.
    pub(super) fn guard(&mut self, coordinates: &[Coordinate]) -> ExprId {
        coordinates.iter().fold(Graph::TRUE, |all, it| self.out.graph.calculate(Prim::And, all, it.guard))
    }
}
