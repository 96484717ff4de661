//! Values, the variables that name them, and patterns.

use super::inline::Closure;
use super::{At, Tracer, error};
use crate::graph::Id;
use crate::signature::{Declared, behind_reference, not_an_element};
use crate::types::Ty;
use proc_macro2::Ident;
use std::rc::Rc;
use syn::spanned::Spanned;
use syn::{Pat, Result, Type};

#[derive(Clone)]
pub enum Value<'a> {
    /// Of any rank, on the host or the device.
    Array(Id),
    /// A leaf, which may or may not be a number.
    Host(usize),
    Tuple(Vec<Value<'a>>),
    /// An array literal or a shape.
    List(Vec<Value<'a>>),
    Closure(Rc<Closure<'a>>),
}

impl Value<'_> {
    pub const NOTHING: Self = Value::Tuple(Vec::new());

    pub fn is_nothing(&self) -> bool {
        matches!(self, Value::Tuple(parts) if parts.is_empty())
    }

    /// Calls `visit` on each array within, in order.
    pub fn each_array(&mut self, visit: &mut impl FnMut(&mut Id)) {
        match self {
            Value::Array(id) => visit(id),
            Value::Tuple(parts) | Value::List(parts) => parts.iter_mut().for_each(|part| part.each_array(visit)),
            Value::Host(_) | Value::Closure(_) => {}
        }
    }

    pub fn arrays(&self) -> Vec<Id> {
        let mut arrays = Vec::new();
        self.clone().each_array(&mut |id| arrays.push(*id));
        arrays
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    Immutable,
    Mutable,
    /// A `&` array parameter.
    Input,
    /// A `&mut` parameter.
    Updated,
}

impl Binding {
    pub fn local(mutable: bool) -> Binding {
        if mutable { Binding::Mutable } else { Binding::Immutable }
    }

    pub fn is_assignable(self) -> bool {
        matches!(self, Binding::Mutable | Binding::Updated)
    }
}

pub struct Variable<'a> {
    pub name: String,
    pub value: Value<'a>,
    /// The storage of the kernel's `&mut` parameter that it is.
    pub param: Option<usize>,
    /// It is such a parameter or a part of one, so what is assigned to it is rounded to its type.
    pub rounds: bool,
    /// One for each array in its value, once control flow has assigned it.
    pub storages: Vec<usize>,
    /// How many of the enclosing loops and branches rely on those storages.
    pub carriers: usize,
}

impl<'a> Variable<'a> {
    pub fn new(name: impl ToString, value: Value<'a>) -> Self {
        Variable { name: name.to_string(), value, param: None, rounds: false, storages: Vec::new(), carriers: 0 }
    }
}

/// What names mean at one place in the source.
#[derive(Clone, Default)]
pub struct Scope<'a> {
    /// Later names shadow earlier ones. A name may be another's `&mut` alias, so each has a binding of its own.
    pub names: Vec<(Ident, usize, Binding)>,
    pub types: Vec<(Ident, Ty)>,
    /// The expression that a final `return` may be.
    pub tail: Option<&'a syn::Expr>,
    /// How many loops belong to callers, out of reach of `break`.
    pub outer_loops: usize,
}

impl Scope<'_> {
    pub fn find(&self, name: &Ident) -> Option<(usize, Binding)> {
        let spelling = name.to_string();
        let mut alike = self.names.iter().rev().filter(|(own, ..)| *own == spelling);
        let exact = alike.clone().find(|(own, ..)| is_same_name(own, name));
        exact.or_else(|| alike.next()).map(|&(_, variable, binding)| (variable, binding))
    }
}

/// Whether two names are spelt alike and come from one expansion of `macro_rules!`, which keeps its own variables
/// apart from its caller's. Only a span's debug form, `#7 bytes(..)`, says where a name comes from.
pub fn is_same_name(a: &Ident, b: &Ident) -> bool {
    let origin =
        |name: &Ident| format!("{:?}", name.span()).split_once(" bytes").map(|(context, _)| context.to_owned());
    a == b && origin(a) == origin(b)
}

/// How messages name an array of a rank.
pub fn rank_noun(rank: usize) -> String {
    ["a scalar", "a vector", "a matrix"]
        .get(rank)
        .map_or_else(|| format!("an array of rank {rank}"), |&noun| noun.into())
}

impl<'a> Tracer<'a> {
    pub(super) fn declare(&mut self, name: &Ident, value: Value<'a>, binding: Binding) -> usize {
        self.variables.push(Variable::new(name, value));
        self.scope.names.push((name.clone(), self.variables.len() - 1, binding));
        self.variables.len() - 1
    }

