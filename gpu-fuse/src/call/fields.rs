//! How a call reaches the fields of a struct, and the elements of a list.
//!
//! Fields may be private, and a kernel may be in another crate. So each struct of a fused module implements [`Holder`]
//! where it is written, and a call asks for a field by its *path*: the position of each field and element on the way.

use super::operand::Operand;
use crate::array::{Array, ArrayRef, View, ViewMut};
use crate::element::{Element, Storable};
use crate::error::{Error, Result, error};
use crate::number::Value;
use crate::random::Random;

/// The step of a path that takes each element of a list in turn.
pub const EACH: usize = usize::MAX;

/// What a path leads to. A tag is that of an element type.
pub enum Field<'a> {
    Array {
        operand: Operand<'a>,
        tag: u8,
        is_exclusive: bool,
    },
    Number {
        word: u64,
        tag: u8,
    },
    Random(&'a Random),
    /// A list, and its length.
    List(usize),
}

pub type Visit<'v, 'a> = &'v mut dyn FnMut(Field<'a>);

/// # Safety
///
/// An array is visited as exclusive only if `is_exclusive`, and a `&mut Self` is then the only way to its elements. Two
/// visits by one path find the same, and a type with an array in it has no other path to that.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the array, list or struct of a `#[fuse] mod` that it is written as",
    label = "a fused function uses its arrays"
)]
pub unsafe trait Holder {
    /// Tells the structs apart. A list has that of its elements, and an array has 0.
    const ID: u64 = 0;

    fn visit<'a>(&'a self, path: &[usize], is_exclusive: bool, visit: Visit<'_, 'a>);
}

macro_rules! arrays {
    ($($type:ty: $may_be_exclusive:literal;)*) => {$(
        // SAFETY: the types that may be exclusive are those that dereference mutably to their elements.
        unsafe impl<T: Storable, const R: usize> Holder for $type {
            #[inline]
            fn visit<'a>(&'a self, _: &[usize], is_exclusive: bool, visit: Visit<'_, 'a>) {
                let operand = Operand::input::<ArrayRef<T, R>, T, R>(self);
                visit(Field::Array { operand, tag: T::TYPE.tag, is_exclusive: is_exclusive && $may_be_exclusive });
            }
        }
    )*};
}

arrays! {
    Array<T, R>: true;
    ArrayRef<T, R>: true;
    ViewMut<'_, T, R>: true;
    View<'_, T, R>: false;
}

macro_rules! forward {
    ($([$($generics:tt)*] $type:ty: $keeps:literal;)*) => {$(
        // SAFETY: it has only what its target has, and is exclusive only if it owns that or borrows it mutably.
        unsafe impl<$($generics)*> Holder for $type {
            const ID: u64 = H::ID;

            #[inline]
            fn visit<'a>(&'a self, path: &[usize], is_exclusive: bool, visit: Visit<'_, 'a>) {
                Holder::visit(&**self, path, is_exclusive && $keeps, visit);
            }
        }
    )*};
}

forward! {
    [H: Holder + ?Sized] &H: false;
    [H: Holder + ?Sized] &mut H: true;
    [H: Holder + ?Sized] Box<H>: true;
    [H: Holder] Vec<H>: true;
}

// SAFETY: each element is visited at most once.
unsafe impl<H: Holder> Holder for [H] {
    const ID: u64 = H::ID;

    #[inline]
    fn visit<'a>(&'a self, path: &[usize], is_exclusive: bool, visit: Visit<'_, 'a>) {
        match path.split_first() {
            None => visit(Field::List(self.len())),
            Some((&EACH, rest)) => self.iter().for_each(|element| element.visit(rest, is_exclusive, visit)),
            Some((&position, rest)) => {
                self.get(position).into_iter().for_each(|it| it.visit(rest, is_exclusive, visit))
            }
        }
    }
}

// SAFETY: as for a slice.
unsafe impl<H: Holder, const N: usize> Holder for [H; N] {
    const ID: u64 = H::ID;

    #[inline]
    fn visit<'a>(&'a self, path: &[usize], is_exclusive: bool, visit: Visit<'_, 'a>) {
        self[..].visit(path, is_exclusive, visit);
    }
}

// SAFETY: it has no array.
unsafe impl Holder for Random {
    #[inline]
    fn visit<'a>(&'a self, _: &[usize], _: bool, visit: Visit<'_, 'a>) {
        visit(Field::Random(self));
    }
}

#[inline]
pub fn visit_number<T: Element>(number: &T, visit: Visit) {
    visit(Field::Number { word: Value::to_word(T::widen(*number)), tag: T::TYPE.tag });
}

/// A field of a parameter, or that field of each element of a list.
#[derive(Clone, Copy)]
pub struct Path<'a> {
    holder: &'a dyn Visited,
    steps: &'static [usize],
    /// The names of the function and of the field, for messages.
    pub(super) function: &'static str,
    pub(super) name: &'static str,
}

/// [`Holder`], in a form that needs no type.
trait Visited {
    fn each<'a>(&'a self, path: &[usize], visit: Visit<'_, 'a>);
}

impl<H: Holder> Visited for H {
    #[inline]
    fn each<'a>(&'a self, path: &[usize], visit: Visit<'_, 'a>) {
        self.visit(path, true, visit);
    }
}

