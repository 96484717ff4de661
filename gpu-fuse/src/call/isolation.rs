//! What keeps generated code and the user's own names out of each other's way.

/// Declares a module that sees the runtime's hidden names, and none of the user's. `$crate` finds the runtime from
/// within it, which a relative path in `#[fuse(crate = ..)]` would not.
#[doc(hidden)]
#[macro_export]
macro_rules! __isolated {
    ($module:ident $runtime:ident { $($item:tt)* }) => {
        #[allow(clippy::all)]
        mod $module {
            #[allow(unused_imports)]
            use $crate::__private as $runtime;
            use $crate::__private::*;
            $($item)*
        }
    };
}

/// What an importer finds in a `#[fuse] mod` that is not exported.
#[doc(hidden)]
#[macro_export]
macro_rules! __not_exported {
    ([$($importer:tt)*] $($rest:tt)*) => {
        $($importer)*! { {} $($rest)* }
    };
}

/// Has Cargo build the crate again when an environment variable changes.
#[doc(hidden)]
#[macro_export]
macro_rules! __track {
    ($variable:literal) => {
        const _: () = {
            let _ = ::core::option_env!($variable);
        };
    };
}

/// Generated code imports this under the name of each of its variables. A `let` can hide a function, but not the
/// constant of that name that the user may have.
pub fn shield() {}

/// What a method returns that generated code adds to every type, and that a type's own method would win over.
pub struct NoMethod;

#[diagnostic::on_unimplemented(
    message = "this is both a method of the value and a function of the `#[fuse] mod`",
    label = "call one of them by its path, or rename it"
)]
pub trait IsNoMethod {}

impl IsNoMethod for NoMethod {}

/// Has rustc check that a value has no method of its own with the name of a function that was inlined.
#[inline(always)]
pub fn has_no_such_method(_: impl IsNoMethod) {}

/// What generated code gets for a variable that is no function.
pub struct NotCallable;

#[diagnostic::on_unimplemented(
    message = "this is both a variable that can be called and a function of the language or of the `#[fuse] mod`",
    label = "rename the variable, or write its type"
)]
pub trait IsNotCallable {}

impl IsNotCallable for NotCallable {}

/// Has rustc check that a variable which has the name of a function that was inlined is no function itself.
#[inline(always)]
pub fn is_not_callable(_: impl IsNotCallable) {}

/// A variable's value, which a name means unless there is a function of that name.
pub struct Fallback<V>(Option<V>);

/// A `Fallback` that holds `value`.
#[inline(always)]
pub fn fallback<V>(value: V) -> Fallback<V> {
    Fallback(Some(value))
}

/// A `Fallback` whose value will not be asked for.
#[inline(always)]
pub fn no_fallback<V>() -> Fallback<V> {
    Fallback(None)
}

/// What rustc has found under a name: a function, which is `Copy`, or else a `Fallback`.
pub trait Found {
    /// The function's type, or the variable's.
    type Value;
    /// Whether no function was found.
    const IS_FALLBACK: bool;
    /// The function, or the variable's value.
    fn value(found: Self) -> Self::Value;
}

impl<F: Copy> Found for F {
    type Value = F;
    const IS_FALLBACK: bool = false;

    #[inline(always)]
    fn value(function: F) -> F {
        function
    }
}

impl<V> Found for Fallback<V> {
    type Value = V;
    const IS_FALLBACK: bool = true;

    #[inline(always)]
    fn value(fallback: Self) -> V {
        fallback.0.expect("generated code fills a fallback that no function hides")
    }
}

/// [`Found::IS_FALLBACK`], for a type that cannot be named.
#[inline(always)]
pub fn is_fallback<F: Found>(_: F) -> bool {
    F::IS_FALLBACK
}