    pub(super) fn lookup(&self, name: &Ident) -> Option<&Value<'a>> {
        self.scope.find(name).map(|(variable, _)| &self.variables[variable].value)
    }

    /// Runs `body`, and forgets the names that it declares.
    pub(super) fn scoped<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.scope.names.len();
        let result = body(self);
        self.scope.names.truncate(outer);
        result
    }

    pub(super) fn array_of(&mut self, value: Value<'a>, at: At) -> Result<Id> {
        let found = match value {
            Value::Array(id) => return Ok(id),
            Value::Host(leaf) => return Ok(self.number(leaf)),
            _ if value.is_nothing() => "this has no value",
            Value::Tuple(_) => "this is a tuple; unpack it with `let (a, b) = ...`",
            Value::List(_) => "a list is only a shape or an index; pass data as an array parameter",
            Value::Closure(_) => "this is a closure; call it",
        };
        error(at, format!("expected an array or a number, but {found}"))
    }

    /// Makes numbers of the leaves in `value`, so that it can be stored or chosen.
    pub(super) fn numeric(&mut self, value: Value<'a>, at: At) -> Result<Value<'a>> {
        let mut each =
            |parts: Vec<Value<'a>>| parts.into_iter().map(|part| self.numeric(part, at)).collect::<Result<_>>();
        match value {
            Value::Tuple(parts) => each(parts).map(Value::Tuple),
            Value::List(parts) => each(parts).map(Value::List),
            _ => self.array_of(value, at).map(Value::Array),
        }
    }

    pub(super) fn bind(&mut self, pattern: &Pat, value: Value<'a>, at: At) -> Result<()> {
        match pattern {
            Pat::Wild(_) => Ok(()),
            Pat::Paren(inner) => self.bind(&inner.pat, value, at),
            Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => {
                self.declare(&name.ident, value, Binding::local(name.mutability.is_some()));
                Ok(())
            }
            Pat::Type(typed) => {
                let declared = Declared::parse(&typed.ty, &self.scope.types)?;
                let value = match (&declared, value) {
                    (Declared::Other, Value::Host(leaf)) => self.annotated_leaf(leaf, &typed.ty),
                    (Declared::Other, Value::Array(_)) if !matches!(*typed.ty, syn::Type::Infer(_)) => {
                        return Err(not_an_element(typed.ty.span()));
                    }
                    (_, value) => {
                        self.conform_to_written(value, &typed.ty, &self.scope.types.clone(), "the annotation", at)?
                    }
                };
                self.bind(&typed.pat, value, at)
            }
            Pat::Tuple(syn::PatTuple { elems, .. }) | Pat::Slice(syn::PatSlice { elems, .. }) => {
                let parts = self.unpack(value, elems.len(), matches!(pattern, Pat::Tuple(_)), pattern)?;
                elems.iter().zip(parts).try_for_each(|(pattern, part)| self.bind(pattern, part, at))
            }
            _ => error(pattern, "this pattern is not supported in a fused function; use names, `_` and tuples"),
        }
    }

    /// The `count` parts of a tuple or a list.
    pub(super) fn unpack(&mut self, value: Value<'a>, count: usize, tuple: bool, at: At) -> Result<Vec<Value<'a>>> {
        match value {
            Value::Tuple(parts) | Value::List(parts) if parts.len() == count => Ok(parts),
            Value::Tuple(parts) | Value::List(parts) => {
                error(at, format!("expected {count} values here, but there are {}", parts.len()))
            }
            Value::Host(leaf) => Ok(self.leaf_parts(leaf, count, tuple)),
            _ if !tuple => error(at, "an array does not unpack; index it, as in `x[0]`"),
            _ => error(at, format!("expected {count} values here, but there is one")),
        }
    }

    pub(super) fn returned_tuple(&mut self, value: Value<'a>, count: usize, at: At) -> Result<Vec<Value<'a>>> {
        match value {
            Value::Host(leaf) if count == 0 => self.discard_leaf(leaf),
            _ if count == 0 && !value.is_nothing() => {
                return error(
                    at,
                    "the function returns nothing; add a return type, or assign this to a `&mut` parameter",
                );
            }
            _ => return self.unpack(value, count, true, at),
        }
        Ok(Vec::new())
    }

    /// As [`Tracer::conform`], but it sees the elements of a list, and refuses to let a literal ignore its type.
    pub(super) fn conform_to_written(
        &mut self,
        value: Value<'a>,
        written: &Type,
        types: &[(Ident, Ty)],
        what: &str,
        at: At,
    ) -> Result<Value<'a>> {
        match (Declared::parse(written, types)?, behind_reference(written).1, value) {
            (_, Type::Array(list), Value::List(items)) => {
                let items = items.into_iter().map(|item| self.conform_to_written(item, &list.elem, types, what, at));
                items.collect::<Result<_>>().map(Value::List)
            }
            (Declared::Other, Type::Path(_), Value::Array(id)) if self.types.is_open(self.ty(id)) => {
                Err(not_an_element(written.span()))
            }
            (declared, _, value) => self.conform(value, &declared, what, at),
        }
    }

    /// Checks `value` against a written type, which `what` names.
    pub(super) fn conform(&mut self, value: Value<'a>, declared: &Declared, what: &str, at: At) -> Result<Value<'a>> {
        let (ty, rank) = match declared {
            Declared::Array(array) => (array.ty, array.rank),
            Declared::Number(ty) => (Some(*ty), 0),
            Declared::Tuple(parts) => {
                let values = self.unpack(value, parts.len(), true, at)?.into_iter().zip(parts);
                let conformed = values.map(|(value, part)| self.conform(value, part, what, at));
                return conformed.collect::<Result<_>>().map(Value::Tuple);
            }
            Declared::Device | Declared::Other => return Ok(value),
        };
        if value.is_nothing() {
            return error(
                at,
                format!("{what} is {}, but there is no value here; is there a stray `;`?", rank_noun(rank)),
            );
        }
        let id = self.array_of(value, at)?;
        let found = self.graph.rank(id);
        if found != rank {
            let cure = if found > rank { "reduce it, with `sum` for one," } else { "use `broadcast_to` or `full`," };
            let (wanted, found) = (rank_noun(rank), rank_noun(found));
            return error(at, format!("{what} is {wanted}, but this is {found}; {cure} or change {what}"));
        }
        if let Some(ty) = ty {
            self.expect_type(id, ty, what, at)?;
        }
        Ok(Value::Array(id))
    }
}
