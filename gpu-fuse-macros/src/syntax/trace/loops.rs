//! `loop`, `while` and `for`, which all become a loop that runs until a jump leaves it, unless they are unrolled.

use super::scope::{Value, Variable, VariableId};
use super::sequences::Sequence;
use super::typing::Subject;
use super::{At, Tracer, error};
use crate::array_ir::{Graph, Jump, LoopId, NodeId, OpenLoop};
use crate::ops::Prim;
use crate::syntax::names::is_same_name;
use crate::types::Kind;
use proc_macro2::Ident;
use syn::visit::Visit;
use syn::{Block, Expr, Lifetime, Pat, Result};

pub struct Loop {
    name: Option<Ident>,
    open: OpenLoop,
    carried: Vec<VariableId>,
    /// How many turns have gone before this one, if those are counted.
    pub turn: Option<NodeId>,
    kind: LoopKind,
}

#[derive(Clone, Copy, PartialEq)]
enum LoopKind {
    /// It goes on until a jump leaves it. It may count its turns.
    Repeats { counts: bool },
    /// It runs once, so that a `break` can leave it.
    Once,
    /// The same for one turn of an unrolled loop, which is the loop round it.
    Turn,
}

/// `Jump::Break` or `Jump::Continue`.
type JumpKind = fn(LoopId) -> Jump;

/// Whether a `break` or a `continue` in `block` may be meant for the loop that it is the body of.
fn may_jump(block: &Block) -> bool {
    struct Search {
        depth: usize,
        is_found: bool,
    }
    impl Visit<'_> for Search {
        fn visit_expr(&mut self, expr: &Expr) {
            if let Expr::Break(syn::ExprBreak { label, .. }) | Expr::Continue(syn::ExprContinue { label, .. }) = expr {
                self.is_found |= self.depth == 0 || label.is_some();
            }
            let is_loop = matches!(expr, Expr::Loop(_) | Expr::While(_) | Expr::ForLoop(_));
            self.depth += usize::from(is_loop);
            syn::visit::visit_expr(self, expr);
            self.depth -= usize::from(is_loop);
        }
    }
    let mut search = Search { depth: 0, is_found: false };
    search.visit_block(block);
    search.is_found
}

impl<'a> Tracer<'a> {
    pub(super) fn written_loop(&mut self, expr: &'a Expr) -> Result<()> {
        let (label, keyword, block): (_, At, _) = match expr {
            Expr::Loop(it) => (&it.label, &it.loop_token, &it.body),
            Expr::While(it) => (&it.label, &it.while_token, &it.body),
            Expr::ForLoop(it) => (&it.label, &it.for_token, &it.body),
            _ => unreachable!("only loops come here"),
        };
        self.spend()?;
        let name = label.as_ref().map(|label| label.name.ident.clone());
        let Expr::ForLoop(it) = expr else {
            return self.repeat(expr, name, LoopKind::Repeats { counts: self.has_generator }, keyword, |this, _| {
                if let Expr::While(it) = expr {
                    this.test(&it.cond)?;
                }
                this.count_turn();
                this.turn(None, block)
            });
        };
        match self.sequence(&it.expr)? {
            Sequence::Counted { progression, item, .. } => {
                self.repeat(expr, name, LoopKind::Repeats { counts: true }, keyword, |this, turn| {
                    let turn = turn.expect("it counts");
                    let has_more = this.ir.has_more(&progression, turn);
                    this.break_unless(has_more)?;
                    this.count_turn();
                    let counter = this.ir.nth(&progression, turn);
                    let value = this.item_of_turn(&item, counter, turn);
                    this.turn(Some((&it.pat, value)), block)
                })
            }
            Sequence::Unrolled(values) if may_jump(block) => {
                self.repeat(expr, None, LoopKind::Once, keyword, |this, _| {
                    let turn = |value| {
                        this.repeat(expr, name.clone(), LoopKind::Turn, keyword, |this, _| {
                            this.turn(Some((&it.pat, value)), block)
                        })
                    };
                    values.into_iter().try_for_each(turn)
                })
            }
            Sequence::Unrolled(values) => values
                .into_iter()
                .try_for_each(|value| self.spend().and_then(|()| self.turn(Some((&it.pat, value)), block))),
        }
    }

