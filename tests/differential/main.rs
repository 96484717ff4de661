//! Random programs, run on every back end and compared with a naive evaluator or with plain Rust.
//! See docs/testing.md.

mod ast;
mod batch;
mod case;
#[path = "../common/mod.rs"]
mod common;
mod dual;
mod elementwise;
mod evaluate;
mod generate;
mod harvest;
mod host;
mod mutate;
mod number;
mod print;
mod random;
mod reduce;
mod scopes;
mod shrink;
mod tensor;
mod work;
mod worker;

use ast::Program;
use batch::Batch;
use case::Case;
use number::Num;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Programs for each run of rustc.
const BATCH: u64 = 20;
/// Each program runs on this many sets of arguments. CUDA gets one, since each layout needs a kernel of its own.
const CASES: usize = 5;

fn setting(name: &str, default: u64) -> u64 {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not `{text}`"));
    std::env::var(name).map_or(default, parse)
}

/// The chosen seeds, in runs that do not depend on where they start.
fn batches(default_count: u64, size: u64) -> impl Iterator<Item = Range<u64>> {
    let first = setting("GPU_FUSE_FUZZ_SEED", 0);
    let end = first + setting("GPU_FUSE_FUZZ_PROGRAMS", default_count);
    (first / size..end.div_ceil(size)).map(move |k| first.max(k * size)..end.min((k + 1) * size))
}

/// Names the seed if the generator or the evaluator panics, which their own messages cannot do.
fn blaming<T>(seed: u64, work: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| panic!("seed {seed}: the fuzzer itself panicked"))
}

/// One set of arguments on one back end.
#[derive(Clone, Copy)]
struct Trial {
    draw: usize,
    cuda: bool,
    /// It compares work at two sizes instead.
    counts: bool,
}

#[derive(Debug, Default)]
struct Tally {
    on_cpu: usize,
    on_cuda: usize,
    failed: Vec<u64>,
    /// Programs for which the evaluator could decide no case.
    not_run: usize,
    cases: usize,
    faulting_cases: usize,
    exact_elements: usize,
    bounded_elements: usize,
    unknown_elements: usize,
    /// The programs whose work was compared, and the greatest ratio.
    counted: usize,
    most_work: f64,
}

impl Tally {
    fn count(&mut self, case: &Case) {
        self.cases += 1;
        if case.expected.must_fault {
            self.faulting_cases += 1;
            return;
        }
        for element in case.expected.values.iter().flat_map(|x| x.data.iter()) {
            *match element {
                Num::Unknown => &mut self.unknown_elements,
                _ if element.is_sharp() => &mut self.exact_elements,
                _ => &mut self.bounded_elements,
            } += 1;
        }
    }

    fn test(&mut self, batch: &mut Batch, k: usize, program: &Program, has_cuda: bool) -> Result<(), (Trial, String)> {
        let cases = (0..4 * CASES).filter_map(|draw| Some((draw, Case::new(program, draw)?))).take(CASES);
        let cases: Vec<(usize, Case)> = cases.collect();
        let Some(first) = cases.first() else {
            self.not_run += 1;
            return Ok(());
        };
        let mut run = |(draw, case): &(usize, Case), cuda| {
            let trial = Trial { draw: *draw, cuda, counts: false };
            trial.run(batch, k, program, case).map_err(|problem| (trial, problem))
        };
        cases.iter().inspect(|(_, case)| self.count(case)).try_for_each(|case| run(case, false))?;
        self.on_cpu += 1;
        if has_cuda {
            run(first, true)?;
            self.on_cuda += 1;
        }
        let ratio =
            work::compare(batch, k, program).map_err(|it| (Trial { draw: 0, cuda: false, counts: true }, it))?;
        self.counted += usize::from(ratio.is_some());
        self.most_work = self.most_work.max(ratio.unwrap_or(0.0));
        Ok(())
    }
}

impl Trial {
    /// An error is a whole report, which starts with the kind of failure and a colon.
    fn run(self, batch: &mut Batch, k: usize, program: &Program, case: &Case) -> Result<(), String> {
        if let Some(errors) = batch.rejected.get(&k) {
            return Err(format!("rejected, {}: {}\n{}", errors[0].0, errors[0].1, program.text()));
        }
        batch.call(k, program.seed, case.request(), self.cuda, |error, reply| case.check(error, reply)).map_err(
            |problem| {
                let place =
                    if self.cuda { format!("CUDA, {:?}", Batch::environment(program.seed)) } else { "CPU".into() };
                let generic = program.kernel.generic.map_or(String::new(), |ty| format!("T = {}\n", ty.name()));
                format!("{problem}on {place}\n{}{generic}{case}", program.text())
            },
        )
    }

