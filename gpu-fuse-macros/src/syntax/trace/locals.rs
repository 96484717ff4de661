//! The locals of the host code: when one is copied, and when it is read as a number.
//!
//! Two variables share a local for as long as neither is `mut`. So `let b = a;` and passing `a` to a helper cost
//! nothing. Wherever host code could tell the two apart, the local is copied as Rust would, or moved (`drops.rs`).

use super::aggregates::Row;
use super::drops::MoveId;
use super::patterns::Brackets;
use super::scope::{Binding, Value};
use super::{At, Tracer};
use crate::array_ir::{ExportId, NodeId};
use crate::syntax::contents::Form;
use crate::syntax::host::{Declaration, Local, LocalId, Statement, hygienic};
use crate::syntax::signature::{Declared, Param, Passed, behind_reference};
use crate::types::{Kind, Ty};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use std::collections::BTreeSet;
use syn::{Error, Member, Result, Type};

/// What the tracer knows of a local.
#[derive(Default)]
pub struct Known {
    /// The first variable that holds it.
    pub variable: Option<Ident>,
    /// Its type, if that was written, as the kernel's own body would write it.
    pub written: Option<Type>,
    /// It was made by `&` or `&mut`, so it may borrow a temporary that lives only as long as its `let`.
    pub borrows: Option<Passed>,
    /// It comes from a call or from the caller, so dropping it may do something.
    pub may_drop: bool,
    /// The locals that it may borrow from.
    pub lenders: BTreeSet<LocalId>,
    /// The move that has taken its value.
    pub moved_by: Option<MoveId>,
    /// Its type as a number, once it has been read as one.
    pub ty: Option<Ty>,
    /// Its value as a number, until host code may have changed it.
    pub number: Option<NodeId>,
    /// Where host code takes `&mut` of it.
    pub mutably_borrowed: Option<Ident>,
    /// It is a copy of what a pattern has bound, if this holds. That may have been a reference, so `*` leaves it as it
    /// is.
    pub matched_if: Option<NodeId>,
    pub form: Form,
    /// The locals of its elements, if it is an array and they have been taken.
    pub elements: Vec<LocalId>,
    /// It has a value for each element of a list, and this is the one that is meant.
    pub row: Option<Row>,
    /// The frame that it is in, and whether any code names it.
    pub frame: usize,
    pub is_named: bool,
}

impl Known {
    /// How it is known to refer to its value.
    pub fn passed(&self) -> Passed {
        self.borrows.or(self.written.as_ref().map(|ty| behind_reference(ty).0)).unwrap_or(Passed::ByValue)
    }
}

pub fn changed_in_place(name: &Ident) -> Error {
    let message =
        format!("the kernel computes with `{name}`, so Rust cannot change it in place; bind a new value with `let`");
    Error::new(name.span(), message)
}

/// The spans of the first token and the last.
pub fn ends(written: At) -> [Span; 2] {
    let spans: Vec<_> = written.to_token_stream().into_iter().map(|token| token.span()).collect();
    [spans[0], spans[spans.len() - 1]]
}

impl<'a> Tracer<'a> {
    pub(super) fn host_param(&mut self, param: &Param) -> LocalId {
        let name = Some(param.name.clone());
        self.host.locals.push(Local {
            name,
            spans: [param.name.span(); 2],
            declaration: Declaration::Parameter,
            is_field: false,
        });
        let form = param.written.map(|ty| self.scope.types.form(ty)).unwrap_or_default();
        let local =
            self.locals.push(Known { written: param.written.cloned(), form, frame: self.frame, ..Known::default() });
        self.locals[local].may_drop =
            matches!(param.declared, Declared::Other) && self.locals[local].passed() == Passed::ByValue;
        if let Declared::Number(ty) = param.declared {
            self.locals[local].ty = Some(ty);
            self.number(local);
        }
        local
    }

    /// Adds `let local: ty = value;` to the host code.
    pub(super) fn new_local(
        &mut self,
        value: TokenStream,
        ty: Option<Type>,
        exports: Vec<ExportId>,
        spans: [Span; 2],
    ) -> LocalId {
        let local =
            self.host.locals.push(Local { name: None, spans, declaration: Declaration::Mutable, is_field: false });
        self.host.body.push(Statement::Let { local, ty: ty.as_ref().map(Type::to_token_stream), exports, value });
        self.locals.push(Known { written: ty, frame: self.frame, ..Known::default() })
    }

    /// A local whose value `derive` makes from the name of another.
    pub(super) fn derived(
        &mut self,
        from: LocalId,
        ty: Option<Type>,
        derive: impl FnOnce(Ident) -> TokenStream,
    ) -> LocalId {
        let spans = self.host.locals[from].spans;
        let value = derive(self.local_name(from, spans[1]));
        let form = ty.as_ref().map(|ty| self.scope.types.form(ty)).unwrap_or_default();
        let local = self.new_local(value, ty, Vec::new(), spans);
        (self.locals[local].form, self.locals[local].row) = (form, self.locals[from].row);
        self.locals[local].may_drop = self.locals[from].may_drop;
        self.locals[local].lenders = self.locals[from].lenders.clone();
        local
    }

    /// The name of a local, for code at `at`. It is spelt as its variable is if it can be, since `assert!` and rustc's
    /// errors show it.
    pub(super) fn local_name(&mut self, local: LocalId, at: Span) -> Ident {
        self.note_use(local);
        self.locals[local].is_named = true;
        match &self.host.locals[local] {
            Local { name: Some(name), declaration: Declaration::Parameter, .. } => {
                let mut name = name.clone();
                name.set_span(name.span().located_at(at));
                name
            }
            Local { name: Some(name), .. } => hygienic(name, at),
            Local { name: None, spans, .. } => {
                let name = self.take_name(self.locals[local].variable.clone(), spans[1]);
                hygienic(self.host.locals[local].name.insert(name), at)
            }
        }
    }

