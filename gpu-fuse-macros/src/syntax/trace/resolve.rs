//! Makes a host expression mean, in the generated function, what it means where it is written.
//!
//! All host code ends up in the kernel's own function, though it may come from any block, closure or helper. So each
//! free name is looked up in the scope of the expression, and replaced by something that nothing can capture:
//!
//! | It names | It becomes |
//! | --- | --- |
//! | A host value | That value's local |
//! | Numbers that the language has computed, or a closure | A variable that a block round the expression binds |
//! | The same, if it may change them | A new local, which is read back afterwards |
//! | A struct, a list or a part of one | The way to it from a parameter. See `origins.rs` |
//! | An item that a parameter of the kernel would hide | `self::name` |
//! | A helper's generic parameter | Its argument. See `generics.rs` |

use super::Tracer;
use super::aggregates::Row;
use super::calls::{Closure, inputs};
use super::changes::Change;
use super::locals::changed_in_place;
use super::origins::Element;
use super::scope::{Binding, Generator, MovedField, Name, Value, VariableId};
use crate::array_ir::{Axes, ExportId, NodeId};
use crate::syntax::host::{Declaration, FreeNames, LocalId, Mention, Survey, Usage, export_name, runtime_name};
use crate::syntax::names::is_same_name;
use crate::syntax::signature::Passed;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Error, Expr, Pat, Result};

pub struct Resolved {
    pub code: TokenStream,
    pub exports: Vec<ExportId>,
    pub changes: Vec<Change>,
    pub locals: Vec<LocalId>,
    /// The first variable that cannot be given to Rust.
    pub on_device: Option<Ident>,
    /// The first use of a name that cannot be made to mean what it should.
    pub misuse: Option<Error>,
    /// The lists that it is to run for each element of, outermost first, and which of its results is then meant.
    pub elements: Vec<Element>,
    pub row: Option<Row>,
}

pub struct Resolver<'t, 'a> {
    pub(super) tracer: &'t mut Tracer<'a>,
    pub(super) resolved: Resolved,
    /// The `let`s of the block round the expression.
    bindings: Vec<TokenStream>,
    /// The variable that the expression has for each value of the language that it names.
    given: Vec<Given>,
    /// The names that format strings have had bound, and the kernel's parameters that are reached by other names.
    formatted: Vec<Ident>,
    aliased: Vec<Ident>,
}

struct Given {
    variable: VariableId,
    field: Vec<usize>,
    is_extents: bool,
    name: Ident,
    value: TokenStream,
    may_change: bool,
}

fn hides(name: &Ident) -> Error {
    Error::new(name.span(), format!("this `{name}` hides a variable of the fused function; give it another name"))
}

impl<'t, 'a> Resolver<'t, 'a> {
    pub fn new(tracer: &'t mut Tracer<'a>) -> Self {
        let (code, exports, changes, locals, elements) = Default::default();
        let resolved = Resolved { code, exports, changes, locals, on_device: None, misuse: None, elements, row: None };
        Resolver {
            tracer,
            resolved,
            bindings: Vec::new(),
            given: Vec::new(),
            formatted: Vec::new(),
            aliased: Vec::new(),
        }
    }

    /// `written`, with its names replaced.
    pub fn resolve(&mut self, written: &Expr, has_macro: bool) -> Result<TokenStream> {
        let mut expr = written.clone();
        FreeNames::new(&mut |mention| self.mention(&mention, written)).visit_expr_mut(&mut expr);
        if let Some(name) =
            self.formatted.iter().find(|name| self.aliased.iter().any(|param| is_same_name(param, name)))
        {
            return Err(hides(name));
        }
        let code = expr.into_token_stream();
        if has_macro {
            self.bindings.extend(self.tracer.imports_for_macros(&code));
        }
        Ok(code)
    }

