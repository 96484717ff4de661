//! `match`, `if let` and `==` on host values.
//!
//! rustc does the matching. A host expression gives the number of the arm that is taken, and the arms become a chain of
//! `if`s on that. A number that a pattern binds is a host expression of its own.

use super::branches::{Arm, Body};
use super::scope::{Binding, Value};
use super::typing::Subject;
use super::{At, Tracer, error};
use crate::array_ir::{Graph, NodeId};
use crate::ops::Prim;
use crate::syntax::contents::Form;
use crate::syntax::host::{Survey, runtime_name};
use crate::syntax::signature::last_name;
use crate::syntax::tree::{as_name, unwrap};
use crate::types::{Kind, Ty};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{BinOp, Expr, ExprBinary, Pat, RangeLimits, Result};

/// The variables that `pattern` binds. As in rustc's lints, a name that begins with a capital is a variant or a
/// constant.
fn variables(pattern: &Pat) -> Vec<Ident> {
    struct Search(Vec<Ident>);
    impl Visit<'_> for Search {
        fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
            if !pattern.ident.to_string().starts_with(char::is_uppercase) && !self.0.contains(&pattern.ident) {
                self.0.push(pattern.ident.clone());
            }
            syn::visit::visit_pat_ident(self, pattern);
        }

        fn visit_expr(&mut self, _: &Expr) {}
    }
    let mut search = Search(Vec::new());
    search.visit_pat(pattern);
    search.0
}

