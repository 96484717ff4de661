//! The types that arrays hold, and how each relates to the type it is computed in.

use crate::lanes::map;
use crate::number::{Real, Value, one_liners};
use crate::pair::Pair;
use crate::reduce::{ReducibleReal, ReducibleValue};
use crate::simd::versioned;
use half::{bf16, f16};
use num_complex::Complex;
use std::cmp::Ordering;
use std::fmt::{Debug, Display};
use std::mem::MaybeUninit;

/// A type that an array can hold: an [`Element`], or a [`Complex`] of `f32` or `f64`.
///
/// This trait is sealed. Its hidden supertraits come with it, as do those of [`Element`] and [`Float`], so a bound needs
/// only these three names.
pub trait Storable: Stored + PartialEq + Debug + Display {}

/// A real number or a `bool`: `f32`, `f64`, [`f16`](struct@f16), [`bf16`], `i8`, `i16`, `i32`, `i64`, `u8`, `u16`,
/// `u32`, `u64`, `usize` or `bool`.
///
/// This trait is sealed.
pub trait Element: Storable + PartialOrd + Stored<Compute: ReducibleValue, Alone: ReducibleValue> {}

/// A floating-point element: `f32`, `f64`, [`f16`](struct@f16) or [`bf16`]. A fused function can be generic over it.
///
/// This trait is sealed.
pub trait Float: Element + Stored<Compute: ReducibleReal, Alone = <Self as Stored>::Compute> {}

/// An element type as the launch path sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    /// Its name in Rust, and in the kernels' header.
    pub name: &'static str,
    /// Its size in bytes.
    pub size: usize,
    /// The size of the type that it is computed in.
    pub computed_size: usize,
    /// Tells it from the other types in one byte.
    pub tag: u8,
}

pub(crate) mod sealed {
    pub trait Sealed {}
}

/// What kernels need of an element. All zero bits are a valid value of every implementor.
#[doc(hidden)]
pub trait Stored: sealed::Sealed + Copy + Default + Send + Sync + 'static {
    /// The type of arithmetic on it: `f32` for the half types, and otherwise itself.
    type Compute: Value + Stored<Compute = Self::Compute>;
    /// What a host value becomes that meets no array: `Compute`, but 32 bits for `i8`, `i16` and `u16`.
    type Alone: Value + Stored<Compute = Self::Alone>;
    /// The type of each half of a complex number, and otherwise itself.
    type Part: Element;
    /// Its description.
    const TYPE: Type;
    /// Whether `Compute` is another type.
    const WIDENS: bool = size_of::<Self>() != size_of::<Self::Compute>();

    /// Exact.
    fn widen(stored: Self) -> Self::Compute;
    /// Rounds to nearest, ties to even.
    fn narrow(computed: Self::Compute) -> Self;
    /// `value as Self`, rounded once, and widened again.
    fn convert<V: Value>(value: V) -> Self::Compute;
    /// The element whose bits are the low bytes of `word`.
    fn from_low_bytes(word: u64) -> Self;

    /// Fills `out` with each element widened. The lengths must be equal.
    #[inline(always)]
    fn widen_block(stored: &[Self], out: &mut [MaybeUninit<Self::Compute>]) {
        map(stored, out, Self::widen);
    }

    /// Fills `out` with each element narrowed. The lengths must be equal.
    #[inline(always)]
    fn narrow_block(computed: &[Self::Compute], out: &mut [MaybeUninit<Self>]) {
        map(computed, out, Self::narrow);
    }
}

