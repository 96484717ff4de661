//! Prints the function that runs an exported function's host code for its importers. `crossings.rs` says how it is
//! called.

use super::{Printer, parse};
use crate::backend::rust;
use crate::expand::Context;
use crate::syntax::host::crossings;
use crate::syntax::signature::{behind_reference, element_generics};
use crate::syntax::{Function, Role, Traced, is_stand_in, mentions, role};
use crate::types::Ty;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{FnArg, GenericParam};

/// `passed` has the positions of the parameters that it takes. A function with no host code needs none.
pub fn host_function(
    function: Function,
    Traced { program, host, .. }: Traced,
    passed: &[usize],
    context: &Context,
) -> TokenStream {
    if host.body.iter().flat_map(crate::syntax::host::Statement::walk).all(|it| it.is_field()) {
        return TokenStream::new();
    }
    let (runtime, crossings) = (&context.runtime, crossings(&host.body));
    let (fuse, mut printer) =
        (format!("{}::__private", runtime.to_token_stream()), Printer::new(host, &program.generics, &context.namer));
    // No import can shield a parameter from a constant of its name, so the name is one that nothing has.
    printer.cross = format!("__cross_{:x}", function.module.id);
    let types: Vec<_> = crossings.iter().map(|&crossing| printer.type_of(crossing)).collect();
    printer.witnesses(|generic| program.generics[generic].name.is_some() || types.contains(&Ty::Generic(generic)));
    printer.statements(&printer.body.clone());
    let witnesses: String = types.iter().map(|&ty| printer.witness_of(ty) + ",").collect();
    printer.put(format!("({witnesses})"));

    let written = |&ty: &Ty| {
        let Ty::Generic(generic) = ty else { return format!("{fuse}::PhantomData<{fuse}::{ty}>,") };
        let signed = printer.host.negated.contains(&generic).then_some(&"Signed");
        let bounds: Vec<_> =
            rust::bounds(program.generics[generic].kind).iter().map(|name| format!("{fuse}::{name}")).collect();
        let (bounds, signed) = (bounds.join(" + "), signed.map_or(String::new(), |name| format!(" + {fuse}::{name}")));
        let opaque = || format!("impl {fuse}::Stored<Compute: {bounds}> + {bounds}{signed} + 'static");
        format!("{fuse}::PhantomData<{}>,", program.generics[generic].name.clone().unwrap_or_else(opaque))
    };
    let (returned, fuse) = (parse(&types.iter().map(written).collect::<String>()), quote!(#runtime::__private));
    let (sig, cross, body) = (&function.item.sig, parse(&printer.cross), printer.finish(runtime, TokenStream::new()));
    let param = |&position: &usize| {
        let FnArg::Typed(syn::PatType { pat, ty, .. }) = &sig.inputs[position] else {
            unreachable!("`self` has its type written")
        };
        let target = behind_reference(ty).1;
        if role(function, ty) == Role::Holder { quote!(#pat: &#target) } else { quote!(#pat: #ty) }
    };
    let (params, elements) =
        (passed.iter().map(param), element_generics(&sig.generics).into_iter().map(|(name, _)| name));

    // The type parameters of arrays and closures go, with their bounds.
    let gone: Vec<_> = sig
        .generics
        .type_params()
        .filter(|param| is_stand_in(param, &sig.generics))
        .map(|param| &param.ident)
        .collect();
    let own = sig.generics.params.iter().skip(function.method.map_or(0, |method| method.inherited));
    let generics = own.filter(|param| !matches!(param, GenericParam::Type(param) if gone.contains(&&param.ident)));
    let predicates = sig.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let predicates =
        predicates.filter(|predicate| !gone.iter().any(|name| mentions(predicate.to_token_stream(), name)));
    let (vis, name) = (&function.item.vis, function.host_function());
    let conditions =
        function.item.attrs.iter().filter(|attr| attr.path().is_ident("cfg") || attr.path().is_ident("allow"));
    quote! {
        #(#conditions)*
        #[doc(hidden)]
        #[inline]
        #[allow(unused, non_snake_case, private_interfaces, clippy::all)]
        #vis fn #name<#(#generics),*>(
            #(#params,)*
            _: (#(#fuse::PhantomData<#elements>,)*),
            #cross: &mut dyn ::core::ops::FnMut(#fuse::usize, #fuse::u64) -> #fuse::u64,
        ) -> (#returned) where #(#predicates),* { #body }
    }
}
