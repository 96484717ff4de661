//! What a struct that has arrays gets beside it, so that kernels anywhere can reach its fields and return one.

use crate::syntax::Namer;
use crate::syntax::contents::{Contents, Record, is_conditional};
use proc_macro2::TokenStream;
use quote::quote;
use syn::Path;

/// Its implementation of the runtime's `Holder`, and its constructor.
///
/// A field may only have the name of an array's type. So the bounds are written as if they depended on a lifetime,
/// which puts off checking them until a kernel uses the struct.
pub fn implementations(record: &Record, runtime: &Path, namer: &Namer) -> TokenStream {
    let (item, id, fuse) = (record.item, record.id(), quote!(#runtime::__private));
    // No import can shield a parameter from a constant of its name, so the names are ones that nothing has.
    let [path, rest, is_exclusive, visit] =
        ["__path", "__rest", "__is_exclusive", "__visit"].map(|wish| namer.ident(format!("{wish}_{id:x}")));
    let (mut generics, mut arms) = (item.generics.clone(), Vec::new());
    for (position, ((member, contents), syn::Field { ty, .. })) in record.fields.iter().zip(&item.fields).enumerate() {
        let (bound, call) = match contents {
            Contents::Host(_) => continue,
            Contents::Number(_) => (quote!(Element), quote!(visit_number(&self.#member, #visit))),
            _ => (quote!(Holder), quote!(Holder::visit(&self.#member, #rest, #is_exclusive, #visit))),
        };
        generics.make_where_clause().predicates.push(syn::parse_quote!(for<'__any> #ty: #fuse::#bound));
        arms.push(quote!([#position, #rest @ ..] => #fuse::#call,));
    }
    let (name, conditions) =
        (&item.ident, Vec::from_iter(item.attrs.iter().filter(|attr| attr.path().is_ident("cfg"))));
    let ((params, arguments, own_bounds), bounds) = (item.generics.split_for_impl(), &generics.where_clause);
    let (members, types) = (item.fields.members(), item.fields.iter().map(|field| &field.ty));
    let values = (0..item.fields.len()).map(syn::Index::from);
    let constructor = (!item.fields.iter().any(is_conditional)).then(|| {
        quote! {
            #[doc(hidden)]
            pub fn __from_fields(#rest: (#(#types,)*)) -> Self {
                Self { #(#members: #rest.#values),* }
            }
        }
    });
    quote! {
        #(#conditions)*
        #[allow(private_bounds, unused_variables, deprecated)]
        unsafe impl #params #fuse::Holder for #name #arguments #bounds {
            const ID: #fuse::u64 = #id;

            #[inline]
            fn visit<'__fields>(
                &'__fields self,
                #path: &[#fuse::usize],
                #is_exclusive: #fuse::bool,
                #visit: #fuse::Visit<'_, '__fields>,
            ) {
                match #path {
                    #(#arms)*
                    _ => {}
                }
            }
        }

        #(#conditions)*
        #[allow(dead_code, private_interfaces, deprecated, clippy::type_complexity)]
        impl #params #name #arguments #own_bounds {
            #constructor
        }
    }
}
