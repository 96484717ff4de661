//! The places that must keep up with the tables in `ops.rs`, and in which rustc would not notice a gap.

use crate::ops::{Finish, Prim, REDUCTIONS, Reduction};
use crate::types::Kind;
use std::fs;
use std::path::Path;

/// What to add to the repository's `file`, if some of `names` are not words in its lines that contain `marker`.
fn gap(file: &str, marker: &str, names: &[&str]) -> Option<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let text = fs::read_to_string(root.join(file)).unwrap();
    let lines = text.lines().filter(|line| line.contains(marker));
    let words: Vec<_> = lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_')).collect();
    let missing: Vec<_> = names.iter().filter(|name| !words.contains(name)).collect();
    let place = if marker.is_empty() { String::new() } else { format!(", in a line with `{marker}`") };
    (!missing.is_empty()).then(|| format!("add {missing:?} to {file}{place}"))
}

#[track_caller]
fn assert_none(gaps: impl IntoIterator<Item = Option<String>>) {
    let gaps: Vec<_> = gaps.into_iter().flatten().collect();
    assert!(gaps.is_empty(), "{}", gaps.join("\n"));
}

#[test]
fn each_function_is_implemented_fuzzed_and_documented() {
    let names: Vec<_> = Prim::functions().map(|prim| prim.row().name).collect();
    // The compiler turns the functions of complex numbers into real arithmetic.
    let (complex, real): (Vec<_>, Vec<_>) = names.iter().partition(|name| ["conj", "arg", "norm_sqr"].contains(name));
    assert_none([
        gap("gpu-fuse/src/number.rs", "", &real),
        gap("gpu-fuse/src/cuda/header/numbers.cuh", "", &real),
        gap("tests/differential/elementwise.rs", "", &real),
        gap("tests/differential/generate/complex.rs", "", &complex),
        gap("docs/language.md", "", &names),
    ]);
}

#[test]
fn each_reduction_is_tested_fuzzed_and_documented() {
    let names: Vec<_> = REDUCTIONS.iter().map(|reduction| reduction.name).collect();
    assert_none([
        gap("tests/language/reductions.rs", "", &names),
        gap("tests/differential/reduce.rs", "pub const", &names),
        gap("tests/differential/reduce.rs", "=>", &names),
        gap("docs/language.md", "| Reductions |", &names),
        gap("docs/accuracy.md", "| `", &names),
    ]);
}

#[test]
fn both_back_ends_have_each_reducer_for_all_the_types_that_it_is_given() {
    let gaps = |reduction: &Reduction| {
        let name = [reduction.reducer.row().accumulator];
        // Each row of the CPU's table has fewer types than the one before, so one type shows which rows will do.
        let given = if reduction.finish == Finish::Count { Kind::INTEGER } else { reduction.kind };
        let ty = [(Kind::BOOL, "bool"), (Kind::INTEGER, "usize")].into_iter().find(|(kind, _)| given.overlaps(*kind));
        [
            gap("gpu-fuse/src/reduce/table.rs", ty.map_or("f64", |(_, ty)| ty), &name),
            gap("gpu-fuse/src/cuda/header/reducers.cuh", "", &name),
        ]
    };
    assert_none(REDUCTIONS.iter().flat_map(gaps));
}
