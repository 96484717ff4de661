//! What each kind of scatter does with a value.

use crate::number::{Number, Value, is_float};
use crate::reduce::{Max, Min, Monoid, Sum};
use std::marker::PhantomData;

/// How a value is combined with what its target has so far.
pub trait Rule {
    type Value: Value;
    /// What a table keeps for a target: one of these, or if `HAS_ERROR` a second for what the first has lost.
    type Total: Value;
    const HAS_ERROR: bool = false;

    /// What a table begins with, unless the rule has no use for one.
    fn identity() -> Option<Self::Total>;
    /// The new total, and what that has lost.
    fn combine(total: Self::Total, x: Self::Total) -> (Self::Total, Self::Total);

    /// Whether it needs no table.
    fn is_exact() -> bool {
        true
    }
}

/// The rule of `=`.
pub struct Last<V>(PhantomData<V>);

impl<V: Value> Rule for Last<V> {
    type Value = V;
    type Total = V;

    fn identity() -> Option<V> {
        None
    }

    #[inline(always)]
    fn combine(_: V, x: V) -> (V, V) {
        (x, x)
    }
}

macro_rules! extremes {
    ($($reducer:ident),*) => {$(
        impl<V: Value> Rule for $reducer<V> {
            type Value = V;
            type Total = V;

            fn identity() -> Option<V> {
                Some(<Self as Monoid>::identity())
            }

            #[inline(always)]
            fn combine(total: V, x: V) -> (V, V) {
                (<Self as Monoid>::combine(total, x), x)
            }
        }
    )*};
}
extremes!(Min, Max);

impl<V: Number> Rule for Sum<V> {
    type Value = V;
    type Total = V::Wide;
    const HAS_ERROR: bool = V::COMPENSATED;

    /// Adding -0 changes nothing, where +0 would change -0.
    fn identity() -> Option<V::Wide> {
        Some(Value::from_f64(-0.0))
    }

    /// The loss is exact if the total is the larger, and otherwise off by less than the term's last bit.
    #[inline(always)]
    fn combine(total: V::Wide, x: V::Wide) -> (V::Wide, V::Wide) {
        let sum = Number::add(total, x);
        (sum, Number::sub(x, Number::sub(sum, total)))
    }

    fn is_exact() -> bool {
        !is_float::<V>()
    }
}
