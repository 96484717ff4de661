//! Views within a body, sources and gathers, of parameters and of computed values.

use crate::support::{Host, LAYOUTS, Laid, Layout, MANY, devices, each, noise, settled, upload, vector};
use gpu_fuse::{Array, Device, Matrix, Result, Scalar, Vector, f16, fuse};
use ndarray::{Array1, Array2, Axis, NewAxis, s};

type M = Matrix<f32>;

/// NumPy's `roll`.
fn rolled(x: &Host<2>, axis: usize, shift: i64) -> Host<2> {
    let n = x.len_of(Axis(axis)) as i64;
    x.select(Axis(axis), &Vec::from_iter((0..n).map(|i| (i - shift % n).rem_euclid(n) as usize)))
}

#[test]
fn elementwise_operands_have_any_layout() -> Result<()> {
    #[fuse]
    fn combine(a: &Matrix<f32>, b: &Matrix<f32>, row: &Vector<f32>) -> Matrix<f32> {
        a - 2.0 * b + row
    }
    for shape in each([[0, 5], [5, 0], [1, 1], [3, 5], [67, 131]]) {
        let (a, b, row) = (noise(shape, 1), noise(shape, 2), noise(shape[1], 3));
        for device in devices() {
            for layout in each(LAYOUTS) {
                let (x, y) = (Laid::new(&device, &a, layout), Laid::new(&device, &row, layout));
                expect!(combine(&x.view(), &upload(&device, &b), &y.view())? => &a - 2.0 * &b + &row);
            }
            let v = upload(&device, &row);
            expect!(combine(&upload(&device, &a), &v.broadcast_to(shape)?, &v)? => &a - &row);
        }
    }
    Ok(())
}

#[test]
fn transposed_operands_fill_whole_and_partial_tiles() -> Result<()> {
    #[fuse]
    fn crossed(a: &Matrix<f32>, b: &Matrix<f64>, c: &Matrix<u8>, d: &Matrix<f16>) -> (Matrix<f32>, Scalar<f32>) {
        let y = a + b.t() as f32 + (c.t() as f32 + d.t() as f32);
        (y, max(y))
    }
    #[fuse]
    fn turned(a: &Array<f32, 3>, b: &Array<f32, 3>, c: &Array<f32, 3>) -> Array<f32, 3> {
        a + b.permute([0, 2, 1]) + (c * 2.0).permute([2, 0, 1])
    }
    for device in devices() {
        for [m, n] in each([[1, 70], [41, 43], [64, 64], [131, 67]]) {
            let (a, b, c) = (noise([m, n], 1), noise([n, m], 2), noise([n, m], 3).abs().floor());
            let got = crossed(&upload(&device, &a), &upload(&device, &b), &upload(&device, &c), &upload(&device, &c))?;
            let want = a + b.t() + 2.0 * &c.t();
            expect!(got => want, want.fold(f64::MIN, |a, &b| a.max(b)));
        }
        for [i, j, k] in each([[2, 3, 4], [3, 45, 67], [43, 5, 41]]) {
            let (a, b, c) = (noise([i, j, k], 1), noise([i, k, j], 2), noise([j, k, i], 3));
            let got = turned(&upload(&device, &a), &upload(&device, &b), &upload(&device, &c))?;
            expect!(got => a + b.permuted_axes([0, 2, 1]) + 2.0 * c.permuted_axes([2, 0, 1]));
        }
    }
    Ok(())
}

#[fuse]
mod views {
    use gpu_fuse::Matrix;

    fn rearranged(x: &Matrix<f32>, shift: i64, step: usize) -> _ {
        (
            x.t(),
            x.flip(0),
            flip(x, -1),
            x.roll_axis(0, shift),
            x.roll_axis(1, -1),
            x.step_axis(1, step),
            x.flip(1).step_axis(1, 2).t().roll_axis(-1, 2).flip(0),
        )
    }

