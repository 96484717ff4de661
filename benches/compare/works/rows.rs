//! What the works on each row of a matrix share.

use crate::check::{tabulate, total};
use crate::input::Input;
use crate::problem::{NDARRAY, Problem};
use crate::real::Real;
use crate::zipped::each;
use gpu_fuse::bf16;
use ndarray::{Array1, Array2, ArrayView1, ArrayViewMut1, Axis};

/// The length of a row, where the work does not fix it.
pub fn width(problem: &Problem) -> usize {
    match problem.size {
        ..10_000 => 100,
        10_000..0x10_0000 => 1000,
        _ => 1024,
    }
}

/// As many whole rows as the size holds, if it holds any.
pub fn shape(problem: &Problem, width: usize) -> Option<[usize; 2]> {
    (width <= problem.size).then_some([problem.size / width, width])
}

/// For a reference: the sum over each row of `term(row, element)`.
pub fn totals<T: Real>(x: &Input<T, 2>, term: impl Fn(usize, f64) -> f64 + Sync) -> Vec<f64> {
    let [rows, width] = x.shape();
    tabulate(rows, |row| total(width, |column| term(row, x.at(row * width + column))))
}

pub fn column(x: Array1<f32>) -> Array2<f32> {
    x.insert_axis(Axis(1))
}

/// Enters ndarray's operators, which take the whole matrix, and the loop by hand, which writes one row from another.
pub fn enter_ndarray<T: ViaF32>(
    problem: &mut Problem,
    x: &Input<T, 2>,
    matrix: impl Fn(&Array2<f32>) -> Array2<f32>,
    row: impl Fn(ArrayViewMut1<f32>, ArrayView1<f32>) + Sync,
) {
    problem.host_returning(NDARRAY, || T::matrix(x.host(), &matrix));
    problem.zipped(
        || x.host_blank(),
        |threads, y| each!(threads, y.rows_mut(), x.host().rows(); |y, x| T::row(y, x, &row)),
    );
}

/// Applies a formula in `f32`. ndarray has no accurate sum of `bf16`, so that is widened, and the result rounded.
pub trait ViaF32: Real {
    fn matrix(x: &Array2<Self>, formula: impl Fn(&Array2<f32>) -> Array2<f32>) -> Array2<Self>;
    fn row(y: ArrayViewMut1<Self>, x: ArrayView1<Self>, formula: impl Fn(ArrayViewMut1<f32>, ArrayView1<f32>));
}

impl ViaF32 for f32 {
    fn matrix(x: &Array2<f32>, formula: impl Fn(&Array2<f32>) -> Array2<f32>) -> Array2<f32> {
        formula(x)
    }

    fn row(y: ArrayViewMut1<f32>, x: ArrayView1<f32>, formula: impl Fn(ArrayViewMut1<f32>, ArrayView1<f32>)) {
        formula(y, x);
    }
}

impl ViaF32 for bf16 {
    fn matrix(x: &Array2<bf16>, formula: impl Fn(&Array2<f32>) -> Array2<f32>) -> Array2<bf16> {
        formula(&x.mapv(bf16::to_f32)).mapv(bf16::from_f32)
    }

    fn row(mut y: ArrayViewMut1<bf16>, x: ArrayView1<bf16>, formula: impl Fn(ArrayViewMut1<f32>, ArrayView1<f32>)) {
        let mut wide = Array1::zeros(x.len());
        formula(wide.view_mut(), x.mapv(bf16::to_f32).view());
        y.zip_mut_with(&wide, |y, &wide| *y = bf16::from_f32(wide));
    }
}
