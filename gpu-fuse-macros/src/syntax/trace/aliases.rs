//! Structs and lists that can be assigned.
//!
//! Each of their arrays is a variable of its own, and the aggregate holds an *alias* of it. So a `&mut` of a struct, of
//! a field or of an element is only another name for the same variables, and a loop carries only the fields that it
//! assigns.
//!
//! Syntax does not show which those are, since any alias may lead to them. So a loop or a branch at first carries
//! none. An assignment to one that it does not carry is noted, and the function is traced again.

use super::assign::Place;
use super::scope::{Alias, Value, Variable, VariableId};
use super::{At, Tracer, error};
use crate::syntax::contents::Contents;
use crate::syntax::tree::{as_name, referent};
use proc_macro2::Ident;
use std::rc::Rc;
use syn::{Expr, Member, Result};

/// A loop, a branch or a choice that is being traced.
pub struct Construct {
    /// How many began before it. A choice, which can carry nothing, has no number.
    pub number: Option<usize>,
    /// The variables before this one were declared outside it.
    pub first_variable: VariableId,
}

impl<'a> Value<'a> {
    /// Calls `visit` on each alias within, at any depth.
    fn each_alias(&mut self, visit: &mut impl FnMut(&mut Value<'a>)) {
        match self {
            Value::Alias(_) => visit(self),
            Value::Tuple(parts) | Value::List(parts) => parts.iter_mut().for_each(|part| part.each_alias(visit)),
            Value::Aggregate(aggregate) if aggregate.parts.iter().any(Value::has_alias) => {
                Rc::make_mut(aggregate).parts.iter_mut().for_each(|part| part.each_alias(visit))
            }
            _ => {}
        }
    }

    pub fn has_alias(&self) -> bool {
        self.any(&|part| matches!(part, Value::Alias(_)))
    }

    /// Whether an assignment through it changes no variable that holds it.
    pub fn is_indirect(&self) -> bool {
        self.any(&|part| matches!(part, Value::Alias(_) | Value::Aggregate(_) | Value::Random(_) | Value::Field(_)))
    }

    pub fn any(&self, test: &impl Fn(&Value<'a>) -> bool) -> bool {
        test(self)
            || match self {
                Value::Tuple(parts) | Value::List(parts) => parts.iter().any(|part| part.any(test)),
                Value::Aggregate(aggregate) => aggregate.parts.iter().any(|part| part.any(test)),
                _ => false,
            }
    }
}

impl<'a> Tracer<'a> {
    /// `value` as it is now, which no later assignment changes.
    pub(super) fn current(&mut self, mut value: Value<'a>) -> Value<'a> {
        value.each_alias(&mut |part| {
            let Value::Alias(Alias { variable, row }) = *part else { unreachable!("it is an alias") };
            *part = Value::Array(self.in_row(self.variables[variable].value.arrays()[0], row));
        });
        value
    }

    /// `value` for the `mut` variable `name`, if it has a struct in it: with a new variable for each array.
    pub(super) fn with_aliases(&mut self, name: &Ident, value: Value<'a>) -> Value<'a> {
        if value.has_alias() || !value.any(&|part| matches!(part, Value::Aggregate(_))) {
            return value;
        }
        let mut value = self.expanded(value);
        value.each_part(&mut |part| {
            if let Value::Array(_) = part {
                *part = self.new_alias(Variable::new(name, part.clone()));
            }
        });
        value
    }

    pub(super) fn new_alias(&mut self, variable: Variable<'a>) -> Value<'a> {
        Value::Alias(Alias { variable: self.variables.push(Variable { is_aliased: true, ..variable }), row: None })
    }

    /// Whether `expr` is a variable that holds aliases, or a field or an element that is reached from one through
    /// aggregates.
    pub(super) fn is_aliased(&self, expr: &Expr) -> bool {
        self.aliased_template(expr).is_some()
    }

    /// What such an expression is like. Of a list's elements it takes the first.
    fn aliased_template(&self, expr: &Expr) -> Option<&Value<'a>> {
        let (whole, member) = match referent(expr) {
            Expr::Field(field) => (&field.base, Some(&field.member)),
            Expr::Index(index) => (&index.expr, None),
            other => {
                let name = self.scope.find(as_name(other)?).filter(|name| name.binding.is_assignable())?;
                return Some(&self.variables[name.variable].value).filter(|value| value.is_indirect());
            }
        };
        match (self.aliased_template(whole)?, member) {
            (Value::Aggregate(aggregate), Some(member)) => aggregate.parts.get(aggregate.record()?.position(member)?),
            (Value::Aggregate(aggregate), None) if aggregate.record().is_none() => aggregate.parts.first(),
            (Value::Tuple(parts), Some(Member::Unnamed(position))) => parts.get(position.index as usize),
            (Value::List(parts), None) => parts.first(),
            _ => None,
        }
    }

    /// The value of such an expression, with its aliases.
    pub(super) fn lent(&mut self, expr: &'a Expr) -> Result<Value<'a>> {
        match referent(expr) {
            Expr::Field(field) => self.lent(&field.base).and_then(|whole| self.field_of(whole, &field.member)),
            Expr::Index(index) => self.lent(&index.expr).and_then(|list| self.item(list, &index.index)),
            other => Ok(as_name(other).and_then(|name| self.lookup(name)).expect("it is aliased").clone()),
        }
    }

    /// The place that `value`, which has been lent, stands for.
    pub(super) fn aliased_place(&mut self, value: Value<'a>, at: At) -> Result<Place> {
        match value {
            Value::Alias(Alias { variable, row }) => {
                let column = self.variables[variable].value.arrays()[0];
                let selections = Vec::from_iter(row.map(|row| self.ir.row(column, row.index, row.in_range)));
                Ok(Place {
                    variable,
                    is_borrowed: self.variables[variable].param.is_some(),
                    fields: Vec::new(),
                    selections,
                })
            }
            Value::Field(_) => error(
                at,
                "this field is a host value, which a kernel cannot change; make it a `Scalar`, or return the new value",
            ),
            Value::Array(_) => error(
                at,
                "this array is only borrowed, so it cannot be assigned; give the field an `Array` or a `&mut`",
            ),
            _ => error(at, format!("this is {}; assign to its fields or its elements", self.noun(&value))),
        }
    }

    /// Assigns to each array of `target`, which has been lent. Its host values must stay as they are.
    pub(super) fn assign_all(&mut self, target: Value<'a>, value: Value<'a>, at: At) -> Result<()> {
        if let Value::Aggregate(aggregate) = &target {
            self.conform_aggregate(&value, &aggregate.contents, "the variable", at)?;
        }
        let [targets, values] = [target, value].map(|it| self.expanded(it).parts());
        if targets.len() != values.len() {
            return error(at, format!("this has {} values, but is assigned to {}", values.len(), targets.len()));
        }
        for (target, value) in targets.into_iter().zip(values) {
            if matches!(target, Value::Alias(_)) {
                let place = self.aliased_place(target, at)?;
                self.write(&place, value, at)?;
            } else if !target.is_same(&value) {
                return error(
                    at,
                    "this would change a host value or a list in the struct; assign to its arrays one by one",
                );
            }
        }
        Ok(())
    }

    /// Begins a loop or a branch. Returns the aliased variables that it is known to assign.
    pub(super) fn begin_construct(&mut self) -> Vec<VariableId> {
        let (number, first_variable) = (self.constructs_begun, self.variables.next_idx());
        self.constructs_begun += 1;
        self.constructs.push(Construct { number: Some(number), first_variable });
        let assigned = self.learned.assigned.iter().filter(|&&(own, _)| own == number).map(|&(_, variable)| variable);
        assigned.filter(|&variable| self.variables.get(variable).is_some_and(|it| it.is_aliased)).collect()
    }

    pub(super) fn note_assignment(&mut self, variable: VariableId, at: At) -> Result<()> {
        for construct in
            self.constructs.iter().filter(|it| variable < it.first_variable && self.variables[variable].is_aliased)
        {
            let Some(number) = construct.number else {
                return error(at, "an `if` on an array, `&&` and `||` only choose values; assign the result of that");
            };
            self.learned.assigned.insert((number, variable));
        }
        Ok(())
    }

    /// Whether some array of `value` has been assigned, so that the Rust value which it came from no longer shows it.
    pub(super) fn has_changed(&self, value: &Value<'a>) -> bool {
        value.any(&|part| match part {
            Value::Alias(alias) => !self.unchanged.contains(&self.variables[alias.variable].value.arrays()[0]),
            _ => false,
        })
    }

    /// Whether a parameter that is declared so takes its argument with its aliases.
    pub(super) fn can_lend(&self, contents: &Contents, argument: &Expr) -> Result<()> {
        if self.is_aliased(argument) || matches!(contents, Contents::Random) {
            return Ok(());
        }
        error(argument, format!("the call changes this, so it must be {} that is `mut` or `&mut`", contents.noun()))
    }
}
