//! Tools for fusion by hand with ndarray's `Zip`. Where `threads` is true, they run on rayon's threads.

use crate::check::Answer;
use crate::problem::{Problem, ZIP};
use ndarray::{Array1, NdFloat, s};
use rayon::prelude::*;
use std::ops::Range;

/// The elements in one piece of a reduction or a scan.
pub const CHUNK: usize = 1 << 14;

impl Problem<'_> {
    /// Like [`host_in_place`](Self::host_in_place), once without threads and once with them.
    pub fn zipped<A: Answer>(&mut self, start: impl Fn() -> A, call: impl Fn(bool, &mut A)) {
        for (variant, threads) in [("serial", false), ("rayon", true)] {
            self.host_variant(ZIP, variant, &start, |answer| call(threads, answer));
        }
    }
}

/// Runs the closure on each place of the arrays.
macro_rules! each {
    ($threads:expr, $first:expr $(, $rest:expr)*; $body:expr) => {
        match ndarray::Zip::from($first)$(.and($rest))* {
            zip if $threads => zip.par_for_each($body),
            zip => zip.for_each($body),
        }
    };
}
pub(crate) use each;

/// Reduces by chunks, since ndarray vectorises `sum` and `dot` but not `Zip::fold`.
pub fn reduce<T: NdFloat>(
    threads: bool,
    len: usize,
    part: impl Fn(Range<usize>) -> T + Sync,
    join: fn(T, T) -> T,
) -> T {
    let (chunks, part) = (0..len.div_ceil(CHUNK), |k: usize| part(k * CHUNK..len.min((k + 1) * CHUNK)));
    let whole =
        if threads { chunks.into_par_iter().map(part).reduce_with(join) } else { chunks.map(part).reduce(join) };
    whole.unwrap_or(T::zero())
}

pub fn dot<T: NdFloat>(threads: bool, a: &Array1<T>, b: &Array1<T>) -> T {
    reduce(threads, a.len(), |part| a.slice(s![part.clone()]).dot(&b.slice(s![part])), T::add)
}

pub fn sum<T: NdFloat>(threads: bool, a: &Array1<T>) -> T {
    reduce(threads, a.len(), |part| a.slice(s![part]).sum(), T::add)
}
