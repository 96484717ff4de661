//! What a compilation asks of the process that it runs in.

use crate::child::{Outcome, is_child};
use crate::simulator;
use gpu_fuse::{Device, Matrix, fuse};
use std::{fs, thread};

#[fuse]
fn softmax(x: &Matrix<f32>) -> Matrix<f32> {
    let e = exp(x - x.max_keepdim(1));
    e / e.sum_keepdim(1)
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_small_stack_is_enough_and_the_stack_limit_stays() -> Outcome {
    if !is_child() {
        let cold = tempfile::tempdir()?;
        let run = simulator::run(&[("GPU_FUSE_CACHE_DIR", &cold.path().to_string_lossy()), ("CUDASIM_NOEXEC", "1")]);
        assert_eq!(run.events("nvrtc_compile").count(), 1);
        return Ok(());
    }
    let x = Matrix::zeros(&Device::cuda(0)?, [64, 4096])?;
    let limits = fs::read_to_string("/proc/self/limits")?;
    // NVRTC overflows this stack.
    let caller = thread::Builder::new().stack_size(48 << 10).spawn(move || softmax(&x).map(drop))?;
    while !caller.is_finished() {
        assert_eq!(fs::read_to_string("/proc/self/limits")?, limits);
        thread::sleep(std::time::Duration::from_millis(1));
    }
    Ok(caller.join().unwrap()?)
}
