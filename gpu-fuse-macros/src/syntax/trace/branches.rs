//! `if`, `&&` and `||`, and how variables cross a join.
//!
//! An `if` is one of two things. A *choice* computes both sides and selects between their values, element by element. A
//! *branch* runs only one side. It needs a scalar condition, and is used only if a side assigns, loops or jumps.

use super::aliases::Construct;
use super::effects::Effects;
use super::scope::{Binding, Value, Variable, VariableId};
use super::typing::{Subject, rank_noun};
use super::{At, Tracer, error};
use crate::array_ir::{Graph, NodeId, RegionId, Step, StorageId};
use crate::ops::Prim;
use crate::syntax::names::mentions;
use crate::types::Kind;
use proc_macro2::Ident;
use quote::ToTokens;
use syn::{BinOp, Block, Expr, ExprIf, Result, Stmt};

/// A side of an `if`, or an arm of a `match`. It is taken if its condition holds, and none before it does.
pub struct Arm<'a> {
    pub condition: NodeId,
    /// What its pattern has bound.
    pub bound: Vec<(Ident, Value<'a>)>,
    pub body: Body<'a>,
}

#[derive(Clone, Copy)]
pub enum Body<'a> {
    Block(&'a Block),
    Expr(&'a Expr),
    /// That of an `else` which is not written.
    Nothing,
}

impl<'a> Body<'a> {
    pub fn of(expr: &'a Expr) -> Self {
        match expr {
            Expr::Block(block) if block.label.is_none() => Body::Block(&block.block),
            _ => Body::Expr(expr),
        }
    }

    pub fn mentions(self, name: &Ident) -> bool {
        match self {
            Body::Block(block) => mentions(block.to_token_stream(), name),
            Body::Expr(expr) => mentions(expr.to_token_stream(), name),
            Body::Nothing => false,
        }
    }
}

/// Whether `arms` are one, which ends in a jump.
fn ends_in_jump(arms: &[Arm]) -> bool {
    let last = match arms {
        [Arm { body: Body::Block(Block { stmts, .. }), .. }] => {
            stmts.last().and_then(|it| if let Stmt::Expr(it, _) = it { Some(it) } else { None })
        }
        [Arm { body: Body::Expr(expr), .. }] => Some(*expr),
        _ => None,
    };
    matches!(last, Some(Expr::Break(_) | Expr::Continue(_)))
}

impl<'a> Tracer<'a> {
    pub(super) fn written_if(&mut self, choice: &'a ExprIf) -> Result<Value<'a>> {
        let (then, otherwise) = (
            Body::Block(&choice.then_branch),
            choice.else_branch.as_ref().map_or(Body::Nothing, |(_, it)| Body::of(it)),
        );
        if let Expr::Let(test) = &*choice.cond {
            return self.written_match(&test.expr, vec![(Some(&test.pat), then), (None, otherwise)], &choice.if_token);
        }
        self.spend()?;
        let condition = self.array(&choice.cond)?;
        self.expect_kind(condition, Kind::BOOL, Subject::Named(&"if"), &choice.cond)?;
        let arms = [(condition, then), (Graph::TRUE, otherwise)].map(|(condition, body)| Arm {
            condition,
            bound: Vec::new(),
            body,
        });
        self.chain(&arms, &choice.if_token, &choice.cond)
    }

    /// The value of the first of `arms` whose condition holds, or else of the last. `tested` is what those come from.
    pub(super) fn chain(&mut self, arms: &[Arm<'a>], at: At, tested: At) -> Result<Value<'a>> {
        let (first @ [Arm { condition, .. }], rest @ [_, ..]) = arms.split_at(1) else { return self.arm(&arms[0]) };
        let (condition, effects, has_else) =
            (*condition, self.effects_of_arms(arms), !matches!(rest[0].body, Body::Nothing));
        let can_branch = self.ir.rank(condition) == 0 && !self.ir.is_in_choice();
        if can_branch && (effects.is_imperative || !has_else) {
            return self.branch(condition, [first, rest], effects, at, tested);
        }
        if !has_else && !effects.is_imperative {
            return error(at, "this `if` chooses element by element, so it needs an `else`");
        }
        if !has_else || !effects.assigned.is_empty() {
            let message = "an `if` on an array chooses values element by element: write `x = if mask { new } else { x }`, \
                           or make the condition a scalar with `any` or `all`";
            return error(tested, message);
        }
        let a = self.side_of_choice(|this| this.chain(first, at, tested))?;
        let b = self.side_of_choice(|this| this.chain(rest, at, tested))?;
        let [a, b] = self.alike(a, b, at)?;
        let pairs = a.arrays().into_iter().zip(b.arrays());
        // What is the same on both sides stays what it is, and so perhaps on the host.
        let is_struct = a.any(&|part| matches!(part, Value::Aggregate(_)));
        Ok(a.with_arrays(pairs.map(|(a, b)| if a == b && is_struct { a } else { self.ir.choose(condition, a, b) })))
    }

    fn arm(&mut self, arm: &Arm<'a>) -> Result<Value<'a>> {
        self.scoped(|this| {
            arm.bound.iter().for_each(|(name, value)| _ = this.declare(name, value.clone(), Binding::Immutable));
            match arm.body {
                Body::Block(block) => this.block(block),
                Body::Expr(expr) => this.expr(expr),
                Body::Nothing => Ok(Value::NOTHING),
            }
        })
    }

    /// `&&` and `||` are choices, so that their right sides fault only where they count.
    pub(super) fn short_circuit(&mut self, left: NodeId, op: &BinOp, right: &'a Expr) -> Result<NodeId> {
        let (prim, symbol) = if let BinOp::And(_) = op { (Prim::And, "&&") } else { (Prim::Or, "||") };
        self.expect_kind(left, Kind::BOOL, Subject::Named(&symbol), op)?;
        if !self.effects(right).assigned.is_empty() {
            return error(right, format!("the right side of `{symbol}` cannot assign; use an `if` statement"));
        }
        let value = self.side_of_choice(|this| this.array(right))?;
        self.expect_kind(value, Kind::BOOL, Subject::Named(&symbol), right)?;
        Ok(self.ir.short_circuit(prim, left, value))
    }

    pub(super) fn side_of_choice<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.constructs.push(Construct { number: None, first_variable: self.variables.next_idx() });
        self.ir.begin_choice_side();
        let value = body(self);
        self.ir.end_choice_side();
        self.constructs.pop();
        value
    }

    fn branch(
        &mut self,
        condition: NodeId,
        sides: [&[Arm<'a>]; 2],
        mut effects: Effects,
        at: At,
        tested: At,
    ) -> Result<Value<'a>> {
        let side = |this: &mut Self, is_then: bool| this.chain(sides[usize::from(!is_then)], at, tested);
        let then_exits = ends_in_jump(sides[0]);
        if then_exits || ends_in_jump(sides[1]) {
            let exits = if then_exits { condition } else { self.ir.apply(Prim::Not, &[condition]) };
            self.exit_if(exits, |this| side(this, then_exits).map(drop))?;
            return side(self, !then_exits);
        }

        effects.assigned.extend(self.begin_construct());
        let mut carried = self.carry(effects.assigned, at)?;
        let join = self.ir.new_join();
        // The variable that takes the value of the `if`, and the first value that it was given.
        let mut result = None;
        let mut trace_side = |is_then: bool| {
            self.side_of_branch(|this| {
                let value = side(this, is_then)?;
                if this.ir.is_reachable() {
                    if result.is_none() && !value.arrays().into_iter().all(|id| this.ir.is_shaped_before(id, join)) {
                        let message =
                            "only this side of the `if` knows the length of its value; take the slice before it";
                        return error(at, message);
                    }
                    let variable = this.merge_result(&mut result, value, at)?;
                    let values = this.carried_values(&[&carried[..], &[variable]].concat());
                    this.ir.commit(join, &values);
                }
                Ok(())
            })
        };
        let sides = [trace_side(true)?, trace_side(false)?];
        self.constructs.pop();
        self.ir.branch(condition, sides);
        let result = result.map(|(variable, _)| variable);
        carried.extend(result);
        self.resume(join, &carried);
        self.release(&carried);
        let Some(result) = result else {
            self.ir.mark_unreachable();
            return Ok(Value::NOTHING);
        };
        Ok(self.variables[result].value.clone())
    }

    /// Puts the value of one side in the variable that both sides share.
    fn merge_result(
        &mut self,
        result: &mut Option<(VariableId, Value<'a>)>,
        value: Value<'a>,
        at: At,
    ) -> Result<VariableId> {
        let value = self.numeric(value, at)?;
        let Some((variable, first)) = result.clone() else {
            let variable = self.variables.push(Variable::new("if", value.clone()));
            self.carry([variable], at)?;
            return Ok(result.insert((variable, value)).0);
        };
        let [first, second] = self.alike(first, value, at)?;
        for (a, b) in first.arrays().into_iter().zip(second.arrays()) {
            if self.ir.rank(b) > self.ir.rank(a) {
                let [a, b] = [a, b].map(|id| rank_noun(self.ir.rank(id)));
                return error(
                    at,
                    format!("this `if` gives {a} on one side and {b} on the other; use `full` or `zeros_like`"),
                );
            }
        }
        self.variables[variable].value = second;
        Ok(variable)
    }

    /// Traces one side of a branch, and then forgets what it assigned.
    fn side_of_branch(&mut self, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Step<NodeId>>> {
        let values: Vec<_> = self.variables.iter().map(|variable| variable.value.clone()).collect();
        let open = self.ir.begin_side();
        body(self)?;
        self.variables.iter_mut().zip(values).for_each(|(variable, value)| variable.value = value);
        Ok(self.ir.end_side(open))
    }

    /// `if condition { body }`, where `body` ends in a jump.
    pub(super) fn exit_if(&mut self, condition: NodeId, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let side = self.side_of_branch(body)?;
        self.ir.exit_if(condition, side);
        Ok(())
    }

    /// Gives storages to the variables that a loop or a branch assigns, which rely on those until `release`.
    pub(super) fn carry(&mut self, assigned: impl IntoIterator<Item = VariableId>, at: At) -> Result<Vec<VariableId>> {
        let carried: Vec<_> = assigned.into_iter().collect();
        for &id in &carried {
            let value = self.numeric(self.variables[id].value.clone(), at)?;
            let (arrays, variable) = (value.arrays(), &mut self.variables[id]);
            // Between one loop and the next, a local variable may have changed its extents.
            let shapes = variable.storages.iter().map(|&storage| self.ir.storage_shape(storage).to_vec());
            let may_resize = variable.carriers == 0 && variable.param.is_none();
            if variable.storages.is_empty() || may_resize && !shapes.eq(arrays.iter().map(|&id| self.ir.shape(id))) {
                variable.storages = arrays.iter().map(|&array| self.ir.variable(array, variable.param)).collect();
            }
            variable.value = value;
            variable.carriers += 1;
        }
        Ok(carried)
    }

    pub(super) fn release(&mut self, carried: &[VariableId]) {
        carried.iter().for_each(|&variable| self.variables[variable].carriers -= 1);
    }

    /// What the variables hold now, each array with its storage and in that one's shape.
    pub(super) fn carried_values(&mut self, carried: &[VariableId]) -> Vec<(StorageId, NodeId)> {
        let mut values = Vec::new();
        for Variable { name, value, storages, .. } in carried.iter().map(|&id| &self.variables[id]) {
            let context = format!("`{name}` keeps its shape in a loop or a branch");
            for (array, &storage) in value.arrays().into_iter().zip(storages) {
                let shape = self.ir.storage_shape(storage).to_vec();
                values.push((storage, self.ir.fit(array, &shape, &context)));
            }
        }
        values
    }

    /// Goes on in `join`, where the variables have what the paths to it committed.
    pub(super) fn resume(&mut self, join: RegionId, carried: &[VariableId]) {
        let storages: Vec<_> = carried.iter().flat_map(|&id| &self.variables[id].storages).copied().collect();
        let mut states = self.ir.resume(join, &storages).into_iter();
        for &id in carried {
            self.variables[id].value = self.variables[id].value.clone().with_arrays(states.by_ref());
        }
    }
}
