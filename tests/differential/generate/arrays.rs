//! Expressions that move or combine elements.

use super::{Generator, at};
use crate::ast::{Expr, Extent, Pick, Role, Type};
use crate::number::{Num, Ty};
use crate::reduce::{COUNTS, ON_FLOATS, ON_MASKS, ON_NUMBERS, POSITIONS};
use crate::tensor::spliced;

const HIGHEST_RANK: usize = 4;

pub(super) fn plain(of: &Type) -> Option<&[Extent]> {
    (!of.shape.contains(&Extent::Unit)).then_some(&of.shape)
}

impl Generator {
    pub(super) fn axis(&mut self, k: usize, rank: usize) -> Expr {
        Expr::int(k as i64 - if self.random.percent(20) { rank as i64 } else { 0 })
    }

    pub(super) fn any_axis(&mut self, of: &Type) -> Option<usize> {
        self.random.pick_any((0..of.shape.len()).filter(|&k| of.shape[k] != Extent::Unit))
    }

    /// `of` with one more axis, and where that is.
    fn widened(&mut self, of: &Type) -> Option<(Type, usize)> {
        let (k, extent) = (self.random.below(of.shape.len() + 1), self.any_extent());
        (of.shape.len() < HIGHEST_RANK).then(|| (of.shaped(&spliced(&of.shape, k, 0, &[extent])), k))
    }

    /// A range that takes `part` from an axis of extent `whole`.
    pub(super) fn range(&mut self, whole: Extent, part: Extent) -> Option<Pick> {
        let bound = |at: i64| (at != 0).then(|| Expr::int(at));
        if let Some(spare) = (0..=4).find(|&spare| part == whole || part.plus(spare) == Some(whole)) {
            self.require(part, 0)?;
            let start = self.random.between(0, spare);
            let counted = spare > 0 && self.random.percent(15);
            let end = if counted { part.plus(start).map(|end| self.length(end)) } else { bound(start - spare) };
            return Some(Pick::Range(bound(start), end));
        }
        let (Extent::Fixed(len @ 1..), Extent::Free { .. }) = (part, whole) else { return None };
        let start = self.random.between(0, 1);
        self.require(whole, start + len)?;
        let [start, end] = if self.random.percent(70) { [start, start + len] } else { [-start - len, -start] };
        Some(Pick::Range(bound(start), bound(end)))
    }

    /// Positions in an axis, nearly always valid.
    pub(super) fn indices(&mut self, extent: Extent, shape: &[Extent], depth: usize) -> Option<Expr> {
        if self.random.percent(90) {
            self.require(extent, 1)?;
        }
        let of = Type::new(self.random.pick(&Ty::INTEGERS), shape);
        if plain(&of).is_some() && self.random.percent(50) {
            let role = Role::Indices(extent);
            return Some(self.parameter(&of, role));
        }
        let any = self.expr(&of.holding(Ty::Usize), depth);
        self.require(extent, 1)?;
        Some(Expr::call("%", [any, self.length(extent)]))
    }

    pub(super) fn position(&mut self, extent: Extent, depth: usize) -> Option<Pick> {
        let counters = self.locals.iter().filter(|local| local.below == Some(extent));
        if let Some(counter) = self.random.pick_any(counters).filter(|_| self.random.percent(85)) {
            // A neighbour is out of range at one end, unless the loop stops short of that.
            let counter = Expr::Name(counter.name.clone());
            let is_moved = self.random.percent(8);
            return Some(Pick::At(if is_moved {
                Expr::call(self.random.word("- - +"), [counter, Expr::int(1)])
            } else {
                counter
            }));
        }
        if extent != Extent::Unit && self.random.percent(20) {
            return self.indices(extent, &[], depth).map(Pick::At);
        }
        let position = self.random.pick(&[0, 0, 1, 2, -1]);
        self.require(extent, position.max(0) + 1).map(|()| at(position))
    }

    pub(super) fn insert_units(&mut self, mut x: Expr, shape: &[Extent]) -> Expr {
        for k in (0..shape.len()).filter(|&k| shape[k] == Extent::Unit) {
            x = self.call("insert_axis", [x, Expr::int(k as i64)]);
        }
        x
    }

    fn permuted(&mut self, x: Expr, axes: &[usize]) -> Expr {
        match axes {
            _ if axes.is_sorted() => x,
            [1, 0] => self.call("t", [x]),
            _ => self.call("permute", [x, Expr::List(axes.iter().map(|&k| Expr::int(k as i64)).collect())]),
        }
    }

