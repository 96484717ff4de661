//! The `gpu-fuse` command, which examines, checks and tunes this machine's GPU.

mod bench;
mod check;
mod clock;
mod doctor;
mod kernels;
mod search;
mod sweeps;
mod trial;
mod tune;
mod watchdog;
mod workloads;

use gpu_fuse::__private::Probe;
use gpu_fuse::Device;
use std::io::{self, Write};
use std::process::ExitCode;

const VERSION: &str = concat!("gpu-fuse ", env!("CARGO_PKG_VERSION"));
const USAGE: &str = "\
usage: gpu-fuse COMMAND

  doctor              show the driver, the GPUs, NVRTC, the tuning profile and the cache
  check               run every kind of kernel on the GPU against the CPU, and show its speed
  tune [--seconds N]  find the fastest launch parameters for this model of GPU, and keep them
                      for later runs; takes at most about N seconds (default 120)

  -h, --help          show this
  -V, --version       show the version

GPU_FUSE_DEVICE=cuda:N chooses among several GPUs.";

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Prints a line. Unlike `println!`, it does not panic if the reader has gone.
fn say(line: impl std::fmt::Display) -> Outcome {
    writeln!(io::stdout(), "{line}").map_err(|failure| format!("cannot write the output: {failure}").into())
}

fn complain(failure: impl std::fmt::Display) {
    // If this fails too, the exit status is all that is left.
    let _ = writeln!(io::stderr(), "gpu-fuse: {failure}");
}

/// Runs `job` on the GPU that a program would get from `Device::auto`.
fn on_gpu(job: impl FnOnce(Probe) -> Outcome) -> Outcome {
    // `auto` would fall back to the CPU and not say why.
    let is_chosen = std::env::var_os("GPU_FUSE_DEVICE").is_some_and(|choice| !choice.is_empty());
    let device = if is_chosen { Device::auto() } else { Device::cuda(0) }?;
    job(Probe::new(&device)?
        .ok_or("this needs a GPU, but GPU_FUSE_DEVICE is `cpu`; unset it, or set it to `cuda:N`")?)
}

/// Fails if the arguments make no sense, and else gives the command's own outcome.
fn run(arguments: &[&str]) -> Result<Outcome, String> {
    let tune = |seconds: &str| match seconds.parse::<u32>() {
        Ok(seconds @ 1..) => Ok(tune::run(seconds.into())),
        _ => Err(format!("--seconds needs a whole number from 1, not `{seconds}`")),
    };
    match *arguments {
        ["help"] | ["-h" | "--help"] | ["doctor" | "check" | "tune", "-h" | "--help"] => Ok(say(USAGE)),
        ["-V" | "--version"] => Ok(say(VERSION)),
        ["doctor"] => Ok(doctor::run()),
        ["check"] => Ok(check::run()),
        ["tune"] => tune("120"),
        ["tune", "--seconds"] => Err("--seconds needs a number".into()),
        ["tune", "--seconds", seconds] => tune(seconds),
        ["tune", option] if option.starts_with("--seconds=") => tune(&option["--seconds=".len()..]),
        ["tune", "--seconds", _, extra, ..]
        | ["doctor" | "check" | "tune" | "help" | "-h" | "--help" | "-V" | "--version", extra, ..] => {
            Err(format!("unexpected argument `{extra}`"))
        }
        [unknown, ..] => Err(format!("there is no command `{unknown}`")),
        [] => Err("name a command".into()),
    }
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(failure)) => {
            complain(failure);
            ExitCode::FAILURE
        }
        Err(mistake) => {
            complain(format_args!("{mistake}\n\n{USAGE}"));
            ExitCode::from(2)
        }
    }
}
