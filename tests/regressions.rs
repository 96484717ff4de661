//! The smallest forms of programs that have gone wrong.

mod common;

use common::devices;
use gpu_fuse::{Error, Matrix, Result, Vector, f16, fuse};

#[test]
fn a_host_number_takes_array_methods() -> Result<()> {
    #[fuse]
    fn f(h: i32, x: &Vector<i32>) -> Vector<i32> {
        if x > 0 { h.insert_axis(0) } else { h.broadcast_to(x.shape()) + x }
    }

    for device in devices() {
        assert_eq!(f(7, &Vector::from_slice(&device, &[1, -2])?)?.to_vec()?, [7, 5]);
    }
    Ok(())
}

#[test]
fn a_roll_is_not_read_at_an_index_that_is_out_of_range() -> Result<()> {
    #[fuse]
    fn f(x: &Vector<f32>, at: &Vector<u64>) -> Vector<f32> {
        if at < x.len() as u64 { x.roll_axis(0, 1)[at] } else { -1.0 }
    }

    for device in devices() {
        let (x, at) = (Vector::from_slice(&device, &[1.0, 2.0, 3.0])?, Vector::from_slice(&device, &[0, 1 << 40, 2])?);
        assert_eq!(f(&x, &at)?.to_vec()?, [3.0, -1.0, 2.0]);
    }
    Ok(())
}

#[test]
fn a_roll_is_not_read_outside_the_slice_that_it_is_assigned_to() -> Result<()> {
    #[fuse]
    fn f(x: &Vector<f32>, y: &Vector<f32>) -> Vector<f32> {
        let mut z = x;
        z[3..] = y.roll_axis(0, 1);
        z * 2.0
    }

    for device in devices() {
        let (x, y) = (Vector::full(&device, [5], 4.0)?, Vector::from_slice(&device, &[1.0, 2.0])?);
        assert_eq!(f(&x, &y)?.to_vec()?, [8.0, 8.0, 8.0, 4.0, 2.0]);
    }
    Ok(())
}

#[test]
fn a_roll_is_not_read_outside_that_slice_at_a_host_index() -> Result<()> {
    #[fuse]
    fn f(x: &Vector<f32>, y: &Vector<f32>, at: usize) -> f32 {
        let mut z = x;
        z[30..] = y.roll_axis(0, 1);
        z[at]
    }

    for device in devices() {
        let (x, y) = (Vector::full(&device, [32], 4.0)?, Vector::from_slice(&device, &[1.0, 2.0])?);
        assert_eq!([f(&x, &y, 0)?, f(&x, &y, 30)?], [4.0, 2.0]);
    }
    Ok(())
}

#[test]
fn the_offsets_of_segments_may_be_computed_or_overwritten() -> Result<()> {
    #[fuse]
    fn computed(v: &Vector<i32>, o: &Vector<u32>) -> (Vector<i32>, Vector<i32>) {
        (segment_sum(v, o as usize), segment_sum(v, arange(o.len()) * 2))
    }
    #[fuse]
    fn overwritten(v: &Vector<i32>, o: &mut Vector<u32>) -> Vector<i32> {
        let sums = segment_sum(v - min(v), o);
        *o += 1;
        sums
    }

    for (device, n) in devices().iter().flat_map(|device| [(device, 3), (device, 10_000)]) {
        let v = Vector::from_slice(device, &Vec::from_iter(0..2 * n))?;
        let mut o = Vector::from_slice(device, &Vec::from_iter((0..=n as u32).map(|k| 2 * k)))?;
        let (expected, (cast, made)) = (Vec::from_iter((0..n).map(|k| 4 * k + 1)), computed(&v, &o)?);
        assert!([cast.to_vec()?, made.to_vec()?, overwritten(&v, &mut o)?.to_vec()?].iter().all(|it| *it == expected));
        assert!(o.to_vec()?.into_iter().eq((0..=n as u32).map(|k| 2 * k + 1)));
    }
    Ok(())
}

