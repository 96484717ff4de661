//! Advice for those who write `eye(n)`, `ones([n])` or `linspace(a, b, n)`, as they would in NumPy.
//!
//! Such a call has only host values, so it is ordinary Rust, and may well be of the user's own function. The macro
//! cannot tell. It therefore has rustc give the advice if there is no such function, and adds it to its own errors.

use super::Tracer;
use crate::syntax::builtins::advice_for_source;
use crate::syntax::tree::{as_name, unwrap};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote_spanned};
use syn::{Error, Expr};

impl Tracer<'_> {
    /// What stands for the item `name`, if `written` calls it and it is named like a source of arrays.
    pub(super) fn own_or_advice(&mut self, name: &Ident, written: &Expr) -> Option<TokenStream> {
        let Expr::Call(call) = unwrap(written) else { return None };
        let advice = advice_for_source(name).filter(|_| as_name(&call.func) == Some(name))?;
        self.supposed_source.get_or_insert_with(|| name.clone());

        let span = Span::call_site().located_at(name.span());
        let (name, message) = (Ident::new(&name.to_string(), span), format!("there is no function `{name}`; {advice}"));
        let types: Vec<_> = (0..call.args.len()).map(|k| format_ident!("__A{k}")).collect();
        // An import succeeds if any namespace has the name, and the empty module sees to that. So the inner `__own`
        // hides the outer one exactly if the user has a function of that name.
        Some(quote_spanned!(span=> ({
            #[diagnostic::on_unimplemented(message = #message, label = "not found")]
            trait __Found {}
            fn __own<#(#types,)* __R>(#(_: #types),*) -> __R where for<'a> &'a (): __Found {
                loop {}
            }
            {
                mod #name {}
                use #name as __own;
                __own
            }
        })))
    }

    /// `error` may well come of such a call, which the tracer has taken for one number.
    pub(super) fn with_advice(&self, error: Error) -> Error {
        let Some((name, advice)) = self.supposed_source.as_ref().and_then(|it| Some((it, advice_for_source(it)?)))
        else {
            return error;
        };
        let tokens = error.to_compile_error();
        Error::new_spanned(tokens, format!("{error}\n`{name}(..)` is ordinary Rust here; for an array, {advice}"))
    }
}