    /// The report of a smaller program that fails in the same way.
    fn shrink(self, program: &Program, mut report: String) -> String {
        shrink::shrink(program.clone(), |candidates| {
            let mut batch = compile(candidates);
            let (k, smaller) = candidates.iter().enumerate().find_map(|(k, candidate)| {
                let smaller = match self.counts && !batch.rejected.contains_key(&k) {
                    true => work::compare(&mut batch, k, candidate).err()?,
                    false => self.run(&mut batch, k, candidate, &Case::new(candidate, self.draw)?).err()?,
                };
                (smaller.split(':').next() == report.split(':').next()).then_some((k, smaller))
            })?;
            report = smaller;
            Some(k)
        });
        report
    }
}

fn compile(programs: &[Program]) -> Batch {
    Batch::compile(&programs.iter().map(Program::source).collect::<Vec<_>>(), false)
}

fn compare_with_the_evaluator(default_count: u64, generate: impl Fn(u64) -> Program) -> Tally {
    let has_cuda = common::gpu().is_some();
    let mut tally = Tally::default();
    for seeds in batches(default_count, BATCH) {
        let programs: Vec<Program> = seeds.clone().map(|seed| blaming(seed, || generate(seed))).collect();
        let mut batch = compile(&programs);
        for (k, program) in programs.iter().enumerate() {
            if let Err((trial, report)) = blaming(program.seed, || tally.test(&mut batch, k, program, has_cuda)) {
                println!("\nseed {}: {report}", program.seed);
                tally.failed.push(program.seed);
                if setting("GPU_FUSE_FUZZ_SHRINK", 0) == 1 {
                    println!("shrunk: {}", trial.shrink(program, report));
                }
            }
        }
        println!("before seed {}: {tally:?}", seeds.end);
    }
    assert!(tally.failed.is_empty(), "these seeds failed: {:?}", tally.failed);
    assert!(tally.not_run * 10 <= tally.on_cpu, "too many programs were not compared: {tally:?}");
    assert!(
        tally.on_cpu < 20 || tally.counted * 2 >= tally.on_cpu && tally.most_work > 1.0,
        "too little work was counted: {tally:?}"
    );
    tally
}

#[test]
fn back_ends_agree_with_the_evaluator() {
    // Even seeds have no decoys, so the failing seeds show whether the fault is in the handling of names.
    compare_with_the_evaluator(60, |seed| generate::generate(seed, seed % 2 == 1));
}

#[test]
fn gradients_agree_with_dual_numbers() {
    let tally = compare_with_the_evaluator(20, generate::with_gradients);
    assert!(tally.bounded_elements >= 20 * tally.on_cpu, "too few slopes were compared: {tally:?}");
}

#[test]
fn host_expressions_agree_with_plain_rust() {
    let mut failed = Vec::new();
    for seeds in batches(120, 2 * BATCH) {
        let programs: Vec<scopes::Program> =
            seeds.clone().map(|seed| blaming(seed, || scopes::generate(seed))).collect();
        for (verdict, program) in scopes::compare(&programs).into_iter().zip(programs) {
            let Err(report) = verdict else { continue };
            println!("\nseed {}: {report}{program}", program.seed);
            failed.push(program.seed);
            if setting("GPU_FUSE_FUZZ_SHRINK", 0) == 1 {
                let (program, report) = scopes::shrink(program, report);
                println!("shrunk: {report}{program}");
            }
        }
        println!("before seed {}: {} failed", seeds.end, failed.len());
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[test]
fn damaged_programs_get_errors_about_what_was_written() {
    let (mut checked, mut rejected, mut failed) = (0, 0, Vec::new());
    for seeds in batches(60, 3 * BATCH) {
        // Decoys are left out, since their names could not be told from generated ones.
        let damaged = |seed| blaming(seed, || mutate::mutate(&generate::generate(seed, false).text(), seed));
        let sources: Vec<String> = seeds.clone().map(damaged).collect();
        let batch = Batch::compile(&sources, true);
        for (&k, errors) in &batch.rejected {
            // Generated names start with `__`, and generated code has the attribute's position.
            let is_at = |text: &str, place| text.lines().nth(1).is_some_and(|line| line.ends_with(place));
            let at_attribute = |text: &str| text.starts_with("error[E") && is_at(text, ".rs:2:1");
            // rustc may show a helper's signature, the macro that imported it, or a path that reaches it.
            let is_shown = |rest: &str| {
                ["private::OnlyInlined", "private::imported", "import0::"].iter().any(|it| rest.starts_with(it))
            };
            let is_name = |rest: &str| rest.starts_with(char::is_alphabetic) && !is_shown(rest);
            let generated = |text: &str| text.split("__").skip(1).any(is_name);
            let internal = |text: &str| text.contains("panicked") || generated(text) || at_attribute(text);
            if let Some((_, error)) = errors.iter().find(|(_, text)| internal(text)) {
                println!("\nseed {}: {error}{}", seeds.start + k as u64, sources[k]);
                failed.push(seeds.start + k as u64);
            }
        }
        (checked, rejected) = (checked + sources.len(), rejected + batch.rejected.len());
        println!("before seed {}: {checked} checked, {rejected} rejected, failed {failed:?}", seeds.end);
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    assert!(checked < 20 || rejected > checked / 4, "the damage is too slight to test anything");
}
