//! What the examples share: the command line, inputs, timing and checks.
#![allow(dead_code)] // No example uses all of it.

pub mod sparse;

use gpu_fuse::{Array, Device, explain};
use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::process::ExitCode;
use std::time::Instant;

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Runs an example on the device at hand. `names` are those of its arguments, all of which are optional.
pub fn main(names: &'static [&'static str], run: impl FnOnce(&Device, &Args) -> Outcome) -> ExitCode {
    let start = || Args::read(names)?.map_or(Ok(()), |args| run(&Device::auto()?, &args));
    start().inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Runs an example on every back end present. Its calls of [`measure`] and [`check`] are the assertions.
#[cfg(test)]
pub fn test(run: impl Fn(&Device) -> Outcome) {
    for device in back_ends::devices() {
        run(&device).unwrap_or_else(|error| panic!("on {device}: {error}"));
    }
}

#[cfg(test)]
#[path = "../../tests/common/mod.rs"]
mod back_ends;

pub struct Args {
    names: &'static [&'static str],
    values: Vec<OsString>,
}

impl Args {
    /// The command line, or `None` if it asked for help, which has then been printed.
    pub fn read(names: &'static [&'static str]) -> Outcome<Option<Self>> {
        let values = Vec::from_iter(std::env::args_os().skip(1));
        let usage = names
            .iter()
            .fold(format!("usage: {}", env!("CARGO_CRATE_NAME")), |so_far, name| format!("{so_far} [{name}]"));
        if values.iter().any(|value| value == "-h" || value == "--help") {
            println!("{usage}");
            return Ok(None);
        }
        if values.len() > names.len() {
            return Err(format!("too many arguments\n{usage}").into());
        }
        Ok(Some(Args { names, values }))
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.names.iter().zip(&self.values).find(|(known, _)| **known == name).map(|(_, value)| &**value)
    }

    pub fn size(&self, name: &str, default: usize, range: RangeInclusive<usize>) -> Outcome<usize> {
        let Some(text) = self.get(name).map(OsStr::to_string_lossy) else { return Ok(default) };
        let size = text.parse().ok().filter(|size| range.contains(size));
        Ok(size.ok_or(format!(
            "bad argument `{text}` for [{name}]; give a whole number from {} to {}",
            range.start(),
            range.end()
        ))?)
    }
}

/// Makes a fused call twice: once to see that it is one kernel, which also compiles it, and once against the clock.
pub fn measure<T>(device: &Device, mut call: impl FnMut() -> gpu_fuse::Result<T>) -> Outcome<T> {
    let (first, report) = explain(&mut call);
    first?;
    if report.kernels().len() != 1 {
        return Err(format!("expected one kernel, but:\n{report}").into());
    }
    device.synchronize()?;

    let (before, start) = (device.stats(), Instant::now());
    let result = call()?;
    device.synchronize()?;
    let (time, launches) = (start.elapsed(), device.stats().launches - before.launches);
    let build = if cfg!(debug_assertions) && !device.is_cuda() { " (unoptimised; try --release)" } else { "" };
    println!("  {launches} launch, {time:.2?} on {device}{build}");
    Ok(result)
}

/// Prints how well a result [agrees](agree) with its reference.
pub fn check<T: Copy + Into<f64>>(what: &str, actual: &[T], expected: &[f64], tolerance: f64) -> Outcome {
    println!("  {what}: within {:.1e} of the f64 reference", agree(what, actual, expected, tolerance)?);
    Ok(())
}

/// The largest difference, relative to the largest expected value. It is an error if that passes `tolerance`.
pub fn agree<T: Copy + Into<f64>>(what: &str, actual: &[T], expected: &[f64], tolerance: f64) -> Outcome<f64> {
    if actual.len() != expected.len() {
        return Err(format!("{what}: {} values, but the reference has {}", actual.len(), expected.len()).into());
    }
    let scale = expected.iter().fold(f64::MIN_POSITIVE, |largest, x| largest.max(x.abs()));
    let mut worst = 0.0_f64;
    for (index, (actual, expected)) in widen(actual).into_iter().zip(expected).enumerate() {
        let error = (actual - expected).abs() / scale;
        if error.is_nan() || error > tolerance {
            return Err(format!("{what}: element {index} is {actual}, but the reference has {expected}").into());
        }
        worst = worst.max(error);
    }
    Ok(worst)
}

pub fn widen<T: Copy + Into<f64>>(values: &[T]) -> Vec<f64> {
    values.iter().map(|&x| x.into()).collect()
}

/// The elements of an array, as a reference wants them.
pub fn fetch<T: gpu_fuse::Element + Into<f64>, const R: usize>(array: &Array<T, R>) -> Outcome<Vec<f64>> {
    Ok(widen(&array.to_vec()?))
}

/// Repeatable inputs, from a linear congruential generator.
pub struct Random(u64);

impl Default for Random {
    fn default() -> Self {
        Random(0x9e37_79b9_7f4a_7c15)
    }
}

impl Random {
    /// Uniform in `0.0..1.0`.
    pub fn unit(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// Uniform in `0..end`.
    pub fn below(&mut self, end: usize) -> usize {
        (self.unit() * end as f64) as usize
    }

    /// Uniform in `low..high`.
    pub fn array<const R: usize>(
        &mut self,
        device: &Device,
        shape: [usize; R],
        low: f32,
        high: f32,
    ) -> Outcome<Array<f32, R>> {
        let data = self.collect(&shape, |unit| low + (high - low) * unit as f32)?;
        Ok(Array::from_shape(device, shape, &data)?)
    }

    /// The same, on the host and in `f64`.
    pub fn values(&mut self, shape: &[usize], low: f64, high: f64) -> Outcome<Vec<f64>> {
        self.collect(shape, |unit| low + (high - low) * unit)
    }

    fn collect<T>(&mut self, shape: &[usize], element: impl Fn(f64) -> T) -> Outcome<Vec<T>> {
        let len = shape.iter().fold(1_usize, |len, &extent| len.saturating_mul(extent));
        let mut data = Vec::new();
        data.try_reserve_exact(len).map_err(|_| format!("no memory for an array of {shape:?}; give smaller sizes"))?;
        data.extend((0..len).map(|_| element(self.unit())));
        Ok(data)
    }
}