    /// A loop whose turns are `body`, which is given their count. It carries what the loop `written` assigns.
    fn repeat(
        &mut self,
        written: &Expr,
        name: Option<Ident>,
        kind: LoopKind,
        at: At,
        body: impl FnOnce(&mut Self, Option<NodeId>) -> Result<()>,
    ) -> Result<()> {
        self.refuse_in_choice(at)?;
        let mut assigned = self.effects(written).assigned;
        let counter = (kind == LoopKind::Repeats { counts: true })
            .then(|| self.variables.push(Variable::new("for", Value::Array(Graph::ZERO))));
        assigned.extend(self.begin_construct().into_iter().chain(counter));
        let carried = self.carry(assigned, at)?;
        let values = self.carried_values(&carried);
        let open = self.ir.begin_loop(&values);
        self.resume(open.head, &carried);
        let turn = counter.map(|counter| self.variables[counter].value.arrays()[0]);
        self.loops.push(Loop { name, open, carried: carried.clone(), turn, kind });

        if let Some(is_sound) = self.ir.is_sound() {
            self.break_unless(is_sound)?;
        }
        body(self, turn)?;
        if self.ir.is_reachable() {
            self.jump(
                self.loops.len() - 1,
                if let LoopKind::Repeats { .. } = kind { Jump::Continue } else { Jump::Break },
            );
        }

        self.loops.pop();
        self.constructs.pop();
        let exit = self.ir.end_loop(open);
        self.resume(exit, &carried);
        self.release(&carried);
        Ok(())
    }

    /// Adds 1 to the innermost loop's count of turns, if it has one. That is the last variable which it carries.
    fn count_turn(&mut self) {
        if let Some(Loop { turn: Some(turn), carried, .. }) = self.loops.last() {
            let next = self.ir.apply(Prim::Add, &[*turn, Graph::ONE]);
            self.variables[carried[carried.len() - 1]].value = Value::Array(next);
        }
    }

    fn turn(&mut self, item: Option<(&'a Pat, Value<'a>)>, block: &'a Block) -> Result<()> {
        self.scoped(|this| {
            item.map_or(Ok(()), |(pattern, value)| this.bind(pattern, value, pattern))?;
            match (this.block(block)?.is_nothing(), block.stmts.last()) {
                (false, Some(last)) => error(last, "this value is discarded; assign it to a variable"),
                _ => Ok(()),
            }
        })
    }

    pub(super) fn written_jump(&mut self, label: Option<&Lifetime>, kind: JumpKind, at: At) -> Result<()> {
        self.refuse_in_choice(at)?;
        let find = |is_same: fn(&Ident, &Ident) -> bool| {
            let is_named =
                |it: &Loop, label: &Lifetime| it.name.as_ref().is_some_and(|name| is_same(name, &label.ident));
            (self.scope.outer_loops..self.loops.len())
                .rfind(|&depth| label.is_none_or(|it| is_named(&self.loops[depth], it)))
        };
        // As with variables, the caller of a `macro_rules!` may name a label of that macro's if it has none of its own.
        let Some(depth) = find(is_same_name).or_else(|| find(Ident::eq)) else {
            return error(at, "this is not inside such a loop; a closure cannot leave the loop that calls it");
        };
        match (self.loops[depth].kind, kind(self.loops[depth].open.label)) {
            (LoopKind::Turn, Jump::Break(_)) => self.jump(depth - 1, Jump::Break),
            (LoopKind::Turn, Jump::Continue(_)) => self.jump(depth, Jump::Break),
            _ => self.jump(depth, kind),
        }
        Ok(())
    }

    fn jump(&mut self, depth: usize, kind: JumpKind) {
        let (open, values) = (self.loops[depth].open, self.carried_values(&self.loops[depth].carried.clone()));
        self.ir.jump(&open, kind(open.label), &values);
    }

    fn refuse_in_choice(&self, at: At) -> Result<()> {
        if self.ir.is_in_choice() {
            let message = "elements cannot take different paths: move this out of the `&&`, `||` or `if` on an array, \
                           or make the condition a scalar with `any` or `all`";
            return error(at, message);
        }
        Ok(())
    }

    fn break_unless(&mut self, condition: NodeId) -> Result<()> {
        let is_done = self.ir.apply(Prim::Not, &[condition]);
        self.exit_if(is_done, |this| {
            this.jump(this.loops.len() - 1, Jump::Break);
            Ok(())
        })
    }

    /// The condition of a `while`.
    fn test(&mut self, expr: &'a Expr) -> Result<()> {
        let condition = self.array(expr)?;
        self.expect_kind(condition, Kind::BOOL, Subject::Named(&"while"), expr)?;
        if self.ir.rank(condition) > 0 {
            return error(expr, "`while` needs one `bool`, but this is an array; reduce it with `any` or `all`");
        }
        self.break_unless(condition)
    }
}
