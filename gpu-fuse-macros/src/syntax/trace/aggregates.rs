//! Structs and lists as values. Both are *aggregates* of other values.
//!
//! An aggregate that is a parameter, or a part of one, has an *origin*: it is still there as a Rust value, which host
//! expressions can name. Its parts are worked out only when they are asked for, so a field that the body does not use
//! costs nothing. In a list whose length only the call knows, each array is a column for all the elements, and an
//! element is a *row* of those columns.

use super::scope::{Alias, Value};
use super::{At, Tracer, error};
use crate::array_ir::{Graph, NodeId};
use crate::ops::Prim;
use crate::syntax::contents::{Contents, Form, Record};
use crate::syntax::host::{FieldPath, LocalId};
use crate::types::Ty;
use quote::ToTokens;
use std::rc::Rc;
use syn::{Member, Result};

#[derive(Clone)]
pub struct Aggregate<'a> {
    pub contents: Contents<'a>,
    /// The fields of a struct, or the elements of a list. One whose length the call decides has one part, for them all.
    pub parts: Vec<Value<'a>>,
    /// Of such a list: its length, and how many elements there are in it and in its like in the lists round it.
    pub lengths: Option<[NodeId; 2]>,
    pub origin: Option<Origin>,
    /// Its parts are still those of the whole parameter, with no origin and no row of their own.
    pub is_lazy: bool,
}

/// A field that is a host value.
#[derive(Clone)]
pub struct Field {
    /// Its type, if it is a number that the runtime can read.
    pub ty: Option<Ty>,
    pub form: Form,
    pub origin: Option<Origin>,
    /// It has been taken with `&`.
    pub is_reference: bool,
}

#[derive(Clone, PartialEq)]
pub struct Origin {
    /// How the runtime finds it, if it is within a parameter.
    pub path: Option<FieldPath>,
    /// How host code finds it.
    pub root: LocalId,
    pub route: Vec<Hop>,
    pub row: Option<Row>,
}

#[derive(Clone, PartialEq)]
pub enum Hop {
    Member(Member),
    Position(usize),
    /// The element of a list at this index.
    Element(NodeId),
}

/// One element of a list, among all that its columns have.
#[derive(Clone, Copy, PartialEq)]
pub struct Row {
    pub index: NodeId,
    pub in_range: NodeId,
    pub count: NodeId,
}

impl Origin {
    pub fn of_local(root: LocalId) -> Origin {
        Origin { path: None, root, route: Vec::new(), row: None }
    }

    /// That of the part at `position`, or with none of an element of a list.
    pub fn then(&self, hop: Hop, position: Option<usize>) -> Origin {
        let mut inner = self.clone();
        if let Some(path) = &mut inner.path {
            path.steps.push(position);
            path.name += &match &hop {
                Hop::Member(member) => format!(".{}", member.to_token_stream()),
                Hop::Position(position) => format!("[{position}]"),
                Hop::Element(_) => "[..]".into(),
            };
        }
        inner.route.push(hop);
        inner
    }
}

impl<'a> Aggregate<'a> {
    pub fn record(&self) -> Option<&Rc<Record<'a>>> {
        if let Contents::Struct(record) = &self.contents { Some(record) } else { None }
    }

    pub fn hop(&self, position: usize) -> Hop {
        self.record().map_or(Hop::Position(position), |record| Hop::Member(record.fields[position].0.clone()))
    }
}

impl Field {
    pub fn field<'a>(&self, member: &Member) -> Value<'a> {
        let origin =
            self.origin.as_ref().map(|whole| Origin { path: None, ..whole.then(Hop::Member(member.clone()), None) });
        Value::Field(Rc::new(Field { ty: None, form: Form::Real, origin, is_reference: false }))
    }
}

impl<'a> Value<'a> {
    /// `&self`, which only a host value differs from.
    pub fn referred_to(mut self) -> Self {
        if let Value::Field(field) = &mut self {
            Rc::make_mut(field).is_reference = true;
        }
        self
    }

    /// A struct that the body has made.
    pub fn of_fields(record: Rc<Record<'a>>, parts: Vec<Value<'a>>) -> Self {
        Value::Aggregate(Rc::new(Aggregate {
            contents: Contents::Struct(record),
            parts,
            lengths: None,
            origin: None,
            is_lazy: false,
        }))
    }

    pub fn origin(&self) -> Option<&Origin> {
        match self {
            Value::Aggregate(aggregate) => aggregate.origin.as_ref(),
            Value::Field(field) => field.origin.as_ref(),
            _ => None,
        }
    }

