//! Sums of terms that are first scaled or shifted, to stay in range or to avoid cancellation.

use super::fold::sums;
use super::order::{Max, Min, block_result};
use super::reducer::{Loops, MAX_CELLS, Reducer, cells};
use super::sum::Sum;
use crate::number::Real;
use crate::simd::Isa;

#[inline(always)]
fn wide<V: Real>(x: V) -> f64 {
    V::cast(x)
}

#[inline(always)]
fn sum<V: Real>(rounded: f64, lost: f64) -> Sum<V> {
    Sum { rounded, lost }
}

const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// The Euclidean norm, free of overflow and underflow wherever the result fits.
#[derive(Clone, Copy)]
pub struct Norm<V: Real> {
    /// Of the elements times `scale`.
    squares: Sum<V>,
    /// The [`Norm::scale_for`] of the largest element.
    scale: f64,
}

impl<V: Real> Norm<V> {
    const SHRINK: f64 = power_of_two(-600);
    const GROW: f64 = power_of_two(600);

    /// A factor after which the square of `magnitude`, and any sum of such squares, fits an `f64`.
    #[inline(always)]
    fn scale_for(magnitude: f64) -> f64 {
        let scale = if magnitude > power_of_two(450) { Self::SHRINK } else { 1.0 };
        let scale = if magnitude < power_of_two(-450) { Self::GROW } else { scale };
        if V::COMPENSATED { scale } else { 1.0 }
    }

    /// Moves to `scale` if that is smaller. Whatever underflows is negligible beside the element that asked for it.
    #[inline(always)]
    fn make_room(&mut self, scale: f64) {
        if V::COMPENSATED {
            let ratio = if scale * self.scale == 1.0 { 0.0 } else { Self::SHRINK };
            let (ratio, scale) = if scale < self.scale { (ratio, scale) } else { (1.0, self.scale) };
            self.squares.scale(ratio);
            self.squares.scale(ratio);
            self.scale = scale;
        }
    }
}

impl<V: Real + Loops<Self> + Loops<Sum<V>> + Loops<Min<V>> + Loops<Max<V>>> Reducer for Norm<V> {
    type In = V;
    type Out = V;
    type Cell = f64;
    const CELLS: usize = if V::COMPENSATED { 3 } else { 1 };

    #[inline(always)]
    fn new() -> Self {
        Self { squares: Sum::new(), scale: Self::scale_for(0.0) }
    }

    #[inline(always)]
    fn merge(&mut self, mut later: Self) {
        self.make_room(later.scale);
        later.make_room(self.scale);
        self.squares.merge(later.squares);
    }

    #[inline(always)]
    fn to_cells(self) -> [f64; MAX_CELLS] {
        cells([self.squares.rounded, self.squares.lost, self.scale])
    }

    #[inline(always)]
    fn from_cells([rounded, lost, scale, ..]: [f64; MAX_CELLS], _: usize) -> Self {
        Self { squares: sum(rounded, lost), scale: if V::COMPENSATED { scale } else { 1.0 } }
    }

    #[inline(always)]
    fn step(&mut self, _: Isa, x: V, _: usize) {
        self.make_room(Self::scale_for(wide(x).abs()));
        let scaled = wide(x) * self.scale;
        self.squares.add(scaled * scaled);
    }

    #[inline(always)]
    fn block(&mut self, _: Isa, xs: &[V], _: &[usize]) {
        let (mut squares, mut scale) = (
            wide(
                sums(
                    xs,
                    V::default(),
                    #[inline(always)]
                    |x| [V::mul(x, x)],
                )[0],
            ),
            1.0,
        );
        if !(wide(V::literal(1e-25, 1e-270))..wide(V::literal(f32::MAX, 1e270))).contains(&squares) {
            let (least, greatest) = (block_result::<Min<V>>(xs), block_result::<Max<V>>(xs));
            scale = Self::scale_for(wide(V::maximum(V::maximum(V::neg(least), greatest), V::default())));
            [squares] = sums(xs, V::default(), |x| [(wide(x) * scale) * (wide(x) * scale)]);
        }
        self.merge(Self { squares: sum(squares, 0.0), scale });
    }

    /// The partial result is the sum of the squares that need no scaling.
    #[inline(always)]
    fn gather(&mut self, partial: &mut V, x: V, _: usize) {
        #[cold]
        fn scaled<R: Reducer>(mut norm: R, x: R::In) -> R {
            norm.push(x, 0);
            norm
        }
        let square = V::mul(x, x);
        if (V::literal(1e-25, 1e-270)..V::literal(1e36, 1e270)).contains(&square) {
            *partial = V::add(*partial, square);
        } else if x != V::default() {
            *self = scaled(*self, x);
        }
    }

