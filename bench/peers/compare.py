#!/usr/bin/env python3
"""Measures Millrace, Apache Kafka and the disk in one sitting, for a Markdown table and a chart."""

import argparse
import contextlib
import json
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import certificate
import chart
import comparison
import disk
import kafka
from comparison import Run, Sitting
from kafka import PeerError

# By the number of nodes. The first of each is part of every warm-up.
SCENARIOS_OF = {
    1: ("small", "bulk", "keyed", "wide", "latency", "backlog"),
    3: ("replicated", "replicated-latency"),
}
SCENARIOS = tuple(dict.fromkeys(figure.scenario for figure in comparison.FIGURES))
# Their targets depend on the disk's rate, so that is measured before each run.
DISK_BOUND = ("bulk", "replicated")
DELETION_TIMEOUT_S = 120
KAFKA_SETTINGS = {
    # Otherwise a deleted topic's files stay for a minute, and go in the middle of a later run.
    "log.segment.delete.delay.ms": "100",
    "log.initial.task.delay.ms": "0",
    # Being stopped while Millrace runs must not cost the node its registration or its quorum.
    "broker.session.timeout.ms": "3600000",
    "controller.quorum.fetch.timeout.ms": "3600000",
}


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextlib.contextmanager
def paused(*nodes: kafka.Node) -> Iterator[None]:
    for node in nodes:
        node.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for node in nodes:
            node.process.send_signal(signal.SIGCONT)


class Rig:
    """Makes single measurements, each starting with no dirty pages and no leftover files."""

    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments = arguments
        self.scratch = scratch
        pem = certificate.self_signed(scratch.resolve()) if arguments.tls else None
        self.tls_settings = certificate.tls_settings(pem) if pem else {}
        self.tls_flags = certificate.tls_flags(pem) if pem else []

    def bench(self, scenario: str, seconds: float, directory: Path, *flags: str) -> Run:
        disk.settle()
        command = [str(self.arguments.millrace), "bench", "--scenario", scenario, "--json", "-"]
        command += ["--duration", f"{seconds:f}s", "--warmup", f"{self.arguments.warmup:f}s"]
        command += ["--cpus", self.arguments.broker_cpus, "--data-dir", str(directory)]
        command += ["--generator-cpus", self.arguments.generator_cpus, "--final-sync"]
        command += ["--no-probe", "--no-read-back", *self.tls_flags]
        run: Run = json.loads(kafka.run([*command, *flags]))
        del run["runs"]
        return run

    def millrace(self, scenario: str) -> Run:
        flags = [f"--set={name}={value}" for name, value in self.tls_settings.items()]
        return self.bench(scenario, self.arguments.duration, self.scratch, *flags)

    def apache_kafka(
        self, nodes: list[kafka.Node], scenario: str, seconds: float, *, fsync: bool = False
    ) -> Run:
        for node in nodes:
            node.check_alive()
        flags = [f"--brokers={node.address}" for node in nodes]
        flags += [f"--server-pid={node.process.pid}" for node in nodes]
        flags += (
            ["--durability=fsync", "--set=flush.messages=1"] if fsync else ["--durability=write"]
        )
        run = self.bench(scenario, seconds, self.scratch / "kafka", *flags, "--timeout=2m")
        deadline = time.monotonic() + DELETION_TIMEOUT_S
        while any(any(node.log_dir.glob(f"{run['topic']}-*")) for node in nodes):
            if time.monotonic() > deadline:
                raise PeerError(f"Kafka has not removed the files of topic {run['topic']}")
            time.sleep(0.1)
        return run

    def disk_mb_per_s(self) -> float:
        return disk.mb_per_s(self.scratch, self.arguments.fio_size, self.arguments.broker_cpus)


def warm(rig: Rig, nodes: list[kafka.Node], scenarios: list[str], seconds: float) -> None:
    """Gives the JIT the code paths of the timed runs. `bulk` is brief, to spare the disk.

    A backlog takes its own time, on top of `seconds`.
    """
    loads = [SCENARIOS_OF[len(nodes)][0], *(each for each in scenarios if each != "backlog")]
    weights = {scenario: 1 if scenario == "bulk" else 4 for scenario in loads}
    for scenario, weight in weights.items():
        share = seconds * weight / sum(weights.values())
        progress(f"warming Kafka with {scenario} for {share:.0f} s")
        rig.apache_kafka(nodes, scenario, share)
    if "backlog" in scenarios:
        progress("warming Kafka with backlog")
        rig.apache_kafka(nodes, "backlog", rig.arguments.duration)


