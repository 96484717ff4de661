//! The `gpu-fuse` command, run as a user would. Cargo builds a binary only for the tests of its own package.
#![cfg(target_os = "linux")]

use gpu_fuse::__private::{Probe, TUNABLES};
use gpu_fuse::{Device, Vector, explain, fuse};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

/// A user with an empty cache.
struct User(TempDir);

impl User {
    fn new() -> Self {
        User(tempfile::tempdir().unwrap())
    }

    fn simulated() -> Self {
        assert!(std::env::var_os("CUDASIM").is_some(), "this test needs the simulated driver");
        User::new()
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env("GPU_FUSE_CACHE_DIR", self.0.path()).env_remove("GPU_FUSE_DEVICE").env_remove("GPU_FUSE_TUNING");
        command
    }

    fn gpu_fuse(&self, arguments: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_gpu-fuse"));
        command.args(arguments.split_whitespace());
        command
    }

    /// The loader stops at an empty library, so it finds no driver that the machine has.
    fn without_a_driver(&self, arguments: &str) -> Command {
        fs::write(self.0.path().join("libcuda.so.1"), "").unwrap();
        let mut command = self.gpu_fuse(arguments);
        command.env("LD_LIBRARY_PATH", self.0.path());
        command
    }

    /// A program of the user's, which is the test `a_program` of this file.
    fn program(&self) -> Command {
        let mut command = self.command(std::env::current_exe().unwrap());
        command.args(["a_program", "--exact", "--include-ignored", "--nocapture"]);
        command
    }

    fn profile(&self) -> Option<PathBuf> {
        let mut files = self.0.path().read_dir().unwrap().map(|file| file.unwrap().path());
        files.find(|path| path.extension().is_some_and(|extension| extension == "profile"))
    }
}

/// Gives all that the command printed.
#[track_caller]
fn expect(command: &mut Command, status: i32, phrases: &[&str]) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{text}");
    assert!(phrases.iter().all(|phrase| text.contains(phrase)), "not all of {phrases:?} in\n{text}");
    assert!(!text.contains("panicked") && !text.contains(|c: char| c.is_control() && c != '\n'), "{text}");
    text
}

