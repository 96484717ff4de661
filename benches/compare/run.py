#!/usr/bin/env python3
"""Compares gpu-fuse with its peers and the hardware's limits, on the device at hand (GPU_FUSE_DEVICE chooses)."""

import argparse
import contextlib
import dataclasses
import json
import math
import os
import platform
import shlex
import site
import sys
import tempfile
import time
from pathlib import Path

import chart
import peers
import report
import suite
from processes import HERE, ROOT, Child, Line
from results import OURS, Results

GROWTH_SIZE = 5_000_000
# The shares of the time left that the Rust side, and then the GPU peers' compilers, may take.
RUST_SHARE = 0.4
REHEARSAL_SHARE = 0.5


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes and short timings")
    parser.add_argument("--work", metavar="A,B", help="such as dot,row-softmax, or groups such as core and kernels")
    parser.add_argument("--size", metavar="N,M", help="such as 1000,2^24")
    parser.add_argument("--peers", metavar="A,B", help="the Python peers to run, such as jax,numba; '' for none")
    parser.add_argument("--seconds", type=float, help="the time to spend on each figure")
    parser.add_argument("--rounds", type=int, default=1, help="on a noisy machine: repeat it all, and keep each best")
    parser.add_argument("--budget", type=float, default=900, help="seconds for each round; the rest times out")
    parser.add_argument("--binary", type=Path, help="the `compare` benchmark, if it is built already")
    parser.add_argument("--profile", default="bench", help="to build it with; `test` is enough to check answers")
    parser.add_argument("--out", type=Path, default=ROOT / "target/compare", help="where the report goes")
    parser.add_argument("--cache", type=Path, default=ROOT / "target/compare/cache", help="for the peers' compilers")
    options = parser.parse_args()
    options.seconds = options.seconds or (0.02 if options.quick else 0.2)
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if unknown := set((options.peers or "").split(",")) - {"", *peers.CPU, *peers.GPU}:
        parser.error(f"no peer is called {', '.join(unknown)}; there are {', '.join(peers.CPU | peers.GPU)}")
    return options


def processor() -> str:
    name = platform.processor() or platform.machine()
    with contextlib.suppress(OSError, IndexError):
        name = Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0].strip("\t :")
    return f"{os.cpu_count()} cores of {name}"


