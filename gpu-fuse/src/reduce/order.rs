//! Reductions whose state is one value, or one value and its position.

use super::fold::fold;
use super::reducer::{Loops, MAX_CELLS, Monoid, Reducer, cells};
use crate::number::{Value, is_nan};
use crate::pair::Factor;
use crate::simd::Isa;

/// Defines the reducers whose state is one element. A row is `Name: Bound = identity, combine;`.
///
/// `combine` is given partial results as well as elements, in any order. So it must be associative and commutative, and
/// cannot square its operands, say.
macro_rules! monoids {
    ($($(#[$doc:meta])* $name:ident: $bound:ident = $identity:expr, $combine:path;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<V>(V);

        impl<V: $bound> Monoid for $name<V> {
            type Value = V;

            #[inline(always)]
            fn identity() -> V {
                $identity
            }

            #[inline(always)]
            fn combine(a: V, b: V) -> V {
                $combine(a, b)
            }
        }

        impl<V: $bound + Loops<Self>> Reducer for $name<V> {
            type In = V;
            type Out = V;
            type Cell = V;
            const CELLS: usize = 1;

            #[inline(always)]
            fn new() -> Self {
                Self($identity)
            }

            #[inline(always)]
            fn merge(&mut self, later: Self) {
                self.0 = $combine(self.0, later.0);
            }

            #[inline(always)]
            fn to_cells(self) -> [V; MAX_CELLS] {
                cells([self.0])
            }

            #[inline(always)]
            fn from_cells([value, ..]: [V; MAX_CELLS], _: usize) -> Self {
                Self(value)
            }

            #[inline(always)]
            fn step(&mut self, _: Isa, x: V, _: usize) {
                self.merge(Self(x));
            }

            #[inline(always)]
            fn block(&mut self, _: Isa, xs: &[V], _: &[usize]) {
                self.merge(Self(fold::<Self>(xs)));
            }

            #[inline(always)]
            fn result(self, _: Isa) -> V {
                self.0
            }
        }
    )*};
}

monoids! {
    /// The least element, or NaN if there is one.
    Min: Value = V::HIGHEST, V::minimum;
    /// The greatest element, or NaN if there is one.
    Max: Value = V::LOWEST, V::maximum;
    /// The product.
    Prod: Factor = V::from_u64(1), V::times;
}

/// The lowest position that holds NaN or, failing that, the least element; 0 when empty.
pub type ArgMin<V> = Arg<V, false>;
/// The lowest position that holds NaN or, failing that, the greatest element; 0 when empty.
pub type ArgMax<V> = Arg<V, true>;

/// [`ArgMin`] or [`ArgMax`].
#[derive(Clone, Copy)]
pub struct Arg<V, const GREATEST: bool> {
    value: V,
    position: usize,
}

/// Loses every tie.
const NOWHERE: usize = usize::MAX;

/// Whether `x` wins over `y` wherever they stand.
#[inline(always)]
fn beats<V: Value, const GREATEST: bool>(x: V, y: V) -> bool {
    (if GREATEST { x > y } else { x < y }) | (is_nan(x) & !is_nan(y))
}

impl<V: Value + Loops<Self> + Loops<Min<V>> + Loops<Max<V>>, const GREATEST: bool> Reducer for Arg<V, GREATEST> {
    type In = V;
    type Out = usize;
    type Cell = u64;
    const CELLS: usize = 2;
    const FINDS_POSITION: bool = true;

    #[inline(always)]
    fn new() -> Self {
        Self { value: if GREATEST { V::LOWEST } else { V::HIGHEST }, position: NOWHERE }
    }

    #[inline(always)]
    fn merge(&mut self, later: Self) {
        let (better, worse) =
            (beats::<V, GREATEST>(later.value, self.value), beats::<V, GREATEST>(self.value, later.value));
        let wins = better | (!worse & (later.position < self.position));
        self.value = if wins { later.value } else { self.value };
        self.position = if wins { later.position } else { self.position };
    }

    #[inline(always)]
    fn to_cells(self) -> [u64; MAX_CELLS] {
        cells([V::to_word(self.value), self.position as u64])
    }

    #[inline(always)]
    fn from_cells([value, position, ..]: [u64; MAX_CELLS], _: usize) -> Self {
        Self { value: V::from_word(value), position: position as usize }
    }

    #[inline(always)]
    fn step(&mut self, _: Isa, value: V, position: usize) {
        self.merge(Self { value, position });
    }

    /// A later element loses a tie, so the positions need no comparing.
    #[inline(always)]
    fn step_on(&mut self, _: Isa, value: V, position: usize) {
        let loses = if GREATEST { value <= self.value } else { value >= self.value } | is_nan(self.value);
        self.value = if loses { self.value } else { value };
        self.position = if loses { self.position } else { position };
    }

    #[inline(always)]
    fn block(&mut self, _: Isa, xs: &[V], positions: &[usize]) {
        let mut extreme = Self::new();
        extreme.value = if GREATEST { block_result::<Max<V>>(xs) } else { block_result::<Min<V>>(xs) };
        // Few blocks of a long array hold a new extreme, so few are searched.
        if beats::<V, GREATEST>(self.value, extreme.value) {
            return;
        }
        for (&x, &position) in xs.iter().zip(positions) {
            let misses = !((x == extreme.value) | is_nan(x));
            extreme.position = Ord::min(extreme.position, position | usize::from(misses).wrapping_neg());
        }
        self.merge(extreme);
    }

    #[inline(always)]
    fn result(self, _: Isa) -> usize {
        if self.position == NOWHERE { 0 } else { self.position }
    }
}

/// Reduces one block with another reducer's compiled loop.
#[inline(always)]
pub(super) fn block_result<R: Reducer>(xs: &[R::In]) -> R::Out {
    let mut reducer = R::new();
    reducer.extend(xs, &[]);
    reducer.finish()
}
