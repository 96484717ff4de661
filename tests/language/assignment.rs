//! Assignment takes effect after its right side is evaluated whole, and never changes what a `let` named.

use crate::support::{Host, LAYOUTS, Laid, Layout, MANY, devices, each, noise, settled, upload, vector};
use gpu_fuse::{Matrix, Result, Scalar, Vector, fuse};
use ndarray::{Axis, s};

/// Runs `body` on a `&mut Vector<f64>` and `reference` on its copy, within one block and across many.
macro_rules! updates {
    ($($test:ident: |$x:ident| $body:block == $reference:block)+) => {$(
        #[test]
        fn $test() -> Result<()> {
            #[fuse]
            fn update($x: &mut Vector<f64>) $body
            for n in each([7, 2 * MANY]) {
                let before = noise(n, 1);
                let mut $x = before.clone();
                $reference
                for device in devices() {
                    let mut laid = Laid::new(&device, &before, Layout::Sliced);
                    update(&mut laid.view_mut())?;
                    laid.expect(&$x);
                }
            }
            Ok(())
        }
    )+};
}

updates! {
    shift_right: |u| { u[1..] = u[..-1]; } == { let old = u.clone(); u.slice_mut(s![1..]).assign(&old.slice(s![..-1])); }
    shift_left: |u| { u[..-1] += u[1..]; } == { let old = u.clone(); u.slice_mut(s![..-1]).scaled_add(1.0, &old.slice(s![1..])); }
    reverse: |x| { *x = x.flip(0); } == { x.invert_axis(Axis(0)); }
    divide_by_an_element: |x| { *x = x / x[0]; } == { x = &x / x[0]; }
    subtract_a_reduction: |x| { *x -= sum(x); } == { x = &x - x.sum(); }
    gather_from_itself: |x| { *x = x[arange(x.len()) / 2]; } == { x = Host::<1>::from_shape_fn(x.len(), |i| x[i / 2]); }
    swap_elements: |x| { (x[0], x[-1]) = (x[-1], x[0]); } == { let last = x.len() - 1; x.swap(0, last); }
    later_statements_see_earlier_ones: |x| {
        *x *= 2.0;
        x[0] = sum(x);
        x[1..] += x[0];
        *x = x.flip(0) - x;
    } == {
        x *= 2.0;
        let total = x.sum();
        x += total;
        x[0] = total;
        x = &x.slice(s![..;-1]) - &x;
    }
    a_let_keeps_the_old_value: |x| {
        let (head, whole, first) = (x[..3], *x, x[0]);
        *x = 1.0;
        x[-3..] = head;
        *x += whole + first;
    } == {
        let old = x.clone();
        x.fill(1.0);
        x.slice_mut(s![-3..]).assign(&old.slice(s![..3]));
        x = x + &old + old[0];
    }
    a_local_is_a_copy: |x| {
        let mut y = *x;
        y[1..] = y[..-1];
        y[2] = 50.0;
        y *= 2.0;
        *x -= y;
    } == {
        x = Host::<1>::from_shape_fn(x.len(), |i| x[i] - 2.0 * if i == 2 { 50.0 } else { x[i.saturating_sub(1)] });
    }
    a_device_scalar_chooses_the_element: |x| {
        x[argmax(x)] = -9.0;
        x[argmax(x)] -= 20.0;
    } == {
        let argmax = |x: &Host<1>| (0..x.len()).fold(0, |best, i| if x[i] > x[best] { i } else { best });
        let first = argmax(&x);
        x[first] = -9.0;
        let second = argmax(&x);
        x[second] -= 20.0;
    }
}

