//! Struct literals and struct patterns.

use super::aggregates::{Field, Origin};
use super::scope::Value;
use super::{At, Tracer, error};
use crate::syntax::contents::{Contents, Record};
use crate::types::{Kind, Ty};
use quote::ToTokens;
use std::rc::Rc;
use syn::{Expr, Member, Pat, Path, Result};

impl<'a> Tracer<'a> {
    /// Whether `path` names a struct that has arrays.
    pub(super) fn is_record(&self, path: &Path) -> bool {
        self.scope.types.record(path, || Ty::F32).is_some()
    }

    fn record(&mut self, path: &Path) -> Option<Rc<Record<'a>>> {
        self.scope.types.record(path, || self.ir.types.fresh(Kind::STORABLE))
    }

    /// `path { member: expr, ..rest }`, or `path(expr)`.
    pub(super) fn struct_literal(
        &mut self,
        path: &Path,
        given: Vec<(Member, &'a Expr)>,
        rest: Option<&'a Expr>,
    ) -> Result<Value<'a>> {
        let record = self.record(path).expect("other structs are host expressions");
        let mut parts = vec![None; record.fields.len()];
        for (member, expr) in given {
            let Some(position) = record.position(&member).filter(|&position| parts[position].is_none()) else {
                return error(
                    expr,
                    format!("`{}` has no further field `{}`", record.item.ident, member.to_token_stream()),
                );
            };
            self.check_visible(&record, position, expr)?;
            parts[position] = Some(self.field_value(&record.fields[position].1, expr)?);
        }
        let base = rest.map(|rest| self.aggregate_of(&record, rest)).transpose()?;
        let part = |(position, part): (usize, Option<Value<'a>>)| match (part, &base) {
            (Some(part), _) => Ok(part),
            (None, Some(Value::Aggregate(base))) => {
                let part = self.part_of(base, position);
                Ok(self.with_number_read(part))
            }
            _ => error(path, format!("the field `{}` is missing", record.fields[position].0.to_token_stream())),
        };
        let parts = parts.into_iter().enumerate().map(part).collect::<Result<_>>()?;
        Ok(Value::of_fields(record, parts))
    }

    fn aggregate_of(&mut self, record: &Rc<Record<'a>>, expr: &'a Expr) -> Result<Value<'a>> {
        let value = self.expr(expr)?;
        self.conform_aggregate(&value, &Contents::Struct(record.clone()), "the struct", expr).map(|()| value)
    }

    fn field_value(&mut self, contents: &Contents<'a>, expr: &'a Expr) -> Result<Value<'a>> {
        let value = match contents {
            Contents::Host(_) if !self.is_device_expr(expr) && self.contents(expr).is_none() => self.host_expr(expr)?,
            _ => self.expr(expr)?,
        };
        match (contents, value) {
            (Contents::Host(form), Value::Host(local)) => {
                let origin = Some(Origin::of_local(local));
                Ok(Value::Field(Rc::new(Field { ty: None, form: form.clone(), origin, is_reference: false })))
            }
            (Contents::Host(_), value) => Ok(value),
            (&Contents::Number(ty), value) => self.array_value(value, ty, 0, expr),
            (&Contents::Array { ty, rank, .. }, value) => self.array_value(value, ty, rank, expr),
            (_, value) => self.conform_aggregate(&value, contents, "the field", expr).map(|()| value),
        }
    }

    fn array_value(&mut self, value: Value<'a>, ty: Ty, rank: usize, at: At) -> Result<Value<'a>> {
        let id = self.array_of(value, at)?;
        let id = self.promoted(id, ty);
        self.conform_array(id, Some(ty), rank, "the field", at).map(|()| Value::Array(id))
    }

    /// Binds `path { member: pattern, .. }` or `path(pattern)`.
    pub(super) fn bind_struct(
        &mut self,
        path: &Path,
        patterns: Vec<(Member, &'a Pat)>,
        value: Value<'a>,
        at: At,
    ) -> Result<()> {
        if let Value::Host(local) = value {
            return patterns.into_iter().try_for_each(|(member, pattern)| {
                let field = self.host_field(local, &member);
                self.bind(pattern, Value::Host(field), at)
            });
        }
        let Some(record) = self.record(path) else {
            return error(
                path,
                "this pattern names no struct of a `#[fuse] mod` that has arrays; use names, `_` and tuples",
            );
        };
        self.conform_aggregate(&value, &Contents::Struct(record), "the pattern", at)?;
        let Value::Aggregate(aggregate) = value else { unreachable!("it has been checked") };
        patterns.into_iter().try_for_each(|(member, pattern)| {
            let part = self.member(&aggregate, &member)?;
            let part = self.with_number_read(part);
            self.bind(pattern, part, at)
        })
    }
}
