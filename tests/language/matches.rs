//! `match`, `if let` and `==` on host enums, and `match` on device scalars.

use crate::support::{devices, each, vector};
use gpu_fuse::{Vector, fuse};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Activation {
    Identity,
    Relu,
    Leaky(f32),
    Clamp { low: f32, high: f32 },
}

#[fuse]
fn activate(x: &Vector<f32>, activation: Activation) -> Vector<f32> {
    match activation {
        Activation::Leaky(slope) if slope > 1.0 => x * 0.0,
        Activation::Leaky(slope) => max(x, slope * x),
        Activation::Relu => max(x, 0.0),
        Activation::Clamp { low, high } => clamp(x, low, high),
        _ => x,
    }
}

#[test]
fn a_match_gives_a_value() {
    use Activation::*;
    let cases = [
        (Identity, [-4.0, 4.0]),
        (Relu, [0.0, 4.0]),
        (Leaky(0.25), [-1.0, 4.0]),
        (Leaky(2.0), [0.0, 0.0]),
        (Clamp { low: -2.0, high: 3.0 }, [-2.0, 3.0]),
    ];
    for (activation, want) in each(cases) {
        for device in devices() {
            expect!(activate(&vector(&device, &[-4.0, 4.0]), activation).unwrap() => want[..]);
        }
    }
}

/// It has no `PartialEq`, `Clone` or `Copy`.
enum Boundary {
    Periodic,
    Fixed(f32),
}

#[fuse]
fn advect(x: &mut Vector<f32>, boundary: &Boundary, activation: Activation, limit: Option<f32>) {
    for _ in 0..5 {
        *x = x.roll_axis(0, 1);
        match boundary {
            Boundary::Periodic => {}
            Boundary::Fixed(value) => x[0] = *value,
        }
        if activation != Activation::Identity {
            *x *= 2.0;
        }
        if let Some(limit) = limit {
            if max(x) > limit {
                break;
            }
        }
    }
}

#[test]
fn a_match_is_a_statement_in_a_loop() {
    for device in devices() {
        let run = |boundary, activation, limit| {
            let mut x = vector(&device, &[1.0, 2.0, 3.0]);
            advect(&mut x, &boundary, activation, limit).map(|()| x).unwrap()
        };
        expect!(run(Boundary::Periodic, Activation::Identity, None) => [2.0, 3.0, 1.0][..]);
        expect!(run(Boundary::Fixed(0.5), Activation::Relu, None) => [1.0, 2.0, 4.0][..]);
        expect!(run(Boundary::Periodic, Activation::Relu, Some(10.0)) => [8.0, 12.0, 4.0][..]);
    }
}

#[fuse]
fn by_place(x: &Vector<f32>) -> Vector<f32> {
    match argmax(x) {
        0 => x + 1.0,
        1 | 2 => x * 2.0,
        3..=3 => -x,
        _ => x,
    }
}

#[test]
fn a_device_integer_is_matched() {
    for (place, (top, rest)) in
        each([(2.0, 1.0), (2.0, 0.0), (2.0, 0.0), (-1.0, 0.0), (1.0, 0.0)].into_iter().enumerate())
    {
        let one_at = |top: f32, rest: f32| Vec::from_iter((0..5).map(|i| if i == place { top } else { rest }));
        for device in devices() {
            expect!(by_place(&vector(&device, &one_at(1.0, 0.0))).unwrap() => one_at(top, rest)[..]);
        }
    }
}

#[fuse]
mod pooling {
    use gpu_fuse::Vector;

    #[derive(Clone, Copy)]
    pub enum Pool {
        Off,
        Stride(usize),
        Rows(usize),
    }

    impl Pool {
        #[fuse(inline)]
        fn apply(self, x: &Vector<f32>) -> f32 {
            match self {
                Self::Off => sum(x),
                Self::Stride(n) => sum(x.step_axis(0, n)),
                Self::Rows(n) => max(x.reshape([n, x.len() / n]).sum_axis(1)),
            }
        }
    }

    pub fn pooled(x: &Vector<f32>, pool: Pool, from: Option<usize>) -> (f32, f32) {
        (pool.apply(x), if let Some(n) = from { sum(x[n - 1..]) } else { 0.0 })
    }
}

#[test]
fn an_arm_that_is_not_taken_has_no_bad_step_or_bound() {
    use pooling::{Pool, pooled};
    for device in devices() {
        let x = vector(&device, &[1.0, 2.0, 4.0, 8.0]);
        assert_eq!(pooled(&x, Pool::Off, None), Ok((15.0, 0.0)));
        assert_eq!(pooled(&x, Pool::Stride(2), Some(3)), Ok((5.0, 12.0)));
        assert_eq!(pooled(&x, Pool::Rows(2), None), Ok((12.0, 0.0)));
        expect_error!(pooled(&x, Pool::Stride(0), None) => InvalidArgument);
    }
}
