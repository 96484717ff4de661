//! What a gradient is at a kink, at a tie, and on a side that is not taken.

use crate::support::{devices, vector};
use gpu_fuse::{Matrix, Vector};
use ndarray::arr2;

/// Checks the gradient of each form at its own point.
macro_rules! gradients_are {
    ($(|$x:ident| $form:expr, $at:expr => $want:expr;)+) => {
        $({
            #[gpu_fuse::fuse]
            fn gradient($x: &Vector<f32>) -> Vector<f32> {
                grad(|$x| $form, $x)
            }
            println!("{}", stringify!($form));
            for device in devices() {
                expect!(gradient(&vector(&device, &$at)).unwrap() => $want; 1e-6);
            }
        })+
    };
}

#[test]
fn what_is_not_used_adds_exactly_zero() {
    gradients_are! {
        |x| sum(if x > 0.0 { sqrt(x) } else { 0.0 }), [4.0, 0.0, -1.0] => [0.25, 0.0, 0.0];
        |x| if x[0] > 0.0 { sum(x) } else { sum(sqrt(x)) }, [4.0, 0.0, -1.0] => [1.0, 1.0, 1.0];
        |x| ln(x)[0] + max(sqrt(x[..2])) + sum(sqrt(x).max(1.0)), [4.0, 0.0, -1.0] => [0.75, 0.0, 0.0];
        |x| sum(grad(|x| sum(if x > 0.0 { x * sqrt(x) } else { 0.0 }), x)), [4.0, 0.0, -1.0] => [0.375, 0.0, 0.0];
    }
}

#[test]
fn kinks_and_ties() {
    gradients_are! {
        |x| norm(x) * norm(x) + sum(abs(x)) + std(x) + hypot(x[0], x[1]), [0.0, 0.0] => [0.0, 0.0];
        |x| max(x) + 4.0 * min(x), [3.0, 3.0, 1.0] => [0.5, 0.5, 4.0];
        |x| sum(x.max(0.0)) + 4.0 * sum(x.clamp(-1.0, 1.0)), [0.0, 1.0, -1.0, 2.0] => [4.5, 3.0, 2.0, 1.0];
        |x| sum(cummax(x)), [1.0, 3.0, 2.0, 3.0, 0.0] => [1.0, 3.0, 0.0, 1.0, 0.0];
        |x| sum(x.scatter_max([0, 0, 2][arange(3)], x.flip(0))), [2.0, 2.0, 1.0] => [1.5, 1.5, 0.0];
    }
}

#[test]
fn zeros_in_products_and_powers() {
    gradients_are! {
        |x| prod(x[..3]) + prod(x[1..]), [2.0, 0.0, 3.0, 0.0] => [0.0, 6.0, 0.0, 0.0];
        |x| sum(cumprod(x)), [2.0, 0.0, 3.0, 0.0] => [1.0, 8.0, 0.0, 0.0];
        |x| grad(|x| prod(x) + sum(cumprod(x)), x)[1], [2.0, 0.0, 3.0, 0.0] => [4.0, 0.0, 2.0, 12.0];
        |x| sum(x.powf(x[2]) + x.powi(0) + x.powf(0.0)), [0.0, 1.0, 2.0] => [0.0, 2.0, 4.0 + 4.0 * 2f64.ln()];
    }
}

#[test]
fn broadcasts_and_gathers_add_up() {
    #[gpu_fuse::fuse]
    fn both(m: &Matrix<f32>, x: &Vector<f32>, indices: &Vector<u32>) -> (Vector<f32>, Vector<f32>) {
        (grad(|v| sum(m * v), x[..2]), grad(|x| dot(x[indices], [2.0, 3.0, 7.0]), x))
    }
    for device in devices() {
        let m = Matrix::from_shape(&device, [2, 2], &[1.0, 2.0, 3.0, 4.0]).unwrap();
        let got = both(&m, &vector(&device, &[1.0; 3]), &vector(&device, &[1, 1, 0])).unwrap();
        expect!(got => [4.0, 6.0], [7.0, 5.0, 0.0]);
    }
}

#[test]
fn a_row_that_is_masked_out_may_have_no_numbers() {
    #[gpu_fuse::fuse]
    fn masked(x: &Matrix<f32>, w: &Matrix<f32>) -> (Matrix<f32>, Vector<f32>) {
        let is_known = !is_nan(x).any_keepdim(1);
        let of_matrix = grad(|w| sum(if is_known { dot(x, w) } else { 0.0 }), w);
        (of_matrix, grad(|w| sum(if is_known[[.., 0]] { dot(x, w) } else { 0.0 }), w[0]))
    }
    for device in devices() {
        let x = Matrix::from_shape(&device, [2, 2], &[f32::NAN, 2.0, 3.0, 4.0]).unwrap();
        let got = masked(&x, &Matrix::full(&device, [2, 2], 1.0).unwrap()).unwrap();
        expect!(got => arr2(&[[3.0, 3.0], [4.0, 4.0]]), [3.0, 4.0]);
    }
}
