//! Finds what matters in the ordinary Rust of a leaf.

use super::expr::{as_name, unwrap};
use super::inline::mutable_argument;
use super::leaf::asks_for_extents;
use proc_macro2::Ident;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Token};

/// Visiting also spells out `Point { x }`, so that the value can be renamed without the field.
#[derive(Default)]
pub struct Survey {
    /// What it does that a branch would seem to guard, or a loop to repeat.
    pub effect: Option<&'static str>,
    /// The calls that could be a misspelt function of the language, innermost first.
    pub called: Vec<Ident>,
    /// The last names of the calls that have a path.
    pub by_path: Vec<Ident>,
    /// The names that its own patterns bind, and those that it borrows mutably.
    pub bound: Vec<Ident>,
    pub changed: Vec<Ident>,
}

impl VisitMut for Survey {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        self.changed.extend(mutable_argument(expr).and_then(as_name).cloned());
        match expr {
            Expr::Index(index) if !matches!(unwrap(&index.index), Expr::Lit(_)) => {
                self.effect.get_or_insert("indexing");
                return;
            }
            Expr::MethodCall(call) if !asks_for_extents(&call.method) => self.called.push(call.method.clone()),
            Expr::Call(call) => match (as_name(&call.func), &*call.func) {
                (None, Expr::Path(path)) => {
                    self.by_path.extend(path.path.segments.last().map(|last| last.ident.clone()))
                }
                (name, _) => self.called.extend(name.cloned()),
            },
            _ => return,
        }
        self.effect = Some("call");
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let mut inner = Survey::default();
        let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
        arguments.into_iter().flatten().for_each(|mut argument| inner.visit_expr_mut(&mut argument));
        self.bound.extend(inner.bound);
        self.changed.extend(inner.changed);
        self.effect = Some("call");
    }

    fn visit_pat_ident_mut(&mut self, pattern: &mut syn::PatIdent) {
        self.bound.push(pattern.ident.clone());
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        field.colon_token.get_or_insert_default();
        visit_mut::visit_field_value_mut(self, field);
    }
}
