//! What a `for` goes over: a range or a list, with `rev`, `step_by`, `enumerate` and `zip`.

use super::scope::Value;
use super::typing::Subject;
use super::{Tracer, error};
use crate::array_ir::{Bound, Graph, NodeId, Progression};
use crate::ops::Prim;
use crate::syntax::contents::Form;
use crate::syntax::signature::STRUCT_ADVICE;
use crate::syntax::tree::{integer_literal, unwrap};
use crate::types::{Kind, Ty};
use syn::{Expr, ExprMethodCall, RangeLimits, Result};

pub enum Sequence<'a> {
    /// The loop is compiled once. `length` is that of lists that are taken whole and in order.
    Counted { progression: Progression, item: Item<'a>, length: Option<NodeId> },
    /// The loop is compiled for each of these.
    Unrolled(Vec<Value<'a>>),
}

/// What one turn of a counted loop gets.
pub enum Item<'a> {
    /// The progression's value.
    Counter,
    /// How many turns have gone before.
    Turn,
    /// The element of a list, or of a host value's vector, at the progression's value. If it `is_lent`, the loop may
    /// assign to it.
    Element {
        list: Value<'a>,
        is_lent: bool,
    },
    Pair(Box<[Item<'a>; 2]>),
}

impl Item<'_> {
    fn counts_turns(&self) -> bool {
        matches!(self, Item::Turn) || matches!(self, Item::Pair(items) if items.iter().any(Item::counts_turns))
    }
}

fn pair<'a>(a: Value<'a>, b: Value<'a>) -> Value<'a> {
    Value::Tuple(vec![a, b])
}

impl<'a> Tracer<'a> {
    pub(super) fn sequence(&mut self, expr: &'a Expr) -> Result<Sequence<'a>> {
        match unwrap(expr) {
            Expr::Range(range @ syn::ExprRange { start: Some(start), .. }) => {
                let (start, end) = (self.count(start)?, range.end.as_ref().map(|end| self.count(end)).transpose()?);
                end.iter().try_for_each(|&end| self.agree(start, end, Subject::Noun("a range"), &range.limits))?;
                let progression = self.ir.range(start, end, matches!(range.limits, RangeLimits::Closed(_)));
                Ok(Sequence::Counted { progression, item: Item::Counter, length: None })
            }
            Expr::MethodCall(call) => match (&call.method.to_string()[..], call.args.len()) {
                ("iter", 0) => self.elements(&call.receiver, false),
                ("iter_mut" | "into_iter", 0) => self.elements(&call.receiver, true),
                ("copied" | "cloned", 0) => self.sequence(&call.receiver),
                ("rev" | "enumerate", 0) | ("step_by" | "zip", 1) => self.adapted(call),
                _ => self.elements(expr, true),
            },
            Expr::Reference(reference) => self.elements(&reference.expr, reference.mutability.is_some()),
            _ => self.elements(expr, true),
        }
    }

    fn adapted(&mut self, call: &'a ExprMethodCall) -> Result<Sequence<'a>> {
        use Sequence::{Counted, Unrolled};
        let both = |a, b| Item::Pair(Box::new([a, b]));
        let sequence = self.sequence(&call.receiver)?;
        let other = (call.method == "zip").then(|| self.sequence(&call.args[0])).transpose()?;
        Ok(match (&call.method.to_string()[..], sequence, other) {
            ("enumerate", Counted { progression, item, length }, _) => Counted {
                progression,
                item: both(if length.is_some() { Item::Counter } else { Item::Turn }, item),
                length,
            },
            ("rev", Counted { progression, item, .. }, _) if !item.counts_turns() => {
                Counted { progression: self.ir.reversed(progression), item, length: None }
            }
            ("step_by", Counted { progression, item, .. }, _) if !item.counts_turns() => {
                let step = self.count(&call.args[0])?;
                Counted { progression: self.ir.stepped_by(progression, step), item, length: None }
            }
            (_, Counted { item: a, length: Some(first), .. }, Some(Counted { item: b, length: Some(second), .. })) => {
                let length = self.ir.apply(Prim::Min, &[first, second]);
                self.counted(length, both(a, b))
            }
            ("enumerate", Unrolled(values), _) => Unrolled(
                (0..).zip(values).map(|(k, value)| pair(Value::Array(self.ir.integer(k, Ty::Usize)), value)).collect(),
            ),
            ("rev", Unrolled(values), _) => Unrolled(values.into_iter().rev().collect()),
            ("step_by", Unrolled(values), _) if integer_literal(&call.args[0]).is_some_and(|step| step > 0) => {
                Unrolled(values.into_iter().step_by(integer_literal(&call.args[0]).unwrap_or(1) as usize).collect())
            }
            (_, Unrolled(a), Some(Unrolled(b))) => Unrolled(a.into_iter().zip(b).map(|(a, b)| pair(a, b)).collect()),
            _ => {
                return error(
                    &call.method,
                    format!("`{}` cannot follow this; count with `for i in 0..n`, and index by that", call.method),
                );
            }
        })
    }

    fn counted(&mut self, length: NodeId, item: Item<'a>) -> Sequence<'a> {
        Sequence::Counted { progression: self.ir.range(Graph::ZERO, Some(length), false), item, length: Some(length) }
    }

    /// The elements of a list. If they `may_be_lent` and it can be assigned, so can they.
    fn elements(&mut self, expr: &'a Expr, may_be_lent: bool) -> Result<Sequence<'a>> {
        let list = if self.is_aliased(expr) { self.lent(expr)? } else { self.expr(expr)? };
        let list = if let Value::Field(field) = &list { self.host_place(field, expr)? } else { list };
        let form = if let Value::Host(local) = list { self.locals[local].form.clone() } else { Form::Real };
        let values = match (&list, form) {
            (Value::Aggregate(aggregate), _) if aggregate.record().is_none() => match aggregate.lengths {
                Some([length, _]) => return Ok(self.counted(length, Item::Element { list, is_lent: may_be_lent })),
                None => (0..aggregate.parts.len()).map(|position| self.part_of(aggregate, position)).collect(),
            },
            (Value::List(values), _) => values.clone(),
            (&Value::Host(local), Form::Vector(_, Some(length))) if length <= super::vectors::MOST_CHOSEN => {
                self.host_elements(local, length)
            }
            (_, Form::Vector(..)) => {
                let vector = self.array_of(list, expr)?;
                return Ok(self
                    .counted(self.ir.shape(vector)[0], Item::Element { list: Value::Array(vector), is_lent: false }));
            }
            (other, _) => {
                self.is_doubtful = true;
                let advice = if let Expr::MethodCall(call) = unwrap(expr)
                    && let Expr::MethodCall(inner) = unwrap(&call.receiver)
                    && inner.method == "iter"
                    && self.contents(&inner.receiver).is_some()
                {
                    "; count with `for i in a..b`, and take `list[i]`".into()
                } else if matches!(other, Value::Host(_)) {
                    format!("\n{STRUCT_ADVICE}")
                } else {
                    "; to step through an array, count with `for i in 0..x.len()`, and take `x[i]`".into()
                };
                return error(
                    expr,
                    format!(
                        "`for` goes over a list, or a range such as `0..n`, with `.rev()` and `.step_by(k)`{advice}"
                    ),
                );
            }
        };
        Ok(Sequence::Unrolled(if may_be_lent {
            values
        } else {
            values.into_iter().map(|value| self.current(value)).collect()
        }))
    }

    /// What a turn gets, whose progression is at `counter` after `turn` others.
    pub(super) fn item_of_turn(&mut self, item: &Item<'a>, counter: NodeId, turn: NodeId) -> Value<'a> {
        match item {
            Item::Counter => Value::Array(counter),
            Item::Turn => Value::Array(turn),
            Item::Pair(items) => {
                Value::Tuple(items.iter().map(|item| self.item_of_turn(item, counter, turn)).collect())
            }
            Item::Element { list: Value::Aggregate(list), is_lent } => {
                let element = self.element_of(list, counter, Graph::TRUE);
                if *is_lent { element } else { self.current(element) }
            }
            Item::Element { list, .. } => {
                let vector = list.arrays()[0];
                Value::Array(self.ir.read(vector, &self.ir.row(vector, counter, Graph::TRUE)))
            }
        }
    }

    /// `list[index]`, of an aggregate or of a list that the body has written.
    pub(super) fn item(&mut self, list: Value<'a>, index: &'a Expr) -> Result<Value<'a>> {
        let length = match &list {
            Value::Aggregate(aggregate) if aggregate.record().is_some() => {
                return error(index, "a struct cannot be indexed; name a field");
            }
            Value::Aggregate(aggregate) => match aggregate.lengths {
                Some([length, _]) => {
                    return self
                        .list_index(index, length)
                        .map(|(index, in_range)| self.element_of(aggregate, index, in_range));
                }
                None => aggregate.parts.len(),
            },
            Value::List(items) => items.len(),
            _ => unreachable!("only lists come here"),
        };
        // The counter of an unrolled loop is a constant too.
        let written = integer_literal(index).or_else(|| self.constant_index(index));
        let position = written.and_then(|at| usize::try_from(if at < 0 { at + length as i128 } else { at }).ok());
        let Some(position) = position.filter(|&position| position < length) else {
            let advice = if written.is_none() { "; use `for element in list`" } else { "" };
            return error(
                index,
                format!("a shape or an unrolled list takes a literal index, here below {length}{advice}"),
            );
        };
        Ok(match &list {
            Value::Aggregate(aggregate) => self.part_of(aggregate, position),
            _ => list.unpacked().swap_remove(position),
        })
    }

    /// The value of a variable that holds an integer literal.
    pub(super) fn constant_index(&self, index: &Expr) -> Option<i128> {
        let &Value::Array(id) = self.lookup(crate::syntax::tree::as_name(index)?)? else { return None };
        self.ir.graph().as_integer(id).filter(|&value| value >= 0)
    }

    fn list_index(&mut self, index: &'a Expr, length: NodeId) -> Result<(NodeId, NodeId)> {
        if let Expr::Range(_) = unwrap(index) {
            return error(index, "a list cannot be sliced here; count with `for i in a..b`, and take `list[i]`");
        }
        let bound @ Bound { value, .. } = self.bound(index)?;
        self.expect_rank(value, 0, &"a list's index", index)?;
        self.expect_kind(value, Kind::INTEGER, Subject::Noun("an index"), index)?;
        Ok(self.ir.list_index(bound, length))
    }

    /// An integer scalar in the range of a `for`.
    fn count(&mut self, expr: &'a Expr) -> Result<NodeId> {
        let id = self.array(expr)?;
        self.expect_rank(id, 0, &"for", expr)?;
        self.expect_kind(id, Kind::INTEGER, Subject::Named(&"for"), expr)?;
        Ok(id)
    }
}
