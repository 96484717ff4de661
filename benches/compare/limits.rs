//! What no kernel can beat: moving the problem's least traffic, and launching nothing.

use crate::common::Outcome;
use crate::problem::{COPY, LAUNCH, Problem};
use cudarc::driver::result;
use gpu_fuse::Vector;
use rayon::prelude::*;
use serde_json::{Value, json};
use std::hint::black_box;

const EMPTY_KERNEL: &str = ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry nothing()\n{\nret;\n}\n";

impl Problem<'_> {
    /// Times both limits, for a call of `steps` steps that must each read and write `bytes` bytes in all.
    pub fn limits(&mut self, bytes: usize, steps: usize) {
        // A copy reads half of the bytes and writes the other half.
        let len = bytes / 2 / size_of::<f32>();
        if self.device.is_cuda() {
            self.enter(COPY, "", |problem, id| copy_on_gpu(problem, id, len, steps));
            self.enter(LAUNCH, "", launch);
            return;
        }
        // `memcpy` bypasses the cache only for large pieces, and small ones balance the threads.
        let share = len.div_ceil(rayon::current_num_threads());
        for (variant, piece) in [("serial", len), ("a piece a thread", share), ("small pieces", 1 << 16)] {
            self.enter(COPY, variant, |problem, id| copy_on_cpu(problem, id, len, steps, piece));
        }
    }
}

fn copy_on_gpu(problem: &mut Problem, id: &str, len: usize, steps: usize) -> Outcome<Value> {
    let device = problem.device;
    let (source, mut target) = (Vector::full(device, [len], 1f32)?, Vector::full(device, [len], 2f32)?);
    let (stream, source, mut target) = (device.cudarc_stream()?, source.as_cudarc()?, target.as_cudarc_mut()?);
    problem.time(id, || Ok((0..steps).try_for_each(|_| stream.memcpy_dtod(&source, &mut target))?))?;
    Ok(json!({}))
}

fn copy_on_cpu(problem: &mut Problem, id: &str, len: usize, steps: usize, piece: usize) -> Outcome<Value> {
    // The arrays are gpu-fuse's, so that the copy gets the same pages as the kernels do.
    let (source, mut target) = (Vector::full(problem.device, [len], 1f32)?, Vector::full(problem.device, [len], 2f32)?);
    let (source, target) =
        source.as_slice().zip(target.as_ndarray_mut()?.into_slice()).ok_or("a vector is not dense")?;
    problem.time(id, || {
        for _ in 0..steps {
            match black_box(&mut *target) {
                whole if piece >= len => whole.copy_from_slice(source),
                whole => whole
                    .par_chunks_mut(piece)
                    .zip(source.par_chunks(piece))
                    .for_each(|(to, from)| to.copy_from_slice(from)),
            }
        }
        Ok(())
    })?;
    Ok(json!({}))
}

/// The driver's own call, with none of cudarc's bookkeeping.
fn launch(problem: &mut Problem, id: &str) -> Outcome<Value> {
    let stream = problem.device.cudarc_stream()?;
    let function = stream.context().load_module(EMPTY_KERNEL.into())?.load_function("nothing")?;
    let (kernel, queue) = (function.cu_function(), stream.cu_stream());
    // SAFETY: the kernel takes no arguments and touches no memory, and loading it made its context current.
    problem.time(id, || Ok(unsafe { result::launch_kernel(kernel, (1, 1, 1), (32, 1, 1), 0, queue, &mut []) }?))?;
    Ok(json!({}))
}
