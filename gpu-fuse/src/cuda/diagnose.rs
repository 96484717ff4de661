//! A report on the machine's CUDA installation.

use super::cache::Cache;
use super::driver::Driver;
use super::gpu::Gpu;
use super::nvrtc::{Nvrtc, Target};
use super::profile::{Found, Profile};
use super::tuning::Tuning;
use crate::error::Result;

/// A topic and a finding for each of the driver, the GPUs, NVRTC, the tuning and the cache. A finding of something
/// missing says what to do.
pub fn diagnose() -> Vec<(String, String)> {
    let driver = Driver::get();
    let mut findings =
        vec![finding("driver", driver.clone().map(|driver| format!("supports CUDA {}", driver.version)))];
    match driver {
        Ok(driver) => (0..driver.gpus).for_each(|ordinal| {
            let gpu = Gpu::describe(driver, ordinal);
            findings.push(finding(&format!("cuda:{ordinal}"), gpu.as_ref().map(describe_gpu).map_err(Clone::clone)));
            if let Ok(gpu) = gpu {
                findings.push(finding("NVRTC", describe_nvrtc(Some((driver, &gpu)))));
                findings.push(finding("profile", Ok(describe_profile(&gpu))));
            }
        }),
        Err(_) => findings.push(finding("NVRTC", describe_nvrtc(None))),
    }
    let overrides = Tuning::overrides();
    if !overrides.is_empty() {
        let outcome = Tuning::DEFAULT.overridden_by(&overrides);
        findings.push(finding("tuning", outcome.map(|_| format!("GPU_FUSE_TUNING={overrides} overrides any profile"))));
    }
    findings.push(finding("cache", Ok(describe_cache())));
    findings
}

fn finding(topic: &str, outcome: Result<String>) -> (String, String) {
    (topic.into(), outcome.unwrap_or_else(|failure| failure.to_string()))
}

fn describe_gpu(Gpu { name, arch, limits, .. }: &Gpu) -> String {
    let cooperative = if limits.cooperative { "" } else { "; no cooperative launch, so some kernels use one block" };
    let watchdog = if limits.watchdog { "; drives a display, so a kernel that runs for seconds is killed" } else { "" };
    format!("{name}, sm_{arch}, {} multiprocessors{cooperative}{watchdog}", limits.sms)
}

fn describe_nvrtc(hardware: Option<(&Driver, &Gpu)>) -> Result<String> {
    let nvrtc = Nvrtc::find(hardware)?;
    let target = nvrtc.target(hardware.map_or(75, |(_, gpu)| gpu.arch));
    nvrtc.compile(c"extern \"C\" __global__ void probe() {}", target)?;
    let note = match target {
        Target::Cubin(_) => "",
        Target::Ptx(_) => "; older than the GPU, so the driver finishes each kernel, and a newer one would be faster",
    };
    Ok(format!("{} ({}){note}", nvrtc.version, nvrtc.path.display()))
}

fn describe_profile(gpu: &Gpu) -> String {
    const CURE: &str = "so the defaults are in use; `gpu-fuse tune` makes one";
    let Some(profile) = Profile::of(gpu) else { return format!("none, {CURE}") };
    let path = profile.path();
    match profile.read() {
        Found::Nothing => format!("none, {CURE}"),
        Found::Ignored(flaw) => format!("{} {flaw} and is ignored, {CURE}", path.display()),
        Found::Settings(settings) if settings.is_empty() => format!("the defaults, as tuned ({})", path.display()),
        Found::Settings(settings) => format!("{settings} ({})", path.display()),
    }
}

fn describe_cache() -> String {
    const CURE: &str = "so every process compiles its kernels again; name a writable directory in GPU_FUSE_CACHE_DIR";
    let Some(cache) = Cache::for_user() else { return format!("there is no home directory, {CURE}") };
    let directory = cache.directory.display();
    if !cache.works() {
        return format!("{directory} cannot be written or is not private, {CURE}");
    }
    let entries = cache.entries();
    let kilobytes = entries.iter().map(|(_, bytes)| bytes).sum::<u64>().div_ceil(1024);
    format!("{directory}, {} kernels in {kilobytes} KiB", entries.len())
}