    /// Calls `visit` on the origin of each struct, list and field within.
    pub fn each_origin(&mut self, visit: &mut impl FnMut(&mut Origin)) {
        match self {
            Value::Tuple(parts) | Value::List(parts) => parts.iter_mut().for_each(|part| part.each_origin(visit)),
            Value::Aggregate(aggregate) => {
                let aggregate = Rc::make_mut(aggregate);
                aggregate.parts.iter_mut().for_each(|part| part.each_origin(visit));
                aggregate.origin.iter_mut().for_each(visit);
            }
            Value::Field(field) => Rc::make_mut(field).origin.iter_mut().for_each(visit),
            _ => {}
        }
    }

    /// Whether two parts of structs are sure to be one value.
    pub fn is_same(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Array(a), Value::Array(b)) => a == b,
            (Value::Random(a), Value::Random(b)) => a.key == b.key,
            (Value::Aggregate(a), Value::Aggregate(b)) => {
                a.origin == b.origin && a.parts.iter().zip(&b.parts).all(|(a, b)| a.is_same(b))
            }
            (Value::Field(a), Value::Field(b)) => a.origin == b.origin,
            _ => false,
        }
    }

    pub fn set_origin(&mut self, origin: Origin) {
        match self {
            Value::Aggregate(aggregate) => Rc::make_mut(aggregate).origin = Some(origin),
            Value::Field(field) => Rc::make_mut(field).origin = Some(origin),
            _ => {}
        }
    }
}

