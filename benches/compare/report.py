"""The table, the failures and the targets, as Markdown."""

from collections import defaultdict
from statistics import geometric_mean

from results import OURS, Results, Row, duration, table, verdict

LARGE = 1 << 24
SMALL = 1000
WITH_HOST_SCALAR = ("dot", "sum", "trace", "softmax")
# Ten times, and room for the caches that only the smaller problem fits.
LINEAR_TIME = 15
LINEAR_MEMORY = 11

# Each figure with the row it belongs to.
Figures = dict[str, float | None]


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


def target(text: str, figures: Figures, least: float = 0, most: float = float("inf")) -> list[str]:
    """Every figure must be within the bounds. It names the worst, or all that are not."""
    known = {name: figure for name, figure in figures.items() if figure is not None}
    if not known:
        return [text, "-", "not measured"]
    worst_first = sorted(known, key=known.__getitem__, reverse=not least)
    missed = [name for name in worst_first if not least <= known[name] <= most]
    shown = ", ".join(f"{known[name]:.2f} ({name})" for name in missed or worst_first[:1])
    counted = f" in {len(missed)} of {len(known)}" if missed and len(known) > 1 else ""
    gaps = f"; {len(figures) - len(known)} not measured" if len(known) < len(figures) else ""
    return [text, shown, verdict(not missed) + counted + gaps]


def inverse(figures: Figures) -> Figures:
    return {name: figure and 1 / figure for name, figure in figures.items()}


def against_copy(results: Results) -> Figures:
    return {row.name: row.lead("copy") for row in results.rows if row.size >= LARGE and row.problem["memory_bound"]}


def cpu_targets(results: Results) -> list[list[str]]:
    leads = {row.name: row.lead(row.fastest(list(results.versions))) for row in results.rows}
    known = [lead for lead in leads.values() if lead]
    mean: Figures = {f"{len(known)} of {len(leads)} rows": geometric_mean(known) if known else None}
    time, memory = ({work: growth[k] for work, growth in results.growth.items()} for k in (0, 1))
    return [
        target("Speed-up over the fastest Python peer, in geometric mean: 3", mean, least=3),
        target("Time of any row over that peer's: at most 1.1", inverse(leads), most=1.1),
        target(
            "Time of large memory-bound rows over the copy's: at most 1.25", inverse(against_copy(results)), most=1.25
        ),
        target(f"Time at ten times the size: at most {LINEAR_TIME} times", dict(time), most=LINEAR_TIME),
        target(f"Peak memory at ten times the size: at most {LINEAR_MEMORY} times", dict(memory), most=LINEAR_MEMORY),
    ]


def gpu_targets(results: Results) -> list[list[str]]:
    small = [row for row in results.rows if row.size == SMALL and row.problem["steps"] == 1]
    launches = inverse({row.name: row.lead("launch") for row in small})
    scalars = {row.name: row.lead("unfused") for row in small if row.work in WITH_HOST_SCALAR}
    leads = {row.name: row.lead(row.fastest(results.peers)) for row in results.rows}
    cg = {row.name: row.lead("unfused") for row in results.rows if (row.work, row.size) == ("cg", 10_000)}
    return [
        target("Share of the copy's bandwidth on large arrays: 0.9", against_copy(results), least=0.9),
        target("Time of a small call over an empty launch's: at most 1.5", launches, most=1.5),
        target("Speed-up over unfused code with a host scalar, at 10^3: 5", scalars, least=5),
        target("Speed-up of any row over its fastest peer: 1", leads, least=1),
        target("Speed-up of CG over a launch per step, at 10^4: 4", cg, least=4),
    ]


def markdown(results: Results) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items() if version)
    parts = [f"Time of one call on {results.hardware}, from `{results.command}`. Python peers: {versions or 'none'}."]
    if "cudasim" in results.device:
        parts.append("**The device is simulated: these times say nothing about a GPU.**")
    parts.append(timings(results))
    if failed := failures(results):
        parts += ["Missing, failed or wrong:", "\n".join(failed)]
    targets = gpu_targets(results) if results.cuda else cpu_targets(results)
    return "\n\n".join([*parts, table([["target", "measured", "verdict"], *targets])]) + "\n"
