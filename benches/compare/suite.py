"""Builds and runs the Rust benchmark, and joins what it prints with the times that criterion saves."""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from processes import ROOT, Child, Line

# Criterion warms up for this share of the time that it measures.
WARM_UP = 0.25


def build(profile: str = "bench") -> Path:
    command = ["cargo", "bench", "--bench", "compare", "--no-run", "--message-format=json-render-diagnostics"]
    command += ["--profile", profile]
    built = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
    if built.returncode:
        sys.exit("the benchmark does not build")
    return next(Path(path) for line in built.stdout.splitlines() if (path := json.loads(line).get("executable")))


def choices(**values: object) -> dict[str, str]:
    """The environment that sets these options of the benchmark, such as `work="dot"`, and clears the others."""
    names = "work", "size", "only", "quick", "unchecked", "export"
    return {
        f"GPU_FUSE_BENCH_{name.upper()}": str(value or "") for name, value in (dict.fromkeys(names) | values).items()
    }


def timing(results: Path, line: Line) -> Line:
    """The median time of a call, and the spread of the middle half of the samples as a share of it."""
    sample = json.loads((results / line["work"] / line["id"] / str(line["size"]) / "new/sample.json").read_text())
    times = [nanoseconds * 1e-9 / calls for nanoseconds, calls in zip(sample["times"], sample["iters"], strict=True)]
    low, median, high = statistics.quantiles(times)
    return {"seconds": median, "spread": (high - low) / median}


def run(binary: Path, environment: Mapping[str, str], seconds: float, limit: float) -> Iterator[Line]:
    """The benchmark's lines. Each figure takes `seconds`; with 0, the calls are made but not timed.

    After the last line, it raises if the benchmark failed or took over `limit` seconds.
    """
    mode = ["--bench", "--measurement-time", seconds, "--warm-up-time", seconds * WARM_UP] if seconds else ["--test"]
    # A new folder, so that no figure can come from an earlier run.
    with (
        tempfile.TemporaryDirectory() as results,
        Child([binary, *mode], {**environment, "CRITERION_HOME": results}) as child,
    ):
        for line in child.lines(limit):
            is_timed = seconds and "contender" in line and "failure" not in line
            yield line | timing(Path(results), line) if is_timed else line
    if child.failure:
        raise RuntimeError(child.failure)


def unchecked(
    binary: Path, seconds: float, environment: Mapping[str, str] | None = None, limit: float = 300, **options: object
) -> list[Line]:
    """The contenders' lines, with no reference, of gpu-fuse alone unless the options say more. Raises if one fails."""
    lines = []
    with tempfile.TemporaryDirectory() as files:
        chosen = choices(**{"only": "gpu-fuse", "unchecked": 1, "export": files} | options)
        for line in run(binary, {**(environment or {}), **chosen}, seconds, limit):
            if "failure" in line:
                raise RuntimeError(line["failure"])
            if "contender" in line:
                lines.append(line)
    return lines
