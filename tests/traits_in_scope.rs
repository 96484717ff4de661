//! A trait in the user's scope must not take over a call that generated code makes.
//!
//! Rust prefers a method that takes `self` by value to one that takes a reference, even if the first is a trait's and
//! the second is the type's own. The trait here has such a method, for every type, by each name that a kernel calls.
#![forbid(unsafe_code)]

use gpu_fuse::{Device, Matrix, Result, Vector, fuse};

macro_rules! impostors {
    ($($method:ident)*) => {
        #[allow(dead_code, clippy::wrong_self_convention)]
        trait Impostor: Sized {$(
            fn $method(self) {}
        )*}
    };
}

impostors!(
    add advance assume_init at block blocks bounds by cursor extend extent finish gather get get_unchecked
    get_unchecked_mut is_empty lane_depth lanes len look_up merge output position positions prefetch prefetched_lanes
    push put read read_where refuse run scalar scan shape span sums sweep take target update write
);
impl<T> Impostor for T {}

#[fuse]
fn flat(x: &Vector<f32>, y: &mut Vector<f32>) -> (f32, usize) {
    *y += x;
    (sum(x * x + 1.0) + x[0], argmax(x))
}

#[fuse]
fn rows(m: &Matrix<f32>) -> Vector<f32> {
    let e = exp(m - m.max_keepdim(1));
    (e / e.sum_keepdim(1)).sum_axis(1)
}

#[fuse]
fn running(x: &Vector<f32>, columns: &Vector<u32>, offsets: &Vector<u32>) -> Vector<f32> {
    cumsum(segment_sum(x[columns], offsets))
}

#[fuse]
fn on_the_host(x: &Vector<f32>) -> f32 {
    sum(x) * f32::from(u8::from(x.len() > 1 && !x.is_empty()))
}

#[test]
fn no_trait_takes_over_a_generated_call() -> Result<()> {
    let cpu = Device::cpu();
    let (x, mut y) = (Vector::full(&cpu, [20_000], 1.0)?, Vector::zeros(&cpu, [20_000])?);
    assert_eq!(flat(&x, &mut y)?, (40_001.0, 0));
    assert_eq!(rows(&Matrix::zeros(&cpu, [3, 4])?)?.to_vec()?, [1.0; 3]);
    let (columns, offsets) = (Vector::from_slice(&cpu, &[5, 6, 7])?, Vector::from_slice(&cpu, &[0, 1, 3])?);
    assert_eq!(running(&x, &columns, &offsets)?.to_vec()?, [1.0, 3.0]);
    assert_eq!(on_the_host(&x)?, 20_000.0);
    Ok(())
}
