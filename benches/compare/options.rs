//! What to run. The choices come from the environment, because criterion owns the command line.

use crate::common::Outcome;
use crate::problem::CONTENDERS;
use crate::works::{WORKS, Work};
use std::env;
use std::path::PathBuf;

/// Every work can shape its arrays from this many elements.
const SMALLEST: usize = 100;

pub struct Options {
    works: Option<Vec<String>>,
    sizes: Option<Vec<usize>>,
    contenders: Option<Vec<String>>,
    quick: bool,
    /// Whether answers are compared with the reference.
    pub checked: bool,
    /// The folder for the files that the Python scripts read.
    pub export: Option<PathBuf>,
}

impl Options {
    pub fn from_environment() -> Outcome<Self> {
        let works: Vec<_> = WORKS.iter().flat_map(|work| [work.group, work.name]).collect();
        Ok(Options {
            works: names("WORK", &works)?,
            sizes: list("SIZE", &format!("a size of at least {SMALLEST}, such as 1000 or 2^24"), parse_size)?,
            contenders: names("ONLY", &CONTENDERS)?,
            // `cargo test --benches` would otherwise run the large sizes unoptimised.
            quick: is_on("QUICK") || cfg!(debug_assertions),
            checked: !is_on("UNCHECKED"),
            export: variable("EXPORT").map(PathBuf::from),
        })
    }

    /// Each chosen work at each of its sizes. The smallest come first, so that a run cut short loses only the largest.
    pub fn problems(&self, cuda: bool) -> Vec<(&'static Work, usize)> {
        let mut problems = Vec::new();
        for work in WORKS.iter().filter(|work| allows(&self.works, work.name) || allows(&self.works, work.group)) {
            let sizes = self.sizes.clone().unwrap_or_else(|| work.sizes.chosen(cuda, self.quick));
            problems.extend(sizes.into_iter().map(|size| (work, size)));
        }
        problems.sort_by_key(|&(_, size)| size);
        problems
    }

    pub fn wants(&self, contender: &str) -> bool {
        allows(&self.contenders, contender)
    }
}

fn allows(chosen: &Option<Vec<String>>, name: &str) -> bool {
    chosen.as_ref().is_none_or(|names| names.iter().any(|chosen| chosen == name))
}

fn variable(name: &str) -> Option<String> {
    env::var(format!("GPU_FUSE_BENCH_{name}")).ok().filter(|value| !value.is_empty())
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| value != "0")
}

fn list<T>(name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Outcome<Option<Vec<T>>> {
    let item = |text| parse(text).ok_or_else(|| format!("GPU_FUSE_BENCH_{name}: `{text}` is not {expected}").into());
    variable(name).as_ref().map(|value| value.split(',').map(item).collect()).transpose()
}

fn names(name: &str, known: &[&str]) -> Outcome<Option<Vec<String>>> {
    let choices = Vec::from_iter(std::collections::BTreeSet::from_iter(known.iter().copied())).join(" ");
    list(name, &format!("one of: {choices}"), |text| known.contains(&text).then(|| text.into()))
}

fn parse_size(text: &str) -> Option<usize> {
    let (base, power) = text.split_once('^').unwrap_or((text, "1"));
    base.parse::<usize>().ok()?.checked_pow(power.parse().ok()?).filter(|&size| size >= SMALLEST)
}