impl<'a> Path<'a> {
    /// The macro sees only the name of a struct, so this checks that it is the one whose `ID` the kernel was made for.
    #[inline(always)]
    pub fn new<const ID: u64, H: Holder>(
        holder: &'a H,
        steps: &'static [usize],
        [function, name]: [&'static str; 2],
    ) -> Self {
        const { assert!(H::ID == ID, "a parameter's type has the name of a struct of a `#[fuse] mod`, but is another") };
        Path { holder, steps, function, name }
    }

    /// Calls `visit` on all that the path leads to. That returns `None` for a field that is not as it was written.
    #[inline]
    pub(super) fn try_each(self, mut visit: impl FnMut(Field<'a>) -> Option<Result<()>>) -> Result<()> {
        let mut outcome = Ok(());
        self.holder.each(self.steps, &mut |field| {
            if outcome.is_ok() {
                outcome = visit(field).unwrap_or_else(|| self.unlike());
            }
        });
        outcome
    }

    #[cold]
    pub(super) fn unlike<T>(self) -> Result<T> {
        Err(error!(
            InvalidArgument,
            "`{}`: `{}` does not have the type that it is written as", self.function, self.name
        ))
    }

    /// What `pick` makes of the one field that the path leads to.
    #[inline]
    fn only<T>(self, pick: impl Fn(Field<'a>) -> Option<T>) -> Result<T> {
        let mut found = None;
        self.try_each(|field| {
            found = Some(pick(field)?);
            Some(Ok(()))
        })?;
        found.map_or_else(|| self.unlike(), Ok)
    }

    #[inline]
    pub fn number<T: Element>(self) -> Result<T::Compute> {
        self.only(|field| field.as_word::<T>()).map(Value::from_word)
    }

    #[inline]
    pub fn random(self) -> Result<&'a Random> {
        self.only(|field| if let Field::Random(random) = field { Some(random) } else { None })
    }

    /// The length of a list. Those within the elements of another list must agree.
    #[inline]
    pub fn length(self) -> Result<usize> {
        self.agreed(|field| if let Field::List(length) = field { Some(length) } else { None })
    }

    /// A number that each element of a list has, where the kernel needs one value for them all before it is launched.
    #[inline]
    pub fn agreed_number<T: Element>(self) -> Result<T::Compute> {
        // An empty list has none. Its loop does not run, but the host checks that it could: 1 divides any extent.
        let word = self.agreed(|field| field.as_word::<T>().map(Some))?;
        Ok(word.map_or(Value::from_u64(1), Value::from_word))
    }

    fn agreed<V: Copy + PartialEq + Default>(self, pick: impl Fn(Field<'a>) -> Option<V>) -> Result<V> {
        let mut first = None;
        self.try_each(|field| {
            let own = pick(field)?;
            Some(if *first.get_or_insert(own) == own { Ok(()) } else { Err(disagreement(self.function, self.name)) })
        })?;
        Ok(first.unwrap_or_default())
    }
}

pub(super) const UNROLL: &str = "they must agree in shape, unless the list has a literal length, as in `[Layer; 3]`";

#[cold]
pub(super) fn disagreement(function: &str, name: &str) -> Error {
    error!(
        ShapeMismatch,
        "`{function}`: `{name}` decides a shape, and differs between the elements of a list; {UNROLL}"
    )
}

impl Field<'_> {
    pub(super) fn as_word<T: Element>(&self) -> Option<u64> {
        if let Field::Number { word, tag } = *self { (tag == T::TYPE.tag).then_some(word) } else { None }
    }
}

/// Has rustc check that a borrow of a parameter lasts until here, and so that its arrays are still where they were.
#[inline(always)]
pub fn still_borrowed<T: ?Sized>(_: &T) {}

/// The parameter of what stands for a function that is only inlined. Ordinary Rust can make none.
pub enum OnlyInlined {}

/// Has rustc say what to write, if a field that the macro has taken for a number is an array.
#[doc(hidden)]
#[macro_export]
macro_rules! __no_array {
    ($value:expr) => {{
        #[allow(unused_imports)]
        use $crate::__private::{Anything as _, Arrays as _, AsSuspect as _};
        $crate::__private::is_no_array((&$value).__suspect().__examine())
    }};
}

/// Rust tries a receiver by value before it borrows one, so [`Arrays`] wins over [`Anything`] where it applies.
pub struct Suspect<'a, T: ?Sized>(pub &'a T);

/// rustc skips a method of a value that it has reported already, such as a misspelt field. It would check a function.
pub trait AsSuspect {
    #[inline(always)]
    fn __suspect(&self) -> Suspect<'_, Self> {
        Suspect(self)
    }
}
impl<T: ?Sized> AsSuspect for T {}

pub struct ArrayField;

pub trait Arrays: Sized {
    fn __examine(self) -> ArrayField {
        ArrayField
    }
}
impl<T, const R: usize> Arrays for Suspect<'_, Array<T, R>> {}
impl<T, const R: usize> Arrays for Suspect<'_, &Array<T, R>> {}
impl<T, const R: usize> Arrays for Suspect<'_, &ArrayRef<T, R>> {}
impl<T, const R: usize> Arrays for Suspect<'_, View<'_, T, R>> {}

pub trait Anything {
    fn __examine(&self) {}
}
impl<T: ?Sized> Anything for Suspect<'_, T> {}

#[diagnostic::on_unimplemented(
    message = "this field is an array, and the macro has not seen its struct",
    label = "declare the struct in a `#[fuse] mod`",
    note = "from outside that module, write `#[fuse(export)]` on it, and `#[fuse(import(its::path))]` here"
)]
pub trait IsNoArray {}
impl IsNoArray for () {}

#[inline(always)]
pub fn is_no_array(_: impl IsNoArray) {}
