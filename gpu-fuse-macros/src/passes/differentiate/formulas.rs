//! The derivatives of elementwise operations and of reductions, by the formulas in their tables.

use super::Rewriter;
use super::adjoints::Adjoint;
use crate::array_ir::{Axes, Graph, NodeId, Op, Pick};
use crate::formula::Formula;
use crate::ops::{Literal, Prim, Reducer};
use crate::types::Ty;

/// What the words of a formula stand for. All are new nodes.
struct Meaning {
    operands: Vec<NodeId>,
    output: NodeId,
    /// Those of a reduction.
    reduced: Option<(Reducer, Axes)>,
}

impl Rewriter<'_> {
    pub(super) fn reverse_by_formulas(&mut self, id: NodeId) {
        let (mut adjoint, mut output) = (self.total(id).expect("it has terms"), self.copy_of(id));
        let (partials, reduced) = match self.old.graph[id].op {
            Op::Map(operation, _) => (operation.partials(), None),
            Op::Reduce { reducer, source, axes } => {
                [adjoint.value, output] = [adjoint.value, output].map(|it| self.spread(it, self.copy_of(source), axes));
                (vec![reducer.partial()], Some((reducer, axes)))
            }
            Op::Literal(_) | Op::Unit | Op::Input(_) | Op::Extent { .. } | Op::State(_) | Op::Counter { .. } => return,
            Op::Position | Op::Blank | Op::View { .. } | Op::Update { .. } | Op::Collective(_) => return,
        };
        let operands = self.old.graph.operands(id);
        let meaning = Meaning { operands: operands.iter().map(|&it| self.copy_of(it)).collect(), output, reduced };
        for (position, (&operand, partial)) in operands.iter().zip(&partials).enumerate() {
            if !self.activity.has(operand) {
                continue;
            }
            let term = match self.old.graph[id].op.as_apply(Prim::Scale) {
                Some(_) if position == 1 => Some(self.through_scale(&adjoint, meaning.operands[0])),
                Some(_) | None => self.chain(&adjoint, partial, &meaning),
            };
            term.into_iter().for_each(|term| self.add(operand, term));
        }
    }

    /// The result of a reduction of `source` over `axes`, at each element that went into it.
    fn spread(&mut self, result: NodeId, source: NodeId, axes: Axes) -> NodeId {
        let shape = self.ir.shape(source);
        let picks = Axes::all(shape.len()).without(axes).iter().map(Pick::whole).collect();
        self.ir.view(result, shape, picks)
    }

    /// `adjoint` times `partial`, unless that is zero. A choice in the formula becomes one between products.
    fn chain(&mut self, adjoint: &Adjoint, partial: &Formula, meaning: &Meaning) -> Option<Adjoint> {
        let Formula::Choice(choice) = partial else {
            let factor = (!partial.is_zero()).then(|| self.evaluate(partial, self.ir.ty(meaning.output), meaning))?;
            return Some(adjoint.with(self.times(adjoint, factor)));
        };
        let [condition, a, b] = &**choice;
        let condition = self.evaluate(condition, Ty::Bool, meaning);
        if let Some(holds) = self.ir.graph().as_integer(condition) {
            return self.chain(adjoint, if holds != 0 { a } else { b }, meaning);
        }
        if self.ir.rank(condition) == 0 && (a.is_zero() || b.is_zero()) {
            let mut within = adjoint.clone();
            within.sides.push((condition, b.is_zero()));
            return self.chain(&within, if b.is_zero() { a } else { b }, meaning);
        }
        let sides = [a, b].map(|side| self.chain(adjoint, side, meaning));
        let sides = sides.map(|side| side.map(|side| self.with_sides_applied(side, adjoint.sides.len())));
        let has_gaps = sides.iter().any(|side| side.as_ref().is_none_or(|side| side.has_gaps));
        let [a, b] = sides.map(|side| side.map_or_else(|| self.ir.zero_like(adjoint.value), |side| side.value));
        Some(Adjoint { has_gaps, ..adjoint.with(self.ir.select(condition, a, b)) })
    }

    /// The value of `adjoint` times `factor`, which is a scalar or has its shape. The literals of both become one.
    pub(super) fn times(&mut self, adjoint: &Adjoint, factor: NodeId) -> NodeId {
        let (shape, ty) = (self.ir.shape(adjoint.value), self.ir.ty(adjoint.value));
        let [(a, value), (b, factor)] = [adjoint.value, factor].map(|id| self.as_multiple(id));
        let rest = match (value, factor) {
            (Some(value), Some(factor)) => {
                Some(self.ir.unchecked(if adjoint.has_gaps { Prim::Scale } else { Prim::Mul }, &[value, factor]))
            }
            _ => value.or(factor),
        };
        let number = self.number(a * b, ty);
        let product = match (a * b, rest) {
            (_, None) => number,
            (1.0, Some(rest)) => rest,
            (-1.0, Some(rest)) => self.ir.unchecked(Prim::Neg, &[rest]),
            (_, Some(rest)) => self.ir.unchecked(Prim::Mul, &[number, rest]),
        };
        self.ir.broadcast(product, &shape)
    }

    /// `id` as a number, times some other value if there is one. The number is far from 0 and from overflowing.
    fn as_multiple(&self, id: NodeId) -> (f64, Option<NodeId>) {
        let op = &self.ir.graph()[id].op;
        let modest = |id: NodeId| self.as_float(id).filter(|number| (1e-9..1e9).contains(&number.abs()));
        match (modest(id), op.as_apply(Prim::Neg), op.as_apply(Prim::Mul)) {
            (Some(number), ..) => (number, None),
            (_, Some(&[negated]), _) => {
                let (number, rest) = self.as_multiple(negated);
                (-number, rest)
            }
            (.., Some(&[number, rest])) => modest(number).map_or((1.0, Some(id)), |number| (number, Some(rest))),
            _ => (1.0, Some(id)),
        }
    }

    /// The adjoint of the factor that the earlier adjoint `scale` was multiplied by. The gaps of both stay gaps.
    fn through_scale(&mut self, adjoint: &Adjoint, scale: NodeId) -> Adjoint {
        let mut value = self.ir.unchecked(Prim::Scale, &[scale, adjoint.value]);
        if adjoint.has_gaps {
            let (zero, swapped) = (self.ir.zero_like(scale), self.ir.unchecked(Prim::Scale, &[adjoint.value, scale]));
            let is_gap = self.ir.unchecked(Prim::Eq, &[scale, zero]);
            value = self.ir.select(is_gap, value, swapped);
        }
        adjoint.with(value).with_gaps()
    }

    /// A number that meets no other value has the type `ty`.
    fn evaluate(&mut self, formula: &Formula, ty: Ty, meaning: &Meaning) -> NodeId {
        let (float, first) = (self.ir.ty(meaning.output), meaning.operands[0]);
        let axes = || meaning.reduced.expect("it is a reduction's formula").1;
        match formula {
            Formula::Operand(position) => meaning.operands[*position],
            Formula::Output => meaning.output,
            Formula::Number(number) => self.number(*number, ty),
            Formula::Apply(prim, operands) => {
                let values = self.evaluate_alike(operands, float, meaning);
                self.fold(*prim, &values).unwrap_or_else(|| self.ir.unchecked(*prim, &values))
            }
            Formula::Choice(choice) => {
                let condition = self.evaluate(&choice[0], Ty::Bool, meaning);
                let sides = self.evaluate_alike(&choice[1..], float, meaning);
                self.ir.select(condition, sides[0], sides[1])
            }
            Formula::Float(integer) => {
                let integer = self.evaluate(integer, ty, meaning);
                let literal = self.ir.graph().as_integer(integer).map(|value| self.ir.integer(value, float));
                literal.unwrap_or_else(|| self.ir.cast(integer, float))
            }
            Formula::Over(reducer, terms) => {
                let terms = self.evaluate(terms, ty, meaning);
                let result = self.ir.reduce(*reducer, terms, axes());
                self.spread(result, first, axes())
            }
            Formula::Count => {
                let count = self.ir.count(first, axes());
                self.ir.cast(count, float)
            }
            Formula::IsExtreme => self.is_extreme(meaning),
        }
    }

    /// The operands of one operation, whose numbers take the type of the first that is none.
    fn evaluate_alike(&mut self, formulas: &[Formula], mut ty: Ty, meaning: &Meaning) -> Vec<NodeId> {
        let value = |it: &Formula| (!matches!(it, Formula::Number(_))).then(|| self.evaluate(it, ty, meaning));
        let values: Vec<_> = formulas.iter().map(value).collect();
        ty = values.iter().flatten().next().map_or(ty, |&first| self.ir.ty(first));
        formulas.iter().zip(values).map(|(it, value)| value.unwrap_or_else(|| self.evaluate(it, ty, meaning))).collect()
    }

    fn number(&mut self, number: f64, ty: Ty) -> NodeId {
        if number.fract() == 0.0 && number.abs() < 1e9 {
            return self.ir.integer(number as i128, ty);
        }
        self.ir.literal(Literal::Float(format!("{number:e}")), ty)
    }

    /// The literal that all the elements of `id` are.
    pub(super) fn as_float(&self, id: NodeId) -> Option<f64> {
        let op = &self.ir.graph()[id].op;
        if let Op::View { source, picks } = op {
            return self.as_float(*source).filter(|_| picks.iter().all(|pick| pick.in_range() == Graph::TRUE));
        }
        if let Op::Literal(literal) = op { Some(literal.floats().1) } else { None }
    }

    /// What powers need of literals: an exponent less one must stay a literal, for the power to be expanded.
    fn fold(&mut self, prim: Prim, operands: &[NodeId]) -> Option<NodeId> {
        let &[a, b] = operands else { return None };
        if self.ir.rank(b) > self.ir.rank(a) {
            return None;
        }
        if [Prim::Powi, Prim::Powf].contains(&prim) && self.as_float(b) == Some(1.0) {
            return Some(a);
        }
        let (x, y) = (self.as_float(a)?, self.as_float(b)?);
        (prim == Prim::Eq && y == 0.0).then(|| self.ir.integer((x == 0.0).into(), Ty::Bool)).or_else(|| {
            (prim == Prim::Sub && x.abs() < 1e6 && (2.0 * x).fract() == 0.0).then(|| self.number(x - y, self.ir.ty(a)))
        })
    }

    /// Whether each element equals the minimum or the maximum. Elements that are sums may be computed again in another
    /// order, and so differ in their last bits. The first of those is then found by its position.
    fn is_extreme(&mut self, meaning: &Meaning) -> NodeId {
        let (graph, x, (reducer, axes)) = (self.ir.graph(), meaning.operands[0], meaning.reduced.expect("it reduces"));
        let is_sum = |id: NodeId| {
            let is_extreme = matches!(graph[id].op, Op::Reduce { reducer: Reducer::Min | Reducer::Max, .. });
            matches!(graph[id].op, Op::Reduce { .. } | Op::Collective(_)) && !is_extreme
        };
        let inlined = graph.reachable([x], |id| graph.rank(id) > 0 && !matches!(graph[id].op, Op::Collective(_)));
        let is_unsure = inlined.into_iter().any(|id| graph.rank(id) > 0 && is_sum(id));
        let is_equal = self.ir.unchecked(Prim::Eq, &[x, meaning.output]);
        if !is_unsure {
            return is_equal;
        }
        let first = self.ir.reduce(if reducer == Reducer::Min { Reducer::ArgMin } else { Reducer::ArgMax }, x, axes);
        let (first, shape) = (self.spread(first, x, axes), self.ir.shape(x));
        let positions = self.ir.node(Op::Position, Ty::Usize, axes.iter().map(|axis| shape[axis]).collect());
        let positions = self.ir.view(positions, shape, axes.iter().map(Pick::whole).collect());
        let is_first = self.ir.unchecked(Prim::Eq, &[positions, first]);
        self.ir.unchecked(Prim::Or, &[is_equal, is_first])
    }
}
