"""Draws one sitting as SVG: how many times better than Kafka each figure with a goal is."""

import math
from collections.abc import Iterator
from html import escape
from statistics import median

from comparison import Figure, Sitting, number, target_of

WIDTH, LEFT, RIGHT, TOP, ROW = 760, 270, 700, 58, 24
# The axis is logarithmic. Bars and goals beyond it stop at its ends.
TICKS = (0.5, 1, 2, 5, 10, 20, 50, 100)
AHEAD, BEHIND, INK, GRID = "#2b6cb0", "#c05621", "#1a202c", "#cbd5e0"


def place(advantage: float) -> float:
    share = math.log(advantage / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return round(LEFT + (RIGHT - LEFT) * min(max(share, 0), 1), 1)


def label(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def upright(x: float, top: float, bottom: float, colour: str, width: int = 1) -> str:
    return f'<path d="M{x} {top}V{bottom}" stroke="{colour}" stroke-width="{width}"/>'


def bar(figure: Figure, goal: float, sitting: Sitting, top: int) -> Iterator[str]:
    ours, theirs = (
        median(figure.values(runs[figure.scenario])) for runs in (sitting.millrace, sitting.kafka)
    )
    power = 1 if figure.is_rate else -1
    advantage = (ours / theirs) ** power
    wanted = (target_of(figure, goal, sitting)[0] / theirs) ** power
    colour = AHEAD if advantage >= 1 else BEHIND
    yield label(LEFT - 10, top + 16, f"{figure.scenario}: {figure.label}", "end")
    course = f"M{place(1)} {top + 12}H{place(advantage)}"
    yield f'<path d="{course}" stroke="{colour}" stroke-width="14"/>'
    yield upright(place(wanted), top + 2, top + 22, INK, 3)
    yield label(WIDTH - 8, top + 16, number(advantage), "end")


def svg(sitting: Sitting) -> str:
    goals = [(figure, figure.targets[1]) for figure in sitting.figures() if figure.targets]
    bottom = TOP + ROW * len(goals)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 10}"'
        f' font-family="sans-serif" font-size="13" fill="{INK}">',
        '<rect width="100%" height="100%" fill="white"/>',
        label(10, 22, "Times better: Millrace with fsync beside Kafka without. Marks are goals."),
    ]
    for tick in TICKS:
        parts.append(label(place(tick), TOP - 8, f"{tick:g}", "middle"))
        parts.append(upright(place(tick), TOP, bottom, GRID))
    for index, (figure, goal) in enumerate(goals):
        parts += bar(figure, goal, sitting, TOP + ROW * index)
    return "\n".join([*parts, "</svg>", ""])
