//! Every reduction, whole and along axes, and the products that are made of them.

use crate::support::{Host, LAYOUTS, Laid, Layout, MANY, Outputs, compare, devices, each, noise, upload, vector};
use gpu_fuse::{Array, Matrix, Result, Scalar, Vector, fuse};
use ndarray::{ArrayD, Axis, Dimension, arr0, arr2};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

/// Every reduction of `x`, in the order of `every_reduction!`.
fn statistics(x: &[f64]) -> Vec<f64> {
    let (n, sum) = (x.len() as f64, x.iter().sum::<f64>());
    let (mut least, mut most, mut product, mut positive) = (0, 0, 1.0, 0.0);
    let (mut squares, mut deviations, mut exponentials) = (0.0, 0.0, 0.0);
    for (i, &value) in x.iter().enumerate() {
        least = if value < x[least] { i } else { least };
        most = if value > x[most] { i } else { most };
        product *= if value > 3.9 { -1.0078125 } else { 1.0 };
        positive += f64::from(value > 0.0);
        squares += value * value;
        deviations += (value - sum / n) * (value - sum / n);
        exponentials += value.exp();
    }
    let (var, sample_var) = (deviations / n, deviations / (n - 1.0));
    let (any, all) = (f64::from(x[most] > 3.99), f64::from(x[least] > -3.99));
    let extremes = [x[least], x[most], least as f64, most as f64];
    let spreads = [squares.sqrt(), exponentials.ln(), var, var.sqrt(), sample_var, sample_var.sqrt()];
    [&[sum, product, sum / n], &extremes[..], &[any, all, positive], &spreads].concat()
}

fn whole<D: Dimension>(x: &ndarray::Array<f64, D>) -> Vec<ArrayD<f64>> {
    statistics(&Vec::from_iter(x.iter().copied())).into_iter().map(|value| arr0(value).into_dyn()).collect()
}

fn along<D: ndarray::RemoveAxis>(x: &ndarray::Array<f64, D>, axis: usize) -> Vec<ArrayD<f64>> {
    let lanes = x.map_axis(Axis(axis), |lane| statistics(&lane.to_vec()));
    (0..lanes.first().map_or(0, Vec::len)).map(|k| lanes.map(|all| all[k]).into_dyn()).collect()
}

/// `sum`, `argmax` and `var` out of [`statistics`]: one reduction of each size of state.
fn three(all: &[ArrayD<f64>]) -> [ArrayD<f64>; 3] {
    [0, 6, 12].map(|k| all[k].clone())
}

macro_rules! every_reduction {
    (
        fn $name:ident($In:ty) -> $Out:ident, $axis:tt:
        $sum:ident $prod:ident $mean:ident $min:ident $max:ident $argmin:ident $argmax:ident $any:ident $all:ident
        $count:ident $norm:ident $logsumexp:ident $var:ident $std:ident $sample_var:ident $sample_std:ident
    ) => {
        #[fuse]
        #[allow(clippy::type_complexity)]
        fn $name(x: &$In) -> (
            $Out<f32>, $Out<f32>, $Out<f32>, $Out<f32>, $Out<f32>, $Out<usize>, $Out<usize>, $Out<bool>, $Out<bool>,
            $Out<usize>, $Out<f32>, $Out<f32>, $Out<f32>, $Out<f32>, $Out<f32>, $Out<f32>,
        ) {
            let factors = if x > 3.9 { -1.0078125 } else { 1.0 };
            (
                x.$sum $axis, factors.$prod $axis, x.$mean $axis, x.$min $axis, x.$max $axis, x.$argmin $axis,
                x.$argmax $axis, (x > 3.99).$any $axis, (x > -3.99).$all $axis, (x > 0.0).$count $axis, x.$norm $axis,
                x.$logsumexp $axis, x.$var $axis, x.$std $axis, x.$sample_var $axis, x.$sample_std $axis,
            )
        }
    };
}

every_reduction! {
    fn of_all(Matrix<f32>) -> Scalar, ():
    sum prod mean min max argmin argmax any all count_true norm logsumexp var std sample_var sample_std
}

every_reduction! {
    fn of_rows(Matrix<f32>) -> Vector, (-1):
    sum_axis prod_axis mean_axis min_axis max_axis argmin_axis argmax_axis any_axis all_axis count_true_axis norm_axis
    logsumexp_axis var_axis std_axis sample_var_axis sample_std_axis
}

every_reduction! {
    fn of_columns(Matrix<f32>) -> Matrix, (0):
    sum_keepdim prod_keepdim mean_keepdim min_keepdim max_keepdim argmin_keepdim argmax_keepdim any_keepdim all_keepdim
    count_true_keepdim norm_keepdim logsumexp_keepdim var_keepdim std_keepdim sample_var_keepdim sample_std_keepdim
}

