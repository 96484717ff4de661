//! Finds the names that a piece of ordinary Rust takes from the scope round it, and lets a caller replace them.
//!
//! In `table.iter().map(|k| k * m)`, `table` and `m` are free, and `k` is not.

mod macros;
mod paths;

use crate::syntax::builtins::Builtin;
use crate::syntax::names::{is_same_name, mentions};
use crate::syntax::tree::{as_field_path, compound_assignment, turbofish};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Item, Member, Pat, Stmt, UnOp};

/// One use of a free name.
pub struct Mention<'m> {
    pub name: &'m Ident,
    /// The fields that follow it, as in `name.a.b`.
    pub fields: &'m [Member],
    /// What is done with the last of those.
    pub usage: Usage,
    /// The names that the code itself has bound there.
    pub bound: &'m [Ident],
    pub is_in_closure: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    Read,
    /// `name(..)`.
    Callee,
    /// `f(name)`.
    Argument,
    /// `*name`. The replacement stands for the `*` too.
    Dereferenced,
    /// `name.method(..)`.
    Receiver,
    /// `name.len()` and the like.
    Extents,
    /// `&mut name`.
    MutablyBorrowed,
    /// It is assigned, matched by reference, or given to a macro.
    MayChange,
    /// `"{name}"`, which cannot be replaced.
    Formatted,
    /// `self::name`, which is an item, and is not replaced.
    InModule,
    /// The name of a type or a trait.
    Type,
    /// `name::rest`.
    PathStart,
    /// `f::<name>`, which may be a type or a constant.
    GenericArgument,
}

impl Usage {
    pub fn may_be_variable(self) -> bool {
        !matches!(self, Usage::InModule | Usage::Type | Usage::PathStart | Usage::GenericArgument)
    }

    pub fn may_change(self) -> bool {
        matches!(self, Usage::Receiver | Usage::MutablyBorrowed | Usage::MayChange)
    }
}

/// What to put in place of a mention's name and the first so many of its fields.
pub type Replacement = Option<(TokenStream, usize)>;

pub struct FreeNames<'r> {
    replace: &'r mut dyn FnMut(Mention) -> Replacement,
    bound: Vec<Ident>,
    closures: usize,
}

impl<'r> FreeNames<'r> {
    pub fn new(replace: &'r mut dyn FnMut(Mention) -> Replacement) -> Self {
        FreeNames { replace, bound: Vec::new(), closures: 0 }
    }

    /// Calls `visit` on each free name of `expr`.
    pub fn each(expr: &Expr, mut visit: impl FnMut(Mention)) {
        let mut replace = |mention: Mention| {
            visit(mention);
            None
        };
        FreeNames::new(&mut replace).visit_expr_mut(&mut expr.clone());
    }

    fn mention(&mut self, name: &Ident, fields: &[Member], usage: Usage) -> Replacement {
        if usage.may_be_variable() && self.bound.iter().any(|own| is_same_name(own, name)) {
            return None;
        }
        (self.replace)(Mention { name, fields, usage, bound: &self.bound, is_in_closure: self.closures > 0 })
    }

    /// Visits an expression that is used as `usage` says.
    fn used(&mut self, expr: &mut Expr, usage: Usage) {
        if let Expr::Path(syn::ExprPath { qself: None, path, .. }) = expr
            && path.segments.len() == 1
        {
            self.visit_path_arguments_mut(&mut path.segments[0].arguments);
        }
        if let Some((name, fields)) = as_field_path(expr) {
            let (name, arguments) = (name.clone(), turbofish(expr).cloned());
            if let Some((tokens, replaced)) = self.mention(&name, &fields, usage) {
                let rest = &fields[replaced..];
                let place = quote!(#tokens #arguments #(.#rest)*);
                // `(a.b)()` is no method call.
                *expr =
                    Expr::Verbatim(if usage == Usage::Callee && !rest.is_empty() { quote!((#place)) } else { place });
            }
            return;
        }
        match expr {
            // What changes an element or a part changes the whole.
            Expr::Index(index) if usage.may_change() => {
                self.used(&mut index.expr, Usage::MayChange);
                self.visit_expr_mut(&mut index.index);
            }
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Paren(syn::ExprParen { expr: inner, .. })
            | Expr::Group(syn::ExprGroup { expr: inner, .. })
                if usage.may_change() =>
            {
                self.used(inner, Usage::MayChange);
            }
            Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. })
                if usage == Usage::MayChange =>
            {
                elems.iter_mut().for_each(|part| self.used(part, usage));
            }
            _ => self.compound(expr),
        }
    }

    /// Visits an expression that is more than a name and its fields.
    fn compound(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Call(call) => {
                self.used(&mut call.func, Usage::Callee);
                call.args.iter_mut().for_each(|arg| self.used(arg, Usage::Argument));
            }
            Expr::MethodCall(call) => {
                let usage = if Builtin::asks_for_extents(&call.method) { Usage::Extents } else { Usage::Receiver };
                self.used(&mut call.receiver, usage);
                call.turbofish.iter_mut().for_each(|types| self.visit_angle_bracketed_generic_arguments_mut(types));
                call.args.iter_mut().for_each(|arg| self.used(arg, Usage::Argument));
            }
            Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr: inner, .. }) => match as_field_path(inner) {
                Some((name, fields)) if fields.is_empty() => {
                    if let Some((tokens, _)) = self.mention(&name.clone(), &[], Usage::Dereferenced) {
                        *expr = Expr::Verbatim(tokens);
                    }
                }
                _ => self.visit_expr_mut(inner),
            },
            Expr::Reference(reference) if reference.mutability.is_some() => {
                self.used(&mut reference.expr, Usage::MutablyBorrowed)
            }
            Expr::RawAddr(address) => self.used(&mut address.expr, Usage::MayChange),
            Expr::Assign(syn::ExprAssign { left, right, .. }) => self.assignment(left, right),
            Expr::Binary(binary) if compound_assignment(&binary.op).is_some() => {
                self.assignment(&mut binary.left, &mut binary.right)
            }
            Expr::Path(syn::ExprPath { path, .. }) if path.segments.len() == 2 && path.segments[0].ident == "self" => {
                self.mention(&path.segments[1].ident, &[], Usage::InModule);
            }
            Expr::Path(syn::ExprPath { qself: None, path, .. }) => {
                if let Some(tokens) = self.path(path, Usage::Read) {
                    *expr = Expr::Verbatim(tokens);
                }
            }
            _ => self.binder(expr),
        }
    }

