//! Each pass has a folder in `snapshots/`. There, `case.rs` is a function, and `case.ir` what the pass makes of it.
//!
//! `UPDATE_EXPECT=1 cargo test -p gpu-fuse-macros` writes the `.ir` files again.

use super::{compile, trace};
use expect_test::expect_file;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// What a snapshot shows.
#[derive(PartialEq)]
enum Shows {
    /// The pass makes another form than it takes.
    Output,
    InputAndOutput,
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("snapshots")
}

fn cases(pass: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(root().join(pass)).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "rs")).collect()
}

fn stages(case: &Path) -> Vec<(&'static str, String)> {
    compile(trace(&fs::read_to_string(case).unwrap()).unwrap().0).1
}

fn check(pass: &str, shows: Shows) {
    let mut changes_some = false;
    for case in cases(pass) {
        let stages = stages(&case);
        let position = stages.iter().position(|(name, _)| *name == pass).expect("the pass runs on its own case");
        let (before, after) = (&stages[position.saturating_sub(1)].1, &stages[position].1);
        changes_some |= shows == Shows::Output || before != after;
        let snapshot = match shows {
            Shows::Output => after.clone(),
            Shows::InputAndOutput if before == after => format!("// unchanged\n{after}"),
            Shows::InputAndOutput => format!("// before\n{before}\n// after\n{after}"),
        };
        expect_file![case.with_extension("ir")].assert_eq(&snapshot);
    }
    assert!(changes_some, "`{pass}` has no case that it changes");
}

macro_rules! passes {
    ($($pass:ident: $shows:ident,)*) => {
        const PASSES: &[&str] = &[$(stringify!($pass)),*];

        mod of {
            $(#[test]
            fn $pass() {
                super::check(stringify!($pass), super::Shows::$shows);
            })*
        }
    };
}

passes! {
    trace: Output,
    differentiate: InputAndOutput,
    simplify: InputAndOutput,
    remove_dead_commits: InputAndOutput,
    write_in_place: InputAndOutput,
    double_buffer: InputAndOutput,
    store: InputAndOutput,
    lower: Output,
    fuse: InputAndOutput,
    nest: Output,
    prune: InputAndOutput,
    store_repeated: Output,
    split_into_rows: Output,
    skip_idle_stores: InputAndOutput,
    interchange: InputAndOutput,
    join_rows: InputAndOutput,
    store_in_strips: InputAndOutput,
    store_by_columns: InputAndOutput,
    relax_checks: InputAndOutput,
    branch: InputAndOutput,
    solo: InputAndOutput,
    replicate_tables: InputAndOutput,
    reuse_scratch: InputAndOutput,
    place_barriers: InputAndOutput,
    find_accesses: InputAndOutput,
    keep_on_chip: InputAndOutput,
    reuse_within_rows: InputAndOutput,
    lay_out_arguments: Output,
    cuda: Output,
    cpu: Output,
}

#[test]
fn every_pass_has_snapshots() {
    // These are the only passes that some functions skip.
    let stages = ["store_repeated", "split_into_rows"].into_iter().flat_map(|pass| stages(&cases(pass)[0]));
    let run: BTreeSet<_> = stages.map(|(pass, _)| pass).collect();
    assert_eq!(run, PASSES.iter().copied().collect());
}

/// The manual follows one function through the passes. Each of its listings begins with a comment that names one.
#[test]
fn the_manual_shows_what_the_passes_make() {
    let manual = fs::read_to_string(root().join("../../docs/architecture.md")).unwrap();
    let listings: Vec<_> = manual.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')).collect();
    let (_, function) = listings.iter().find(|(language, _)| language.starts_with("rust")).unwrap();
    let stages = compile(trace(function).unwrap().0).1;
    let shown: Vec<_> =
        listings.iter().filter_map(|(_, text)| text.strip_prefix("// after ")?.split_once('\n')).collect();
    assert!(shown.len() > 4);
    for (pass, listing) in shown {
        let (_, made) = stages.iter().rfind(|(name, _)| *name == pass).unwrap();
        let mut lines = made.lines().map(str::trim);
        for line in listing.lines().map(str::trim).filter(|&line| line != "…") {
            assert!(lines.any(|own| own == line), "after `{pass}`, there is no `{line}` in\n{made}");
        }
    }
}
