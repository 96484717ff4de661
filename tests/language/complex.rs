//! Complex numbers, against num-complex in `f64`.

use crate::support::{LAYOUTS, Laid, MANY, devices, each, noise, vector};
use gpu_fuse::{Array, Complex, Device, Float, Matrix, Scalar, Storable, Vector, fuse};
use std::f64::consts::PI;

type Z = Complex<f64>;
const I: Z = Z::new(0.0, 1.0);

fn numbers(len: usize, seed: u64) -> Vec<Z> {
    noise(len, seed).iter().zip(&noise(len, seed + 100)).map(|(&re, &im)| Z::new(re, im)).collect()
}

fn single(device: &Device, z: &[Z]) -> Vector<Complex<f32>> {
    vector(device, &Vec::from_iter(z.iter().map(|z| Complex::new(z.re as f32, z.im as f32))))
}

/// `tolerance` is relative to the modulus, but absolute below 1.
#[track_caller]
fn check<T: Float + Into<f64>, const R: usize>(
    got: &Array<Complex<T>, R>,
    want: impl IntoIterator<Item = Z>,
    tolerance: f64,
) where
    Complex<T>: Storable,
{
    let (got, want) = (got.to_vec().unwrap(), Vec::from_iter(want));
    assert_eq!(got.len(), want.len());
    for (i, (got, want)) in got.into_iter().zip(want).enumerate() {
        let got = Z::new(got.re.into(), got.im.into());
        assert!((got - want).norm() <= tolerance * want.norm().max(1.0), "element {i}: {got} should be {want}");
    }
}

macro_rules! like_num_complex {
    ($name:ident, $T:ty, $tolerance:expr, |$a:ident, $b:ident, $x:ident| $($form:expr $(=> $reference:expr)?;)+) => {
        #[test]
        fn $name() {
            #[fuse]
            fn fused($a: &Vector<Complex<$T>>, $b: &Vector<Complex<$T>>, $x: &Vector<$T>) -> Matrix<Complex<$T>> {
                stack([$($form),+], 1)
            }
            let (a, b, x) = (numbers(MANY, 1), numbers(MANY, 2), noise(MANY, 3) + 4.5);
            let reference = |i: usize| {
                let ($a, $b, $x) = (a[i], b[i], x[i]);
                [$(Z::from(like_rust!(@last $form $(, $reference)?))),+]
            };
            for device in devices() {
                let narrow = |z: &[Z]| Vec::from_iter(z.iter().map(|z| Complex::new(z.re as $T, z.im as $T)));
                let (a, b) = (vector(&device, &narrow(&a)), vector(&device, &narrow(&b)));
                let got = fused(&a, &b, &crate::support::upload(&device, &x)).unwrap();
                check(&got, (0..MANY).flat_map(reference), $tolerance);
            }
        }
    };
}

macro_rules! in_both_types {
    ($($name:ident: $T:ty, $tolerance:expr;)+) => {$(
        like_num_complex!($name, $T, $tolerance, |a, b, x|
            a + b - a * b;
            a / b;
            -a * x + 2.0;
            x / a - x;
            1.0 - a / x;
            a.conj();
            exp(a) => a.exp();
            a.ln();
            a.sqrt();
            a.powi(5) + b.powi(-2) + a.powi(0);
            Complex::new(a.im, x) * Complex::cis(b.re);
            Complex::new(abs(a), a.arg()) => Z::new(a.norm(), a.arg());
            a * b.norm_sqr();
            if a == b || a.re > 0.0 && a != b { a } else { b };
        );
    )+};
}

in_both_types! {
    single_precision_is_like_num_complex: f32, 2e-6;
    double_precision_is_like_num_complex: f64, 4e-15;
}

#[fuse]
fn edges(a: &Vector<Complex<f32>>, b: &Vector<Complex<f32>>) -> [Vector<Complex<f32>>; 5] {
    [a / b, Complex::new(a.abs(), 0.0), a.sqrt(), a.ln(), a.exp()]
}