    fn assignment(&mut self, left: &mut Expr, right: &mut Expr) {
        self.visit_expr_mut(right);
        self.used(left, Usage::MayChange);
    }

    /// Visits an expression that may bind names.
    fn binder(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Closure(closure) => self.scoped(|this| {
                this.closures += 1;
                closure.inputs.iter_mut().for_each(|input| this.visit_pat_mut(input));
                this.visit_expr_mut(&mut closure.body);
                this.closures -= 1;
            }),
            // Its names last to the end of the `if`'s first side, the `while` or the guard's arm.
            Expr::Let(test) => {
                self.used(&mut test.expr, matched_by(&test.pat));
                self.visit_pat_mut(&mut test.pat);
            }
            Expr::If(choice) => {
                self.scoped(|this| {
                    this.visit_expr_mut(&mut choice.cond);
                    this.visit_block_mut(&mut choice.then_branch);
                });
                choice.else_branch.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
            }
            Expr::While(repeat) => self.scoped(|this| visit_mut::visit_expr_while_mut(this, repeat)),
            Expr::ForLoop(repeat) => {
                self.visit_expr_mut(&mut repeat.expr);
                self.scoped(|this| {
                    this.visit_pat_mut(&mut repeat.pat);
                    this.visit_block_mut(&mut repeat.body);
                });
            }
            Expr::Match(choice) => {
                let usage = choice.arms.iter().map(|arm| matched_by(&arm.pat)).find(|usage| usage.may_change());
                self.used(&mut choice.expr, usage.unwrap_or(Usage::Read));
                choice.arms.iter_mut().for_each(|arm| self.scoped(|this| this.visit_arm_mut(arm)));
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.bound.len();
        visit(self);
        self.bound.truncate(outer);
    }
}

/// Only `ref mut` lets a pattern change what it matches.
fn matched_by(pattern: &Pat) -> Usage {
    let by_reference = Ident::new("ref", proc_macro2::Span::call_site());
    if mentions(pattern.to_token_stream(), &by_reference) { Usage::MayChange } else { Usage::Read }
}

impl VisitMut for FreeNames<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        self.used(expr, Usage::Read);
    }

    fn visit_pat_ident_mut(&mut self, pattern: &mut syn::PatIdent) {
        self.bound.push(pattern.ident.clone());
        visit_mut::visit_pat_ident_mut(self, pattern);
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.scoped(|this| {
            // An item is in scope in all of its block.
            for statement in &block.stmts {
                match statement {
                    Stmt::Item(Item::Fn(function)) => this.bound.push(function.sig.ident.clone()),
                    Stmt::Item(
                        Item::Const(syn::ItemConst { ident, .. }) | Item::Static(syn::ItemStatic { ident, .. }),
                    ) => {
                        this.bound.push(ident.clone());
                    }
                    _ => {}
                }
            }
            visit_mut::visit_block_mut(this, block);
        });
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        if let Some(init) = &mut local.init {
            self.used(&mut init.expr, matched_by(&local.pat));
            init.diverge.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
        }
        self.visit_pat_mut(&mut local.pat);
    }

    fn visit_item_fn_mut(&mut self, function: &mut syn::ItemFn) {
        self.scoped(|this| visit_mut::visit_item_fn_mut(this, function));
    }

    fn visit_impl_item_fn_mut(&mut self, function: &mut syn::ImplItemFn) {
        self.scoped(|this| visit_mut::visit_impl_item_fn_mut(this, function));
    }

    fn visit_trait_item_fn_mut(&mut self, function: &mut syn::TraitItemFn) {
        self.scoped(|this| visit_mut::visit_trait_item_fn_mut(this, function));
    }

    /// Spells out `Point { x }` where the value is replaced, as the field is not.
    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        self.visit_expr_mut(&mut field.expr);
        if matches!(field.expr, Expr::Verbatim(_)) {
            field.colon_token.get_or_insert_default();
        }
    }

    fn visit_type_mut(&mut self, ty: &mut syn::Type) {
        self.ty(ty, Usage::Type);
    }

    fn visit_generic_argument_mut(&mut self, argument: &mut syn::GenericArgument) {
        self.generic_argument(argument);
    }

    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        self.plain_path(path);
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        self.macro_arguments(call);
    }

    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}
}