    /// Binds what `code` needs.
    pub fn finish(self, code: TokenStream) -> Resolved {
        let Resolver { tracer, mut resolved, bindings, given, .. } = self;
        let mut lets = Vec::new();
        for Given { variable, field, name, value, may_change, .. } in given {
            if may_change {
                let local = tracer.new_local(value, None, resolved.exports.clone(), [name.span(); 2]);
                tracer.host.locals[local].name = Some(name.clone());
                resolved.changes.push(Change::Numbers { variable, field, copy: name });
            } else {
                tracer.taken_names.remove(&name);
                lets.push(quote!(let mut #name = #value;));
            }
        }
        let is_bare = lets.is_empty() && bindings.is_empty();
        Resolved { code: if is_bare { code } else { quote!({ #(#lets)* #(#bindings)* #code }) }, ..resolved }
    }

    pub(super) fn misuse(&mut self, error: Error) {
        self.resolved.misuse.get_or_insert(error);
    }

    fn mention(&mut self, mention: &Mention, written: &Expr) -> Option<(TokenStream, usize)> {
        let Some(name) = self.variable(mention) else { return self.item(mention, written).map(|path| (path, 0)) };
        let is_moved = |it: &&MovedField| it.variable == name.variable && mention.fields.starts_with(&it.fields);
        if let Some(moved) = self.tracer.scope.moved_fields.iter().rfind(is_moved) {
            let (copy, fields) = (moved.copy, moved.fields.len());
            return Some((self.local(copy, &name, mention).into_token_stream(), fields));
        }
        let (value, field) = self.tracer.variables[name.variable].value.follow(mention.fields);
        let (value, followed) = (value.clone(), field.len());
        let value = if let Value::Alias(_) = value { self.tracer.current(value) } else { value };
        let of_array = |id: NodeId| {
            self.tracer.array_origins.get(&(id, self.tracer.frame)).filter(|_| mention.usage != Usage::Extents)
        };
        let origin = if let Value::Array(id) = value { of_array(id) } else { value.origin() };
        if let Some(origin) = origin.cloned() {
            self.local(origin.root, &name, mention);
            let place = self.part_of_parameter(&value, &origin, mention, &mention.fields[followed..]);
            return if mention.usage == Usage::Formatted {
                self.format(mention.name, &place)
            } else {
                Some((place, followed))
            };
        }
        let replacement = match &value {
            &Value::Host(local) | &Value::Random(Generator { local: Some(local), .. }) => {
                self.local(local, &name, mention)
            }
            _ => self.give(&value, &name, field, mention)?,
        };
        let tokens = match (mention.usage, &value, &self.tracer.variables[name.variable].bounded) {
            (Usage::Formatted, ..) => return self.format(mention.name, &replacement.into_token_stream()),
            (Usage::Dereferenced, &Value::Host(local), _) if self.tracer.locals[local].matched_if.is_some() => {
                replacement.into_token_stream()
            }
            // The language has no references to numbers, and so has nothing to dereference.
            (Usage::Dereferenced, Value::Host(_) | Value::Random(_), _) => {
                quote_spanned!(mention.name.span()=> *#replacement)
            }
            (Usage::Receiver | Usage::Extents, Value::Host(_), Some(bounded)) if mention.fields.is_empty() => {
                bounded.clone().receiver(self.tracer, &replacement, mention.is_in_closure)
            }
            (Usage::Argument | Usage::Read, ..)
                if mention.fields.is_empty() && self.tracer.scope.find_exactly(mention.name).is_none() =>
            {
                let local = if let Value::Host(local) = value { Some(local) } else { None };
                self.tracer.function_or(mention.name, local)(replacement)
            }
            _ => replacement.into_token_stream(),
        };
        Some((tokens, followed))
    }

    /// The variable that a mention means.
    fn variable(&self, mention: &Mention) -> Option<Name> {
        let scope = &self.tracer.scope;
        let name = scope.find(mention.name).filter(|_| mention.usage.may_be_variable())?;
        let (value, is_exact) =
            (&self.tracer.variables[name.variable].value, scope.find_exactly(mention.name).is_some());
        let is_meant = match (mention.usage, value) {
            _ if !mention.fields.is_empty() => true,
            // Rust cannot call a number, so a function of the same name is meant.
            (Usage::Callee, &Value::Host(local)) => is_exact && self.tracer.locals[local].ty.is_none(),
            (Usage::Callee, _) => is_exact && matches!(value, Value::Closure(_)),
            (Usage::Argument | Usage::Read, _) => is_exact || !self.tracer.is_on_device(value),
            _ => true,
        };
        is_meant.then(|| name.clone())
    }

    /// The path to an item, where its name alone would not reach it.
    fn item(&mut self, mention: &Mention, written: &Expr) -> Option<TokenStream> {
        if let Some(replacement) = self.tracer.generic(mention, written) {
            let replacement = replacement.map_err(|error| self.misuse(error)).ok()?;
            if mention.usage == Usage::Formatted {
                let message = format!("a format string cannot name `{}` here; pass it as an argument", mention.name);
                self.misuse(Error::new(mention.name.span(), message));
            }
            return Some(replacement);
        }
        if !mention.usage.may_be_variable() && mention.usage != Usage::InModule {
            return None;
        }
        let (tracer, name) = (&mut *self.tracer, mention.name);
        tracer.keep_function(name);
        let is_hidden =
            tracer.scope.generics.is_some() && tracer.kernel_params().any(|param| is_same_name(param, name));
        match mention.usage {
            Usage::Callee if !is_hidden && tracer.module_function(name).is_none() => {
                tracer.own_or_advice(name, written)
            }
            _ if !is_hidden => None,
            Usage::InModule => None,
            Usage::Formatted => {
                self.misuse(Error::new(
                    name.span(),
                    format!("a parameter of the caller hides `{name}` here; pass it as an argument"),
                ));
                None
            }
            Usage::Dereferenced => Some(quote_spanned!(name.span()=> *self::#name)),
            _ => Some(quote_spanned!(name.span()=> self::#name)),
        }
    }

    /// The name of a local that the code uses.
    pub(super) fn named(&mut self, local: LocalId, at: Span) -> Ident {
        self.resolved.locals.push(local);
        self.resolved.row = self.resolved.row.or(self.tracer.locals[local].row);
        self.tracer.local_name(local, at)
    }

    fn local(&mut self, local: LocalId, name: &Name, mention: &Mention) -> Ident {
        let replacement = self.named(local, mention.name.span());
        // A parameter keeps the user's own name, which the expression could hide.
        if self.tracer.host.locals[local].declaration == Declaration::Parameter
            && !is_same_name(&replacement, mention.name)
        {
            if let Some(binder) = mention.bound.iter().rfind(|binder| is_same_name(binder, &replacement)) {
                self.misuse(hides(binder));
            }
            self.aliased.push(replacement.clone());
        }
        let known = &mut self.tracer.locals[local];
        if mention.usage == Usage::MutablyBorrowed && mention.fields.is_empty() {
            known.mutably_borrowed = Some(mention.name.clone());
        }
        let is_changeable = name.binding != Binding::Immutable && mention.usage.may_change();
        if is_changeable || known.passed() == Passed::Mutable {
            self.resolved.changes.push(Change::Local(local));
        }
        replacement
    }

    /// Binds the name that a format string has to `variable`, unless it means that already.
    fn format(&mut self, name: &Ident, variable: &TokenStream) -> Option<(TokenStream, usize)> {
        let is_itself = syn::parse::Parser::parse2(<Ident as syn::ext::IdentExt>::parse_any, variable.clone())
            .is_ok_and(|it| is_same_name(name, &it));
        if !is_itself && !self.formatted.iter().any(|known| is_same_name(known, name)) {
            self.formatted.push(name.clone());
            self.bindings.push(quote!(let #name = &#variable;));
        }
        None
    }

    /// Gives the expression a variable for a value of the language, which is `field` of `name`.
    fn give(&mut self, value: &Value<'a>, name: &Name, field: Vec<usize>, mention: &Mention) -> Option<Ident> {
        let is_whole = field.len() == mention.fields.len();
        let is_extents = mention.usage == Usage::Extents && is_whole && matches!(value, Value::Array(_));
        let is_same =
            |given: &Given| (given.variable, &given.field, given.is_extents) == (name.variable, &field, is_extents);
        let position = self.given.iter().position(is_same).or_else(|| {
            let code = match value {
                &Value::Array(id) if is_extents => self.extents(id, mention.name),
                _ => self.rust_value(value, mention.name.span()),
            };
            let Some(value) = code else {
                self.resolved.on_device.get_or_insert_with(|| mention.name.clone());
                return None;
            };
            let own = self.tracer.take_name(field.is_empty().then(|| mention.name.clone()), mention.name.span());
            self.given.push(Given {
                variable: name.variable,
                field: field.clone(),
                is_extents,
                name: own,
                value,
                may_change: false,
            });
            Some(self.given.len() - 1)
        })?;

        let is_closure = matches!(value, Value::Closure(_));
        let is_numbers = value.parts().iter().all(|part| matches!(part, Value::Array(_)));
        if mention.usage.may_change() && !is_closure {
            let is_mutable = name.binding.is_assignable();
            if mention.usage == Usage::MutablyBorrowed && is_whole || is_mutable && !is_numbers {
                self.misuse(changed_in_place(mention.name));
            }
            self.given[position].may_change |= is_mutable;
        }
        Some(self.given[position].name.clone())
    }

    pub(super) fn export(&mut self, id: NodeId) -> Ident {
        let export = self.tracer.new_export(id);
        self.resolved.exports.push(export);
        export_name(export, self.tracer.namer)
    }

    /// An array, as Rust that asks only for its extents sees it.
    fn extents(&mut self, array: NodeId, at: &Ident) -> Option<TokenStream> {
        let (runtime, mut shape) = (runtime_name(self.tracer.namer), self.tracer.ir.shape(array));
        let has_any_rank = self.tracer.has_any_rank();
        if has_any_rank {
            shape = vec![self.tracer.ir.count(array, Axes::all(shape.len()))];
        }
        let extents: Vec<_> =
            shape.into_iter().map(|extent| self.rust_value(&Value::Array(extent), at.span())).collect::<Option<_>>()?;
        Some(if has_any_rank {
            quote!(#runtime::Count(#(#extents)*))
        } else {
            quote!(#runtime::Extents([#(#extents),*]))
        })
    }

    /// `value` as Rust, unless it is on the device.
    pub(super) fn rust_value(&mut self, value: &Value<'a>, at: Span) -> Option<TokenStream> {
        let mut each =
            |parts: &[Value<'a>]| parts.iter().map(|part| self.rust_value(part, at)).collect::<Option<Vec<_>>>();
        match value {
            Value::Tuple(parts) => each(parts).map(|parts| quote!((#(#parts,)*))),
            Value::List(parts) => each(parts).map(|parts| quote!([#(#parts),*])),
            &Value::Array(id) if !self.tracer.is_known_by_now(id) => {
                self.tracer.demand_on_host(id);
                None
            }
            &Value::Array(id) if self.tracer.ir.ty(id).is_complex() => {
                let ([re, im], runtime) =
                    (self.tracer.ir.parts(id).map(|part| self.export(part)), runtime_name(self.tracer.namer));
                Some(quote!(#runtime::Complex::new(#re, #im)))
            }
            &Value::Array(id) => Some(self.export(id).into_token_stream()),
            &Value::Host(local) => Some(self.named(local, at).into_token_stream()),
            Value::Closure(closure) if closure.scope.frame == self.tracer.frame => self.closure(closure),
            Value::Closure(_)
            | Value::Aggregate(_)
            | Value::Field(_)
            | Value::Alias(_)
            | Value::Random(_)
            | Value::StandIn(_) => None,
        }
    }

    /// A closure of the language, as an ordinary one.
    fn closure(&mut self, closure: &Closure<'a>) -> Option<TokenStream> {
        // It would begin again with what it first captured, and forget what earlier calls have changed.
        if closure.syntax.capture.is_some() && !closure.effects.assigned.is_empty() {
            return None;
        }
        // What it has moved is a copy already. Moving that again would keep it from a later call.
        let written = Expr::Closure(syn::ExprClosure { capture: None, ..closure.syntax.clone() });
        let mut scope = closure.scope.clone();
        std::mem::swap(&mut self.tracer.scope, &mut scope);
        let outer = std::mem::take(&mut self.bindings);
        let code = self.resolve(&written, Survey::of(&written).has_macro);
        let bindings = std::mem::replace(&mut self.bindings, outer);
        self.tracer.scope = scope;
        if !bindings.is_empty() {
            return None;
        }
        code.map_err(|error| self.misuse(error)).ok().or(Some(TokenStream::new()))
    }
}

impl Tracer<'_> {
    /// For a `name` that is only spelt like a variable of another expansion. If the module has a function of that name,
    /// Rust means that, and otherwise nothing. Only rustc can tell, and a glob hides a variable exactly if there is
    /// one.
    ///
    /// Returns what makes the code from the variable's name in host code. Its value is `local`, if it is a host value.
    pub(super) fn function_or(
        &mut self,
        name: &Ident,
        local: Option<LocalId>,
    ) -> impl FnOnce(Ident) -> TokenStream + use<> {
        self.keep_function(name);
        let (name, runtime) = (name.clone(), runtime_name(self.namer));
        // Without a reborrow, a `&mut` would be moved, and later code may still need it.
        let reborrow = local.filter(|&local| self.locals[local].passed() == Passed::Mutable).map(|_| quote!(&mut *));
        move |variable| {
            if variable == name {
                return quote!(({ use self::*; #variable }));
            }
            // The variable has been renamed, so the glob needs a new one to hide. That takes the value only if it is
            // not hidden, or else a guard would be dropped here.
            quote!(({
                #[allow(unused_variables)]
                let #name = #runtime::no_fallback::<()>();
                #[allow(unused_variables)]
                let #name = match #runtime::is_fallback({ use self::*; #name }) {
                    true => #runtime::fallback(#reborrow #variable),
                    false => #runtime::no_fallback(),
                };
                #runtime::Found::value({ use self::*; #name })
            }))
        }
    }

    fn kernel_params(&self) -> impl Iterator<Item = &Ident> {
        inputs(self.kernel())
            .into_iter()
            .filter_map(|(it, _)| if let Pat::Ident(it) = it { Some(&it.ident) } else { None })
    }
}
