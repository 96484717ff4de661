//! Runs the cases of a sweep on the GPU, and keeps account of the time.

use crate::clock::{self, Allowance};
use crate::search::{Bench, ROUNDS};
use crate::sweeps::{Case, Size};
use crate::trial::Trial;
use crate::{Outcome, watchdog};
use gpu_fuse::__private::Probe;
use std::time::Instant;

struct Prepared {
    name: String,
    trial: Box<dyn Trial>,
    /// The calls in a batch, and their time.
    calls: usize,
    batch_seconds: f64,
    /// The longest so far, which is one with a compilation.
    verify_seconds: f64,
}

pub struct OnGpu<'a> {
    gpu: Probe<'a>,
    large_bytes: usize,
    cases: Vec<Prepared>,
    start: Instant,
    seconds: f64,
    is_final: bool,
}

impl<'a> OnGpu<'a> {
    /// Everything is to be done within `seconds` of `start`.
    pub fn new(gpu: Probe<'a>, start: Instant, seconds: f64) -> Outcome<Self> {
        gpu.retune("")?;
        // A whole sweep is some thousands of calls, and all its cases are in memory at once.
        let large = Allowance { call_seconds: seconds / 2e4, host_seconds: seconds / 100.0, memory_parts: 48 };
        let large_bytes = watchdog::guard("measuring the GPU", || clock::large_bytes(gpu, large))?;
        Ok(OnGpu { gpu, large_bytes, cases: Vec::new(), start, seconds, is_final: false })
    }

    pub fn elapsed(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    /// The seconds left, beside those that are kept for a last comparison on every case.
    pub fn left(&self) -> f64 {
        let cost = |case: &Prepared| case.verify_seconds + 2.0 * ROUNDS as f64 * case.batch_seconds;
        self.seconds - self.cases.iter().map(cost).sum::<f64>() - self.elapsed()
    }

    /// Gives every case. This comparison is never cut short, since the whole sweep would be lost with it.
    pub fn begin_last_comparison(&mut self) -> Vec<usize> {
        self.is_final = true;
        (0..self.cases.len()).collect()
    }

    /// Prepares a case, unless another number has done so. It must be right with the defaults.
    pub fn case(&mut self, (workload, size): Case) -> Outcome<usize> {
        let large = workload.size_for(self.large_bytes);
        let size = match size {
            Size::Large => large,
            Size::Part(parts) => large / parts,
            Size::Near(size) => size.min(large),
        };
        let name = workload.describe(size);
        if let Some(known) = self.cases.iter().position(|case| case.name == name) {
            return Ok(known);
        }
        let (case, trial) = (self.cases.len(), workload.prepare(self.gpu.device, size)?);
        self.cases.push(Prepared { name, trial, calls: 1, batch_seconds: 0.0, verify_seconds: 0.0 });
        if let Some(difference) = self.verify(case, "")? {
            return Err(format!("with the defaults, {difference}; run `gpu-fuse check`, and report its output").into());
        }
        // The wait outweighs one small call, so the first estimate is too high.
        for _ in 0..2 {
            let seconds = self.time(case, "")?;
            let calls = clock::calls_in_a_batch(seconds);
            (self.cases[case].calls, self.cases[case].batch_seconds) = (calls, calls as f64 * seconds);
        }
        Ok(case)
    }
}

impl Bench for OnGpu<'_> {
    fn verify(&mut self, case: usize, settings: &str) -> Outcome<Option<String>> {
        self.gpu.retune(settings)?;
        let (Prepared { name, trial, verify_seconds, .. }, start) = (&mut self.cases[case], Instant::now());
        let step = format!("{name} with `{settings}`");
        let outcome = watchdog::guard(&step, || trial.verify());
        *verify_seconds = verify_seconds.max(start.elapsed().as_secs_f64());
        match outcome {
            Ok(_) => Ok(None),
            // The GPU may be unusable after such an error.
            Err(failure) if failure.is::<gpu_fuse::Error>() => Err(format!("{step}: {failure}").into()),
            Err(difference) => Ok(Some(format!("{name} is WRONG: {difference}"))),
        }
    }

    fn time(&mut self, case: usize, settings: &str) -> Outcome<f64> {
        self.gpu.retune(settings)?;
        let Prepared { name, trial, calls, .. } = &mut self.cases[case];
        Ok(watchdog::guard(name, || clock::batch(self.gpu.device, *calls, |calls| trial.queue(calls)))?)
    }

    fn is_late(&self) -> bool {
        !self.is_final && self.left() < 0.0
    }
}
