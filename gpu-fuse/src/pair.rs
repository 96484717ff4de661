//! Complex numbers, as kernels hold them. The compiler turns nearly all their arithmetic into that of their parts.

use crate::number::{Number, Real, Value, one_liners};
use std::any::Any;

/// It has the layout of `Complex<F>`. Its order is only there because every [`Value`] has one, and nothing uses it.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
#[repr(C)]
pub struct Pair<F> {
    pub re: F,
    pub im: F,
}

impl<F: Real> Pair<F> {
    #[inline(always)]
    pub fn complex(re: F, im: F) -> Self {
        Pair { re, im }
    }

    #[inline(always)]
    pub fn whole(value: i64) -> Self {
        Self::from_i64(value)
    }

    #[inline(always)]
    pub fn real_part(z: Self) -> F {
        z.re
    }

    #[inline(always)]
    pub fn imaginary_part(z: Self) -> F {
        z.im
    }

    /// Squares and multiplies in the same order as the compiler does for a literal, so that the bits agree.
    #[inline(always)]
    pub fn complex_pow(mut z: Self, mut exponent: u32) -> Self {
        let mut power = None;
        while exponent != 0 {
            if exponent & 1 != 0 {
                power = Some(power.map_or(z, |power| Factor::times(power, z)));
            }
            (z, exponent) = (Factor::times(z, z), exponent >> 1);
        }
        power.unwrap_or(Self::whole(1))
    }
}

impl<F: Real> Value for Pair<F> {
    const LOWEST: Self = Pair { re: F::LOWEST, im: F::LOWEST };
    const HIGHEST: Self = Pair { re: F::HIGHEST, im: F::HIGHEST };
    const IS_SINGLE: bool = false;

    /// The language casts a complex number only to its own type. Any other gets the real part.
    #[inline(always)]
    fn cast<V: Value>(z: Self) -> V {
        <dyn Any>::downcast_ref(&z).copied().unwrap_or_else(|| F::cast(z.re))
    }

    one_liners! {
        from_f32(x: f32) -> Self = Pair::complex(F::from_f32(x), F::default());
        from_f64(x: f64) -> Self = Pair::complex(F::from_f64(x), F::default());
        from_i64(x: i64) -> Self = Pair::complex(F::from_i64(x), F::default());
        from_u64(x: u64) -> Self = Pair::complex(F::from_u64(x), F::default());
        to_word(_z: Self) -> u64 = unreachable!("a complex number goes to and from the host part by part");
        from_word(_word: u64) -> Self = unreachable!("a complex number goes to and from the host part by part");
    }
}

/// What has a product: a [`Number`] or a [`Pair`].
pub trait Factor: Value {
    fn times(x: Self, y: Self) -> Self;
}

impl<V: Number> Factor for V {
    #[inline(always)]
    fn times(x: V, y: V) -> V {
        V::mul(x, y)
    }
}

impl<F: Real> Factor for Pair<F> {
    #[inline(always)]
    fn times(x: Self, y: Self) -> Self {
        Pair { re: F::sub(F::mul(x.re, y.re), F::mul(x.im, y.im)), im: F::add(F::mul(x.re, y.im), F::mul(x.im, y.re)) }
    }
}