#[test]
fn nothing_overflows_on_the_way() {
    for device in devices() {
        let a = [Z::new(1e30, 1e30), Z::new(3e30, 4e30), Z::new(3e-30, -4e-30), Z::new(3e38, 3e38)];
        let b = [Z::new(2e30, 0.0), Z::new(4e30, -3e30), Z::new(1e-30, 1e-30), Z::new(3e38, -3e38)];
        let [quotient, modulus, root, logarithm, _] = edges(&single(&device, &a), &single(&device, &b)).unwrap();
        check(&quotient, (0..4).map(|i| a[i] / b[i]), 3e-7);
        check(&root, a.map(Z::sqrt), 3e-7);
        check(&logarithm, a.map(Z::ln), 3e-7);
        let moduli = Vec::from_iter(modulus.to_vec().unwrap().iter().map(|z| z.re));
        assert!((moduli[1] / 5e30 - 1.0).abs() < 2e-7 && (moduli[2] / 5e-30 - 1.0).abs() < 2e-7, "{moduli:?}");
    }
}

#[test]
fn the_sign_of_zero_chooses_the_side_of_a_branch_cut() {
    for device in devices() {
        let a = single(&device, &[Z::new(-4.0, -0.0), Z::new(-4.0, 0.0), Z::new(-1.0, -0.0), Z::new(0.0, 0.0)]);
        let [_, _, root, logarithm, power] = edges(&a, &a).unwrap();
        check(&root, [-2.0 * I, 2.0 * I, -I, 0.0 * I], 0.0);
        let logarithms = logarithm.to_vec().unwrap();
        assert_eq!(logarithms[2..], [Complex::new(0.0, -PI as f32), Complex::new(f32::NEG_INFINITY, 0.0)]);
        assert_eq!(power.get(3), Ok(Complex::new(1.0, 0.0)));
    }
}

#[fuse]
fn reduced(z: &Vector<Complex<f32>>, x: &Vector<f32>) -> (Vector<Complex<f32>>, f32, Vector<Complex<f32>>) {
    ([sum(z), mean(z), dot(z, z), dot(z.conj(), z), dot(z, x), prod(z[..9])], norm(z), cumsum(z))
}

#[test]
fn reductions_do_not_conjugate() {
    for len in each([9, 300, MANY]) {
        let (z, x) = (numbers(len, 1), noise(len, 2));
        let total = |term: &dyn Fn(usize) -> Z| (0..len).map(term).sum::<Z>();
        let (sum, squares) = (total(&|i| z[i]), total(&|i| z[i].conj() * z[i]));
        let want =
            [sum, sum / len as f64, total(&|i| z[i] * z[i]), squares, total(&|i| z[i] * x[i]), z[..9].iter().product()];
        for device in devices() {
            let (got, norm, sums) = reduced(&single(&device, &z), &crate::support::upload(&device, &x)).unwrap();
            check(&got, want, 2e-5);
            expect!(norm => squares.re.sqrt(); 1e-6);
            check(&sums, z.iter().scan(0.0 * I, |sum, z| Some(std::mem::replace(sum, *sum + z) + z)), 0.0);
        }
    }
}

#[fuse]
fn products(
    re: &Matrix<f64>,
    im: &Matrix<f64>,
    z: &Vector<Complex<f64>>,
) -> (Vector<Complex<f64>>, Matrix<Complex<f64>>) {
    let m = Complex::new(re, im);
    (dot(m, z) + m.sum_axis(1), dot(m, m.t().conj()))
}

#[test]
fn matrices_multiply() {
    for ([rows, columns], layout) in each([[2, 2], [40, 70], [3, 0], [9, 300], [1, 1]].into_iter().zip(LAYOUTS)) {
        let (re, im, z) = (noise([rows, columns], 1), noise([rows, columns], 2), numbers(columns, 3));
        let m = |i, k| Z::new(re[[i, k]], im[[i, k]]);
        for device in devices() {
            let [a, b] = [&re, &im].map(|part| Laid::new(&device, part, layout));
            let (applied, gram) = products(&a.view(), &b.view(), &vector(&device, &z)).unwrap();
            check(&applied, (0..rows).map(|i| (0..columns).map(|k| m(i, k) * (z[k] + 1.0)).sum()), 0.0);
            check(
                &gram,
                (0..rows * rows).map(|at| (0..columns).map(|k| m(at / rows, k) * m(at % rows, k).conj()).sum()),
                0.0,
            );
        }
    }
}

#[fuse]
fn rearranged(z: &mut Vector<Complex<f64>>, places: &Vector<usize>, offsets: &Vector<usize>) -> Vector<Complex<f64>> {
    let before = concat([z.flip(0)[places], z.reshape([2, -1]).t().flatten(), segment_sum(z, offsets)], 0);
    *z = z.roll_axis(0, 1);
    z[places] += Complex::I;
    z[1..2] = 7.0;
    before.pad_axis(0, 1, 0, 0.0)
}

