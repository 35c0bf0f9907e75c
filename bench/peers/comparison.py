"""Turns the results of one sitting into a Markdown table, with each ratio against its target."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median
from typing import Any

Run = dict[str, Any]  # The JSON of one `millrace bench` run.

# Bytes that go through the journal are written twice, so no rate target asks for more than this.
JOURNAL_SHARE_OF_DISK = 0.45
# The same for three replicas on one disk.
REPLICATED_SHARE_OF_DISK = 0.15


@dataclass
class Sitting:
    method: dict[str, Any]
    disk_mb_per_s: list[float] = field(default_factory=list)
    millrace: dict[str, list[Run]] = field(default_factory=dict)
    kafka: dict[str, list[Run]] = field(default_factory=dict)
    # Millrace's `latency`, run just before each `replicated-latency`.
    unreplicated: list[Run] = field(default_factory=list)
    kafka_synced: dict[str, list[Run]] = field(default_factory=dict)

    def figures(self) -> list["Figure"]:
        return [figure for figure in FIGURES if figure.scenario in self.kafka]


@dataclass(frozen=True)
class Figure:
    """A row. Its targets are multiples of its `base`.

    That is K for Kafka's figure, D for fio's rate, or L for Millrace's own figure without replicas.
    """

    scenario: str
    label: str
    path: str
    targets: tuple[float, float] | None = None  # The first, and the goal.
    base: str = "K"
    share_of_disk_max: float = JOURNAL_SHARE_OF_DISK

    @property
    def is_rate(self) -> bool:
        return self.path.endswith("_per_s")

    def values(self, runs: list[Run]) -> list[float]:
        found: list[Any] = runs
        for name in self.path.split("."):
            found = [value[name] for value in found]
        return found


SYNCED = "MB/s with the final sync"
FIGURES = (
    Figure("bulk", "MB/s", "produce.mb_per_s", (0.7, 0.9), base="D"),
    Figure("bulk", SYNCED, "final_sync.mb_per_s"),
    Figure("bulk", "CPU s/GB", "server_cpu_s_per_gb", (1 / 2, 1 / 4)),
    Figure("keyed", "MB/s", "produce.mb_per_s", (3, 10)),
    Figure("keyed", SYNCED, "final_sync.mb_per_s"),
    Figure("small", "records/s", "produce.records_per_s", (2, 6)),
    Figure("small", SYNCED, "final_sync.mb_per_s"),
    Figure("wide", "MB/s", "produce.mb_per_s", (3, 10)),
    Figure("wide", SYNCED, "final_sync.mb_per_s"),
    Figure("latency", "ack p50, µs", "produce.latency_us.p50", (2.5, 1)),
    Figure("latency", "ack p99, µs", "produce.latency_us.p99", (1 / 2, 1 / 20)),
    Figure("latency", "end-to-end p99, µs", "consume.latency_us.p99", (1 / 2, 1 / 20)),
    Figure("backlog", "MB/s read", "consume.mb_per_s", (0.8, 1.2), share_of_disk_max=math.inf),
    Figure("backlog", "a producer's p99, µs", "produce.latency_us.p99", (1 / 5, 1 / 50)),
    Figure("replicated", "MB/s", "produce.mb_per_s", (5, 20), "K", REPLICATED_SHARE_OF_DISK),
    Figure("replicated", SYNCED, "final_sync.mb_per_s"),
    Figure("replicated", "CPU s/GB", "server_cpu_s_per_gb"),
    Figure("replicated-latency", "ack p50, µs", "produce.latency_us.p50", (8, 3), base="L"),
    Figure("replicated-latency", "ack p99, µs", "produce.latency_us.p99"),
    Figure("replicated-latency", "end-to-end p99, µs", "consume.latency_us.p99"),
)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def with_spread(values: list[float]) -> str:
    if len(values) < 2:
        return "".join(map(number, values))
    return f"{number(median(values))} ({number(min(values))} to {number(max(values))})"


def base_values(figure: Figure, sitting: Sitting) -> list[float]:
    if figure.base == "D":
        return sitting.disk_mb_per_s
    runs = sitting.unreplicated if figure.base == "L" else sitting.kafka[figure.scenario]
    return figure.values(runs)


def target_of(figure: Figure, multiple: float, sitting: Sitting) -> tuple[float, str]:
    """In the figure's own unit, and in words."""
    target = multiple * median(base_values(figure, sitting))
    text = f"{multiple:g} {figure.base}"
    if figure.is_rate and figure.base == "K":
        cap = figure.share_of_disk_max * median(sitting.disk_mb_per_s)
        if figure.path.endswith("records_per_s"):
            cap *= 1e6 / sitting.millrace[figure.scenario][0]["workload"]["record_bytes"]
        if cap < target:
            return cap, f"{text}, capped at {figure.share_of_disk_max} D"
    return target, text


def verdict(figure: Figure, multiple: float, sitting: Sitting) -> str:
    ours = median(figure.values(sitting.millrace[figure.scenario]))
    target, text = target_of(figure, multiple, sitting)
    met = ours >= target if figure.is_rate else ours <= target
    return f"{text}: {'met' if met else 'missed'}"


def row(figure: Figure, sitting: Sitting) -> list[str]:
    ours, theirs, synced = (
        figure.values(runs.get(figure.scenario, []))
        for runs in (sitting.millrace, sitting.kafka, sitting.kafka_synced)
    )
    ratio = f"{number(median(ours) / median(theirs))} K"
    if figure.base != "K":
        ratio += f", {number(median(ours) / median(base_values(figure, sitting)))} {figure.base}"
    verdicts = [verdict(figure, multiple, sitting) for multiple in figure.targets or ()]
    cells = [f"`{figure.scenario}`", figure.label, *map(with_spread, (ours, theirs, synced)), ratio]
    return cells + (verdicts or ["", ""])


def warnings(sitting: Sitting) -> Iterator[str]:
    brokers = {
        "Millrace": sitting.millrace,
        "Kafka": sitting.kafka,
        "Kafka with fsync": sitting.kafka_synced,
    }
    for broker, results in brokers.items():
        for scenario, runs in results.items():
            for count, run in enumerate(runs, start=1):
                for warning in run["warnings"]:
                    yield f"- {broker}, `{scenario}`, run {count}: {warning}"


def note_on_unreplicated(sitting: Sitting) -> Iterator[str]:
    if medians := [run["produce"]["latency_us"]["p50"] for run in sitting.unreplicated]:
        yield f"Millrace's ack p50 in `latency`, on one node (L), was {with_spread(medians)} µs."


def markdown(sitting: Sitting) -> str:
    host = next(iter(sitting.millrace.values()))[0]["host"]
    header = [
        "Scenario",
        "Figure",
        "Millrace, fsync",
        "Kafka, no fsync (K)",
        "Kafka, fsync",
        "Ratio",
    ]
    rows = [[*header, "First target", "Goal"], ["---"] * (len(header) + 2)]
    rows += [row(figure, sitting) for figure in sitting.figures()]
    lines = [
        f"{host['cpu_model']}, {host['cpu_count']} CPUs, Linux {host['kernel']}.",
        *(["Every connection speaks TLS."] if sitting.method.get("tls") else []),
        "Figures are medians, with the lowest and the highest run in brackets.",
        f"fio's sequential direct write rate (D) was {with_spread(sitting.disk_mb_per_s)} MB/s.",
        *note_on_unreplicated(sitting),
        "",
        *(f"| {' | '.join(cells)} |" for cells in rows),
        "",
        *warnings(sitting),
    ]
    return "\n".join(lines).rstrip()
