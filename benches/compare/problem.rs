//! A problem is one work at one size. It checks each contender's answer, and then has criterion time it.

use crate::check::{Answer, CHECKED_CALLS};
use crate::common::Outcome;
use crate::input::Input;
use crate::options::Options;
use crate::real::Real;
use crate::works::Work;
use criterion::{BenchmarkId, Criterion, SamplingMode};
use gpu_fuse::{Device, Result, explain};
use serde_json::{Value, json};
use std::hint::black_box;
use std::ops::Range;
use std::time::Instant;

pub const FUSED: &str = "gpu-fuse";
pub const UNFUSED: &str = "unfused";
pub const PLAIN: &str = "plain";
pub const TILE: &str = "tile";
pub const CHEAP: &str = "cheap";
pub const FUNCTION: &str = "function";
pub const BY_HAND: &str = "by-hand";
pub const NDARRAY: &str = "ndarray";
pub const ZIP: &str = "ndarray-zip";
pub const CUBLAS: &str = "cublas";
pub const COPY: &str = "copy";
pub const LAUNCH: &str = "launch";
pub const CONTENDERS: [&str; 12] =
    [FUSED, UNFUSED, PLAIN, TILE, CHEAP, FUNCTION, BY_HAND, NDARRAY, ZIP, CUBLAS, COPY, LAUNCH];

pub struct Problem<'a> {
    pub work: &'static Work,
    pub size: usize,
    pub device: &'a Device,
    pub options: &'a Options,
    /// Empty until [`expect`](Self::expect), and in an unchecked run.
    pub expected: Vec<Vec<f64>>,
    pub fused_failed: bool,
    pub tolerance: f64,
    next_seed: usize,
    criterion: &'a mut Criterion,
}

impl<'a> Problem<'a> {
    pub fn new(
        work: &'static Work,
        size: usize,
        device: &'a Device,
        options: &'a Options,
        criterion: &'a mut Criterion,
    ) -> Self {
        let (expected, tolerance) = (Vec::new(), 0.0);
        Problem { work, size, device, options, expected, fused_failed: false, tolerance, next_seed: 0, criterion }
    }

    /// The side of a square of this size.
    pub fn side(&self) -> usize {
        (self.size as f64).sqrt().round() as usize
    }

    /// A new input, which is the same in every run.
    pub fn input<T: Real, const R: usize>(&mut self, shape: [usize; R], range: Range<f32>) -> Result<Input<T, R>> {
        self.next_seed += 1;
        Input::uniform(self.device, self.next_seed - 1, shape, range)
    }

    /// Sets the arrays that an answer must hold after [`CHECKED_CALLS`] calls, within the tolerance of `T`.
    pub fn expect<T: Real>(&mut self, reference: impl FnOnce() -> Vec<Vec<f64>>) {
        self.expect_within(T::TOLERANCE, reference);
    }

    /// The same for an answer that has an error of its own, as an estimate has.
    pub fn expect_within(&mut self, tolerance: f64, reference: impl FnOnce() -> Vec<Vec<f64>>) {
        self.tolerance = tolerance;
        if self.options.checked {
            self.expected = reference();
        }
    }

    /// A contender on the device, whose call leaves its answer in the arrays that `start` makes.
    pub fn in_place<A: Answer>(
        &mut self,
        contender: &str,
        start: impl FnOnce() -> Result<A>,
        mut call: impl FnMut(&mut A) -> Result<()>,
    ) {
        self.enter(contender, "", |problem, id| problem.measure(id, start()?, |answer| Ok(call(answer)?)));
    }

    /// A contender on the device, whose call returns its answer.
    pub fn returning<A: Answer>(&mut self, contender: &str, mut call: impl FnMut() -> Result<A>) {
        self.in_place(contender, || Ok(None), |answer| call().map(|new| *answer = Some(new)));
    }

    /// Like [`in_place`](Self::in_place), for host code. It runs only where the device is the CPU.
    pub fn host_in_place<A: Answer>(&mut self, contender: &str, start: impl FnOnce() -> A, call: impl FnMut(&mut A)) {
        self.host_variant(contender, "", start, call);
    }

    /// Like [`returning`](Self::returning), for host code. It runs only where the device is the CPU.
    pub fn host_returning<A: Answer>(&mut self, contender: &str, mut call: impl FnMut() -> A) {
        self.host_in_place(contender, || None, |answer| *answer = Some(call()));
    }

    /// One of several ways in which host code does the work. The report keeps the fastest.
    pub fn host_variant<A: Answer>(
        &mut self,
        contender: &str,
        variant: &str,
        start: impl FnOnce() -> A,
        mut call: impl FnMut(&mut A),
    ) {
        let call = |answer: &mut A| {
            call(answer);
            Ok(())
        };
        if !self.device.is_cuda() {
            self.enter(contender, variant, |problem, id| problem.measure(id, start(), call));
        }
    }

    /// Runs a contender, if it is wanted, and reports how that went. A failure does not stop the other contenders.
    /// `run` gets the contender's name in criterion's results, and gives what it learned beside the time.
    pub fn enter(&mut self, contender: &str, variant: &str, run: impl FnOnce(&mut Self, &str) -> Outcome<Value>) {
        if !self.options.wants(contender) {
            return;
        }
        let id = if variant.is_empty() { contender.into() } else { format!("{contender}, {variant}") };
        let mut line = run(self, &id).unwrap_or_else(|failure| {
            eprintln!("{}/{id}/{}: {failure}", self.work.name, self.size);
            self.fused_failed |= contender == FUSED;
            json!({ "failure": failure.to_string() })
        });
        (line["contender"], line["variant"], line["id"]) = (contender.into(), variant.into(), id.into());
        self.print(line);
    }

    /// Checks what `call` leaves in `answer`, and times it if that is right.
    pub fn measure<A: Answer>(
        &mut self,
        id: &str,
        mut answer: A,
        mut call: impl FnMut(&mut A) -> Outcome,
    ) -> Outcome<Value> {
        // A first call happens once in a process, so criterion cannot sample it.
        self.device.synchronize()?;
        let start = Instant::now();
        call(&mut answer)?;
        self.device.synchronize()?;
        let first_call = start.elapsed().as_secs_f64();

        let (outcome, report) = explain(|| (1..CHECKED_CALLS).try_for_each(|_| call(&mut answer)));
        outcome?;
        let error = self.options.checked.then(|| answer.error(&self.expected)).transpose()?;
        if let Some(error) = error.filter(|error| error.is_nan() || *error > self.tolerance) {
            return Err(format!("wrong answer: off by {error:.1e} of the largest element").into());
        }
        let source = if id == FUSED { self.export_source(&report)? } else { None };
        self.time(id, || call(black_box(&mut answer)))?;
        Ok(json!({ "first_call": first_call, "error": error, "source": source }))
    }

    /// In each of criterion's samples, the calls run back to back and the device is awaited once.
    pub fn time(&mut self, id: &str, mut call: impl FnMut() -> Outcome) -> Outcome {
        let device = self.device;
        device.synchronize()?;
        let mut group = self.criterion.benchmark_group(self.work.name);
        group.sampling_mode(SamplingMode::Flat).bench_function(BenchmarkId::new(id, self.size), |bencher| {
            bencher.iter_custom(|calls| {
                let start = Instant::now();
                // Criterion has no way to drop a benchmark that has begun.
                (0..calls).try_for_each(|_| call()).expect("a call failed while it was timed");
                device.synchronize().expect("a kernel failed while it was timed");
                start.elapsed()
            })
        });
        Ok(())
    }
}
