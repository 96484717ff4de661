//! Times each operation beside candle's own, in `f32`, and prints a table for each device.

#[path = "../tests/cases/mod.rs"]
mod cases;

use candle_core::{DType, Device, Result, Tensor};
use cases::{CASES, Case, Function, devices, error, variables};
use std::time::{Duration, Instant};

const ROUNDS: usize = 7;

fn main() -> Result<()> {
    for device in devices()? {
        println!("\nOn {:?}. A number with no unit is a time over the fused operation's.\n", device.location());
        println!("| Operation | Shape | Forwards | Composed | Built in | Both ways | Composed |");
        println!("| --- | --- | ---: | ---: | ---: | ---: | ---: |");
        for case in &CASES {
            // Once glibc has freed a large block it keeps smaller ones, as it would in any real model. So those come second.
            for shape in [[4096, 1024], [64, 768]] {
                println!("| `{}` | {}×{} | {} |", case.name, shape[0], shape[1], cells(case, &shape, &device)?);
            }
        }
    }
    Ok(())
}

fn cells(case: &Case, shape: &[usize], device: &Device) -> Result<String> {
    let (tensors, labels) = case.arguments(shape)?;
    let expected = (case.composed)(&tensors, &labels)?;
    let (x, labels) = (variables(&tensors, DType::F32, device)?, labels.to_device(device)?);
    let constants = Vec::from_iter(x.iter().map(Tensor::detach));

    let functions = Vec::from_iter([case.fused, case.composed].into_iter().chain(case.built_in));
    for function in &functions {
        assert!(error(&function(&constants, &labels)?, &expected)? < 1e-3, "{} is wrong", case.name);
    }
    let forwards = best(device, &functions, |function| function(&constants, &labels).map(drop))?;
    let both = best(device, &functions[..2], |function| function(&x, &labels)?.backward().map(drop))?;

    let ratio = |times: &[Duration], k: usize| {
        times.get(k).map_or(String::new(), |time| format!("{:.1}", time.div_duration_f64(times[0])))
    };
    let [composed, built_in] = [1, 2].map(|k| ratio(&forwards, k));
    Ok(format!("{:.1?} | {composed} | {built_in} | {:.1?} | {}", forwards[0], both[0], ratio(&both, 1)))
}

/// Each function's least time for a call, over rounds in which they take turns. Other work only ever slows one down.
fn best(device: &Device, functions: &[Function], call: impl Fn(Function) -> Result<()>) -> Result<Vec<Duration>> {
    let mut times = vec![Duration::MAX; functions.len()];
    for _ in 0..ROUNDS {
        for (&function, time) in functions.iter().zip(&mut times) {
            let (start, mut calls) = (Instant::now(), 0);
            while calls < 2 || start.elapsed() < Duration::from_millis(50) {
                call(function)?;
                calls += 1;
            }
            device.synchronize()?;
            *time = (start.elapsed() / calls).min(*time);
        }
    }
    Ok(times)
}