    /// Slices, indexes, reduces and transposes `x` until it has `shape`.
    pub(super) fn adapt(&mut self, mut x: Expr, of: &Type, shape: &[Extent]) -> Option<Expr> {
        if of.shape == shape && (self.only_elementwise || self.random.percent(75)) {
            return Some(x);
        }
        if self.only_elementwise {
            return None;
        }
        let rank = of.shape.len();
        let mut picks: Vec<Option<Pick>> = vec![None; rank];
        let mut sources = Vec::new();
        for &extent in shape.iter().filter(|extent| **extent != Extent::Unit) {
            let mut unused = self.random.permutation(rank).into_iter().filter(|&k| picks[k].is_none());
            let (k, pick) = unused.find_map(|k| Some((k, self.range(of.shape[k], extent)?)))?;
            picks[k] = Some(pick);
            sources.push(k);
        }
        let mut reduced = Vec::new();
        for k in (0..rank).filter(|k| !sources.contains(k)) {
            picks[k] = if self.random.percent(50) { self.position(of.shape[k], 0) } else { None };
            reduced.extend(picks[k].is_none().then_some(k));
        }
        let picks: Vec<Pick> = picks.into_iter().map(|pick| pick.unwrap_or(Pick::ALL)).collect();
        let place = |k: usize| picks[..k].iter().filter(|pick| matches!(pick, Pick::Range(..))).count();
        if picks.iter().any(|pick| !matches!(pick, Pick::Range(None, None))) {
            x = x.index(picks.clone());
        }
        let op = self.random.word(if of.ty == Ty::Bool { "any all" } else { "sum sum sum max min" });
        if sources.is_empty() && !reduced.is_empty() {
            x = self.call(op, [x]);
        } else {
            x = reduced.iter().rfold(x, |x, &k| self.call(&format!("{op}_axis"), [x, Expr::int(place(k) as i64)]));
        }
        let axes: Vec<usize> = sources.iter().map(|k| sources.iter().filter(|other| *other < k).count()).collect();
        x = self.permuted(x, &axes);
        if !axes.is_empty() && self.random.percent(20) {
            let k = self.random.below(axes.len());
            x = self.shuffled(x, k, axes.len());
        }
        Some(self.insert_units(x, shape))
    }

    pub(super) fn shuffled(&mut self, x: Expr, k: usize, rank: usize) -> Expr {
        let axis = self.axis(k, rank);
        let shift = match self.random.below(6) {
            0..3 => return self.call("flip", [x, axis]),
            3 => {
                let role = self.random.pick(&[Role::Host, Role::Input]);
                self.parameter(&Type::new(Ty::I32, &[]), role)
            }
            _ => Expr::int(self.random.pick(&[1, -1, 2, -5])),
        };
        self.call("roll_axis", [x, axis, shift])
    }

    pub(super) fn reduction(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let (op, from, to) = match (of.ty, self.random.below(10)) {
            (Ty::Bool, _) => (self.random.word(ON_MASKS), Ty::Bool, Ty::Bool),
            (_, 0) => (self.random.word(COUNTS), Ty::Bool, Ty::Usize),
            (_, 1) => (self.random.word(POSITIONS), self.any_number(), Ty::Usize),
            (ty, 2..5) if ty.is_float() => (self.random.word(ON_FLOATS), ty, ty),
            (ty, _) => (self.random.word(ON_NUMBERS), ty, ty),
        };
        let (mut operand, mut k) = self.widened(&of.holding(from))?;
        let mut suffix = "_axis";
        if let Some(unit) = of.shape.iter().position(|extent| *extent == Extent::Unit) {
            (operand.shape, k, suffix) = (spliced(&of.shape, unit, 1, &[self.any_extent()]), unit, "_keepdim");
        } else if of.shape.is_empty() && self.random.percent(90) {
            operand.shape.extend((0..self.random.pick(&[0, 0, 0, 1, 1, 2])).map(|_| self.any_extent()));
            suffix = "";
        }
        let mut axes = vec![k];
        if suffix == "_axis"
            && self.random.percent(30)
            && let Some((wider, second)) = self.widened(&operand)
        {
            (operand, axes) = (wider, vec![k + usize::from(second <= k), second]);
        }
        let mut args = vec![self.expr(&operand, depth)];
        let mut axes: Vec<_> = axes.into_iter().map(|k| self.axis(k, operand.shape.len())).collect();
        args.extend((!suffix.is_empty()).then(|| if axes.len() == 1 { axes.remove(0) } else { Expr::List(axes) }));
        let result = self.call(&format!("{op}{suffix}"), args);
        Some(self.convert(result, to, of.ty))
    }

