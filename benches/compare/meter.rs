//! Checks a contender's answer, then times it.

use crate::Result;
use crate::problem::Problem;
use crate::real::Real;
use gpu_fuse::{Array, Device, Report, explain};
use rayon::prelude::*;
use serde_json::{Value, json};
use std::hint::black_box;
use std::time::Instant;

/// The answer is read after the second call, which shows that the first one stored its state.
pub const CHECKED_CALLS: usize = 2;
const BATCHES: usize = 15;
const FEWEST_BATCHES: usize = 3;

pub type Outcome = Result<Option<Timing>>;

pub struct Timing {
    /// For one call: the median batch, and the spread of the middle half as a share of it.
    seconds: f64,
    spread: f64,
    first_call: Option<f64>,
    error: Option<f64>,
    variant: &'static str,
    report: Option<Report>,
}

impl Timing {
    pub fn describe(&self) -> Value {
        json!({
            "seconds": self.seconds, "spread": self.spread, "first_call": self.first_call, "error": self.error,
            "variant": self.variant, "peak_bytes": peak_bytes(),
        })
    }

    pub fn save_source(&self, path: &std::path::Path) -> Result<()> {
        let kernel = self.report.as_ref().and_then(|report| report.kernels().first()).ok_or("no kernel ran")?;
        let plan: String = kernel.to_string().lines().map(|line| format!("// {line}\n")).collect();
        Ok(std::fs::write(path, plan + kernel.cuda_source())?)
    }
}

/// The most host memory that the process has held so far, on Linux.
fn peak_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<usize>().ok()? << 10)
}

/// The fastest of several ways to do the same. It fails only if they all do.
pub fn fastest<T>(variants: impl IntoIterator<Item = (&'static str, T)>, run: impl Fn(T) -> Outcome) -> Outcome {
    let seconds = |outcome: &Outcome| outcome.iter().flatten().next().map_or(f64::INFINITY, |timing| timing.seconds);
    let outcomes = variants.into_iter().map(|(variant, way)| Ok(run(way)?.map(|timing| Timing { variant, ..timing })));
    outcomes.min_by(|a, b| seconds(a).total_cmp(&seconds(b))).unwrap_or(Ok(None))
}

pub trait Answer {
    fn elements(&self) -> Result<Vec<impl Real>>;
}

impl<T: Real, const R: usize> Answer for Array<T, R> {
    fn elements(&self) -> Result<Vec<impl Real>> {
        Ok(self.to_vec()?)
    }
}

impl<T: Real, D: ndarray::Dimension> Answer for ndarray::Array<T, D> {
    fn elements(&self) -> Result<Vec<impl Real>> {
        Ok(self.iter().copied().collect::<Vec<T>>())
    }
}

pub struct Meter<'a> {
    pub problem: &'a Problem,
    pub device: &'a Device,
    pub expected: Option<&'a [f64]>,
    pub seconds: f64,
}

impl Meter<'_> {
    /// The problem's input `k`, on the device.
    pub fn input<T: Real, const R: usize>(&self, k: usize) -> Result<Array<T, R>> {
        self.problem.inputs[k].on(self.device)
    }

    /// Room for the answer, holding NaN so that an element left out is seen.
    pub fn output<T: Real, const R: usize>(&self) -> Result<Array<T, R>> {
        Ok(Array::full(self.device, <[usize; R]>::try_from(&self.problem.shape[..])?, T::of(f32::NAN))?)
    }

    /// `call` leaves its answer in `output`.
    pub fn measure<A: Answer>(&self, mut output: A, mut call: impl FnMut(&mut A) -> Result<()>) -> Outcome {
        let first_call = self.batch(1, &mut || call(&mut output))?;
        let (warm, report) = explain(|| (1..CHECKED_CALLS).try_for_each(|_| call(&mut output)));
        warm?;
        let tolerance = self.problem.task.precision.tolerance();
        let error = self.expected.map(|expected| check(&output.elements()?, expected, tolerance)).transpose()?;
        let timing = self.time(|| call(black_box(&mut output)))?;
        Ok(timing.map(|timing| Timing { first_call: Some(first_call), error, report: Some(report), ..timing }))
    }

    /// [`measure`](Self::measure), for a call that returns a new array.
    pub fn measure_fresh<A: Answer>(&self, mut call: impl FnMut() -> Result<A>) -> Outcome {
        self.measure(call()?, |output| call().map(|fresh| *output = fresh))
    }

    /// Calls run back to back, and the device is awaited once a batch.
    pub fn time(&self, mut call: impl FnMut() -> Result<()>) -> Outcome {
        let mut calls = 1;
        let mut times = loop {
            match self.batch(calls, &mut call)? {
                seconds if seconds * (2 * BATCHES) as f64 >= self.seconds => break vec![seconds],
                _ => calls *= 2,
            }
        };
        while times.len() < FEWEST_BATCHES || times.iter().sum::<f64>() < self.seconds {
            times.push(self.batch(calls, &mut call)?);
        }
        times.sort_by(f64::total_cmp);
        let [low, median, high] = [1, 2, 3].map(|quarter| times[times.len() * quarter / 4] / calls as f64);
        let spread = (high - low) / median;
        Ok(Some(Timing { seconds: median, spread, first_call: None, error: None, variant: "", report: None }))
    }

    fn batch(&self, calls: usize, call: &mut impl FnMut() -> Result<()>) -> Result<f64> {
        self.device.synchronize()?;
        let start = Instant::now();
        (0..calls).try_for_each(|_| call())?;
        self.device.synchronize()?;
        Ok(start.elapsed().as_secs_f64())
    }
}

fn check(actual: &[impl Real], expected: &[f64], tolerance: f64) -> Result<f64> {
    if actual.len() != expected.len() {
        return Err(format!("wrong answer: {} elements, not {}", actual.len(), expected.len()).into());
    }
    // `total_cmp` puts a NaN without its sign above every number.
    let errors = actual.par_iter().zip(expected).map(|(&actual, expected)| (actual.into() - expected).abs());
    let largest = expected.par_iter().map(|x| x.abs()).max_by(f64::total_cmp);
    match errors.max_by(f64::total_cmp).zip(largest).map_or(0.0, |(error, largest)| error / largest) {
        error if error <= tolerance => Ok(error),
        error => Err(format!("wrong answer: off by {error:.1e} of the largest element").into()),
    }
}
