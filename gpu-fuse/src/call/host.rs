//! What a fused function's own code needs for its host values.

use crate::element::{Element, Stored, Type};
use crate::number::Value;
use std::marker::PhantomData;

/// The type of arithmetic on `T`.
pub type Compute<T> = <T as Stored>::Compute;

/// A leaf whose type the body decides.
#[inline(always)]
pub fn number<T: Element>(leaf: &T) -> T::Compute {
    T::widen(*leaf)
}

/// A leaf whose type only rustc knows.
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

/// Tells rustc that `value` is of a type that has no name.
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

/// Has rustc check a negation of a type that has no name.
#[inline(always)]
pub fn negated<T: Signed>(_: PhantomData<T>) {}

#[inline(always)]
pub fn describe<T: Stored>(_: PhantomData<T>) -> Type {
    T::TYPE
}

/// The host value that a kernel left at the start of a word.
#[inline(always)]
pub fn result<T: Stored>(word: u64) -> T {
    if T::WIDENS {
        // SAFETY: a half type is no larger than the word, and any bits are a value of it.
        unsafe { (&raw const word).cast::<T>().read() }
    } else {
        T::narrow(Value::from_word(word))
    }
}

/// An array, as ordinary Rust in a body sees it.
pub struct Extents<const R: usize>(pub [usize; R]);

impl<const R: usize> Extents<R> {
    pub fn shape(&self) -> [usize; R] {
        self.0
    }

    pub fn len(&self) -> usize {
        self.0.iter().fold(1, |len, &extent| len.saturating_mul(extent))
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
