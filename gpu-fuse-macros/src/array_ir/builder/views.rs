//! The operations that make or move elements without computing.

use super::Builder;
use crate::array_ir::{Axes, Collective, Graph, NodeId, Op, Pick};
use crate::contract::{MAX_RANK, Problem};
use crate::ops::{Prim, Reducer};
use crate::types::Ty;

impl Builder {
    pub fn view(&mut self, source: NodeId, shape: Vec<NodeId>, picks: Vec<Pick>) -> NodeId {
        let poison = self.poison_through(source, |this, poison| this.view(poison, shape.clone(), picks.clone()));
        let id = self.node(Op::View { source, picks }, self.ty(source), shape);
        self.add_poison(id, poison);
        id
    }

    /// A view that has `shape`, and leaves every axis but one as it is.
    pub fn view_along(&mut self, x: NodeId, shape: Vec<NodeId>, axis: usize, pick: Pick) -> NodeId {
        let picks = (0..shape.len()).map(|own| if own == axis { pick } else { Pick::whole(own) }).collect();
        self.view(x, shape, picks)
    }

    /// An integer host value as an extent, or one that is an extent already. The host refuses a negative one.
    pub fn extent(&mut self, given: NodeId) -> NodeId {
        let extent = self.host_index(given);
        if extent != given {
            let zero = self.zero_like(given);
            let fails = self.unchecked(Prim::Lt, &[given, zero]);
            self.check(fails, Problem::InvalidArgument, "an extent is {}; it cannot be negative".into(), &[extent]);
        }
        extent
    }

    pub fn arange(&mut self, extent: NodeId) -> NodeId {
        self.node(Op::Position, Ty::Usize, vec![extent])
    }

    /// Adds an axis that broadcasts, before `axis`.
    pub fn insert_axis(&mut self, x: NodeId, axis: usize) -> NodeId {
        let mut shape = self.shape(x);
        let picks = (0..shape.len()).map(|own| Pick::whole(own + usize::from(own >= axis))).collect();
        shape.insert(axis, Graph::UNIT);
        self.view(x, shape, picks)
    }

    /// Axis `k` of the result is `axes[k]` of `x`.
    pub fn permute(&mut self, x: NodeId, axes: &[usize]) -> NodeId {
        let mut picks = vec![Pick::FIRST; axes.len()];
        axes.iter().enumerate().for_each(|(new, &old)| picks[old] = Pick::whole(new));
        self.view(x, axes.iter().map(|&old| self.graph()[x].shape[old]).collect(), picks)
    }

    pub fn diagonal(&mut self, matrix: NodeId) -> NodeId {
        let shape = self.shape(matrix);
        let extent = self.derive_extent(&shape, |ir, shape| ir.calculate(Prim::Min, shape[0], shape[1]));
        // The diagonal of a product needs none of its other elements.
        if let Op::Collective(Collective::Product { a, b }) = self.graph()[matrix].op {
            let shape = vec![extent, self.graph()[a].shape[1]];
            let factors =
                [(a, [0, 1]), (b, [1, 0])].map(|(id, axes)| self.view(id, shape.clone(), axes.map(Pick::whole).into()));
            let products = self.unchecked(Prim::Mul, &factors);
            return self.reduce(Reducer::Sum, products, Axes::only(1));
        }
        self.view(matrix, vec![extent], vec![Pick::whole(0); 2])
    }

    pub fn flip(&mut self, x: NodeId, axis: usize) -> NodeId {
        let shape = self.shape(x);
        let [last, minus_one] = [shape[axis], Graph::ZERO].map(|from| self.calculate(Prim::Sub, from, Graph::ONE));
        self.view_along(x, shape, axis, Pick::slice(axis, last, minus_one))
    }

    /// Every `given`th element along `axis`. The step is an integer host value.
    pub fn step(&mut self, x: NodeId, axis: usize, given: NodeId) -> NodeId {
        let (step, zero) = (self.host_index(given), self.zero_like(given));
        let fails = self.unchecked(Prim::Le, &[given, zero]);
        let message = "the step of `step_axis` is {}; it must be at least 1";
        self.check(fails, Problem::InvalidArgument, message.into(), &[step]);

        // The extent is divided by the step and rounded up, in a way that cannot overflow.
        let mut shape = self.shape(x);
        shape[axis] = self.derive_extent(&[shape[axis]], |ir, all| {
            let [whole, rest] = [Prim::Div, Prim::Rem].map(|prim| ir.unchecked(prim, &[all[0], step]));
            let partial = ir.unchecked(Prim::Min, &[rest, Graph::ONE]);
            ir.unchecked(Prim::Add, &[whole, partial])
        });
        self.view_along(x, shape, axis, Pick::slice(axis, Graph::ZERO, step))
    }

    /// Element `i` comes from `i - shift`. The shift is brought into range once, so that no element needs a division.
    pub fn roll(&mut self, x: NodeId, axis: usize, shift: NodeId) -> NodeId {
        let shape = self.shape(x);
        self.defer_poison(shift);
        let signed = [shift, shape[axis]].map(|id| self.cast(id, Ty::I64));
        let shift = self.unchecked(Prim::RemEuclid, &signed);
        let shift = self.cast(shift, Ty::Usize);
        let (positions, ahead) = (self.arange(shape[axis]), self.unchecked(Prim::Sub, &[shape[axis], shift]));
        let moved = self.unchecked(Prim::Add, &[positions, ahead]);
        let index = self.unchecked(Prim::Wrap, &[moved, shape[axis]]);
        let index = self.view(index, shape.clone(), vec![Pick::whole(axis)]);
        self.view_along(x, shape, axis, Pick::At { index, in_range: Graph::TRUE })
    }

