#!/usr/bin/env python3
"""Compiles each benchmark kernel, with no GPU, and reads its registers, spills and loads from the machine code.

It fails if one spills, or if the stencil's loop is over its limit. It needs
`pip install nvidia-cuda-nvrtc nvidia-cuda-nvdisasm`, or a CUDA toolkit on the paths.
"""

import argparse
import ctypes
import ctypes.util
import re
import shutil
import site
import subprocess
import sys
from pathlib import Path

import suite
from processes import ROOT
from results import power, table

# The opcode and the operands.
INSTRUCTION = re.compile(r"/\*[0-9a-f]{4,}\*/\s+(?:@!?U?P\w+\s+)?([A-Z][\w.]*)\s*([^;]*);")
LABEL = re.compile(r"^(\.L_\w+):", re.MULTILINE)
# The most instructions for each point in the stencil's loop. Only the machine code shows what its addresses cost.
STENCIL_LIMIT = 55


def in_wheels(pattern: str) -> list[str]:
    return sorted(str(path) for home in site.getsitepackages() for path in Path(home).glob(f"nvidia/*/{pattern}"))


def load_nvrtc() -> ctypes.CDLL:
    # NVRTC opens its builtins by name.
    for builtins in in_wheels("lib/libnvrtc-builtins.so.*"):
        ctypes.CDLL(builtins)
    path = next(iter(in_wheels("lib/libnvrtc.so.*")), None) or ctypes.util.find_library("nvrtc")
    return ctypes.CDLL(path) if path else sys.exit("NVRTC is missing: pip install nvidia-cuda-nvrtc")


def compile_kernel(nvrtc: ctypes.CDLL, source: Path, arch: str) -> tuple[bytes, str]:
    """The cubin, and what the assembler says of it. The options are the runtime's."""
    program = ctypes.c_void_p()

    def output(kind: str) -> bytes:
        size = ctypes.c_size_t()
        nvrtc[f"nvrtcGet{kind}Size"](program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        nvrtc[f"nvrtcGet{kind}"](program, buffer)
        return buffer.raw

    options = [f"--gpu-architecture={arch}".encode(), b"--fmad=false", b"--std=c++17", b"--ptxas-options=-v"]
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), b"kernel.cu", 0, None, None)
    failed = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    cubin, log = output("CUBIN"), output("ProgramLog").decode()
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return sys.exit(f"{source} does not compile:\n{log}") if failed else (cubin, log)


def runs_of_loads(instructions: list[tuple[str, str]]) -> list[int]:
    """In the order of the text, the 16-byte loads that are issued before something reads the result of one."""
    runs, awaited = [0], set[int]()
    for opcode, operands in instructions:
        registers = [int(number) for number in re.findall(r"\bR(\d+)", operands)]
        # The first register is the destination, but for a store.
        if awaited.intersection(registers if opcode.startswith("ST") else registers[1:]):
            runs, awaited = [*runs, 0], set()
        if is_global_load(opcode) and ".128" in opcode:
            runs[-1] += 1
            awaited.update(range(registers[0], registers[0] + 4))
    return [run for run in runs if run]


def stencil_cost(listing: str) -> float:
    """The instructions for each store in the loop that has the most loads, of those with no loop in them."""
    loops = []
    for label in LABEL.finditer(listing):
        back = listing.find(f"`({label[1]})", label.end())
        if back >= 0:
            loops.append((label.end(), listing.index(";", back) + 1))
    innermost = [
        [opcode for opcode, _ in INSTRUCTION.findall(listing, start, end)]
        for start, end in loops
        if not any(start < other_start and other_end <= end for other_start, other_end in loops)
    ]
    loop = max(innermost, key=lambda opcodes: sum(map(is_global_load, opcodes)))
    return len(loop) / sum(opcode.split(".")[0] in ("ST", "STG") for opcode in loop)


def is_global_load(opcode: str) -> bool:
    return opcode.split(".")[0] in ("LD", "LDG")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", type=Path, help="the `compare` benchmark, if it is built already")
    parser.add_argument("--profile", default="bench", help="to build it with; `test` is quicker for small sizes")
    parser.add_argument("--work", metavar="A,B", default="core,extended")
    parser.add_argument("--size", metavar="N,M", default="1000,100000,2^24")
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--out", type=Path, default=ROOT / "target/compare/sass", help="for the sources and listings")
    options = parser.parse_args()
    nvrtc, nvdisasm = load_nvrtc(), next(iter(in_wheels("bin/nvdisasm")), None) or shutil.which("nvdisasm")
    if not nvdisasm:
        sys.exit("nvdisasm is missing: pip install nvidia-cuda-nvdisasm")
    options.out.mkdir(parents=True, exist_ok=True)
    lines, spilled, stencils, binary = [], False, [], options.binary or suite.build(options.profile)
    calls = suite.unchecked(binary, 0, work=options.work, size=options.size, export=options.out)
    # Reading one element takes no kernel.
    for call in (call for call in calls if call["source"]):
        source = Path(call["source"])
        cubin, log = compile_kernel(nvrtc, source, options.arch)
        source.with_suffix(".cubin").write_bytes(cubin)
        listing = subprocess.check_output([nvdisasm, "-c", source.with_suffix(".cubin")], text=True)
        source.with_suffix(".sass").write_text(listing)
        instructions = INSTRUCTION.findall(listing)
        runs, loads = runs_of_loads(instructions), sum(is_global_load(opcode) for opcode, _ in instructions)
        registers, spills, stack = (
            max(map(int, re.findall(rf"(\d+) {what}", log))) for what in ("registers", "bytes spill", "bytes stack")
        )
        spilled |= spills > 0
        if call["work"] == "heat":
            stencils.append(stencil_cost(listing))
        figures = registers, spills, stack, len(instructions), sum(runs), loads - sum(runs), " ".join(map(str, runs))
        lines.append([f"{call['work']} {power(call['size'])}", *map(str, figures)])
    heading = ["registers", "spilled bytes", "stack bytes", "instructions", "16-byte loads", "other loads"]
    print(table([[f"kernel, for {options.arch}", *heading, "16-byte loads before each first use"], *lines]))
    print(f"\n{'A kernel SPILLS' if spilled else 'No kernel spills'}. The listings are in {options.out}.")
    if stencils:
        print(f"The stencil's loop has {max(stencils):.1f} instructions a point, of at most {STENCIL_LIMIT}.")
    sys.exit(spilled or max(stencils, default=0) > STENCIL_LIMIT)


if __name__ == "__main__":
    main()
