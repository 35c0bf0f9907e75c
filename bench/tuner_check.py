#!/usr/bin/env python3
"""Holds what `millrace tune` chooses for a workload against an exhaustive grid, and its prediction
against separate runs. Flags that it does not know describe the workload."""

import argparse
import json
import shlex
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ROOT = Path(__file__).resolve().parents[1]
FIGURES: dict[str, Callable[[Json], float]] = {
    "mb_per_s": lambda run: run["produce"]["mb_per_s"],
    "p99_us": lambda run: run["produce"]["latency_us"]["p99"],
    "server_cpu_s_per_gb": lambda run: run["server_cpu_s_per_gb"],
}
GRID_FINALISTS = 3
QUICK = ("--no-probe", "--no-read-back")


class Check:
    def __init__(self, arguments: argparse.Namespace, workload: list[str], scratch: Path) -> None:
        self.arguments = arguments
        self.workload = [*workload, f"--data-dir={scratch}"]
        flags = [f"--budget={arguments.budget}", f"--out={scratch / 'tuned.properties'}"]
        self.tuning = self.millrace("tune", *self.workload, *flags)
        self.goal = self.tuning["goal"]
        self.workload += [
            f"--{name}={self.tuning['workload'][f'{name}_s']}s" for name in ("warmup", "duration")
        ]

    def millrace(self, *flags: str) -> Json:
        output = subprocess.check_output([self.arguments.millrace, *flags, "--json=-"])
        return dict(json.loads(output))

    def merit(self, runs: list[Json]) -> float:
        """Higher is better. It is 0 if the median run misses the p99 or the rate."""
        median = {name: statistics.median(map(of, runs)) for name, of in FIGURES.items()}
        behind = sum("behind the schedule" in "".join(run["warnings"]) for run in runs)
        if median["p99_us"] > (self.goal["max_p99_us"] or float("inf")) or 2 * behind > len(runs):
            return 0
        figure = float(median[self.goal["figure"]])
        return figure if self.goal["figure"] == "mb_per_s" else 1 / figure

    def grid(self) -> dict[str, list[str]]:
        """The flags of its best points. Their single runs were the luckiest of many."""
        sweeps = [f"--sweep={sweep}" for sweep in self.arguments.sweep]
        runs = self.millrace("bench", *self.workload, *sweeps, *QUICK)["runs"]
        print(f"The grid has {len(runs)} points.")
        runs.sort(key=lambda run: -self.merit([run]))
        return {
            run["label"]: [f"--sweep={key}={value}" for key, value in run["sweep"].items()]
            for run in runs[:GRID_FINALISTS]
        }

    def play_off(self) -> dict[str, list[Json]]:
        commands = {
            label: ["bench", *self.workload, *flags] for label, flags in self.grid().items()
        }
        commands["defaults"] = ["bench", *self.workload, "--linger=5ms"]
        commands["tuned"] = shlex.split(self.tuning["bench_command"])[1:]
        results: dict[str, list[Json]] = {label: [] for label in commands}
        for _ in range(self.arguments.runs):
            for label, command in commands.items():
                results[label].append(self.millrace(*command, *QUICK))
        return results

    def report(self) -> None:
        print(*self.tuning["verdict"], f"It chose {self.tuning['choices']}.", sep="\n")
        for run in self.tuning["runs"]:
            if run["stage"] == "segments":
                size = run["choices"]["log.segment.bytes"]
                print(f"{size}: {run['rolled_segments']} rolled, {run['deleted_segments']} deleted")
        results = self.play_off()
        best = max(self.merit(runs) for label, runs in results.items() if label != "tuned")
        for label, runs in results.items():
            medians = ", ".join(
                f"{name} {statistics.median(map(of, runs)):.4g}" for name, of in FIGURES.items()
            )
            print(f"{label}: {self.merit(runs) / best:.2f} of the grid's best; {medians}")
        for name, of in FIGURES.items():
            low, high = (self.tuning["predicted"][name][end] for end in ("low", "high"))
            inside = sum(low <= of(run) <= high for run in results["tuned"])
            print(f"{name}: {inside} of {self.arguments.runs} runs within {low:.4g} to {high:.4g}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--millrace", type=Path, default=ROOT / "build/millrace", help="an optimised build")
    add("--data-dir", type=Path, default=".", help="a directory on the disk to measure")
    add("--budget", default="3m", help="for the tuner")
    add("--sweep", action="append", required=True, metavar="KEY=V1,V2", help="makes the grid")
    add(
        "--runs",
        type=int,
        default=5,
        help="of the grid's best, the defaults and the choice, in turn",
    )
    arguments, workload = parser.parse_known_args()
    with tempfile.TemporaryDirectory(prefix="millrace-bench-", dir=arguments.data_dir) as path:
        Check(arguments, workload, Path(path)).report()


if __name__ == "__main__":
    main()
