#!/usr/bin/env python3
"""Measures the library beside fio, RocksDB and Redis in one sitting, and prints a table."""

import argparse
import contextlib
import csv
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import disk
import kafka
from comparison import number, with_spread
from kafka import PeerError

Measure = Callable[[Path], float]  # Given an empty directory.
START_TIMEOUT_S = 30


class Contest(NamedTuple):
    figure: str
    peer: str
    target: float
    ours: Measure
    theirs: Measure


@contextlib.contextmanager
def listening(command: list[str], port: int, directory: Path) -> Iterator[None]:
    log = directory / "server.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + START_TIMEOUT_S
            while not re.search("ready on|Ready to accept", log.read_text()):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise PeerError(f"no server started on {port}:\n{log.read_text()}")
                time.sleep(0.05)
            yield
        finally:
            server.kill()


class Contests:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments

    def bulk(self, directory: Path) -> float:
        command = [str(self.arguments.build / "millrace"), "bench", "--engine", "--json", "-"]
        command += ["--scenario", "bulk", "--duration", f"{self.arguments.duration:f}s"]
        command += ["--cpus", self.arguments.engine_cpus, "--data-dir", str(directory)]
        command += ["--no-probe", "--no-read-back"]
        return float(json.loads(kafka.run(command))["produce"]["mb_per_s"])

    def fio(self, directory: Path) -> float:
        return disk.mb_per_s(directory, self.arguments.fio_size, self.arguments.engine_cpus)

    def callers(self, store: str, threads: int, directory: Path) -> float:
        program = str(self.arguments.build / "bench/peers/callers")
        seconds = str(self.arguments.duration)
        return float(kafka.run([program, store, str(directory), str(threads), seconds]))

    def xadd(self, server: str, pipeline: int, directory: Path) -> float:
        port = kafka.free_port()
        if server == "redis":
            command = [kafka.require("redis-server", "redis-server"), "--bind", "127.0.0.1"]
            command += ["--port", str(port), "--dir", str(directory), "--save", ""]
            command += ["--appendonly", "yes", "--appendfsync", "always"]
            command += ["--auto-aof-rewrite-percentage", "0"]
        else:
            command = [str(self.arguments.build / "examples/redis_streams")]
            command += [str(directory / "data"), str(port), "shards=1"]
        command = ["taskset", "--cpu-list", self.arguments.engine_cpus, *command]
        load = ["taskset", "--cpu-list", self.arguments.generator_cpus]
        load += [kafka.require("redis-benchmark", "redis-tools"), "-p", str(port), "--csv"]
        load += ["-c", "50", "-P", str(pipeline)]
        entry = ["XADD", "stream", "*", "field", "x" * 100]
        requests = self.arguments.requests * (1 if pipeline == 1 else 8)
        with listening(command, port, directory):
            kafka.run([*load, "-n", str(requests // 3), *entry])
            table = kafka.run([*load, "-n", str(requests), *entry])
        return float(next(csv.DictReader(table.splitlines()))["rps"])

    def all(self) -> Iterator[Contest]:
        yield Contest("256 KiB batches, MB/s", "fio", 0.9, self.bulk, self.fio)
        for threads in self.arguments.callers:
            ours, theirs = (partial(self.callers, s, threads) for s in ("millrace", "rocksdb"))
            yield Contest(f"100 B from {threads} threads, records/s", "RocksDB", 3, ours, theirs)
        for pipeline in (1, 16):
            ours, theirs = (partial(self.xadd, s, pipeline) for s in ("millrace", "redis"))
            yield Contest(f"`XADD`s/s, {pipeline} in flight on each", "Redis", 1, ours, theirs)


def measured(measure: Measure, parent: Path) -> float:
    os.sync()
    with tempfile.TemporaryDirectory(prefix="millrace-bench-", dir=parent) as path:
        return measure(Path(path).resolve())


def row(contest: Contest, arguments: argparse.Namespace) -> str:
    """The two take turns, so that a machine whose speed drifts treats them alike."""
    ours, theirs = [], []
    for _ in range(arguments.runs):
        theirs.append(measured(contest.theirs, arguments.data_dir))
        ours.append(measured(contest.ours, arguments.data_dir))
    ratio = median(ours) / median(theirs)
    verdict = f"{contest.target:g}: {'met' if ratio >= contest.target else 'missed'}"
    cells = [contest.figure, with_spread(ours), contest.peer, with_spread(theirs), number(ratio)]
    return f"| {' | '.join(cells)} | {verdict} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--build", type=Path, default=kafka.ROOT / "build-release", help="of `scripts/test unit`")
    add("--data-dir", type=Path, default=".", help="a directory on the disk to measure")
    add("--peer", choices=("fio", "RocksDB", "Redis"), action="append", help="all if not given")
    add("--runs", type=int, default=3, help="of each measurement")
    add("--duration", type=float, default=4, help="seconds of each run, but for Redis's")
    add("--requests", type=int, default=300_000, help="of redis-benchmark; 8 times when pipelined")
    add("--callers", type=int, nargs="+", default=[64, 512], help="numbers of threads")
    add("--fio-size", default="8G", help="what each measurement of the disk writes")
    add("--engine-cpus", default="0", help="for fio, the large batches' shards and the servers")
    add("--generator-cpus", default="1", help="for redis-benchmark")
    arguments = parser.parse_args()
    if min(arguments.runs, arguments.duration, arguments.requests, *arguments.callers) <= 0:
        parser.error("--runs, --duration, --requests and --callers must be above 0")
    if not (arguments.build / "bench/peers/callers").is_file():
        parser.error(
            f"{arguments.build} lacks the programs: run scripts/test unit, or give --build"
        )
    arguments.build = arguments.build.resolve()

    print("| Figure | Millrace | Peer | Its figure | Ratio | Target |\n|---|---|---|---|---|---|")
    for contest in Contests(arguments).all():
        if not arguments.peer or contest.peer in arguments.peer:
            print(row(contest, arguments), flush=True)


if __name__ == "__main__":
    kafka.run_script(main)
