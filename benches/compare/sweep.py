#!/usr/bin/env python3
"""Tries each of the GPU's tuning numbers through GPU_FUSE_TUNING, one at a time, and prints the best of each."""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean

from processes import build, time_fused
from results import duration, power, table

# A number of `cuda/tuning.rs`, its values, and the work and sizes that it bears on. The weightiest come first.
SWEEPS = [
    ("grid_threads", (128, 256, 512), "dot,softmax,cg", "100000,2^22"),
    ("map_threads", (128, 256, 512), "adam,row-softmax,layer-norm", "2^24"),
    ("vector_unroll", (1, 2, 4, 8), "dot,softmax,adam", "2^24"),
    ("block_elements", (1024, 4096, 16384, 65536), "dot,softmax", "2^11,2^13,2^15"),
    ("grid_blocks", (1, 2, 4), "dot,softmax,cg", "100000,2^22"),
    ("batch_bytes", (64, 128, 256), "dot,layer-norm,adam", "2^24"),
    ("replicated_elements", (64, 512, 4096), "trace", "2^16,2^20,2^24"),
    ("scalar_unroll", (2, 4, 8, 16), "heat", "100000,2^24"),
    ("holding_ratio", (1, 4, 16), "softmax", "2^23,2^24,2^25"),
]
# A setting that gains less than this is within the noise.
NOISE = 1.02


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="the `compare` benchmark, if it is built already")
    parser.add_argument("--budget", type=float, default=600, help="seconds for the whole sweep")
    parser.add_argument("--size", help="use these sizes throughout, to try the sweep out")
    options = parser.parse_args()
    binary = options.binary or build()
    deadline, best, failed = time.monotonic() + options.budget, [], False

    def measure(setting: str, works: str, sizes: str, *extra: str) -> dict[str, float]:
        arguments = ["--work", works, "--size", options.size or sizes, "--seconds", 0.03, *extra]
        lines = time_fused(binary, arguments, {"GPU_FUSE_TUNING": setting}, deadline - time.monotonic())
        return {f"{line['work']} {power(line['size'])}": line["seconds"] for line in lines}

    for name, values, works, sizes in SWEEPS:
        times, settings = {}, ["", *(f"{name}={value}" for value in values)]
        # Compiling is most of the time, so fill the disk cache side by side. A failure comes again below.
        with ThreadPoolExecutor() as pool:
            for setting in settings:
                pool.submit(measure, setting, works, sizes, "--unchecked", "--seconds", "0")
        for setting in settings:
            try:
                if time.monotonic() < deadline:
                    times[setting] = measure(setting, works, sizes)
            except RuntimeError as failure:
                failed |= time.monotonic() < deadline
                print(f"{setting or 'The defaults'}: {failure}\n")
        if len(times) < 2 or "" not in times:
            print(f"{name} was not measured.\n")
            continue
        default = times[""]
        gains = {setting: geometric_mean(default[k] / row[k] for k in row) for setting, row in times.items()}
        lines = [[key or "defaults", *map(duration, row.values()), f"{gains[key]:.3f}"] for key, row in times.items()]
        print(table([[name, *default, "speed-up"], *lines]))
        winner = max(gains, key=gains.__getitem__)
        best += [winner] if gains[winner] > NOISE else []
        print(f"\nBest: {winner if gains[winner] > NOISE else f'the default {name}'}.\n", flush=True)
    print(f"Better than the defaults: GPU_FUSE_TUNING={','.join(best)}" if best else "Nothing beat the defaults.")
    sys.exit(failed)


if __name__ == "__main__":
    main()
