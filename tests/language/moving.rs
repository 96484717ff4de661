//! Slices whose bounds are on the device.

use crate::support::{Host, LAYOUTS, Laid, MANY, devices, each, noise, settled, upload, vector};
use gpu_fuse::{Array, Float, Matrix, Scalar, Vector, fuse};
use ndarray::{Array1, Array2, Axis, arr1, arr2, s};

#[fuse]
fn forward<T: Float>(l: &Matrix<T>, b: &Vector<T>) -> Vector<T> {
    let mut x = zeros_like(b);
    for i in 0..b.len() {
        x[i] = (b[i] - dot(l[[i, ..i]], x[..i])) / l[[i, i]];
    }
    x
}

#[fuse]
fn backward(u: &Matrix<f64>, x: &mut Vector<f64>) {
    for i in (0..x.len()).rev() {
        x[i] /= u[[i, i]];
        x[..i] -= u[[..i, i]] * x[i];
    }
}

/// Symmetric, with a diagonal that outweighs the rest.
fn dominant(n: usize) -> Host<2> {
    let m = noise([n, n], 1);
    &m + &m.t() + Array2::<f64>::eye(n) * 9.0 * n as f64
}

fn triangle(m: &Host<2>, keeps: fn(&usize, &usize) -> bool) -> Host<2> {
    Array2::from_shape_fn(m.dim(), |(i, j)| if keeps(&i, &j) { m[[i, j]] } else { 0.0 })
}

#[test]
fn an_empty_slice_adds_nothing() {
    for device in devices() {
        let l = upload::<f32, 2>(&device, &arr2(&[[2.0, 0.0], [1.0, 4.0]]));
        expect!(forward(&l, &vector(&device, &[2.0, 9.0])).unwrap() => [1.0, 2.0][..]);
    }
}

#[test]
fn triangular_solves_read_only_their_triangle() {
    for n in each([0, 1, 2, 17, 70, 300]) {
        let (m, x) = (dominant(n), noise(n, 2));
        for device in devices() {
            for layout in each(LAYOUTS).take(if n < 100 { 5 } else { 1 }) {
                let laid = Laid::<f64, 2>::new(&device, &m, layout);
                let b = upload(&device, &triangle(&m, usize::ge).dot(&x));
                expect!(forward(&laid.view(), &b).unwrap() => x; 1e-12);
                let mut b = upload(&device, &triangle(&m, usize::le).dot(&x));
                backward(&laid.view(), &mut b).unwrap();
                expect!(b => x; 1e-12);
            }
        }
    }
}

#[fuse]
fn cholesky(a: &mut Matrix<f64>) {
    for j in 0..a.shape()[0] {
        let column = a[[j.., j]] - dot(a[[j.., ..j]], a[[j, ..j]]);
        a[[j.., j]] = column / sqrt(column[0]);
        a[[j, j + 1..]] = 0.0;
    }
}

#[fuse]
fn eliminate(a: &mut Matrix<f64>) -> Vector<usize> {
    let mut order = arange(a.shape()[0]);
    for k in 0..a.shape()[0] {
        let p = k + argmax(abs(a[[k.., k]]));
        (a[[k, ..]], a[[p, ..]]) = (a[[p, ..]], a[[k, ..]]);
        (order[k], order[p]) = (order[p], order[k]);
        a[[k + 1.., k]] /= a[[k, k]];
        a[[k + 1.., k + 1..]] -= outer(a[[k + 1.., k]], a[[k, k + 1..]]);
    }
    order
}

fn download(m: &Matrix<f64>) -> Host<2> {
    Array2::from_shape_vec(m.shape(), m.to_vec().unwrap()).unwrap()
}

#[test]
fn factors_multiply_to_their_matrix() {
    for n in each([0, 1, 3, 20, 67]) {
        for device in devices() {
            let mut a = upload(&device, &dominant(n));
            cholesky(&mut a).unwrap();
            expect!(upload::<f64, 2>(&device, &download(&a).dot(&download(&a).t())) => dominant(n); 1e-12);

            let mut a = upload(&device, &noise([n, n], 3));
            let order = eliminate(&mut a).unwrap().to_vec().unwrap();
            let l = triangle(&download(&a), usize::gt) + Array2::<f64>::eye(n);
            assert!(l.iter().all(|x| x.abs() <= 1.0));
            let product = l.dot(&triangle(&download(&a), usize::le));
            expect!(upload::<f64, 2>(&device, &product) => noise([n, n], 3).select(Axis(0), &order); 1e-12);
        }
    }
}

