//! Gives the parameters of the function that is being compiled their values.

use super::aggregates::{Aggregate, Field, Hop, Origin};
use super::scope::{Binding, Generator, Value, Variable};
use super::{Tracer, error};
use crate::array_ir::{Column, Graph, NodeId};
use crate::ops::Prim;
use crate::syntax::contents::{Contents, Form};
use crate::syntax::host::{FieldPath, FieldRead, LocalId, Source};
use crate::syntax::signature::{Declared, Param, Passed, behind_reference};
use crate::types::{Kind, Ty};
use std::rc::Rc;
use syn::Result;

/// Where a part of a parameter is.
struct Within {
    origin: Origin,
    is_mutable: bool,
    /// How many of it there are, if it is in a list whose length the call decides.
    count: Option<NodeId>,
}

impl<'a> Tracer<'a> {
    pub(super) fn parameter(&mut self, param: &Param<'a>) -> Result<()> {
        let is_mutable = param.written.is_some_and(|ty| behind_reference(ty).0 == Passed::Mutable);
        let binding = if is_mutable { Binding::MutableReference } else { Binding::Input };
        match &param.declared {
            Declared::Array(array) => {
                let rank = self.scope.types.rank(array.rank).expect("each rank has been given");
                let ty = array.ty.unwrap_or_else(|| self.ir.types.fresh(Kind::STORABLE));
                let (storage, state) = self.ir.param(&param.name.to_string(), ty, rank, is_mutable);
                self.host.operands.push(Source::Parameter);
                let variable = self.declare(&param.name, Value::Array(state), binding);
                if is_mutable {
                    (self.variables[variable].param, self.variables[variable].rounds) = (Some(storage), true);
                }
            }
            Declared::Holder(contents) => {
                let value = self.holder(param, contents, is_mutable).1;
                self.declare(&param.name, value, binding);
            }
            &Declared::Number(ty) if self.ir.types.kind(ty) == Kind::STORABLE => {
                return error(
                    &param.name,
                    "a host value cannot be of any `Storable` type; bound the type by `Element`, or pass a `Scalar`",
                );
            }
            _ => {
                let local = self.host_param(param);
                self.declare(&param.name, Value::Host(local), Binding::local(param.mutable));
            }
        }
        Ok(())
    }

    /// A struct, a list or a `Random`: its local, and its value.
    pub(super) fn holder(
        &mut self,
        param: &Param<'a>,
        contents: &Contents<'a>,
        is_mutable: bool,
    ) -> (LocalId, Value<'a>) {
        let local = self.host_param(param);
        let path = FieldPath { param: local, id: contents.id(), steps: Vec::new(), name: param.name.to_string() };
        let origin = Origin { path: Some(path), ..Origin::of_local(local) };
        let mut value = self.held(contents, &Within { origin: origin.clone(), is_mutable, count: None });
        value.set_origin(origin);
        if let Value::Random(generator) = &mut value {
            generator.local = Some(local);
        }
        (local, value)
    }

    fn held(&mut self, contents: &Contents<'a>, at: &Within) -> Value<'a> {
        let path = at.origin.path.as_ref().expect("it is within a parameter");
        let field = |ty, form| Value::Field(Rc::new(Field { ty, form, origin: None, is_reference: false }));
        let then = |hop, position| Within { origin: at.origin.then(hop, position), ..*at };
        let (parts, lengths) = match contents {
            &Contents::Array { ty, rank, is_writable } => {
                return self.held_array(path, ty, rank, at.is_mutable && is_writable, at.count);
            }
            Contents::Random if at.is_mutable && at.count.is_none() => {
                self.has_generator = true;
                return Value::Random(Generator {
                    key: self.read_field(path, FieldRead::Key, Ty::Usize).1,
                    local: None,
                });
            }
            &Contents::Number(ty) if self.ir.types.kind(ty) != Kind::STORABLE => return field(Some(ty), Form::Real),
            Contents::Number(_) | Contents::Random => return field(None, Form::Real),
            Contents::Host(form) => return field(None, form.clone()),
            Contents::Struct(record) => {
                let fields = record.fields.iter().enumerate();
                (
                    fields
                        .map(|(k, (member, inner))| self.held(inner, &then(Hop::Member(member.clone()), Some(k))))
                        .collect(),
                    None,
                )
            }
            Contents::Fixed(inner, length) => {
                ((0..*length).map(|k| self.held(inner, &then(Hop::Position(k), Some(k)))).collect(), None)
            }
            Contents::List(inner) => {
                let length = self.read_field(path, FieldRead::Length, Ty::Usize).1;
                let count = at.count.map_or(length, |outer| self.ir.apply(Prim::Mul, &[outer, length]));
                let each = Within { count: Some(count), ..then(Hop::Element(Graph::ZERO), None) };
                (vec![self.held(inner, &each)], Some([length, count]))
            }
        };
        Value::Aggregate(Rc::new(Aggregate { contents: contents.clone(), parts, lengths, origin: None, is_lazy: true }))
    }

    fn held_array(
        &mut self,
        path: &FieldPath,
        ty: Ty,
        rank: usize,
        is_writable: bool,
        count: Option<NodeId>,
    ) -> Value<'a> {
        let (offsets, (storage, state)) = match count {
            None => (None, self.ir.param(&path.name, ty, rank, is_writable)),
            Some(length) => {
                self.need_table();
                let (input, start) = self.new_input(Ty::Usize);
                (Some(input), self.ir.list_param(Column { start, length }, &path.name, ty, rank, is_writable))
            }
        };
        self.host.operands.push(Source::Field { path: path.clone(), rank, is_writable, offsets });
        self.unchanged.insert(state);
        let variable =
            Variable { param: Some(storage), rounds: true, ..Variable::new(&path.name, Value::Array(state)) };
        if is_writable { self.new_alias(variable) } else { Value::Array(state) }
    }
}
