//! Returns a kernel's value to its caller.

use super::resolve::Resolver;
use super::scope::Value;
use super::{At, Tracer, error};
use crate::syntax::contents::Contents;
use crate::syntax::host::Returned;
use crate::syntax::signature::{Declared, Rank};
use crate::types::Kind;
use quote::quote;
use syn::Result;

impl<'a> Tracer<'a> {
    /// Returns `value` as the signature declares.
    pub(super) fn give(&mut self, value: Value<'a>, declared: &Declared<'a>, at: At) -> Result<Returned> {
        if let Declared::Tuple(parts) = declared {
            let values = self.returned_tuple(value, parts.len(), at)?.into_iter().zip(parts);
            return values.map(|(value, part)| self.give(value, part, at)).collect::<Result<_>>().map(Returned::Tuple);
        }
        let declared = if let Declared::HostOrNumber(ty) = *declared { &Declared::Number(ty) } else { declared };
        let value = self.conform(value, declared, "the return type", at)?;
        match declared {
            Declared::Holder(contents) => self.give_contents(value, contents, at),
            Declared::Array(array) => {
                self.give_array(value, at)?;
                Ok(Returned::Array(if let Rank::Named(name) = array.rank { Some(name.clone()) } else { None }))
            }
            _ => self.give_number(value, at),
        }
    }

    fn give_array(&mut self, value: Value<'a>, at: At) -> Result<()> {
        let value = self.array_of(value, at)?;
        if self.ir.graph().moves(&self.ir.shape(value)) {
            let message = "only the device knows the length of this, so it cannot be returned; reduce it, or assign it \
                           to a slice of an array, as in `out[..k] = x[..k]`";
            return error(at, message);
        }
        self.ir.return_array(value);
        Ok(())
    }

    fn give_number(&mut self, value: Value<'a>, at: At) -> Result<Returned> {
        let value = self.array_of(value, at)?;
        let ty = self.ir.ty(value);
        if self.ir.types.kind(ty) == Kind::STORABLE || self.ir.rank(value) > 0 {
            return error(
                at,
                "only a number of a known kind can be returned to the host; return an array or a `Scalar`",
            );
        }
        self.ir.return_number(value);
        Ok(if ty.is_complex() { Returned::Complex } else { Returned::Number })
    }

    fn give_contents(&mut self, value: Value<'a>, contents: &Contents<'a>, at: At) -> Result<Returned> {
        match (self.expanded(value), contents) {
            (value, Contents::Array { .. }) => self.give_array(value, at).map(|()| Returned::Array(None)),
            (Value::List(parts), Contents::Fixed(element, _)) => parts
                .into_iter()
                .map(|part| self.give_contents(part, element, at))
                .collect::<Result<_>>()
                .map(Returned::List),
            (Value::Aggregate(aggregate), Contents::Struct(record)) => {
                let fields = aggregate.parts.iter().zip(&record.fields);
                let fields = fields
                    .map(|(part, (_, field))| self.give_contents(part.clone(), field, at))
                    .collect::<Result<_>>()?;
                let (module, name) =
                    (self.scope.types.module.path_to(record.module).expect("it has been named"), &record.item.ident);
                Ok(Returned::Struct(quote!(#module::#name), fields))
            }
            (Value::Field(field), Contents::Host(_)) => {
                let mut resolver = Resolver::new(self);
                let place = resolver.place(field.origin.as_ref().expect("it has been taken from its struct"), at);
                let resolved = resolver.finish(place);
                if resolved.row.is_some() || !resolved.exports.is_empty() {
                    return error(at, "a host value of a list's element cannot be returned");
                }
                resolved.misuse.map_or(Ok(Returned::Rust(resolved.code)), Err)
            }
            (value, Contents::Number(_) | Contents::Host(_)) => self.give_number(value, at),
            _ => error(at, format!("{} cannot be returned; take the struct as `&mut`, and update it", contents.noun())),
        }
    }
}
