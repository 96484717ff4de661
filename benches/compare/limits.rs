//! What no kernel can beat: moving the problem's least traffic, and launching nothing.

use crate::meter::{Meter, Outcome, fastest};
use cudarc::driver::result;
use gpu_fuse::Vector;
use rayon::prelude::*;
use std::hint::black_box;

const EMPTY_KERNEL: &str = ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry nothing()\n{\nret;\n}\n";

/// Reads half of a step's bytes and writes the other half, once for each step.
pub fn copy(meter: &Meter) -> Outcome {
    let (len, steps) = (meter.problem.traffic() / 8, meter.problem.steps);
    let source = Vector::full(meter.device, [len], 1f32)?;
    let mut target = Vector::full(meter.device, [len], 2f32)?;
    if let Ok(stream) = meter.device.cudarc_stream() {
        let (source, mut target) = (source.as_cudarc()?, target.as_cudarc_mut()?);
        return meter.time(|| Ok((0..steps).try_for_each(|_| stream.memcpy_dtod(&source, &mut target))?));
    }
    // The arrays are gpu-fuse's, so that the copy gets the same pages as the kernels do.
    let source = source.as_slice().ok_or("the source is not dense")?;
    let target = std::cell::RefCell::new(target.as_ndarray_mut()?);
    // `memcpy` bypasses the cache only for large pieces, and small ones balance the threads.
    let share = len.div_ceil(rayon::current_num_threads());
    fastest([("serial", len), ("a piece a thread", share), ("small pieces", 1 << 16)], |piece| {
        let mut target = target.borrow_mut();
        let target = target.as_slice_mut().ok_or("the target is not dense")?;
        meter.time(|| {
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
        })
    })
}

/// The driver's own call, with none of cudarc's bookkeeping.
pub fn launch(meter: &Meter) -> Outcome {
    let Ok(stream) = meter.device.cudarc_stream() else { return Ok(None) };
    let function = stream.context().load_module(EMPTY_KERNEL.into())?.load_function("nothing")?;
    let (kernel, queue) = (function.cu_function(), stream.cu_stream());
    // SAFETY: the kernel takes no arguments and touches no memory, and loading it made its context current.
    meter.time(|| Ok(unsafe { result::launch_kernel(kernel, (1, 1, 1), (32, 1, 1), 0, queue, &mut []) }?))
}
