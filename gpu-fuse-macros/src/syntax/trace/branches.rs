//! `if`, `&&` and `||`, and how variables cross a join.
//!
//! An `if` is one of two things. A *choice* computes both sides and selects between their values, element by element. A
//! *branch* runs only one side. It needs a scalar condition, and is used only if a side assigns, loops or jumps.

use super::effects::Effects;
use super::scope::{Value, Variable, VariableId};
use super::typing::{Subject, rank_noun};
use super::{At, Tracer, error};
use crate::array_ir::{NodeId, RegionId, Step, StorageId};
use crate::ops::Prim;
use crate::types::Kind;
use syn::{BinOp, Block, Expr, ExprIf, Result, Stmt};

fn ends_in_jump(block: &Block) -> bool {
    matches!(block.stmts.last(), Some(Stmt::Expr(Expr::Break(_) | Expr::Continue(_), _)))
}

impl<'a> Tracer<'a> {
    pub(super) fn written_if(&mut self, choice: &'a ExprIf) -> Result<Value<'a>> {
        self.spend()?;
        let condition = self.array(&choice.cond)?;
        self.expect_kind(condition, Kind::BOOL, Subject::Named(&"if"), &choice.cond)?;
        let effects = self.effects_of_sides(choice);
        let can_branch = self.ir.rank(condition) == 0 && !self.ir.is_in_choice();
        if can_branch && (effects.is_imperative || choice.else_branch.is_none()) {
            return self.branch(condition, choice, effects);
        }
        if choice.else_branch.is_none() && !effects.is_imperative {
            return error(&choice.if_token, "this `if` chooses element by element, so it needs an `else`");
        }
        let (Some((_, otherwise)), true) = (&choice.else_branch, effects.assigned.is_empty()) else {
            let message = "an `if` on an array chooses values element by element: write `x = if mask { new } else { x }`, \
                           or make the condition a scalar with `any` or `all`";
            return error(&choice.cond, message);
        };
        let a = self.side_of_choice(|this| this.block(&choice.then_branch))?;
        let b = self.side_of_choice(|this| this.expr(otherwise))?;
        let [a, b] = self.alike(a, b, &choice.if_token)?;
        let pairs = a.arrays().into_iter().zip(b.arrays());
        Ok(a.with_arrays(pairs.map(|(a, b)| self.ir.choose(condition, a, b))))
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

    fn side_of_choice<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.ir.begin_choice_side();
        let value = body(self);
        self.ir.end_choice_side();
        value
    }

    fn branch(&mut self, condition: NodeId, choice: &'a ExprIf, effects: Effects) -> Result<Value<'a>> {
        let otherwise = choice.else_branch.as_ref().map(|(_, otherwise)| &**otherwise);
        let side = |this: &mut Self, is_then: bool| match otherwise {
            _ if is_then => this.block(&choice.then_branch),
            Some(otherwise) => this.expr(otherwise),
            None => Ok(Value::NOTHING),
        };
        let then_exits = ends_in_jump(&choice.then_branch);
        if then_exits || matches!(otherwise, Some(Expr::Block(block)) if ends_in_jump(&block.block)) {
            let exits = if then_exits { condition } else { self.ir.apply(Prim::Not, &[condition]) };
            self.exit_if(exits, |this| side(this, then_exits).map(drop))?;
            return side(self, !then_exits);
        }

        let at = &choice.if_token;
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
