//! Patterns, and the types that are written on them and on functions.

use super::scope::{Binding, Value};
use super::typing::rank_noun;
use super::{At, Tracer, error};
use crate::array_ir::NodeId;
use crate::syntax::signature::{Declared, Rank, behind_reference, last_name, not_an_element};
use crate::types::Ty;
use syn::spanned::Spanned;
use syn::{Expr, Lit, Member, Pat, Result, Type};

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

    pub(super) fn bind(&mut self, pattern: &'a Pat, value: Value<'a>, at: At) -> Result<()> {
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
                let value = match (Declared::parse(&typed.ty, &self.scope.types)?, value) {
                    (_, value) if value.has_alias() => value,
                    (Declared::Other | Declared::HostOrNumber(_), Value::Host(local)) => {
                        Value::Host(self.annotate(local, &typed.ty)?)
                    }
                    (Declared::Other, Value::Array(_))
                        if !matches!(*typed.ty, Type::Infer(_)) && !self.is_type_parameter(&typed.ty) =>
                    {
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
            Pat::Reference(inner) => self.bind(&inner.pat, value, at),
            Pat::Struct(it) => self.bind_struct(
                &it.path,
                it.fields.iter().map(|field| (field.member.clone(), &*field.pat)).collect(),
                value,
                at,
            ),
            Pat::TupleStruct(it) if !matches!(value, Value::Host(_)) => {
                self.bind_struct(&it.path, (0..).map(Member::from).zip(&it.elems).collect(), value, at)
            }
            Pat::Lit(syn::PatLit { lit: Lit::Int(length), .. }) => match value {
                Value::Array(extent) if self.ir.on_host(extent) && self.ir.ty(extent) == Ty::Usize => {
                    self.ir.declare_extent(extent, length.base10_parse()?);
                    Ok(())
                }
                _ => error(pattern, "a number in a pattern declares an extent, as in `let [n, 3] = p.shape()`"),
            },
            _ => {
                error(pattern, "this pattern is not supported in a fused function; use names, `_`, tuples and structs")
            }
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
            Value::Aggregate(aggregate) if aggregate.record().is_none() && aggregate.lengths.is_none() => {
                let parts = (0..aggregate.parts.len()).map(|position| self.part_of(&aggregate, position)).collect();
                self.unpack(Value::List(parts), count, brackets, at)
            }
            Value::Host(local) => {
                Ok((0..count).map(|position| Value::Host(self.part(local, position, brackets))).collect())
            }
            _ => {
                self.is_doubtful = true;
                match brackets {
                    Brackets::List => error(at, "an array does not unpack; index it, as in `x[0]`"),
                    Brackets::Tuple => error(at, format!("expected {count} values here, but there is one")),
                }
            }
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
        written: &'a Type,
        what: &str,
        at: At,
    ) -> Result<Value<'a>> {
        match (Declared::parse(written, &self.scope.types)?, behind_reference(written).1, value) {
            (Declared::Other, Type::Array(list), Value::List(items)) => {
                let items = items.into_iter().map(|item| self.conform_to_written(item, &list.elem, what, at));
                items.collect::<Result<_>>().map(Value::List)
            }
            (Declared::Other, Type::Path(_), Value::Array(id))
                if self.ir.types.is_open(self.ir.ty(id)) && !self.is_type_parameter(written) =>
            {
                Err(not_an_element(written.span()))
            }
            (declared, _, value) => self.conform(value, &declared, what, at),
        }
    }

    fn is_type_parameter(&self, ty: &Type) -> bool {
        let name = last_name(behind_reference(ty).1);
        self.scope.function.sig.generics.type_params().any(|param| name.is_some_and(|it| it.ident == param.ident))
    }

    /// Checks `value` against a written type, which `what` names.
    pub(super) fn conform(
        &mut self,
        value: Value<'a>,
        declared: &Declared<'a>,
        what: &str,
        at: At,
    ) -> Result<Value<'a>> {
        let (ty, rank) = match declared {
            Declared::Array(array) => (array.ty, array.rank),
            Declared::HostOrNumber(ty) if self.stays_as_it_is(&value, *ty) => return Ok(value),
            Declared::Number(ty) | Declared::HostOrNumber(ty) => (Some(*ty), Rank::Fixed(0)),
            Declared::Holder(contents) => return self.conform_aggregate(&value, contents, what, at).map(|()| value),
            Declared::Tuple(parts) => {
                let values = self.unpack(value, parts.len(), Brackets::Tuple, at)?.into_iter().zip(parts);
                let conformed = values.map(|(value, part)| self.conform(value, part, what, at));
                return conformed.collect::<Result<_>>().map(Value::Tuple);
            }
            Declared::Device | Declared::Other => return Ok(value),
        };
        if value.is_nothing() {
            let wanted = self.scope.types.rank(rank).map_or("an array".into(), rank_noun);
            return error(at, format!("{what} is {wanted}, but there is no value here; is there a stray `;`?"));
        }
        let id = self.array_of(value, at)?;
        let id = ty.map_or(id, |ty| self.promoted(id, ty));
        // The first array that has a parameter for its rank decides that.
        if let (Rank::Named(name), None) = (rank, self.scope.types.rank(rank)) {
            self.scope.types.ranks.push((name.clone(), self.ir.rank(id)));
        }
        let rank = self.scope.types.rank(rank).expect("it is decided");
        self.conform_array(id, ty, rank, what, at).map(|()| Value::Array(id))
    }

    /// Whether `value` is a host value that keeps its own type, where `ty` is narrow or complex.
    fn stays_as_it_is(&self, value: &Value, ty: Ty) -> bool {
        match *value {
            Value::Array(id) => ty.is_narrow() && self.ir.on_host(id) && self.ir.graph().as_integer(id).is_none(),
            _ => matches!(value, Value::Host(_)),
        }
    }

    pub(super) fn conform_array(&mut self, id: NodeId, ty: Option<Ty>, rank: usize, what: &str, at: At) -> Result<()> {
        let found = self.ir.rank(id);
        if found != rank {
            let cure = if found > rank { "reduce it, with `sum` for one," } else { "use `broadcast_to` or `full`," };
            let (wanted, found) = (rank_noun(rank), rank_noun(found));
            return error(at, format!("{what} is {wanted}, but this is {found}; {cure} or change {what}"));
        }
        ty.map_or(Ok(()), |ty| self.expect_type(id, ty, what, at))
    }
}