    /// An array combined with a reduction of itself, as in a softmax.
    pub(super) fn normalisation(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let k = self.any_axis(of).filter(|_| of.ty != Ty::Bool)?;
        let (x, whole) = (self.expr(of, depth.min(1)), self.random.percent(35));
        let [first, second] = [self.random.word("max max min sum"), self.random.word("* - +")];
        let against = |op, x: Expr, reducer: &str| {
            let axis = (!whole).then(|| Expr::int(k as i64));
            let name = if whole { reducer.into() } else { format!("{reducer}_keepdim") };
            Expr::call(op, [x.clone(), Expr::Method(name, [x].into_iter().chain(axis).collect())])
        };
        let shifted = against("-", x, first);
        Some(match self.random.below(3) {
            0 if of.ty.is_float() => against("/", Expr::call("exp", [shifted]), "sum"),
            1 => against(second, shifted, "sum"),
            _ => shifted,
        })
    }

    pub(super) fn linear_algebra(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let inner = self.any_extent();
        let (op, shapes) = match (plain(of).filter(|_| of.ty != Ty::Bool)?, self.random.below(3)) {
            ([], 0) => ("trace", vec![vec![inner, inner]]),
            ([], _) => ("dot", vec![vec![inner], vec![inner]]),
            (&[len], 0) => ("diag", vec![vec![len, len]]),
            (&[len], 1) => ("dot", vec![vec![len, inner], vec![inner]]),
            (&[len], _) => ("dot", vec![vec![inner], vec![inner, len]]),
            (&[rows, columns], _) => ("outer", vec![vec![rows], vec![columns]]),
            _ => return None,
        };
        let args: Vec<Expr> = shapes.iter().map(|shape| self.expr(&of.shaped(shape), depth)).collect();
        Some(self.call(op, args))
    }

    /// Weights for all pairs of two matrices' rows, applied to a third, as in attention.
    pub(super) fn pairwise(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let &[rows, columns] = plain(of).filter(|_| of.ty != Ty::Bool)? else { return None };
        let (others, inner) = (self.any_extent(), self.any_extent());
        let [a, b, c] = [[rows, inner], [others, inner], [others, columns]]
            .map(|shape| self.expr(&of.shaped(&shape), depth.min(1)));
        let along = |name: &str, x: Expr, axis: i64| Expr::Method(name.into(), vec![x, Expr::int(axis)]);
        let scores = along("sum_axis", Expr::call(self.random.word("* -"), [along("insert_axis", a, 1), b]), 2);
        let axis = self.random.pick(&[1, 1, 1, 0]);
        let weights = if self.random.percent(50) {
            Expr::call("-", [scores.clone(), along("sum_keepdim", scores, axis)])
        } else {
            scores
        };
        Some(along("sum_axis", Expr::call("*", [along("insert_axis", weights, 2), c]), 1))
    }

    /// A slice whose start the kernel computes, written as a gather.
    pub(super) fn window(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let (&extent, spare) = (plain(of)?.first()?, self.random.between(0, 3));
        let table = self.expr(&of.shaped(&spliced(&of.shape, 0, 1, &[extent.plus(spare)?])), depth);
        let choices = Expr::int(spare + self.random.pick(&[1, 1, 1, 1, 1, 2]));
        let start = Expr::call("%", [self.expr(&Type::new(Ty::Usize, &[]), 0), choices]);
        Some(table.index(vec![Pick::At(Expr::call("+", [Expr::call("arange", [self.length(extent)]), start]))]))
    }

    pub(super) fn rearrangement(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let (rank, k) = (of.shape.len(), self.random.pick_any(0..of.shape.len())?);
        let (name, from, rest) = match (of.shape[k], self.random.below(5)) {
            (_, 0 | 1) if rank > 1 => {
                let axes = self.random.permutation(rank);
                let mut from = of.clone();
                axes.iter().zip(&of.shape).for_each(|(&k, &extent)| from.shape[k] = extent);
                let x = self.expr(&from, depth);
                return Some(self.permuted(x, &axes));
            }
            (Extent::Unit, _) => ("insert_axis", of.shaped(&spliced(&of.shape, k, 1, &[])), vec![self.axis(k, rank)]),
            (Extent::Free { id, plus, step: step @ 2.. }, _) => {
                let from = of.shaped(&spliced(&of.shape, k, 1, &[Extent::Free { id, plus, step: 1 }]));
                ("step_axis", from, vec![self.axis(k, rank), Expr::int(step)])
            }
            (Extent::Fixed(len), 3) => {
                let from = of.shaped(&spliced(&of.shape, k, 1, &[Extent::Fixed(3 * len - 1)]));
                ("step_axis", from, vec![self.axis(k, rank), Expr::int(3)])
            }
            (_, 2) => ("broadcast_to", self.narrowed(of), vec![self.shape(of)?]),
            _ => {
                let x = self.expr(of, depth);
                return Some(self.shuffled(x, k, rank));
            }
        };
        let args = [vec![self.expr(&from, depth)], rest].concat();
        Some(self.call(name, args))
    }

