//! `grad`, `value_and_grad`, `vjp` and `stop_gradient`. The function is traced like any other call, between markers.

use super::scope::{Binding, Name, Value, Variable};
use super::typing::{Subject, rank_noun};
use super::{Tracer, error};
use crate::array_ir::{Axes, NodeId, Program};
use crate::ops::{Prim, Reducer};
use crate::passes::{Refusal, check_gradients};
use crate::syntax::builtins::{Builtin, Function};
use crate::syntax::tree::{as_name, as_path, referent};
use crate::types::Kind;
use proc_macro2::{Ident, Span};
use std::ops::Range;
use syn::spanned::Spanned;
use syn::{Error, Expr, Result, parse_quote_spanned};

impl<'a> Tracer<'a> {
    pub(super) fn gradient(&mut self, function: Function, name: &Ident, args: &[&'a Expr]) -> Result<Value<'a>> {
        let x = self.expr(args[1]).and_then(|x| self.numeric(x, args[1]))?;
        let weights = args.get(2).map(|&v| self.expr(v).and_then(|value| self.numeric(value, v))).transpose()?;
        let is_variable = self.variables_of(&x, name, args[1])?;
        let mut marked = x.arrays();
        let variables: Vec<_> = (marked.iter_mut().zip(&is_variable).filter(|(_, is_variable)| **is_variable))
            .map(|(array, _)| {
                *array = self.ir.vary(*array);
                *array
            })
            .collect();

        let value = self.called(args[0], x.clone().with_arrays(marked), args[1], name)?;
        let output = match weights {
            Some(weights) => self.weighted_sum(value, weights, name, args)?,
            None => self.output(value, name, args[0])?,
        };
        let mut gradients = self.ir.gradients(output, &variables).into_iter();
        let pairs = x.arrays().into_iter().zip(is_variable);
        let gradient = x.with_arrays(
            pairs.map(|(own, is_variable)| is_variable.then(|| gradients.next()).flatten().unwrap_or(own)),
        );
        Ok(if function == Function::ValueAndGrad {
            Value::Tuple(vec![Value::Array(output), gradient])
        } else {
            gradient
        })
    }

    /// Which arrays of `x` to differentiate by. A struct may also have sizes, labels and settings, which stay as they are.
    fn variables_of(&mut self, x: &Value<'a>, name: &Ident, at: &Expr) -> Result<Vec<bool>> {
        if x.any(&|part| matches!(part, Value::Aggregate(list) if list.lengths.is_some())) {
            return error(
                at,
                format!(
                    "`{name}` cannot give a list whose length only a call knows; use `[T; N]`, or one array with a further axis"
                ),
            );
        }
        let is_struct = x.any(&|part| matches!(part, Value::Aggregate(_)));
        let mut is_variable = Vec::new();
        for array in x.arrays() {
            is_variable.push(!is_struct || self.kind(array).overlaps(Kind::FLOAT.or(Kind::COMPLEX)));
            if is_variable.ends_with(&[true]) {
                self.expect_kind(array, Kind::FLOAT, Subject::Named(name), at)?;
            }
        }
        if !is_variable.contains(&true) {
            return error(at, format!("`{name}` needs floats to differentiate by, but this has none"));
        }
        Ok(is_variable)
    }

    /// The value of `function(argument)`. `written` is where the argument comes from.
    fn called(&mut self, function: &'a Expr, argument: Value<'a>, written: &Expr, name: &Ident) -> Result<Value<'a>> {
        let function = referent(function);
        let (own, x) = (Ident::new("__f", function.span()), Ident::new("__x", written.span()));
        let closure = match as_path(function) {
            None => Some(self.expr(function)?),
            Some(_) => as_name(function).and_then(|name| self.lookup(name)).cloned(),
        };
        let closure = closure.filter(|value| matches!(value, Value::Closure(_) | Value::StandIn(_)));
        let builtin = as_name(function).and_then(|name| Builtin::named(name, 1));
        let (call, count): (Expr, _) = match (&closure, self.function_at(function), builtin) {
            (Some(Value::Closure(closure)), ..) => {
                (parse_quote_spanned!(function.span()=> #own(#x)), closure.syntax.inputs.len())
            }
            (Some(_), ..) => (parse_quote_spanned!(function.span()=> #own(#x)), 1),
            (_, Some(helper), _) => {
                (parse_quote_spanned!(function.span()=> #function(#x)), helper.item.sig.inputs.len())
            }
            (.., Some(builtin)) => (parse_quote_spanned!(function.span()=> #function(#x)), builtin.params().len()),
            _ => {
                return error(
                    function,
                    format!(
                        "`{name}` needs a closure, or a function of this `#[fuse] mod` or of one that it imports; write `|x| ..`"
                    ),
                );
            }
        };
        if count != 1 {
            return error(
                function,
                format!(
                    "`{name}` needs a function of one parameter, but this has {count}; write `|(a, b)| f(a, b, c)`, and pass `(a, b)`"
                ),
            );
        }
        let call = self.arena.alloc(call);
        self.scoped(|this| {
            for (ident, value) in closure.map(|closure| (own, closure)).into_iter().chain([(x, argument)]) {
                let variable = this.variables.push(Variable::new(&ident, value));
                this.scope.names.push(Name { ident, variable, binding: Binding::Immutable });
            }
            this.expr(call)
        })
    }

    /// The real scalar that `function` has given.
    fn output(&mut self, value: Value<'a>, name: &Ident, function: &Expr) -> Result<NodeId> {
        if let Value::Tuple(_) = value {
            return error(
                function,
                format!("`{name}` needs a function that gives one float; have it give the objective alone"),
            );
        }
        let output = self.array_of(value, function)?;
        if self.ir.rank(output) > 0 {
            let found = rank_noun(self.ir.rank(output));
            return error(
                function,
                format!(
                    "`{name}` needs a function that gives a scalar, but this gives {found}; take its `sum`, or use `vjp`"
                ),
            );
        }
        self.expect_kind(output, Kind::FLOAT, Subject::Noun("a gradient's function"), function).map(|()| output)
    }

    /// `sum(value * weights)`, over all the arrays that the two have.
    fn weighted_sum(&mut self, value: Value<'a>, weights: Value<'a>, name: &Ident, args: &[&Expr]) -> Result<NodeId> {
        let mut sides = [self.numeric(value, args[0])?, weights];
        // A list of numbers beside an array is a vector.
        if sides.iter().any(|side| matches!(side, Value::Array(_))) {
            for (side, at) in
                sides.iter_mut().zip([args[0], args[2]]).filter(|(side, _)| matches!(side, Value::List(_)))
            {
                *side = Value::Array(self.array_of(side.clone(), at)?);
            }
        }
        let [values, weights] = sides.map(|side| side.arrays());
        if values.len() != weights.len() || values.is_empty() {
            let (given, wanted) = (weights.len(), values.len());
            return error(
                args[2],
                format!("`{name}` needs weights for each of its function's {wanted} results, but has {given}"),
            );
        }
        let mut total = None;
        for (value, weight) in values.into_iter().zip(weights) {
            self.expect_kind(value, Kind::FLOAT, Subject::Noun("a gradient's function"), args[0])?;
            self.agree(value, weight, Subject::Named(name), args[2])?;
            let products = self.ir.apply(Prim::Mul, &[value, weight]);
            let rank = self.ir.rank(products);
            let sum = if rank > 0 { self.ir.reduce(Reducer::Sum, products, Axes::all(rank)) } else { products };
            // Only its derivative is used, which is 1 in any type.
            let sum = self.ir.cast(sum, self.ir.ty(total.unwrap_or(sum)));
            total = Some(total.map_or(sum, |total| self.ir.apply(Prim::Add, &[total, sum])));
        }
        Ok(total.expect("there is a result"))
    }

    pub(super) fn stop_gradient(&mut self, x: &'a Expr) -> Result<Value<'a>> {
        let value = self.expr(x).and_then(|value| self.numeric(value, x))?;
        let constants: Vec<_> = value.arrays().into_iter().map(|id| self.ir.apply(Prim::StopGradient, &[id])).collect();
        Ok(value.with_arrays(constants))
    }
}

/// Refuses what cannot be differentiated, at the innermost expression that made it.
pub(super) fn check(program: &Program, spans: &[(Range<usize>, Span)]) -> Result<()> {
    let (node, message) = match check_gradients(program) {
        Ok(()) => return Ok(()),
        Err(Refusal::Complex { node }) => (node, "a complex value; compute with its real and imaginary parts"),
        Err(Refusal::While { node }) => {
            (node, "this loop, whose turns are not counted; write `for _ in 0..most`, with an `if` round its work")
        }
        Err(Refusal::Break { node }) => (
            node,
            "this loop, which has a `break` or a jump out of an inner loop; put an `if` round the rest of its work instead",
        ),
        Err(Refusal::CountOnDevice { node }) => {
            (node, "this loop, whose count is on the device; count to a host value, with an `if` round its work")
        }
    };
    let span = spans.iter().find(|(nodes, _)| nodes.contains(&node.index())).map_or(Span::call_site(), |it| it.1);
    Err(Error::new(span, format!("a gradient cannot pass {message}, or give it constants through `stop_gradient`")))
}
