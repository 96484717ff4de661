//! Calls of functions from other modules.
//!
//! Such a function is inlined like any other. But its host code may use what only its own module can name, so that runs
//! where it is written, in a function which the exporting module has made by tracing the same source (`definition.rs`).
//! The importer collects the function's statements in a *frame*, keeps only the order in which numbers cross them, and
//! puts one call in their place:
//!
//! ```text
//! fn gelu<A>(x: A) -> A { x * sigmoid(SLOPE * x) }        nn::__host_code_of_gelu(&mut |_, word| { __w0 = word; 0 })
//! ```

use super::aggregates::Origin;
use super::arguments::Argument;
use super::calls::{inputs, tail};
use super::generics::{GenericArguments, has_methods};
use super::resolve::Resolver;
use super::scope::{Binding, Scope, Value};
use super::vectors::MOST_CHOSEN;
use super::{At, Tracer, error};
use crate::array_ir::{ExportId, InputId, NodeId, Op};
use crate::syntax::Function;
use crate::syntax::contents::{Form, Types};
use crate::syntax::host::{ImportedCall, LocalId, Statement, crossings};
use crate::syntax::module::Mark;
use crate::syntax::signature::{
    Declared, Param, Passed, behind_reference, bounds_of, element_generics, is_trait, last_name, rank_params,
};
use crate::types::Ty;
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{Error, GenericParam, Pat, Result, Type};

/// The message of an error that has been reported where an imported function is written, and is not to be shown again.
pub const REPORTED: &str = "this imported function has a mistake";

/// The function that a stretch of host code will be in: the kernel's own, which is frame 0, or an imported one's.
pub struct Frame<'a> {
    pub function: Function<'a>,
    /// Its statements, while another frame's are being added to.
    pub body: Vec<Statement>,
    pub is_open: bool,
    /// What its element parameters stand for.
    pub elements: Vec<(Ident, Ty)>,
    /// The local of each struct or list that it has been given, with where that is for its caller.
    pub holders: Vec<(LocalId, Option<Origin>)>,
}

impl<'a> Frame<'a> {
    pub fn new(function: Function<'a>, elements: Vec<(Ident, Ty)>) -> Self {
        Frame { function, body: Vec::new(), is_open: true, elements, holders: Vec::new() }
    }
}

/// What a parameter of an exported function is to its host code.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The language's, so host code gets at most numbers from it.
    Data,
    /// The same, with a type parameter for its type: an array of any rank, or a closure.
    Generic,
    Host,
    /// A struct or a list, which is passed only if host code names it.
    Holder,
}

/// The traits of operators, which say nothing against a parameter's being an array.
const OPERATORS: &[&str] = &["Add", "Sub", "Mul", "Div", "Neg", "AddAssign", "SubAssign", "MulAssign", "DivAssign"];

/// Whether `param` stands for the type of an array or of a closure.
pub fn is_stand_in(param: &syn::TypeParam, generics: &syn::Generics) -> bool {
    element_generics(generics).iter().all(|(name, _)| *name != param.ident) && are_plain(bounds_of(param, generics))
}

fn are_plain<'b>(bounds: impl IntoIterator<Item = &'b syn::TypeParamBound>) -> bool {
    bounds.into_iter().filter(has_methods).all(|bound| is_trait(bound, OPERATORS))
}