#[test]
fn an_update_after_a_loop_in_registers_sees_its_result() -> Result<()> {
    #[fuse]
    fn f(x: &mut Vector<f32>, c: &Vector<f32>, n: usize) {
        for _ in 0..n {
            *x *= 0.5;
        }
        *x += exp(c * 2.0);
    }

    for device in devices() {
        let mut x = Vector::full(&device, [3], 8.0)?;
        f(&mut x, &Vector::zeros(&device, [3])?, 2)?;
        assert_eq!(x.to_vec()?, [3.0; 3]);
    }
    Ok(())
}

#[test]
fn an_element_is_not_overwritten_while_its_team_gathers_it() -> Result<()> {
    #[fuse]
    fn f(m: &mut Matrix<i32>, picks: &Vector<usize>) -> Matrix<i32> {
        let g = m[picks];
        m[[0, ..]] = g.sum_axis(0);
        g + g.sum_keepdim(0)
    }

    for device in devices() {
        let mut m = Matrix::full(&device, [2, 3], 1)?;
        assert!(f(&mut m, &Vector::zeros(&device, [900])?)?.to_vec()?.iter().all(|&it| it == 901));
        assert_eq!(m.to_vec()?, [900, 900, 900, 1, 1, 1]);
    }
    Ok(())
}

#[test]
fn a_transposed_store_is_seen_by_the_next_sweep() -> Result<()> {
    #[fuse]
    fn f(x: &mut Matrix<i32>, a: &Matrix<i32>, k: usize, go: bool) -> Matrix<i32> {
        if go {
            *x = a + 1;
        }
        let mut z = a;
        z[..k] = x[..k];
        z
    }

    for device in devices() {
        let (mut m, a) = (Matrix::zeros(&device, [64, 64])?, Matrix::full(&device, [64, 64], 5)?);
        let z = f(&mut m.t_mut(), &a, 60, true)?.to_vec()?;
        assert!(z.into_iter().eq((0..64 * 64).map(|k| if k < 60 * 64 { 6 } else { 5 })));
    }
    Ok(())
}

#[test]
fn a_range_may_cover_its_whole_type() -> Result<()> {
    #[fuse]
    fn f(x: &Vector<u64>) -> u64 {
        let mut last = 0;
        for i in 0..=u64::MAX {
            last = i;
            if i >= sum(x) {
                break;
            }
        }
        last
    }

    for device in devices() {
        assert_eq!(f(&Vector::full(&device, [3], 2)?)?, 6);
    }
    Ok(())
}

#[test]
fn leaves_see_the_variables_that_rust_would() -> Result<()> {
    #[derive(Clone, Copy)]
    struct Counter {
        count: i32,
    }
    fn digits(tens: i32, ones: i32) -> i32 {
        10 * tens + ones
    }
    fn next(counter: &mut Counter) -> i32 {
        counter.count += 1;
        counter.count
    }
    #[fuse]
    fn f(x: &Vector<i32>, n: i32) -> (i32, i32) {
        let old = n;
        let n = n * 2;
        let count = digits(old, n);
        let mut counter = std::convert::identity(Counter { count });
        let before = counter;
        let peek = |mut own: Counter| next(&mut own);
        (x[0] * next(&mut counter), peek(before) + peek(before))
    }

    for device in devices() {
        assert_eq!(f(&Vector::full(&device, [1], 1)?, 3)?, (37, 74));
    }
    Ok(())
}

#[fuse]
mod helpers {
    use gpu_fuse::{Matrix, Vector, f16};

    fn quantised<Q: Float>(x: &Vector<f32>) -> Vector<f32> {
        (x as Q) as f32
    }

    fn narrowed<T: Float>(x: &Vector<f32>) -> Vector<T> {
        x as T
    }

    pub fn rounded(x: &Vector<f32>) -> (f32, f32) {
        let half: Vector<f16> = narrowed(x);
        (quantised::<f16>(x)[0], half[0] as f32)
    }

    fn applied<T: Float, F: Fn(T) -> T>(x: &Vector<T>, f: F) -> Vector<T> {
        f(x)
    }

    pub fn wide(x: &Vector<f64>) -> f64 {
        let sides: [i64; 2] = [100_000, 100_000];
        applied::<f64, _>(x, |v| v * (sides[0] * sides[1] + -3_000_000_000 as i64) as f64)[0]
    }

