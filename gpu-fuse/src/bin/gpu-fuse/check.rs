//! `gpu-fuse check`: every tier on the GPU against the CPU, with its speed.

use crate::clock::{self, Allowance, duration};
use crate::trial::{Trial, compare};
use crate::workloads::{self, EXACT, LOOP, MAP, PROJECT, Workload, noise};
use crate::{Outcome, doctor, kernels, on_gpu, say, watchdog};
use gpu_fuse::__private::Probe;
use gpu_fuse::{Device, Error, Result, Vector};
use std::time::Instant;

/// Some two dozen checks, of a few calls each, then fit in a minute beside their compilations.
const LARGE: Allowance = Allowance { call_seconds: 0.03, host_seconds: 1.0, memory_parts: 8 };
/// The time after which no more batches begin, for each figure.
const TIMING_SECONDS: f64 = 0.1;
const SMALL: usize = 1 << 10;
/// Past every threshold that the tuning allows.
const LARGEST_FOR_A_TIER: usize = 1 << 24;
const REPLAYS: usize = 3;

/// Each workload, and the tier that it is there to reach, if any.
const WORKLOADS: [(Workload, Option<&str>); 20] = [
    (MAP, Some("Map")),
    (workloads::rows(256), Some("Rows")),
    (PROJECT, Some("Block")),
    (workloads::SUM, Some("Finish")),
    (PROJECT, Some("Grid")),
    (workloads::half_rows(4096), None),
    (workloads::half_rows(50257), None),
    (workloads::RMS_NORM, None),
    (workloads::columns(1024), None),
    (workloads::product(4096), None),
    (workloads::TRANSPOSE, None),
    (workloads::CUMSUM, None),
    (workloads::COLUMN_SCAN, None),
    (workloads::SEGMENTS, None),
    (workloads::MATRICES, None),
    (workloads::SCATTER, None),
    (workloads::SORT, None),
    (workloads::ELIMINATION, None),
    (workloads::STENCIL, Some("Grid")),
    (LOOP, Some("Grid")),
];

pub fn run() -> Outcome {
    let start = Instant::now();
    doctor::describe_machine()?;
    on_gpu(|gpu| {
        say(format_args!("\nChecking {} against the CPU.", gpu.device))?;
        let bytes = watchdog::guard("measuring the GPU", || clock::large_bytes(gpu, LARGE))?;
        let (mut checks, mut failures) = (0, 0);
        let mut check = |name: &str, check: &dyn Fn() -> Outcome<String>| {
            checks += 1;
            say(watchdog::guard(name, check).map(|finding| format!("ok      {finding}")).unwrap_or_else(|failure| {
                failures += 1;
                format!("FAILED  {name}: {failure}")
            }))
        };
        for (workload, tier) in WORKLOADS {
            check(workload.name, &|| against_a_copy(gpu, workload, tier, bytes))?;
        }
        check("a fault", &|| fault(gpu.device))?;
        check("two streams", &|| two_streams(gpu, bytes))?;
        check("a graph", &|| graph(gpu))?;
        check("a launch", &|| launch(gpu))?;
        if let refused @ 1.. = gpu.device.stats().refused_launches {
            say(format_args!(
                "\nThe driver refused {refused} cooperative launches, so grids are smaller than the GPU."
            ))?;
        }
        if failures > 0 {
            return Err(format!("{failures} of {checks} checks failed; please report this, with all the output").into());
        }
        say(format_args!("\nAll {checks} checks passed, in {}.", duration(start.elapsed().as_secs_f64())))
    })
}

/// Verifies a workload, at the size nearest to `size` that has the tier. Thresholds depend on the GPU and its profile.
fn reach(
    gpu: Probe,
    workload: Workload,
    tier: Option<&str>,
    mut size: usize,
) -> Outcome<(Box<dyn Trial>, String, usize)> {
    // Without cooperative launch there is no Grid tier to reach.
    let tier = tier.filter(|&tier| tier != "Grid" || gpu.is_cooperative());
    loop {
        let mut trial = workload.prepare(gpu.device, size)?;
        let reached = trial.verify()?;
        match tier.filter(|&tier| tier != reached) {
            None => return Ok((trial, reached, size)),
            Some("Block") if size > 1 => size /= 2,
            Some(tier) if tier != "Block" && size < LARGEST_FOR_A_TIER => size *= 2,
            Some(tier) => return Err(format!("no size reaches the {tier} tier, only the {reached} tier").into()),
        }
    }
}

