//! A host value that a helper knows only by its traits. A method of it is the trait's, even if the value's type has one
//! of its own. So the receiver is passed through a function that returns `impl Trait`.

use super::Tracer;
use super::generics::has_methods;
use crate::syntax::host::LocalId;
use crate::syntax::names::count_mentions;
use crate::syntax::signature::{Passed, behind_reference, bounds_of, is_trait, last_name};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{Type, TypeParamBound};

#[derive(Clone)]
pub struct Bounded {
    bounds: TokenStream,
    route: Route,
}

/// How the receiver gets to that function.
#[derive(Clone, Copy)]
enum Route {
    /// It is a reference.
    Through(Passed),
    Borrow(Passed),
    Move,
}

impl Bounded {
    pub fn receiver(self, tracer: &mut Tracer, value: &Ident, is_in_closure: bool) -> TokenStream {
        let borrow = |passed| if passed == Passed::Mutable { quote!(&mut) } else { quote!(&) };
        let (borrow, dereference, argument) = match self.route {
            Route::Through(passed) => (borrow(passed), quote!(*), quote!(*#value)),
            Route::Borrow(passed) => (borrow(passed), quote!(*), quote!(#value)),
            // The closure may run many times.
            Route::Move if is_in_closure => return value.to_token_stream(),
            Route::Move => (quote!(), quote!(), quote!(#value)),
        };
        let (bounds, function) = (self.bounds, tracer.namer.ident("__bounded"));
        let param = tracer.host.invent(value.span(), tracer.namer);
        let ty = quote!(#borrow (impl #bounds));
        quote!((#dereference ({ fn #function(#param: #ty) -> #ty { #param } #function })(#borrow #argument)))
    }
}

impl Tracer<'_> {
    /// What the current function knows of its parameter `name: ty`, if that is only some traits.
    pub(super) fn bounded(&self, local: LocalId, name: &syn::PatIdent, ty: &Type) -> Option<Bounded> {
        let ((passed, target), function) = (behind_reference(ty), self.scope.function);
        self.scope.generics.as_ref()?;
        let bounds = match target {
            Type::ImplTrait(written) => written.bounds.iter().collect(),
            _ => {
                let is_named = |param: &&syn::TypeParam| last_name(target).is_some_and(|it| it.ident == param.ident);
                bounds_of(function.sig.generics.type_params().find(is_named)?, &function.sig.generics)
            }
        };
        let bounds: Vec<_> = bounds.into_iter().filter(|bound| matches!(bound, TypeParamBound::Trait(_))).collect();
        if !bounds.iter().any(has_methods) || !bounds.iter().all(|bound| self.is_self_contained(bound)) {
            return None;
        }
        let route = match passed {
            Passed::Shared | Passed::Mutable if self.locals[local].passed() == Passed::ByValue => return None,
            Passed::Shared | Passed::Mutable => Route::Through(passed),
            Passed::ByValue if bounds.iter().any(|bound| is_trait(bound, &["Copy"])) => {
                Route::Borrow(if name.mutability.is_some() { Passed::Mutable } else { Passed::Shared })
            }
            Passed::ByValue if count_mentions(function.block.to_token_stream(), &name.ident) == 1 => Route::Move,
            Passed::ByValue => return None,
        };
        Some(Bounded { bounds: quote!(#(#bounds)+*), route })
    }
}
