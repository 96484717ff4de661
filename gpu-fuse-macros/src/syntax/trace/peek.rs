//! What an expression is, as far as that shows without tracing it. That decides whether it is a host expression, and
//! what a method means.

use super::Tracer;
use super::scope::Value;
use crate::syntax::Function;
use crate::syntax::contents::{Contents, Form, Types};
use crate::syntax::tree::{
    as_field_path, as_name, as_path, complex_constructor, is_complex_constant, referent, unwrap,
};
use crate::types::Ty;
use syn::{Expr, ReturnType};

/// The methods of a complex host value that give another.
const COMPLEX_METHODS: &[&str] = &["conj", "exp", "ln", "sqrt", "powi", "powf", "powc", "inv", "scale", "unscale"];

fn returned(function: Function<'_>) -> Option<Contents<'_>> {
    let ReturnType::Type(_, ty) = &function.item.sig.output else { return None };
    let contents = Types::within(function).contents(ty);
    (contents.has_array() && !matches!(contents, Contents::Array { .. })).then_some(contents)
}

impl<'a> Tracer<'a> {
    /// What `expr` holds, if it is a struct, a list or a `Random`, or a part of one.
    pub(super) fn contents(&self, expr: &Expr) -> Option<Contents<'a>> {
        let expr = referent(expr);
        if let Some((name, fields)) = as_field_path(expr)
            && let (value, followed) = self.lookup(name)?.follow(&fields)
            && followed.len() == fields.len()
        {
            return self.contents_of(value);
        }
        match expr {
            Expr::Field(field) => match self.contents(&field.base)? {
                Contents::Struct(record) => Some(record.fields[record.position(&field.member)?].1.clone()),
                // It only has the name of an array's type.
                Contents::Array { ty, .. } if !ty.is_complex() => Some(Contents::Host(Form::Real)),
                Contents::Host(_) => Some(Contents::Host(Form::Real)),
                _ => None,
            },
            Expr::Index(index) => match self.contents(&index.expr)? {
                list @ (Contents::Fixed(..) | Contents::List(_)) if matches!(unwrap(&index.index), Expr::Range(_)) => {
                    Some(list)
                }
                Contents::Fixed(element, _) | Contents::List(element) => Some((*element).clone()),
                Contents::Host(Form::Vector(..)) if self.is_device_expr(&index.index) => None,
                Contents::Host(form) => Some(Contents::Host(form.element())),
                _ => None,
            },
            Expr::MethodCall(call) => {
                let Contents::Struct(record) = self.contents(&call.receiver)? else { return None };
                returned(record.module.method(&record.item.ident, &call.method)?)
            }
            Expr::Call(call) => match unwrap(&call.func) {
                Expr::Path(path) if self.is_record(&path.path) => {
                    self.scope.types.record(&path.path, || Ty::F32).map(Contents::Struct)
                }
                function => returned(self.function_at(function)?),
            },
            Expr::Struct(literal) => self.scope.types.record(&literal.path, || Ty::F32).map(Contents::Struct),
            _ => None,
        }
    }

    fn contents_of(&self, value: &Value<'a>) -> Option<Contents<'a>> {
        match value {
            Value::Aggregate(aggregate) => Some(aggregate.contents.clone()),
            Value::Field(field) => Some(field.ty.map_or(Contents::Host(field.form.clone()), Contents::Number)),
            Value::Random(_) => Some(Contents::Random),
            Value::List(parts) => {
                Some(Contents::Fixed(self.contents_of(parts.first()?).filter(Contents::has_array)?.into(), parts.len()))
            }
            _ => None,
        }
    }

    /// What the value of a host expression becomes where the language computes with it.
    pub(super) fn form(&self, expr: &Expr) -> Form {
        if let Some(Contents::Host(form)) = self.contents(expr) {
            return form;
        }
        match referent(expr) {
            Expr::Index(index) if !matches!(unwrap(&index.index), Expr::Range(_)) => self.form(&index.expr).element(),
            Expr::Call(call) if complex_constructor(&call.func).is_some() => Form::Complex,
            constant @ Expr::Path(_) if is_complex_constant(constant) => Form::Complex,
            Expr::MethodCall(call)
                if COMPLEX_METHODS.iter().any(|name| call.method == name)
                    && self.form(&call.receiver) == Form::Complex =>
            {
                Form::Complex
            }
            other => match as_name(other).and_then(|name| self.lookup(name)) {
                Some(&Value::Host(local)) => self.locals[local].form.clone(),
                Some(_) => Form::Real,
                None => {
                    let constant = as_path(other).and_then(|path| self.scope.types.module.constant_at(&path));
                    constant.map_or(Form::Real, |(module, ty)| Types::of(module).form(ty))
                }
            },
        }
    }
}

impl Form {
    pub fn element(&self) -> Form {
        if let Form::Vector(element, _) = self { (**element).clone() } else { Form::Real }
    }
}
