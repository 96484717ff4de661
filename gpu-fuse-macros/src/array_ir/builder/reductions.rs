//! Reductions, products and collectives.

use super::Builder;
use crate::array_ir::{Axes, Collective, Graph, NodeId, Op, Pick};
use crate::contract::Problem;
use crate::ops::{Finish, Prim, Reducer, Reduction};
use crate::types::Ty;

impl Builder {
    pub fn reduce(&mut self, reducer: Reducer, source: NodeId, axes: Axes) -> NodeId {
        let poison = self.poison_through(source, |this, poison| this.reduce(Reducer::Max, poison, axes));
        let shape = Axes::all(self.rank(source)).without(axes).iter().map(|axis| self.graph()[source].shape[axis]);
        let id = self.node(Op::Reduce { reducer, source, axes }, reducer.result(self.ty(source)), shape.collect());
        self.add_poison(id, poison);
        id
    }

    /// A reduction as users write it. `name` is for the message that refuses an empty array.
    pub fn reduction(&mut self, reduction: &Reduction, name: &str, x: NodeId, axes: Axes) -> NodeId {
        let x = if reduction.finish == Finish::Count { self.cast(x, Ty::Usize) } else { x };
        let (reduced, count) = (self.reduce(reduction.reducer, x, axes), self.count(x, axes));
        match reduction.finish {
            Finish::Nothing | Finish::Count => reduced,
            Finish::NonEmpty => {
                let fails = self.calculate(Prim::Eq, count, Graph::ZERO);
                let poison = self.fault_if(fails, Problem::Empty, format!("`{name}` of no elements has no value"), &[]);
                self.add_poison(reduced, poison);
                reduced
            }
            Finish::Average { lost, root } => {
                // With too few elements the divisor is 0, which gives NaN, and does not wrap.
                let lost = self.integer(lost, Ty::Usize);
                let enough = if lost == Graph::ZERO { count } else { self.calculate(Prim::Max, count, lost) };
                let divisor = self.calculate(Prim::Sub, enough, lost);
                let divisor = self.cast(divisor, self.ty(x));
                let average = self.unchecked(Prim::Div, &[reduced, divisor]);
                if root { self.unchecked(Prim::Sqrt, &[average]) } else { average }
            }
            Finish::LogSumExp => {
                let (max, log) = (self.reduce(Reducer::Max, x, axes), self.unchecked(Prim::Ln, &[reduced]));
                let (finite, sum) = (self.unchecked(Prim::IsFinite, &[max]), self.unchecked(Prim::Add, &[max, log]));
                self.select(finite, sum, max)
            }
        }
    }

    /// The number of elements along `axes`.
    pub fn count(&mut self, x: NodeId, axes: Axes) -> NodeId {
        axes.iter().fold(Graph::ONE, |count, axis| self.calculate(Prim::Mul, count, self.graph()[x].shape[axis]))
    }

    pub fn is_empty(&mut self, x: NodeId) -> NodeId {
        let count = self.count(x, Axes::all(self.rank(x)));
        self.calculate(Prim::Eq, count, Graph::ZERO)
    }

    /// Of two vectors, or of a matrix and a vector in either order.
    pub fn dot(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let axis = self.rank(a) - 1;
        self.same_extent(self.graph()[a].shape[axis], self.graph()[b].shape[0], "the operands of `dot`");
        let a = if self.rank(b) == 2 { self.insert_axis(a, 1) } else { a };
        let products = self.unchecked(Prim::Mul, &[a, b]);
        self.reduce(Reducer::Sum, products, Axes::only(axis))
    }

    pub fn outer(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let column = self.insert_axis(a, 1);
        self.unchecked(Prim::Mul, &[column, b])
    }

    pub fn cumsum(&mut self, values: NodeId) -> NodeId {
        let id = self.node(Op::Collective(Collective::CumSum { values }), self.ty(values), self.shape(values));
        self.spread_poison(id);
        id
    }

    /// It faults where the offsets fall, or pass the end of the values.
    pub fn segment_sum(&mut self, values: NodeId, offsets: NodeId) -> NodeId {
        let count = self.graph()[offsets].shape[0];
        let none = self.calculate(Prim::Eq, count, Graph::ZERO);
        self.check(none, Problem::ShapeMismatch, "`segment_sum` needs `rows + 1` offsets, and has none".into(), &[]);
        let rows = self.calculate(Prim::Sub, count, Graph::ONE);
        let id = self.node(Op::Collective(Collective::SegmentSum { values, offsets }), self.ty(values), vec![rows]);
        self.spread_poison(id);

        let wide = self.cast(offsets, Ty::Usize);
        let [starts, ends] =
            [Graph::ZERO, Graph::ONE].map(|first| self.view(wide, vec![rows], vec![Pick::slice(0, first, Graph::ONE)]));
        let reversed = self.unchecked(Prim::Gt, &[starts, ends]);
        let beyond = self.unchecked(Prim::Gt, &[ends, self.graph()[values].shape[0]]);
        let fails = self.unchecked(Prim::Or, &[reversed, beyond]);
        let poison = self.fault_if(fails, Problem::BadOffsets, String::new(), &[]);
        self.add_poison(id, poison);
        id
    }
}
