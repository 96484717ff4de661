//! Running sums that never fall at a term that is not negative, and do not move at a zero.
//!
//! A result is the last result of the chunk before plus the chunk's own running sum. Rounding is monotone, so the
//! results keep the order of those running sums. The runs of `f32` within a chunk are joined in the same way.

use super::fold::fold;
use super::sum::Sum;
use crate::lanes::map;
use crate::number::{Number, Value, is_nan};
use crate::simd::versioned;
use std::mem::MaybeUninit;

/// The terms in a run. Runs do not wait for each other, so a processor overlaps them.
const RUN: usize = 16;

/// The sum of the chunks before this one.
#[derive(Clone, Copy, Default)]
pub struct Carry<V: Number> {
    /// The last result of the chunk before.
    last: V::Wide,
    /// The exact error of the addition that gave `last`, if `V::COMPENSATED`. So `last + lost` rounds to `last`.
    lost: V::Wide,
}

impl<V: Number> Carry<V> {
    /// What to add to `last` where the chunk's own running sum is `own`.
    #[inline(always)]
    fn corrected(self, own: V::Wide) -> V::Wide {
        if V::COMPENSATED { Number::add(self.lost, own) } else { own }
    }

    /// The result where the chunk's own running sum is `own`.
    #[inline(always)]
    fn plus(self, own: V::Wide) -> V::Wide {
        Number::add(self.last, self.corrected(own))
    }

    /// Moves past a chunk whose own running sum ends at `own`.
    #[inline(always)]
    pub fn pass(&mut self, own: Sum<V>) {
        // Unlike `Sum`, this is Kahan's summation: the error goes into the next addition, so `last` is a result.
        let mut sum = Sum::<V> { rounded: self.last, lost: Default::default() };
        sum.add(self.corrected(own.total()));
        // An infinity leaves NaN in `lost`.
        *self = Carry { last: sum.rounded, lost: if is_nan(sum.lost) { Default::default() } else { sum.lost } };
    }
}

/// The compiled loops of running sums. `start` is the sum of the chunks before, and `own` that of this one so far.
pub trait Scan: Sized {
    /// Writes the running sums of `xs`, and adds `xs` to `own`. The lengths must be equal.
    fn scan_block(start: Carry<Self>, own: &mut Sum<Self>, xs: &[Self], out: &mut [MaybeUninit<Self>])
    where
        Self: Number;

    /// Leaves the same bits in `own` as [`Scan::scan_block`].
    fn skip_block(own: &mut Sum<Self>, xs: &[Self])
    where
        Self: Number;
}

/// Takes one run, and shows `visit` each of its running sums. Both passes add here, so that they agree.
#[inline(always)]
fn take_run<V: Number>(own: &mut Sum<V>, run: &[V], mut visit: impl FnMut(usize, V::Wide)) {
    if V::COMPENSATED {
        // An addition loses no more than its term, and so does keeping that loss. So this total cannot fall either.
        for (k, &x) in run.iter().enumerate() {
            own.add(V::cast(x));
            visit(k, own.total());
        }
    } else {
        let mut sum = V::Wide::default();
        for (k, &x) in run.iter().enumerate() {
            sum = if k == 0 { V::cast(x) } else { Number::add(sum, V::cast(x)) };
            visit(k, Number::add(own.rounded, sum));
        }
        own.add(sum);
    }
}

#[inline(always)]
fn scan_run<V: Number>(start: Carry<V>, own: &mut Sum<V>, run: &[V], out: &mut [MaybeUninit<V>]) {
    take_run(
        own,
        run,
        #[inline(always)]
        |k, sum| _ = out[k].write(Value::cast(start.plus(sum))),
    );
}

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Scan for $type {
            versioned!(
                fn scan_block(start: Carry<$type>, own: &mut Sum<$type>, xs: &[$type], out: &mut [MaybeUninit<$type>])
                = |_| {
                    assert!(xs.len() == out.len(), "blocks differ in length");
                    let ((runs, rest), (outs, out_rest)) = (xs.as_chunks::<RUN>(), out.as_chunks_mut::<RUN>());
                    for (run, out) in runs.iter().zip(outs) {
                        scan_run(start, own, run, out);
                    }
                    scan_run(start, own, rest, out_rest);
                }
            );

            #[inline(never)]
            fn skip_block(own: &mut Sum<Self>, xs: &[Self]) {
                let (runs, rest) = xs.as_chunks::<RUN>();
                for run in runs {
                    take_run(own, run, |_, _| {});
                }
                take_run(own, rest, |_, _| {});
            }
        }
    )*};
}
floats!(f32, f64);

// Integers give the same sum in any order.
macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Scan for $type {
            #[inline(never)]
            fn scan_block(start: Carry<Self>, own: &mut Sum<Self>, xs: &[Self], out: &mut [MaybeUninit<Self>]) {
                let mut sum = start.plus(own.rounded);
                map(xs, out, |x| {
                    sum = sum.wrapping_add(x);
                    sum
                });
                own.rounded = sum.wrapping_sub(start.last);
            }

            versioned!(fn skip_block(own: &mut Sum<$type>, xs: &[$type]) = |_| own.add(fold::<Sum<$type>>(xs)));
        }
    )*};
}
integers!(i8, i16, i32, i64, u8, u16, u32, u64, usize);
