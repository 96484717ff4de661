//! Calls to the driver and NVRTC that fail.

use crate::child::{Outcome, is_child, report};
use crate::{LEN, ramp, run_grid_kernel, run_one_kernel, simulator, total};
use gpu_fuse::{Device, Error, Result, Vector, fuse};
use std::collections::BTreeSet;
use std::{fs, ptr, thread};

/// Calls that are made only after another has failed, and that failure.
const REACHED_AFTER: &[(&str, &str)] = &[
    ("cuMemAlloc_v2", "cuMemPoolCreate:*:801"),
    ("cuMemFree_v2", "cuMemPoolCreate:*:801"),
    ("cuMemPoolTrimTo", "cuMemAllocFromPoolAsync:2:2"),
    ("cuModuleUnload", "cuModuleGetFunction:1:999"),
    ("cuStreamDestroy_v2", "cuMemsetD8Async:1:999"),
    ("cuMemFreeHost", "cuMemHostGetDevicePointer:1:999"),
    ("nvrtcGetProgramLog", "nvrtcCompileProgram:1:6"),
    ("nvrtcGetProgramLogSize", "nvrtcCompileProgram:1:6"),
];
/// The first two only describe failures, the next two are for a GPU newer than NVRTC, and the last for orphaned blocks.
const NEVER_FAILED: &[&str] =
    &["cuGetErrorString", "nvrtcGetErrorString", "nvrtcGetPTX", "nvrtcGetPTXSize", "cuCtxSynchronize"];
/// A driver that has failed to start is not tried again.
const FINAL: &[&str] = &["cuInit", "cuDriverGetVersion", "cuDeviceGetCount"];
const MAILBOX_BYTES: u64 = 4096;

/// Every function of the driver and NVRTC that the runtime calls. The command's tests fail those of `probe.rs`.
fn calls() -> Outcome<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/gpu-fuse/src/cuda"))? {
        let path = file?.path();
        let is_runtime = path.is_file() && !path.ends_with("bindings.rs") && !path.ends_with("probe.rs");
        let source = if is_runtime { fs::read_to_string(path)? } else { continue };
        let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
        let words = code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let has_prefix =
            |word: &str, prefix| word.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase));
        names.extend(words.filter(|word| has_prefix(word, "cu") || has_prefix(word, "nvrtc")).map(String::from));
    }
    names.retain(|name| !NEVER_FAILED.contains(&name.as_str()));
    Ok(names)
}

/// Goes down every path to the driver.
fn use_everything() -> Result<()> {
    let device = Device::cuda(0)?;
    run_grid_kernel(&device)?;
    let x = Vector::from_slice(&device, &ramp(8))?;
    // The second thread takes over the first one's mailbox.
    for _ in 0..2 {
        assert_eq!(thread::scope(|scope| scope.spawn(|| total(&x)).join().unwrap())?, 12.0);
    }
    assert_eq!(x.get(3)?, 3.0);
    drop(x);
    // SAFETY: the null stream always exists.
    std::mem::forget(unsafe { Device::from_raw_stream(0, ptr::null_mut()) }?);
    device.synchronize()
}

