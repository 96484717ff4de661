//! What the tracer must forget or read again after a host expression that may have changed a value.

use super::Tracer;
use super::scope::{Value, VariableId};
use crate::syntax::host::LocalId;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};

/// Something that a host expression may change.
pub enum Change {
    Local(LocalId),
    /// The numbers in a field of a variable, which the expression has in `copy`.
    Numbers {
        variable: VariableId,
        field: Vec<usize>,
        copy: Ident,
    },
}

impl Tracer<'_> {
    /// Forgets what was known of the numbers that a host expression may have changed.
    pub(super) fn note_change(&mut self, change: Change) {
        match change {
            Change::Local(local) => {
                (self.locals[local].number, self.locals[local].elements) = (None, Vec::new());
                self.known_fields.retain(|known| known.path.param != local);
            }
            Change::Numbers { variable, field, copy } => {
                let old = self.variables[variable].value.field_mut(&field).clone();
                *self.variables[variable].value.field_mut(&field) = self.read_back_value(old, copy.into_token_stream());
            }
        }
    }

    fn read_back_value<'v>(&mut self, old: Value<'v>, place: TokenStream) -> Value<'v> {
        let mut each = |parts: Vec<Value<'v>>, select: fn(&TokenStream, syn::Index) -> TokenStream| {
            parts
                .into_iter()
                .enumerate()
                .map(|(k, part)| self.read_back_value(part, select(&place, k.into())))
                .collect()
        };
        match old {
            Value::Tuple(parts) => Value::Tuple(each(parts, |place, k| quote!(#place.#k))),
            Value::List(parts) => Value::List(each(parts, |place, k| quote!(#place[#k]))),
            Value::Array(id) => Value::Array(self.read_back(id, place)),
            _ => old,
        }
    }
}