#[test]
fn every_compound_assignment_works() -> Result<()> {
    #[fuse]
    fn compound(x: &mut Vector<i32>, y: &Vector<i32>, mask: &mut Vector<bool>) {
        *x += y;
        *x *= 37;
        *x -= 5;
        *x <<= 4;
        *x /= y;
        *x ^= y;
        *x |= 64;
        *x >>= 1;
        *x &= !2;
        *x %= 1000;
        *mask ^= x > 0;
    }
    let rust = |x: i32, y: i32| ((((((((x + y) * 37 - 5) << 4) / y) ^ y) | 64) >> 1) & !2) % 1000;
    for device in devices() {
        let (x, y) = ([5, -80, 1234], [3, 7, -2]);
        let (mut got, mut mask) = (vector(&device, &x), vector(&device, &[true; 3]));
        compound(&mut got, &vector(&device, &y), &mut mask)?;
        let want = [0, 1, 2].map(|i| rust(x[i], y[i]));
        expect!((got, mask) => want, want.map(|x| x <= 0));
    }
    Ok(())
}

#[test]
fn views_of_any_layout_are_updated_in_place() -> Result<()> {
    #[fuse]
    fn accumulate(y: &mut Matrix<f32>, x: &Matrix<f32>) {
        *y = 2.0 * y + x;
    }
    #[fuse]
    fn centre(y: &mut Matrix<f32>) {
        *y -= y.sum_keepdim(1);
    }
    for shape in each([[0, 3], [1, 1], [5, 7], [67, 131]]) {
        let (y, x) = (noise(shape, 1), noise(shape, 2));
        let want = 2.0 * &y + &x;
        for device in devices() {
            for layout in each(LAYOUTS) {
                let mut y = Laid::new(&device, &y, layout);
                accumulate(&mut y.view_mut(), &upload(&device, &x))?;
                y.expect(&want);
                centre(&mut y.view_mut())?;
                y.expect(&(&want - want.sum_axis(Axis(1)).insert_axis(Axis(1))));
            }
        }
    }
    Ok(())
}

#[test]
fn parts_of_a_matrix_are_assigned() -> Result<()> {
    #[fuse]
    fn edit(u: &mut Matrix<f64>, v: &Vector<f64>, i: usize) {
        u[[1..-1, 1..-1]] = u[[..-2, 1..-1]] + u[[2.., 1..-1]] + u[[1..-1, ..-2]] + u[[1..-1, 2..]];
        u[[i, ..]] = u[0] + v;
        u[[.., -1]] *= 2.0;
        u[-2..] += v;
        u[[0, i]] = 7.0;
        u[i][0] -= 1.0;
    }
    for (shape, layout) in each([([2, 2], Layout::Dense), ([5, 7], Layout::Transposed), ([131, 67], Layout::Sliced)]) {
        let (old, v) = (noise(shape, 1), noise(shape[1], 2));
        let mut u = old.clone();
        for ((i, j), x) in u.slice_mut(s![1..-1, 1..-1]).indexed_iter_mut() {
            *x = old[[i, j + 1]] + old[[i + 2, j + 1]] + old[[i + 1, j]] + old[[i + 1, j + 2]];
        }
        u.row_mut(1).assign(&(&old.row(0) + &v));
        u.column_mut(shape[1] - 1).mapv_inplace(|x| 2.0 * x);
        u.slice_mut(s![-2.., ..]).scaled_add(1.0, &v);
        (u[[0, 1]], u[[1, 0]]) = (7.0, u[[1, 0]] - 1.0);
        for device in devices() {
            let mut laid = Laid::new(&device, &old, layout);
            edit(&mut laid.view_mut(), &upload(&device, &v), 1)?;
            laid.expect(&u);
        }
    }
    Ok(())
}

#[test]
fn a_right_side_may_mix_rows_of_its_target() -> Result<()> {
    #[fuse]
    fn mix(m: &mut Matrix<f64>, x: &mut Vector<f64>) {
        *m = m + m.t() - m[0] + m.sum_axis(1);
        *x = dot(m, x);
    }
    for n in each([1, 5, 101]) {
        let (m, x) = (noise([n, n], 1), noise(n, 2));
        let want = &m + &m.t() - m.row(0) + m.sum_axis(Axis(1));
        for device in devices() {
            let mut got = (upload(&device, &m), upload(&device, &x));
            mix(&mut got.0, &mut got.1)?;
            expect!(got => want, want.dot(&x));
        }
    }
    Ok(())
}

