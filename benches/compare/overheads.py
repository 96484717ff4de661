#!/usr/bin/env python3
"""Measures what gpu-fuse costs beside its kernels: in a warm call, in a first call, and in a build.

`launch` and `first-call` need CUDA. `launch` needs a driver that skips the kernels, or it counts their time too.
"""

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import suite
from processes import ROOT
from results import duration, table

ROUNDS = 5
ON_GPU = {"GPU_FUSE_DEVICE": "cuda"}
CRATE = ROOT / "target/compare/fifty"
RUNTIME = ["--config", "profile.dev.package.gpu-fuse.opt-level=3"]
DEBUG_BUILDS = {
    "a debug build": [],
    "one with the runtime at opt-level 3": RUNTIME,
    "that, and their own crate at 1": [*RUNTIME, "--config", "profile.dev.package.fifty.opt-level=1"],
    "that, and their own crate at 3": [*RUNTIME, "--config", "profile.dev.package.fifty.opt-level=3"],
}

# Fifty functions are each of these bodies with each of these terms for `@`. `a` and `b` are of the given type.
TERMS = ("a * b", "abs(a) + s", "exp(a - b)", "sqrt(a * a + b * b)", "tanh(s * a)")
BODIES = (
    ("Vector", "Vector<f32>", "@ * s + b"),
    ("Vector", "Vector<f32>", "if a > b { @ } else { b * s }"),
    ("Vector", "Vector<f32>", "dot(a, b) * s + @"),
    ("Vector", "f32", "sum(@ - b) * s"),
    ("Vector", "Scalar<f32>", "max(@) * s + mean(b)"),
    ("Vector", "Vector<f32>", "let x = @ + s * b; (x - mean(x)) / std(x)"),
    ("Vector", "Vector<f32>", "let x = @; x[1..] - s * b[..-1]"),
    ("Matrix", "Vector<f32>", "(@ * s - b).sum_axis(1)"),
    ("Matrix", "Matrix<f32>", "let x = @ + s * b; let e = exp(x - x.max_keepdim(1)); e / e.sum_keepdim(1)"),
    ("Vector", "Vector<f32>", "let mut x = @; for _ in 0..10 { x = s * (x + b) - mean(x); } x"),
)
# Those whose speed in a debug build is shown. The sums of rows lose the most.
TIMED = (0, 10, 35, 42)
PROGRAM = """#![allow(unused)]
use gpu_fuse::{Device, Matrix, Scalar, Vector, fuse};
FUNCTIONS
fn time<T>(call: &dyn Fn() -> gpu_fuse::Result<T>) {
    let once = |_| {
        let start = std::time::Instant::now();
        std::hint::black_box(call().unwrap());
        start.elapsed().as_secs_f64()
    };
    println!("{}", (0..20).map(once).fold(f64::INFINITY, f64::min));
}

fn main() -> gpu_fuse::Result<()> {
    let (device, data) = (Device::auto()?, Vec::from_iter((0..100_000).map(|k| (k as f32).sin())));
    let (vector, matrix) = (Vector::from_slice(&device, &data)?, Matrix::from_shape(&device, [100, 1000], &data)?);
CALLS
    Ok(())
}
"""


def difference(seconds: float) -> str:
    """Noise can make a difference of two times negative."""
    return ("-" if seconds < 0 else "") + duration(abs(seconds))


def launch(binary: Path) -> list[list[str]]:
    # Noise only adds, and a difference is sensitive to it, so the best round counts.
    timings = []
    for _ in range(ROUNDS):
        timings += suite.unchecked(binary, 0.03, ON_GPU, work="core", size=1000, only="gpu-fuse,launch")
    timings.sort(key=lambda timing: -timing["seconds"])
    best = {timing["work"]: timing["seconds"] for timing in timings if timing["contender"] == "gpu-fuse"}
    empty = min(timing["seconds"] for timing in timings if timing["contender"] == "launch")
    lines = [[f"A warm call of {work}, less an empty launch", difference(best[work] - empty)] for work in best]
    return [["An empty launch", duration(empty)], *lines]