impl<'a> Tracer<'a> {
    /// An arm with no pattern takes what the others leave.
    pub(super) fn written_match(
        &mut self,
        subject: &'a Expr,
        arms: Vec<(Option<&'a Pat>, Body<'a>)>,
        at: At,
    ) -> Result<Value<'a>> {
        self.spend()?;
        if arms.is_empty() {
            return error(at, "a `match` needs an arm");
        }
        let arms = match self.is_host_like(subject) || !self.is_device_expr(subject) {
            true => self.scoped(|this| this.host_arms(subject, arms))?,
            false => self.device_arms(subject, arms)?,
        };
        self.chain(&arms, at, subject)
    }

    fn host_arms(&mut self, written: &'a Expr, arms: Vec<(Option<&'a Pat>, Body<'a>)>) -> Result<Vec<Arm<'a>>> {
        // A place is matched where it is, and anything else is evaluated once.
        let subject = if Survey::of(written).effect.is_some()
            || self.is_device_expr(written) && !self.is_host_expr(written) && as_name(written).is_none()
        {
            let (name, value) = (self.namer.ident("__subject"), self.expr(written)?);
            self.declare(&name, value, Binding::Immutable);
            name.into_token_stream()
        } else {
            written.to_token_stream()
        };
        let patterns: Vec<_> =
            arms.iter().map(|(pattern, _)| pattern.map_or(quote!(_), |it| self.without_self(it))).collect();
        let select = |this: &mut Self, results: Vec<TokenStream>| {
            let span = Span::call_site().located_at(written.span());
            let code = quote::quote_spanned!(span=> {
                #[allow(unused_variables)]
                match #subject { #(#patterns => #results,)* }
            });
            this.host_code(
                &syn::parse2(code)?,
                written,
                Survey::of(&syn::parse2(quote!(match () { #(#patterns => (),)* }))?),
                Form::Real,
                |code| code,
            )
        };
        let taken = select(self, (0..arms.len()).map(|position| quote!(#position)).collect())?;
        let taken = self.array_of(taken, written)?;
        self.ir.types.unify(self.ir.ty(taken), Ty::Usize);

        let mut traced = Vec::new();
        for (position, (pattern, body)) in arms.iter().enumerate() {
            let (mut bound, number) = (Vec::new(), self.ir.integer(position as i128, Ty::Usize));
            let condition = self.ir.apply(Prim::Eq, &[taken, number]);
            for name in pattern.map(variables).unwrap_or_default().into_iter().filter(|name| body.mentions(name)) {
                let result = |own| {
                    if own == position { quote!(#name.clone()) } else { quote!(::core::default::Default::default()) }
                };
                let value = select(self, (0..arms.len()).map(result).collect())?;
                if let Value::Host(local) = value {
                    self.locals[local].matched_if = Some(condition);
                }
                bound.push((name.clone(), value));
            }
            traced.push(Arm { condition, bound, body: *body });
        }
        Ok(traced)
    }

    /// `pattern`, for host code that is outside the `impl` where it is written.
    fn without_self(&self, pattern: &Pat) -> TokenStream {
        struct Owner<'o>(&'o Ident);
        impl VisitMut for Owner<'_> {
            fn visit_path_mut(&mut self, path: &mut syn::Path) {
                path.segments.iter_mut().filter(|it| it.ident == "Self").for_each(|it| it.ident = self.0.clone());
            }
        }
        let mut pattern = pattern.clone();
        if let Some(owner) = self.scope.types.owner.and_then(last_name) {
            Owner(&owner.ident).visit_pat_mut(&mut pattern);
        }
        pattern.into_token_stream()
    }

    /// The arms of a `match` on an integer or a `bool` that the language has computed.
    fn device_arms(&mut self, written: &'a Expr, arms: Vec<(Option<&'a Pat>, Body<'a>)>) -> Result<Vec<Arm<'a>>> {
        let subject = self.array(written)?;
        self.expect_rank(subject, 0, &"match", written)?;
        self.expect_kind(subject, Kind::BITS, Subject::Named(&"match"), written)?;
        let is_complete = matches!(arms.last(), Some((None | Some(Pat::Wild(_)), _)))
            || self.kind(subject) == Kind::BOOL && arms.len() > 1;
        if !is_complete {
            return error(written, "this is taken for an integer on the device, whose `match` needs a last arm `_`");
        }
        let arm = |(pattern, body): (Option<&'a Pat>, _)| {
            let condition = pattern.map_or(Ok(Graph::TRUE), |pattern| self.is_matched(subject, pattern))?;
            Ok(Arm { condition, bound: Vec::new(), body })
        };
        arms.into_iter().map(arm).collect()
    }

    fn is_matched(&mut self, subject: NodeId, pattern: &'a Pat) -> Result<NodeId> {
        let mut compare =
            |prim, with: &'a Expr| self.array(with).and_then(|with| self.apply(prim, &[subject, with], pattern));
        let (prim, tests) = match pattern {
            Pat::Wild(_) => return Ok(Graph::TRUE),
            Pat::Range(range) => {
                let below = if let RangeLimits::Closed(_) = range.limits { Prim::Le } else { Prim::Lt };
                let ends = [(Prim::Ge, &range.start), (below, &range.end)].into_iter();
                (
                    Prim::And,
                    ends.filter_map(|(prim, end)| Some(compare(prim, end.as_ref()?))).collect::<Result<Vec<_>>>()?,
                )
            }
            Pat::Or(cases) => {
                (Prim::Or, cases.cases.iter().map(|case| self.is_matched(subject, case)).collect::<Result<_>>()?)
            }
            Pat::Lit(_) | Pat::Path(_) | Pat::Ident(_) if variables(pattern).is_empty() => {
                let value = self.arena.alloc(syn::parse2(pattern.to_token_stream())?);
                let value = self.array(value)?;
                return self.apply(Prim::Eq, &[subject, value], pattern);
            }
            _ => {
                return error(
                    pattern,
                    "on a device value, a pattern is a constant, a range of them, or `_`; use `if` for more",
                );
            }
        };
        Ok(tests.into_iter().reduce(|a, b| self.ir.apply(prim, &[a, b])).unwrap_or(Graph::TRUE))
    }

    /// `a == b` or `a != b` as a host expression, if neither side is known to be a number. They may be an enum's.
    pub(super) fn host_comparison(&mut self, binary: &'a ExprBinary) -> Result<Option<Value<'a>>> {
        let ExprBinary { left, op: op @ (BinOp::Eq(_) | BinOp::Ne(_)), right, .. } = binary else { return Ok(None) };
        let is_untyped = |side: &Expr| {
            let value = as_name(side).and_then(|name| self.lookup(name));
            let is_number = matches!(value, Some(&Value::Host(local)) if self.locals[local].ty.is_some());
            self.is_host_like(side) && !is_number && self.form(side) == Form::Real
        };
        if !is_untyped(left) || !is_untyped(right) {
            return Ok(None);
        }
        let [left, right] = [unwrap(left), unwrap(right)];
        let both: Expr = syn::parse2(quote!((&(#left), &(#right))))?;
        let (runtime, not) = (runtime_name(self.namer), matches!(op, BinOp::Ne(_)).then(|| quote!(!)));
        let compare = |both| {
            quote::quote_spanned!(Span::call_site().located_at(op.span())=> match #both {
                __both => {
                    #[allow(unused_imports)]
                    use #runtime::{Numbers as _, Others as _};
                    #not #runtime::Compared(__both.0, __both.1).__are_equal()
                }
            })
        };
        let value = self.host_code(&both, binary, Survey::of(&both), Form::Real, compare)?;
        let holds = self.array_of(value, binary)?;
        self.ir.types.unify(self.ir.ty(holds), Ty::Bool);
        Ok(Some(Value::Array(holds)))
    }
}