#[test]
fn arrays_swap_and_results_see_either_value() -> Result<()> {
    #[fuse]
    fn swap(a: &mut Vector<f32>, b: &mut Vector<f32>) -> (Vector<f32>, Vector<f32>, Vector<f32>) {
        let before = *a;
        (*a, *b) = (*b, *a);
        let (mut p, (mut q, _)): (Vector<f32>, _) = (a + 1.0, (b + 1.0, 0));
        (p, q) = (q, p - q);
        let p = p * 2.0;
        (before, *a, p + q)
    }
    for device in devices() {
        for n in each([0, 5, MANY]) {
            let (a, b) = (noise(n, 1), noise(n, 2));
            let (mut x, mut y) = (upload(&device, &a), upload(&device, &b));
            expect!(swap(&mut x, &mut y)? => a, b, &a + &b + 2.0);
            expect!((x, y) => b, a);
        }
    }
    Ok(())
}

#[test]
fn a_scalar_is_read_before_it_is_updated() -> Result<()> {
    #[fuse]
    fn tick(step: &mut Scalar<u32>, total: &mut Scalar<f64>, x: &mut Vector<f64>) -> u32 {
        *x += step as f64 + total;
        *step += 1;
        *total = sum(x);
        *step
    }
    #[fuse]
    fn stamp(step: &mut Scalar<u32>, x: &mut Vector<u32>) {
        *x = *step;
        *step *= 3;
    }
    for device in devices() {
        for n in each([0, 3, MANY]) {
            let (mut step, mut total) = (Scalar::new(&device, 1)?, Scalar::new(&device, 0.5)?);
            let (mut x, mut stamps) = (Vector::zeros(&device, [n])?, Vector::zeros(&device, [n])?);
            assert_eq!([tick(&mut step, &mut total, &mut x)?, tick(&mut step, &mut total, &mut x)?], [2, 3]);
            stamp(&mut step, &mut stamps)?;
            let element = 1.5 + 2.0 + 1.5 * n as f64;
            expect!((step, total, x, stamps) => 9.0, element * n as f64, vec![element; n], vec![3; n]);
        }
    }
    Ok(())
}

#[test]
fn halves_of_one_array_are_separate_arguments() -> Result<()> {
    #[fuse]
    fn pour(from: &mut Vector<u8>, to: &mut Vector<u8>) {
        *to += from;
        *from = 0;
    }
    for device in devices() {
        for n in each([3, MANY]) {
            let mut x = vector(&device, &[vec![1; n], vec![2; n]].concat());
            let (mut from, mut to) = x.split_at_mut(0, n)?;
            pour(&mut from, &mut to)?;
            expect!(x => [vec![0; n], vec![3; n]].concat());
        }
    }
    Ok(())
}

#[test]
fn a_store_out_of_range_touches_no_neighbour() -> Result<()> {
    #[fuse]
    fn record(history: &mut Vector<f32>, k: &Scalar<i32>) {
        history[k] = 1.0;
    }
    for device in devices() {
        let mut x = vector(&device, &[5.0; 5]);
        record(&mut x.slice_mut(1..4)?, &Scalar::new(&device, 2)?)?;
        expect!(x => [5, 5, 5, 1, 5]);
        for k in each([3, -1, i32::MAX]) {
            let call = record(&mut x.slice_mut(1..4)?, &Scalar::new(&device, k)?);
            expect_error!(settled(&device, call) => OutOfBounds, "record");
            assert_eq!([x.get(0)?, x.get(4)?], [5.0; 2]);
        }
    }
    Ok(())
}