    fn level(v: &mut Matrix<f16>) -> f16 {
        *v = v.mean_keepdim(1);
        *v += 0.5;
        *v += 0.5;
        sum(v)
    }

    pub fn level_all(m: &mut Matrix<f16>) -> f16 {
        level(&mut m[..])
    }
}

#[test]
fn a_helper_keeps_its_types_and_a_borrowed_slice_its_shape() -> Result<()> {
    for device in devices() {
        assert_eq!(helpers::rounded(&Vector::full(&device, [1], 2049.0)?)?, (2048.0, 2048.0));
        assert_eq!(helpers::wide(&Vector::full(&device, [1], 1.0)?)?, 7e9);
        let mut m = Matrix::full(&device, [1, 4], f16::from_f32(1024.0))?;
        assert_eq!(helpers::level_all(&mut m)?.to_f32(), 4096.0);
    }
    Ok(())
}

#[test]
fn a_fault_in_a_bound_or_a_shift_counts_if_its_side_is_chosen() -> Result<()> {
    #[fuse]
    fn f(x: &Vector<i32>, parts: usize, at: usize, chosen: bool) -> i32 {
        if chosen { sum(x[..x.len() / parts]) + x.roll_axis(0, x[at])[0] } else { -1 }
    }

    for device in devices() {
        let x = Vector::from_slice(&device, &[1, 2])?;
        assert_eq!([f(&x, 2, 0, true)?, f(&x, 0, 9, false)?], [3, -1]);
        assert!(matches!(f(&x, 0, 0, true), Err(Error::DivisionByZero { .. })));
        assert!(matches!(f(&x, 1, 9, true), Err(Error::OutOfBounds { .. })));
    }
    Ok(())
}

