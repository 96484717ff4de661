//! Executes the generated CUDA source in every tier, with no NVIDIA software.
//!
//! The script `run` builds stand-ins for the driver and NVRTC, which compile each kernel with the host's C++ compiler
//! and run its threads as fibers. Each test here runs itself again under that script.
#![cfg(target_os = "linux")]

#[path = "../child/mod.rs"]
mod child;

use child::Outcome;
use gpu_fuse::{Device, Element, Error, Float, Matrix, Scalar, Vector, bf16, explain, f16, fuse};

/// Many blocks' worth, more than shared memory holds, and no multiple of anything.
const LARGE: usize = 70_001;

fn emulated(test: impl FnOnce(&Device) -> Outcome) -> Outcome {
    if !child::is_child() {
        child::run(&mut child::emulated(&[]));
        return Ok(());
    }
    let device = Device::cuda(0)?;
    assert!(device.to_string().contains("emulated"), "{device}");
    test(&device)
}

/// Makes one call, whose kernel must be in `tier` and have all of `traits` in its own part of the source.
#[track_caller]
fn in_tier<T>(tier: &str, traits: &[&str], call: impl FnOnce() -> gpu_fuse::Result<T>) -> gpu_fuse::Result<T> {
    let (result, report) = explain(call);
    let value = result?;
    let [kernel] = report.kernels() else { panic!("not one kernel:\n{report}") };
    assert!(kernel.to_string().contains(&format!("{tier} tier, a grid")), "not the {tier} tier:\n{report}");
    let own = kernel.cuda_source().split_once("// The function").expect("the header ends").1;
    assert!(traits.iter().all(|word| own.contains(word)), "not all of {traits:?} in{own}");
    Ok(value)
}

/// Values in `[-1, 2)` that every float type holds exactly.
fn samples(len: usize) -> Vec<f64> {
    (0..len).map(|k| (k * k / 7 + 31 * k) as f64 % 193.0 / 64.0 - 1.0).collect()
}

fn upload(device: &Device, values: &[f64]) -> gpu_fuse::Result<Vector<f32>> {
    Vector::from_slice(device, &values.iter().map(|&value| value as f32).collect::<Vec<_>>())
}

#[track_caller]
fn assert_close<T: Element + Into<f64>>(actual: Vec<T>, expected: impl IntoIterator<Item = f64>, tolerance: f64) {
    let expected: Vec<_> = expected.into_iter().collect();
    assert_eq!(actual.len(), expected.len());
    for (index, (actual, expected)) in actual.into_iter().map(T::into).zip(expected).enumerate() {
        assert!((actual - expected).abs() <= tolerance * expected.abs(), "[{index}] is {actual}, not {expected}");
    }
}

#[fuse]
fn scale<T: Float>(x: &Vector<T>, factor: f32) -> Vector<T> {
    x * factor as T
}

#[test]
fn the_map_tier_takes_aligned_and_unaligned_arrays() -> Outcome {
    emulated(|device| {
        let values = samples(LARGE);
        let x = upload(device, &values)?;
        for (start, mode) in [(0, "Mode::Vector"), (1, "Mode::Single")] {
            let y = in_tier("Map", &[mode], || scale(&x.slice(start..)?, 3.0))?;
            assert_close(y.to_vec()?, values[start..].iter().map(|x| 3.0 * x), 0.0);
        }
        Ok(())
    })
}

#[test]
fn half_types_round_once() -> Outcome {
    fn check<T: Float>(device: &Device, every: fn(u16) -> T, round: fn(f32) -> T, widen: fn(T) -> f32) -> Outcome {
        let values: Vec<_> = (0..=u16::MAX).map(every).collect();
        let x = Vector::from_slice(device, &values)?;
        for (x, y) in values.into_iter().zip(in_tier("Map", &[], || scale(&x, 1.5))?.to_vec()?) {
            let (actual, expected) = (widen(y), widen(round(widen(x) * 1.5)));
            assert!(
                actual.to_bits() == expected.to_bits() || actual.is_nan() && expected.is_nan(),
                "{actual} {expected}"
            );
        }
        Ok(())
    }
    emulated(|device| {
        check(device, f16::from_bits, f16::from_f32, f16::to_f32)?;
        check(device, bf16::from_bits, bf16::from_f32, bf16::to_f32)
    })
}

#[test]
fn a_transposed_operand_goes_through_tiles() -> Outcome {
    #[fuse]
    fn antisymmetric(a: &Matrix<f32>, b: &Matrix<f32>) -> Matrix<f32> {
        a - b.t()
    }
    emulated(|device| {
        let (rows, columns) = (75, 131);
        let values = samples(rows * columns);
        let x = upload(device, &values)?;
        let (a, b) = (x.reshape([rows, columns])?, x.reshape([columns, rows])?);
        let y = in_tier("Map", &["TILES", "Mode::Transposed"], || antisymmetric(&a, &b))?;
        assert_close(y.to_vec()?, (0..values.len()).map(|k| values[k] - values[k % columns * rows + k / columns]), 0.0);
        Ok(())
    })
}

#[test]
fn rows_go_to_lanes_warps_blocks_or_several_blocks() -> Outcome {
    #[fuse]
    fn softmax(x: &Matrix<f32>) -> Matrix<f32> {
        let e = exp(x - x.max_keepdim(1));
        e / e.sum_keepdim(1)
    }
    emulated(|device| {
        for (shape, tier, order) in
            [([301, 5], "Rows", "PLAIN"), ([9, 3001], "Rows", "PLAIN"), ([2, LARGE], "Grid", "SPLIT")]
        {
            let values = samples(shape[0] * shape[1]);
            let x = upload(device, &values)?;
            let y = in_tier(tier, &[order], || softmax(&x.reshape(shape)?))?;
            let expected = values.chunks(shape[1]).flat_map(|row| {
                let total: f64 = row.iter().map(|x| x.exp()).sum();
                row.iter().map(move |x| x.exp() / total)
            });
            assert_close(y.to_vec()?, expected, 1e-6);
        }
        Ok(())
    })
}

