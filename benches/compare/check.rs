//! Compares a contender's answer with the reference, which is plain `f64` code.

use crate::common::Outcome;
use crate::real::Real;
use gpu_fuse::Array;
use rayon::prelude::*;

/// The answer is read after the second call, which shows that the first one stored its state.
pub const CHECKED_CALLS: usize = 2;

/// For a reference: the array with these elements.
pub fn tabulate(len: usize, element: impl Fn(usize) -> f64 + Sync + Send) -> Vec<f64> {
    (0..len).into_par_iter().map(element).collect()
}

/// For a reference: the sum of these terms.
pub fn total(len: usize, term: impl Fn(usize) -> f64 + Sync + Send) -> f64 {
    (0..len).into_par_iter().map(term).sum()
}

/// One array or several. Any beyond those of the reference are the contender's own, and are not read.
pub trait Answer {
    /// The largest error in any array, as a share of that array's largest element. NaN is the largest of all.
    fn error(&self, expected: &[Vec<f64>]) -> Outcome<f64>;
}

impl<T: Real> Answer for [T] {
    fn error(&self, expected: &[Vec<f64>]) -> Outcome<f64> {
        let expected = expected.first().ok_or("the work gave no reference for this answer")?;
        if self.len() != expected.len() {
            return Err(format!("wrong answer: {} elements, not {}", self.len(), expected.len()).into());
        }
        // `total_cmp` puts a NaN without its sign above every number.
        let errors = self.par_iter().zip(expected).map(|(&actual, expected)| (actual.into() - expected).abs());
        let largest = expected.par_iter().map(|x| x.abs()).max_by(f64::total_cmp);
        Ok(errors.max_by(f64::total_cmp).zip(largest).map_or(0.0, |(error, largest)| error / largest))
    }
}

impl<T: Real> Answer for Vec<T> {
    fn error(&self, expected: &[Vec<f64>]) -> Outcome<f64> {
        self[..].error(expected)
    }
}

impl Answer for f32 {
    fn error(&self, expected: &[Vec<f64>]) -> Outcome<f64> {
        std::slice::from_ref(self).error(expected)
    }
}

impl<T: Real, const R: usize> Answer for Array<T, R> {
    fn error(&self, expected: &[Vec<f64>]) -> Outcome<f64> {
        self.to_vec()?.error(expected)
    }
}

impl<T: Real, D: ndarray::Dimension> Answer for ndarray::Array<T, D> {
    fn error(&self, expected: &[Vec<f64>]) -> Outcome<f64> {
        Vec::from_iter(self.iter().copied()).error(expected)
    }
}

impl<A: Answer> Answer for Option<A> {
    fn error(&self, expected: &[Vec<f64>]) -> Outcome<f64> {
        self.as_ref().ok_or("no call was made")?.error(expected)
    }
}

impl<A: Answer, B: Answer> Answer for (A, B) {
    fn error(&self, expected: &[Vec<f64>]) -> Outcome<f64> {
        Ok(worse(self.0.error(expected)?, self.1.error(&expected[1..])?))
    }
}

impl<A: Answer, const N: usize> Answer for [A; N] {
    fn error(&self, expected: &[Vec<f64>]) -> Outcome<f64> {
        (0..expected.len().max(1)).try_fold(0.0, |worst, k| Ok(worse(worst, self[k].error(&expected[k..])?)))
    }
}

/// `f64::max` would drop a NaN.
fn worse(a: f64, b: f64) -> f64 {
    if a.is_nan() || a > b { a } else { b }
}
