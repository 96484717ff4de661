//! `a == b`, where both are host values whose types the macro does not know.
//!
//! Numbers are widened first, as everywhere in the language. Anything else, such as an enum, is compared as in Rust.
//! Generated code calls the method on `Compared(&a, &b)`. Rust tries a receiver by value before it borrows one, so
//! [`Numbers`] wins wherever its bounds hold.

use super::host::Leaf;

#[derive(Clone, Copy)]
pub struct Compared<'a, A: ?Sized, B: ?Sized>(pub &'a A, pub &'a B);

pub trait Numbers {
    fn __are_equal(self) -> bool;
}

impl<A: Leaf, B: Leaf<Number = A::Number>> Numbers for Compared<'_, A, B> {
    #[inline(always)]
    fn __are_equal(self) -> bool {
        self.0.number() == self.1.number()
    }
}

pub trait Others {
    fn __are_equal(&self) -> bool;
}

impl<A: PartialEq<B> + ?Sized, B: ?Sized> Others for Compared<'_, A, B> {
    #[inline(always)]
    fn __are_equal(&self) -> bool {
        self.0 == self.1
    }
}
