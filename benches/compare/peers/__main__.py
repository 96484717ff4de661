"""Checks and times one peer, in batches of back-to-back calls, and prints a JSON line for each problem."""

import argparse
import contextlib
import importlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import FITTING
from .problem import Case, Problem, Variants

CHECKED_CALLS = 2
BATCHES = 15
FEWEST_BATCHES = 3


def batch(case: Case, calls: int) -> float:
    call = case.call
    case.wait()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    case.wait()
    return time.perf_counter() - start


def measure(problem: Problem, case: Case, seconds: float, to_beat: float) -> dict[str, Any]:
    batch(case, CHECKED_CALLS - 1)
    warm = batch(case, 1)
    error = problem.check(case)
    # A call that takes this long is not slowed by being the second, and need not be repeated to lose.
    if warm > max(seconds, 2 * to_beat):
        return {"seconds": warm, "error": error}
    calls, first = 1, warm if warm > seconds else batch(case, 1)
    while first * 2 * BATCHES < seconds:
        calls *= 2
        first = batch(case, calls)
    times = [first]
    while len(times) < FEWEST_BATCHES or sum(times) < seconds:
        times.append(batch(case, calls))
    low, median, high = (sorted(times)[len(times) * quarter // 4] / calls for quarter in (1, 2, 3))
    return {"seconds": median, "spread": (high - low) / median, "error": error}


def describe(failure: Exception) -> str:
    return f"{type(failure).__name__}: {' '.join(str(failure).split())[:200]}"


def fastest(problem: Problem, variants: Variants, seconds: float) -> dict[str, Any]:
    best: dict[str, Any] = {}
    failures = []
    for variant, set_up in variants.items():
        to_beat = best.get("seconds", float("inf"))
        try:
            timing = measure(problem, set_up(), seconds, to_beat)
        except Exception as failure:
            failures.append(f"{variant}: {describe(failure)}")
        else:
            best = timing | {"variant": variant} if timing["seconds"] < to_beat else best
    return best | ({"failure": "; ".join(failures)} if failures else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module")
    parser.add_argument("function")
    parser.add_argument("problems", type=Path)
    parser.add_argument("seconds", type=float)
    parser.add_argument("--rehearse", type=float, metavar="SECONDS", help="compile first, then await a line of input")
    arguments = parser.parse_args()
    started = time.monotonic()
    problems = [Problem(line) for line in json.loads(arguments.problems.read_text())]
    problems = [problem for problem in problems if arguments.module == "with_jax" or problem.formula not in FITTING]
    try:
        module = importlib.import_module(f"peers.{arguments.module}")
    except ImportError as failure:
        sys.exit(f"missing: {failure}")
    variants: Callable[[Problem], Variants] = getattr(module, arguments.function)
    release: Callable[[], None] = getattr(module, "release_memory", lambda: None)
    print(json.dumps({"version": module.VERSION}), flush=True)
    if arguments.rehearse is not None:
        for problem in problems:
            for set_up in variants(problem).values():
                # A failure that lasts is reported when it comes again.
                with contextlib.suppress(Exception):
                    if time.monotonic() - started < arguments.rehearse:
                        batch(set_up(), 1)
                release()
        print(json.dumps({"ready": True}), flush=True)
        sys.stdin.readline()
    for problem in problems:
        if result := fastest(problem, variants(problem), arguments.seconds):
            print(json.dumps({"work": problem.work, "size": problem.size} | result), flush=True)
        release()


main()
