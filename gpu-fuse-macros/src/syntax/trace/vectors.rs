//! Lists of scalars as vectors: `[a, b, c]`, and the standard library's arrays and slices among host values.

use super::aggregates::Row;
use super::patterns::Brackets;
use super::scope::Value;
use super::typing::{Subject, check_rank, rank_noun};
use super::{At, Tracer, error};
use crate::array_ir::{Graph, NodeId};
use crate::ops::Prim;
use crate::syntax::contents::Form;
use crate::syntax::host::{LocalId, Statement};
use crate::types::Ty;
use quote::quote;
use syn::Result;

/// A vector of up to so many elements is a choice between its scalars. A longer one is in memory.
pub const MOST_CHOSEN: usize = 32;

impl<'a> Tracer<'a> {
    /// The parts, along a new first axis.
    pub(super) fn vector(&mut self, parts: Vec<Value<'a>>, at: At) -> Result<NodeId> {
        let mut parts = parts.into_iter().map(|part| self.array_of(part, at)).collect::<Result<Vec<_>>>()?;
        let Some(&first) = parts.first() else { return error(at, "an empty list is no array; write `zeros([0])`") };
        self.make_alike(&mut parts, Subject::Noun("a list"), at)?;
        if let Some(&other) = parts.iter().find(|&&part| self.ir.rank(part) != self.ir.rank(first)) {
            let [a, b] = [first, other].map(|id| rank_noun(self.ir.rank(id)));
            return error(at, format!("a list cannot have both {a} and {b}; use `broadcast_to` or `full`"));
        }
        check_rank(self.ir.rank(first) + 1, at)?;
        if parts.len() <= MOST_CHOSEN {
            return Ok(self.ir.vector(&parts));
        }
        parts.iter_mut().for_each(|part| *part = self.ir.insert_axis(*part, 0));
        Ok(self.ir.concat(&parts, 0, "[..]"))
    }

    /// The elements of `vector`, as a list like `parts`.
    pub(super) fn elements_like(&mut self, parts: &[Value<'a>], vector: NodeId, at: At) -> Result<Value<'a>> {
        self.expect_rank(vector, self.ir.rank(vector).max(1), &"a list", at)?;
        self.ir.declare_extent(self.ir.shape(vector)[0], parts.len() as u64);
        let element = |(position, part): (usize, &Value<'a>)| {
            let index = self.ir.integer(position as i128, Ty::Usize);
            let in_range = self.ir.apply(Prim::Lt, &[index, self.ir.shape(vector)[0]]);
            let element = self.ir.read(vector, &self.ir.row(vector, index, in_range));
            if let Value::List(inner) = part {
                self.elements_like(inner, element, at)
            } else {
                Ok(Value::Array(element))
            }
        };
        parts.iter().enumerate().map(element).collect::<Result<_>>().map(Value::List)
    }

    /// The elements of a host value whose length is written.
    pub(super) fn host_elements(&mut self, local: LocalId, length: usize) -> Vec<Value<'a>> {
        if self.locals[local].elements.is_empty() {
            self.locals[local].elements =
                (0..length).map(|position| self.part(local, position, Brackets::List)).collect();
        }
        self.locals[local].elements.iter().copied().map(Value::Host).collect()
    }

    /// A host value that is an array or a slice. A long one is copied to the argument table.
    pub(super) fn host_vector(
        &mut self,
        local: LocalId,
        element: &Form,
        length: Option<usize>,
        at: At,
    ) -> Result<NodeId> {
        if let Some(length) = length.filter(|&length| length <= MOST_CHOSEN || matches!(element, Form::Vector(..))) {
            let parts = self.host_elements(local, length);
            return self.vector(parts, at);
        }
        if self.locals[local].row.is_some() || matches!(element, Form::Vector(..)) {
            return error(
                at,
                "only a literal length lets a kernel index this; give the field an array type, such as `Vector<f32>`",
            );
        }
        let count = match length {
            Some(length) => self.ir.integer(length as i128, Ty::Usize),
            None => {
                let length = self.derived(local, None, |name| quote!(<[_]>::len(&#name[..])));
                self.locals[length].ty = Some(Ty::Usize);
                self.number(length)
            }
        };
        let spans = self.host.locals[local].spans;
        let (list, variable) = (self.local_name(local, spans[1]), self.host.invent(spans[1], self.namer));
        let outer = std::mem::take(&mut self.host.body);
        let one = self.new_local(quote!(*#variable), None, Vec::new(), spans);
        self.locals[one].row = Some(Row { index: self.ir.arange(count), in_range: Graph::TRUE, count });
        self.locals[one].form = element.clone();
        self.locals[one].variable = self.locals[local].variable.clone();
        let vector = self.array_of(Value::Host(one), at);
        let body = std::mem::replace(&mut self.host.body, outer);
        self.host.body.push(Statement::Each { element: variable, list: quote!(#list), body });
        // Elements that are demanded to agree would be one number.
        self.entries.retain(|&entry, _| self.ir.rank(entry) == 0);
        vector
    }
}