#[fuse]
fn summaries(x: &Vector<f64>, bounds: &Vector<usize>) -> (f64, f64, f64, f64, usize, usize, usize, bool, f64, f64) {
    let part = x[bounds[0]..bounds[1]];
    let positions = arange(part.len()) as f64;
    (
        sum(part),
        mean(part),
        var(part),
        max(part),
        argmin(part),
        part.len(),
        part[1..].shape()[0],
        part.is_empty(),
        part[-1] + sum(part.flip(0)[..1]),
        dot(part.step_axis(0, 2), positions.step_axis(0, 2)),
    )
}

#[test]
fn reductions_and_extents_are_those_of_the_slice() {
    let x = noise(30 * MANY, 4);
    for [start, end] in each([[0, 1], [3, 20], [5, 5 + MANY], [7, x.len()]]) {
        let part = x.slice(s![start..end]);
        let least = part.iter().position(|&y| y == part.fold(9.0, |a, &b| b.min(a))).unwrap();
        let weighed: f64 = part.iter().enumerate().step_by(2).map(|(i, y)| i as f64 * y).sum();
        let (len, largest) = (part.len() as f64, part.fold(-9.0, |a, &b| b.max(a)));
        for device in devices() {
            expect!(summaries(&upload(&device, &x), &vector(&device, &[start, end])).unwrap() =>
                part.sum(), part.sum() / len, part.var(0.0), largest, least as f64, len, len - 1.0, 0.0,
                2.0 * x[end - 1], weighed; 1e-12);
        }
    }
}

#[fuse]
fn blocks(x: &Array<f64, 3>, out: &mut Array<f64, 3>, at: &Vector<i32>) -> (Vector<f64>, Vector<f64>, Scalar<f64>) {
    let (i, j) = (at[0], at[1]);
    let block = x[[i.., ..=j, ..]];
    out[[i.., ..=j, ..]] = block - block.mean_keepdim(1) + block.max_keepdim(2);
    let mut rows = zeros([x.shape()[0]]);
    rows[i..] = block.sum_axis([1, 2]);
    (rows, block.sum_axis([0, 1]), sum(x[[..i, j.., 1..]] * 2.0))
}

#[test]
fn any_axes_of_a_block_may_move() {
    for shape in each([[4, 5, 3], [9, 70, 2], [40, 3, 130]]) {
        let (x, (i, j)) = (noise(shape, 5), (shape[0] / 3, shape[1] / 2));
        let block = x.slice(s![i.., ..=j, ..]);
        let largest = block.fold_axis(Axis(2), -9.0f64, |a, &b| a.max(b)).insert_axis(Axis(2));
        let (mut out, mut rows) = (noise(shape, 6), Array1::zeros(shape[0]));
        let means = block.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
        out.slice_mut(s![i.., ..=j, ..]).assign(&(&block - &means + largest));
        rows.slice_mut(s![i..]).assign(&block.sum_axis(Axis(2)).sum_axis(Axis(1)));
        for device in devices() {
            for layout in each(LAYOUTS) {
                let (laid, mut got) = (Laid::new(&device, &x, layout), upload(&device, &noise(shape, 6)));
                expect!(blocks(&laid.view(), &mut got, &vector(&device, &[i as i32, j as i32])).unwrap() =>
                    rows, block.sum_axis(Axis(0)).sum_axis(Axis(0)), 2.0 * x.slice(s![..i, j.., 1..]).sum());
                expect!(got => out; 1e-14);
            }
        }
    }
}

#[fuse]
fn shift_up(x: &mut Vector<f32>, at: &Scalar<usize>, by: &Scalar<usize>) -> Scalar<f32> {
    let before = x[at..];
    x[at + by..] = x[at..x.len() - by];
    sum(before)
}

#[test]
fn a_slice_is_read_before_it_is_overwritten() {
    for (len, by) in each([(10, 1), (MANY, 1), (20 * MANY, 700)]) {
        let (x, mut want) = (noise(len, 7), noise(len, 7));
        want.slice_mut(s![3 + by..]).assign(&x.slice(s![3..len - by]));
        for device in devices() {
            let (mut got, [at, by]) = (upload(&device, &x), [3, by].map(|k| Scalar::new(&device, k).unwrap()));
            expect!(shift_up(&mut got, &at, &by).unwrap() => x.slice(s![3..]).sum(); 1e-5);
            expect!(got => want);
        }
    }
}

#[fuse]
fn filter(x: &Vector<f32>, taps: &Vector<f32>) -> Vector<f32> {
    let mut y = zeros([x.len() - taps.len() + 1]);
    for k in 0..taps.len() {
        y += taps[k] * x[k..k + y.len()];
    }
    y
}

