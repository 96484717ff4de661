//! Random and complex numbers, beside plain Rust loops over `rand_distr` and `num-complex`.

pub mod complex;
pub mod random;
