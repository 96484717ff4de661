"""The times, the failures and the ratios, as Markdown."""

from collections import defaultdict
from statistics import geometric_mean

from results import LIMITS, OURS, Results, Row, duration, table

# A copy bounds only the work that moves many bytes and computes little, and a launch only small calls of one step.
LARGE = 1 << 24
SMALL = 1000
COMPUTE_BOUND = ("black-scholes",)


def timings(results: Results) -> str:
    def cell(row: Row, contender: str) -> str:
        if seconds := row.seconds(contender):
            return duration(seconds)
        return "failed" if contender in row.cells else "-"

    def against_fastest(row: Row) -> str:
        peer = row.fastest(results.peers)
        if (lead := row.lead(peer)) is None:
            return "-"
        return f"{lead:.2f}x faster than {peer}" if lead >= 1 else f"**{1 / lead:.2f}x SLOWER** than {peer}"

    names = results.contenders
    lines = [[row.name, *(cell(row, name) for name in names), against_fastest(row)] for row in results.rows]
    return table([["work", *names, f"{OURS} and the fastest peer"], *lines])


def failures(results: Results) -> list[str]:
    places = defaultdict(list)
    for row in results.rows:
        for contender, line in row.cells.items():
            if "failure" in line:
                places[contender, line["failure"]].append(row.name)
    whole = [f"- {contender}: {failure}" for contender, failure in results.failures.items()]
    return whole + [f"- {contender} ({', '.join(rows)}): {failure}" for (contender, failure), rows in places.items()]


def ratios(results: Results) -> str:
    """How many times as fast gpu-fuse is, over the rows in which both have a time."""
    rows, python = results.shared_rows, list(results.versions)
    large = [row for row in rows if row.size >= LARGE and row.work not in COMPUTE_BOUND]
    small = [row for row in rows if row.size <= SMALL and row.export["steps"] == 1]
    rivals = [name for name in results.contenders if name not in (OURS, *LIMITS)]
    leads = {name: [(row.lead(name), row.name) for row in results.rows] for name in rivals} | {
        "the fastest Python peer of each row": [(row.lead(row.fastest(python)), row.name) for row in rows],
        "copy, in large memory-bound rows": [(row.lead("copy"), row.name) for row in large],
        "launch, in small calls of one step": [(row.lead("launch"), row.name) for row in small],
    }
    lines = [[f"{OURS}'s speed over that of", "rows", "geometric mean", "least", "most"]]
    for rival, figures in leads.items():
        if known := sorted((lead, name) for lead, name in figures if lead):
            ends = [f"{lead:.2f} ({name})" for lead, name in (known[0], known[-1])]
            lines.append([rival, str(len(known)), f"{geometric_mean(lead for lead, _ in known):.2f}", *ends])
    return table(lines)


def growth(results: Results) -> str:
    lines = [[work, *(f"{times:.1f}x" if times else "-" for times in both)] for work, both in results.growth.items()]
    return table([[f"{OURS} at ten times the size", "time", "peak memory"], *lines])


def markdown(results: Results) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items() if version)
    parts = [f"Time of one call on {results.hardware}, from `{results.command}`. Python peers: {versions or 'none'}."]
    if "cudasim" in results.device:
        parts.append("**The device is simulated: these times say nothing about a GPU.**")
    parts.append(timings(results))
    if failed := failures(results):
        parts += ["Missing, failed or wrong:", "\n".join(failed)]
    parts.append(ratios(results))
    if results.growth:
        parts.append(growth(results))
    return "\n\n".join(parts) + "\n"