    #[inline(always)]
    fn settle(&mut self, partial: V) {
        let gathered = Self { squares: sum(wide(partial), 0.0), scale: 1.0 };
        if partial == V::default() {
            // Merging would rescale the tiny elements, though nothing outweighs them.
        } else if self.squares.rounded == 0.0 {
            *self = gathered;
        } else {
            self.merge(gathered);
        }
    }

    #[inline(always)]
    fn result(self, _: Isa) -> V {
        let root = self.squares.total().sqrt();
        V::from_f64(if V::COMPENSATED && self.scale != 1.0 { root / self.scale } else { root })
    }
}

/// `Σ exp(x - max x)`, in one sweep: NaN if the maximum is not finite, and 0 when empty.
#[derive(Clone, Copy)]
pub struct SumExp<V: Real> {
    /// Of `exp(x - shift)`.
    terms: Sum<V>,
    /// Always finite for finite `max`, and at most 1 below it. Were it `max` itself, a slowly rising sequence would
    /// rescale `terms` at every element, and those roundings would add up.
    shift: V,
    max: V,
    empty: bool,
}

impl<V: Real> SumExp<V> {
    /// Lets `shift` catch up with `x` if it lags too far.
    #[inline(always)]
    fn follow(&mut self, isa: Isa, x: V) {
        if V::sub(x, self.shift) > V::from_u64(1) {
            if !self.empty {
                self.terms.scale(wide(V::exp_of_term(isa, V::sub(self.shift, x))));
            }
            self.shift = x;
        }
    }
}

impl<V: Real + Loops<Self> + Loops<Sum<V>> + Loops<Max<V>>> Reducer for SumExp<V> {
    type In = V;
    type Out = V;
    type Cell = f64;
    const CELLS: usize = 3 + V::COMPENSATED as usize;

    #[inline(always)]
    fn new() -> Self {
        Self { terms: Sum::new(), shift: V::literal(f32::MIN, f64::MIN), max: V::LOWEST, empty: true }
    }

    #[inline]
    fn merge(&mut self, mut later: Self) {
        self.follow(Isa::Baseline, later.shift);
        later.terms.scale(wide(V::exp(V::sub(later.shift, self.shift))));
        self.terms.merge(later.terms);
        self.max = V::maximum(self.max, later.max);
        self.empty &= later.empty;
    }

    #[inline(always)]
    fn to_cells(self) -> [f64; MAX_CELLS] {
        cells([wide(self.shift), wide(self.max), self.terms.rounded, self.terms.lost])
    }

    #[inline(always)]
    fn from_cells([shift, max, rounded, lost, _]: [f64; MAX_CELLS], count: usize) -> Self {
        Self { terms: sum(rounded, lost), shift: V::from_f64(shift), max: V::from_f64(max), empty: count == 0 }
    }

    #[inline(always)]
    fn step(&mut self, isa: Isa, x: V, _: usize) {
        // One exponential serves as either the new term or the factor on the old ones.
        let lead = V::sub(x, self.shift);
        let follows = lead > V::from_u64(1);
        let power = wide(V::exp_of_term(isa, if follows { V::neg(lead) } else { lead }));
        self.terms.scale(if follows { power } else { 1.0 });
        self.terms.add(if follows { 1.0 } else { power });
        self.shift = if follows { x } else { self.shift };
        self.max = V::maximum(self.max, x);
        self.empty = false;
    }

    #[inline(always)]
    fn block(&mut self, isa: Isa, xs: &[V], _: &[usize]) {
        self.max = V::maximum(self.max, block_result::<Max<V>>(xs));
        self.follow(isa, self.max);
        let shift = self.shift;
        let [terms] = sums(
            xs,
            V::LOWEST,
            #[inline(always)]
            |x| [V::exp_of_term(isa, V::sub(x, shift))],
        );
        self.terms.add(wide(terms));
        self.empty &= xs.is_empty();
    }

    #[inline(always)]
    fn result(self, isa: Isa) -> V {
        let total = self.terms.total() * wide(V::exp_of_term(isa, V::sub(self.shift, self.max)));
        let undefined = if self.empty { 0.0 } else { f64::NAN };
        V::from_f64(if V::is_finite(self.max) { total } else { undefined })
    }
}

/// `Σ (x - mean)²`, without cancellation: NaN if an element is not finite, and 0 when empty.
#[derive(Clone, Copy)]
pub struct Deviation<V: Real> {
    count: usize,
    /// A value close to the first elements. Means are kept relative to it, so they are as precise as the spread
    /// requires.
    pivot: f64,
    /// Of `x - pivot`.
    offsets: Sum<V>,
    squares: Sum<V>,
}

