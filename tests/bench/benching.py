"""Runs the real `millrace bench` and `millrace tune`."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MILLRACE = Path(os.environ.get("MILLRACE", ROOT / "build/millrace")).resolve()
PATIENCE_S = 120
BRIEF = ("--duration", "200ms", "--warmup", "50ms")
ENDLESS = ("--rate", "100", "--batch-size", "1", "--duration", "10m", "--warmup", "0")


def bench(*flags):
    return millrace("bench", *flags)


def millrace(*arguments):
    command = [MILLRACE, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False)


def results(*flags):
    finished = bench(*BRIEF, "--json", "-", *flags)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def total(flow):
    return flow["warmup_records"] + flow["records"]


def children_of(process):
    listing = subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True, check=False)
    return [int(pid) for pid in listing.stdout.split()]


def is_running(pid):
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


class Broker:
    def __init__(self, process, address, directory):
        self.process = process
        self.address = address
        self.directory = directory

    def kcat(self, *flags):
        command = ["kcat", "-b", self.address, *flags]
        return subprocess.check_output(command, text=True, timeout=PATIENCE_S)

    def topics(self):
        return [topic["topic"] for topic in json.loads(self.kcat("-L", "-J"))["topics"]]

    def end_offsets(self, topic, partitions):
        flags = [f"-t{topic}:{partition}:-1" for partition in range(partitions)]
        return [int(offset) for offset in re.findall(r"offset (\d+)", self.kcat("-Q", *flags))]

    def is_under_load(self):
        """The first record of a partition is the benchmark's probe."""
        return any(self.end_offsets(topic, 1)[0] > 1 for topic in self.topics())