#[test]
fn columns_are_summed_side_by_side() -> Outcome {
    #[fuse]
    fn column_sums(x: &Matrix<f32>) -> Vector<f32> {
        x.sum_axis(0)
    }
    emulated(|device| {
        for ([rows, columns], tier) in [([50, 300], "Rows"), ([5000, 20], "Grid")] {
            let values = samples(rows * columns);
            let x = upload(device, &values)?;
            let y = in_tier(tier, &[], || column_sums(&x.reshape([rows, columns])?))?;
            assert_close(y.to_vec()?, (0..columns).map(|column| values[column..].iter().step_by(columns).sum()), 0.0);
        }
        Ok(())
    })
}

#[test]
fn a_scalar_feeds_an_array_in_the_block_and_grid_tiers() -> Outcome {
    #[fuse]
    fn project(a: &Vector<f32>) -> Vector<f32> {
        dot(a, a) * a
    }
    emulated(|device| {
        for (len, tier) in [(1, "Block"), (1025, "Block"), (9001, "Grid"), (3 * LARGE, "Grid")] {
            let values = samples(len);
            let (x, dot) = (upload(device, &values)?, values.iter().map(|x| x * x).sum::<f64>());
            assert_close(in_tier(tier, &[], || project(&x))?.to_vec()?, values.iter().map(|x| dot * x), 1e-6);
        }
        Ok(())
    })
}

#[test]
fn the_last_block_finishes_a_reduction() -> Outcome {
    #[fuse]
    fn describe(x: &Vector<f32>) -> (Scalar<f32>, f32, usize) {
        (norm(x), var(x), argmax(x))
    }
    emulated(|device| {
        let mut values = samples(LARGE);
        (values[41_234], values[69_000]) = (5.0, 5.0);
        let (x, mean) = (upload(device, &values)?, values.iter().sum::<f64>() / LARGE as f64);
        let squares = |about: f64| values.iter().map(|x| (x - about).powi(2)).sum::<f64>();
        // The second launch finds the barrier as the first left it.
        for _ in 0..2 {
            let (norm, variance, position) = in_tier("Finish", &[], || describe(&x))?;
            assert_close(vec![norm.item()?, variance], [squares(0.0).sqrt(), squares(mean) / LARGE as f64], 1e-6);
            assert_eq!(position, 41_234);
        }
        Ok(())
    })
}

#[test]
fn a_loop_has_barriers_between_its_steps() -> Outcome {
    #[fuse]
    fn smooth(u: &mut Vector<f64>, limit: f64) -> usize {
        let mut steps: usize = 0;
        while max(u) > limit {
            u[1..-1] = (u[..-2] + u[2..]) * 0.5;
            steps += 1;
        }
        steps
    }
    emulated(|device| {
        for (len, tier) in [(700, "Block"), (20_001, "Grid")] {
            let mut values = samples(len);
            values[len / 2] = 100.0;
            let (mut u, mut steps) = (Vector::from_slice(device, &values)?, 0);
            while values.iter().any(|&value| value > 25.0) {
                let inner: Vec<_> = values.windows(3).map(|near| (near[0] + near[2]) * 0.5).collect();
                values[1..len - 1].copy_from_slice(&inner);
                steps += 1;
            }
            assert_eq!(in_tier(tier, &[], || smooth(&mut u, 25.0))?, steps);
            assert_close(u.to_vec()?, values, 0.0);
        }
        Ok(())
    })
}

#[test]
fn running_sums_carry_across_warps_and_blocks() -> Outcome {
    #[fuse]
    fn running(x: &Vector<f32>) -> Vector<f32> {
        cumsum(x)
    }
    emulated(|device| {
        for (len, tier) in [(777, "Block"), (LARGE, "Grid")] {
            let values = samples(len);
            let x = upload(device, &values)?;
            let expected = values.iter().scan(0.0, |total, x| {
                *total += x;
                Some(*total)
            });
            assert_close(in_tier(tier, &[], || running(&x))?.to_vec()?, expected, 0.0);
        }
        Ok(())
    })
}

#[test]
fn segments_may_be_empty_or_longer_than_a_block_and_a_bad_index_is_reported() -> Outcome {
    #[fuse]
    fn sparse(x: &Vector<f32>, columns: &Vector<u32>, offsets: &Vector<u32>) -> Vector<f32> {
        segment_sum(x[columns], offsets)
    }
    emulated(|device| {
        let mut offsets = vec![0];
        (0..2000).for_each(|row| offsets.push(offsets[row] + if row == 700 { 30_000 } else { row as u32 % 23 }));
        let (values, columns): (_, Vec<_>) = (samples(500), (0..offsets[2000]).map(|k| k * 7 % 500).collect());
        let (x, bounds) = (upload(device, &values)?, Vector::from_slice(device, &offsets)?);
        let mut indices = Vector::from_slice(device, &columns)?;
        let sum = |ends: &[u32]| (ends[0]..ends[1]).map(|k| values[columns[k as usize] as usize]).sum();
        assert_close(
            in_tier("Grid", &[], || sparse(&x, &indices, &bounds))?.to_vec()?,
            offsets.windows(2).map(sum),
            0.0,
        );

        indices.set(12_345, 500)?;
        assert!(matches!(sparse(&x, &indices, &bounds)?.to_vec(), Err(Error::OutOfBounds { .. })));
        Ok(device.synchronize()?)
    })
}
