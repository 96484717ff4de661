//! Uploads, on a GPU that reads host memory only when a copy's turn comes.

use crate::child::{Outcome, is_child, report};
use crate::simulator::{self, Run};
use cudarc::driver::result::malloc_host;
use gpu_fuse::{Device, Scalar, Vector};

/// The most elements of `u32` that are uploaded with no wait.
const STAGED: usize = 16 << 10;

/// Runs the child, which reports `stats().syncs`. That must be what the driver saw.
fn run_late(settings: &[(&str, &str)]) -> Run {
    let run = simulator::run(&[&[("CUDASIM_LATE_SOURCE", "2")], settings].concat());
    assert_eq!(run.findings.trim(), run.events("sync").count().to_string());
    run
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_source_may_change_as_soon_as_its_upload_returns() -> Outcome {
    if !is_child() {
        run_late(&[]);
        // The staging memory is refused, and the events that guard it fail.
        run_late(&[("CUDASIM_FAIL", "cuEventCreate:*:2")]);
        run_late(&[("CUDASIM_FAIL", "cuEventRecord:*:999")]);
        return Ok(());
    }
    let device = Device::cuda(0)?;
    // SAFETY: making the device has left its context current.
    let pinned = unsafe { malloc_host(3 * STAGED * size_of::<u32>(), 0) }?.cast::<u32>();
    // SAFETY: it has this size, is never freed, and the simulator fills it.
    let pinned = unsafe { std::slice::from_raw_parts_mut(pinned, 3 * STAGED) };
    for memory in [&mut vec![0; 3 * STAGED][..], pinned] {
        for len in [1, 1000, STAGED, STAGED + 1, 3 * STAGED] {
            let source = &mut memory[..len];
            source.fill(1);
            let mut x = Vector::from_slice(&device, source)?;
            source.fill(2);
            x.copy_from_slice(source)?;
            source.fill(3);
            x.set(len - 1, 4)?;
            let five = Scalar::new(&device, 5)?;
            let values = x.to_vec()?;
            assert!(values[..len - 1].iter().all(|&value| value == 2));
            assert_eq!((values[len - 1], five.item()?), (4, 5));
        }
    }
    report(device.stats().syncs);
    Ok(())
}

#[test]
#[ignore = "needs the simulated driver"]
fn only_large_uploads_and_long_queues_wait() -> Outcome {
    if !is_child() {
        let run = run_late(&[("CUDASIM_BUSY", "1")]);
        assert_eq!(run.pinned_bytes(), 4 << 20);
        return Ok(());
    }
    let device = Device::cuda(0)?;
    let mut x = Vector::<u32>::zeros(&device, [STAGED])?;
    Vector::from_slice(&device, &[1u32; STAGED + 1])?;
    assert_eq!(device.stats().syncs, 1);
    // The GPU never catches up, so staging memory cannot be reused until a wait.
    for upload in 1..=200 {
        x.copy_from_slice(&[upload; STAGED])?;
        assert_eq!(device.stats().syncs, u64::from(1 + upload / 65), "upload {upload}");
    }
    assert_eq!(x.to_vec()?, [200; STAGED]);
    report(device.stats().syncs);
    Ok(())
}
