"""Runs children that print JSON lines and may fail or hang."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

Line = dict[str, Any]
HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent

# So that a script that is told to stop takes its children with it.
signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


class Child:
    def __init__(self, command: Sequence[object], environment: Mapping[str, str] | None = None) -> None:
        # Why it stopped early, once it has.
        self.failure: str | None = None
        self._errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 (`__exit__` closes it)
        self._process = subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, **(environment or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
            start_new_session=True,
        )
        self._lines: queue.Queue[Line | None] = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        for text in self._process.stdout or ():
            # Libraries print things of their own.
            with contextlib.suppress(ValueError):
                if isinstance(line := json.loads(text), dict):
                    self._lines.put(line)
        self._process.wait()
        self._lines.put(None)

    def lines(self, seconds: float) -> Iterator[Line]:
        """What it prints until it ends or the time is up."""
        deadline = time.monotonic() + seconds
        try:
            while (line := self._lines.get(timeout=max(0, deadline - time.monotonic()))) is not None:
                yield line
        except queue.Empty:
            self.failure = f"timed out after {seconds:.0f} s"
            return
        self._lines.put(None)
        self.failure = None
        if status := self._process.returncode:
            self._errors.seek(0)
            said = [text.strip() for text in self._errors if text.strip() and not text.startswith("note:")]
            self.failure = said[-1] if said and status > 0 else f"ended with status {status}"

    def proceed(self) -> None:
        if self._process.stdin:
            self._process.stdin.close()

    def __enter__(self) -> Self:
        return self

    def stop(self) -> None:
        if self._process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._errors.close()