fn against_a_copy(gpu: Probe, workload: Workload, tier: Option<&str>, bytes: usize) -> Outcome<String> {
    let size = if tier == Some("Block") { SMALL } else { workload.size_for(bytes) };
    let (mut trial, tier, size) = reach(gpu, workload, tier, size)?;
    let seconds = clock::best(gpu.device, TIMING_SECONDS, |calls| trial.queue(calls))?;
    // The calls that were timed ran back to back, on the barrier and the scratch that the last one left.
    trial.compare()?;
    drop(trial);
    let traffic = workload.traffic(size);
    let copy = clock::best(gpu.device, TIMING_SECONDS, gpu.copies(traffic / 2)?)?;
    let (share, speed) = (100.0 * copy / seconds, traffic as f64 / copy / 1e9);
    let (name, time) = (workload.describe(size), duration(seconds));
    Ok(format!("{tier:7}{name:36}{time:>9} {share:5.1}% of a copy at {speed:.1} GB/s"))
}

fn fault(device: &Device) -> Outcome<String> {
    let (x, mut y) = (noise::<f32, 1>(device, 0, [SMALL])?, Vector::zeros(device, [SMALL])?);
    let mut at = Vector::from_slice(device, &Vec::from_iter((0..SMALL as u32).rev()))?;
    at.set(SMALL / 2, SMALL as u32)?;
    match kernels::gather(&x, &at, &mut y).and_then(|()| device.synchronize()) {
        Err(Error::OutOfBounds { .. }) => {}
        Err(other) => return Err(other.into()),
        Ok(()) => return Err("an index out of range was not reported".into()),
    }
    at.set(SMALL / 2, SMALL as u32 / 2 - 1)?;
    kernels::gather(&x, &at, &mut y)?;
    compare(&y.to_vec()?, &Vec::from_iter(x.to_vec()?.into_iter().rev()), EXACT)?;
    Ok("a fault: an index out of range is reported once, and the GPU stays usable".into())
}

/// Each round goes on from the one before, so one that is wrong, lost or repeated changes the last result.
struct Chain([Vector<f64>; 2]);

impl Chain {
    fn new(device: &Device, len: usize) -> Result<Self> {
        Ok(Chain([noise(device, 0, [len])?, noise(device, 1, [len])?]))
    }

    fn round(&mut self) -> Result<()> {
        let [x, y] = &mut self.0;
        kernels::stir(x, 2, y).and_then(|()| kernels::stir(y, 1, x))
    }

    fn compare_after(&self, rounds: usize) -> Outcome {
        let mut expected = Chain::new(&Device::cpu(), self.0[0].len())?;
        (0..rounds).try_for_each(|_| expected.round())?;
        compare(&self.0[0].to_vec()?, &expected.0[0].to_vec()?, EXACT)
    }
}

/// The smallest grids fit on the GPU side by side, and the largest must take turns.
fn two_streams(gpu: Probe, bytes: usize) -> Outcome<String> {
    let (_, tier, small) = reach(gpu, LOOP, Some("Grid"), SMALL)?;
    let other = gpu.new_stream()?;
    for (size, most) in [(small, 200), (small.max(LOOP.size_for(bytes / 2)), 10)] {
        // They differ in length, so that one kernel's partial results would be wrong for the other.
        let mut chains = [Chain::new(gpu.device, size + 1)?, Chain::new(&other, size + 2)?];
        // The first round may compile and allocate, which leaves the kernels no chance to meet.
        chains.iter_mut().try_for_each(Chain::round)?;
        let (start, mut rounds) = (Instant::now(), 1);
        while rounds < most && start.elapsed().as_secs_f64() < 0.5 {
            chains.iter_mut().try_for_each(Chain::round)?;
            rounds += 1;
        }
        chains.iter().try_for_each(|chain| chain.compare_after(rounds))?;
    }
    Ok(format!("two streams: loops in the {tier} tier, queued on both with no wait between"))
}

fn graph(gpu: Probe) -> Outcome<String> {
    let (_, tier, size) = reach(gpu, LOOP, Some("Grid"), SMALL)?;
    let device = gpu.new_stream()?;
    let mut chain = Chain::new(&device, size)?;
    chain.round()?;
    let own = Probe::new(&device)?.ok_or("a new stream is not a GPU's")?;
    // SAFETY: the chain outlives the call, and only this function has it and its stream.
    unsafe { own.replay(|| chain.round(), REPLAYS) }?;
    chain.compare_after(1 + REPLAYS)?;
    Ok(format!("a graph: two loops in the {tier} tier, captured and replayed {REPLAYS} times"))
}

fn launch(gpu: Probe) -> Outcome<String> {
    let (mut trial, ..) = reach(gpu, PROJECT, None, SMALL)?;
    let fused = clock::best(gpu.device, TIMING_SECONDS, |calls| trial.queue(calls))?;
    let empty = clock::best(gpu.device, TIMING_SECONDS, gpu.empty_launches()?)?;
    let (name, ratio) = (PROJECT.describe(SMALL), fused / empty);
    Ok(format!("a launch: {} if empty; {} for {name}, or {ratio:.2} times", duration(empty), duration(fused)))
}
