#!/usr/bin/env python3
"""Holds the figures of `millrace bench` against those of other tools, and against a known stall."""

import argparse
import json
import random
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import disk
import kafka
from comparison import Run, with_spread

RECORD_BYTES = 1024
# So many of those records fit in the Java client's default batch.
BATCH_RECORDS = 15
BROKER_CPU, CLIENT_CPU = "0", "1"
STALL_S = 1


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.scratch = scratch
        self.command = [str(arguments.millrace), "bench", "--json=-", "--no-read-back"]
        self.command += [f"--cpus={BROKER_CPU}", f"--generator-cpus={CLIENT_CPU}"]

    def run(self, *flags: str) -> Run:
        return dict(json.loads(kafka.run([*self.command, *flags])))


def perf_test_records_per_s(node: kafka.Node, payloads: Path, records: int) -> float:
    """Leaves out the tool's first window, in which its JVM warms up."""
    command = ["taskset", "--cpu-list", CLIENT_CPU, "java", "-cp", kafka.classpath()]
    command += ["org.apache.kafka.tools.ProducerPerformance", "--topic=agreement"]
    command += [f"--num-records={records}", f"--payload-file={payloads}", "--throughput=-1"]
    command += ["--command-property", f"bootstrap.servers={node.address}", "acks=all"]
    command += [
        "enable.idempotence=false",
        "batch.size=16384",
        "max.in.flight.requests.per.connection=5",
    ]
    windows = re.findall(r"([\d.]+) records/sec", kafka.run(command))[1:-1]
    return statistics.mean(map(float, windows))


def against_perf_test(bench: Bench, runs: int) -> tuple[list[float], list[float]]:
    """Kafka's CPU is the limit, which drifts less than a disk: it compresses every batch, and gzip
    is slow on text of four letters. Both clients are then all but idle, and disturb it alike."""
    payloads = bench.scratch / "payloads"
    lines = ("".join(random.choices("acgt", k=RECORD_BYTES)) for _ in range(1000))
    payloads.write_text("\n".join(lines))
    ours: list[float] = []
    theirs: list[float] = []
    settings = {"compression.type": "gzip", "compression.gzip.level": "9"}
    with kafka.running(bench.scratch / "kafka", cpus=BROKER_CPU, settings=settings) as node:
        flags = [f"--brokers={node.address}", "--partitions=1", "--producers=1", "--warmup=2s"]
        flags += [f"--batch-size={BATCH_RECORDS * RECORD_BYTES}", f"--payload-file={payloads}"]
        rate = bench.run(*flags, "--duration=20s")["produce"]["records_per_s"]
        for _ in range(runs):
            theirs.append(perf_test_records_per_s(node, payloads, int(rate * 18)))
            ours.append(bench.run(*flags, "--duration=10s")["produce"]["records_per_s"])
    return ours, theirs


def against_fio(bench: Bench, runs: int) -> tuple[list[float], list[float]]:
    ours: list[float] = []
    theirs: list[float] = []
    flags = [f"--data-dir={bench.scratch}", "--rate=100", "--warmup=0", "--duration=2s"]
    for _ in range(runs):
        disk.settle()
        ours.append(bench.run(*flags)["device"]["mb_per_s"])
        theirs.append(disk.mb_per_s(bench.scratch, f"{2 * ours[-1]:.0f}m", BROKER_CPU))
    return ours, theirs


def p99_us(bench: Bench, stall_s: float) -> int:
    flags = ["--scenario=latency", "--duration=10s", f"--data-dir={bench.scratch}", "--no-probe"]
    with subprocess.Popen([*bench.command, *flags], stdout=subprocess.PIPE) as generator:
        time.sleep(5)
        broker = kafka.run(["pgrep", "--parent", str(generator.pid)]).strip()
        kafka.run(["kill", "-STOP", broker])
        time.sleep(stall_s)
        kafka.run(["kill", "-CONT", broker])
        return int(json.loads(generator.communicate()[0])["produce"]["latency_us"]["p99"])


def print_row(figure: str, tool: str, ours: list[float], theirs: list[float]) -> None:
    ratio = statistics.median(ours) / statistics.median(theirs)
    print(f"| {figure} | {with_spread(ours)} | {tool} | {with_spread(theirs)} | {ratio:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--millrace", type=Path, default=kafka.ROOT / "build/millrace", help="an optimised build")
    add("--data-dir", type=Path, default=".", help="a directory on the disk to measure")
    add("--runs", type=int, default=3, help="of each tool in turn, and thrice as many on the drive")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="millrace-bench-", dir=arguments.data_dir) as path:
        bench = Bench(arguments, Path(path))
        print("| Figure | `millrace bench` | Tool | Its figure | Ratio |\n|---|---|---|---|---|")
        print_row("The drive's MB/s", "fio", *against_fio(bench, 3 * arguments.runs))
        rates = against_perf_test(bench, arguments.runs)
        print_row("Kafka's records/s", "`kafka-producer-perf-test`", *rates)
        print(f"\np99 of `latency`: {p99_us(bench, 0):,} µs")
        print(f"With the broker stopped for {STALL_S} s of 10: {p99_us(bench, STALL_S):,} µs")


if __name__ == "__main__":
    kafka.run_script(main)
