//! Reductions over several axes, and declared extents.

use crate::support::{Host, LAYOUTS, Laid, devices, each, noise, upload};
use gpu_fuse::{Array, Matrix, Vector, fuse};
use ndarray::Axis;

#[test]
fn a_list_or_a_chain_of_axes_is_one_reduction() {
    #[fuse]
    fn statistics(
        x: &Array<f64, 4>,
    ) -> (Vector<f64>, Vector<f64>, Array<f64, 4>, Matrix<f64>, Vector<f64>, Vector<usize>) {
        let chained = x.sum_axis(3).sum_axis(2).sum_axis(0);
        (
            x.mean_axis([0, 2, 3]),
            chained,
            x.sum_keepdim([1, 2]),
            x.max_axis([-1, 0]),
            x.var_axis([0, 2, 3]),
            x.argmax_axis([0, 2, 3]),
        )
    }
    for device in devices() {
        for (shape, layout) in
            each([[3, 4, 5, 6], [2, 3, 40, 70], [5, 37, 1, 2]].into_iter().zip([LAYOUTS[0], LAYOUTS[1], LAYOUTS[4]]))
        {
            let x = noise(shape, 1);
            let per_channel = |f: &dyn Fn(Vec<f64>) -> f64| {
                Host::<1>::from_iter(x.axis_iter(Axis(1)).map(|it| f(it.iter().copied().collect())))
            };
            let mean = |xs: &[f64]| xs.iter().sum::<f64>() / xs.len() as f64;
            let variance = per_channel(&|xs| mean(&Vec::from_iter(xs.iter().map(|x| (x - mean(&xs)).powi(2)))));
            let first_greatest =
                per_channel(&|xs| (0..xs.len()).fold(0, |best, k| if xs[k] > xs[best] { k } else { best }) as f64);
            let kept = x.sum_axis(Axis(2)).sum_axis(Axis(1)).insert_axis(Axis(1)).insert_axis(Axis(1));
            let most = x.fold_axis(Axis(3), -9.0, |a, &b| b.max(*a)).fold_axis(Axis(0), -9.0, |a, &b| b.max(*a));
            let got = statistics(&Laid::new(&device, &x, layout).view()).unwrap();
            expect!(got => per_channel(&|xs| mean(&xs)), per_channel(&|xs| xs.iter().sum()), kept, most, variance, first_greatest; 1e-12);
        }
    }
}

#[fuse]
fn directions(p: &Matrix<f32>) -> (Matrix<f32>, Vector<usize>, Vector<f32>) {
    let [_, 3] = p.shape();
    (p / p.norm_keepdim(1), p.argmin_axis(1), p.mean_axis(0))
}

#[test]
fn a_declared_axis_gives_what_any_other_does() {
    for device in devices() {
        for layout in each(LAYOUTS) {
            let mut p = noise([301, 3], 2);
            // Their squares are out of the range of `f32`.
            p.row_mut(0).assign(&ndarray::arr1(&[3e30, -4e30, 0.0]));
            p.row_mut(1).assign(&ndarray::arr1(&[-3e-30, -3e-30, 0.0]));
            let lengths = p.map_axis(Axis(1), |row| row.dot(&row).sqrt()).insert_axis(Axis(1));
            let least =
                p.map_axis(Axis(1), |row| (0..3).fold(0, |best, k| if row[k] < row[best] { k } else { best }) as f64);
            let got = directions(&Laid::new(&device, &p, layout).view()).unwrap();
            expect!(got => &p / lengths, least, p.mean_axis(Axis(0)).unwrap(); 1e-6);
        }
    }
}

#[test]
fn another_extent_than_is_declared_is_refused() {
    for device in devices() {
        expect_error!(directions(&upload(&device, &noise([5, 4], 1))) => ShapeMismatch, "3", "[5, 4]");
    }
}