    #[allow(clippy::type_complexity)]
    pub fn of_parameter(
        x: &Matrix<f32>,
        shift: i64,
        step: usize,
    ) -> (Matrix<f32>, Matrix<f32>, Matrix<f32>, Matrix<f32>, Matrix<f32>, Matrix<f32>, Matrix<f32>) {
        rearranged(x, shift, step)
    }

    #[allow(clippy::type_complexity)]
    pub fn of_computed(
        x: &Matrix<f32>,
        shift: i64,
        step: usize,
    ) -> (Matrix<f32>, Matrix<f32>, Matrix<f32>, Matrix<f32>, Matrix<f32>, Matrix<f32>, Matrix<f32>) {
        rearranged(x - x.sum_keepdim(1), shift, step)
    }
}

#[test]
fn axes_flip_roll_and_step() -> Result<()> {
    type Fused = fn(&gpu_fuse::ArrayRef<f32, 2>, i64, usize) -> Result<(M, M, M, M, M, M, M)>;
    let cases = [([0, 0], 1, 1), ([1, 1], -3, 5), ([5, 7], i64::MIN, 3), ([5, 7], 12, usize::MAX), ([67, 131], -1, 2)];
    for (shape, shift, step) in each(cases) {
        let input = noise(shape, 1);
        let computed = &input - input.sum_axis(Axis(1)).insert_axis(Axis(1));
        for (fused, x) in [(views::of_parameter as Fused, &input), (views::of_computed, &computed)] {
            let chained = rolled(&x.slice(s![.., ..;-1]).slice(s![.., ..;2]).t().to_owned(), 1, 2);
            for device in devices() {
                expect!(fused(&upload(&device, &input), shift, step)? =>
                    x.t(), x.slice(s![..;-1, ..]), x.slice(s![.., ..;-1]), rolled(x, 0, shift), rolled(x, 1, -1),
                    x.slice(s![.., ..;step.min(999) as isize]), chained.slice(s![..;-1, ..]));
            }
        }
    }
    Ok(())
}

#[test]
fn vectors_slice_from_either_end() -> Result<()> {
    #[fuse]
    fn slices(u: &Vector<f32>, k: usize) -> (Vector<f32>, Vector<f32>, Vector<f32>, Vector<f32>, Vector<f32>, f32) {
        let second_difference = u[..-2] - 2.0 * u[1..-1] + u[2..];
        (second_difference, u[-k..], (u * 2.0)[1..=k], u[k..1], u[1..][..-1][..k], u[-1] + u[k] + (u + 1.0)[0])
    }
    for device in devices() {
        for (n, k) in each([(3, 1), (9, 4), (MANY, 4100)]) {
            let u = noise(n, 1);
            for layout in each([Layout::Dense, Layout::Flipped]) {
                expect!(slices(&Laid::new(&device, &u, layout).view(), k)? =>
                    &u.slice(s![..-2]) - 2.0 * &u.slice(s![1..-1]) + u.slice(s![2..]), u.slice(s![n - k..]),
                    2.0 * &u.slice(s![1..=k]), [0; 0], u.slice(s![1..=k]), u[n - 1] + u[k] + u[0] + 1.0);
            }
        }
    }
    Ok(())
}

#[test]
fn matrices_slice_on_both_axes() -> Result<()> {
    #[fuse]
    fn slices(u: &Matrix<f32>, i: usize) -> (Matrix<f32>, Vector<f32>, Vector<f32>, Vector<f32>, Matrix<f32>, f32) {
        let stencil = u[[..-2, 1..-1]] + u[[2.., 1..-1]] + u[[1..-1, ..-2]] + u[[1..-1, 2..]];
        (stencil, u[[i, ..]], (u + u[0])[[1.., -1]], u.sum_axis(1)[i..], u[1..], u[[i, 0]] + u[i][1] + u.t()[[-1, i]])
    }
    for device in devices() {
        for (shape, layout) in each([[2, 2], [3, 3], [5, 7], [9, 4], [67, 131]].into_iter().zip(LAYOUTS)) {
            let (u, last) = (noise(shape, 1), shape[1] - 1);
            let vertical = &u.slice(s![..-2, 1..-1]) + &u.slice(s![2.., 1..-1]);
            expect!(slices(&Laid::new(&device, &u, layout).view(), 1)? =>
                vertical + u.slice(s![1..-1, ..-2]) + u.slice(s![1..-1, 2..]), u.row(1),
                &u.slice(s![1.., -1]) + u[[0, last]], u.sum_axis(Axis(1)).slice(s![1..]), u.slice(s![1.., ..]),
                u[[1, 0]] + u[[1, 1]] + u[[1, last]]);
        }
    }
    Ok(())
}

