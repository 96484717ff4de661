//! Ordinary kernels, each written from its mathematics as a user would write it, beside plain Rust loops.
//!
//! The plain loops are what a careful programmer writes first: rows are slices, so that the inner loops have no bounds
//! checks and can vectorise, but there is no tiling and no `unsafe`. A kernel's state stays bounded however often it is
//! called, since subnormal or infinite values would change its speed.

pub mod fields;
pub mod fluids;
pub mod learning;
pub mod linear;
pub mod particles;
pub mod stencils;
pub mod sweeps;

/// The time steps in one call.
pub const STEPS: usize = 10;

/// Row `i` of a matrix whose rows have `n` elements.
pub fn row<T>(matrix: &[T], n: usize, i: usize) -> &[T] {
    &matrix[i * n..][..n]
}

pub fn row_mut<T>(matrix: &mut [T], n: usize, i: usize) -> &mut [T] {
    &mut matrix[i * n..][..n]
}

/// Row `i` with the rows above and below it.
pub fn rows_round<T>(matrix: &[T], n: usize, i: usize) -> [&[T]; 3] {
    [row(matrix, n, i - 1), row(matrix, n, i), row(matrix, n, i + 1)]
}

pub fn dot<T: num_traits::Float>(a: &[T], b: &[T]) -> T {
    a.iter().zip(b).fold(T::zero(), |sum, (&a, &b)| sum + a * b)
}

/// A constant, in the type that generic plain loops compute in.
pub fn number<T: num_traits::Float>(value: f64) -> T {
    T::from(value).expect("floats convert")
}
