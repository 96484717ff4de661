//! `loop`, `while` and `for`, which all become a loop that runs until a jump leaves it.

use super::scope::{Value, Variable, VariableId};
use super::typing::Subject;
use super::{At, Tracer, error};
use crate::array_ir::{Graph, Jump, LoopId, NodeId, OpenLoop, Progression};
use crate::ops::Prim;
use crate::syntax::names::is_same_name;
use crate::syntax::tree::unwrap;
use crate::types::Kind;
use proc_macro2::Ident;
use syn::{Expr, Lifetime, RangeLimits, Result};

pub struct Loop {
    name: Option<Ident>,
    open: OpenLoop,
    carried: Vec<VariableId>,
}

/// `Jump::Break` or `Jump::Continue`.
type JumpKind = fn(LoopId) -> Jump;

impl<'a> Tracer<'a> {
    pub(super) fn written_loop(&mut self, expr: &'a Expr) -> Result<()> {
        let (label, keyword, block): (_, At, _) = match expr {
            Expr::Loop(it) => (&it.label, &it.loop_token, &it.body),
            Expr::While(it) => (&it.label, &it.while_token, &it.body),
            Expr::ForLoop(it) => (&it.label, &it.for_token, &it.body),
            _ => unreachable!("only loops come here"),
        };
        self.spend()?;
        self.refuse_in_choice(keyword)?;
        let mut assigned = self.effects(expr).assigned;
        let mut counted = None;
        if let Expr::ForLoop(it) = expr {
            let progression = self.progression(&it.expr)?;
            let counter = self.variables.push(Variable::new("for", Value::Array(Graph::ZERO)));
            assigned.insert(counter);
            counted = Some((progression, counter, &it.pat));
        }
        let carried = self.carry(assigned, keyword)?;
        let values = self.carried_values(&carried);
        let open = self.ir.begin_loop(&values);
        self.loops.push(Loop {
            name: label.as_ref().map(|label| label.name.ident.clone()),
            open,
            carried: carried.clone(),
        });
        self.resume(open.head, &carried);

        if let Some(is_sound) = self.ir.is_sound() {
            self.break_unless(is_sound)?;
        }
        if let Expr::While(it) = expr {
            self.test(&it.cond)?;
        }
        self.scoped(|this| {
            if let Some((progression, counter, pattern)) = counted {
                let value = this.advance(&progression, counter)?;
                this.bind(pattern, Value::Array(value), pattern)?;
            }
            match (this.block(block)?.is_nothing(), block.stmts.last()) {
                (false, Some(last)) => error(last, "this value is discarded; assign it to a variable"),
                _ => Ok(()),
            }
        })?;
        if self.ir.is_reachable() {
            self.jump(self.loops.len() - 1, Jump::Continue);
        }

        self.loops.pop();
        let exit = self.ir.end_loop(open);
        self.resume(exit, &carried);
        self.release(&carried);
        Ok(())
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
        self.jump(depth, kind);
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

    /// Leaves a `for`, or takes its next value. `counter` has how many have been taken.
    fn advance(&mut self, progression: &Progression, counter: VariableId) -> Result<NodeId> {
        let taken = self.variables[counter].value.arrays()[0];
        let has_more = self.ir.has_more(progression, taken);
        self.break_unless(has_more)?;
        self.variables[counter].value = Value::Array(self.ir.apply(Prim::Add, &[taken, Graph::ONE]));
        Ok(self.ir.nth(progression, taken))
    }

    fn progression(&mut self, expr: &'a Expr) -> Result<Progression> {
        match unwrap(expr) {
            Expr::Range(range @ syn::ExprRange { start: Some(start), .. }) => {
                let (start, end) = (self.count(start)?, range.end.as_ref().map(|end| self.count(end)).transpose()?);
                end.iter().try_for_each(|&end| self.agree(start, end, Subject::Noun("a range"), &range.limits))?;
                Ok(self.ir.range(start, end, matches!(range.limits, RangeLimits::Closed(_))))
            }
            Expr::MethodCall(call) if call.method == "rev" && call.args.is_empty() => {
                self.progression(&call.receiver).map(|forwards| self.ir.reversed(forwards))
            }
            Expr::MethodCall(call) if call.method == "step_by" && call.args.len() == 1 => {
                let (all, by) = (self.progression(&call.receiver)?, self.count(&call.args[0])?);
                Ok(self.ir.stepped_by(all, by))
            }
            _ => error(
                expr,
                "`for` counts a range, such as `0..n`, with `.rev()` and `.step_by(k)`; arrays need no loop",
            ),
        }
    }

    /// An integer scalar in the range of a `for`.
    fn count(&mut self, expr: &'a Expr) -> Result<NodeId> {
        let id = self.array(expr)?;
        self.expect_rank(id, 0, &"for", expr)?;
        self.expect_kind(id, Kind::INTEGER, Subject::Named(&"for"), expr)?;
        Ok(id)
    }
}