#[test]
fn reductions_of_one_value_over_different_extents_stay_apart() -> Result<()> {
    #[fuse]
    fn totals(m: &Matrix<f32>, out: &mut Matrix<f32>) -> (f32, f32) {
        let s = m.sum_keepdim(1);
        *out = s;
        (sum(out), sum(s))
    }
    #[fuse]
    fn rows(m: &Matrix<f32>, a: usize, b: usize) -> (Vector<f32>, Vector<f32>) {
        let [n, d] = m.shape();
        let repeated = |times| exp(m.insert_axis(1).broadcast_to([n, times, d]).sum_axis(2)).sum_axis(1);
        (repeated(a), repeated(b))
    }

    for device in devices() {
        let m = Matrix::from_shape(&device, [2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
        assert_eq!(totals(&m, &mut Matrix::zeros(&device, [2, 3])?)?, (63.0, 21.0));
        let (few, many) = rows(&Matrix::zeros(&device, [1, 2])?, 2, 1000)?;
        assert_eq!((few.get(0)?, many.get(0)?), (2.0, 1000.0));
    }
    Ok(())
}

#[test]
fn a_gather_checks_an_index_wherever_it_stands() -> Result<()> {
    #[fuse]
    fn f(x: &Vector<f32>, at: &Vector<i32>) -> Vector<f32> {
        if at == -1 { -1.0 } else { x[at] }
    }

    for device in devices() {
        let x = Vector::from_slice(&device, &[10.0, 11.0, 12.0])?;
        for odd in 0..19 {
            let mut at: Vec<i32> = (0..19).map(|k| if k == odd { -1 } else { k as i32 % 3 }).collect();
            let expected = |first: f32, step: f32| {
                Vec::from_iter(at.iter().map(|&k| if k < 0 { -1.0 } else { first + step * k as f32 }))
            };
            assert_eq!(f(&x, &Vector::from_slice(&device, &at)?)?.to_vec()?, expected(10.0, 1.0));
            assert_eq!(f(&x.flip(0)?, &Vector::from_slice(&device, &at)?)?.to_vec()?, expected(12.0, -1.0));
            at[odd] = 3;
            let outcome = f(&x, &Vector::from_slice(&device, &at)?).and_then(|y| y.to_vec());
            assert!(matches!(outcome, Err(Error::OutOfBounds { .. })));
        }
    }
    Ok(())
}

#[test]
fn indices_may_be_used_again_or_change_in_a_loop() -> Result<()> {
    #[fuse]
    fn twice(x: &Vector<u64>, at: &Vector<u8>) -> Vector<usize> {
        x[at] as usize + at as usize
    }
    #[fuse]
    fn chase(next: &Vector<i32>, start: &Vector<i32>, steps: usize) -> Vector<f32> {
        let mut at = start;
        for _ in 0..steps {
            at = if at >= 0 && at < next.len() as i32 { next[at] } else { at };
        }
        at as f32
    }
    #[fuse]
    fn hop(next: &Vector<i32>, at: &mut Vector<i32>) {
        *at = next[at];
    }

    for device in devices() {
        let (x, at) = (Vector::from_slice(&device, &[10, 20])?, Vector::from_slice(&device, &[1, 0, 1])?);
        assert_eq!(twice(&x, &at)?.to_vec()?, [21, 10, 21]);
        let (next, mut at) = (Vector::from_slice(&device, &[1, 2, 0])?, Vector::from_slice(&device, &[0, 2])?);
        assert_eq!(chase(&next, &at, 4)?.to_vec()?, [1.0, 0.0]);
        hop(&next, &mut at)?;
        assert_eq!(at.to_vec()?, [1, 0]);
    }
    Ok(())
}

#[test]
fn a_half_local_is_not_rounded_by_the_array_that_it_is_returned_as() -> Result<()> {
    #[fuse]
    fn shrink_the_rest(x: &Vector<f16>) -> Vector<f16> {
        let mut squares = x * x;
        squares[1..] /= x[1..];
        squares
    }
    #[fuse]
    fn with_its_total(x: &Vector<f16>) -> (Vector<f16>, f32) {
        let mut same = x;
        same[1..] = x[1..] * x[1..];
        (same, sum(same as f32))
    }
    #[fuse]
    fn with_its_root(x: &Vector<f16>) -> (Vector<f16>, Vector<f16>) {
        let squares = (x.insert_axis(1) * x).max_axis(1);
        (squares, sqrt(squares.flip(0)))
    }
    for device in devices() {
        // The squares are beyond the range of `f16`.
        let x = Vector::from_slice(&device, &[2.0, 512.0, 1024.0].map(f16::from_f32))?;
        assert_eq!(shrink_the_rest(&x)?.to_vec()?, [4.0, 512.0, 1024.0].map(f16::from_f32));
        assert_eq!(with_its_total(&x)?.1, 2.0 + 512.0 * 512.0 + 1024.0 * 1024.0);
        assert_eq!(with_its_root(&x)?.1.get(0)?, f16::from_f32(1024.0));
    }
    Ok(())
}

/// The row's index is loaded and widened under the `if`, and only the wide one comes out of that.
#[test]
fn rows_are_gathered_on_one_side_of_a_choice() -> Result<()> {
    #[fuse]
    fn f(m: &mut Matrix<f64>, table: &Matrix<f64>, rows: &Vector<u8>) {
        let new = outer(0.5 + m[[.., 0]], m.max_axis(0)) - (m.t() - table[rows]);
        *m = if min(table) != 1.0 { m / new } else { m };
    }

    for device in devices() {
        let mut m = Matrix::from_shape(&device, [2, 2], &[1.5, 2.0, 3.5, 4.0])?;
        let table = Matrix::from_shape(&device, [2, 2], &[0.0, 1.0, 2.0, 3.0])?;
        f(&mut m, &table, &Vector::from_slice(&device, &[1, 0])?)?;
        assert_eq!(m.to_vec()?, [1.5 / 7.5, 2.0 / 7.5, 3.5 / 12.0, 4.0 / 13.0]);
    }
    Ok(())
}

/// The loads leave the loop, and both conditions are computed only within it.
#[test]
fn nested_choices_on_axes_that_broadcast_stand_in_a_loop() -> Result<()> {
    #[fuse]
    fn f(m: &mut Matrix<u32>, flags: &Vector<bool>, a: &Vector<u8>, b: &Vector<u8>) {
        let flag = |k| flags[k].insert_axis(0);
        for _ in 0..3 {
            let inner = if flag(0) ^ flag(1) { a.insert_axis(1) } else { b.insert_axis(1) };
            *m += (if flag(1) != flag(2) { inner } else { m as u8 }) as u32;
        }
    }

    for device in devices() {
        let (a, b) = (Vector::from_slice(&device, &[10])?, Vector::from_slice(&device, &[100])?);
        for (flags, expected) in [([true, false, true], 31), ([false, false, true], 301), ([true, false, false], 8)] {
            let mut m = Matrix::full(&device, [1, 2], 1)?;
            f(&mut m, &Vector::from_slice(&device, &flags)?, &a, &b)?;
            assert_eq!(m.to_vec()?, [expected; 2]);
        }
    }
    Ok(())
}

/// A result rounds what a local keeps as `f32`, so it cannot be where a scatter waits for its other uses.
#[test]
fn a_scatter_of_a_half_type_goes_to_several_places() -> Result<()> {
    use gpu_fuse::{Float, bf16};

    #[fuse]
    mod scattered {
        use gpu_fuse::{Float, Vector};

        fn added<T: Float>(x: &Vector<T>, at: &Vector<u32>) -> Vector<T> {
            let mut y = x;
            y[at] += 0.25;
            y
        }

        pub fn twice<T: Float>(x: &Vector<T>, at: &Vector<u32>) -> (Vector<T>, Vector<T>) {
            let y = added(x, at);
            (y, y)
        }

        pub fn before_and_after<T: Float>(x: &Vector<T>, at: &Vector<u32>) -> (Vector<T>, Vector<T>) {
            let before = added(x, at);
            let mut after = before;
            after[0] = 7.0;
            (before, after)
        }

        pub fn changed_then_twice<T: Float>(x: &Vector<T>, at: &Vector<u32>) -> (Vector<T>, Vector<T>) {
            let mut y = added(x, at);
            y[0] = 7.0;
            (y, y)
        }

        pub fn changed_in_two_ways<T: Float>(x: &Vector<T>, at: &Vector<u32>) -> (Vector<T>, Vector<T>) {
            let y = added(x, at);
            let (mut first, mut second) = (y, y);
            first[0] = 7.0;
            second[1] = 8.0;
            (first, second)
        }

        pub fn kept_and_carried<T: Float>(x: &Vector<T>, at: &Vector<u32>, out: &mut Vector<T>) -> Vector<T> {
            let mut y = added(x, at);
            *out = y;
            for _ in 0..at.len() {
                y -= 0.5 * x[2];
            }
            y
        }
    }

    fn check<T: Float + Into<f64>>(of: fn(f32) -> T, is_rounded: bool) -> Result<()> {
        // `bf16` has no number between 256 and 258.
        let last = if is_rounded { 256.0 } else { 256.25 };
        let values = |x: Vector<T>| Ok(Vec::<f64>::from_iter(x.to_vec()?.into_iter().map(Into::into)));
        let both = |(a, b)| -> Result<_> { Ok([values(a)?, values(b)?]) };
        for device in devices() {
            let (x, at) =
                (Vector::from_slice(&device, &[1.0, 2.0, 256.0].map(of))?, Vector::from_slice(&device, &[1, 2])?);
            let (added, changed) = ([1.0, 2.25, last], [7.0, 2.25, last]);
            assert_eq!(both(scattered::twice(&x, &at)?)?, [added, added]);
            assert_eq!(both(scattered::before_and_after(&x, &at)?)?, [added, changed]);
            assert_eq!(both(scattered::changed_then_twice(&x, &at)?)?, [changed, changed]);
            assert_eq!(both(scattered::changed_in_two_ways(&x, &at)?)?, [changed, [1.0, 8.0, last]]);
            let mut out = Vector::zeros(&device, [3])?;
            let carried = values(scattered::kept_and_carried(&x, &at, &mut out)?)?;
            assert_eq!((values(out)?, carried[2]), (added.to_vec(), 0.25));
        }
        Ok(())
    }
    check(bf16::from_f32, true)?;
    check(|x| x, false)
}