#[test]
fn every_reduction_of_a_whole_array() -> Result<()> {
    for shape in each([[1, 1], [1, 3], [7, 33], [3, 4099], [1, 40_000]]) {
        let x = noise(shape, 1);
        for device in devices() {
            compare(&of_all(&upload(&device, &x))?.list(), &whole(&x), 1e-5);
        }
    }
    Ok(())
}

#[test]
fn every_reduction_of_rows() -> Result<()> {
    for shape in each([[5, 1], [301, 3], [67, 10], [13, 33], [9, 1024], [3, 4099], [1, 40_000]]) {
        let x = noise(shape, 2);
        for device in devices() {
            compare(&of_rows(&upload(&device, &x))?.list(), &along(&x, 1), 1e-5);
        }
    }
    Ok(())
}

#[test]
fn every_reduction_of_columns() -> Result<()> {
    for shape in each([[1, 5], [3, 301], [33, 67], [4099, 3]]) {
        let x = noise(shape, 3);
        let want = Vec::from_iter(along(&x, 0).into_iter().map(|x| x.insert_axis(Axis(0))));
        for device in devices() {
            compare(&of_columns(&upload(&device, &x))?.list(), &want, 1e-5);
        }
    }
    Ok(())
}

#[fuse]
fn three_of_all(x: &Matrix<f32>) -> (f32, usize, f32) {
    (sum(x), argmax(x), var(x))
}

#[fuse]
fn three_of_rows(x: &Matrix<f32>) -> (Vector<f32>, Vector<usize>, Vector<f32>) {
    (sum_axis(x, 1), argmax_axis(x, 1), var_axis(x, 1))
}

#[test]
fn every_layout_reduces_in_the_order_as_written() -> Result<()> {
    for shape in each([[1, 1], [7, 10], [3001, 3], [67, 131], [2, 40_000]]) {
        // Rounding makes ties, which the order decides.
        let x = (noise(shape, 4) * 16.0).round() / 16.0;
        let (all, rows) = (three(&whole(&x)), three(&along(&x, 1)));
        for device in devices() {
            for layout in each(LAYOUTS) {
                let x = Laid::new(&device, &x, layout);
                compare(&three_of_all(&x.view())?.list(), &all, 2e-6);
                compare(&three_of_rows(&x.view())?.list(), &rows, 2e-6);
            }
        }
    }
    Ok(())
}

#[test]
fn broadcast_views_count_every_repeat() -> Result<()> {
    for device in devices() {
        for shape in each([[1, 131], [67, 1], [1, 1]]) {
            let small = noise(shape, 5);
            let (x, want) = (upload(&device, &small), small.broadcast([67, 131]).unwrap().to_owned());
            let x = x.broadcast_to([67, 131])?;
            compare(&three_of_all(&x)?.list(), &three(&whole(&want)), 2e-6);
            compare(&three_of_rows(&x)?.list(), &three(&along(&want, 1)), 2e-6);
        }
    }
    Ok(())
}

#[test]
fn empty_axes_give_identities_or_an_error() -> Result<()> {
    #[fuse]
    fn identities(x: &Matrix<f32>) -> (Vector<f32>, Vector<f32>, Vector<f32>, Vector<f32>, Vector<f32>, Vector<f32>) {
        (x.sum_axis(1), x.prod_axis(1), x.mean_axis(1), x.norm_axis(1), x.logsumexp_axis(1), x.var_axis(1))
    }
    #[fuse]
    fn masks(x: &Matrix<f32>) -> (bool, bool, usize, f32) {
        (any(x > 0.0), all(x > 0.0), count_true(x > 0.0), if x.len() > 0 { max(x) } else { -1.0 })
    }
    for device in devices() {
        let (no_columns, no_rows) = (Matrix::zeros(&device, [2, 0])?, Matrix::zeros(&device, [0, 2])?);
        expect!(identities(&no_columns)? => [0; 2], [1; 2], [NAN; 2], [0; 2], [-INF; 2], [NAN; 2]);
        assert_eq!(masks(&no_rows)?, (false, true, 0, -1.0));
        expect!(three_of_rows(&no_rows)? => [0; 0], [0; 0], [0; 0]);
        expect_error!(three_of_rows(&no_columns) => Empty, "three_of_rows", "argmax");
        expect_error!(three_of_all(&no_rows) => Empty, "three_of_all", "argmax");
    }
    Ok(())
}