#[fuse]
fn ordered(x: &mut Vector<f64>, count: &Scalar<usize>) -> (f64, usize, f64) {
    let part = x[..count];
    let (median, below) = (sort(part)[count / 2], searchsorted(sort(part), 0.0));
    x[..count] = cumsum(part);
    (median, below, sum(part.top_k(2).0))
}

#[test]
fn slices_meet_host_extents_and_collectives() {
    let (x, taps) = (noise(MANY, 8), arr1(&[1.0, -2.0, 0.5]));
    let mut sorted = x.to_vec()[..777].to_vec();
    sorted.sort_by(f64::total_cmp);
    let mut sums = x.clone();
    sums.slice_mut(s![..777]).accumulate_axis_inplace(Axis(0), |before, sum| *sum += before);
    for device in devices() {
        let want = Array1::from_iter(x.windows(3).into_iter().map(|window| window.dot(&taps)));
        expect!(filter(&upload(&device, &x), &upload(&device, &taps)).unwrap() => want);
        let mut got = upload(&device, &x);
        expect!(ordered(&mut got, &Scalar::new(&device, 777).unwrap()).unwrap() =>
            sorted[388], sorted.partition_point(|&y| y < 0.0) as f64, sorted[775] + sorted[776]);
        expect!(got => sums);
    }
}

#[fuse]
fn window(x: &mut Vector<f32>, at: &Scalar<i64>) -> f32 {
    x[at..at + 4] += 1.0;
    sum(x[at..at + 4])
}

#[fuse]
fn paired(x: &mut Vector<f32>, i: &Scalar<usize>, j: &Scalar<usize>) -> f32 {
    x[..i] = x[..j] * 2.0;
    max(x[i..j + 2])
}

#[fuse]
fn guarded(x: &Vector<f32>, at: &Scalar<usize>) -> f32 {
    if at + 4 <= x.len() { sum(x[at..at + 4]) } else { -1.0 }
}

#[test]
fn bad_bounds_and_extents_that_differ_are_faults() {
    for device in devices() {
        let mut storage = vector(&device, &[1.0; 30]);
        for at in each([8, 7, -1, 10, 1 << 40, i64::MAX, i64::MIN]) {
            let (mut x, at) = (storage.slice_axis_mut(0, 10..20).unwrap(), Scalar::new(&device, at).unwrap());
            expect_error!(settled(&device, window(&mut x, &at)) => OutOfBounds, "window");
        }
        let after = storage.to_vec().unwrap();
        assert_eq!([&after[..10], &after[20..]], [[1.0; 10]; 2]);

        let (mut x, at) = (vector(&device, &[1.0; 10]), |k: usize| Scalar::new(&device, k).unwrap());
        assert_eq!(window(&mut x, &Scalar::new(&device, 6).unwrap()), Ok(8.0));
        assert_eq!(paired(&mut x, &at(5), &at(5)), Ok(2.0));
        expect_error!(settled(&device, paired(&mut x, &at(4), &at(5))) => ShapeMismatch, "paired");
        expect_error!(settled(&device, paired(&mut x, &at(10), &at(1))) => ShapeMismatch, "paired");
        assert_eq!(guarded(&x, &at(8)), Ok(-1.0));
    }
}

#[fuse]
fn between(x: &Vector<f32>, i: &Scalar<usize>, j: &Scalar<usize>) -> (f32, usize) {
    (sum(x[i..j]), x[i..j].len())
}

#[fuse]
fn largest_before(x: &Vector<f32>, end: &Scalar<usize>) -> f32 {
    max(x[..end])
}

#[test]
fn a_range_that_starts_after_its_end_is_empty() {
    for device in devices() {
        let (x, at) = (vector(&device, &[1.0; 10]), |k: usize| Scalar::new(&device, k).unwrap());
        assert_eq!(between(&x, &at(7), &at(3)), Ok((0.0, 0)));
        assert_eq!(between(&x, &at(10), &at(10)), Ok((0.0, 0)));
        expect_error!(settled(&device, largest_before(&x, &at(0))) => Empty);
    }
}

#[fuse]
fn row_prefixes(m: &Matrix<f32>, lengths: &Vector<u32>) -> Vector<f32> {
    let mut sums = zeros([lengths.len()]);
    for i in 0..lengths.len() {
        sums[i] = sum(m[[i, ..lengths[i]]]);
    }
    sums
}

#[fuse]
fn trailing_product(m: &mut Matrix<f64>, at: &Scalar<usize>) {
    m[[at.., at..]] -= dot(m[[at.., ..at]], m[[..at, at..]]);
}

