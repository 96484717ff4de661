//! What a host expression does, as far as its syntax tells.

use crate::syntax::builtins::Builtin;
use crate::syntax::tree::{as_name, complex_constructor, unwrap};
use proc_macro2::Ident;
use syn::visit::{self, Visit};
use syn::{Expr, Path};

#[derive(Default)]
pub struct Survey {
    pub effect: Option<Effect>,
    pub has_macro: bool,
    /// Its value may borrow from a variable that it names.
    pub may_borrow: bool,
    /// The calls that could be a misspelt function of the language, innermost first.
    pub called: Vec<Ident>,
    /// Those of them that are methods, each with its receiver.
    pub receivers: Vec<(Ident, Expr)>,
    /// The calls that have a path.
    pub by_path: Vec<Path>,
}

/// Something that a branch would seem to guard, or a loop to repeat.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Call,
    Indexing,
}

impl Survey {
    pub fn of(expr: &Expr) -> Survey {
        let mut survey = Survey::default();
        survey.visit_expr(expr);
        survey
    }
}

/// Whether `function` is `Some`, or makes a complex number, so that it cannot matter how often it is called.
fn only_constructs(function: &Expr) -> bool {
    as_name(function).is_some_and(|name| name == "Some") || complex_constructor(function).is_some()
}

impl Visit<'_> for Survey {
    fn visit_expr(&mut self, expr: &Expr) {
        visit::visit_expr(self, expr);
        self.may_borrow |= matches!(expr, Expr::Reference(_) | Expr::MethodCall(_) | Expr::Closure(_) | Expr::Macro(_));
        match expr {
            Expr::Index(index) if !matches!(unwrap(&index.index), Expr::Lit(_)) => {
                self.effect.get_or_insert(Effect::Indexing);
                return;
            }
            Expr::MethodCall(call) if !Builtin::asks_for_extents(&call.method) => {
                self.called.push(call.method.clone());
                self.receivers.push((call.method.clone(), (*call.receiver).clone()));
            }
            Expr::Call(call) if only_constructs(&call.func) => return,
            Expr::Call(call) => match (as_name(&call.func), &*call.func) {
                (None, Expr::Path(path)) => self.by_path.push(path.path.clone()),
                (name, _) => self.called.extend(name.cloned()),
            },
            _ => return,
        }
        self.effect = Some(Effect::Call);
    }

    fn visit_macro(&mut self, _: &syn::Macro) {
        (self.effect, self.has_macro) = (Some(Effect::Call), true);
    }
}
