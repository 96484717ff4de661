//! Times gpu-fuse, its Rust peers and the hardware's limits, and prints a JSON line for each. `run.py` adds the
//! Python peers and makes the report.
#![allow(clippy::reversed_empty_ranges)] // ndarray's `s![1..-1]` counts from the end.

mod cublas;
mod fused;
mod limits;
mod meter;
mod operators;
mod problem;
mod real;
mod reference;
mod tasks;
mod unfused;
mod zipped;

use gpu_fuse::Device;
use meter::{Meter, Outcome};
use problem::Problem;
use serde_json::json;
use std::path::PathBuf;
use std::process::ExitCode;
use tasks::Task;

const USAGE: &str = "\
usage: compare [OPTION...]
  --work A,B     core, or any of it: dot sum trace softmax row-softmax layer-norm adam black-scholes cg heat
                 extended, or any of it: matrix-vector vector-matrix cumsum cg-f64, and softmax-bf16-W,
                 rms-norm-bf16-W and layer-norm-bf16-W, where W is 4096, 32768 or 50257
  --size N,M     elements, such as 1000 or 2^24; work with rows longer than that is left out
  --only A,B     gpu-fuse unfused ndarray ndarray-zip cublas copy launch
  --seconds S    the time to spend on each figure
  --quick        small sizes and short timings
  --unchecked    skip the reference, for a driver that runs no kernels or to see the memory of a call alone
  --export DIR   write each problem and its answer there, for the Python peers
  --sources DIR  write each fused kernel's CUDA source there
GPU_FUSE_DEVICE chooses the device.";

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// Gives nothing if it does not apply to the problem or the device.
type Contender = fn(&Meter) -> Outcome;

const CONTENDERS: [(&str, Contender); 7] = [
    ("gpu-fuse", fused::run),
    ("unfused", unfused::run),
    ("ndarray", operators::run),
    ("ndarray-zip", zipped::run),
    ("cublas", cublas::run),
    ("copy", limits::copy),
    ("launch", limits::launch),
];

#[derive(Default)]
struct Options {
    tasks: Option<Vec<Task>>,
    sizes: Option<Vec<usize>>,
    only: Option<Vec<(&'static str, Contender)>>,
    seconds: Option<f64>,
    quick: bool,
    unchecked: bool,
    export: Option<PathBuf>,
    sources: Option<PathBuf>,
}

impl Options {
    fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Self> {
        // `cargo test --benches` would otherwise run the whole comparison unoptimised.
        let mut options = Options { quick: cfg!(debug_assertions), ..Options::default() };
        while let Some(name) = arguments.next() {
            let mut value = || arguments.next().ok_or(format!("{name} needs a value"));
            match name.as_str() {
                "--work" => options.tasks = Some(list(&value()?, Task::named)?.concat()),
                "--size" => options.sizes = Some(list(&value()?, parse_size)?),
                "--only" => options.only = Some(list(&value()?, |name| find(&CONTENDERS, name))?),
                "--seconds" => options.seconds = Some(value()?.parse()?),
                "--export" => options.export = Some(value()?.into()),
                "--sources" => options.sources = Some(value()?.into()),
                "--quick" => options.quick = true,
                "--unchecked" => options.unchecked = true,
                "--bench" => {}
                _ => return Err(format!("there is no option {name}").into()),
            }
        }
        Ok(options)
    }
}

fn list<T>(text: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Vec<T>> {
    text.split(',').map(|item| parse(item).ok_or_else(|| format!("`{item}` is not a choice").into())).collect()
}

fn find<T: Copy>(table: &[(&'static str, T)], name: &str) -> Option<(&'static str, T)> {
    table.iter().copied().find(|entry| entry.0 == name)
}

fn parse_size(text: &str) -> Option<usize> {
    let (base, power) = text.split_once('^').unwrap_or((text, "1"));
    base.parse::<usize>().ok()?.checked_pow(power.parse().ok()?).filter(|&size| size >= problem::SMALLEST)
}

fn compare(options: Options) -> Result<bool> {
    let device = Device::auto()?;
    println!("{}", json!({ "device": device.to_string(), "cuda": device.is_cuda() }));
    let seconds = options.seconds.unwrap_or(if options.quick { 0.02 } else { 0.2 });
    let mut all_right = true;
    let sizes = |task: Task| options.sizes.clone().unwrap_or_else(|| task.sizes(device.is_cuda(), options.quick));
    let tasks = options.tasks.unwrap_or_else(Task::all);
    let mut rows: Vec<_> =
        tasks.iter().flat_map(|&task| sizes(task).into_iter().map(move |size| (task, size))).collect();
    rows.retain(|&(task, size)| task.has_size(size));
    // A run that is cut short loses only its largest rows.
    rows.sort_by_key(|&(_, size)| size);
    for (task, size) in rows {
        let problem = Problem::new(task, size);
        let expected = (!options.unchecked).then(|| reference::answer(&problem));
        let mut line = problem.describe();
        if let (Some(directory), Some(expected)) = (&options.export, &expected) {
            line["export"] = problem.export(directory, expected)?;
        }
        println!("{line}");
        let meter = Meter { problem: &problem, device: &device, expected: expected.as_deref(), seconds };
        for &(name, run) in options.only.as_deref().unwrap_or(&CONTENDERS) {
            let outcome = run(&meter);
            all_right &= outcome.is_ok() || name != "gpu-fuse";
            let mut line = match outcome {
                Ok(None) => continue,
                Ok(Some(timing)) => {
                    if let (Some(directory), "gpu-fuse") = (&options.sources, name) {
                        timing.save_source(&directory.join(format!("{}-{size}.cu", task.name)))?;
                    }
                    timing.describe()
                }
                Err(failure) => json!({ "failure": failure.to_string() }),
            };
            (line["work"], line["size"], line["contender"]) = (task.name.into(), size.into(), name.into());
            println!("{line}");
        }
    }
    Ok(all_right)
}

fn main() -> ExitCode {
    let options = Options::parse(std::env::args().skip(1)).inspect_err(|_| eprintln!("{USAGE}\n"));
    match options.and_then(compare) {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => eprintln!("compare: gpu-fuse failed, or gave a wrong answer"),
        Err(failure) => eprintln!("compare: {failure}"),
    }
    ExitCode::FAILURE
}
