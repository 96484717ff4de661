//! How a host expression names a struct, a list, or a part of one.
//!
//! An element whose index is on the device cannot be named before the launch. So code that names one runs for every
//! element of its list, and the kernel looks the result up:
//!
//! ```text
//! for layer in layers { x *= layer.config.rate }      for value0 in layers { column.push(value0.config.rate) }
//! ```

use super::At;
use super::Tracer;
use super::aggregates::{Hop, Origin, Row};
use super::resolve::Resolver;
use super::scope::Value;
use crate::array_ir::NodeId;
use crate::syntax::host::{Mention, Statement, Usage};
use crate::syntax::signature::Passed;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::Error;
use syn::spanned::Spanned;

/// The element at `index` of `list`, which host code has in `variable`.
pub struct Element {
    variable: Ident,
    list: TokenStream,
    index: NodeId,
}

impl Tracer<'_> {
    /// Whether host code gets at `origin` by going through all the elements of its lists. Code that a release may have
    /// had indexes them as Rust does, unless this is `for_import`.
    pub(super) fn is_iterated(&self, origin: &Origin, for_import: bool) -> bool {
        let always = for_import || self.scope.types.module.is_exported;
        origin.route.iter().any(|hop| matches!(*hop, Hop::Element(index) if always || !self.ir.on_host(index)))
    }

    /// The element of a list that host code which names `origin` is for, if any.
    pub(super) fn row_of(&self, origin: &Origin, for_import: bool) -> Option<Row> {
        if self.is_iterated(origin, for_import) { origin.row } else { self.locals[origin.root].row }
    }

    pub(super) fn push_for_each(&mut self, elements: Vec<Element>, body: Vec<Statement>) {
        let each = |body, Element { variable, list, .. }| vec![Statement::Each { element: variable, list, body }];
        self.host.body.extend(elements.into_iter().rfold(body, each));
    }
}

impl<'a> Resolver<'_, 'a> {
    /// `origin` as a place.
    pub fn place(&mut self, origin: &Origin, at: At) -> TokenStream {
        self.place_for(origin, false, at)
    }

    fn place_for(&mut self, origin: &Origin, for_import: bool, at: At) -> TokenStream {
        if self.tracer.locals[origin.root].frame != self.tracer.frame {
            self.misuse(Error::new_spanned(
                at,
                "this host value belongs to another function, so ordinary Rust cannot use it here",
            ));
        }
        let (is_iterated, mut depth) = (self.tracer.is_iterated(origin, for_import), 0);
        let mut place = self.named(origin.root, at.span()).into_token_stream();
        for hop in &origin.route {
            place = match *hop {
                Hop::Member(ref member) => quote!(#place.#member),
                Hop::Position(position) => quote!(#place[#position]),
                Hop::Element(index) if is_iterated => {
                    depth += 1;
                    let element = self.element(depth - 1, place, index, origin, at);
                    quote!((*#element))
                }
                Hop::Element(index) => {
                    let index = self.export(index);
                    quote!(#place[#index])
                }
            };
        }
        place
    }

    /// The variable for the element of `list` at `index`, where that is within so many other lists.
    fn element(&mut self, depth: usize, list: TokenStream, index: NodeId, origin: &Origin, at: At) -> Ident {
        if depth == self.resolved.elements.len() {
            let variable = self.tracer.host.invent(at.span(), self.tracer.namer);
            self.resolved.elements.push(Element { variable, list: list.clone(), index });
            self.resolved.row = origin.row;
        }
        let Element { variable, list: known, index: same } = &self.resolved.elements[depth];
        let (variable, is_same) = (variable.clone(), *same == index && known.to_string() == list.to_string());
        if !is_same {
            self.misuse(Error::new_spanned(
                at,
                "ordinary Rust can use an element of only one list at a time; split this expression",
            ));
        }
        variable
    }

    /// What stands for the name of `mention`, and for its fields as far as `value`, which is at `origin`.
    pub(super) fn part_of_parameter(
        &mut self,
        value: &Value<'a>,
        origin: &Origin,
        mention: &Mention,
        rest: &[syn::Member],
    ) -> TokenStream {
        let reached = rest.iter().fold(value, |value, member| value.field(member).map_or(value, |(part, _)| part));
        if matches!(reached, Value::Alias(_)) && mention.usage != Usage::Extents && self.tracer.has_changed(reached) {
            self.resolved.on_device.get_or_insert_with(|| mention.name.clone());
        }
        let (place, is_root) = (self.place(origin, mention.name), origin.route.is_empty());
        let is_reference = if let Value::Field(field) = value { field.is_reference } else { !is_root };
        match mention.usage {
            Usage::Dereferenced if is_root && origin.path.is_some() => quote!(*#place),
            Usage::Read | Usage::Argument | Usage::MayChange | Usage::Formatted if is_reference && rest.is_empty() => {
                quote!((&#place))
            }
            _ => place,
        }
    }

    /// `value` as an argument of an imported function's host code, if it is on the host.
    pub fn argument(&mut self, value: &Value<'a>, wanted: Passed, at: At) -> Option<TokenStream> {
        let (place, given) = match (value, value.origin()) {
            (_, Some(origin)) => (self.place_for(origin, true, at), Passed::ByValue),
            (&Value::Host(local), _) => {
                (self.named(local, at.span()).into_token_stream(), self.tracer.locals[local].passed())
            }
            _ => (self.rust_value(value, at.span())?, Passed::ByValue),
        };
        if let (&Value::Host(local), Passed::Mutable) = (value, wanted) {
            self.resolved.changes.push(super::changes::Change::Local(local));
        }
        Some(match (wanted, given) {
            (Passed::Shared, Passed::ByValue) => quote!(&#place),
            (Passed::Mutable, Passed::ByValue) => quote!(&mut #place),
            _ => place,
        })
    }
}
