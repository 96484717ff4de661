//! What the Python scripts need beside criterion's results: JSON lines, the peers' inputs and the kernels' sources.
//! Without a folder to export to, none of it is written.

use crate::common::Outcome;
use crate::constants::*;
use crate::input::Input;
use crate::problem::Problem;
use crate::real::Real;
use gpu_fuse::Report;
use serde_json::{Value, json};
use std::path::PathBuf;

/// The Python peers are checked at about this many elements at most.
const SAMPLES: usize = 1 << 17;

/// An array that NumPy can read from a raw file.
pub trait Raw {
    /// The type in the file, the shape, and the file's bytes. A file shorter than its shape repeats.
    fn raw(&self) -> (&'static str, Vec<usize>, Vec<u8>);
}

/// NumPy reads no `bf16`, and every input is exact in `f32`.
impl<T: Real, const R: usize> Raw for Input<T, R> {
    fn raw(&self) -> (&'static str, Vec<usize>, Vec<u8>) {
        ("float32", self.shape().into(), self.period.iter().flat_map(|x| x.to_ne_bytes()).collect())
    }
}

impl<T: Real> Raw for Vec<T> {
    fn raw(&self) -> (&'static str, Vec<usize>, Vec<u8>) {
        ("float32", vec![self.len()], self.iter().flat_map(|&x| (x.into() as f32).to_ne_bytes()).collect())
    }
}

impl Raw for &[i32] {
    fn raw(&self) -> (&'static str, Vec<usize>, Vec<u8>) {
        ("int32", vec![self.len()], self.iter().flat_map(|x| x.to_ne_bytes()).collect())
    }
}

impl Problem<'_> {
    /// Prints a JSON object, with this problem's name and the process's peak memory added.
    pub fn print(&self, mut line: Value) {
        if self.options.export.is_some() {
            (line["work"], line["size"]) = (self.work.name.into(), self.size.into());
            line["peak_bytes"] = peak_bytes().into();
            println!("{line}");
        }
    }

    /// Offers the problem to the Python peers, whose function of the name `formula` takes `inputs` in this order.
    /// Their answer has this shape and elements of `T`, and is compared with the reference's first array.
    pub fn export<T: Real>(&self, formula: &str, inputs: &[&dyn Raw], shape: &[usize], steps: usize) -> Outcome {
        let Some(expected) = self.expected.first().filter(|_| self.options.export.is_some()) else { return Ok(()) };
        let mut files = Vec::new();
        for (k, input) in inputs.iter().enumerate() {
            let (stored, shape, bytes) = input.raw();
            let dtype = if stored == "float32" { T::NAME } else { stored };
            let path = self.save(&format!("input{k}"), bytes)?;
            files.push(json!({ "path": path, "stored": stored, "dtype": dtype, "shape": shape }));
        }
        // An odd stride visits every column.
        let stride = (expected.len() / SAMPLES) | 1;
        let samples = expected.iter().step_by(stride).flat_map(|x| x.to_ne_bytes()).collect();
        let constants = json!({
            "epsilon": EPSILON, "beta1": BETA1, "beta2": BETA2, "learning_rate": LEARNING_RATE,
            "interest": INTEREST, "volatility": VOLATILITY, "drift": DRIFT, "converged": CONVERGED,
        });
        self.print(json!({ "export": {
            "formula": formula, "dtype": T::NAME, "tolerance": self.tolerance, "shape": shape, "steps": steps,
            "inputs": files, "constants": constants, "stride": stride, "expected": self.save("expected", samples)?,
        }}));
        Ok(())
    }

    /// Saves the CUDA source of the kernel that ran, under its plan.
    pub fn export_source(&self, report: &Report) -> Outcome<Option<PathBuf>> {
        let Some(kernel) = report.kernels().first() else { return Ok(None) };
        let plan: String = kernel.to_string().lines().map(|line| format!("// {line}\n")).collect();
        self.save("cu", (plan + kernel.cuda_source()).into())
    }

    fn save(&self, extension: &str, bytes: Vec<u8>) -> Outcome<Option<PathBuf>> {
        let Some(folder) = &self.options.export else { return Ok(None) };
        let path = folder.join(format!("{}-{}.{extension}", self.work.name, self.size));
        std::fs::write(&path, bytes).map_err(|failure| format!("{}: {failure}", path.display()))?;
        Ok(Some(path))
    }
}

/// The most host memory that the process has held so far, on Linux.
fn peak_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<usize>().ok()? << 10)
}