    /// A slice or an element of a computed value.
    pub(super) fn selection(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let from = match self.any_axis(of) {
            Some(k) if self.random.percent(60) => {
                of.shaped(&spliced(&of.shape, k, 1, &[of.shape[k].plus(self.random.between(1, 2))?]))
            }
            _ => self.widened(of)?.0,
        };
        let x = self.expr(&from, depth);
        self.adapt(x, &from, &of.shape)
    }

    pub(super) fn gather(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let (outer, inner) = of.shape.split_at(self.random.pick_any(1..=plain(of)?.len())?);
        let extent = self.any_extent();
        let table = self.expr(&of.shaped(&[&[extent], inner].concat()), depth);
        if self.random.percent(75) {
            return Some(table.index(vec![Pick::At(self.indices(extent, outer, depth)?)]));
        }
        // Only the choice keeps these indices from faulting.
        let indices = self.expr(&Type::new(Ty::Usize, outer), depth.min(1));
        let valid = Expr::call("<", [indices.clone(), self.length(extent)]);
        let parts = [valid, table.index(vec![Pick::At(indices)]), self.literal(of.ty)];
        inner.is_empty().then(|| Expr::If(Box::new(parts)))
    }

    pub(super) fn running_sum(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let &[rows] = plain(of).filter(|_| of.ty != Ty::Bool)? else { return None };
        if self.random.percent(55) {
            let x = self.expr(of, depth);
            return Some(self.call("cumsum", [x]));
        }
        let (offsets, extent) = (Type::new(self.random.pick(&Ty::INTEGERS), &[rows.plus(1)?]), self.any_extent());
        let (values, given) =
            (self.expr(&of.shaped(&[extent]), depth), self.parameter(&offsets, Role::Offsets(extent)));
        // Offsets that are computed go through scratch memory.
        let offsets = if self.random.percent(40) { self.convert(given, offsets.ty, Ty::I64) } else { given };
        Some(self.call("segment_sum", [values, offsets]))
    }

    /// A list of scalars. Only what it meets makes it a vector.
    pub(super) fn vector(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let [Extent::Fixed(len @ 1..)] = of.shape[..] else { return None };
        let list = Expr::List((0..len).map(|_| self.expr(&of.shaped(&[]), depth)).collect());
        let both = [list.clone(), Expr::call("stack", [list, Expr::int(0)])];
        Some(Expr::Alike(Box::new(both.map(|vector| Expr::call("flip", [vector, Expr::int(0)])))))
    }

    fn shape(&mut self, of: &Type) -> Option<Expr> {
        let alike = self.variables().into_iter().filter(|variable| variable.of.shape == of.shape);
        let extents = plain(of).filter(|extents| !extents.is_empty())?;
        Some(match self.random.pick_any(alike).filter(|_| self.random.percent(50)) {
            Some(variable) => Expr::Method("shape".into(), vec![Expr::Name(variable.name)]),
            None => Expr::List(extents.iter().map(|&extent| self.length(extent)).collect()),
        })
    }

    pub(super) fn source(&mut self, of: &Type, depth: usize) -> Option<Expr> {
        let counted = match (plain(of)?, self.random.below(5)) {
            (&[extent], 0..3) => Expr::call("arange", [self.length(extent)]),
            ([], 0..3) => {
                let extent = self.any_extent();
                Expr::call("+", [self.length(extent), Expr::Literal(Ty::Usize, Num::Int(1))])
            }
            ([_, _, ..], 0) => {
                let zeros = Expr::call("zeros", [self.shape(of)?]).cast(Ty::I32);
                return Some(self.convert(zeros, Ty::I32, of.ty));
            }
            (_, 3) => return Some(Expr::call("zeros_like", [self.expr(of, 0)])),
            _ => return Some(Expr::call("full", [self.shape(of)?, self.expr(&of.shaped(&[]), depth)])),
        };
        Some(self.convert(counted, Ty::Usize, of.ty))
    }
}
