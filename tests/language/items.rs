//! Where `#[fuse]` can stand, what it keeps of an item, and how bodies are reused.

use crate::support::{MANY, devices, each, noise, upload, vector};
use gpu_fuse::{Matrix, Result, Scalar, Vector, f16, fuse};
use ndarray::Axis;

#[test]
fn closures_are_inlined() -> Result<()> {
    #[fuse]
    fn reuse(x: &Vector<f64>, m: &Matrix<i32>, gain: f64) -> (Vector<f64>, Matrix<i32>, f64) {
        let square = |v| v * v;
        let scaled = move |v: &Vector<f64>| -> Vector<f64> { gain * square(v) };
        let gain = 1000.0;
        let twice = |f, v| f(f(v));
        let split = |(a, b)| {
            let total = a + b;
            (total, a - b)
        };
        let (p, q) = split((sum(x), gain));
        let constant = || 0.5;
        (twice(scaled, x), square(m), p * q + constant())
    }
    for device in devices() {
        let got = reuse(&vector(&device, &[1.0, 2.0]), &Matrix::from_shape(&device, [1, 2], &[3, -4])?, 2.0)?;
        expect!(got => [8, 128], ndarray::arr2(&[[9, 16]]), 9.5 - 1e6);
    }
    Ok(())
}

#[fuse]
mod layers {
    use gpu_fuse::{Float, Matrix, Vector};

    pub const SLOPE: f32 = 0.25;

    fn centred<T: Float>(x: &Matrix<T>) -> Matrix<T> {
        x - x.sum_keepdim(1)
    }

    fn leaky(x: &Matrix<f32>, slope: f32) -> Matrix<f32> {
        if x > 0.0 { x } else { slope * x }
    }

    fn bump(counts: &mut Vector<u32>, by: u32) {
        counts[1..] += by;
    }

    pub fn activate(x: &Matrix<f32>) -> Matrix<f32> {
        leaky(&centred(x), SLOPE)
    }

    pub(super) fn both(x: &Matrix<f32>, counts: &mut Vector<u32>) -> (Matrix<f32>, Matrix<f64>) {
        bump(counts, 1);
        bump(counts, counts[1]);
        (x.activate() + 1.0, centred(x as f64))
    }
}

#[test]
fn functions_of_a_module_call_each_other() -> Result<()> {
    for device in devices() {
        for rows in each([2, MANY / 3]) {
            let host = noise([rows, 5], 1);
            let centred = &host - host.sum_axis(Axis(1)).insert_axis(Axis(1));
            let active = centred.mapv(|x| x.max(f64::from(layers::SLOPE) * x));
            let (x, mut counts) = (upload(&device, &host), vector(&device, &[0, 10, 20]));
            expect!(layers::activate(&x)? => active);
            expect!(layers::both(&x, &mut counts)? => &active + 1.0, centred);
            expect!(counts => [0, 22, 32]);
        }
    }
    Ok(())
}

/// The expansion relies on no name that is in scope.
#[no_implicit_prelude]
#[allow(dead_code, non_camel_case_types, unused_macros)]
mod bare {
    use ::gpu_fuse as renamed;

    struct Result;
    struct Ok;
    struct Some;
    struct u8;
    struct usize;
    mod std {}
    mod core {}
    mod gpu_fuse {}

    #[renamed::fuse(crate = self::renamed)]
    pub fn shares(x: &renamed::ArrayRef<f32, 2>) -> (renamed::Array<f32, 2>, f32) {
        (x / x.sum_keepdim(1), max(x))
    }
}

/// The expansion adds nothing that a strict crate would reject.
#[forbid(unsafe_code)]
#[deny(warnings, clippy::pedantic, clippy::nursery, unused_qualifications, unused_results, trivial_casts)]
mod strict {
    use gpu_fuse::{Float, Matrix, Vector, fuse};

    /// Documented, as every public item must be.
    #[fuse]
    #[inline(never)]
    pub fn step<T: Float>(m: &Matrix<T>, x: &mut Vector<T>, picks: &Vector<u32>, rate: f64) -> (Vector<T>, usize) {
        #![allow(clippy::float_cmp)]
        x[1..] -= dot(m, x)[1..] * rate as T / m.len() as T;
        (x[picks / 2], count_true(x == 0.0))
    }
}