def first_call(binary: Path, size: int) -> list[list[str]]:
    with tempfile.TemporaryDirectory() as cache:
        # Recent NVRTCs have a cache of their own.
        environment = ON_GPU | {"GPU_FUSE_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
        cold, cached = (suite.unchecked(binary, 0, environment, work="core", size=size) for _ in range(2))
    return [
        [f"The first call of {timing['work']}, {how}", duration(timing["first_call"])]
        for how, timings in (("compiled", cold), ("from the disk cache", cached))
        for timing in timings
    ]


def body(index: int) -> tuple[str, str, str]:
    (kind, result, text), term = list(itertools.product(BODIES, TERMS))[index]
    return kind, result, text.replace("@", f"({term})")


def write_program(name: str, indices: tuple[int, ...]) -> None:
    functions, calls = [], []
    for k in indices:
        kind, result, text = body(k)
        functions.append(f"#[fuse]\nfn f{k}(a: &{kind}<f32>, b: &{kind}<f32>, s: f32) -> {result} {{ {text} }}\n")
        calls.append(f"    time(&|| f{k}(&{kind.lower()}, &{kind.lower()}, 0.5));")
    source = PROGRAM.replace("FUNCTIONS", "\n".join(functions)).replace("CALLS", "\n".join(calls))
    (CRATE / f"src/bin/{name}.rs").write_text(source)


def cargo(*arguments: str) -> str:
    environment = {**os.environ, "CARGO_INCREMENTAL": "0", "GPU_FUSE_DEVICE": "cpu"}
    return subprocess.check_output(["cargo", "--quiet", *arguments], cwd=CRATE, env=environment, text=True)


def rebuild(name: str, *command: str) -> float:
    (CRATE / f"src/bin/{name}.rs").touch()
    start = time.monotonic()
    cargo(*command, "--bin", name)
    return time.monotonic() - start


def builds() -> list[list[str]]:
    (CRATE / "src/bin").mkdir(parents=True, exist_ok=True)
    package = '[workspace]\n[package]\nname = "fifty"\nedition = "2024"\n'
    (CRATE / "Cargo.toml").write_text(
        f"{package}[dependencies]\ngpu-fuse.path = {json.dumps(str(ROOT / 'gpu-fuse'))}\n"
    )
    shutil.copy(ROOT / "Cargo.lock", CRATE)
    for name, indices in (("none", ()), ("timed", TIMED), ("fifty", tuple(range(len(BODIES) * len(TERMS))))):
        write_program(name, indices)
    lines = []
    for command, rounds in ((["check"], 3), (["build", "--release"], 1)):
        # The first build is of the dependencies.
        none = min(rebuild("none", *command) for _ in range(2))
        fifty = min(rebuild("fifty", *command) for _ in range(rounds))
        lines.append([f"What fifty functions add to `cargo {' '.join(command)}`", difference(fifty - none)])
    release, *debug = (
        [float(line) for line in cargo("run", "--bin", "timed", *options).split()]
        for options in (["--release"], *DEBUG_BUILDS.values())
    )
    for how, times in zip(DEBUG_BUILDS, debug, strict=True):
        for k, slow, fast in zip(TIMED, times, release, strict=True):
            formula = body(k)[2].split("; ")[-1]
            lines.append([f"`{formula}` at 10^5, in {how}", f"{slow / fast:.1f} times a release build's time"])
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="launch, first-call or build; all, if none is named")
    parser.add_argument("--binary", type=Path, help="the `compare` benchmark, if it is built already")
    parser.add_argument("--size", type=int, default=100_000, help="the elements in a first call")
    options = parser.parse_args()
    parts = {
        "launch": lambda: launch(options.binary or suite.build()),
        "first-call": lambda: first_call(options.binary or suite.build(), options.size),
        "build": builds,
    }
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {', '.join(unknown)}")
    failed = False
    for name in options.parts or parts:
        try:
            print(table([[name, "measured"], *parts[name]()]), end="\n\n", flush=True)
        except (RuntimeError, subprocess.CalledProcessError) as failure:
            failed = True
            print(f"{name} was not measured: {failure}\n", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