def measure(rig: Rig, nodes: list[kafka.Node], scenario: str, sitting: Sitting) -> None:
    """Takes turns, so that a machine whose speed drifts treats all alike."""
    with paused(*nodes):
        if not sitting.disk_mb_per_s or scenario in DISK_BOUND:
            sitting.disk_mb_per_s.append(rig.disk_mb_per_s())
            progress(f"fio: {sitting.disk_mb_per_s[-1]:,.0f} MB/s")
        if scenario == "replicated-latency":
            sitting.unreplicated.append(rig.millrace("latency"))
        ours = rig.millrace(scenario)
    theirs = rig.apache_kafka(nodes, scenario, rig.arguments.duration)
    sitting.millrace.setdefault(scenario, []).append(ours)
    sitting.kafka.setdefault(scenario, []).append(theirs)
    rates = (f"{run['produce']['mb_per_s']:,.1f} MB/s" for run in (ours, theirs))
    progress("{}: Millrace {}, Kafka {}".format(scenario, *rates))


def compare_on(rig: Rig, node_count: int, scenarios: list[str], sitting: Sitting) -> None:
    arguments = rig.arguments
    progress(f"starting Kafka for {', '.join(scenarios)}")
    directory = rig.scratch / "kafka"
    with kafka.running_cluster(
        directory, node_count, arguments.broker_cpus, KAFKA_SETTINGS | rig.tls_settings
    ) as nodes:
        if arguments.kafka_warmup > 0:
            warm(rig, nodes, scenarios, arguments.kafka_warmup * node_count)
        for scenario in scenarios:
            for _ in range(arguments.runs):
                measure(rig, nodes, scenario, sitting)
        # Last, so that what the JIT learns from these cannot slow the others.
        for scenario in scenarios * arguments.synced_runs:
            run = rig.apache_kafka(nodes, scenario, arguments.duration, fsync=True)
            sitting.kafka_synced.setdefault(scenario, []).append(run)
            progress(f"{scenario}: Kafka with fsync {run['produce']['mb_per_s']:,.1f} MB/s")


def compare(arguments: argparse.Namespace, sitting: Sitting) -> None:
    wanted = dict.fromkeys(arguments.scenario or SCENARIOS)
    for node_count, possible in SCENARIOS_OF.items():
        if scenarios := [scenario for scenario in wanted if scenario in possible]:
            with tempfile.TemporaryDirectory(
                prefix="millrace-bench-", dir=arguments.data_dir
            ) as path:
                compare_on(Rig(arguments, Path(path)), node_count, scenarios, sitting)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--millrace", type=Path, default=kafka.ROOT / "build/millrace", help="an optimised build")
    add("--data-dir", type=Path, default=".", help="a directory on the disk to measure")
    add("--scenario", choices=SCENARIOS, action="append", help="repeatable; all if not given")
    add("--tls", action="store_true", help="between the generator and each broker, and among nodes")
    add("--runs", type=int, default=3, help="of each scenario")
    add("--synced-runs", type=int, default=1, help="of each scenario on Kafka with its fsync on")
    add("--duration", type=float, default=6, help="seconds of each run")
    add("--warmup", type=float, default=1, help="unmeasured seconds before each run")
    add("--kafka-warmup", type=float, default=100, help="seconds of first load, for each node")
    add("--fio-size", default="8G", help="what each measurement of the disk writes")
    add("--broker-cpus", default="0", help="for both brokers and for fio")
    add("--generator-cpus", default="1", help="for the load generator")
    add("--json", type=Path, default="comparison.json", help="where the raw results go")
    add("--chart", type=Path, default="comparison.svg", help="where the chart goes")
    arguments = parser.parse_args()
    if arguments.runs < 1 or arguments.duration <= 0 or arguments.warmup < 0:
        parser.error("--runs and --duration must be above 0, and --warmup at least 0")
    if not arguments.millrace.is_file():
        parser.error(f"there is no {arguments.millrace}: build it, or give --millrace")
    for directory in (arguments.data_dir, arguments.json.parent, arguments.chart.parent):
        if not directory.is_dir():
            parser.error(f"{directory} is not a directory: make it first")
    arguments.millrace = arguments.millrace.resolve()
    return arguments


def main() -> None:
    arguments = parse_arguments()
    kafka.require("fio", "fio")
    sitting = Sitting(method=vars(arguments))
    try:
        compare(arguments, sitting)
    finally:
        if sitting.kafka:
            arguments.json.write_text(json.dumps(vars(sitting), indent=2, default=str) + "\n")
            print(comparison.markdown(sitting))
            arguments.chart.write_text(chart.svg(sitting))


if __name__ == "__main__":
    kafka.run_script(main)