macro_rules! elements {
    (
        plain: $($plain:ident = $plain_tag:literal),*;
        narrow: $($narrow:ident = $narrow_tag:literal as $wide:ident),*;
        half: $($half:ident = $half_tag:literal $blocks:tt),*
    ) => {
        $(
            elements!($plain = $plain_tag, $plain, $plain, |x| x, |x| x, |x| Value::cast(x), |x| Value::from_word(x), {});
        )*
        $(
            elements!($narrow = $narrow_tag, $narrow, $wide, |x| x, |x| x, |x| Value::cast(x), |x| Value::from_word(x), {});
        )*
        $(
            elements!($half = $half_tag, f32, f32, |x| x.to_f32(), |x| $half::from_f32(x), |x| {
                $half::from_f32(round_to_odd(to_odd_f64(x))).to_f32()
            }, |x| $half::from_bits(x as u16), $blocks);
        )*
    };
    (
        $name:ident = $tag:literal, $compute:ty, $alone:ty,
        |$w:ident| $widen:expr, |$n:ident| $narrow:expr, |$c:ident| $convert:expr,
        |$b:ident| $from_bytes:expr, { $($blocks:tt)* }
    ) => {
        impl sealed::Sealed for $name {}
        impl Storable for $name {}
        impl Element for $name {}
        impl Stored for $name {
            type Compute = $compute;
            type Alone = $alone;
            type Part = Self;
            const TYPE: Type =
                Type { name: stringify!($name), size: size_of::<$name>(), computed_size: size_of::<$compute>(), tag: $tag };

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

            #[inline(always)]
            fn from_low_bytes($b: u64) -> Self {
                $from_bytes
            }

            $($blocks)*
        }
    };
}

elements! {
    plain: f32 = 0, f64 = 1, i32 = 2, i64 = 3, u8 = 4, u32 = 5, u64 = 6, usize = 7, bool = 8;
    narrow: i8 = 11 as i32, i16 = 12 as i32, u16 = 13 as u32;
    half: f16 = 9 {
        versioned!(fn widen_block(xs: &[f16], out: &mut [MaybeUninit<f32>]) = |isa| {
            // SAFETY: the CPU has `isa`, as that version is running.
            unsafe { f16c::widen(isa, xs, out) }
        });
        versioned!(fn narrow_block(xs: &[f32], out: &mut [MaybeUninit<f16>]) = |isa| {
            // SAFETY: the CPU has `isa`, as that version is running.
            unsafe { f16c::narrow(isa, xs, out) }
        });
    }, bf16 = 10 {
        versioned!(fn widen_block(xs: &[bf16], out: &mut [MaybeUninit<f32>]) = |_| map(xs, out, bf16::to_f32));
        versioned!(fn narrow_block(xs: &[f32], out: &mut [MaybeUninit<bf16>]) = |_| map(xs, out, bf16::from_f32));
    }
}

macro_rules! complex {
    ($($part:ident = $tag:literal),*) => {$(
        impl Storable for Complex<$part> {}
        impl sealed::Sealed for Complex<$part> {}
        impl Stored for Complex<$part> {
            type Compute = Pair<$part>;
            type Alone = Pair<$part>;
            type Part = $part;
            const TYPE: Type = Type {
                name: concat!("Complex<", stringify!($part), ">"),
                size: size_of::<Self>(),
                computed_size: size_of::<Self>(),
                tag: $tag,
            };

            one_liners! {
                widen(z: Self) -> Pair<$part> = Pair { re: z.re, im: z.im };
                narrow(z: Pair<$part>) -> Self = Self { re: z.re, im: z.im };
                from_low_bytes(word: u64) -> Self = Self::narrow(Value::from_word(word));
            }

            #[inline(always)]
            fn convert<V: Value>(value: V) -> Pair<$part> {
                Value::cast(value)
            }
        }
    )*};
}
complex!(f32 = 14, f64 = 15);

/// Scratch memory holds these, also where their parts have a type parameter's type.
impl<F: Real + Stored> sealed::Sealed for Pair<F> {}
impl<F: Real + Stored> Stored for Pair<F> {
    type Compute = Self;
    type Alone = Self;
    type Part = F::Part;
    const TYPE: Type = if size_of::<F>() == size_of::<f32>() { <Complex<f32>>::TYPE } else { <Complex<f64>>::TYPE };

    one_liners! {
        widen(z: Self) -> Self = z;
        narrow(z: Self) -> Self = z;
        from_low_bytes(word: u64) -> Self = Value::from_word(word);
    }

