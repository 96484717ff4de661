//! cuBLAS, for the problems that it can express.

use crate::meter::{Meter, Outcome, fastest};
use crate::tasks::Work;
use cudarc::cublas::CudaBlas;
use cudarc::cublas::sys::{self, cublasOperation_t::*, cublasPointerMode_t::*};
use gpu_fuse::{Device, Vector};

pub fn run(meter: &Meter) -> Outcome {
    let (problem, Ok(stream)) = (meter.problem, meter.device.cudarc_stream()) else { return Ok(None) };
    let solve = match problem.task.work {
        Work::Dot | Work::Sum | Work::Trace => scale_and_add,
        Work::MatrixVector | Work::VectorMatrix => product,
        _ => return Ok(None),
    };
    // SAFETY: cuBLAS has initialisers that are safe to run.
    if !unsafe { sys::is_culib_present() } {
        return Err("missing: libcublas is not on the library path".into());
    }
    let inputs = problem.inputs.iter().map(|input| Vector::from_slice(meter.device, &input.to_vec()));
    solve(meter, &CudaBlas::new(stream.clone())?, &inputs.collect::<Result<Vec<_>, _>>()?)
}

fn product(meter: &Meter, blas: &CudaBlas, inputs: &[Vector<f32>]) -> Outcome {
    // cuBLAS takes the rows for columns, so it sees the transpose.
    let (operation, m, x) = match meter.problem.task.work {
        Work::MatrixVector => (CUBLAS_OP_T, inputs[0].as_ptr(), inputs[1].as_ptr()),
        _ => (CUBLAS_OP_N, inputs[1].as_ptr(), inputs[0].as_ptr()),
    };
    let (handle, side) = (*blas.handle(), i32::try_from(meter.problem.len())?);
    meter.measure(meter.output::<f32, 1>()?, |y| {
        let y = y.as_mut_ptr();
        // SAFETY: the arrays are alive, on the handle's stream and of this side, and a new handle takes its scalars
        // from the host.
        Ok(unsafe { sys::cublasSgemv_v2(handle, operation, side, side, &1.0, m, side, x, 1, &0.0, y, 1) }.result()?)
    })
}

/// A reduction, then `geam` for the product and the sum in one pass.
fn scale_and_add(meter: &Meter, blas: &CudaBlas, inputs: &[Vector<f32>]) -> Outcome {
    let problem = meter.problem;
    // The inputs are positive, so `asum` is their sum.
    let (terms, stride) = match problem.task.work {
        Work::Trace => (problem.inputs[0].shape[0], problem.inputs[0].shape[0] + 1),
        _ => (problem.len(), 1),
    };
    let (len, terms, stride) = (i32::try_from(problem.len())?, i32::try_from(terms)?, i32::try_from(stride)?);
    let variants = [
        ("scalar on the host", (CUBLAS_POINTER_MODE_HOST, Device::cpu())),
        ("scalar on the device", (CUBLAS_POINTER_MODE_DEVICE, meter.device.clone())),
    ];
    fastest(variants, |(mode, place)| {
        blas.set_pointer_mode(mode)?;
        let mut scalars = Vector::from_slice(&place, &[0f32, 1.0])?;
        let (handle, factor) = (*blas.handle(), scalars.as_mut_ptr());
        let [a, b, c, d] = [0, 1, inputs.len() - 2, inputs.len() - 1].map(|k| inputs[k].as_ptr());
        meter.measure(meter.output::<f32, 1>()?, |y| {
            let (one, y) = (factor.wrapping_add(1), y.as_mut_ptr());
            // SAFETY: the arrays are alive, on the handle's stream and as long as the counts say, and the scalars
            // are where the pointer mode says.
            unsafe {
                match problem.task.work {
                    Work::Dot => sys::cublasSdot_v2(handle, terms, a, 1, b, 1, factor).result()?,
                    _ => sys::cublasSasum_v2(handle, terms, a, stride, factor).result()?,
                }
                sys::cublasSgeam(handle, CUBLAS_OP_N, CUBLAS_OP_N, len, 1, factor, c, len, one, d, len, y, len)
                    .result()?;
            }
            Ok(())
        })
    })
}
