//! Each mistake in `tests/ui` gives one error, which points at the token and says what to write.
//!
//! After changing a message, run this with `TRYBUILD=overwrite` and read the difference.

use std::fs;

/// Here rustc objects at each place where it meets the type, and the macro cannot prevent it.
const REPEATED: [&str; 4] = ["element_type_left_out", "leaf_of_unknown_type", "lying_element_type", "struct_of_arrays"];

#[test]
fn each_mistake_gives_one_error() -> std::io::Result<()> {
    // The cases run when this is dropped.
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");

    let mut noisy = Vec::new();
    for entry in fs::read_dir("tests/ui")? {
        let entry = entry?;
        let Some(name) = entry.file_name().to_str().and_then(|name| name.strip_suffix(".stderr")).map(String::from)
        else {
            continue;
        };
        let output = fs::read_to_string(entry.path())?;
        if output.lines().filter(|line| line.starts_with("error") || line.starts_with("warning")).count() != 1 {
            noisy.push(name);
        }
    }
    noisy.sort();
    assert_eq!(noisy, REPEATED, "the cases with follow-on errors or warnings");
    Ok(())
}