#[test]
fn special_values_reach_the_result() -> Result<()> {
    #[fuse]
    fn special(x: &Matrix<f64>) -> (Vector<f64>, Vector<f64>, Vector<usize>, Vector<f64>, Vector<f64>, Vector<f64>) {
        (x.sum_axis(1), x.min_axis(1), x.argmax_axis(1), x.norm_axis(1), x.logsumexp_axis(1), x.std_axis(1).signum())
    }
    let ends = arr2(&[[1.0, NAN], [INF, 1.0], [INF, -INF], [-INF, -INF], [3000.0, 4000.0], [INF, INF]]);
    for device in devices() {
        for (n, layout) in each([(2, Layout::Dense), (3001, Layout::Dense), (3001, Layout::Transposed)]) {
            let mut x = Host::<2>::zeros([6, n]);
            x.row_mut(3).fill(-INF);
            x.column_mut(0).assign(&ends.column(0));
            x.column_mut(n - 1).assign(&ends.column(1));
            let least = |x: f64| if n > 2 { x.min(0.0) } else { x };
            expect!(special(&Laid::new(&device, &x, layout).view())? =>
                [NAN, INF, NAN, -INF, 7000.0, INF],
                [NAN, least(1.0), -INF, -INF, least(3000.0), least(INF)],
                [n - 1, 0, 0, 0, n - 1, 0],
                [NAN, INF, INF, INF, 5000.0, INF],
                [NAN, INF, INF, -INF, 4000.0, INF],
                [NAN, NAN, NAN, NAN, 1.0, NAN]; 1e-15);
        }
    }
    Ok(())
}

fn kept<const R: usize>(x: &Host<R>, axis: usize, reduce: fn(&[f64]) -> f64) -> ArrayD<f64>
where
    ndarray::Dim<[usize; R]>: ndarray::RemoveAxis,
{
    x.map_axis(Axis(axis), |lane| reduce(&lane.to_vec())).into_dyn().insert_axis(Axis(axis))
}

fn total(x: &[f64]) -> f64 {
    x.iter().sum()
}

fn largest(x: &[f64]) -> f64 {
    x.iter().copied().fold(-INF, f64::max)
}

#[test]
fn rows_use_their_own_reductions() -> Result<()> {
    #[fuse]
    fn softmax(x: &Matrix<f32>) -> Matrix<f32> {
        let e = exp(x - x.max_keepdim(-1));
        e / e.sum_keepdim(1) * x.shape()[1] as f32
    }
    let dense = [[0, 3], [5, 1], [3001, 3], [67, 10], [13, 33], [9, 1024], [3, 4099], [1, 40_000]];
    let strided = LAYOUTS.map(|layout| ([67, 131], layout));
    for (shape, layout) in each(dense.map(|shape| (shape, Layout::Dense)).into_iter().chain(strided)) {
        let x = noise(shape, 6);
        let want = x.exp() / kept(&x.exp(), 1, total) * shape[1] as f64;
        for device in devices() {
            expect!(softmax(&Laid::new(&device, &x, layout).view())? => want; 2e-6);
        }
    }
    Ok(())
}

#[test]
fn rows_columns_and_wholes_mix() -> Result<()> {
    #[fuse]
    fn mixed(x: &Matrix<f64>) -> (Matrix<f64>, Scalar<f64>, Vector<f64>) {
        let y = x - x.max_keepdim(0) - x.sum_keepdim(-1) + sum(x);
        (y, max(y.sum_axis(-2)), (y - max(y)).sum_axis(1))
    }
    for shape in each([[1, 1], [5, 7], [67, 131], [3, 4099]]) {
        let x = noise(shape, 7);
        let y = &x - kept(&x, 0, largest) - kept(&x, 1, total) + x.sum();
        let peak = |x: &ArrayD<f64>| x.fold(-INF, |a, &b| a.max(b));
        for device in devices() {
            expect!(mixed(&upload(&device, &x))? => y, peak(&y.sum_axis(Axis(0))), (&y - peak(&y)).sum_axis(Axis(1)));
        }
    }
    Ok(())
}

