//! Many threads, of the caller's and of the CPU back end's.

use crate::child::{self, Outcome, is_child, report};
use crate::common;
use gpu_fuse::{Device, Error, Matrix, Result, Vector, fuse};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Barrier;

#[fuse]
fn divide(x: &Vector<i32>, picks: &Vector<u32>, divisors: &Vector<i32>) -> Vector<i32> {
    x[picks] / divisors
}

#[test]
fn each_of_sixteen_threads_gets_its_own_faults() {
    for device in common::devices() {
        let all_launched = Barrier::new(16);
        let round = |thread: i32, kind: i32| -> Result<Vec<i32>> {
            let launch = || {
                let x = Vector::from_slice(&device, &[0, 6 * thread])?;
                let picks = Vector::from_slice(&device, &[if kind == 1 { 2 } else { 1 }])?;
                divide(&x, &picks, &Vector::from_slice(&device, &[if kind == 2 { 0 } else { 3 }])?)
            };
            let launched = launch();
            all_launched.wait();
            launched?.to_vec()
        };
        // The checks come afterwards, since a thread that panicked would leave the others at the barrier.
        let rounds =
            |thread| [0, 1, 2, 3].map(|k| ((thread + k) % 3, round(thread, (thread + k) % 3), device.synchronize()));
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..16).map(|thread| (thread, scope.spawn(move || rounds(thread)))).collect();
            for (thread, handle) in threads {
                for outcome in handle.join().unwrap() {
                    match outcome {
                        (0, Ok(values), Ok(())) => assert_eq!(values, [2 * thread]),
                        (1, Err(Error::OutOfBounds { .. }), Ok(()))
                        | (2, Err(Error::DivisionByZero { .. }), Ok(())) => {}
                        other => panic!("thread {thread} on {device} got {other:?}"),
                    }
                }
            }
        });
    }
}

#[test]
fn the_cpu_gives_the_same_bits_with_any_number_of_threads() -> Outcome {
    #[fuse]
    fn whole(x: &Vector<f32>, offsets: &Vector<usize>) -> (Vector<f32>, Vector<f32>, Vector<f32>) {
        ((x - mean(x)) / std(x) * norm(x) + logsumexp(x), cumsum(x), segment_sum(x, offsets))
    }
    #[fuse]
    fn doubles(x: &Vector<f32>) -> (Vector<f32>, f32) {
        // What rounding to `f32` would drop, so that the last bits count.
        let sums = cumsum(x as f64 / 3.0);
        ((sums - sums as f32 as f64) as f32, sum(cumsum(x)))
    }
    #[fuse]
    fn axes(m: &Matrix<f32>) -> (Vector<f32>, Vector<f32>, f32) {
        (m.sum_axis(0), m.var_axis(1), sum(m))
    }
    if !is_child() {
        let [one, two, five] =
            ["1", "2", "5"].map(|threads| child::run(child::again().env("GPU_FUSE_THREADS", threads)));
        assert_eq!((one.lines().count(), &one, &one), (17, &two, &five));
        return Ok(());
    }
    let report_bits = |values: Vec<f32>| {
        let mut hasher = DefaultHasher::new();
        values.iter().for_each(|value| value.to_bits().hash(&mut hasher));
        report(hasher.finish());
    };
    const LEN: usize = 600_000;
    let x = Vector::from_slice(&Device::cpu(), &(0..LEN).map(|k| (k as f32).sin() + 0.1).collect::<Vec<_>>())?;
    let (standard, running, segments) = whole(&x, &Vector::from_slice(x.device(), &[0, 5, 5, 400_001, LEN])?)?;
    for y in [standard, running, segments] {
        report_bits(y.to_vec()?);
    }
    let (low_bits, total) = doubles(&x)?;
    [low_bits.to_vec()?, vec![total]].into_iter().for_each(report_bits);
    for shape in [[3, LEN / 3], [600, LEN / 600], [LEN / 24, 24], [LEN / 3, 3]] {
        let (columns, rows, all) = axes(&x.reshape(shape)?)?;
        [columns.to_vec()?, rows.to_vec()?, vec![all]].into_iter().for_each(report_bits);
    }
    Ok(())
}

#[test]
fn printing_shows_a_fault_and_leaves_it_pending() -> Result<()> {
    for device in common::devices() {
        let x = Vector::from_slice(&device, &[1])?;
        let fault = match divide(&x, &Vector::from_slice(&device, &[9])?, &x) {
            Ok(y) => {
                assert!(y.to_string().contains("`divide`: index 9 is out of range for extent 1"), "{y}");
                y.to_vec().unwrap_err()
            }
            Err(fault) => fault,
        };
        assert!(matches!(fault, Error::OutOfBounds { .. }));
        assert_eq!(x.to_string(), "[1]");
    }
    Ok(())
}
