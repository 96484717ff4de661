//! What generated code needs for its host values.
//!
//! A *host expression* is ordinary Rust in a fused body. The macro may not know its type. It then has rustc infer one,
//! and passes that type round as a `PhantomData`.

use crate::element::{Element, Stored, Type};
use crate::number::Value;
use std::marker::PhantomData;

/// The type of arithmetic on `T`.
pub type Compute<T> = <T as Stored>::Compute;

/// The value of a host expression whose type the macro knows from the way that the body uses it.
#[inline(always)]
pub fn number<T: Element>(value: &T) -> T::Compute {
    T::widen(*value)
}

/// The type of a host expression, where only rustc knows it. Narrow integers count too, and are widened.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a number", label = "a fused function computes with this")]
pub trait Leaf {
    type Number: Value;
    fn number(&self) -> Self::Number;
}

impl<T: Element> Leaf for T {
    type Number = T::Compute;

    #[inline(always)]
    fn number(&self) -> T::Compute {
        T::widen(*self)
    }
}

macro_rules! widened {
    ($($narrow:ty => $wide:ty),*) => {$(
        impl Leaf for $narrow {
            type Number = $wide;

            #[inline(always)]
            fn number(&self) -> $wide {
                *self as $wide
            }
        }
    )*};
}
widened!(i8 => i32, i16 => i32, u16 => u32, isize => i64);

/// Tells rustc that `value` has an inferred type.
#[inline(always)]
pub fn typed<T>(_: PhantomData<T>, value: T) -> T {
    value
}

#[diagnostic::on_unimplemented(message = "the function negates a `{Self}`, which has no negative; cast it first")]
pub trait Signed {}
impl Signed for f32 {}
impl Signed for f64 {}
impl Signed for i32 {}
impl Signed for i64 {}

/// Has rustc check that an inferred type can be negated.
#[inline(always)]
pub fn negated<T: Signed>(_: PhantomData<T>) {}

/// The description of a type, which may be an inferred one.
#[inline(always)]
pub fn describe<T: Stored>(_: PhantomData<T>) -> Type {
    T::TYPE
}

/// The host value that a kernel left at the start of a word.
#[inline(always)]
pub fn result<T: Stored>(word: u64) -> T {
    T::from_low_bytes(word)
}

/// An array, as ordinary Rust in a body sees it.
///
/// Its methods take `self` by value. Rust tries that receiver first, so no trait in the user's scope can win.
#[derive(Clone, Copy)]
pub struct Extents<const R: usize>(pub [usize; R]);

impl<const R: usize> Extents<R> {
    pub fn shape(self) -> [usize; R] {
        self.0
    }

    pub fn len(self) -> usize {
        self.0.iter().fold(1, |len, &extent| len.saturating_mul(extent))
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }
}