#[test]
#[ignore = "needs the simulated driver"]
fn each_call_fails_in_turn() -> Outcome {
    if is_child() {
        // At most two calls fail.
        if (0..3).any(|_| use_everything().inspect_err(|error| report(format!("error: {error:?}"))).is_ok()) {
            report("usable");
        }
        return Ok(());
    }
    let clean = simulator::run(&[]);
    assert_eq!(clean.findings, "usable\n");
    for call in calls()? {
        let earlier = REACHED_AFTER.iter().find(|(name, _)| *name == call).map_or("", |(_, earlier)| earlier);
        let is_nvrtc = call.starts_with("nvrtc");
        // Every compilation makes the same calls, so the first stands for all.
        for nth in 1..=if is_nvrtc { 1 } else { u32::MAX } {
            let (failures, cold) =
                (format!("{earlier},{call}:{nth}:{}", if is_nvrtc { 11 } else { 999 }), tempfile::tempdir()?);
            let mut settings = vec![("CUDASIM_FAIL", &*failures), ("CUDASIM_RACES", "0")];
            settings.extend(cold.path().to_str().filter(|_| is_nvrtc).map(|path| ("GPU_FUSE_CACHE_DIR", path)));
            let run = simulator::run(&settings);
            if !run.events("injected").any(|event| event["call"] == call) {
                assert!(nth > 1, "{call} was never called");
                break;
            }
            let context = format!("with {failures}:\n{}", run.findings);
            let causes = [
                if is_nvrtc { "NVRTC" } else { &call },
                earlier.split(':').next().filter(|name| !name.is_empty()).unwrap_or(&call),
            ];
            for error in run.findings.lines().filter(|line| line.starts_with("error")) {
                assert!(causes.iter().any(|cause| error.contains(cause)), "no cause is named {context}");
            }
            assert_eq!(run.findings.ends_with("usable\n"), !FINAL.contains(&&*call), "{context}");
            // A mailbox that may still be in use cannot be lent again.
            let leaks =
                run.device_bytes() > clean.device_bytes() || run.pinned_bytes() > clean.pinned_bytes() + MAILBOX_BYTES;
            assert!(!leaks, "{} bytes and {} pinned are left {context}", run.device_bytes(), run.pinned_bytes());
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_broken_context_says_that_it_needs_a_restart() -> Outcome {
    if !is_child() {
        simulator::run(&[("CUDASIM_FAIL", "cuStreamSynchronize:*:700,cuMemFreeAsync:*:700")]);
        return Ok(());
    }
    let device = Device::cuda(0)?;
    for _ in 0..2 {
        let error = run_one_kernel(&device).unwrap_err();
        assert!(matches!(error, Error::Driver { .. }) && error.to_string().contains("restarts"), "{error}");
    }
    Ok(run_one_kernel(&Device::cpu())?)
}

#[test]
#[ignore = "needs the simulated driver"]
fn no_call_fails_in_normal_running() -> Outcome {
    if is_child() {
        use_everything()?;
        let device = Device::cuda(0)?;
        // The small uploads fill several chunks of staging memory.
        for len in [LEN; 20].into_iter().chain([20 * LEN]) {
            Vector::from_slice(&device, &ramp(len))?;
        }
        device.cudarc_stream()?;
        return Ok(device.trim()?);
    }
    for settings in [("CUDASIM_BUSY", "0"), ("CUDASIM_BUSY", "1"), ("CUDASIM_LATE_SOURCE", "2")] {
        let run = simulator::run(&[settings]);
        // compute-sanitizer reports every result but success and a query's "not ready".
        let (not_ready, failures): (Vec<_>, Vec<_>) = run.events("error").partition(|error| error["code"] == 600);
        assert!(failures.is_empty(), "{failures:?}");
        assert_eq!(not_ready.is_empty(), settings != ("CUDASIM_BUSY", "1"));
    }
    Ok(())
}

#[test]
#[ignore = "needs the simulated driver"]
fn errors_come_with_advice() -> Outcome {
    if is_child() {
        report(Device::cuda(0).unwrap_err());
        return Ok(());
    }
    for call in ["cuInit", "cuStreamCreate"] {
        // No driver has the last code yet.
        for (code, advice) in [(3, "forked"), (214, "ECC"), (709, "cudaDeviceReset"), (802, "fabric"), (12345, "")] {
            let message = simulator::run(&[("CUDASIM_FAIL", &format!("{call}:1:{code}"))]).findings;
            let (cause, cure) = message.split_once(';').unwrap_or((&message, ""));
            assert!(cause.contains(call) && cause.contains(&format!("error {code}")), "{message}");
            assert!(cure.contains(advice), "{message}");
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs the simulated driver"]
fn one_thread_alternates_between_two_gpus() -> Outcome {
    #[fuse]
    fn add(a: &Vector<f32>, b: &Vector<f32>) -> Vector<f32> {
        a + b
    }
    if !is_child() {
        simulator::run(&[("CUDASIM_DEVICES", "2")]);
        return Ok(());
    }
    let a = Vector::from_slice(&Device::cuda(0)?, &[1.0, 2.0, 3.0])?;
    let b = a.to_device(&Device::cuda(1)?)?;
    for x in [&a, &b, &a, &b] {
        assert_eq!(total(x)?, 6.0);
        run_grid_kernel(x.device())?;
    }
    let error = add(&a, &b).unwrap_err();
    assert!(matches!(error, Error::DeviceMismatch { .. }) && error.to_string().contains("`b` is on cuda:1"), "{error}");
    assert!(matches!(Device::cuda(2), Err(Error::InvalidArgument { .. })));
    Ok(())
}
