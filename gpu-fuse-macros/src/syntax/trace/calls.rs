//! Calls: what a name calls, and how closures and the module's functions are inlined.

use super::arguments::Input;
use super::effects::Effects;
use super::scope::{Binding, MovedField, Scope, Value, Variable};
use super::shadowing::Reach;
use super::{At, Tracer, error};
use crate::syntax::builtins::{Builtin, Claim};
use crate::syntax::host::{FreeNames, Usage};
use crate::syntax::signature::{ArrayType, Declared, Passed, Signature, behind_reference};
use proc_macro2::Ident;
use quote::quote;
use std::rc::Rc;
use syn::{
    AngleBracketedGenericArguments, Block, Expr, ExprClosure, FnArg, ItemFn, Member, Pat, Result, ReturnType, Stmt,
};

pub struct Closure<'a> {
    pub syntax: &'a ExprClosure,
    pub scope: Scope<'a>,
    pub effects: Effects,
}

/// How a call is written: `f(x, y)` or `x.f(y)`.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Function,
    Method,
}

/// What a call of the language calls.
pub enum Callee<'a> {
    Closure(Rc<Closure<'a>>),
    Function(&'a ItemFn),
    Builtin(Builtin),
}

/// What an error about a function's result points at.
pub fn tail(function: &ItemFn) -> At<'_> {
    function.block.stmts.last().map_or(&function.sig.ident, |last| last)
}

pub fn inputs(function: &ItemFn) -> Vec<Input<'_>> {
    let typed = function.sig.inputs.iter().filter_map(|it| if let FnArg::Typed(it) = it { Some(it) } else { None });
    typed.map(|it| (&*it.pat, Some(&*it.ty))).collect()
}

impl<'a> Tracer<'a> {
    /// A function that is named like a built-in means the built-in within its own body.
    pub(super) fn means_builtin(&self, name: &Ident) -> bool {
        self.scope.function.sig.ident == *name && Builtin::named(name, 1).is_some_and(|it| it.claim() != Claim::ByPath)
    }