class Comparison:
    def __init__(self, options: argparse.Namespace, files: Path) -> None:
        self.options, self.files, self.binary = options, files, options.binary or suite.build(options.profile)
        self.start = self.deadline = time.monotonic()
        self.results = Results(shlex.join(["python3", "benches/compare/run.py", *sys.argv[1:]]), processor())

    def left(self) -> float:
        return float(self.deadline - time.monotonic())

    def announce(self, stage: str) -> None:
        print(f"[{time.monotonic() - self.start:3.0f} s] {stage}", file=sys.stderr, flush=True)

    def run_round(self) -> None:
        self.deadline = time.monotonic() + self.options.budget
        self.run_rust()
        if not self.results.rows:
            sys.exit(self.results.failures.get("Rust", "there is nothing to compare"))
        self.run_python()

    def run_rust(self) -> None:
        self.announce("Rust")
        options, results = self.options, self.results
        chosen = suite.choices(work=options.work, size=options.size, quick=options.quick, export=self.files)
        # cudarc looks for cuBLAS only on the library path, where pip does not put it.
        wheels = [
            path.parent for home in site.getsitepackages() for path in Path(home).glob("nvidia/*/lib/libcublas.so*")
        ]
        libraries = ":".join(map(str, filter(None, [os.environ.get("LD_LIBRARY_PATH"), *wheels])))
        environment = chosen | {"LD_LIBRARY_PATH": libraries}
        variants: dict[tuple[str, int, str], list[Line]] = {}
        try:
            for line in suite.run(self.binary, environment, options.seconds, self.left() * RUST_SHARE):
                if "device" in line:
                    results.device, results.cuda = line["device"], line["cuda"]
                elif "export" in line:
                    results.row(line).export = line["export"]
                else:
                    variants.setdefault((results.row(line).work, line["size"], line["contender"]), []).append(line)
        except RuntimeError as failure:
            results.failures["Rust"] = str(failure)
        # A contender fails only if all of its variants do.
        for (_, _, contender), lines in variants.items():
            results.record(contender, min(lines, key=lambda line: line.get("seconds", math.inf)))
        works = [row.work for row in [*results.shared_rows, *results.rows]]
        results.rows.sort(key=lambda row: works.index(row.work))

    def start_peer(self, module: str, function: str, *extra: object) -> Child:
        cache = self.options.cache.resolve()
        environment = {"PYTHONPATH": os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))}
        for variable in ("NUMBA_CACHE_DIR", "CUPY_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"):
            environment[variable] = str(cache / module)
        environment["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        if not self.results.cuda:
            flags = f"--xla_cpu_enable_fast_math=true {os.environ.get('XLA_FLAGS', '')}"
            environment |= {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": flags}
        # These would hold OpenBLAS to an older processor's kernels.
        clean = ["env", "-u", "OPENBLAS_CORETYPE", "-u", "OPENBLAS_L2_SIZE"]
        arguments = [module, function, self.files / "problems.json", self.options.seconds, *extra]
        return Child([*clean, sys.executable, "-m", "peers", *arguments], environment)

    def listen(self, name: str, child: Child, seconds: float, until_ready: bool = False) -> None:
        for line in child.lines(seconds):
            if "version" in line:
                self.results.versions[name] = line["version"]
            elif "work" in line:
                self.results.record(name, line)
            elif until_ready:
                return

    def run_python(self) -> None:
        results, wanted = self.results, self.options.peers
        # A peer that runs out of time loses its largest rows.
        rows = sorted(results.shared_rows, key=lambda row: row.size)
        problems = [{"work": row.work, "size": row.size, **row.export} for row in rows]
        (self.files / "problems.json").write_text(json.dumps(problems))
        table = peers.GPU if results.cuda else peers.CPU
        names = [name for name in table if problems and (wanted is None or name in wanted.split(","))]
        results.versions = dict.fromkeys(names, "")
        with contextlib.ExitStack() as stack:
            children = {}
            if results.cuda:
                # Compiling takes minutes, so the peers do it side by side. They are timed one at a time.
                self.announce("compiling the peers")
                seconds = self.left() * REHEARSAL_SHARE
                for name in names:
                    children[name] = stack.enter_context(self.start_peer(*table[name], "--rehearse", seconds * 0.85))
                deadline = time.monotonic() + seconds
                for name, child in children.items():
                    self.listen(name, child, deadline - time.monotonic(), until_ready=True)
            for done, name in enumerate(names):
                self.announce(name)
                child = children.get(name) or stack.enter_context(self.start_peer(*table[name]))
                child.proceed()
                # Each may take up to twice its share.
                self.listen(name, child, self.left() * 2 / (len(names) - done + 1))
                child.stop()
                if child.failure:
                    results.failures[name] = child.failure

    def run_growth(self) -> None:
        """A process for each figure, with no reference beside it, so that the peak memory is the call's."""
        self.announce("ten times the size")
        seconds = self.options.seconds
        for work, largest in {row.work: min(row.size, GROWTH_SIZE) for row in self.results.shared_rows}.items():
            try:
                small, large = (
                    suite.unchecked(self.binary, seconds, limit=self.left(), work=work, size=n)[0]
                    for n in (largest, 10 * largest)
                )
                memory = large["peak_bytes"] / small["peak_bytes"] if small["peak_bytes"] else None
                self.results.growth[work] = large["seconds"] / small["seconds"], memory
            except RuntimeError as failure:
                self.results.failures[f"{OURS}, {work} at ten times the size"] = str(failure)


def main() -> None:
    options = parse()
    with tempfile.TemporaryDirectory() as files:
        comparison = Comparison(options, Path(files))
        results = comparison.results
        for _ in range(options.rounds):
            comparison.run_round()
    if not (results.cuda or options.quick or options.size):
        comparison.run_growth()
    markdown, stem = report.markdown(results), options.out / ("gpu" if results.cuda else "cpu")
    options.out.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".md").write_text(markdown, "utf-8")
    stem.with_suffix(".svg").write_text(chart.svg(results), "utf-8")
    for row in results.rows:
        # The peers' files are gone by now.
        row.export = {key: value for key, value in row.export.items() if key not in ("inputs", "expected")}
    stem.with_suffix(".json").write_text(json.dumps(dataclasses.asdict(results), indent=1))
    comparison.announce(f"wrote {stem}.md, .svg and .json")
    print(markdown, flush=True)
    sys.exit("Rust" in results.failures)


if __name__ == "__main__":
    main()