impl<V: Real> Deviation<V> {
    /// Relative to the pivot. Lanes share the count, and so the division.
    #[inline(always)]
    fn mean(self) -> f64 {
        self.offsets.total() * (1.0 / self.count.max(1) as f64)
    }

    /// Chan's update, for `count` more elements whose mean lies at `offset` from the pivot.
    #[inline(always)]
    fn add_group(&mut self, count: usize, offset: f64) {
        let (before, added, gap) = (self.count as f64, count as f64, offset - self.mean());
        let term = gap * (gap * (before * added / (before + added)));
        // Offsets overflow only where the squares do too.
        self.squares.add(if term.is_nan() { f64::INFINITY } else { term });
        self.offsets.add(offset * added);
        self.count += count;
    }
}

/// The sums of the offsets from `pivot`, and of their squares.
#[inline(always)]
fn moments<V: Real>(xs: &[V], pivot: V) -> [f64; 2] {
    sums(
        xs,
        pivot,
        #[inline(always)]
        |x| {
            let offset = V::sub(x, pivot);
            [offset, V::mul(offset, offset)]
        },
    )
    .map(wide)
}

/// A guess at the mean of a block that is not empty, which is exact if its elements are equal.
#[inline(always)]
fn central<V: Real>(xs: &[V]) -> V {
    let offset = |eighth: usize| V::sub(xs[xs.len() * eighth / 8], xs[0]);
    let pair = |eighth: usize| V::add(offset(eighth), offset(eighth + 4));
    V::add(xs[0], V::mul(V::add(V::add(offset(4), pair(1)), V::add(pair(2), pair(3))), V::from_f64(0.125)))
}

impl<V: Real + Loops<Self> + Loops<Sum<V>>> Reducer for Deviation<V> {
    type In = V;
    type Out = V;
    type Cell = f64;
    const CELLS: usize = if V::COMPENSATED { 5 } else { 3 };

    #[inline(always)]
    fn new() -> Self {
        Self { count: 0, pivot: 0.0, offsets: Sum::new(), squares: Sum::new() }
    }

    #[inline(always)]
    fn merge(&mut self, later: Self) {
        if self.count == 0 {
            *self = later;
        } else if later.count != 0 {
            self.add_group(later.count, later.pivot - self.pivot + later.mean());
            self.squares.merge(later.squares);
        }
    }

    #[inline(always)]
    fn to_cells(self) -> [f64; MAX_CELLS] {
        [self.pivot, self.offsets.rounded, self.squares.rounded, self.offsets.lost, self.squares.lost]
    }

    #[inline(always)]
    fn from_cells([pivot, offsets, squares, offsets_lost, squares_lost]: [f64; MAX_CELLS], count: usize) -> Self {
        Self { count, pivot, offsets: sum(offsets, offsets_lost), squares: sum(squares, squares_lost) }
    }

    #[inline(always)]
    fn step(&mut self, _: Isa, x: V, _: usize) {
        self.pivot = if self.count == 0 { wide(x) } else { self.pivot };
        self.add_group(1, wide(x) - self.pivot);
        self.squares.rounded = if V::is_finite(x) { self.squares.rounded } else { f64::NAN };
    }

    #[inline(always)]
    fn block(&mut self, _: Isa, xs: &[V], _: &[usize]) {
        if xs.is_empty() {
            return;
        }
        let (guess, count) = (central(xs), xs.len() as f64);
        let (mut pivot, [mut offsets, mut squares]) = (guess, moments(xs, guess));
        let excess = |offsets: f64| offsets * count.recip() * offsets;
        // Taking the excess off loses less than a bit, unless the guess was poor. The value nearest the mean never is.
        if !(squares.is_finite() && 2.0 * excess(offsets) <= squares) {
            pivot = V::from_f64(wide(guess) + offsets / count);
            if !V::is_finite(pivot) {
                // An element is not finite, or they lie so far apart that their squares overflow.
                let squares = if xs.iter().all(|&x| V::is_finite(x)) { f64::INFINITY } else { f64::NAN };
                return self.merge(Self { count: xs.len(), squares: sum(squares, 0.0), ..Self::new() });
            }
            [offsets, squares] = moments(xs, pivot);
        }
        let squares = if squares.is_finite() { (squares - excess(offsets)).max(0.0) } else { squares };
        let (offsets, squares) = (sum(offsets, 0.0), sum(squares, 0.0));
        self.merge(Self { count: xs.len(), pivot: wide(pivot), offsets, squares });
    }

    #[inline(always)]
    fn result(self, _: Isa) -> V {
        self.squares.finish()
    }
}