pub fn role(function: Function, ty: &Type) -> Role {
    let (generics, types, target) = (&function.item.sig.generics, Types::within(function), behind_reference(ty).1);
    let param = generics.type_params().find(|param| last_name(target).is_some_and(|last| last.ident == param.ident));
    match (target, param) {
        (Type::ImplTrait(written), _) if are_plain(&written.bounds) => Role::Generic,
        (_, Some(param)) if is_stand_in(param, generics) => Role::Generic,
        (_, Some(param)) if element_generics(generics).iter().all(|(name, _)| *name != param.ident) => Role::Host,
        (Type::Tuple(tuple), _)
            if tuple.elems.iter().all(|part| matches!(role(function, part), Role::Data | Role::Generic)) =>
        {
            Role::Data
        }
        (Type::Array(array), _)
            if matches!(types.form(ty), Form::Vector(_, Some(..=MOST_CHOSEN)))
                && role(function, &array.elem) == Role::Data
                && !types.contents(ty).has_array() =>
        {
            Role::Data
        }
        _ => match Declared::parse(ty, &types) {
            Ok(Declared::Holder(contents)) if contents.has_array() => Role::Holder,
            Ok(Declared::Device | Declared::Other | Declared::Tuple(_)) => Role::Host,
            _ => Role::Data,
        },
    }
}

/// A host value that an imported function is given.
struct Passing<'a> {
    local: LocalId,
    role: Role,
    passed: Passed,
    value: Value<'a>,
    written: &'a syn::Expr,
}

