//! Integer operators wrap, and a division by zero is an error that leaves the device usable.

use crate::support::{MANY, devices, each, pairs, settled, vector};
use gpu_fuse::{Result, Scalar, Vector, fuse};

macro_rules! integer_tests {
    ($($test:ident: $T:ident, |$x:ident| { $($signed:tt)* })+) => {$(
        #[test]
        fn $test() {
            let small = [0, 1, 2, 3, 7, 8, 31, 32, 33, 63, 64, 100, -1, -2, -7, -100].map(|x: i64| x as $T);
            let ($x, y) = pairs(&[&small[..], &[$T::MIN, $T::MIN + 1, $T::MAX / 2 + 1, $T::MAX - 1, $T::MAX]].concat());
            like_rust! { |$x: $T, y: $T|
                $T: $x + y => $x.wrapping_add(y);
                $T: $x - y => $x.wrapping_sub(y);
                $T: $x * y => $x.wrapping_mul(y);
                $T: ($x + y) / 3 => $x.wrapping_add(y) / 3;
                $T: $x % 8;
                $T: if y != 0 { $x / y } else { 9 } => if y != 0 { $x.wrapping_div(y) } else { 9 };
                $T: if y == 0 { 9 } else { $x % y } => if y == 0 { 9 } else { $x.wrapping_rem(y) };
                $T: if y != 0 { $x.div_euclid(y) } else { 9 } => if y != 0 { $x.wrapping_div_euclid(y) } else { 9 };
                $T: if y != 0 { $x.rem_euclid(y) } else { 9 } => if y != 0 { $x.wrapping_rem_euclid(y) } else { 9 };
                $T: !$x;
                $T: $x & y;
                $T: $x | y;
                $T: $x ^ y;
                $T: $x << y => $x.wrapping_shl(y as u32);
                $T: $x >> y => $x.wrapping_shr(y as u32);
                $T: ($x << 3) >> 2u8;
                $T: $x.min(y);
                $T: $x.max(y);
                $T: minimum($x, y) => $x.min(y);
                $T: maximum($x, y) => $x.max(y);
                $T: $x.clamp(2, 64);
                $T: $x.pow(5) => $x.wrapping_pow(5);
                $T: $x.pow((y & 63) as u32) => $x.wrapping_pow(y as u32 & 63);
                bool: $x < y;
                bool: $x >= y;
                bool: $x == y;
                bool: $x + 1 > $x => $x != $T::MAX;
                $($signed)*
            }
        }
    )+};
}

#[allow(clippy::unnecessary_cast)] // One text serves every type.
mod operators {
    use super::pairs;

    integer_tests! {
        on_i32: i32, |x| { i32: -x => x.wrapping_neg(); i32: x.abs() => x.wrapping_abs(); i32: x.signum(); }
        on_i64: i64, |x| { i64: -x => x.wrapping_neg(); i64: x.abs() => x.wrapping_abs(); i64: x.signum(); }
        on_u8: u8, |x| {}
        on_u32: u32, |x| {}
        on_u64: u64, |x| {}
        on_usize: usize, |x| {}
    }
}

#[test]
fn reductions_wrap_and_keep_every_bit() -> Result<()> {
    #[fuse]
    fn totals(bytes: &Vector<u8>, wide: &Vector<i64>) -> (u8, u8, u8, usize, i64, i64, i64, usize) {
        (sum(bytes), prod(bytes | 1), max(bytes), argmin(bytes), sum(wide), prod(wide | 1), min(wide), argmax(wide))
    }
    for device in devices() {
        for n in each([77, MANY]) {
            let wide = Vec::from_iter((1..=n as i64).map(|i| i.wrapping_mul(0x5851_f42d_4c95_7f2d)));
            let bytes = Vec::from_iter(wide.iter().map(|x| (x >> 40) as u8));
            let (least, most) = (bytes.iter().min(), wide.iter().max());
            let want = (
                bytes.iter().fold(0, |sum: u8, &x| sum.wrapping_add(x)),
                bytes.iter().fold(1, |product: u8, x| product.wrapping_mul(x | 1)),
                *bytes.iter().max().unwrap(),
                bytes.iter().position(|x| Some(x) == least).unwrap(),
                wide.iter().fold(0, |sum: i64, &x| sum.wrapping_add(x)),
                wide.iter().fold(1, |product: i64, x| product.wrapping_mul(x | 1)),
                *wide.iter().min().unwrap(),
                wide.iter().position(|x| Some(x) == most).unwrap(),
            );
            assert_eq!(totals(&vector(&device, &bytes), &vector(&device, &wide))?, want);
        }
    }
    Ok(())
}

#[test]
fn division_by_zero_is_reported_once() -> Result<()> {
    #[fuse]
    fn quotient(a: &Vector<i32>, b: &Vector<i32>) -> Vector<i32> {
        a / b
    }
    #[fuse]
    fn remainders(a: &Vector<i32>, b: &Vector<i32>) -> i32 {
        sum(a % b)
    }
    #[fuse]
    fn share(a: &Vector<i32>, parts: i32) -> Vector<i32> {
        a / parts + 100 % parts
    }
    for device in devices() {
        for n in each([5, MANY]) {
            let (a, mut b) = (Vector::full(&device, [n], 7)?, Vector::full(&device, [n], 2)?);
            b.set(n - 2, 0)?;
            expect_error!(settled(&device, quotient(&a, &b)) => DivisionByZero, "quotient");
            expect_error!(remainders(&a, &b) => DivisionByZero, "remainders");
            expect_error!(settled(&device, share(&a, 0)) => DivisionByZero, "share");
            b.set(n - 2, 2)?;
            assert_eq!((quotient(&a, &b)?.to_vec()?, remainders(&a, &b)?), (vec![3; n], n as i32));
            assert_eq!(share(&a, 3)?.to_vec()?, vec![3; n]);
        }
    }
    Ok(())
}

#[test]
fn a_side_that_is_not_taken_never_faults() -> Result<()> {
    #[fuse]
    fn guarded(a: &Vector<i32>, b: &Vector<i32>, k: i32) -> (Vector<bool>, Vector<bool>, Vector<i32>, Scalar<i32>) {
        let by_host = if k == 0 { a } else { a / k + 10 / k };
        let by_device = if all(b != 0) { sum(a / b) } else { -1 };
        (b != 0 && a / b > 1, b == 0 || a % b == 1, by_host, by_device)
    }
    #[fuse]
    fn bound_first(a: &Vector<i32>, b: &Vector<i32>) -> Vector<i32> {
        let quotient = a / b;
        if b != 0 { quotient } else { 0 }
    }
    for device in devices() {
        let (a, b) = (vector(&device, &[7, 8, 2]), vector(&device, &[2, 0, 2]));
        expect!(guarded(&a, &b, 0)? => [true, false, false], [true, true, false], [7, 8, 2], -1.0);
        expect!(guarded(&a, &a, 5)? => [false; 3], [false; 3], [3, 3, 2], 3.0);
        expect_error!(settled(&device, bound_first(&a, &b)) => DivisionByZero, "bound_first");
    }
    Ok(())
}
