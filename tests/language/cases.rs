//! Cases that other array libraries have got wrong, each small and again across many blocks.

use crate::support::{MANY, devices, each, noise, upload, vector};
use gpu_fuse::{Matrix, Result, Scalar, Vector, f16, fuse};
use ndarray::{Array2, Axis, arr2};

const INF: f32 = f32::INFINITY;
const NAN: f32 = f32::NAN;

/// How often to repeat a small case.
const REPEATS: [usize; 2] = [1, MANY];

#[fuse]
fn total(x: &Vector<f32>) -> f32 {
    sum(x)
}

#[fuse]
fn column_sums(m: &Matrix<f32>) -> Vector<f32> {
    m.sum_axis(0)
}

#[fuse]
fn extremes(x: &Vector<f32>) -> (f32, f32, usize, usize) {
    (max(x), min(x), argmax(x), argmin(x))
}

#[test]
fn empty() -> Result<()> {
    #[fuse]
    fn identities(m: &Matrix<f32>) -> (f32, f32, f32, Matrix<f32>) {
        (sum(m), prod(m), mean(m), m + 1.0)
    }
    for device in devices() {
        expect_error!(extremes(&vector(&device, &[])) => Empty, "extremes");
        for n in each([3, MANY]) {
            expect!(identities(&Matrix::zeros(&device, [n, 0])?)? => 0.0, 1.0, f64::NAN, noise([n, 0], 0));
            expect!(column_sums(&Matrix::zeros(&device, [0, n])?)? => vec![0; n]);
        }
    }
    Ok(())
}

#[test]
fn extent_one() -> Result<()> {
    for device in devices() {
        for k in each(REPEATS) {
            let row = [4.0, 5.0, 7.0].repeat(k);
            expect!(column_sums(&Matrix::from_shape(&device, [1, 3 * k], &row)?)? => row);
        }
    }
    Ok(())
}

#[test]
fn nan_and_ties() -> Result<()> {
    for device in devices() {
        for k in each(REPEATS) {
            let x = [vec![2.0; k], vec![NAN], vec![9.0; k], vec![NAN]].concat();
            expect!(extremes(&vector(&device, &x))? => f64::NAN, f64::NAN, k as f64, k as f64);
            assert_eq!(extremes(&vector(&device, &[-INF; 2].repeat(k)))?, (-INF, -INF, 0, 0));
        }
        for scale in each([1, 9]) {
            let mut x = vec![0.0; 5000 * scale];
            (x[37 * scale], x[4100 * scale]) = (1.0, 1.0);
            assert_eq!(extremes(&vector(&device, &x))?, (1.0, 0.0, 37 * scale, 0));
        }
    }
    Ok(())
}

#[test]
fn masked_rows() -> Result<()> {
    #[fuse]
    fn softmax(x: &Vector<f32>) -> (Vector<f32>, Scalar<f32>) {
        let e = exp(x - max(x));
        (e / sum(e), logsumexp(x))
    }
    for device in devices() {
        for masked in each([2, 10_000]) {
            let x = vector(&device, &[vec![-INF; masked], vec![0.0, 3f32.ln()]].concat());
            expect!(softmax(&x)? => [vec![0.0; masked], vec![0.25, 0.75]].concat(), 4f64.ln(); 2e-7);
            for level in each([-3000.0, 3000.0]) {
                let (x, n) = (vector(&device, &vec![level; masked]), masked as f64);
                expect!(softmax(&x)? => vec![1.0 / n; masked], f64::from(level) + n.ln(); 2e-7);
            }
        }
    }
    Ok(())
}

#[test]
fn half_precision() -> Result<()> {
    #[fuse]
    fn halves(x: &Vector<f16>) -> (f16, f16, Vector<f16>) {
        (mean(x), sum(x), x * 2.0)
    }
    for device in devices() {
        let cases = [(30_000.0, 4, f64::INFINITY), (1.0, 4096, 4096.0), (1.5, 1, 1.5), (1.0, 16_384, 16_384.0)];
        for (value, n, sum) in each(cases) {
            expect!(halves(&Vector::full(&device, [n], f16::from_f64(value))?)? => value, sum, vec![2.0 * value; n]);
        }
    }
    Ok(())
}

#[test]
fn drift() -> Result<()> {
    for device in devices() {
        expect!(total(&Vector::full(&device, [1_000_000], 0.1)?)? => 100_000.001_5; 1e-6);
        assert_eq!(total(&Scalar::new(&device, 1.0)?.broadcast_to([1 << 25])?)?, 33_554_432.0);
        expect!(column_sums(&Matrix::full(&device, [200_000, 2], 0.1)?)? => [20_000.000_3; 2]; 1e-6);
    }
    Ok(())
}

#[test]
fn cancellation() -> Result<()> {
    #[fuse]
    fn spread(x: &Vector<f32>) -> (f32, f32) {
        (var(x), sample_var(x))
    }
    for device in devices() {
        for k in each(REPEATS) {
            let (x, n) = ([20_000.0, 20_001.0, 20_002.0, 20_003.0].repeat(k), 4.0 * k as f64);
            expect!(spread(&vector(&device, &x))? => 1.25, 1.25 * n / (n - 1.0); 1e-6);
        }
    }
    Ok(())
}