impl<'a> Tracer<'a> {
    /// The function whose Rust scope the current host code is in.
    pub(super) fn kernel(&self) -> &'a syn::ItemFn {
        self.frames[self.frame].function.item
    }

    /// Whether the current frame's function is an exported one that importers may give arrays of any rank.
    pub(super) fn has_any_rank(&self) -> bool {
        let function = self.frames[self.frame].function;
        let is_generic = |(_, ty): (_, Option<&Type>)| ty.is_some_and(|ty| role(function, ty) == Role::Generic);
        let is_for_importers = self.frame > 0 || self.is_definition;
        is_for_importers
            && (inputs(function.item).into_iter().any(is_generic) || !rank_params(&function.item.sig).is_empty())
    }

    /// Runs `body` with the statements of `frame` as those that it adds to.
    pub(super) fn in_frame<T>(&mut self, frame: usize, body: impl FnOnce(&mut Self) -> T) -> T {
        let switch = |this: &mut Self, to: usize| {
            let from = std::mem::replace(&mut this.frame, to);
            std::mem::swap(&mut this.host.body, &mut this.frames[from].body);
            std::mem::swap(&mut this.host.body, &mut this.frames[to].body);
            from
        };
        let outer = switch(self, frame);
        let result = body(self);
        switch(self, outer);
        result
    }

    /// An input that the current frame's code reads.
    pub(super) fn new_pending_input(&mut self, ty: Ty) -> (InputId, NodeId) {
        let (input, node) = self.new_input(ty);
        self.input_frames.insert(input, self.frame);
        (input, node)
    }

    pub(super) fn new_export(&mut self, id: NodeId) -> ExportId {
        self.exports.push(id);
        self.ir.export(id)
    }

    /// Whether the host has `id` by the time that the current frame's code runs. An imported function's runs in one
    /// piece, after that of the closures which it calls.
    pub(super) fn is_known_by_now(&self, id: NodeId) -> bool {
        let graph = self.ir.graph();
        let is_pending = |id: &NodeId| {
            let Op::Input(input) = graph[*id].op else { return false };
            let frame = self.input_frames.get(&input).copied().filter(|&frame| frame > 0 && self.frames[frame].is_open);
            self.stand_in_numbers.contains(id)
                || frame.is_some_and(|frame| frame > self.frame || self.host.columns.contains_key(&input))
        };
        graph.on_host(id) && !graph.reachable([id], |_| true).iter().any(is_pending)
    }

    pub(super) fn call_imported(
        &mut self,
        function: Function<'a>,
        name: &Ident,
        mut scope: Scope<'a>,
        mut arguments: Vec<Argument<'a>>,
        generics: GenericArguments,
    ) -> Result<Value<'a>> {
        if function.is_marked(Mark::Broken) {
            return Err(Error::new(name.span(), REPORTED));
        }
        if function.is_private() {
            return error(
                name,
                format!("`{name}` is private to its module; write `#[fuse(inline)] pub fn {name}` there"),
            );
        }
        let roles: Vec<_> = inputs(function.item)
            .into_iter()
            .map(|(_, ty)| role(function, ty.expect("a function's are written")))
            .collect();
        for (argument, role) in arguments.iter_mut().zip(&roles) {
            if matches!(role, Role::Data | Role::Generic) {
                argument.value = self.numbers_only(argument.value.clone(), argument.written)?;
            }
        }
        let (frame, first_local) = (self.frames.len(), self.locals.next_idx());
        self.frames.push(Frame::new(function, scope.types.elements.clone()));
        scope.frame = frame;
        let mut passing = Vec::new();
        let value = self.in_frame(frame, |this| {
            for (argument, &role) in
                arguments.iter_mut().zip(&roles).filter(|(_, role)| matches!(role, Role::Host | Role::Holder))
            {
                passing.push(this.within(&mut scope, |this| this.enter(argument, role))?);
            }
            this.inline(scope.clone(), arguments, |this| {
                let value = this.inlined_body(function)?;
                this.leaving(value, tail(function.item))
            })
        })?;
        self.frames[frame].is_open = false;
        for local in self.locals.iter_mut().skip(first_local.index()).filter(|local| local.frame == frame) {
            local.may_drop = false;
        }
        let body = std::mem::take(&mut self.frames[frame].body);
        if !body.is_empty() {
            let callee = self.host_function(function, &scope.types, &generics, name)?;
            self.call_host_function(callee, frame, &body, passing, name)?;
        }
        Ok(value)
    }

    /// `value`, with its host values read as numbers.
    pub(super) fn numbers_only(&mut self, value: Value<'a>, at: At) -> Result<Value<'a>> {
        let mut each =
            |parts: Vec<Value<'a>>| parts.into_iter().map(|part| self.numbers_only(part, at)).collect::<Result<_>>();
        match value {
            Value::Tuple(parts) => each(parts).map(Value::Tuple),
            Value::List(parts) => each(parts).map(Value::List),
            Value::Host(local) => match self.locals[local].form {
                Form::Vector(_, Some(length @ ..=MOST_CHOSEN)) => {
                    let parts = self.host_elements(local, length);
                    self.numbers_only(Value::List(parts), at)
                }
                _ => self.array_of(value, at).map(Value::Array),
            },
            Value::Field(_) => self.array_of(value, at).map(Value::Array),
            _ => Ok(value),
        }
    }

    /// Gives an argument a local in the new frame, as the function's own parameter has one where it is written.
    fn enter(&mut self, argument: &mut Argument<'a>, role: Role) -> Result<Passing<'a>> {
        let (Pat::Ident(own), Some(ty)) = (argument.pattern, argument.ty) else {
            unreachable!("its module has checked it")
        };
        let param = Param {
            name: own.ident.clone(),
            mutable: own.mutability.is_some(),
            declared: Declared::Other,
            written: Some(ty),
        };
        let (local, value) = (self.host_param(&param), argument.value.clone());
        let row = match &value {
            &Value::Host(given) => self.locals[given].row,
            _ => value.origin().and_then(|origin| self.row_of(origin, true)),
        };
        self.locals[local].row = row;
        if role == Role::Host {
            argument.value = Value::Host(local);
        } else {
            let origin = value.origin().cloned();
            argument.value.set_origin(Origin {
                root: local,
                route: Vec::new(),
                ..origin.clone().unwrap_or(Origin::of_local(local))
            });
            self.frames[self.frame].holders.push((local, origin));
        }
        argument.is_bound_as_is = true;
        Ok(Passing { local, role, passed: behind_reference(ty).0, value, written: argument.written })
    }

    /// `value`, as the code that has called the current frame's function can have it.
    pub(super) fn leaving(&mut self, value: Value<'a>, at: At) -> Result<Value<'a>> {
        let (mut value, mut outcome) = (self.numbers_only(value, at)?, Ok(()));
        value.each_origin(&mut |origin| match self.frames[self.frame]
            .holders
            .iter()
            .find(|(local, _)| *local == origin.root)
        {
            Some((_, Some(outer))) => {
                (origin.root, origin.route) = (outer.root, [&outer.route[..], &origin.route].concat())
            }
            None if self.frame > 0 && self.locals[origin.root].frame == self.frame => {
                outcome = error(
                    at,
                    "an imported function cannot give out a host value that is no number; take it as a parameter",
                );
            }
            _ => {}
        });
        outcome.map(|()| value)
    }

    /// The path of the function that has the host code of `function`.
    fn host_function(
        &self,
        function: Function<'a>,
        types: &Types,
        known: &GenericArguments,
        name: &Ident,
    ) -> Result<TokenStream> {
        let (module, false) =
            (self.frames[self.frame].function.module.path_to(function.module), function.is_marked(Mark::Untraced))
        else {
            return error(
                name,
                format!(
                    "`{name}` has host expressions, and its module cannot tell what its parameters are; write their types"
                ),
            );
        };
        let Some(module) = module else {
            return error(name, format!("`{name}` has host expressions; name its module in `import(..)`"));
        };
        let generics = &function.item.sig.generics;
        let argument = |param: &GenericParam| {
            let name = match param {
                GenericParam::Type(param) if !is_stand_in(param, generics) => &param.ident,
                GenericParam::Const(param) => &param.ident,
                GenericParam::Type(_) | GenericParam::Lifetime(_) => return None,
            };
            let rank = types.ranks.iter().find(|(own, _)| own == name).map(|(_, rank)| quote!(#rank));
            let written =
                known.iter().find(|(own, _)| own == name).filter(|_| types.elements.iter().all(|(own, _)| own != name));
            let written =
                written.map(|(_, it)| if let GenericParam::Const(_) = param { quote!({ #it }) } else { it.clone() });
            Some(rank.or(written).unwrap_or(quote!(_)))
        };
        let own =
            generics.params.iter().skip(function.method.map_or(0, |method| method.inherited)).filter_map(argument);
        let (owner, name) = (function.owner().into_iter(), function.host_function());
        Ok(quote!(#module #(::#owner)* ::#name::<#(#own),*>))
    }

    fn call_host_function(
        &mut self,
        function: TokenStream,
        frame: usize,
        body: &[Statement],
        passing: Vec<Passing<'a>>,
        name: &Ident,
    ) -> Result<()> {
        let passing: Vec<_> =
            passing.into_iter().filter(|it| it.role == Role::Host || self.locals[it.local].is_named).collect();
        let mut resolver = Resolver::new(self);
        let argument = |Passing { role, passed, value, written, .. }: Passing<'a>| match resolver.argument(
            &value,
            if role == Role::Holder { Passed::Shared } else { passed },
            written,
        ) {
            Some(tokens) => Ok(tokens),
            None if role == Role::Holder => error(
                written,
                format!("`{name}` has ordinary Rust that uses this struct, which exists only within the kernel"),
            ),
            None => error(written, format!("`{name}` takes a host value here, but this is on the device")),
        };
        let arguments = passing.into_iter().map(argument).collect::<Result<_>>()?;
        let resolved = resolver.finish(TokenStream::new());
        resolved.misuse.map_or(Ok(()), Err)?;
        let elements = self.frames[frame].elements.clone().into_iter();
        let types =
            elements.map(|(_, ty)| self.call_types.push(self.ir.literal(crate::ops::Literal::Int(0), ty))).collect();
        let call = Statement::Call(ImportedCall {
            function,
            arguments,
            exports: resolved.exports,
            types,
            crossings: crossings(body),
        });
        self.push_for_each(resolved.elements, vec![call]);
        resolved.changes.into_iter().for_each(|change| self.note_change(change));
        Ok(())
    }

    /// Binds an argument that is already what its parameter is to hold.
    pub(super) fn bind_as_is(&mut self, pattern: &Pat, value: Value<'a>) {
        let Pat::Ident(own) = pattern else { unreachable!("it has a local") };
        self.declare(&own.ident, value, Binding::local(own.mutability.is_some()));
    }
}