#[test]
fn new_axes_broadcast() -> Result<()> {
    #[fuse]
    fn stretched(
        p: &Matrix<f64>,
        one: &Matrix<f64>,
        n: usize,
    ) -> (Matrix<f64>, Array<f64, 3>, Matrix<f64>, Matrix<f64>) {
        let apart = p.insert_axis(1) - p.insert_axis(0);
        let summed = (apart * apart).sum_axis(-1);
        (summed, p.insert_axis(-1), one.broadcast_to(p.shape()) + p, (p[0] * 2.0).broadcast_to([n, p.shape()[1]]))
    }
    for device in devices() {
        for (rows, n) in each([(1, 0), (5, 1), (101, 3001)]) {
            let (p, one) = (noise([rows, 3], 1), noise([rows, 1], 2));
            let apart = &p.slice(s![.., NewAxis, ..]) - &p;
            expect!(stretched(&upload(&device, &p), &upload(&device, &one), n)? =>
                (&apart * &apart).sum_axis(Axis(2)), p.slice(s![.., .., NewAxis]), &p + &one,
                (2.0 * &p.row(0)).broadcast([n, 3]).unwrap());
        }
    }
    Ok(())
}

#[test]
fn sources_need_only_a_device() -> Result<()> {
    #[fuse]
    fn sources(device: &Device, n: usize, v: f32) -> (Vector<usize>, Matrix<i32>, Matrix<f32>, Matrix<f64>, usize) {
        let i = arange(n);
        let eye = if i[..n.min(3)].insert_axis(1) == i { 1.0 } else { zeros([n]) };
        (i.flip(0), zeros([n, 2]), full([2, n], v), eye, sum(i * 2))
    }
    #[fuse]
    fn shaped(x: &Matrix<u8>, v: &Scalar<f32>) -> (Matrix<u8>, Matrix<f32>, Matrix<bool>, Scalar<f32>) {
        (zeros_like(x.t()), full(x.shape(), v + 1.0), full(x.shape(), true), sum(zeros(x.shape()) + v))
    }
    for device in devices() {
        for n in each([0, 1, 7, MANY]) {
            let eye = Array2::from_shape_fn([n.min(3), n], |(i, j)| i == j);
            expect!(sources(&device, n, 2.5)? => Array1::from_iter((0..n).rev()), Host::<2>::zeros([n, 2]),
                Array2::from_elem([2, n], 2.5), eye, (n * n - n) as f64);
            expect!(shaped(&Matrix::full(&device, [n, 2], 7)?, &Scalar::new(&device, 0.5)?)? =>
                Host::<2>::zeros([2, n]), Array2::from_elem([n, 2], 1.5), Host::<2>::ones([n, 2]), n as f64);
        }
    }
    Ok(())
}

