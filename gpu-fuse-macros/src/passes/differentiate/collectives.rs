//! The derivatives of scans, segment sums, sorts, matrix products and scatters.

use super::Rewriter;
use super::adjoints::Adjoint;
use crate::array_ir::{Axes, Collective, Graph, NodeId, Op, Pick, Selection, Window};
use crate::ops::{Prim, Reducer};
use crate::types::Ty;

impl Rewriter<'_> {
    pub(super) fn reverse_collective(&mut self, id: NodeId, collective: Collective) {
        let (adjoint, output) = (self.total(id).expect("it has terms"), self.copy_of(id));
        match collective {
            Collective::Scan { reducer: Reducer::Sum, values, axis } => {
                let sums = self.sums_from(adjoint.value, axis);
                self.add(values, adjoint.with(sums));
            }
            Collective::Scan { reducer: Reducer::Prod, values, axis } => {
                let value = self.reverse_running_product(&adjoint, self.copy_of(values), output, axis);
                self.add(values, adjoint.with(value));
            }
            Collective::Scan { values, axis, .. } => {
                let mut axes: Vec<_> = (0..self.ir.rank(output)).collect();
                axes.swap(axis, self.ir.rank(output) - 1);
                let [g, x, y] = [adjoint.value, self.copy_of(values), output].map(|it| self.ir.permute(it, &axes));
                let shares = self.reverse_running_extreme(g, x, y);
                let value = self.ir.permute(shares, &axes);
                self.add(values, adjoint.with(value).with_gaps());
            }
            Collective::SegmentSum { values, offsets } => {
                let value = self.of_own_segment(adjoint.value, self.copy_of(offsets), self.shape_of(values));
                self.add(values, adjoint.with(value).with_gaps());
            }
            Collective::Sort { values, .. } => {
                let places = self.ir.sort(self.copy_of(values), self.ir.rank(output) - 1, true);
                let (zeros, part) = (self.zeros(values), self.along_last_axis(places));
                let value = self.ir.scatter(zeros, &part, adjoint.value, None);
                self.add(values, adjoint.with(value));
            }
            Collective::Reshape { values } => {
                let value = self.reshaped(adjoint.value, self.shape_of(values));
                self.add(values, adjoint.with(value));
            }
            Collective::Product { a, b } => self.reverse_product(&adjoint, a, b),
            Collective::Scatter { old, values, reducer, .. } => {
                self.reverse_scatter(id, &adjoint, [old, values], reducer)
            }
            Collective::Search { .. } => unreachable!("it gives integers"),
        }
    }

    fn reshaped(&mut self, values: NodeId, shape: Vec<NodeId>) -> NodeId {
        if self.ir.shape(values) == shape {
            return values;
        }
        self.ir.node(Op::Collective(Collective::Reshape { values }), self.ir.ty(values), shape)
    }

    /// `value` where `condition` holds, and otherwise zero.
    fn masked(&mut self, condition: NodeId, value: NodeId) -> NodeId {
        let zero = self.ir.zero_like(value);
        self.ir.select(condition, value, zero)
    }

    /// The sum of each element and those after it.
    fn sums_from(&mut self, values: NodeId, axis: usize) -> NodeId {
        let backwards = self.ir.flip(values, axis);
        let sums = self.ir.scan(Reducer::Sum, backwards, axis);
        self.ir.flip(sums, axis)
    }

    /// `y` is the running product of `x`. Each element takes the sum of the later `adjoint * y`, divided by itself. For
    /// a zero, the products are made again without it.
    fn reverse_running_product(&mut self, adjoint: &Adjoint, x: NodeId, y: NodeId, axis: usize) -> NodeId {
        let [zero, one] = [0, 1].map(|value| self.ir.integer(value, self.ir.ty(x)));
        let is_zero = self.ir.unchecked(Prim::Eq, &[x, zero]);
        let (terms, divisor) = (self.times(adjoint, y), self.ir.select(is_zero, one, x));
        let sums = self.sums_from(terms, axis);
        let quotients = self.ir.unchecked(Prim::Div, &[sums, divisor]);
        let mut result = self.ir.select(is_zero, zero, quotients);

        let zeros = self.ir.cast(is_zero, Ty::Usize);
        let zeros_so_far = self.ir.scan(Reducer::Sum, zeros, axis);
        // Past the first zero, only a second derivative is not zero.
        for number in 1..=if self.request.is_nested { 2 } else { 1 } {
            let number = self.ir.integer(number, Ty::Usize);
            let is_after = self.ir.unchecked(Prim::Eq, &[zeros_so_far, number]);
            let is_left_out = self.ir.unchecked(Prim::And, &[is_zero, is_after]);
            let factors = self.ir.select(is_left_out, one, x);
            let products = self.ir.scan(Reducer::Prod, factors, axis);
            let terms = self.times(adjoint, products);
            let sums = self.sums_from(terms, axis);
            result = self.ir.select(is_left_out, sums, result);
        }
        result
    }

    /// `y` is the running minimum or maximum of `x` along the last axis. It is level over *runs*. Each element of a run
    /// shares its adjoint `g` among the *peaks* up to it: the elements that equal the run's level.
    fn reverse_running_extreme(&mut self, g: NodeId, x: NodeId, y: NodeId) -> NodeId {
        let (shape, last) = (self.ir.shape(x), self.ir.rank(x) - 1);
        let (positions, before) = (self.positions(&shape, last), self.ir.roll(y, last, Graph::ONE));
        let [is_peak, begins] = [(Prim::Eq, x), (Prim::Ne, before)].map(|(prim, it)| self.ir.unchecked(prim, &[it, y]));
        let starts = self.masked(begins, positions);
        let starts = self.ir.scan(Reducer::Max, starts, last);
        let start = self.along_last_axis(starts);
        // The sum of the values before each one in its run.
        let earlier_in_run = |this: &mut Self, values: NodeId| {
            let sums = this.ir.scan(Reducer::Sum, values, last);
            let earlier = this.ir.unchecked(Prim::Sub, &[sums, values]);
            let before_run = this.ir.read(earlier, &start);
            this.ir.unchecked(Prim::Sub, &[earlier, before_run])
        };
        let peaks = self.ir.cast(is_peak, Ty::Usize);
        let earlier_peaks = earlier_in_run(self, peaks);
        let peaks = self.ir.unchecked(Prim::Add, &[earlier_peaks, peaks]);
        let peaks = self.ir.unchecked(Prim::Max, &[peaks, Graph::ONE]);
        let peaks = self.ir.cast(peaks, self.ir.ty(g));
        let (shares, zero) = (self.ir.unchecked(Prim::Div, &[g, peaks]), self.ir.zero_like(g));

        let zeros = self.ir.broadcast(zero, &shape);
        let of_runs = self.ir.scatter(zeros, &start, shares, Some(Reducer::Sum));
        let (of_run, missed) = (self.ir.read(of_runs, &start), earlier_in_run(self, shares));
        let received = self.ir.unchecked(Prim::Sub, &[of_run, missed]);
        self.masked(is_peak, received)
    }

    /// The elements of each row that `places` name.
    fn along_last_axis(&self, places: NodeId) -> Selection {
        let rows = (0..self.ir.rank(places) - 1).map(Pick::whole);
        let picks = rows.chain([Pick::At { index: places, in_range: Graph::TRUE }]).collect();
        Window { shape: self.ir.shape(places), picks }.into()
    }

    /// For each of the values, which have `shape`, what `sums` has for its segment, or zero if it is in none.
    fn of_own_segment(&mut self, sums: NodeId, offsets: NodeId, shape: Vec<NodeId>) -> NodeId {
        let (offsets, positions) = (self.ir.cast(offsets, Ty::Usize), self.ir.arange(shape[0]));
        let next = self.ir.unchecked(Prim::Add, &[positions, Graph::ONE]);
        let begun = self.ir.search(offsets, next);
        let index = self.ir.unchecked(Prim::Sub, &[begun, Graph::ONE]);
        let in_range = self.ir.unchecked(Prim::Lt, &[index, self.ir.shape(sums)[0]]);
        let own = self.ir.view(sums, shape, vec![Pick::At { index, in_range }]);
        self.masked(in_range, own)
    }

    fn reverse_product(&mut self, adjoint: &Adjoint, a: NodeId, b: NodeId) {
        let (g, rank) = (adjoint.value, self.ir.rank(adjoint.value));
        for (own, other, is_left) in [(a, b, true), (b, a, false)] {
            if !self.activity.has(own) {
                continue;
            }
            let mut factor = self.copy_of(other);
            // A NaN in a row or a column of which no result is used must not spread.
            if adjoint.has_gaps {
                let (axis, zero) = (rank - 1 - usize::from(is_left), self.ir.zero_like(g));
                let is_used = self.ir.unchecked(Prim::Ne, &[g, zero]);
                let is_used = self.ir.reduce(Reducer::Max, is_used, Axes::only(axis));
                let is_used = self.ir.insert_axis(is_used, axis);
                let is_finite = self.ir.unchecked(Prim::IsFinite, &[factor]);
                let is_kept = self.ir.unchecked(Prim::Or, &[is_used, is_finite]);
                factor = self.masked(is_kept, factor);
            }
            let factor = self.ir.transposed(factor);
            let (a, b) = if is_left { (g, factor) } else { (factor, g) };
            let value = self.ir.node(Op::Collective(Collective::Product { a, b }), self.ir.ty(g), self.shape_of(own));
            self.add(own, adjoint.with(value));
        }
    }

    fn reverse_scatter(&mut self, id: NodeId, adjoint: &Adjoint, [old, values]: [NodeId; 2], reducer: Option<Reducer>) {
        let Op::Collective(Collective::Scatter { targets, whole, .. }) = self.operation(id) else {
            unreachable!("it is one")
        };
        let (g, shape, window) = (adjoint.value, self.shape_of(old), self.shape_of(values));
        let (part, in_range) = self.targeted(targets, whole, &shape, &window);
        let scatter = |this: &mut Self, old: NodeId, values: NodeId, reducer| {
            let scatter = Collective::Scatter { old, values, targets, whole, reducer, rounds: false };
            this.ir.node(Op::Collective(scatter), this.ir.ty(old), shape.clone())
        };
        // What the old array gets, what each element has for its values, and which values get that.
        let (kept, offered, is_given) = match reducer {
            Some(Reducer::Sum) => (adjoint.clone(), g, in_range),
            None => {
                let (zeros, numbers) = (self.zeros(values), self.ir.node(Op::Position, Ty::Usize, window));
                let none = self.ir.broadcast(Graph::ZERO, &shape);
                let winners = scatter(self, none, numbers, None);
                let winners = self.ir.read(winners, &part);
                let is_last = self.ir.unchecked(Prim::Eq, &[winners, numbers]);
                let kept = scatter(self, g, zeros, None);
                (adjoint.with(kept).with_gaps(), g, self.ir.unchecked(Prim::And, &[is_last, in_range]))
            }
            Some(_) => {
                let (output, ty) = (self.copy_of(id), self.ir.ty(g));
                let met = self.ir.read(output, &part);
                let wins = [(old, output), (values, met)].map(|(own, best)| [self.copy_of(own), best]);
                let [stays, wins] = wins.map(|pair| self.ir.unchecked(Prim::Eq, &pair));
                let [before, arrivals] = [stays, wins].map(|it| self.ir.cast(it, ty));
                let ties = scatter(self, before, arrivals, Some(Reducer::Sum));
                let shares = self.ir.unchecked(Prim::Div, &[g, ties]);
                let kept = self.masked(stays, shares);
                (adjoint.with(kept).with_gaps(), shares, self.ir.unchecked(Prim::And, &[wins, in_range]))
            }
        };
        let offered = self.ir.read(offered, &part);
        let given = self.masked(is_given, offered);
        self.add(values, Adjoint { has_gaps: kept.has_gaps, ..adjoint.with(given) });
        self.add(old, kept);
    }

    /// The part of an array of `shape` that a scatter's values, which have `window`, go to. Also says which go anywhere.
    fn targeted(&mut self, targets: NodeId, whole: usize, shape: &[NodeId], window: &[NodeId]) -> (Selection, NodeId) {
        let (leading, rows) = (window.len() - whole, &shape[..shape.len() - whole]);
        let targets = self.ir.cast(targets, Ty::Usize);
        let mut rest = self.reshaped(targets, window[..leading].to_vec());
        let count = rows.iter().fold(Graph::ONE, |count, &extent| self.ir.calculate(Prim::Mul, count, extent));
        let in_range = self.ir.unchecked(Prim::Lt, &[rest, count]);
        let spread = |this: &mut Self, id| this.ir.view(id, window.to_vec(), (0..leading).map(Pick::whole).collect());
        let (in_range, mut picks) = (spread(self, in_range), Vec::from_iter((leading..window.len()).map(Pick::whole)));
        for (axis, &extent) in rows.iter().enumerate().rev() {
            let index = if axis == 0 { rest } else { self.ir.unchecked(Prim::Rem, &[rest, extent]) };
            picks.insert(0, Pick::At { index: spread(self, index), in_range });
            rest = self.ir.unchecked(Prim::Div, &[rest, extent]);
        }
        (Window { shape: window.to_vec(), picks }.into(), in_range)
    }
}