#[test]
fn any_axis_of_a_tensor_reduces() -> Result<()> {
    #[fuse]
    fn rank_three(x: &Array<f32, 3>) -> (Matrix<f32>, Array<f32, 3>, Vector<f32>, Array<f32, 3>) {
        (x.sum_axis(0), x - x.max_keepdim(-2), x.max_axis(2).sum_axis(0), x.sum_keepdim(0).max_keepdim(2))
    }
    #[fuse]
    fn rank_six(x: &Array<f32, 6>, v: &Vector<f32>) -> (Array<f32, 6>, Array<f32, 4>, usize) {
        (x - x.max_keepdim(3) + v, x.sum_axis(-6).sum_axis(3), argmax(x))
    }
    for device in devices() {
        for (shape, layout) in
            each([([2, 1, 3], Layout::Dense), ([11, 23, 37], Layout::Dense), ([5, 4, 3], Layout::Transposed)])
        {
            let x = noise(shape, 8);
            let (sums, peaks) = (x.sum_axis(Axis(0)), kept(&x, 2, largest).remove_axis(Axis(2)));
            expect!(rank_three(&Laid::new(&device, &x, layout).view())? =>
                sums, &x - kept(&x, 1, largest), peaks.sum_axis(Axis(0)), kept(&sums, 1, largest).insert_axis(Axis(0)));
        }
        for (shape, layout) in each([([3, 4, 5, 6, 3, 9], Layout::Sliced), ([2, 3, 1, 4, 3, 2], Layout::Transposed)]) {
            let (x, v) = (noise(shape, 9), noise(shape[5], 10));
            expect!(rank_six(&Laid::new(&device, &x, layout).view(), &upload(&device, &v))? =>
                &x - kept(&x, 3, largest) + &v, x.sum_axis(Axis(0)).sum_axis(Axis(3)), whole(&x)[6]);
        }
    }
    Ok(())
}

#[test]
fn every_run_gives_the_same_bits() -> Result<()> {
    for device in devices() {
        let x = upload(&device, &noise([3, 30_011], 11).mapv(|x| x.powi(9) / 3.0));
        let run = || -> Result<_> {
            let (all, rows) = (three_of_all(&x)?, three_of_rows(&x)?);
            Ok(Vec::from_iter(all.list().into_iter().chain(rows.list()).map(|output| output.texts())))
        };
        assert_eq!([run()?, run()?], [run()?, run()?]);
    }
    Ok(())
}

#[test]
fn products_match_ndarray() -> Result<()> {
    #[fuse]
    fn products(m: &Matrix<f64>, u: &Vector<f64>, v: &Vector<f64>) -> (Vector<f64>, Vector<f64>, Matrix<f64>, f64) {
        (dot(m, v), u.dot(m), outer(u, v), dot(u, dot(m, v)))
    }
    let dense = [[0, 3], [3, 0], [1, 1], [5, 7], [3, 4099]].map(|shape| (shape, Layout::Dense));
    let strided = [Layout::Dense, Layout::Flipped, Layout::Transposed].map(|layout| ([67, 131], layout));
    for (shape, layout) in each(dense.into_iter().chain(strided)) {
        let (m, u, v) = (noise(shape, 1), noise(shape[0], 2), noise(shape[1], 3));
        for device in devices() {
            let got = products(&Laid::new(&device, &m, layout).view(), &upload(&device, &u), &upload(&device, &v))?;
            expect!(got => m.dot(&v), u.dot(&m), &u.view().insert_axis(Axis(1)) * &v, u.dot(&m.dot(&v)));
        }
    }
    Ok(())
}

#[test]
fn a_dot_product_feeds_a_map() -> Result<()> {
    #[fuse]
    fn project(a: &Vector<f64>, b: &Vector<f64>, c: &Vector<f64>, d: &Vector<f64>) -> Vector<f64> {
        dot(a, b) * c + d
    }
    for device in devices() {
        // The two halves have lengths of their own.
        for (n, k) in each([(0, 3), (3, 0), (33, 33), (5, MANY), (MANY, 5), (MANY, MANY)]) {
            let hosts = [noise(n, 1), noise(n, 2), noise(k, 3), noise(k, 4)];
            let [a, b, c, d] = hosts.each_ref().map(|x| upload(&device, x));
            expect!(project(&a, &b, &c, &d)? => hosts[0].dot(&hosts[1]) * &hosts[2] + &hosts[3]);
        }
        let v = vector(&device, &[1.0, 2.0, 3.0]);
        assert_eq!(project(&v, &v, &v, &v)?.get(2)?, 45.0);
    }
    Ok(())
}

#[test]
fn diagonals_need_no_square() -> Result<()> {
    #[fuse]
    fn diagonals(m: &Matrix<f64>) -> (Scalar<f64>, Vector<f64>, Vector<f64>) {
        (trace(m) / m.shape()[0] as f64, diag(m), (m * 2.0).t().diag() - trace(m + 1.0))
    }
    for device in devices() {
        for (shape, layout) in each([[0, 0], [1, 1], [3, 5], [5, 3], [128, 128]].into_iter().zip(LAYOUTS)) {
            let m = noise(shape, 1);
            let (diagonal, got) = (m.diag(), diagonals(&Laid::new(&device, &m, layout).view())?);
            expect!(got => diagonal.sum() / shape[0] as f64, diagonal, &diagonal * 2.0 - (&diagonal + 1.0).sum());
        }
    }
    Ok(())
}
