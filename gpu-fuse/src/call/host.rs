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
    type Number = T::Alone;

    #[inline(always)]
    fn number(&self) -> T::Alone {
        Value::cast(T::widen(*self))
    }
}

impl Leaf for isize {
    type Number = i64;

    #[inline(always)]
    fn number(&self) -> i64 {
        *self as i64
    }
}

/// Tells rustc that `value` has an inferred type.
#[inline(always)]
pub fn typed<T>(_: PhantomData<T>, value: T) -> T {
    value
}

#[diagnostic::on_unimplemented(message = "the function negates a `{Self}`, which has no negative; cast it first")]
pub trait Signed {}
impl Signed for f32 {}
impl Signed for f64 {}
impl Signed for i8 {}
impl Signed for i16 {}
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

/// Tells rustc that two inferred types are one.
#[inline(always)]
pub fn one_type<T>(_: PhantomData<T>, _: PhantomData<T>) {}

/// Checks the type of a number that has crossed as a word to or from an imported function's host code, where it has the
/// type `Theirs`. rustc may know that only as `impl Trait`, so this is an error when the program is built.
#[inline(always)]
pub fn same_type<Ours: Stored, Theirs: Stored>(_: PhantomData<Ours>, _: PhantomData<Theirs>) {
    const {
        assert!(
            Ours::Compute::TYPE.tag == Theirs::Compute::TYPE.tag,
            "a host value in an imported function has another type than what it meets in this call; cast it there"
        );
    }
}

/// An array, as ordinary Rust in a body sees it.
///
/// Its methods take `self` by value. Rust tries that receiver first, so no trait in the user's scope can win.
#[derive(Clone, Copy)]
pub struct Extents<const R: usize>(pub [usize; R]);

/// The same for an array of any rank, in an exported function. It has no `shape`, whose type would depend on the rank.
#[derive(Clone, Copy)]
pub struct Count(pub usize);

impl Count {
    pub fn len(self) -> usize {
        self.0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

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
