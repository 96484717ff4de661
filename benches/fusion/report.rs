//! The medians as Markdown tables, and the CPU's speed targets as ratios of them.

use gpu_fuse::Device;

pub const FUSED: &str = "fused";
pub const UNFUSED: &str = "launch per operation";
pub const NDARRAY: &str = "ndarray";
pub const PLAIN: &str = "plain Rust";
pub const RAYON: &str = "Rust with rayon";
/// The columns that run on the CPU, whatever the device.
pub const ON_HOST: [&str; 3] = [NDARRAY, PLAIN, RAYON];

pub struct Cell {
    pub table: &'static str,
    pub row: String,
    pub column: &'static str,
}

/// In nanoseconds.
type Medians<'a> = [(&'a Cell, f64)];

/// `fused` must take at most `factor` times as long as `rival`, plus `allowance` nanoseconds.
struct Target {
    words: &'static str,
    table: &'static str,
    row: &'static str,
    rival: &'static str,
    factor: f64,
    allowance: f64,
}

#[rustfmt::skip]
const TARGETS: [Target; 4] = [
    Target { words: "`dot(a, b) * c + d` at 2^24: 3 times as fast as ndarray",
        table: "dot", row: "16777216 elements", rival: NDARRAY, factor: 1.0 / 3.0, allowance: 0.0 },
    Target { words: "128×128 trace: under 3 times a plain loop, plus 100 ns",
        table: "small", row: "trace 128x128", rival: PLAIN, factor: 3.0, allowance: 100.0 },
    Target { words: "4096×1024 row softmax: 5 times as fast as ndarray",
        table: "models", row: "softmax 4096x1024", rival: NDARRAY, factor: 1.0 / 5.0, allowance: 0.0 },
    Target { words: "CG on 10^6 unknowns: no slower than Rust with rayon",
        table: "loops", row: "cg 1000000 unknowns, 25 steps", rival: RAYON, factor: 1.0, allowance: 0.0 },
];

pub fn markdown(device: &Device, medians: &Medians) -> String {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let mut text = format!(
        "Medians on {device}. The columns \"{}\" always run on the CPU: {}, {threads} threads.\n",
        ON_HOST.join("\", \""),
        cpu_model().unwrap_or(std::env::consts::ARCH.into()),
    );
    for name in distinct(medians.iter().map(|(cell, _)| cell.table)) {
        let cells = || medians.iter().map(|(cell, _)| cell).filter(|cell| cell.table == name);
        let columns = distinct(cells().map(|cell| cell.column));
        let rows = distinct(cells().map(|cell| &*cell.row)).into_iter().map(|row| {
            let times = columns.iter().map(|column| find(medians, name, row, column).map_or(String::new(), duration));
            [row.to_owned()].into_iter().chain(times).collect()
        });
        text += &table(&[&[name], &columns[..]].concat(), rows);
    }
    if !device.is_cuda() {
        let header = ["CPU target", FUSED, "rival", "rival ÷ fused", "limit", "verdict"];
        text += &table(&header, TARGETS.iter().map(|target| target.row(medians)));
    }
    text
}

impl Target {
    fn row(&self, medians: &Medians) -> Vec<String> {
        let [Some(fused), Some(rival)] = [FUSED, self.rival].map(|column| find(medians, self.table, self.row, column))
        else {
            return [self.words, "", "", "", "", "not measured"].map(String::from).into();
        };
        let (ratio, limit) = (format!("{:.2}", rival / fused), self.factor * rival + self.allowance);
        let verdict = if fused <= limit { "met" } else { "missed" };
        vec![self.words.into(), duration(fused), duration(rival), ratio, duration(limit), verdict.into()]
    }
}

fn find(medians: &Medians, table: &str, row: &str, column: &str) -> Option<f64> {
    medians.iter().find(|(cell, _)| (cell.table, &*cell.row, cell.column) == (table, row, column)).map(|found| found.1)
}

/// In order of first appearance.
fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    names.filter(|&name| seen.insert(name)).collect()
}

fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: String = rows.map(|row| format!("| {} |\n", row.join(" | "))).collect();
    format!("\n| {} |\n| --- |{}\n{rows}", header.join(" | "), " ---: |".repeat(header.len() - 1))
}

/// To three digits.
fn duration(nanoseconds: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let (scale, unit) = units.into_iter().find(|&(scale, _)| nanoseconds >= scale).unwrap_or((1.0, "ns"));
    let value = nanoseconds / scale;
    format!("{value:.*} {unit}", usize::from(value < 100.0) + usize::from(value < 10.0))
}

fn cpu_model() -> Option<String> {
    let text = std::fs::read_to_string("/proc/cpuinfo").ok()?;
    Some(text.lines().find(|line| line.starts_with("model name"))?.split_once(':')?.1.trim().into())
}
