//! The CPU's tiles, rolls and transposes, at the sizes where it changes from one way to another.

use crate::support::{Host, LAYOUTS, Laid, devices, each, noise, upload, vector};
use gpu_fuse::{Array, Device, Float, Matrix, Vector, bf16, fuse};
use ndarray::Axis;

#[fuse]
fn products<T: Float>(a: &Matrix<T>, b: &Matrix<T>) -> (Matrix<f32>, Matrix<f32>, f32) {
    let terms = a.insert_axis(2) as f32 * b as f32;
    (terms.sum_axis(1), terms.max_axis(1), sum(terms))
}

/// Small whole numbers, which every type holds and every order adds exactly.
fn whole(shape: [usize; 2], seed: u64) -> Host<2> {
    noise(shape, seed).round()
}

#[test]
fn products_of_any_shape_and_layout() {
    let cpu = Device::cpu();
    // Rows are short, long, and longer than a block. Terms fill no tile, one, and several.
    for [rows, terms, columns] in
        each([[50, 4, 4], [7, 1, 16], [70, 9, 40], [3, 128, 33], [5, 300, 70], [20, 11, 1100]])
    {
        let (a, b) = (whole([rows, terms], 1), whole([terms, columns], 2));
        let most = Host::<2>::from_shape_fn([rows, columns], |(i, j)| {
            (&a.row(i) * &b.column(j)).fold(-99.0, |a, &b| b.max(a))
        });
        for (first, second) in each(LAYOUTS.into_iter().flat_map(|first| [0, 3, 4].map(|k| (first, LAYOUTS[k])))) {
            let got = products(&Laid::<f32, 2>::new(&cpu, &a, first).view(), &Laid::new(&cpu, &b, second).view());
            expect!(got.unwrap() => a.dot(&b), most, a.dot(&b).sum());
        }
        expect!(products::<bf16>(&upload(&cpu, &a), &upload(&cpu, &b)).unwrap() => a.dot(&b), most, a.dot(&b).sum());
    }
}

#[test]
fn threads_share_the_rows_of_a_tall_table() {
    #[fuse]
    fn columns<T: Float>(x: &Matrix<T>, weights: &Vector<f64>, shift: &Vector<f32>) -> (Vector<f64>, Vector<f32>) {
        (dot(weights, x as f64), (x as f32 - 2.0 * shift).min_axis(0))
    }
    #[fuse]
    fn total_into_first(x: &mut Array<f32, 3>) {
        x[0] = x.sum_axis(0);
    }
    let cpu = Device::cpu();
    // The last chunk is full, short, or a single row, and the widest table has several blocks of lanes.
    for shape @ [rows, width] in each([[40_000, 5], [4096, 32], [2049, 70], [1025, 130], [2100, 1100]]) {
        let (mut x, weights, shift) = (whole(shape, 8), noise([rows], 9).round(), noise([width], 10));
        (0..width).for_each(|j| x[[rows - 1 - j * 997 % rows, j]] = -5.0 - j as f64 % 9.0);
        let (sums, least) = (weights.dot(&x), (&x - 2.0 * &shift).fold_axis(Axis(0), f64::MAX, |a, &b| a.min(b)));
        let (weights, shift) = (upload(&cpu, &weights), upload(&cpu, &shift));
        for layout in each(LAYOUTS) {
            expect!(columns(&Laid::<f32, 2>::new(&cpu, &x, layout).view(), &weights, &shift).unwrap() => sums, least);
        }
        expect!(columns::<bf16>(&upload(&cpu, &x), &weights, &shift).unwrap() => sums, least);
    }
    let mut want = noise([9000, 4, 6], 11).round();
    let (mut x, total) = (upload(&cpu, &want), want.sum_axis(Axis(0)));
    total_into_first(&mut x).unwrap();
    want.index_axis_mut(Axis(0), 0).assign(&total);
    expect!(x => want);
}

#[test]
fn distances_to_centroids_reuse_their_points() {
    #[fuse]
    fn least(points: &Matrix<f32>, centroids: &Matrix<f32>) -> Vector<f32> {
        let offset = points.insert_axis(1) - centroids;
        (offset * offset).sum_axis(2).min_axis(1)
    }
    for device in devices() {
        for [n, count, axes] in each([[700, 5, 3], [300, 4, 100], [40, 3, 130]]) {
            let (points, centroids) = (whole([n, axes], 3), whole([count, axes], 4));
            let nearest = |point: ndarray::ArrayView1<f64>| {
                (&centroids - &point).pow2().sum_axis(Axis(1)).fold(1e9, |a, &b| b.min(a))
            };
            expect!(least(&upload(&device, &points), &upload(&device, &centroids)).unwrap() => points.map_axis(Axis(1), nearest));
        }
    }
}

