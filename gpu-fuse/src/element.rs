//! The types that arrays hold, and how each relates to the type it is computed in.

use crate::number::{Real, Value};
use half::{bf16, f16};
use std::fmt::{Debug, Display};

/// A type that an array can hold: `f32`, `f64`, [`f16`](struct@f16), [`bf16`], `i32`, `i64`, `u8`, `u32`, `u64`,
/// `usize` or `bool`.
///
/// This trait is sealed.
pub trait Element: Stored + Debug + Display {}

/// A floating-point element: `f32`, `f64`, [`f16`](struct@f16) or [`bf16`]. A fused function can be generic over it.
///
/// This trait is sealed.
pub trait Float: Element + Stored<Compute: Real> {}

/// An element type as the launch path sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    /// Its name in Rust, and in the kernels' header.
    pub name: &'static str,
    /// Its size in bytes.
    pub size: usize,
    /// Tells it from the other types in one byte.
    pub tag: u8,
}

pub(crate) mod sealed {
    pub trait Sealed {}
}

/// What kernels need of an element. All zero bits are a valid value of every implementor.
pub trait Stored: sealed::Sealed + Copy + Default + PartialOrd + Send + Sync + 'static {
    /// The type of arithmetic on it: `f32` for the half types, and otherwise itself.
    type Compute: Value + Stored<Compute = Self::Compute>;
    /// Its description.
    const TYPE: Type;

    /// Exact.
    fn widen(stored: Self) -> Self::Compute;
    /// Rounds to nearest, ties to even.
    fn narrow(computed: Self::Compute) -> Self;
    /// `value as Self`, rounded once, and widened again.
    fn convert<V: Value>(value: V) -> Self::Compute;
}

macro_rules! elements {
    (plain: $($plain:ident = $plain_tag:literal),*; half: $($half:ident = $half_tag:literal),*) => {
        $(
            elements!($plain = $plain_tag, $plain, |x| x, |x| x, |x| Value::cast(x));
        )*
        $(
            elements!($half = $half_tag, f32, |x| x.to_f32(), |x| $half::from_f32(x), |x| {
                $half::from_f32(round_to_odd(Value::cast(x))).to_f32()
            });
        )*
    };
    ($name:ident = $tag:literal, $compute:ty, |$w:ident| $widen:expr, |$n:ident| $narrow:expr, |$c:ident| $convert:expr) => {
        impl sealed::Sealed for $name {}
        impl Element for $name {}
        impl Stored for $name {
            type Compute = $compute;
            const TYPE: Type = Type { name: stringify!($name), size: size_of::<$name>(), tag: $tag };

            #[inline(always)]
            fn widen($w: Self) -> $compute {
                $widen
            }

            #[inline(always)]
            fn narrow($n: $compute) -> Self {
                $narrow
            }

            #[inline(always)]
            fn convert<V: Value>($c: V) -> $compute {
                $convert
            }
        }
    };
}

elements! {
    plain: f32 = 0, f64 = 1, i32 = 2, i64 = 3, u8 = 4, u32 = 5, u64 = 6, usize = 7, bool = 8;
    half: f16 = 9, bf16 = 10
}

impl Float for f32 {}
impl Float for f64 {}
impl Float for f16 {}
impl Float for bf16 {}

/// Narrows so that a second rounding, to a half type, gives what a single one would have.
#[inline(always)]
fn round_to_odd(x: f64) -> f32 {
    let nearest = x as f32;
    let inexact = f64::from(nearest) != x && !x.is_nan();
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > x.abs());
    f32::from_bits(toward_zero | u32::from(inexact))
}