#[test]
fn any_integer_type_gathers() -> Result<()> {
    #[fuse]
    fn gathers(x: &Vector<f32>, i: &Vector<i32>, j: &Vector<u8>) -> (Vector<f32>, Vector<f32>, Vector<f32>, f32) {
        let cast = x[i as i64] + x[i as u32] + x[i as u64] + x[i as usize];
        (x[i] + cast, (x - max(x))[j], x[i[j]], x[argmax(x)] + x[j[0]])
    }
    #[fuse]
    fn rows(table: &Matrix<f32>, ids: &Matrix<u32>) -> (Array<f32, 3>, Matrix<f32>, Vector<f32>) {
        (table[ids], table.sum_axis(1)[ids], table[[argmin(table[[.., 0]]), ..]])
    }
    let indices = |n, below| noise(n, 2).mapv(|x| ((x + 4.0) / 8.0 * below as f64) as usize).to_vec();
    let host = |indices: &[usize]| Array1::from_iter(indices.iter().map(|&i| i as f64));
    for device in devices() {
        for (n, k) in each([(1, 1), (300, 256), (MANY, MANY + 2)]) {
            let (x, i, j) = (noise(n, 1), indices(k, n), indices(k, n.min(256)));
            let (pick, peak) = (|at: &[usize]| x.select(Axis(0), at), x.fold(f64::MIN, |a, &b| a.max(b)));
            expect!(gathers(&upload(&device, &x), &upload(&device, &host(&i)), &upload(&device, &host(&j)))? =>
                5.0 * pick(&i), pick(&j) - peak, pick(&Vec::from_iter(j.iter().map(|&j| i[j]))), peak + x[j[0]]);
        }
        for (k, layout) in each([(0, Layout::Dense), (3, Layout::Transposed), (150, Layout::Dense)]) {
            let (table, ids) = (noise([50, 33], 1), indices(2 * k, 50));
            let want = table.select(Axis(0), &ids).into_shape_clone([2, k, 33]).unwrap();
            let least = table.rows().into_iter().min_by(|a, b| a[0].total_cmp(&b[0])).unwrap();
            let ids = upload(&device, &host(&ids).into_shape_clone([2, k]).unwrap());
            expect!(rows(&Laid::new(&device, &table, layout).view(), &ids)? => want, want.sum_axis(Axis(2)), least);
        }
    }
    Ok(())
}

#[test]
fn an_index_out_of_range_is_an_error() -> Result<()> {
    #[fuse]
    fn pick(x: &Vector<f32>, i: &Vector<i64>) -> Vector<f32> {
        x[i]
    }
    #[fuse]
    fn pick_computed(n: usize, i: &Vector<i64>) -> usize {
        sum(arange(n)[i])
    }
    #[fuse]
    fn pick_or_zero(x: &Vector<f32>, i: &Vector<i64>) -> Vector<f32> {
        if i >= 0 && i < x.len() as i64 { x[i] } else { 0.0 }
    }
    for device in devices() {
        let (x, nothing) = (vector(&device, &[1.0, 2.0, 3.0]), vector(&device, &[]));
        for (n, bad) in each([(2, 3), (2, -1), (2, 1 << 32), (2, i64::MIN), (MANY, i64::MAX)]) {
            let i = vector(&device, &[vec![1; n - 1], vec![bad]].concat());
            expect_error!(settled(&device, pick(&x, &i)) => OutOfBounds, "`pick`");
            expect_error!(settled(&device, pick(&nothing, &i)) => OutOfBounds, "`pick`");
            expect_error!(pick_computed(3, &i) => OutOfBounds, "`pick_computed`");
            expect!(pick_or_zero(&x, &i)? => [vec![2; n - 1], vec![0]].concat());
            expect!(pick_or_zero(&nothing, &i)? => vec![0; n]);
        }
        expect!(pick(&nothing, &vector(&device, &[]))? => [0; 0]);
    }
    Ok(())
}

#[test]
fn two_arrays_of_indices_pair_up_on_the_diagonal() -> Result<()> {
    #[fuse]
    fn pairs(m: &Matrix<f32>, i: &Vector<u32>, j: &Vector<i64>) -> Vector<f32> {
        diag(m[i][[.., j]])
    }

    // Were the square of all pairs computed, it would have 10^10 elements.
    let (i, j): (Vec<u32>, Vec<i64>) = (0..100_000).map(|k| (k % 2, i64::from(k % 3))).unzip();
    let expected = Vec::from_iter((0..100_000).map(|k| (3 * (k % 2) + k % 3) as f32));
    for device in devices() {
        let m = Matrix::from_shape(&device, [2, 3], &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0])?;
        assert_eq!(
            pairs(&m, &Vector::from_slice(&device, &i)?, &Vector::from_slice(&device, &j)?)?.to_vec()?,
            expected
        );
    }
    Ok(())
}