#[test]
fn help_and_version_need_no_gpu() {
    let user = User::new();
    for arguments in ["--help", "-h", "help", "tune --help"] {
        expect(&mut user.without_a_driver(arguments), 0, &["usage:", "doctor", "check", "tune [--seconds N]"]);
    }
    let version = expect(&mut user.without_a_driver("--version"), 0, &[]);
    assert_eq!(version, format!("gpu-fuse {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_bad_argument_is_named() {
    let user = User::new();
    for (arguments, mistake) in [
        ("", "name a command"),
        ("chek", "no command `chek`"),
        ("check --fast", "unexpected argument `--fast`"),
        ("tune --seconds", "needs a number"),
        ("tune --seconds 0", "not `0`"),
        ("tune --seconds=NaN", "not `NaN`"),
        ("tune --seconds 5 now", "unexpected argument `now`"),
    ] {
        expect(&mut user.gpu_fuse(arguments), 2, &[mistake, "usage:"]);
    }
    expect(user.gpu_fuse("").arg(OsStr::from_bytes(b"\xff")), 2, &["no command"]);
}

#[test]
fn without_a_gpu_only_doctor_succeeds() {
    let user = User::new();
    expect(&mut user.without_a_driver("doctor"), 0, &["no NVIDIA driver", "Device::auto() gives cpu"]);
    expect(user.without_a_driver("doctor").env("GPU_FUSE_DEVICE", "cuda"), 1, &["Device::auto() fails"]);
    for command in ["check", "tune"] {
        expect(&mut user.without_a_driver(command), 1, &["gpu-fuse: no NVIDIA driver"]);
        expect(user.without_a_driver(command).env("GPU_FUSE_DEVICE", "cpu"), 1, &["needs a GPU", "`cpu`"]);
    }
}

#[test]
fn a_closed_pipe_is_an_error_and_no_panic() {
    let (user, closed) = (User::new(), || std::io::pipe().unwrap().1);
    for arguments in ["--help", "doctor", "check"] {
        expect(user.without_a_driver(arguments).stdout(closed()), 1, &["cannot write the output"]);
        expect(user.without_a_driver(arguments).stdout(closed()).stderr(closed()), 1, &[]);
    }
}

const TIERS: [&str; 5] = ["ok      Map", "ok      Rows", "ok      Block", "ok      Finish", "ok      Grid"];

#[test]
#[ignore = "needs the simulated driver"]
fn check_passes_in_every_tier_and_really_cooperates_and_replays() {
    let user = User::simulated();
    let trace = user.0.path().join("trace");
    let heading = ["gpu-fuse 0.", "system ", "driver ", "cudasim", "NVRTC ", "profile  none"];
    let rest = ["% of a copy", "ok      a fault", "ok      two streams", "ok      a launch", "checks passed"];
    expect(user.gpu_fuse("check").env("CUDASIM_TRACE", &trace), 0, &[&heading[..], &TIERS, &rest].concat());
    let trace = fs::read_to_string(trace).unwrap();
    let is_replayed = |line: &&str| line.contains(r#""graph":true"#) && line.contains(r#""cooperative":true"#);
    assert_eq!(trace.lines().filter(is_replayed).count(), 6);

    // With little memory the sizes shrink, and with this threshold they must grow again to leave the Block tier.
    let settings = [("CUDASIM_MEM_MB", "8"), ("GPU_FUSE_TUNING", "block_elements=32768,multiprocessors=3")];
    expect(user.gpu_fuse("check").envs(settings), 0, &[&TIERS[..], &["GPU_FUSE_TUNING=block_elements"]].concat());
}

#[test]
#[ignore = "needs the simulated driver"]
fn check_passes_on_a_part_of_a_gpu_and_says_so() {
    let settings = [("CUDASIM_MEM_MB", "8"), ("CUDASIM_COOPERATIVE_SMS", "1")];
    expect(User::simulated().gpu_fuse("check").envs(settings), 0, &["The driver refused", "checks passed"]);
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_gpu_that_gives_wrong_results_fails_check_and_is_not_tuned() {
    // This GPU accepts kernels and does not run them.
    let (user, idle) = (User::simulated(), [("CUDASIM_NOEXEC", "1")]);
    let failures = ["FAILED  cumsum", "is NaN, but", "FAILED  a fault", "FAILED  two streams", "checks failed"];
    assert!(!expect(user.gpu_fuse("check").envs(idle), 1, &failures).contains("\nok "));
    expect(user.gpu_fuse("tune").envs(idle), 1, &["with the defaults", "WRONG"]);
    assert_eq!(user.profile(), None);
}

#[test]
#[ignore = "needs the simulated driver"]
fn check_names_a_failing_call_that_only_it_makes() {
    let user = User::simulated();
    for calls in [
        "cuMemGetInfo_v2",
        "cuMemcpyDtoDAsync_v2 cuStreamBeginCapture_v2",
        "cuStreamEndCapture",
        "cuGraphInstantiateWithFlags",
        "cuGraphDestroy",
        "cuGraphLaunch",
        "cuGraphExecDestroy",
    ] {
        let calls: Vec<_> = calls.split(' ').collect();
        let failures = calls.iter().map(|call| format!("{call}:1:999")).collect::<Vec<_>>().join(",");
        expect(user.gpu_fuse("check").env("CUDASIM_MEM_MB", "4").env("CUDASIM_FAIL", failures), 1, &calls);
    }
}

#[test]
#[ignore = "needs the simulated driver"]
fn bad_settings_and_an_unwritable_cache_fail_before_any_work() {
    let user = User::simulated();
    let file = user.0.path().join("file");
    fs::write(&file, "").unwrap();
    let said = expect(user.gpu_fuse("tune").env("GPU_FUSE_CACHE_DIR", file.join("cache")), 1, &["cannot be written"]);
    assert_eq!(said.lines().count(), 1);
    for command in ["doctor", "check"] {
        let said = expect(user.gpu_fuse(command).env("GPU_FUSE_TUNING", "threads=3"), 1, &["has `threads=3`"]);
        assert!(!said.contains("FAILED"));
    }
    expect(user.gpu_fuse("check").env("GPU_FUSE_DEVICE", "cuda:7"), 1, &["no device cuda:7"]);
}

#[test]
#[ignore = "needs the simulated driver"]
fn tune_leaves_a_profile_that_doctor_finds() {
    let user = User::simulated();
    // What it keeps depends on the clock, so only that it is kept is checked.
    let mut tune = user.gpu_fuse("tune --seconds 30");
    let said = expect(tune.env("GPU_FUSE_TUNING", "multiprocessors=1"), 0, &["is ignored here", "[1/", " by default"]);
    let kept = said.split_once("Kept ").unwrap().1.split_once(" in ").unwrap().0;
    assert!(!kept.contains("multiprocessors"));
    let path = user.profile().unwrap();
    expect(&mut user.gpu_fuse("doctor"), 0, &[&format!("profile  {kept}"), path.to_str().unwrap()]);
    expect(user.gpu_fuse("doctor").env("CUDASIM_SMS", "5"), 0, &["profile  none"]);
}

#[fuse]
fn centre(x: &Vector<f32>) -> Vector<f32> {
    x - mean(x)
}

/// Prints how a call is launched. `STORE` holds a profile to store first, and `RETUNE` settings for a second call.
#[test]
#[ignore = "needs the simulated driver"]
fn a_program() -> gpu_fuse::Result<()> {
    let device = Device::cuda(0)?;
    let (gpu, x) = (Probe::new(&device)?.unwrap(), Vector::from_slice(&device, &vec![2.0; 1 << 16])?);
    if let Ok(settings) = std::env::var("STORE") {
        gpu.profile_writer()?(&settings)?;
    }
    let call = || {
        let (centred, report) = explain(|| centre(&x));
        println!("{report}");
        centred?.to_vec().map(|centred| assert_eq!(centred, vec![0.0; 1 << 16]))
    };
    call()?;
    std::env::var("RETUNE").map_or(Ok(()), |settings| gpu.retune(&settings).and_then(|()| call()))
}

#[test]
#[ignore = "needs the simulated driver"]
fn later_programs_use_a_sound_profile_unless_it_is_overridden() {
    let user = User::simulated();
    let default = TUNABLES.iter().find(|number| number.name == "grid_threads").unwrap().default;
    let (default, tuned, other) = (&*format!("× {default} threads"), "× 64 threads", "× 128 threads");
    // The profile is read when the GPU comes into use, so the process that stores one is not changed by it.
    expect(user.program().env("STORE", "grid_threads=64"), 0, &[default]);
    expect(&mut user.program(), 0, &[tuned]);
    expect(user.program().env("GPU_FUSE_TUNING", "grid_threads=128"), 0, &[other]);
    expect(user.program().env("GPU_FUSE_TUNING", "defaults"), 0, &[default]);
    expect(user.program().env("GPU_FUSE_TUNING", "multiprocessors=3,grid_blocks=1"), 0, &["of 3 × 64 threads"]);
    // `tune` would compare a launch with itself if the last one were recalled.
    expect(user.program().env("RETUNE", "grid_threads=128"), 0, &[tuned, other]);

    let path = user.profile().unwrap();
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("threads=64", "threads=128")).unwrap();
    expect(&mut user.program(), 0, &[default]);
    expect(&mut user.gpu_fuse("doctor"), 0, &["is damaged", "is ignored", "`gpu-fuse tune`"]);
}
