//! Finds the generic arguments of a helper that are not written, where the written types of its arguments show them.

use super::Tracer;
use super::arguments::Argument;
use super::generics::{GenericArguments, find_param, param_name};
use super::scope::Value;
use crate::syntax::names::mentions;
use crate::syntax::signature::{self, behind_reference, last_name};
use crate::syntax::tree::as_name;
use proc_macro2::Ident;
use quote::ToTokens;
use syn::{GenericArgument, Generics, ItemFn, PathArguments, Type};

impl Tracer<'_> {
    /// Adds the arguments that the types of `arguments` show.
    pub(super) fn infer_generics(&self, known: &mut GenericArguments, function: &ItemFn, arguments: &[Argument]) {
        let mut matcher = Matcher { generics: &function.sig.generics, known };
        for Argument { ty, value, .. } in arguments {
            match (ty, value) {
                (Some(ty), &Value::Host(local)) => {
                    self.locals[local].written.iter().for_each(|given| matcher.types(ty, given))
                }
                (Some(ty), Value::List(items)) => {
                    if let Type::Array(array) = behind_reference(ty).1 {
                        matcher.name(as_name(&array.len), &items.len());
                    }
                }
                _ => {}
            }
        }
        // A helper often has its caller's own parameter, under the same name. `coerce` has rustc check that guess.
        let is_checked =
            |name: &Ident, it: &Argument| matches!(it.value, Value::Host(_)) && mentions(it.ty.to_token_stream(), name);
        for name in self.kernel().sig.generics.params.iter().filter_map(param_name) {
            if mentions(function.block.to_token_stream(), name) && arguments.iter().any(|it| is_checked(name, it)) {
                matcher.name(Some(name), name);
            }
        }
    }
}

/// Reads generic arguments off a value's type, by laying the parameter's type over it.
struct Matcher<'m> {
    generics: &'m Generics,
    known: &'m mut GenericArguments,
}

impl Matcher<'_> {
    /// Notes that `name`, if it is a generic parameter, stands for `argument`. Says whether it is one.
    fn name(&mut self, name: Option<&Ident>, argument: &dyn ToTokens) -> bool {
        let Some(name) = name.filter(|name| find_param(self.generics, name).is_some()) else { return false };
        if !self.known.iter().any(|(own, _)| own == name) {
            self.known.push((name.clone(), argument.to_token_stream()));
        }
        true
    }

    fn types(&mut self, declared: &Type, given: &Type) {
        match (signature::unwrap(declared), signature::unwrap(given)) {
            (_, Type::Infer(_) | Type::ImplTrait(_)) => {}
            (Type::Path(path), _) if path.qself.is_none() && self.name(path.path.get_ident(), given) => {}
            (Type::Reference(declared), _) => self.types(&declared.elem, behind_reference(given).1),
            (Type::Array(declared), Type::Array(given)) => {
                self.types(&declared.elem, &given.elem);
                self.name(as_name(&declared.len), &given.len);
            }
            (
                Type::Slice(declared),
                Type::Slice(syn::TypeSlice { elem, .. }) | Type::Array(syn::TypeArray { elem, .. }),
            ) => {
                self.types(&declared.elem, elem);
            }
            (Type::Tuple(declared), Type::Tuple(given)) => {
                declared.elems.iter().zip(&given.elems).for_each(|(a, b)| self.types(a, b))
            }
            _ => {
                let (Some(declared), Some(given)) = (last_name(declared), last_name(given)) else { return };
                if let (PathArguments::AngleBracketed(a), PathArguments::AngleBracketed(b)) =
                    (&declared.arguments, &given.arguments)
                    && declared.ident == given.ident
                {
                    a.args.iter().zip(&b.args).for_each(|(a, b)| self.arguments(a, b));
                }
            }
        }
    }

    fn arguments(&mut self, declared: &GenericArgument, given: &GenericArgument) {
        match (declared, given) {
            (GenericArgument::Type(declared), GenericArgument::Type(given)) => self.types(declared, given),
            // A constant's name parses as a type.
            (GenericArgument::Type(Type::Path(path)), GenericArgument::Const(given)) => {
                _ = self.name(path.path.get_ident(), given)
            }
            _ => {}
        }
    }
}
