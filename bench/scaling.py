#!/usr/bin/env python3
"""Shows how a record's cost grows with partitions, connections, shards and stored bytes."""

import argparse
import os
import resource
import shutil
import statistics
import time
from collections.abc import Iterator

import served
from cluster import BenchError
from served import Broker

AXES = ("partitions", "connections", "shards", "stored")
COLUMNS = (
    "Records/s",
    "CPU µs a record",
    "Messages between shards a request",
    "Peak MiB",
)
# The size of the buffers and of the journal is for each shard.
SMALL_SHARD_MIB = 32


class Survey:
    def __init__(self, broker: Broker, arguments: argparse.Namespace) -> None:
        self.broker = broker
        self.arguments = arguments

    def start_afresh(self, *settings: str) -> None:
        self.broker.kill()
        shutil.rmtree(self.broker.directory / "data", ignore_errors=True)
        os.sync()
        self.broker.start(*settings)
        written = None
        while written != (written := self.broker.counter("written_bytes")):  # The journal's zeros.
            time.sleep(0.3)

    def one_run(self, flags: tuple[str, ...]) -> list[float]:
        def counts() -> list[int]:
            return [self.broker.counter(name) for name in ("cross_shard_messages", "requests")]

        before = counts()
        timing = ["--warmup=1s", f"--duration={self.arguments.duration}s"]
        with self.broker.load(
            *flags, *timing, f"--server-pid={self.broker.pid}", reads_back=True
        ) as generator:
            run = served.result_of(generator)
        if not run["read_back"]["intact"] or run["produce"]["errors"]:
            raise BenchError(f"records were refused or spoilt: {run['warnings']}")
        messages, requests = (now - then for then, now in zip(before, counts(), strict=True))
        cpu_us = run["server_cpu_s_per_gb"] * run["workload"]["record_bytes"] / 1000
        return [run["produce"]["records_per_s"], cpu_us, messages / requests]

    def row(self, name: str, *flags: str) -> str:
        runs = [self.one_run(flags) for _ in range(self.arguments.runs)]
        rate, cpu_us, messages = map(statistics.median, zip(*runs, strict=True))
        memory = self.broker.peak_mib()
        return f"| {name} | {rate:,.0f} | {cpu_us:.2f} | {messages:.1f} | {memory:,} |"

    def partitions(self) -> Iterator[str]:
        for count in (10, 100, 1000, 10_000):
            self.start_afresh()
            flags = ("--scenario=keyed", "--producers=16", f"--partitions={count}")
            yield self.row(f"Partitions: {count:,}", *flags)

    def connections(self) -> Iterator[str]:
        for count in (1, 10, 100, 1000):
            self.start_afresh()
            yield self.row(f"Connections: {count:,}", "--scenario=small", f"--producers={count}")

    def shards(self) -> Iterator[str]:
        """Beyond the first they may share the generator's CPUs."""
        cpus = f"cpus={self.arguments.broker_cpus},{self.arguments.generator_cpus}"
        for count in (1, 2, 4, 16, 64):
            small = [f"memory={count * SMALL_SHARD_MIB}MiB", f"journal.bytes={SMALL_SHARD_MIB}MiB"]
            self.start_afresh(
                f"shards={count}", *([cpus] if count > 1 else []), *(small if count > 2 else [])
            )
            yield self.row(f"Shards: {count}", "--scenario=keyed")

    def stored(self) -> Iterator[str]:
        self.start_afresh()
        endless = ("--scenario=bulk", "--duration=1d", "--keep-topic", "--max-data=1TiB")
        stored = 0
        for gigabytes in (1, 10, 30):
            goal = self.broker.counter("appended_bytes") + (gigabytes - stored) * 1e9
            with self.broker.load(*endless) as generator:
                self.broker.wait_for("appended_bytes", goal, generator)
            stored = gigabytes
            yield self.row(f"Stored: {gigabytes} GB", "--scenario=keyed")


def measure(broker: Broker, arguments: argparse.Namespace) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    survey = Survey(broker, arguments)
    print(f"| | {' | '.join(COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 1)}")
    for axis in arguments.axis or AXES:
        for row in getattr(survey, axis)():
            print(row, flush=True)


if __name__ == "__main__":
    parser = served.make_parser(__doc__)
    parser.add_argument(
        "--axis", choices=AXES, action="append", help="repeatable; all if not given"
    )
    parser.add_argument("--duration", type=float, default=3, help="seconds of each run")
    parser.set_defaults(runs=3)
    served.main(parser, measure)
