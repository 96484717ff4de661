//! Patterns, and the types that are written on them and on functions.

use super::scope::{Binding, Value};
use super::typing::rank_noun;
use super::{At, Tracer, error};
use crate::syntax::signature::{Declared, behind_reference, not_an_element};
use crate::types::Ty;
use syn::spanned::Spanned;
use syn::{Expr, Lit, Pat, Result, Type};

/// The brackets of a pattern.
#[derive(Clone, Copy, PartialEq)]
pub enum Brackets {
    Tuple,
    List,
}

impl<'a> Tracer<'a> {
    /// The value of `expr`, for `pattern` to bind. A pattern that unpacks a host value takes only its parts, and `_`
    /// takes nothing.
    pub(super) fn taken_by(&mut self, pattern: &Pat, expr: &'a Expr) -> Result<Value<'a>> {
        let is_left = self.is_unpacked(pattern, expr) || matches!(pattern, Pat::Wild(_));
        if is_left { Ok(self.borrowed(expr)?.0) } else { self.expr(expr) }
    }

    pub(super) fn is_unpacked(&self, pattern: &Pat, expr: &Expr) -> bool {
        matches!(pattern, Pat::Tuple(_) | Pat::Slice(_)) && self.is_host_expr(expr)
    }

    pub(super) fn bind(&mut self, pattern: &Pat, value: Value<'a>, at: At) -> Result<()> {
        match pattern {
            Pat::Wild(_) => Ok(()),
            Pat::Paren(inner) => self.bind(&inner.pat, value, at),
            Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => {
                if let Value::Array(id) = value {
                    self.ir.name(id, &name.ident.to_string());
                }
                self.declare(&name.ident, value, Binding::local(name.mutability.is_some()));
                Ok(())
            }
            Pat::Type(typed) => {
                let value = match (Declared::parse(&typed.ty, &self.scope.elements)?, value) {
                    (Declared::Other, Value::Host(local)) => Value::Host(self.annotate(local, &typed.ty)?),
                    (Declared::Other, Value::Array(_)) if !matches!(*typed.ty, Type::Infer(_)) => {
                        return Err(not_an_element(typed.ty.span()));
                    }
                    (_, value) => self.conform_to_written(value, &typed.ty, "the annotation", at)?,
                };
                self.bind(&typed.pat, value, at)
            }
            Pat::Tuple(syn::PatTuple { elems, .. }) | Pat::Slice(syn::PatSlice { elems, .. }) => {
                let brackets = if let Pat::Tuple(_) = pattern { Brackets::Tuple } else { Brackets::List };
                let parts = self.unpack(value, elems.len(), brackets, pattern)?;
                elems.iter().zip(parts).try_for_each(|(pattern, part)| self.bind(pattern, part, at))
            }
            Pat::Lit(syn::PatLit { lit: Lit::Int(length), .. }) => match value {
                Value::Array(extent) if self.ir.on_host(extent) && self.ir.ty(extent) == Ty::Usize => {
                    self.ir.declare_extent(extent, length.base10_parse()?);
                    Ok(())
                }
                _ => error(pattern, "a number in a pattern declares an extent, as in `let [n, 3] = p.shape()`"),
            },
            _ => error(pattern, "this pattern is not supported in a fused function; use names, `_` and tuples"),
        }
    }

    /// The `count` parts of a tuple or a list.
    pub(super) fn unpack(
        &mut self,
        value: Value<'a>,
        count: usize,
        brackets: Brackets,
        at: At,
    ) -> Result<Vec<Value<'a>>> {
        match value {
            Value::Tuple(parts) | Value::List(parts) if parts.len() == count => Ok(parts),
            Value::Tuple(parts) | Value::List(parts) => {
                error(at, format!("expected {count} values here, but there are {}", parts.len()))
            }
            Value::Host(local) => {
                Ok((0..count).map(|position| Value::Host(self.part(local, position, brackets))).collect())
            }
            _ if brackets == Brackets::List => error(at, "an array does not unpack; index it, as in `x[0]`"),
            _ => error(at, format!("expected {count} values here, but there is one")),
        }
    }

    pub(super) fn returned_tuple(&mut self, value: Value<'a>, count: usize, at: At) -> Result<Vec<Value<'a>>> {
        match value {
            Value::Host(local) if count == 0 => {
                self.discard(local);
                Ok(Vec::new())
            }
            _ if count == 0 && !value.is_nothing() => {
                error(at, "the function returns nothing; add a return type, or assign this to a `&mut` parameter")
            }
            _ => self.unpack(value, count, Brackets::Tuple, at),
        }
    }

    /// As [`Tracer::conform`], but it sees the elements of a list, and refuses to let a literal ignore its type.
    pub(super) fn conform_to_written(
        &mut self,
        value: Value<'a>,
        written: &Type,
        what: &str,
        at: At,
    ) -> Result<Value<'a>> {
        match (Declared::parse(written, &self.scope.elements)?, behind_reference(written).1, value) {
            (_, Type::Array(list), Value::List(items)) => {
                let items = items.into_iter().map(|item| self.conform_to_written(item, &list.elem, what, at));
                items.collect::<Result<_>>().map(Value::List)
            }
            (Declared::Other, Type::Path(_), Value::Array(id)) if self.ir.types.is_open(self.ir.ty(id)) => {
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
                let values = self.unpack(value, parts.len(), Brackets::Tuple, at)?.into_iter().zip(parts);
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
        let found = self.ir.rank(id);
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
