//! Reductions, and the products that are made of them.

use super::Builder;
use crate::array_ir::{Axes, Graph, NodeId, Op};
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
                let fails = self.unless_spoiled(fails, &self.shape(x));
                let poison = self.fault_if(fails, Problem::Empty, format!("`{name}` of no elements has no value"), &[]);
                self.add_poison(reduced, poison);
                reduced
            }
            Finish::Average { lost, root } => {
                // With too few elements the divisor is 0, which gives NaN, and does not wrap.
                let lost = self.integer(lost, Ty::Usize);
                let enough = if lost == Graph::ZERO { count } else { self.calculate(Prim::Max, count, lost) };
                let divisor = self.calculate(Prim::Sub, enough, lost);
                let divisor = self.cast(divisor, self.ty(x).real());
                let average = self.unchecked(Prim::Div, &[reduced, divisor]);
                if root { self.root_with_kink(average) } else { average }
            }
            Finish::LogSumExp => {
                let (max, log) = (self.reduce(Reducer::Max, x, axes), self.unchecked(Prim::Ln, &[reduced]));
                let (finite, sum) = (self.unchecked(Prim::IsFinite, &[max]), self.unchecked(Prim::Add, &[max, log]));
                let value = self.select(finite, sum, max);
                // The result does not depend on what is taken out before the exponentials and put back after.
                self.unchecked(Prim::Surrogate, &[value, log])
            }
        }
    }

    /// The number of elements along `axes`.
    pub fn count(&mut self, x: NodeId, axes: Axes) -> NodeId {
        axes.iter().fold(Graph::ONE, |count, axis| self.calculate(Prim::Mul, count, self.graph()[x].shape[axis]))
    }

    pub fn is_zero(&mut self, count: NodeId) -> NodeId {
        self.calculate(Prim::Eq, count, Graph::ZERO)
    }

    /// Of two vectors, or of a vector and the matrices along the last axes of an array, in either order.
    pub(super) fn dot(&mut self, a: NodeId, b: NodeId, context: &str) -> NodeId {
        let (last, terms) = (self.rank(a) - 1, self.rank(b).saturating_sub(2));
        let extent = self.common_shape([&self.shape(a)[last..], &self.shape(b)[terms..=terms]])[0];
        let (a, b) = (self.with_extent(a, last, extent, context), self.with_extent(b, terms, extent, context));
        let a = if self.rank(b) > 1 { self.insert_axis(a, 1) } else { a };
        let products = self.unchecked(Prim::Mul, &[a, b]);
        self.reduce(Reducer::Sum, products, Axes::only(last.max(terms)))
    }

    pub fn outer(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let column = self.insert_axis(a, 1);
        self.unchecked(Prim::Mul, &[column, b])
    }
}
