//! Runs a test again in a process of its own, since drivers and settings are read once in each.
#![allow(dead_code)]

use std::process::Command;

const MARK: &str = "GPU_FUSE_TEST_CHILD";
pub const EMULATOR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/emulated/run");

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Whether this process was started by [`again`] or [`emulated`].
pub fn is_child() -> bool {
    std::env::var_os(MARK).is_some()
}

/// The command that runs the calling test alone.
pub fn again() -> Command {
    with_test(Command::new("env"))
}

/// [`again`], on the emulated GPU, with `NAME=value` settings that override the emulator's.
pub fn emulated(settings: &[String]) -> Command {
    let mut command = Command::new(EMULATOR);
    command.arg("env").args(settings);
    with_test(command)
}

fn with_test(mut command: Command) -> Command {
    let (program, thread) = (std::env::current_exe().unwrap(), std::thread::current());
    let test = thread.name().expect("a test's thread has its name");
    command.arg(program).args([test, "--exact", "--include-ignored", "--nocapture"]).env(MARK, "1");
    // A profile in the user's cache would change the launches that tests count.
    command.env_remove("GPU_FUSE_DEVICE").env("GPU_FUSE_TUNING", "defaults");
    command
}

/// Tells the parent something.
pub fn report(finding: impl std::fmt::Display) {
    eprintln!("{finding}");
}

/// Runs a child, which must pass, and returns what it reported.
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let (results, findings) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(results.contains("ok. 1 passed"), "{command:?}\nended with {}\n{results}\n{findings}", output.status);
    findings.into_owned()
}
