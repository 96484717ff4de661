//! Implements [`Real`](crate::number::Real) for `f32` and `f64`. `docs/accuracy.md` has the error bounds.

mod coefficients;
mod costly;
mod kernels;
pub(crate) mod philox;
mod real;

#[cfg(test)]
mod tests;
