//! Programs whose names clash everywhere. The oracle is rustc: each program is compiled twice from the same tokens,
//! under `#[fuse]` and as plain Rust, and the two must write the same log.

mod calls;
mod expressions;
mod items;
mod names;
mod program;
mod statements;

use crate::batch::Batch;
pub use items::generate;
pub use program::Program;

/// For each program, how its two forms differ, if they do. A report starts with the kind of failure and a colon.
pub fn compare(programs: &[Program]) -> Vec<Result<(), String>> {
    let expected = logs(programs, Program::plain);
    let actual = logs(programs, Program::fused);
    let verdict = |(expected, actual): (Result<String, String>, Result<String, String>)| {
        let expected = expected.map_err(|problem| format!("the generator is wrong, for plain Rust is {problem}"))?;
        difference(&expected, &actual?)
    };
    expected.into_iter().zip(actual).map(verdict).collect()
}

/// Host expressions run before any launch, so the CPU stands for every back end.
fn logs(programs: &[Program], source: fn(&Program) -> String) -> Vec<Result<String, String>> {
    let mut batch = Batch::compile(&programs.iter().map(source).collect::<Vec<_>>(), false);
    let log = |(k, program): (usize, &Program)| {
        if let Some(errors) = batch.rejected.get(&k) {
            return Err(format!("rejected, {}: {}", errors[0].0, errors[0].1));
        }
        batch.call(k, program.seed, vec![vec![]], false, |error, reply| match error {
            "" => Ok(crate::worker::text(&reply[0])),
            _ => Err(format!("wrong error: {error}")),
        })
    };
    programs.iter().enumerate().map(log).collect()
}

fn difference(expected: &str, actual: &str) -> Result<(), String> {
    if expected == actual {
        return Ok(());
    }
    let same = expected.lines().zip(actual.lines()).take_while(|(a, b)| a == b).count();
    let [plain, fused] = [expected, actual].map(|log| log.lines().collect::<Vec<_>>());
    let is_drop = |log: &[&str]| log.get(same).is_some_and(|line| line.starts_with("drop"));
    let kind = if is_drop(&plain) || is_drop(&fused) { "wrong drop" } else { "wrong value" };
    Err(format!("{kind}: the logs part at entry {same}\nplain {plain:?}\nfused {fused:?}\n"))
}

/// A smaller program that fails in the same way, and its report.
pub fn shrink(mut program: Program, mut report: String) -> (Program, String) {
    let kind = |report: &str| report.split(':').next().map(str::to_owned);
    // From the end, so that what uses a name goes before what declares it.
    let mut end = program.lines.len();
    while end > 0 {
        let cuts: Vec<(usize, Program)> =
            (0..end).rev().filter_map(|line| Some((line, program.without(line)?))).take(4).collect();
        let (lines, mut candidates): (Vec<usize>, Vec<Program>) = cuts.into_iter().unzip();
        end = lines.last().copied().unwrap_or(0);
        let mut failures = compare(&candidates).into_iter().enumerate().filter_map(|(k, it)| Some((k, it.err()?)));
        if let Some((k, smaller)) = failures.find(|(_, smaller)| kind(smaller) == kind(&report)) {
            (program, report, end) = (candidates.swap_remove(k), smaller, lines[k]);
        }
    }
    (program, report)
}

#[test]
fn each_program_of_a_batch_gets_its_own_verdict() {
    let program = |body: &str| {
        let text = format!("#[fuse]\nfn f(x: &Vector<f32>) -> Vector<f32> {{\n{body}\n}}");
        Program::new(0, &text, "f(&array)")
    };
    // A `Vector` is larger than an `f32`, so this tells the two forms apart.
    let is_fused = "one_if(size_of::<Vector<f32>>() != 4)";
    let programs = [
        program("x * unknown"),
        program("x.to_degrees()"),
        program(&format!("assert_eq!({is_fused}, 0.0);\nx * 2.0")),
        program(&format!("x * {is_fused}")),
        program("x * logged(2.0)"),
    ];
    let verdicts = compare(&programs);
    let starts = ["the generator is wrong", "rejected", "crash or hang", "wrong value", "agree"];
    for (verdict, start) in verdicts.into_iter().zip(starts) {
        let report = verdict.err().unwrap_or("agree".into());
        assert!(report.starts_with(start), "{report}");
    }
}