    /// Broadcasts to `shape`, of no lower rank. Only here does an extent that happens to be 1 broadcast: the host
    /// gives such an axis a step of 0. One that moves must be what it is to become.
    pub fn broadcast_to(&mut self, mut x: NodeId, shape: Vec<NodeId>) -> NodeId {
        for (axis, &wanted) in shape[shape.len() - self.rank(x)..].iter().enumerate() {
            if !self.on_host(self.graph()[x].shape[axis]) {
                x = self.with_extent(x, axis, wanted, "`broadcast_to`");
            }
        }
        let (extents, added) = (self.shape(x), shape.len() - self.rank(x));
        let pick = |(own, axis): (NodeId, usize)| {
            if !self.on_host(own) {
                return Pick::whole(axis);
            }
            let [differs, not_one] = [shape[axis], Graph::ONE].map(|extent| self.calculate(Prim::Ne, own, extent));
            let fails = self.calculate(Prim::And, differs, not_one);
            let message = "`broadcast_to` cannot stretch extent {} to {}";
            let in_range = if self.on_host(fails) { Graph::TRUE } else { self.unchecked(Prim::Not, &[fails]) };
            let fails = self.unless_spoiled(fails, &shape[axis..=axis]);
            self.require(fails, Problem::ShapeMismatch, message.into(), &[own, shape[axis]]);
            if own == Graph::UNIT {
                return Pick::FIRST;
            }
            Pick::Along { axis, start: Graph::ZERO, step: self.cast(not_one, Ty::Usize), may_repeat: true, in_range }
        };
        let picks = extents.into_iter().zip(added..).map(pick).collect();
        self.view(x, shape, picks)
    }

    /// Axis `axis` counts the windows, and a new last axis runs along each. The width is an extent.
    pub fn windows(&mut self, x: NodeId, axis: usize, width: NodeId) -> NodeId {
        let mut shape = self.shape(x);
        let fails = self.calculate(Prim::Gt, width, shape[axis]);
        let message = "a window of {} does not fit in extent {}";
        self.require(fails, Problem::OutOfBounds, message.into(), &[width, shape[axis]]);
        shape[axis] = self.derive_extent(&[shape[axis]], |ir, all| {
            let places = ir.calculate(Prim::Add, all[0], Graph::ONE);
            let taken = if ir.on_host(fails) { width } else { ir.calculate(Prim::Min, width, places) };
            ir.calculate(Prim::Sub, places, taken)
        });
        self.spoil(shape[axis], fails);
        let (mut picks, mut steps): (Vec<_>, _) =
            ((0..shape.len()).map(Pick::whole).collect(), [Graph::ZERO; MAX_RANK]);
        (steps[axis], steps[shape.len()]) = (Graph::ONE, Graph::ONE);
        picks[axis] = Pick::Sum { steps, may_repeat: true };
        shape.push(width);
        self.view(x, shape, picks)
    }

    /// The matrices along the last two axes, with zeros where a column less its row fails `test` against `diagonal`.
    pub fn triangle(&mut self, x: NodeId, test: Prim, diagonal: NodeId) -> NodeId {
        let &[.., rows, columns] = &self.shape(x)[..] else { unreachable!("it has matrices") };
        let ([rows, columns], diagonal) = (self.grid(rows, columns, Ty::I64), self.cast(diagonal, Ty::I64));
        let (distance, zero) = (self.unchecked(Prim::Sub, &[columns, rows]), self.zero_like(x));
        let is_kept = self.unchecked(test, &[distance, diagonal]);
        self.choose(is_kept, x, zero)
    }

    pub fn identity(&mut self, extent: NodeId, ty: Ty) -> NodeId {
        let [rows, columns] = self.grid(extent, extent, Ty::Usize);
        let is_diagonal = self.unchecked(Prim::Eq, &[rows, columns]);
        self.cast(is_diagonal, ty)
    }

    /// The row and the column of each element of a matrix, in forms that broadcast.
    fn grid(&mut self, rows: NodeId, columns: NodeId, ty: Ty) -> [NodeId; 2] {
        let [rows, columns] = [rows, columns].map(|extent| {
            let positions = self.arange(extent);
            self.cast(positions, ty)
        });
        [self.insert_axis(rows, 1), columns]
    }

    /// `count` evenly spaced floats. They are worked out in `f64`, and the last is `end` exactly.
    pub fn linspace(&mut self, start: NodeId, end: NodeId, count: NodeId) -> NodeId {
        let (positions, last) = (self.arange(count), self.calculate(Prim::Sub, count, Graph::ONE));
        let gaps = self.calculate(Prim::Max, last, Graph::ONE);
        let [from, to, wide_gaps, steps] = [start, end, gaps, positions].map(|id| self.cast(id, Ty::F64));
        let distance = self.unchecked(Prim::Sub, &[to, from]);
        let step = self.unchecked(Prim::Div, &[distance, wide_gaps]);
        let offsets = self.unchecked(Prim::Mul, &[steps, step]);
        let points = self.unchecked(Prim::Add, &[offsets, from]);
        let (points, is_last) = (self.cast(points, self.ty(start)), self.unchecked(Prim::Eq, &[positions, gaps]));
        self.select(is_last, end, points)
    }
}