    #[inline(always)]
    fn convert<V: Value>(value: V) -> Self {
        Value::cast(value)
    }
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

/// Like [`round_to_odd`], for the 64-bit integers that an `f64` cannot hold.
#[inline(always)]
fn to_odd_f64<V: Value>(value: V) -> f64 {
    let nearest: f64 = V::cast(value);
    match Value::cast::<V>(nearest).partial_cmp(&value) {
        Some(Ordering::Less) if nearest.to_bits() & 1 == 0 => nearest.next_up(),
        Some(Ordering::Greater) if nearest.to_bits() & 1 == 0 => nearest.next_down(),
        _ => nearest,
    }
}

/// Blocks of `f16`, eight to an instruction where the CPU has F16C. `half` converts only into initialised slices.
#[allow(unsafe_code)]
mod f16c {
    use super::{MaybeUninit, f16, map};
    use crate::simd::Isa;
    #[cfg(target_arch = "x86_64")]
    use std::arch::x86_64::*;

    macro_rules! conversion {
        ($name:ident: $from:ty => $to:ty, $scalar:path, |$source:ident, $target:ident| $eight:expr) => {
            /// # Safety
            ///
            /// The CPU has `isa`.
            #[inline(always)]
            pub(super) unsafe fn $name(isa: Isa, xs: &[$from], out: &mut [MaybeUninit<$to>]) {
                let whole = if isa >= Isa::Avx2 { xs.len() / 8 * 8 } else { 0 };
                #[cfg(target_arch = "x86_64")]
                for (xs, out) in xs[..whole].as_chunks::<8>().0.iter().zip(out[..whole].as_chunks_mut::<8>().0) {
                    let ($source, $target) = (xs.as_ptr().cast(), out.as_mut_ptr().cast());
                    // SAFETY: the CPU has F16C, and both unaligned accesses are of eight elements.
                    unsafe { $eight };
                }
                map(&xs[whole..], &mut out[whole..], $scalar);
            }
        };
    }

    conversion!(widen: f16 => f32, f16::to_f32, |xs, out| _mm256_storeu_ps(out, _mm256_cvtph_ps(_mm_loadu_si128(xs))));
    conversion!(narrow: f32 => f16, f16::from_f32, |xs, out| {
        _mm_storeu_si128(out, _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm256_loadu_ps(xs)))
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::testing::{noise, on_every_isa, written};

    fn blocks_match_elements<T: Stored<Compute = f32>>(from_bits: fn(u16) -> T) {
        let bits = |x: f32| if x.is_nan() { u32::MAX } else { x.to_bits() };
        let stored: Vec<T> = (0..=u16::MAX).chain(0..5).map(from_bits).collect();
        let ties = stored.windows(2).map(|pair| T::widen(pair[0]).midpoint(T::widen(pair[1])));
        let computed: Vec<f32> = ties.chain(noise().take(9999).map(Value::from_word)).collect();
        on_every_isa(|_| {
            let widened = written(stored.len(), |out| T::widen_block(&stored, out));
            assert!(stored.iter().zip(widened).all(|(&x, y)| bits(T::widen(x)) == bits(y)));
            let narrowed = written(computed.len(), |out| T::narrow_block(&computed, out));
            assert!(computed.iter().zip(narrowed).all(|(&x, y)| bits(T::widen(T::narrow(x))) == bits(T::widen(y))));
        });
    }

    #[test]
    fn blocks_convert_as_elements_do() {
        blocks_match_elements(f16::from_bits);
        blocks_match_elements(bf16::from_bits);
        blocks_match_elements(f32::from);
        assert_eq!([f16::WIDENS, bf16::WIDENS, f32::WIDENS, u8::WIDENS], [true, true, false, false]);
    }

    #[test]
    fn conversions_round_once() {
        let tie = 1.0 + 2f64.powi(-11);
        assert_eq!([tie, tie.next_up()].map(f16::convert), [1.0, 1.0 + 2f32.powi(-10)]);
        let tie = (1i64 << 60) + (1 << 52);
        let (below, above) = ((1i64 << 60) as f32, ((1i64 << 60) + (1 << 53)) as f32);
        assert_eq!([tie - 1, tie, tie + 1, -tie - 1].map(bf16::convert), [below, below, above, -above]);
        assert_eq!([1e300, -1e-300, f64::NEG_INFINITY].map(bf16::convert), [f32::INFINITY, 0.0, f32::NEG_INFINITY]);
        assert!(f16::convert(f64::NAN).is_nan());
    }
}
