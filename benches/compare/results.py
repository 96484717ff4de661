"""What a run measured."""

from dataclasses import dataclass, field

from processes import Line

OURS = "gpu-fuse"
LIMITS = ("copy", "launch")
# Contenders that are fused functions too.
VARIANTS = ("unfused", "cheap", "function", "by-hand")


@dataclass
class Row:
    """One problem, with each contender's timing or failure."""

    work: str
    size: int
    # What the Python peers need to solve it. It is empty where only Rust takes part.
    export: Line = field(default_factory=dict)
    cells: dict[str, Line] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.work} {power(self.size)}"

    def seconds(self, contender: str) -> float | None:
        return self.cells.get(contender, {}).get("seconds")

    def fastest(self, contenders: list[str]) -> str | None:
        timed = {name: seconds for name in contenders if (seconds := self.seconds(name))}
        return min(timed, key=timed.__getitem__, default=None)

    def lead(self, contender: str | None) -> float | None:
        """How many times as fast gpu-fuse is."""
        ours, theirs = self.seconds(OURS), self.seconds(contender or "")
        return theirs / ours if ours and theirs else None


@dataclass
class Results:
    command: str
    processor: str
    device: str = "no device"
    cuda: bool = False
    rows: list[Row] = field(default_factory=list)
    # The Python peers that were tried.
    versions: dict[str, str] = field(default_factory=dict)
    # Failures that belong to no one row.
    failures: dict[str, str] = field(default_factory=dict)
    # For each work, how many times its time and its peak memory grow at ten times the size.
    growth: dict[str, tuple[float, float | None]] = field(default_factory=dict)

    def row(self, line: Line) -> Row:
        """The row that the line is about, which is added if it is new."""
        for row in self.rows:
            if (row.work, row.size) == (line["work"], line["size"]):
                return row
        self.rows.append(Row(line["work"], line["size"]))
        return self.rows[-1]

    def record(self, contender: str, line: Line) -> None:
        """Of several rounds, a failure counts, or else the least time."""
        row = self.row(line)
        row.cells[contender] = min(row.cells.get(contender, line), line, key=lambda cell: cell.get("seconds") or 0)

    @property
    def shared_rows(self) -> list[Row]:
        """Those that the Python peers take part in."""
        return [row for row in self.rows if row.export]

    @property
    def contenders(self) -> list[str]:
        names = dict.fromkeys(name for row in self.rows for name in row.cells)
        # A peer that sits out the first row keeps its place.
        last = [*self.versions, *LIMITS]
        return sorted(names, key=lambda name: last.index(name) if name in last else -1)

    @property
    def peers(self) -> list[str]:
        return [name for name in self.contenders if name not in (OURS, *VARIANTS, *LIMITS)]

    @property
    def hardware(self) -> str:
        return f"{self.device}, with {self.processor}" if self.cuda else self.processor


def power(size: int) -> str:
    if str(size).strip("0") == "1":
        return f"10^{len(str(size)) - 1}"
    return f"2^{size.bit_length() - 1}" if size.bit_count() == 1 else str(size)


def duration(seconds: float) -> str:
    scale, unit = next((pair for pair in ((1e9, "ns"), (1e6, "µs"), (1e3, "ms")) if seconds * pair[0] < 999), (1, "s"))
    return f"{seconds * scale:.3g} {unit}"


def table(lines: list[list[str]]) -> str:
    """Markdown, aligned so that it reads well as text too. The first line is the heading."""
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    ruled = [lines[0], ["-" * width for width in widths], *lines[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in ruled)
