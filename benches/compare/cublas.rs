//! cuBLAS, for the problems that it can express. It runs only on a GPU.

use crate::common::Outcome;
use crate::input::Input;
use crate::problem::{CUBLAS, Problem};
use crate::real::Real;
use cudarc::cublas::CudaBlas;
use cudarc::cublas::sys::{self, cublasOperation_t::*, cublasPointerMode_t::*};
use gpu_fuse::{Device, Matrix, Vector};

/// The scalar in `scalar * c + d`. The inputs are positive, so `asum` gives their sum.
#[derive(Clone, Copy)]
pub enum Reduction<'a> {
    Dot(&'a Vector<f32>, &'a Vector<f32>),
    Sum(&'a Vector<f32>),
    Trace(&'a Matrix<f32>),
}

fn open(device: &Device) -> Outcome<CudaBlas> {
    // SAFETY: cuBLAS has initialisers that are safe to run.
    if !unsafe { sys::is_culib_present() } {
        return Err("missing: libcublas is not on the library path".into());
    }
    Ok(CudaBlas::new(device.cudarc_stream()?.clone())?)
}

/// `dot(m, x)`, or else `dot(x, m)`, for a square matrix.
pub fn product(problem: &mut Problem, m: &Matrix<f32>, x: &Input<f32, 1>, matrix_first: bool) {
    assert_eq!(m.shape(), [x.len(); 2]);
    if !problem.device.is_cuda() {
        return;
    }
    // cuBLAS takes the rows for columns, so it sees the transpose.
    let operation = if matrix_first { CUBLAS_OP_T } else { CUBLAS_OP_N };
    problem.enter(CUBLAS, "", |problem, id| {
        let (blas, side) = (open(problem.device)?, i32::try_from(x.len())?);
        problem.measure(id, x.blank()?, |y| {
            let (handle, m, x, y) = (*blas.handle(), m.as_ptr(), x.as_ptr(), y.as_mut_ptr());
            // SAFETY: the arrays are alive, on the handle's stream and of this side, and a new handle takes its
            // scalars from the host.
            Ok(unsafe { sys::cublasSgemv_v2(handle, operation, side, side, &1.0, m, side, x, 1, &0.0, y, 1) }
                .result()?)
        })
    });
}

/// `dot(a, b)` for square matrices of `f32` or `f64`. A new handle does not round to TF32.
pub fn matrix_product<T: Real>(problem: &mut Problem, a: &Input<T, 2>, b: &Matrix<T>) {
    assert!(a.shape() == b.shape() && a.shape()[0] == a.shape()[1] && T::NAME.starts_with("float"));
    if !problem.device.is_cuda() {
        return;
    }
    problem.enter(CUBLAS, "", |problem, id| {
        let (blas, n) = (open(problem.device)?, i32::try_from(a.shape()[0])?);
        problem.measure(id, a.blank()?, |c| {
            let (handle, a, b, c) = (*blas.handle(), a.as_ptr(), b.as_ptr(), c.as_mut_ptr());
            // cuBLAS sees the transposes, so the factors change places.
            macro_rules! gemm {
                ($name:ident) => {
                    sys::$name(
                        handle,
                        CUBLAS_OP_N,
                        CUBLAS_OP_N,
                        n,
                        n,
                        n,
                        &1.0,
                        b.cast(),
                        n,
                        a.cast(),
                        n,
                        &0.0,
                        c.cast(),
                        n,
                    )
                };
            }
            // SAFETY: the arrays are alive, on the handle's stream, of this side and of the function's type, and a new
            // handle takes its scalars from the host.
            Ok(unsafe { if size_of::<T>() == 4 { gemm!(cublasSgemm_v2) } else { gemm!(cublasDgemm_v2) } }.result()?)
        })
    });
}

/// A reduction, then `geam` for the product and the sum in one pass.
pub fn scale_and_add(problem: &mut Problem, reduction: Reduction, c: &Input<f32, 1>, d: &Vector<f32>) {
    assert_eq!(c.len(), d.len());
    if !problem.device.is_cuda() {
        return;
    }
    let (a, b, terms, stride) = match reduction {
        Reduction::Dot(a, b) => (a.as_ptr(), Some(b.as_ptr()), a.len().min(b.len()), 1),
        Reduction::Sum(a) => (a.as_ptr(), None, a.len(), 1),
        Reduction::Trace(m) => (m.as_ptr(), None, m.shape()[0].min(m.shape()[1]), m.shape()[1] + 1),
    };
    for (variant, mode, place) in [
        ("scalar on the host", CUBLAS_POINTER_MODE_HOST, &Device::cpu()),
        ("scalar on the device", CUBLAS_POINTER_MODE_DEVICE, problem.device),
    ] {
        problem.enter(CUBLAS, variant, |problem, id| {
            let (len, terms, stride) = (i32::try_from(c.len())?, i32::try_from(terms)?, i32::try_from(stride)?);
            let (blas, mut scalars) = (open(problem.device)?, Vector::from_slice(place, &[0f32, 1.0])?);
            blas.set_pointer_mode(mode)?;
            let (handle, factor) = (*blas.handle(), scalars.as_mut_ptr());
            problem.measure(id, c.blank()?, |y| {
                let (one, c, d, y) = (factor.wrapping_add(1), c.as_ptr(), d.as_ptr(), y.as_mut_ptr());
                // SAFETY: the arrays are alive, on the handle's stream and as long as the counts say, and the scalars
                // are where the pointer mode says.
                unsafe {
                    match b {
                        Some(b) => sys::cublasSdot_v2(handle, terms, a, 1, b, 1, factor).result()?,
                        None => sys::cublasSasum_v2(handle, terms, a, stride, factor).result()?,
                    }
                    sys::cublasSgeam(handle, CUBLAS_OP_N, CUBLAS_OP_N, len, 1, factor, c, len, one, d, len, y, len)
                        .result()?;
                }
                Ok(())
            })
        });
    }
}