impl<'a> Tracer<'a> {
    /// The field or the element of `aggregate` at `position`.
    pub(super) fn part_of(&mut self, aggregate: &Aggregate<'a>, position: usize) -> Value<'a> {
        let part = aggregate.parts[position].clone();
        match aggregate.origin.as_ref().filter(|_| aggregate.is_lazy) {
            Some(origin) => self.located(part, origin.then(aggregate.hop(position), Some(position))),
            None => part,
        }
    }

    pub(super) fn member(&mut self, aggregate: &Aggregate<'a>, member: &Member) -> Result<Value<'a>> {
        let Some(record) = aggregate.record() else {
            return error(
                member,
                "a list has no fields; take an element first, as in `list[i]` or `for element in list`",
            );
        };
        let Some(position) = record.position(member) else {
            return error(member, format!("`{}` has no field `{}`", record.item.ident, member.to_token_stream()));
        };
        self.check_visible(record, position, member)?;
        Ok(self.part_of(aggregate, position))
    }

    /// rustc never sees the body's own uses of a field, so it cannot check them.
    pub(super) fn check_visible(&self, record: &Record, position: usize, at: At) -> Result<()> {
        let field = record.item.fields.iter().nth(position).expect("a record has each field");
        if record.module.id != self.scope.types.module.id && matches!(field.vis, syn::Visibility::Inherited) {
            let (owner, member) = (&record.item.ident, record.fields[position].0.to_token_stream());
            return error(
                at,
                format!("the field `{member}` of `{owner}` is private; make it `pub`, or use it in a fused method"),
            );
        }
        Ok(())
    }

    /// The element of a list whose length the call decides.
    pub(super) fn element_of(&mut self, list: &Aggregate<'a>, index: NodeId, in_range: NodeId) -> Value<'a> {
        let ([length, count], origin) =
            (list.lengths.expect("it is such a list"), list.origin.as_ref().expect("it is a parameter's"));
        let row = match origin.row {
            Some(outer) => {
                let in_range = if in_range == Graph::TRUE {
                    outer.in_range
                } else {
                    self.ir.apply(Prim::And, &[outer.in_range, in_range])
                };
                Row { index: self.ir.nested_index(outer.index, length, index), in_range, count }
            }
            None => Row { index, in_range, count },
        };
        self.located(list.parts[0].clone(), Origin { row: Some(row), ..origin.then(Hop::Element(index), None) })
    }

    /// A part of a parameter, as it is at `origin`.
    fn located(&mut self, mut part: Value<'a>, origin: Origin) -> Value<'a> {
        match part {
            Value::Array(column) => {
                let array = self.in_row(column, origin.row);
                self.array_origins.extend(self.unchanged.contains(&column).then_some(((array, self.frame), origin)));
                Value::Array(array)
            }
            Value::Alias(alias) => Value::Alias(Alias { row: origin.row, ..alias }),
            _ => {
                part.set_origin(origin);
                part
            }
        }
    }

    pub(super) fn in_row(&mut self, column: NodeId, row: Option<Row>) -> NodeId {
        let Some(Row { index, in_range, .. }) = row else { return column };
        let array = self.ir.read(column, &self.ir.row(column, index, in_range));
        self.ir.picked_by(array, index);
        array
    }

    /// `value`, with the structs and the lists of a written length in it taken apart, and their numbers read.
    pub(super) fn expanded(&mut self, value: Value<'a>) -> Value<'a> {
        match value {
            Value::Aggregate(aggregate) if aggregate.lengths.is_none() => {
                let part = |position| {
                    let part = self.part_of(&aggregate, position);
                    self.expanded(part)
                };
                let parts = (0..aggregate.parts.len()).map(part).collect();
                match aggregate.record() {
                    Some(record) => Value::of_fields(record.clone(), parts),
                    None => Value::List(parts),
                }
            }
            Value::Tuple(parts) => Value::Tuple(parts.into_iter().map(|part| self.expanded(part)).collect()),
            Value::List(parts) => Value::List(parts.into_iter().map(|part| self.expanded(part)).collect()),
            _ => self.with_number_read(value),
        }
    }

    /// Checks that `value` is what `wanted` says, and gives its arrays and numbers those types.
    pub(super) fn conform_aggregate(
        &mut self,
        value: &Value<'a>,
        wanted: &Contents<'a>,
        what: &str,
        at: At,
    ) -> Result<()> {
        let is_struct = matches!(wanted, Contents::Struct(_));
        match (value, wanted) {
            (Value::Random(_), Contents::Random) => Ok(()),
            (Value::Aggregate(aggregate), _)
                if aggregate.contents.id() == wanted.id() && aggregate.record().is_some() == is_struct =>
            {
                self.conform_contents(&aggregate.contents, wanted, what, at)
            }
            (Value::List(parts), Contents::Fixed(_, length)) if parts.len() != *length => {
                error(at, format!("{what} is a list of {length}, but this has {}", parts.len()))
            }
            (Value::List(parts), Contents::Fixed(element, _) | Contents::List(element)) => {
                parts.iter().try_for_each(|part| self.conform_aggregate(part, element, what, at))
            }
            (_, &Contents::Array { ty, rank, .. }) => {
                let id = self.array_of(value.clone(), at)?;
                self.conform_array(id, Some(ty), rank, what, at)
            }
            _ => error(at, format!("{what} is {}, but this is {}", wanted.noun(), self.noun(value))),
        }
    }

    fn conform_contents(&mut self, found: &Contents<'a>, wanted: &Contents<'a>, what: &str, at: At) -> Result<()> {
        let agree = match (found, wanted) {
            (&Contents::Array { ty, rank, .. }, &Contents::Array { ty: other, rank: wanted, .. }) => {
                rank == wanted && self.ir.types.unify(ty, other)
            }
            (&Contents::Number(ty), &Contents::Number(other)) => self.ir.types.unify(ty, other),
            (Contents::Struct(found), Contents::Struct(wanted)) => {
                let mut pairs = found.fields.iter().zip(&wanted.fields);
                return pairs.try_for_each(|((_, found), (_, wanted))| self.conform_contents(found, wanted, what, at));
            }
            (Contents::Fixed(_, found), Contents::Fixed(_, wanted)) if found != wanted => false,
            (Contents::Fixed(found, _), Contents::Fixed(wanted, _) | Contents::List(wanted))
            | (Contents::List(found), Contents::List(wanted)) => {
                return self.conform_contents(found, wanted, what, at);
            }
            // Behind a `&`, or with a type parameter that is not known, a field may be only a host value.
            _ => !found.has_array() || !wanted.has_array(),
        };
        if agree { Ok(()) } else { error(at, format!("{what} has arrays of another type, rank or number than this")) }
    }

    /// What `value` is, in a user's words.
    pub(super) fn noun(&self, value: &Value) -> String {
        match value {
            Value::Aggregate(aggregate) => aggregate.contents.noun(),
            Value::Array(_) | Value::Alias(_) => "an array or a number".into(),
            Value::Host(_) | Value::Field(_) => "a host value".into(),
            Value::Tuple(_) => "a tuple".into(),
            Value::List(parts) => format!("a list of {}", parts.len()),
            Value::Closure(_) | Value::StandIn(_) => "a closure".into(),
            Value::Random(_) => "a `Random`".into(),
        }
    }
}