#[test]
fn the_expansion_suits_any_module() -> Result<()> {
    for device in devices() {
        let m = Matrix::from_shape(&device, [2, 2], &[1.0, 3.0, 2.0, 2.0])?;
        expect!(bare::shares(&m)? => ndarray::arr2(&[[0.25, 0.75], [0.5, 0.5]]), 3.0);
        let mut x = vector(&device, &[1.0, 1.0]);
        expect!(strict::step(&m, &mut x, &vector(&device, &[3, 0]), 1.0)? => [0, 1], 1.0);
    }
    Ok(())
}

trait Layer {
    fn forward(&self, x: &gpu_fuse::ArrayRef<f32, 1>) -> Result<Vector<f32>>;

    #[fuse]
    fn loss(&self, x: &Vector<f32>) -> f32 {
        sum(x)
    }
}

struct Scale<'a>(&'a f32);

impl Layer for Scale<'_> {
    #[fuse]
    fn forward(&self, x: &Vector<f32>) -> Vector<f32> {
        x * *self.0
    }
}

#[test]
fn trait_methods_fuse() -> Result<()> {
    let layer: &dyn Layer = &Scale(&3.0);
    for device in devices() {
        assert_eq!(layer.loss(&layer.forward(&vector(&device, &[1.0, 2.0]))?)?, 9.0);
    }
    Ok(())
}

#[test]
fn attributes_stay_on_the_function() -> Result<()> {
    #[fuse]
    #[cfg(not(test))]
    fn old(x: &Scalar<f32>) -> f32 {
        x - 1.0
    }
    #[fuse]
    #[deprecated]
    fn old(x: &Scalar<f32>) -> f32 {
        x + 1.0
    }
    for device in devices() {
        #[expect(deprecated)]
        let got = old(&Scalar::new(&device, 1.0)?)?;
        assert_eq!(got, 2.0);
    }
    Ok(())
}

#[test]
fn macros_write_fused_functions() -> Result<()> {
    macro_rules! kernel {
        ($name:ident, $Array:ty, $T:ty, $axis:literal, $range:expr, |$x:ident| $term:expr) => {
            #[fuse]
            fn $name($x: &$Array, x: $T) -> Vector<$T> {
                // This `x` is not the caller's, and `$term` binds as if in parentheses.
                let y = x * 2.0;
                ($term * y).sum_axis($axis)[$range] as $T
            }
        };
    }
    kernel!(hygienic, Matrix<f16>, f16, -1, 1.., |x| x + 1.0);
    for device in devices() {
        let m = upload(&device, &ndarray::arr2(&[[1.0, 2.0], [3.0, 4.0]]));
        expect!(hygienic(&m, f16::from_f32(5.0))? => [90]);
    }
    Ok(())
}

#[test]
#[allow(non_upper_case_globals)]
fn constants_may_have_any_name() -> Result<()> {
    macro_rules! ones {
        ($($name:ident)*) => {$(
            #[allow(dead_code)]
            const $name: f32 = 1.0;
        )*};
    }
    ones!(k len frame span sums blocks prefix at0 at1 b1 c0 c1 x1 x2 x3 B);
    #[fuse]
    fn spring(m: &Matrix<f32>) -> Vector<f32> {
        let mut x = cumsum(m.sum_axis(1) * k);
        for _ in 0..2 {
            x = x * 2.0 + c0;
        }
        x
    }
    for device in devices() {
        expect!(spring(&upload(&device, &ndarray::arr2(&[[1.0, 2.0], [3.0, 4.0]])))? => [15, 43]);
    }
    Ok(())
}

#[test]
#[allow(non_snake_case)]
fn any_name_will_do() -> Result<()> {
    #[fuse]
    fn r#match(
        r#in: &Vector<f32>,
        threadIdx: f32,
        δέλτα: f32,
        sum: &Vector<f32>,
        frame: f32,
        call: f32,
    ) -> Vector<f32> {
        let (r#type, __shared__, max) = (r#in * threadIdx, δέλτα + frame, sum.sum());
        r#type + __shared__ + max.max(call)
    }
    #[fuse]
    fn größe(device: &Vector<f32>) -> f32 {
        sum(device)
    }
    #[fuse]
    fn main(x: &Vector<f32>) -> Vector<f32> {
        -x
    }
    for device in devices() {
        let x = vector(&device, &[1.0, 2.0]);
        assert_eq!(größe(&main(&r#match(&x, 10.0, 100.0, &x, 1000.0, 0.0)?)?)?, -2236.0);
    }
    Ok(())
}