#[test]
fn tiles_go_along_rows_of_any_length() {
    #[fuse]
    fn product<T: Float>(m: &Array<T, 3>, x: &Matrix<T>) -> (Matrix<f32>, Matrix<f32>) {
        let terms = m as f32 * x.insert_axis(1) as f32;
        (terms.sum_axis(2), terms.max_axis(2))
    }
    #[fuse]
    fn others(m: &Array<i32, 3>, which: &Vector<usize>) -> (Vector<i32>, Vector<bool>) {
        let m = m[[which[0], .., ..]];
        ((m * arange(m.shape()[1]) as i32).sum_axis(1), (m > -4).all_axis(1))
    }
    let cpu = Device::cpu();
    // Rows end with no terms left, with some, and with too few for a tile of their own.
    for [rows, terms] in each([[4, 32], [7, 23], [18, 100], [301, 64], [70, 1024], [5, 1030], [66, 2100]]) {
        let (m, x) = (noise([2, rows, terms], 1).round(), whole([2, terms], 2));
        let all = &m * &x.view().insert_axis(Axis(1));
        let (sums, most) = (all.sum_axis(Axis(2)), all.fold_axis(Axis(2), -99.0, |a, b| b.max(*a)));
        for (first, second) in each([(0, 0), (1, 1), (0, 2), (3, 0)]) {
            let (m, x) = (Laid::<f64, 3>::new(&cpu, &m, LAYOUTS[first]), Laid::new(&cpu, &x, LAYOUTS[second]));
            expect!(product(&m.view(), &x.view()).unwrap() => sums, most);
        }
        expect!(product::<f32>(&upload(&cpu, &m), &upload(&cpu, &x)).unwrap() => sums, most);
        expect!(product::<bf16>(&upload(&cpu, &m), &upload(&cpu, &x)).unwrap() => sums, most);

        let (second, on_cpu) = (m.index_axis(Axis(0), 1), upload(&cpu, &m));
        let weighted = second.dot(&Host::<1>::range(0.0, terms as f64, 1.0));
        let are_above = second.map_axis(Axis(1), |row| row.iter().all(|&it| it > -4.0));
        expect!(others(&on_cpu, &vector(&cpu, &[1])).unwrap() => weighted, are_above);
        expect_error!(others(&on_cpu, &vector(&cpu, &[1 << 40])) => OutOfBounds);
    }
}

#[test]
fn the_error_of_a_tile_does_not_grow_with_its_length() {
    #[fuse]
    fn both_ways(m: &Matrix<f32>, x: &Vector<f32>) -> (Vector<f32>, Vector<f32>) {
        (dot(x, m), dot(m.t(), x))
    }
    let (cpu, n) = (Device::cpu(), 100_003);
    let (m, x) = (Host::<2>::from_elem([n, 64], 0.1f32.into()), Host::<1>::ones(n));
    for layout in each([LAYOUTS[0], LAYOUTS[4]]) {
        let got = both_ways(&Laid::new(&cpu, &m, layout).view(), &upload(&cpu, &x)).unwrap();
        expect!(got => x.dot(&m), x.dot(&m); 3e-7);
    }
}

#[test]
fn rolls_of_any_shape_and_layout() {
    #[fuse]
    fn rolls(x: &Matrix<f32>, by: i64) -> (Matrix<f32>, Matrix<f32>, Matrix<f32>) {
        let both = x.roll_axis(0, by).roll_axis(1, -1);
        (both - x, x.roll_axis(1, by).flip(1), x.roll_axis(1, by).step_axis(1, 3))
    }
    for device in devices() {
        for (shape @ [rows, columns], by) in
            each([([5, 3], 1), ([9, 40], -13), ([2, 2500], 1030), ([30, 1], 7), ([101, 13], 57)])
        {
            let x = noise(shape, 5);
            let at = |i: usize, j: usize, down: i64, across: i64| {
                x[[
                    (i as i64 - down).rem_euclid(rows as i64) as usize,
                    (j as i64 - across).rem_euclid(columns as i64) as usize,
                ]]
            };
            let both = Host::<2>::from_shape_fn(shape, |(i, j)| at(i, j, by, -1) - x[[i, j]]);
            let flipped = Host::<2>::from_shape_fn(shape, |(i, j)| at(i, columns - 1 - j, 0, by));
            let stepped = Host::<2>::from_shape_fn([rows, columns.div_ceil(3)], |(i, j)| at(i, 3 * j, 0, by));
            for layout in each(&LAYOUTS[..if device.is_cuda() { 1 } else { LAYOUTS.len() }]) {
                expect!(rolls(&Laid::new(&device, &x, *layout).view(), by).unwrap() => both, flipped, stepped);
            }
        }
    }
}

#[test]
fn large_transposes_go_in_patches() {
    #[fuse]
    fn mix<T: Float>(a: &Matrix<T>, b: &Matrix<T>, out: &mut Matrix<T>) -> f64 {
        *out += a + b.t().roll_axis(1, 1);
        sum((a * b.t()) as f64)
    }
    let cpu = Device::cpu();
    for shape @ [rows, columns] in each([[128, 128], [131, 203], [17, 2049], [700, 301]]) {
        let (a, b) = (whole(shape, 6), whole([columns, rows], 7));
        let want = Host::<2>::from_shape_fn(shape, |(i, j)| 2.0 * a[[i, j]] + b[[(j + columns - 1) % columns, i]]);
        for layout in each([LAYOUTS[0], LAYOUTS[4]]) {
            let (mut wide, mut narrow) =
                (Laid::<f64, 2>::new(&cpu, &a, layout), Laid::<bf16, 2>::new(&cpu, &a, layout));
            let total = mix(&upload(&cpu, &a), &upload(&cpu, &b), &mut wide.view_mut()).unwrap();
            expect!((total, mix(&upload(&cpu, &a), &upload(&cpu, &b), &mut narrow.view_mut()).unwrap()) => (&a * &b.t()).sum(), (&a * &b.t()).sum());
            wide.expect(&want);
            narrow.expect(&want);
        }
    }
}
