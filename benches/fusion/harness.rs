//! Times the cells of tables: a row is a piece of work, and a column is a way to do it.

use crate::common::{Outcome, agree, widen};
use crate::report::{self, Cell};
use criterion::{BenchmarkId, Criterion};
use gpu_fuse::{Array, Device, Element};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use std::{env, fs};

pub struct Suite {
    pub device: Device,
    quick: bool,
    criterion: Criterion,
    folder: PathBuf,
    started: SystemTime,
    cells: Vec<Cell>,
}

impl Suite {
    pub fn new() -> Outcome<Self> {
        let target = env::var_os("CARGO_TARGET_DIR").map_or("target".into(), PathBuf::from);
        let folder = env::var_os("CRITERION_HOME").map_or(target.join("criterion"), PathBuf::from);
        let criterion = Criterion::default()
            .output_directory(&folder)
            .sample_size(10)
            .nresamples(2000)
            .warm_up_time(Duration::from_millis(300))
            .measurement_time(Duration::from_millis(900))
            .configure_from_args();
        let quick = env::var_os("GPU_FUSE_BENCH_QUICK").is_some_and(|value| value == "1");
        Ok(Suite { device: Device::auto()?, quick, criterion, folder, started: SystemTime::now(), cells: Vec::new() })
    }

    pub fn size<T>(&self, full: T, quick: T) -> T {
        if self.quick { quick } else { full }
    }

    /// The names become folders, so they hold none of `?"/\*<>:|^`, which criterion would replace.
    pub fn row(&mut self, table: &'static str, name: impl ToString) -> Row<'_> {
        Row { suite: self, table, name: name.to_string(), tolerance: 1e-3, first: None }
    }

    pub fn finish(self) -> Outcome {
        self.criterion.final_summary();
        let medians: Vec<_> = self.cells.iter().filter_map(|cell| Some((cell, self.median(cell)?))).collect();
        if !medians.is_empty() {
            let (text, path) = (report::markdown(&self.device, &medians), self.folder.join("fusion.md"));
            fs::write(&path, &text)?;
            println!("\n{text}\nSaved as {}", path.display());
        }
        Ok(())
    }

    /// In nanoseconds, if it was measured in this run.
    fn median(&self, cell: &Cell) -> Option<f64> {
        let path = self.folder.join(cell.table).join(cell.column).join(&cell.row).join("new/estimates.json");
        fs::metadata(&path).ok()?.modified().ok().filter(|&written| written >= self.started)?;
        serde_json::from_slice::<serde_json::Value>(&fs::read(path).ok()?).ok()?["median"]["point_estimate"].as_f64()
    }
}

/// Rivals at one piece of work.
pub struct Row<'a> {
    suite: &'a mut Suite,
    table: &'static str,
    name: String,
    tolerance: f64,
    first: Option<Vec<f64>>,
}

impl Row<'_> {
    /// How far a result may be from the first rival's.
    pub fn within(self, tolerance: f64) -> Self {
        Row { tolerance, ..self }
    }

    /// Checks the result of one call against the first rival's, and then times more calls.
    pub fn rival<T: Values>(&mut self, column: &'static str, mut call: impl FnMut() -> gpu_fuse::Result<T>) -> Outcome {
        let values = call()?.values()?;
        let what = format!("{}/{column}/{}", self.table, self.name);
        match &self.first {
            Some(first) => _ = agree(&what, &values, first, self.tolerance)?,
            None => self.first = Some(values),
        }
        self.time(column, call);
        Ok(())
    }

    /// Times something whose result is not comparable.
    pub fn time<T>(&mut self, column: &'static str, mut call: impl FnMut() -> gpu_fuse::Result<T>) {
        let Suite { criterion, device, cells, .. } = &mut *self.suite;
        // A wait would be most of the time of a tiny piece of plain Rust.
        let waits = device.is_cuda() && !report::ON_HOST.contains(&column);
        criterion.benchmark_group(self.table).bench_function(BenchmarkId::new(column, &self.name), |bencher| {
            bencher.iter(|| {
                let result = call().expect("the call failed");
                if waits {
                    device.synchronize().expect("the kernel failed");
                }
                result
            })
        });
        cells.push(Cell { table: self.table, row: self.name.clone(), column });
    }
}

/// A result that rivals can be compared by.
pub trait Values {
    fn values(self) -> gpu_fuse::Result<Vec<f64>>;
}

impl<T: Element + Into<f64>, const R: usize> Values for Array<T, R> {
    fn values(self) -> gpu_fuse::Result<Vec<f64>> {
        Ok(widen(&self.to_vec()?))
    }
}

impl<T: Copy + Into<f64>, D: ndarray::Dimension> Values for ndarray::Array<T, D> {
    fn values(self) -> gpu_fuse::Result<Vec<f64>> {
        Ok(self.iter().map(|&x| x.into()).collect())
    }
}

impl Values for Vec<f64> {
    fn values(self) -> gpu_fuse::Result<Vec<f64>> {
        Ok(self)
    }
}

impl Values for f32 {
    fn values(self) -> gpu_fuse::Result<Vec<f64>> {
        Ok(vec![self.into()])
    }
}
