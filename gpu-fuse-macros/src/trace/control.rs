//! Loops and branches. Where paths join, each commits the variables that any of them assigns, and the code
//! after the join reads them back as fresh `State` nodes.

use super::effects::Effects;
use super::expr::unwrap;
use super::fault::STATUS;
use super::scope::{Value, Variable, rank_noun};
use super::{At, Tracer, error};
use crate::graph::{Graph, Id, Op};
use crate::ops::Prim;
use crate::program::{Commit, Jump, Problem, Region, Role, Step};
use crate::types::{Kind, Ty};
use syn::{Block, Expr, ExprIf, Lifetime, RangeLimits, Result, Stmt};

pub struct Loop {
    name: Option<syn::Ident>,
    /// The regions that `continue` and `break` lead to. The first is also the loop's label.
    head: usize,
    exit: usize,
    carried: Vec<usize>,
}

/// The values `first + t * step` for `t` from 0 to `last`, in wrapping `usize` arithmetic; or none, unless `any`.
struct Progression {
    first: Id,
    step: Id,
    last: Id,
    any: Id,
    ty: Ty,
}

fn ends_in_jump(block: &Block) -> bool {
    matches!(block.stmts.last(), Some(Stmt::Expr(Expr::Break(_) | Expr::Continue(_), _)))
}

impl<'a> Tracer<'a> {
    pub(super) fn fresh_state(&mut self, storage: usize) -> Id {
        let (ty, shape) = (self.storages[storage].ty, self.storages[storage].shape.clone());
        let state = self.node(Op::State(storage), Vec::new(), ty, shape);
        self.regions[self.region].states.insert(storage, state);
        state
    }

    /// A region that follows the current one.
    fn new_region(&mut self, conditional: bool, loops: usize) -> usize {
        let states = self.regions[self.region].states.clone();
        self.regions.push(Region { parent: Some(self.region), conditional, loops, states, commits: Vec::new() });
        self.regions.len() - 1
    }

    /// Goes on in `region`, where paths that committed `carried` join.
    fn enter(&mut self, region: usize, carried: &[usize]) {
        (self.region, self.reachable) = (region, true);
        self.steps.push(Step::Region(region));
        for &variable in carried {
            let mut storages = self.variables[variable].storages.clone().into_iter();
            let mut value = self.variables[variable].value.clone();
            value.each_array(&mut |id| *id = self.fresh_state(storages.next().expect("one for each array")));
            self.variables[variable].value = value;
        }
    }

    /// Gives storages to the variables that a construct assigns, until `release`.
    fn carry(&mut self, assigned: impl IntoIterator<Item = usize>, at: At) -> Result<Vec<usize>> {
        let carried: Vec<_> = assigned.into_iter().chain(self.can_fault.then_some(STATUS)).collect();
        carried.iter().try_for_each(|&variable| self.allot(variable, at))?;
        Ok(carried)
    }

    fn allot(&mut self, variable: usize, at: At) -> Result<()> {
        let value = self.numeric(self.variables[variable].value.clone(), at)?;
        let arrays = value.arrays();
        let Variable { storages, carriers, param, .. } = &self.variables[variable];
        let shapes = storages.iter().map(|&storage| &self.storages[storage].shape);
        let is_resized =
            *carriers == 0 && param.is_none() && !shapes.eq(arrays.iter().map(|&id| &self.graph[id].shape));
        if storages.is_empty() || is_resized {
            let role = Role::Variable { param: *param };
            let storages = arrays.iter().map(|&id| self.storage(self.ty(id), self.shape(id), role)).collect();
            self.variables[variable].storages = storages;
        }
        self.variables[variable].value = value;
        self.variables[variable].carriers += 1;
        Ok(())
    }

    fn release(&mut self, carried: &[usize]) {
        carried.iter().for_each(|&variable| self.variables[variable].carriers -= 1);
    }

    fn commit(&mut self, carried: &[usize], join: usize) {
        for &variable in carried {
            let Variable { name, value, storages, .. } = &self.variables[variable];
            let context = format!("`{name}` keeps its shape in a loop or a branch");
            for (id, storage) in value.arrays().into_iter().zip(storages.clone()) {
                let value = self.fit(id, &self.storages[storage].shape.clone(), &context);
                self.regions[self.region].commits.push(Commit { storage, value, join: Some(join) });
            }
        }
    }

