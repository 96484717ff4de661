//! Calls: what a name calls, and how closures and the module's functions are inlined.

use super::arguments::Input;
use super::definition::StandIn;
use super::effects::Effects;
use super::numbers::Constructor;
use super::scope::{Binding, MovedField, Scope, Value, Variable};
use super::shadowing::Reach;
use super::{At, Tracer, error};
use crate::ops::Prim;
use crate::syntax::Function;
use crate::syntax::builtins::{Builtin, Claim, DRAWS};
use crate::syntax::contents::{Contents, Form, Types};
use crate::syntax::host::{FreeNames, Usage};
use crate::syntax::signature::{ArrayType, Declared, Passed, Rank, behind_reference, element_generics, last_name};
use crate::syntax::tree::{as_name, as_path, referent, turbofish, unwrap};
use proc_macro2::Ident;
use quote::quote;
use std::rc::Rc;
use syn::{
    AngleBracketedGenericArguments, Block, Expr, ExprCall, ExprClosure, ExprMethodCall, FnArg, ItemFn, Member, Pat,
    Result, ReturnType, Stmt,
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
    Function(Function<'a>),
    Builtin(Builtin),
    /// A method of a `Random`.
    Draw(Prim),
    Constructor(Constructor),
    /// That of a tuple struct.
    Struct,
    StandIn(StandIn),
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

    /// The function of the module that has `name`, or the one that a `use` brings in from an import.
    pub(super) fn module_function(&self, name: &Ident) -> Option<Function<'a>> {
        let module = self.scope.types.module;
        let is_visible = |function: &Function| function.module.id == module.id || !function.is_private();
        module.function_at(std::slice::from_ref(name)).filter(is_visible).filter(|_| !self.means_builtin(name))
    }

    /// The function or the fused method that a path names.
    pub(super) fn function_at(&self, function: &Expr) -> Option<Function<'a>> {
        let (mut path, types) = (as_path(function)?, &self.scope.types);
        match (&mut path[..], types.owner.and_then(last_name)) {
            ([name], _) => return self.module_function(name),
            ([first, _], Some(owner)) if first == "Self" => *first = owner.ident.clone(),
            _ => {}
        }
        types.module.function_at(&path)
    }

    /// Notes that ordinary Rust names the module's function `name`, if there is one, which must then exist as such.
    pub(super) fn keep_function(&mut self, name: &Ident) {
        if self.frame == 0 && self.module_function(name).is_some() {
            self.host.functions.insert(name.clone());
        }
    }

    /// What `call` means, or `None` if it is a host expression.
    pub(super) fn callee_of(&self, call: &ExprCall) -> Option<Callee<'a>> {
        let (args, path) = (Vec::from_iter(&call.args), as_path(&call.func)?);
        let is_on_device = || args.iter().any(|arg| self.is_device_expr(arg));
        let by_path = || {
            let function = self.function_at(&call.func).filter(|_| path[0] != "self" || is_on_device());
            // In a loop or a branch it could be no host expression.
            let is_language = || is_on_device() || !self.ir.always_runs_once();
            let constructor = || Constructor::at(&call.func).filter(|_| is_language()).map(Callee::Constructor);
            self.source(&call.func).map(Callee::Builtin).or(function.map(Callee::Function)).or_else(constructor)
        };
        let is_struct = || matches!(unwrap(&call.func), Expr::Path(it) if self.is_record(&it.path));
        let callee = as_name(&call.func).map_or_else(by_path, |name| self.callee(name, &args, Style::Function));
        callee.or_else(|| is_struct().then_some(Callee::Struct))
    }

    /// What a call by name means, or `None` if it is a host expression. The receiver of a method is its first argument.
    pub(super) fn callee(&self, name: &Ident, args: &[&Expr], style: Style) -> Option<Callee<'a>> {
        let (function, builtin) = (self.module_function(name), self.claimed(name, args));
        let named = function.map(Callee::Function).or(builtin.map(Callee::Builtin));
        let closure =
            |value: &Value<'a>| if let Value::Closure(it) = value { Some(Callee::Closure(it.clone())) } else { None };
        let method = || function.filter(|function| self.could_be_method(*function, args)).map(Callee::Function);
        let of_numbers = || builtin.filter(|it| it.is_method_of_numbers()).map(Callee::Builtin);
        match args.first().filter(|_| style == Style::Method).map(|receiver| self.contents(receiver)) {
            Some(Some(Contents::Struct(record))) => {
                return record.module.method(&record.item.ident, name).map(Callee::Function).or_else(method);
            }
            Some(Some(Contents::Random)) => {
                return DRAWS.iter().find(|(own, _)| name == own).map(|&(_, prim)| Callee::Draw(prim)).or_else(method);
            }
            Some(Some(Contents::Fixed(..) | Contents::List(_))) if name != "len" && name != "is_empty" => {
                return method();
            }
            Some(Some(Contents::Number(_))) => return method().or_else(of_numbers),
            Some(_) if self.is_host_like(args[0]) => {
                let is_rust =
                    || self.form(args[0]) == Form::Complex && !args.iter().any(|arg| self.is_device_expr(arg));
                return self.host_method(name, args).or_else(method).or_else(|| of_numbers().filter(|_| !is_rust()));
            }
            // Its receiver may be a struct, as that of an `if` is.
            Some(None) if named.is_none() && self.lookup(name).is_none() => {
                return self.scope.types.module.methods_named(name).next().map(Callee::Function);
            }
            _ => {}
        }
        match self.scope.find_exactly(name).map(|found| &self.variables[found.variable].value) {
            Some(value @ Value::Closure(_)) => closure(value),
            Some(&Value::StandIn(gives)) => Some(Callee::StandIn(gives)),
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
    fn could_be_method(&self, function: Function, args: &[&Expr]) -> bool {
        let (inputs, is_recursive) = (inputs(function.item), self.is_being_inlined(function));
        let first = inputs.first().and_then(|(_, ty)| ArrayType::parse(behind_reference((*ty)?).1));
        inputs.len() == args.len()
            && !is_recursive
            && first.is_none_or(|array| matches!(array.rank, Some(Rank::Fixed(0))))
    }

    fn is_being_inlined(&self, function: Function) -> bool {
        self.callers.iter().any(|caller| std::ptr::eq(*caller, function.item))
    }

    /// The fused method of a type that has no arrays, which ordinary Rust could not give a device value to.
    fn host_method(&self, name: &Ident, args: &[&Expr]) -> Option<Callee<'a>> {
        let local = as_name(referent(args[0])).and_then(|name| self.lookup(name));
        let written =
            local.and_then(|it| if let &Value::Host(local) = it { self.locals[local].written.as_ref() } else { None });
        let owner = written.and_then(|ty| last_name(behind_reference(ty).1)).map(|it| &it.ident);
        let is_host_type =
            |method: &Function| method.method.is_some_and(|it| !Types::within(*method).contents(&it.owner).has_array());
        let all: Vec<_> = self.scope.types.module.methods_named(name).filter(is_host_type).collect();
        let is_only = |method: &&Function| {
            all.iter().all(|other| other.owner() == method.owner()) && args.iter().any(|arg| self.is_device_expr(arg))
        };
        all.iter()
            .find(|method| method.owner() == owner)
            .or_else(|| all.first().filter(is_only))
            .copied()
            .map(Callee::Function)
    }

    pub(super) fn is_on_device(&self, value: &Value) -> bool {
        // An exported function must be traced alike whether or not its caller's numbers are on the host.
        let is_on_device = |part: Value| match part {
            Value::Array(id) => !self.ir.on_host(id) || self.scope.types.module.is_exported,
            _ => matches!(part, Value::Alias(_)),
        };
        value.parts().into_iter().any(is_on_device)
    }

    pub(super) fn names_device_value(&self, args: &[&Expr]) -> bool {
        let mut found = false;
        for arg in args {
            FreeNames::each(arg, |mention| {
                // An array cannot be called, and its extents are on the host.
                let is_read =
                    mention.usage.may_be_variable() && !matches!(mention.usage, Usage::Callee | Usage::Extents);
                let value = self.lookup(mention.name).filter(|_| is_read);
                found |= value.is_some_and(|value| self.is_on_device(value.follow(mention.fields).0));
            });
        }
        found
    }

    pub(super) fn function_call(&mut self, call: &'a ExprCall) -> Result<Value<'a>> {
        let Expr::Path(syn::ExprPath { path, .. }) = unwrap(&call.func) else {
            unreachable!("other calls are host expressions")
        };
        let (name, args) = (&path.segments[path.segments.len() - 1].ident, Vec::from_iter(&call.args));
        self.spend()?;
        if path.segments.len() == 1 {
            self.refuse_callable_variable(name, args.len());
        }
        match self.callee_of(call).expect("other calls are host expressions") {
            Callee::Constructor(constructor) => self.construct(constructor, &call.func, &args).map(Value::Array),
            Callee::Struct => self.struct_literal(path, (0..).map(Member::from).zip(args).collect(), None),
            callee => self.call(callee, name, turbofish(&call.func), &args, Style::Function),
        }
    }

    pub(super) fn method_call(&mut self, call: &'a ExprMethodCall) -> Result<Value<'a>> {
        let args: Vec<_> = [&*call.receiver].into_iter().chain(&call.args).collect();
        let callee = self.callee(&call.method, &args, Style::Method).expect("other calls are host expressions");
        self.spend()?;
        self.call(callee, &call.method, call.turbofish.as_ref(), &args, Style::Method)
    }

    fn call(
        &mut self,
        callee: Callee<'a>,
        name: &'a Ident,
        types: Option<&AngleBracketedGenericArguments>,
        args: &[&'a Expr],
        style: Style,
    ) -> Result<Value<'a>> {
        match callee {
            Callee::Builtin(builtin) => self.builtin(builtin, name, types, args),
            Callee::Function(function) => self.call_function(function, name, types, args, style),
            Callee::Closure(closure) => self.call_closure(&closure, name, args),
            Callee::Draw(prim) => self.draw(prim, name, types, args).map(Value::Array),
            Callee::StandIn(gives) => self.call_stand_in(gives, args, name),
            Callee::Constructor(_) | Callee::Struct => unreachable!("only a path names it"),
        }
    }

    fn call_closure(&mut self, closure: &Closure<'a>, name: &Ident, args: &[&'a Expr]) -> Result<Value<'a>> {
        let input = |pattern: &'a Pat| match pattern {
            Pat::Type(typed) => (&*typed.pat, Some(&*typed.ty)),
            _ => (pattern, None),
        };
        let ExprClosure { inputs, output, body, .. } = closure.syntax;
        let mut scope = Scope { reach: Reach::Body(body), ..closure.scope.clone() };
        let mut arguments =
            self.arguments(name, &mut scope, inputs.iter().map(input).collect(), args, Some(closure))?;
        let (frame, is_foreign) = (scope.frame, scope.frame != self.frame);
        if !self.frames[frame].is_open {
            return error(
                name,
                "an imported function cannot return a closure; have it take the closure's parameters too",
            );
        }
        for argument in arguments.iter_mut().filter(|_| is_foreign) {
            argument.value = self.leaving(argument.value.clone(), argument.written)?;
        }
        self.in_frame(frame, |this| {
            this.inline(scope, arguments, |this| {
                let value = this.expr(body).and_then(|value| this.returned(value, output, body))?;
                if is_foreign { this.numbers_only(value, body) } else { Ok(value) }
            })
        })
    }

    fn call_function(
        &mut self,
        function: Function<'a>,
        name: &'a Ident,
        types: Option<&AngleBracketedGenericArguments>,
        args: &[&'a Expr],
        style: Style,
    ) -> Result<Value<'a>> {
        let is_namesake =
            |other: &Function| other.item.sig.ident == function.item.sig.ident && other.owner() == function.owner();
        if function.module.all_functions().filter(is_namesake).count() > 1 {
            return error(
                name,
                format!("`{name}` is defined twice, and the macro cannot evaluate `cfg`; choose with `if cfg!(..)`"),
            );
        }
        if self.is_being_inlined(function) {
            return error(name, format!("`{name}` would call itself, and calls are inlined; write a loop instead"));
        }
        let (mut scope, elements) = (Scope::of(function, self.frame), element_generics(&function.item.sig.generics));
        scope.types.elements = elements.into_iter().map(|(name, kind)| (name, self.ir.types.fresh(kind))).collect();
        let mut generics = self.written_generics(&scope, function.method.map_or(0, |it| it.inherited), types)?;
        let arguments = self.arguments(name, &mut scope, inputs(function.item), args, None)?;
        if style == Style::Method && function.method.is_none() {
            self.refuse_own_method(name, &arguments[0], &scope);
        }
        generics.extend(scope.types.ranks.iter().map(|(name, rank)| (name.clone(), quote!(#rank))));
        self.infer_generics(&mut generics, function.item, &arguments);
        if function.module.id != self.frames[self.frame].function.module.id {
            return self.call_imported(function, name, scope, arguments, generics);
        }
        scope.generics = Some(generics);
        self.inline(scope, arguments, |this| this.inlined_body(function))
    }

    /// The value of `function`, whose parameters have been bound.
    pub(super) fn inlined_body(&mut self, function: Function<'a>) -> Result<Value<'a>> {
        self.callers.push(function.item);
        let value = self.function_body(&function.item.block);
        self.callers.pop();
        self.returned(value?, &function.item.sig.output, tail(function.item))
    }

    pub(super) fn function_body(&mut self, block: &'a Block) -> Result<Value<'a>> {
        if let Some(Stmt::Expr(last, _)) = block.stmts.last() {
            self.scope.tail = Some(last);
        }
        self.block(block)
    }

    fn returned(&mut self, value: Value<'a>, output: &'a ReturnType, at: At) -> Result<Value<'a>> {
        let ReturnType::Type(_, ty) = output else { return Ok(value) };
        match (Declared::parse(ty, &self.scope.types)?, value) {
            (Declared::Other | Declared::HostOrNumber(_), Value::Host(local)) => {
                Ok(Value::Host(self.coerce(local, ty)))
            }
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
