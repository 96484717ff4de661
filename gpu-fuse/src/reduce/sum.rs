//! Sums whose error does not grow with their length.

use super::fold::fold;
use super::reducer::{Loops, MAX_CELLS, Monoid, Reducer, cells};
use crate::number::{Number, Value, is_nan};
use crate::simd::Isa;

/// The sum. The running total has twice the precision of the elements.
#[derive(Clone, Copy)]
pub struct Sum<V: Number> {
    pub(super) rounded: V::Wide,
    /// What `rounded` has lost, if `V::COMPENSATED`.
    pub(super) lost: V::Wide,
}

impl<V: Number> Sum<V> {
    #[inline(always)]
    pub(super) fn add(&mut self, x: V::Wide) {
        let (add, sub) = (<V::Wide>::add, <V::Wide>::sub);
        let before = self.rounded;
        self.rounded = add(before, x);
        if V::COMPENSATED {
            // Knuth's two-sum: the exact error of that addition.
            let taken = sub(self.rounded, before);
            self.lost = add(self.lost, add(sub(before, sub(self.rounded, taken)), sub(x, taken)));
        }
    }

    #[inline(always)]
    pub(super) fn scale(&mut self, factor: V::Wide) {
        self.rounded = Number::mul(self.rounded, factor);
        self.lost = Number::mul(self.lost, factor);
    }

    #[inline(always)]
    pub(super) fn total(self) -> V::Wide {
        // An infinity leaves NaN in `lost`.
        if !V::COMPENSATED || is_nan(self.lost) { self.rounded } else { Number::add(self.rounded, self.lost) }
    }
}

impl<V: Number> Monoid for Sum<V> {
    type Value = V;

    #[inline(always)]
    fn identity() -> V {
        V::default()
    }

    #[inline(always)]
    fn combine(a: V, b: V) -> V {
        V::add(a, b)
    }
}

impl<V: Number + Loops<Self>> Reducer for Sum<V> {
    type In = V;
    type Out = V;
    type Cell = V::Wide;
    const CELLS: usize = 1 + V::COMPENSATED as usize;

    #[inline(always)]
    fn new() -> Self {
        Self { rounded: Default::default(), lost: Default::default() }
    }

    #[inline(always)]
    fn merge(&mut self, later: Self) {
        self.add(later.rounded);
        self.lost = Number::add(self.lost, later.lost);
    }

    #[inline(always)]
    fn to_cells(self) -> [V::Wide; MAX_CELLS] {
        cells([self.rounded, self.lost])
    }

    #[inline(always)]
    fn from_cells([rounded, lost, ..]: [V::Wide; MAX_CELLS], _: usize) -> Self {
        Self { rounded, lost }
    }

    #[inline(always)]
    fn step(&mut self, _: Isa, x: V, _: usize) {
        self.add(V::cast(x));
    }

    #[inline(always)]
    fn block(&mut self, _: Isa, xs: &[V], _: &[usize]) {
        self.add(V::cast(fold::<Self>(xs)));
    }

    #[inline(always)]
    fn gather(&mut self, partial: &mut V, x: V, _: usize) {
        *partial = V::add(*partial, x);
    }

    #[inline(always)]
    fn settle(&mut self, partial: V) {
        // A first piece loses nothing, and is often the only one.
        if V::COMPENSATED && self.rounded == Default::default() {
            self.rounded = V::cast(partial);
        } else {
            self.add(V::cast(partial));
        }
    }

    #[inline(always)]
    fn result(self, _: Isa) -> V {
        Value::cast(self.total())
    }
}