    /// Traces one side of a branch, and then forgets what it assigned.
    fn conditionally(&mut self, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Step>> {
        let values: Vec<_> = self.variables.iter().map(|variable| variable.value.clone()).collect();
        let (region, steps) = (self.region, std::mem::take(&mut self.steps));
        let side = self.new_region(true, self.loops.len());
        self.enter(side, &[]);
        self.branches += 1;
        body(self)?;
        self.branches -= 1;
        self.variables.iter_mut().zip(values).for_each(|(variable, value)| variable.value = value);
        self.region = region;
        Ok(std::mem::replace(&mut self.steps, steps))
    }

    /// `if condition { body }`, where `body` jumps away. Nothing joins after it, so nothing is committed: the
    /// code before and after it can share sweeps and barriers.
    fn depart_if(&mut self, condition: Id, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let side = self.conditionally(body)?;
        self.steps.push(Step::If { condition, sides: [side, Vec::new()] });
        let next = self.new_region(false, self.loops.len());
        self.enter(next, &[]);
        Ok(())
    }

    fn break_unless(&mut self, condition: Id) -> Result<()> {
        let done = self.op(Prim::Not, &[condition]);
        self.depart_if(done, |this| {
            this.jump(this.loops.len() - 1, true);
            Ok(())
        })
    }

    fn jump(&mut self, depth: usize, leaves: bool) {
        let Loop { head, exit, ref carried, .. } = self.loops[depth];
        self.commit(&carried.clone(), if leaves { exit } else { head });
        self.steps.push(Step::Jump(Jump { label: head, leaves }));
        self.reachable = false;
    }

    pub(super) fn written_jump(&mut self, label: Option<&Lifetime>, leaves: bool, at: At) -> Result<()> {
        self.refuse_in_choice(at)?;
        let is_meant = |depth: &usize| label.is_none_or(|label| self.loops[*depth].name.as_ref() == Some(&label.ident));
        let Some(depth) = (self.scope.outer_loops..self.loops.len()).rev().find(is_meant) else {
            return error(at, "this is not inside such a loop; a closure cannot leave the loop that calls it");
        };
        self.jump(depth, leaves);
        Ok(())
    }

    fn refuse_in_choice(&self, at: At) -> Result<()> {
        if self.choices > 0 {
            let message = "elements cannot take different paths: move this out of the `&&`, `||` or `if` on an array, \
                           or make the condition a scalar with `any` or `all`";
            return error(at, message);
        }
        Ok(())
    }

    /// An `if` on a scalar, whose sides do more than compute a value.
    pub(super) fn branch(&mut self, condition: Id, choice: &'a ExprIf, effects: Effects) -> Result<Value<'a>> {
        let otherwise = choice.else_branch.as_ref().map(|(_, otherwise)| &**otherwise);
        let side = |this: &mut Self, taken: bool| match otherwise {
            _ if taken => this.block(&choice.then_branch),
            Some(otherwise) => this.expr(otherwise),
            None => Ok(Value::NOTHING),
        };
        let then_departs = ends_in_jump(&choice.then_branch);
        if then_departs || matches!(otherwise, Some(Expr::Block(block)) if ends_in_jump(&block.block)) {
            let departs = if then_departs { condition } else { self.op(Prim::Not, &[condition]) };
            self.depart_if(departs, |this| side(this, then_departs).map(drop))?;
            return side(self, !then_departs);
        }

        let at = &choice.if_token;
        let mut carried = self.carry(effects.assigned, at)?;
        let join = self.new_region(false, self.loops.len());
        let mut result = None;
        let mut trace_side = |taken: bool| {
            self.conditionally(|this| {
                let value = side(this, taken)?;
                if this.reachable {
                    let variable = this.merge_result(&mut result, value, at)?;
                    this.commit(&carried, join);
                    this.commit(&[variable], join);
                }
                Ok(())
            })
        };
        let sides = [trace_side(true)?, trace_side(false)?];
        self.steps.push(Step::If { condition, sides });
        carried.extend(result.as_ref().map(|(variable, _)| *variable));
        self.enter(join, &carried);
        self.release(&carried);
        self.reachable = result.is_some();
        Ok(result.map_or(Value::NOTHING, |(variable, _)| self.variables[variable].value.clone()))
    }

    /// Puts the value of one side in a variable that both sides share. `result` has it, and the first side's value.
    fn merge_result(&mut self, result: &mut Option<(usize, Value<'a>)>, value: Value<'a>, at: At) -> Result<usize> {
        let value = self.numeric(value, at)?;
        let Some((variable, first)) = result.clone() else {
            self.variables.push(Variable::new("if", value.clone()));
            self.allot(self.variables.len() - 1, at)?;
            return Ok(result.insert((self.variables.len() - 1, value)).0);
        };
        let (first, second) = self.alike(first, value.clone(), "`if`", at)?;
        for (a, b) in first.arrays().into_iter().zip(second) {
            if self.graph.rank(b) > self.graph.rank(a) {
                let [a, b] = [a, b].map(|id| rank_noun(self.graph.rank(id)));
                return error(
                    at,
                    format!("this `if` gives {a} on one side and {b} on the other; use `full` or `zeros_like`"),
                );
            }
        }
        self.variables[variable].value = value;
        Ok(variable)
    }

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
            counted = Some((self.progression(&it.expr)?, self.variables.len(), &it.pat));
            assigned.insert(self.variables.len());
            self.variables.push(Variable::new("for", Value::Array(Graph::ZERO)));
        }
        let carried = self.carry(assigned, keyword)?;
        let (head, exit) = (self.new_region(false, self.loops.len() + 1), self.new_region(false, self.loops.len()));
        self.commit(&carried, head);
        let name = label.as_ref().map(|label| label.name.ident.clone());
        self.loops.push(Loop { name, head, exit, carried: carried.clone() });
        let outer = std::mem::take(&mut self.steps);
        self.branches += 1;
        self.enter(head, &carried);

        // After a fault the values are meaningless, and a condition on them might never hold.
        if self.can_fault {
            let none = self.graph.integer(0, Ty::U8);
            let sound = self.op(Prim::Eq, &[self.status(), none]);
            self.break_unless(sound)?;
        }
        if let Expr::While(it) = expr {
            let condition = self.array(&it.cond)?;
            self.expect_kind(condition, Kind::BOOL, "`while`", &it.cond)?;
            if self.graph.rank(condition) > 0 {
                return error(
                    &it.cond,
                    "`while` needs one `bool`, but this is an array; reduce it with `any` or `all`",
                );
            }
            self.break_unless(condition)?;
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
        if self.reachable {
            self.jump(self.loops.len() - 1, false);
        }

        self.branches -= 1;
        self.loops.pop();
        let body = std::mem::replace(&mut self.steps, outer);
        self.steps.push(Step::Loop { label: head, body });
        self.enter(exit, &carried);
        self.release(&carried);
        Ok(())
    }

    /// Leaves the loop, or takes the next value.
    fn advance(&mut self, progression: &Progression, counter: usize) -> Result<Id> {
        let taken = self.variables[counter].value.arrays()[0];
        // A range of 2^64 values is cut short by one, which no loop lives to see.
        let beyond = self.op(Prim::Add, &[progression.last, Graph::ONE]);
        let beyond = self.op(Prim::Max, &[beyond, progression.last]);
        let count = self.select(progression.any, beyond, Graph::ZERO);
        let more = self.op(Prim::Lt, &[taken, count]);
        self.break_unless(more)?;
        self.variables[counter].value = Value::Array(self.op(Prim::Add, &[taken, Graph::ONE]));
        let offset = self.op(Prim::Mul, &[taken, progression.step]);
        let value = self.op(Prim::Add, &[progression.first, offset]);
        Ok(self.cast(value, progression.ty))
    }

    fn progression(&mut self, expr: &'a Expr) -> Result<Progression> {
        match unwrap(expr) {
            Expr::Range(range @ syn::ExprRange { start: Some(start), .. }) => {
                let start = self.counting(start)?;
                let (first, ty) = (self.cast(start, Ty::Usize), self.ty(start));
                let Some(end) = &range.end else {
                    let last = self.constant(u64::MAX.into(), Graph::ZERO);
                    return Ok(Progression { first, step: Graph::ONE, last, any: Graph::TRUE, ty });
                };
                let end = self.counting(end)?;
                self.agree(start, end, "a range", &range.limits)?;
                let inclusive = matches!(range.limits, RangeLimits::Closed(_));
                let any = self.op(if inclusive { Prim::Le } else { Prim::Lt }, &[start, end]);
                let end = self.cast(end, Ty::Usize);
                let span = self.op(Prim::Sub, &[end, first]);
                let last = self.op(Prim::Sub, &[span, if inclusive { Graph::ZERO } else { Graph::ONE }]);
                Ok(Progression { first, step: Graph::ONE, last, any, ty })
            }
            Expr::MethodCall(call) if call.method == "rev" && call.args.is_empty() => {
                let forwards @ Progression { first, step, last, .. } = self.progression(&call.receiver)?;
                let span = self.op(Prim::Mul, &[last, step]);
                let (first, step) = (self.op(Prim::Add, &[first, span]), self.op(Prim::Neg, &[step]));
                Ok(Progression { first, step, ..forwards })
            }
            Expr::MethodCall(call) if call.method == "step_by" && call.args.len() == 1 => {
                let all @ Progression { step, last, .. } = self.progression(&call.receiver)?;
                let by = self.counting(&call.args[0]).and_then(|by| self.as_index(by, "a step", &call.args[0]))?;
                if self.graph.as_integer(by).is_none_or(|by| by == 0) {
                    let fails = self.op(Prim::Eq, &[by, Graph::ZERO]);
                    self.risk(fails, Problem::DivisionByZero, "the step of `step_by` is zero".into(), &[]);
                }
                Ok(Progression { step: self.op(Prim::Mul, &[step, by]), last: self.op(Prim::Div, &[last, by]), ..all })
            }
            _ => error(
                expr,
                "`for` counts a range, such as `0..n`, with `.rev()` and `.step_by(k)`; arrays need no loop",
            ),
        }
    }

    fn counting(&mut self, expr: &'a Expr) -> Result<Id> {
        let id = self.array(expr)?;
        self.expect_rank(id, 0, "for", expr)?;
        self.expect_kind(id, Kind::INTEGER, "`for`", expr)?;
        Ok(id)
    }
}