#[test]
fn bounds_may_be_data_and_factors_may_move() {
    let (m, lengths) = (noise([70, 70], 9), Vec::from_iter((0..70).map(|i| i * 37 % 71)));
    let sums = Array1::from_shape_fn(70, |i| m.slice(s![i, ..lengths[i] as usize]).sum());
    for device in devices() {
        expect!(row_prefixes(&upload(&device, &m), &vector(&device, &lengths)).unwrap() => sums);
        for at in each([0, 1, 30, 66, 70]) {
            let (mut got, mut want) = (upload(&device, &m), m.clone());
            want.slice_mut(s![at.., at..]).scaled_add(-1.0, &m.slice(s![at.., ..at]).dot(&m.slice(s![..at, at..])));
            trailing_product(&mut got, &Scalar::new(&device, at).unwrap()).unwrap();
            expect!(got => want);
        }
    }
}

/// Each slice has at most `w + 1` rows, and its product with itself needs room for no more.
#[fuse]
mod bounded {
    use gpu_fuse::{Matrix, Vector};

    fn gram(part: &Matrix<f64>) -> f64 {
        sum(dot(dot(part, part.t()), part))
    }

    pub fn totals(x: &Matrix<f64>, w: usize, at: &Vector<usize>) -> Matrix<f64> {
        let (n, mut totals) = (x.shape()[0], zeros([at.len(), 7]));
        for k in 0..at.len() {
            let i = at[k];
            let ahead =
                [gram(x[i..(i + w).min(n)]), gram(x[i..i + (n - i).min(w)]), gram(x[i..][..i.min(n - i).min(w)])];
            let behind = [gram(x[i.max(w) - w..=i]), gram(x[i - i.min(w)..i]), gram(x[n - i % (w / 2 + 1)..])];
            totals[[k, ..3]] = stack(ahead, 0);
            totals[[k, 3..6]] = stack(behind, 0);
            totals[[k, 6]] = gram(x[i.max(w / 2) - w / 2..(i + w / 2 + 1).min(n)]);
        }
        totals
    }
}

#[test]
fn a_slice_with_a_limited_length_needs_room_for_only_that() {
    // A square of the larger side would not fit any memory. The last width makes sums of bounds wrap.
    for (n, w) in [(9, 0), (9, 4), (9, 100), (2_000_000, 5), (9, usize::MAX)] {
        let at = if w == usize::MAX { vec![0] } else { vec![0, 1, 3, 7, n - 2, n - 1] };
        let gram = |rows: std::ops::Range<usize>| {
            let values = rows.map(|i| (i % 7) as f64);
            values.clone().sum::<f64>() * values.map(|x| x * x).sum::<f64>()
        };
        let expected = at.iter().flat_map(|&i| {
            let (ahead, around) = (i..(i + w).min(n), i.saturating_sub(w / 2)..(i + w / 2 + 1).min(n));
            let (shorter, first) = (i..i + i.min(n - i).min(w), i.saturating_sub(w));
            [ahead.clone(), ahead, shorter, first..i + 1, first..i, n - i % (w / 2 + 1)..n, around].map(gram)
        });
        for device in devices() {
            let x = Matrix::from_shape(&device, [n, 1], &Vec::from_iter((0..n).map(|i| (i % 7) as f64))).unwrap();
            let totals = bounded::totals(&x, w, &vector(&device, &at)).unwrap();
            assert_eq!(totals.to_vec().unwrap(), Vec::from_iter(expected.clone()), "{n} rows, {w} at a time");
        }
    }
}

#[fuse]
fn either_part(x: &Vector<f64>, k: &Scalar<usize>, beyond: &Scalar<usize>) -> (f64, usize, f64) {
    let part = if k > 3 { x[..k + beyond] } else { 2.0 * x[k..] };
    (sum(part), part.len(), max(if k > 3 { x } else { sort(x[k..])[..2] + x[..k] }))
}

#[test]
fn a_choice_on_a_scalar_has_the_extent_of_its_side() {
    for device in devices() {
        let (x, scalar) = (vector(&device, &[3.0, 1.0, 4.0, 1.0, 5.0, 9.0]), |k| Scalar::new(&device, k).unwrap());
        let call = |k, beyond| either_part(&x, &scalar(k), &scalar(beyond));
        assert_eq!(call(5, 0), Ok((14.0, 5, 9.0)));
        assert_eq!(call(2, 100), Ok((38.0, 4, 5.0)));
        expect_error!(call(5, 100) => OutOfBounds, "either_part");
        expect_error!(call(3, 0) => ShapeMismatch, "either_part");
    }
}