#[test]
fn elements_move_whole() {
    let z = numbers(4, 1);
    for device in devices() {
        let mut given = vector(&device, &z);
        let got = rearranged(&mut given, &vector(&device, &[3, 0, 3]), &vector(&device, &[0, 3, 4])).unwrap();
        check(&got, [0.0 * I, z[0], z[3], z[0], z[0], z[2], z[1], z[3], z[0] + z[1] + z[2], z[3]], 0.0);
        check(&given, [z[3] + I, 7.0.into(), z[1], z[2] + 2.0 * I], 0.0);
    }
}

struct Medium {
    index: Z,
}

#[fuse]
fn with_host_values(
    z: &Vector<Complex<f64>>,
    shift: Complex<f64>,
    medium: &Medium,
    t: f64,
) -> (Vector<Complex<f64>>, Complex<f64>) {
    let index: Complex<f64> = medium.index;
    let mut total = Complex::new(0.0, 0.0);
    for i in 0..z.len() {
        total = total * shift + z[i];
    }
    (z * shift.exp() + index * Complex::cis(t) + shift.norm() * shift.re, total)
}

#[test]
fn a_host_value_is_complex_if_it_is_declared_so() {
    let (z, shift, index) = (numbers(3, 1), Z::new(0.5, -1.0), Z::new(1.5, 0.25));
    for device in devices() {
        let (got, total) = with_host_values(&vector(&device, &z), shift, &Medium { index }, 2.0).unwrap();
        check(&got, z.iter().map(|z| z * shift.exp() + index * Z::cis(2.0) + shift.norm() * 0.5), 1e-15);
        assert_eq!(total, (z[0] * shift + z[1]) * shift + z[2]);
    }
}

#[fuse]
fn normalised(z: &mut Vector<Complex<f32>>, phase: &Scalar<Complex<f32>>) -> f32 {
    let length = norm(z);
    *z *= phase / length;
    length
}

#[fuse]
fn reversed<T: Storable>(x: &Vector<T>) -> Vector<T> {
    x.flip(0)
}

#[test]
fn a_kernel_is_generic_over_what_is_stored() {
    for device in devices() {
        let mut z = single(&device, &[Z::new(3.0, 0.0), Z::new(0.0, 4.0)]);
        assert_eq!(normalised(&mut z, &Scalar::new(&device, Complex::new(0.0, 5.0)).unwrap()), Ok(5.0));
        check(&reversed(&z).unwrap(), [Z::new(-4.0, 0.0), Z::new(0.0, 3.0)], 0.0);
        check(&reversed(&vector(&device, &[I, -I])).unwrap(), [-I, I], 0.0);
        expect!(reversed(&vector(&device, &[1u8, 2])).unwrap() => [2, 1][..]);
    }
}

#[fuse]
fn escape_times(c: &Vector<Complex<f32>>, limit: u32) -> Vector<u32> {
    let (mut z, mut turns) = (zeros::<Complex<f32>>(c.shape()), zeros(c.shape()));
    for _ in 0..limit {
        let is_inside = z.norm_sqr() <= 4.0;
        z = if is_inside { z * z + c } else { z };
        turns += is_inside as u32;
    }
    turns
}

#[test]
fn a_loop_carries_complex_arrays() {
    for device in devices() {
        let c = single(&device, &[Z::new(0.0, 1.0), Z::new(1.0, 0.0), Z::new(1.0, 1.0), Z::new(3.0, 0.0)]);
        expect!(escape_times(&c, 20).unwrap() => [20, 3, 2, 1][..]);
    }
}

#[test]
fn an_array_of_them_is_like_any_other() {
    let z = numbers(6, 1);
    for device in devices() {
        let mut m = Matrix::from_shape(&device, [2, 3], &z).unwrap();
        check(&m.t().to_array().unwrap(), [0, 3, 1, 4, 2, 5].map(|i| z[i]), 0.0);
        m.set([1, 0], I).unwrap();
        assert_eq!(m.t().get([0, 1]), Ok(I));
        assert_eq!(vector(&device, &[I, -I]).to_string(), "[ 0+1i -0-1i]");
    }
}
