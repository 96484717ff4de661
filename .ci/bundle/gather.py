"""Copies the programs in cargo's messages, stripped, into `bin/`, `tests/`, `benches/` and `examples/`.

Usage: gather.py TEST_MESSAGES RELEASE_MESSAGES FOLDER
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# A GPU host has neither Rust, nor the sources of the emulated GPU, nor the paths of this build.
NEEDS_RUST = re.compile(r'trybuild|env!\("CARGO"\)|Command::new\("(cargo|rustc)"\)')
NEEDS_SOURCES = re.compile(r"child::(emulated|EMULATOR)|\bemulated\(|CARGO_MANIFEST_DIR|CARGO_BIN_EXE")


def programs(messages: str) -> Iterator[dict[str, Any]]:
    return (line for line in map(json.loads, Path(messages).read_text().splitlines()) if line.get("executable"))


def copy(program: dict[str, Any], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["strip", "-o", path, program["executable"]], check=True)


def modules_to_skip(target: dict[str, Any]) -> list[str] | None:
    """`None` if none of the test program can run."""
    root = Path(target["src_path"])
    texts = {path: path.read_text() for path in (root.parent.glob("*.rs") if root.name == "main.rs" else [root])}
    if (
        "proc-macro" in target["kind"]
        or NEEDS_SOURCES.search(texts[root])
        or any(map(NEEDS_RUST.search, texts.values()))
    ):
        return None
    return [path.stem for path, text in texts.items() if NEEDS_SOURCES.search(text)]


def main(test_messages: str, release_messages: str, folder: str) -> None:
    omissions = []
    for program in programs(test_messages):
        target = program["target"]
        if not program["profile"]["test"]:
            continue
        name = target["name"] if target["kind"] == ["test"] else f"{target['kind'][0]}-{target['name']}"
        if (skipped := modules_to_skip(target)) is None:
            omissions.append(target["name"])
            continue
        copy(program, Path(folder, "tests", name))
        Path(folder, f"{name}.arguments").write_text("".join(f"--skip={module}::\n" for module in skipped))
        omissions += [f"{name}::{module}" for module in skipped]
    note = f"Left out, since they need a compiler or the sources: {', '.join(sorted(omissions))}."
    Path(folder, "omissions").write_text(note + "\n")
    print(note)
    for program in programs(release_messages):
        kind = {"bin": "bin", "bench": "benches", "example": "examples"}[program["target"]["kind"][0]]
        copy(program, Path(folder, kind, program["target"]["name"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