    pub(super) fn module_function(&self, name: &Ident) -> Option<&'a ItemFn> {
        self.module.function(name).filter(|_| !self.means_builtin(name))
    }

    /// Notes that ordinary Rust names the module's function `name`, if there is one, which must then exist as such.
    pub(super) fn keep_function(&mut self, name: &Ident) {
        if self.module_function(name).is_some() {
            self.host.functions.insert(name.clone());
        }
    }

    /// What a call means, or `None` if it is a host expression. The receiver of a method is its first argument.
    pub(super) fn callee(&self, name: &Ident, args: &[&Expr], style: Style) -> Option<Callee<'a>> {
        let (function, builtin) = (self.module_function(name), self.claimed(name, args));
        let named = function.map(Callee::Function).or(builtin.map(Callee::Builtin));
        let closure =
            |value: &Value<'a>| if let Value::Closure(it) = value { Some(Callee::Closure(it.clone())) } else { None };
        if style == Style::Method && self.is_host_expr(args[0]) {
            let function = function.filter(|function| self.could_be_method(function, args));
            return function
                .map(Callee::Function)
                .or(builtin.filter(|it| it.is_method_of_numbers()).map(Callee::Builtin));
        }
        match self.scope.find_exactly(name).map(|found| &self.variables[found.variable].value) {
            Some(value @ Value::Closure(_)) => closure(value),
            Some(Value::Host(_)) if style == Style::Function && self.calls_variable(name, args) => None,
            // With a value on the device it could be no host expression, so another expansion's closure will do.
            _ => {
                let own = self.lookup(name).and_then(closure).filter(|_| self.names_device_value(args));
                let is_new = function.is_none() && builtin.is_some_and(|it| it.claim() != Claim::All);
                if is_new { own.or(named) } else { named.or(own) }
            }
        }
    }

    /// Whether `receiver.function(..)` can mean the module's function, for a receiver that is a host value.
    fn could_be_method(&self, function: &ItemFn, args: &[&Expr]) -> bool {
        let (inputs, is_recursive) = (inputs(function), self.callers.contains(&&function.sig.ident));
        let first = inputs.first().and_then(|(_, ty)| ArrayType::parse(behind_reference((*ty)?).1));
        inputs.len() == args.len() && !is_recursive && first.is_none_or(|array| array.rank == Some(0))
    }

    pub(super) fn is_on_device(&self, value: &Value) -> bool {
        value.arrays().into_iter().any(|id| !self.ir.on_host(id))
    }

    pub(super) fn names_device_value(&self, args: &[&Expr]) -> bool {
        let mut found = false;
        for arg in args {
            FreeNames::each(arg, |mention| {
                // An array cannot be called, and its extents are on the host.
                let is_read =
                    mention.usage.may_be_variable() && !matches!(mention.usage, Usage::Callee | Usage::Extents);
                let value = self.lookup(mention.name).filter(|_| is_read);
                found |= value.is_some_and(|value| self.is_on_device(value));
            });
        }
        found
    }

    pub(super) fn call(
        &mut self,
        name: &'a Ident,
        types: Option<&AngleBracketedGenericArguments>,
        args: &[&'a Expr],
        style: Style,
    ) -> Result<Value<'a>> {
        self.spend()?;
        if style == Style::Function {
            self.refuse_callable_variable(name, args.len());
        }
        match self.callee(name, args, style).expect("other calls are host expressions") {
            Callee::Builtin(builtin) => self.builtin(builtin, name, types, args),
            Callee::Function(function) => self.call_function(function, name, types, args, style),
            Callee::Closure(closure) => {
                let input = |pattern: &'a Pat| match pattern {
                    Pat::Type(typed) => (&*typed.pat, Some(&*typed.ty)),
                    _ => (pattern, None),
                };
                let ExprClosure { inputs, output, body, .. } = closure.syntax;
                let inputs = inputs.iter().map(input).collect();
                let arguments = self.arguments(name, &closure.scope, inputs, args, Some(&closure))?;
                self.inline(Scope { reach: Reach::Body(body), ..closure.scope.clone() }, arguments, |this| {
                    this.expr(body).and_then(|value| this.returned(value, output, body))
                })
            }
        }
    }

    fn call_function(
        &mut self,
        function: &'a ItemFn,
        name: &'a Ident,
        types: Option<&AngleBracketedGenericArguments>,
        args: &[&'a Expr],
        style: Style,
    ) -> Result<Value<'a>> {
        if self.module.functions.iter().filter(|other| other.sig.ident == *name).count() > 1 {
            return error(
                name,
                format!("`{name}` is defined twice, and the macro cannot evaluate `cfg`; choose with `if cfg!(..)`"),
            );
        }
        if self.callers.contains(&name) {
            return error(name, format!("`{name}` would call itself, and calls are inlined; write a loop instead"));
        }
        let elements = Signature::parse(&function.sig)?.generics.into_iter();
        let mut scope = Scope::of(function);
        scope.elements = elements.map(|(name, kind)| (name, self.ir.types.fresh(kind))).collect();
        let mut generics = self.written_generics(&scope, types)?;
        let arguments = self.arguments(name, &scope, inputs(function), args, None)?;
        if style == Style::Method {
            self.refuse_own_method(name, &arguments[0], &scope);
        }
        self.infer_generics(&mut generics, function, &arguments);
        scope.generics = Some(generics);
        self.inline(scope, arguments, |this| {
            this.callers.push(name);
            let value = this.function_body(&function.block);
            this.callers.pop();
            this.returned(value?, &function.sig.output, tail(function))
        })
    }

    pub(super) fn function_body(&mut self, block: &'a Block) -> Result<Value<'a>> {
        if let Some(Stmt::Expr(last, _)) = block.stmts.last() {
            self.scope.tail = Some(last);
        }
        self.block(block)
    }

    fn returned(&mut self, value: Value<'a>, output: &ReturnType, at: At) -> Result<Value<'a>> {
        let ReturnType::Type(_, ty) = output else { return Ok(value) };
        match (Declared::parse(ty, &self.scope.elements)?, value) {
            (Declared::Other, Value::Host(local)) => Ok(Value::Host(self.coerce(local, ty))),
            (declared, value) => self.conform(value, &declared, "the return type", at),
        }
    }

    pub(super) fn closure(&mut self, syntax: &'a ExprClosure) -> Value<'a> {
        let mut scope = self.scope.clone();
        if syntax.capture.is_some() {
            self.move_into(&mut scope, syntax);
        }
        let effects = self.within(&mut scope, |this| this.effects(&syntax.body));
        Value::Closure(Rc::new(Closure { syntax, scope, effects }))
    }

    /// Gives a `move` closure its own copies of the `mut` variables. Of a host value it takes only the fields that it
    /// names, as in Rust, so that the others can still be used.
    fn move_into(&mut self, scope: &mut Scope<'a>, syntax: &ExprClosure) {
        let mut named: Vec<(_, Vec<Member>)> = Vec::new();
        FreeNames::each(&Expr::Closure(syntax.clone()), |mention| {
            named.extend(
                self.scope
                    .find(mention.name)
                    .filter(|_| mention.usage.may_be_variable())
                    .map(|name| (name.variable, mention.fields.to_vec())),
            );
        });
        named.sort_by_key(|(_, fields)| fields.len());
        for name in scope.names.iter_mut().filter(|name| name.binding == Binding::Mutable) {
            let mut value = self.variables[name.variable].value.clone();
            let mut paths: Vec<&Vec<Member>> = Vec::new();
            for (_, fields) in named.iter().filter(|(variable, _)| *variable == name.variable) {
                if !paths.iter().any(|shorter| fields.starts_with(shorter)) {
                    paths.push(fields);
                }
            }
            let variable = self.variables.next_idx();
            for fields in paths {
                let (part, followed) = value.follow(fields);
                match (part.clone(), &fields[followed.len()..]) {
                    (Value::Host(local), rest @ [_, ..]) if self.locals[local].passed() == Passed::ByValue => {
                        let copy = self.derived(local, None, |whole| quote!(#whole #(.#rest)*));
                        scope.moved_fields.push(MovedField { variable, fields: fields.clone(), copy });
                    }
                    (part, _) => *value.field_mut(&followed) = self.copied(part, &name.ident),
                }
            }
            let reach = self.variables[name.variable].reach;
            name.variable = self.variables.push(Variable { reach, ..Variable::new(&name.ident, value) });
        }
    }
}