    /// A name that no other local has: `wish`, if that is free.
    pub(super) fn take_name(&mut self, wish: Option<Ident>, at: Span) -> Ident {
        match wish {
            Some(wish) if wish != "self" && self.taken_names.insert(wish.clone()) => hygienic(&wish, at),
            _ => self.host.invent(at, self.namer),
        }
    }

    /// The local that a new variable holds when it is given `local`.
    pub(super) fn bind_local(&mut self, local: LocalId, variable: &Ident, binding: Binding) -> LocalId {
        let is_shared = self.locals[local].variable.is_some();
        let local = if is_shared && binding == Binding::Mutable { self.copy(local, variable) } else { local };
        self.locals[local].variable.get_or_insert_with(|| variable.clone());
        if let (declaration @ Declaration::Immutable, Binding::Mutable) =
            (&mut self.host.locals[local].declaration, binding)
        {
            *declaration = Declaration::Mutable;
        }
        local
    }

    /// Copies or moves the local. A number stays the same node, so that it is passed to the kernel only once.
    pub(super) fn copy(&mut self, from: LocalId, at: At) -> LocalId {
        let spans = ends(at);
        let value = self.local_name(from, spans[0]).into_token_stream();
        let local = self.new_local(value, None, Vec::new(), spans);
        let Known { ref written, ref lenders, ref form, borrows, may_drop, ty, number, row, .. } = self.locals[from];
        let (written, lenders, form, frame) = (written.clone(), lenders.clone(), form.clone(), self.frame);
        self.locals[local] =
            Known { written, lenders, form, borrows, may_drop, ty, number, row, frame, ..Known::default() };
        local
    }

    /// `value`, with a copy of each of its locals.
    pub(super) fn copied(&mut self, mut value: Value<'a>, at: At) -> Value<'a> {
        value.each_part(&mut |part| {
            if let Value::Host(local) = part {
                *local = self.copy(*local, at);
            }
        });
        value
    }

    /// The local, as a `let` with a type makes it.
    pub(super) fn annotate(&mut self, local: LocalId, ty: &Type) -> Result<LocalId> {
        let annotated = self.derived(local, Some(self.type_in_kernel(ty)?), Ident::into_token_stream);
        self.locals[annotated].borrows = self.locals[local].borrows;
        Ok(annotated)
    }

    pub(super) fn host_field(&mut self, local: LocalId, member: &Member) -> LocalId {
        self.derived(local, None, |name| quote!(#name.#member))
    }

    /// What a pattern with `brackets` finds at `position`.
    pub(super) fn part(&mut self, whole: LocalId, position: usize, brackets: Brackets) -> LocalId {
        let position = syn::Index::from(position);
        // The parts of a `&mut` are `&mut`s of the original, and not copies.
        let borrow = (self.locals[whole].passed() == Passed::Mutable).then(|| quote!(&mut));
        let part = self.derived(whole, None, |name| match brackets {
            Brackets::Tuple => quote!(#borrow #name.#position),
            Brackets::List => quote!(#borrow #name[#position]),
        });
        if brackets == Brackets::List {
            self.locals[part].form = self.locals[whole].form.element();
        }
        if borrow.is_some() {
            self.locals[part].borrows = Some(Passed::Mutable);
        }
        // Where only rustc knows that it is a `&mut`, changing the copy is then an error.
        self.host.locals[part].declaration = Declaration::Immutable;
        part
    }

    /// Notes that the local is the value of a statement.
    pub(super) fn discard(&mut self, local: LocalId) {
        if self.locals[local].variable.is_none() {
            self.host.locals[local].declaration = Declaration::Unit;
        }
    }

    /// The local as a number, whose type is that of whatever it meets.
    pub(super) fn number(&mut self, local: LocalId) -> NodeId {
        if let Some(number) = self.locals[local].number {
            return self.looked_up_here(number);
        }
        self.note_use(local);
        let known = &mut self.locals[local];
        let (ty, row) = (*known.ty.get_or_insert_with(|| self.ir.types.fresh(Kind::ANY)), known.row);
        let name = known.variable.as_ref().map_or("a host value".into(), Ident::to_string);
        let (input, number) = self.host_input(ty, row, name);
        self.host.body.push(Statement::Read { input, local });
        // The host checks steps and extents on every path, and 1 passes where the 0 of an arm that is not taken would
        // not.
        let number = self.locals[local].matched_if.map_or(number, |is_taken| {
            let one = self.ir.literal(crate::ops::Literal::Int(1), ty);
            self.ir.select(is_taken, number, one)
        });
        self.locals[local].number = Some(number);
        number
    }

    /// What `place` holds now, where host code was given the number `old`.
    pub(super) fn read_back(&mut self, old: NodeId, place: TokenStream) -> NodeId {
        let (input, number) = self.new_pending_input(self.ir.ty(old));
        self.host.body.push(Statement::ReadBack { input, place });
        number
    }

    /// A `&mut` of a number could be kept, and change it at a time that the tracer does not see.
    pub(super) fn check_borrowed_numbers(&self) -> Result<()> {
        let borrowed = self.locals.iter().find_map(|known| known.ty.and(known.mutably_borrowed.as_ref()));
        borrowed.map_or(Ok(()), |name| Err(changed_in_place(name)))
    }
}