#[test]
fn range() -> Result<()> {
    #[fuse]
    fn norms(single: &Vector<f32>, double: &Vector<f64>) -> (f32, f64) {
        (norm(single), norm(double))
    }
    for device in devices() {
        for (k, single, double) in each(REPEATS.into_iter().flat_map(|k| [(k, 1e25, 1e200), (k, 1e-25, 1e-200)])) {
            let x = vector(&device, &[3.0 * single, 4.0 * single].repeat(k));
            let (a, b) = norms(&x, &vector(&device, &[3.0 * double, 4.0 * double].repeat(k)))?;
            let want = 5.0 * (k as f64).sqrt();
            expect!(a / single => want; 1e-6);
            expect!(b / double => want; 1e-14);
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs 2 GB on each device, and too long under a simulator"]
fn huge_argmax() -> Result<()> {
    #[fuse]
    fn position(x: &Vector<u8>) -> usize {
        argmax(x)
    }
    for device in devices() {
        let mut x = Vector::zeros(&device, [(1 << 31) + 8])?;
        x.set((1 << 31) + 5, 1)?;
        assert_eq!(position(&x)?, 2_147_483_653);
    }
    Ok(())
}

#[test]
#[ignore = "needs 4 GB on each device, and too long under a simulator"]
fn huge_transposed_copy() -> Result<()> {
    const N: usize = (1 << 30) + 8;
    // A prime period shows any slip of an index, and lets both ends work by whole periods.
    let rows = [0, 100].map(|start| Vec::from_iter((0..251).map(|i| ((start + i) % 251) as u8)));
    let interleaved = Vec::from_iter((0..2 * 251).map(|i| rows[i % 2][i / 2]));
    for device in devices() {
        let mut m = Matrix::zeros(&device, [2, N])?;
        for (i, row) in rows.iter().enumerate() {
            m.row_mut(i)?.copy_from_slice(&row.repeat(N.div_ceil(251))[..N])?;
        }
        let copy = m.t().to_array()?;
        drop(m);
        assert_eq!(copy.shape(), [N, 2]);
        assert_eq!(copy.to_vec()?.chunks(2 * 251).position(|period| !interleaved.starts_with(period)), None);
    }
    Ok(())
}

#[test]
fn alignment() -> Result<()> {
    #[fuse]
    fn double(x: &Vector<f32>) -> Vector<f32> {
        2.0 * x
    }
    for device in devices() {
        for n in each([1030, MANY]) {
            let x = vector(&device, &Vec::from_iter((0..n).map(|i| i as f32)));
            for start in each(0..5) {
                expect!(double(&x.slice(start..)?)? => Vec::from_iter((start..n).map(|i| 2 * i)));
            }
        }
    }
    Ok(())
}

#[test]
fn aliasing() -> Result<()> {
    #[fuse]
    fn symmetrise(a: &mut Matrix<f64>) {
        *a += a.t();
    }
    #[fuse]
    fn scale(m: &mut Matrix<f64>) {
        *m = trace(m) * m;
    }
    for device in devices() {
        for host in [arr2(&[[1.0, 10.0], [100.0, 1000.0]]), arr2(&[[1.0, 2.0], [3.0, 4.0]]), noise([131, 131], 1)] {
            let (mut a, mut m) = (upload(&device, &host), upload(&device, &host));
            symmetrise(&mut a)?;
            scale(&mut m)?;
            expect!((a, m) => &host + &host.t(), &host * host.diag().sum());
        }
    }
    Ok(())
}

#[test]
fn broadcast_and_result_shapes() -> Result<()> {
    #[fuse]
    fn table(a: &Vector<i32>, b: &Vector<i32>) -> Matrix<i32> {
        a.insert_axis(1) * b
    }
    #[fuse]
    fn add(a: &Matrix<i32>, b: &Matrix<i32>) -> Matrix<i32> {
        a + b
    }
    #[fuse]
    fn both(u: &Vector<i32>, m: &Matrix<i32>) -> (Vector<i32>, Matrix<i32>) {
        (2 * u, u + m)
    }
    for device in devices() {
        for k in each(REPEATS) {
            let (a, b) = (ndarray::arr1(&[1.0, 2.0].repeat(k)), ndarray::arr1(&[3.0, 5.0, 7.0]));
            let (u, want) = (upload(&device, &b), &a.view().insert_axis(Axis(1)) * &b);
            expect!(table(&upload(&device, &a), &u)? => want);
            let m = upload(&device, &want);
            expect!(both(&u, &m)? => 2.0 * &b, &want + &b);
            expect_error!(add(&Matrix::zeros(&device, [2 * k, 1])?, &m) => ShapeMismatch, "broadcast_to");
        }
    }
    Ok(())
}

#[test]
fn counting() -> Result<()> {
    #[fuse]
    fn below_two(m: &Matrix<i32>) -> Matrix<usize> {
        (m < 2).count_true_keepdim(0)
    }
    for device in devices() {
        for k in each(REPEATS) {
            let m = Matrix::from_shape(&device, [2 * k, 3], &[0, 5, 1, 1, 7, 9].repeat(k))?;
            expect!(below_two(&m)? => Array2::from(vec![[2 * k, 0, k]]));
        }
    }
    Ok(())
}

#[test]
fn integer_division() -> Result<()> {
    #[fuse]
    fn divide(a: &Vector<i32>, b: &Vector<i32>, c: &Vector<i32>) -> (Vector<i32>, Vector<i32>, Vector<i32>) {
        (a / b, a % b, if c != 0 { a / c } else { 0 })
    }
    for device in devices() {
        for k in each(REPEATS) {
            let [a, b, c] = [[-7, 7], [2, -2], [0, 3]].map(|x| vector(&device, &x.repeat(k)));
            expect!(divide(&a, &b, &c)? => [-3, -3].repeat(k), [-1, 1].repeat(k), [0, 2].repeat(k));
        }
    }
    Ok(())
}

#[test]
fn casts() -> Result<()> {
    #[fuse]
    fn saturate(x: &Vector<f32>, y: &Vector<f64>) -> (Vector<i32>, Vector<i32>, Vector<u8>) {
        (x as i32, y as i32, x as u8)
    }
    for device in devices() {
        for k in each([1, MANY / 7]) {
            let x = [NAN, INF, -INF, 3e9, -2.9, -3.0, 300.0];
            let got = saturate(&vector(&device, &x.repeat(k)), &vector(&device, &x.map(f64::from).repeat(k)))?;
            let integers = [0, i32::MAX, i32::MIN, i32::MAX, -2, -3, 300].repeat(k);
            expect!(got => integers, integers, [0, 255, 0, 255, 0, 0, 255].repeat(k));
        }
    }
    Ok(())
}

#[test]
fn powers() -> Result<()> {
    #[fuse]
    fn power(x: &Vector<f32>, y: &Vector<f32>) -> Vector<f32> {
        powf(x, y)
    }
    for device in devices() {
        for k in each([1, MANY / 5]) {
            let [x, y] = [[-3.0, -3.0, 0.0, -8.0, NAN], [3.0, 2.0, 0.0, 1.0 / 3.0, 0.0]].map(|x| x.repeat(k));
            expect!(power(&vector(&device, &x), &vector(&device, &y))? => [-27.0, 9.0, 1.0, NAN, 1.0].repeat(k));
        }
    }
    Ok(())
}

#[test]
fn contraction() -> Result<()> {
    #[fuse]
    fn below_the_peak(x: &Vector<f32>) -> Vector<f32> {
        let t = x * 1e10;
        t - max(t)
    }
    for device in devices() {
        for k in each(REPEATS) {
            let want = [1.1f32 * 1e10 - 2.3 * 1e10, 0.0].repeat(k);
            expect!(below_the_peak(&vector(&device, &[1.1, 2.3].repeat(k)))? => want);
        }
    }
    Ok(())
}

#[test]
fn literals() -> Result<()> {
    #[fuse]
    fn constants(y: &Vector<f64>, x: &Vector<f32>) -> (Vector<f64>, Vector<f64>, Vector<f32>) {
        (y + 1e60, y * 0.1, if x > 0.0 { x } else { f32::NEG_INFINITY })
    }
    for device in devices() {
        for k in each(REPEATS) {
            let got = constants(&vector(&device, &[1.0, 3.0].repeat(k)), &vector(&device, &[0.0, 2.0].repeat(k)))?;
            expect!(got => [1e60; 2].repeat(k), [0.1, 0.300_000_000_000_000_04].repeat(k), [-INF, 2.0].repeat(k));
        }
    }
    Ok(())
}

#[test]
fn names() -> Result<()> {
    #[fuse]
    fn float(int: &Vector<f32>, class: f32) -> Vector<f32> {
        int * class
    }
    #[fuse]
    fn norm(x: &Vector<f32>) -> f32 {
        norm(x)
    }
    for device in devices() {
        assert_eq!(norm(&float(&vector(&device, &[3.0, 4.0]), 2.0)?)?, 10.0);
    }
    Ok(())
}

#[test]
fn partial_warps() -> Result<()> {
    #[fuse]
    fn narrowed_sum(x: &Vector<f64>) -> f32 {
        sum(x as f32)
    }
    for device in devices() {
        for n in each([1, 31, 33, 1025, 8193, 16_415]) {
            assert_eq!(narrowed_sum(&vector(&device, &vec![1.0; n]))?, n as f32);
        }
    }
    Ok(())
}

#[test]
fn co_residency() -> Result<()> {
    #[fuse]
    fn centre(x: &Vector<f32>) -> Vector<f32> {
        x - mean(x)
    }
    // An H100 holds 270 336 threads.
    let x = noise(300_001, 1) + 1.0;
    for device in devices() {
        expect!(centre(&upload(&device, &x))? => &x - x.mean().unwrap(); 1e-6);
    }
    Ok(())
}
