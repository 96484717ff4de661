//! Times work on a GPU, and sizes work to suit the time and the memory at hand.

use crate::Outcome;
use crate::workloads::MAP;
use gpu_fuse::__private::Probe;
use gpu_fuse::{Device, Result};
use std::time::Instant;

/// A batch this long makes the one wait at its end negligible.
const BATCH_SECONDS: f64 = 3e-3;
const MOST_BATCHES: usize = 7;

/// The traffic of a large call. The most is several times any GPU's cache.
const LEAST_BYTES: usize = 1 << 17;
const MOST_BYTES: usize = 1 << 28;

/// The seconds for each call in one batch. `queue` queues as many calls as it is told.
pub fn batch(device: &Device, calls: usize, mut queue: impl FnMut(usize) -> Result<()>) -> Result<f64> {
    device.synchronize()?;
    let start = Instant::now();
    queue(calls)?;
    device.synchronize()?;
    Ok(start.elapsed().as_secs_f64() / calls as f64)
}

/// How many calls of this length make a batch.
pub fn calls_in_a_batch(seconds: f64) -> usize {
    (BATCH_SECONDS / seconds).clamp(1.0, 1000.0) as usize
}

/// The seconds that a call takes in the best of several batches, or of as many as begin within `allowance`.
pub fn best(device: &Device, allowance: f64, mut queue: impl FnMut(usize) -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    let mut best = batch(device, 1, &mut queue)?;
    for _ in (0..MOST_BATCHES).take_while(|_| start.elapsed().as_secs_f64() < allowance) {
        best = best.min(batch(device, calls_in_a_batch(best), &mut queue)?);
    }
    Ok(best)
}

/// What a large call of the lightest kernel may cost. Heavier kernels take several times as long.
pub struct Allowance {
    pub call_seconds: f64,
    /// For making its inputs and comparing its result with the CPU's.
    pub host_seconds: f64,
    /// It may take one part in this many of the free memory.
    pub memory_parts: usize,
}

/// The bytes that a large call should move: as many as the allowance covers at the speed that is measured.
pub fn large_bytes(gpu: Probe, allowance: Allowance) -> Outcome<usize> {
    let (most, mut bytes) = (MOST_BYTES.min(gpu.free_bytes()? / allowance.memory_parts), LEAST_BYTES);
    loop {
        let start = Instant::now();
        let mut trial = MAP.prepare(gpu.device, MAP.size_for(bytes))?;
        // Verifying costs the host about as much again, but it also compiles, so it is not timed.
        let host = 2.0 * start.elapsed().as_secs_f64();
        if trial.verify().is_err() {
            // Whoever runs it next reports this, and does so sooner at a small size.
            return Ok(bytes);
        }
        let call = best(gpu.device, allowance.call_seconds, |calls| trial.queue(calls))?;
        let room = (allowance.call_seconds / call).min(allowance.host_seconds / host).min((most / bytes) as f64);
        if room < 2.0 {
            return Ok(bytes);
        }
        // Small steps would waste time, and a large one would trust a small call's speed too far.
        bytes <<= (room as usize).ilog2().min(4);
    }
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{:.1} us", seconds * 1e6),
        ..1.0 => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{seconds:.1} s"),
    }
}
