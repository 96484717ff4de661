//! The places that must keep up with the tables in `ops.rs`, and in which rustc would not notice a gap.

use crate::ops::{Prim, REDUCTIONS};
use std::fs;
use std::path::Path;

/// Checks that each of `names` is a word in the repository's `file`.
#[track_caller]
fn check<'n>(file: &str, names: impl IntoIterator<Item = &'n str>) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let text = fs::read_to_string(root.join(file)).unwrap();
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let missing: Vec<_> = names.into_iter().filter(|name| !words.contains(name)).collect();
    assert!(missing.is_empty(), "add {missing:?} to {file}");
}

fn functions() -> impl Iterator<Item = &'static str> {
    Prim::functions().map(|prim| prim.row().name)
}

fn reductions() -> impl Iterator<Item = &'static str> {
    REDUCTIONS.iter().map(|reduction| reduction.name)
}

#[test]
fn both_back_ends_have_each_reducer() {
    for file in ["gpu-fuse/src/reduce/table.rs", "gpu-fuse/src/cuda/header/reducers.cuh"] {
        check(file, REDUCTIONS.iter().map(|reduction| reduction.reducer.row().accumulator));
    }
}

#[test]
fn both_back_ends_have_each_function() {
    check("gpu-fuse/src/number.rs", functions());
    check("gpu-fuse/src/cuda/header/numbers.cuh", functions());
}

#[test]
fn the_manual_names_each_operation() {
    check("docs/language.md", functions().chain(reductions()));
}

#[test]
fn the_fuzzer_has_a_reference_for_each_operation() {
    check("tests/differential/elementwise.rs", functions());
    check("tests/differential/reduce.rs", reductions());
}
