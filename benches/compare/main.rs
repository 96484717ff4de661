//! The benchmarks: gpu-fuse against unfused code, other Rust and the hardware's limits, on the device at hand.
//! `README.md` has the options and the method. `run.py` adds the Python peers and makes the report.

mod check;
#[path = "../../examples/common/mod.rs"]
mod common;
mod constants;
mod cublas;
mod export;
mod gradients;
mod input;
mod kernels;
mod limits;
#[path = "../../examples/gpt/src/model.rs"]
mod model;
#[path = "../../examples/gpt/src/nn.rs"]
mod nn;
mod numbers;
mod options;
mod pitfalls;
mod problem;
mod real;
mod state;
mod textbook;
mod unfused;
mod works;
mod zipped;

use common::Outcome;
use criterion::Criterion;
use gpu_fuse::Device;
use options::Options;
use problem::Problem;
use serde_json::json;
use std::process::ExitCode;
use std::time::Duration;

fn run() -> Outcome {
    let (options, device) = (Options::from_environment()?, Device::auto()?);
    // There are hundreds of figures, so each gets far less time than criterion's default.
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(50))
        .measurement_time(Duration::from_millis(200))
        .configure_from_args();
    if options.export.is_some() {
        println!("{}", json!({ "device": device.to_string(), "cuda": device.is_cuda() }));
    }
    let mut failed = Vec::new();
    for (work, size) in options.problems(device.is_cuda()) {
        let mut problem = Problem::new(work, size, &device, &options, &mut criterion);
        (work.run)(&mut problem).map_err(|failure| format!("{} at {size}: {failure}", work.name))?;
        if problem.fused_failed {
            failed.push(format!("{} at {size}", work.name));
        }
    }
    criterion.final_summary();
    if failed.is_empty() { Ok(()) } else { Err(format!("gpu-fuse failed or was wrong: {}", failed.join(", ")).into()) }
}

fn main() -> ExitCode {
    run().inspect_err(|failure| eprintln!("compare: {failure}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
