"""A dot for each contender in each row, placed by its time over gpu-fuse's, on a logarithmic axis."""

import math
from html import escape

from results import LIMITS, OURS, Results, duration

WIDTH, LEFT, RIGHT, TOP, ROW = 1050, 280, 1025, 118, 19
KEY_COLUMNS = 6
# The Okabe-Ito colours, which stay distinct with colour blindness, in shapes that differ too.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9")
SHAPES = ("m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", "m0-5l5 5l-5 5l-5-5z", "m0-5l5 9h-10z", "m-4-4h8v8h-8z")
STROKES = ("m0-7v14", "m-4-4l8 8m0-8l-8 8")


def mark(contenders: list[str], name: str, x: float, y: float) -> str:
    if name in LIMITS:
        return f'<path d="M{x:.1f} {y}{STROKES[LIMITS.index(name)]}" stroke="#222" stroke-width="2"/>'
    k = contenders.index(name)
    return f'<path d="M{x:.1f} {y}{SHAPES[k % len(SHAPES)]}" fill="{COLOURS[k % len(COLOURS)]}" opacity=".85"/>'


def text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    return f'<text x="{x:.1f}" y="{y + 4}" text-anchor="{anchor}" font-weight="{weight}">{escape(words)}</text>'


def svg(results: Results) -> str:
    others = [name for name in results.contenders if name != OURS and any(row.lead(name) for row in results.rows)]
    leads = [{name: lead for name in others if (lead := row.lead(name))} for row in results.rows]
    decades = [math.log10(lead) for row in leads for lead in row.values()]
    low, high = min([-0.3, *decades]) - 0.1, max([1, *decades]) + 0.1
    bottom = TOP + ROW * len(results.rows)

    def place(lead: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log10(lead) - low) / (high - low)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 32}">',
        "<style>text { font-family: sans-serif; font-size: 12px }</style>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<rect x="{LEFT}" y="{TOP}" width="{place(1) - LEFT:.1f}" height="{bottom - TOP}" fill="#fbeeee"/>',
        text(10, 16, f"Time relative to {OURS}. In the shaded part, {OURS} is the slower.", weight="bold"),
        text(10, 34, results.hardware),
        text(LEFT - 10, TOP - 10, OURS, "end", "bold"),
    ]
    for k, name in enumerate(others):
        x, y = 16 + k % KEY_COLUMNS * 165, 60.0 + k // KEY_COLUMNS * 20
        parts += [mark(others, name, x, y), text(x + 10, y, f"{name} (limit)" if name in LIMITS else name)]
    for tick in (digit * 10.0**decade for decade in range(math.floor(low), math.ceil(high)) for digit in (1, 3)):
        if low <= math.log10(tick) <= high:
            parts.append(f'<path d="M{place(tick):.1f} {TOP}V{bottom}" stroke="{"#222" if tick == 1 else "#ddd"}"/>')
            parts += [text(place(tick), y, f"{tick:g}x", "middle") for y in (TOP - 10, bottom + 14)]
    for k, row in enumerate(results.rows):
        y, seconds = TOP + ROW * (k + 0.5), row.seconds(OURS)
        if k == 0 or row.work != results.rows[k - 1].work:
            parts.append(f'<path d="M10 {TOP + ROW * k}H{RIGHT}" stroke="#bbb"/>')
        parts += [text(10, y, row.name), text(LEFT - 10, y, duration(seconds) if seconds else "failed", "end")]
        parts += [mark(others, name, place(lead), y) for name, lead in leads[k].items()]
    return "\n".join([*parts, "</svg>\n"])
