"""A cluster under mixed load, with a node killed again and again. One node is spared, so that a
leak has the whole run to show.

MILLRACE_SOAK_SECONDS sets the length. With pytest's -s it prints a row for each round.
"""

import itertools
import json
import os
import re
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import pytest
import witnesses
from disks import output_of
from group_witnesses import FLAGS, TOPIC, Members, working_group
from probes import segments_of
from rig import SMALL_BYTES

SECONDS = float(os.environ.get("MILLRACE_SOAK_SECONDS", "60"))
ROUNDS = max(3, round(SECONDS / 150))
PROBE_S = min(20, SECONDS / ROUNDS / 5)
KEYS = 500
GROUP_PARTITIONS = 6
# What a node stores and caches is bounded, so that whatever still grows is a leak.
SETTINGS = {
    "log.segment.bytes": "256KiB",
    "log.retention.ms": int(1000 * min(60, SECONDS / 4)),
    "log.roll.ms": 5000,
    "log.retention.check.interval.ms": 1000,
    "log.cleaner.backoff.ms": 1000,
    "offsets.topic.segment.bytes": "256KiB",
    "tail.cache.bytes": "4MiB",
    "auto.leader.rebalance.enable": "true",
    "leader.imbalance.check.interval.seconds": 5,
}


class Sample(NamedTuple):
    resident_mib: float
    descriptors: int
    p99_us: int


def take_sample(program, node):
    """The latency is that of a client of its own, which this process's pauses do not touch."""
    process = Path(f"/proc/{node.process.pid}")
    resident_kib = int(re.search(r"VmRSS:\s+(\d+)", (process / "status").read_text())[1])
    descriptors = len(list((process / "fd").iterdir()))
    flags = ["--scenario=replicated-latency", f"--duration={PROBE_S}s", "--json=-"]
    run = json.loads(output_of(program, "bench", f"--brokers={node.address}", *flags))
    return Sample(round(resident_kib / 1024, 1), descriptors, run["produce"]["latency_us"]["p99"])


def rewriting(rig, writer, partitions):
    def step():
        for _ in range(5 if writer.unanswered() < 2000 else 0):
            key = writer.sent % KEYS
            writer.send(partitions[key % len(partitions)], SMALL_BYTES, b"%d" % key)

    rig.history.compacted |= set(partitions)
    rig.writers.append(writer)
    return step


def end_retention(rig):
    """Notes what it has taken, at each replica's own pace. The load's reader has seen all of that,
    so the history still holds each acknowledgement against the record at its offset.
    """
    for topic in ("main", TOPIC):
        rig.admin().alter(topic, {"retention.ms": -1})
    time.sleep(3)  # For a pass that is under way.
    for partition, start in rig.admin().starts(rig.partitions).items():
        first_stored = (int(segments_of(node, partition)[0].stem) for node in rig.nodes)
        gone_below = rig.history.expendable_below[partition] = max(start, *first_stored)
        stream = rig.history.streams["reader"]
        assert sum(seen.partition == partition for seen in stream) >= gone_below


@pytest.mark.long
def test_a_long_run_with_kills_loses_nothing_and_leaks_nothing(rig, program, directory):
    for node in rig.nodes:
        node.flags += FLAGS
    leader, spared, controller = rig.start(SETTINGS)
    keyed = rig.create("keyed", [[1, 2, 3], [2, 3, 1], [3, 1, 2]], {"cleanup.policy": "compact"})
    members = Members(spared, directory, 3)
    victims = itertools.cycle((leader, controller))
    samples = []
    with (
        rig.load(),
        witnesses.repeating([rewriting(rig, rig.writer(), keyed)], pause_s=0.05),
        working_group(spared, members, GROUP_PARTITIONS) as group,
    ):
        began = time.monotonic()
        for number in range(1, ROUNDS + 1):
            victim = next(victims)
            rig.kill(victim)
            members.kill([rig.random.choice(members.running)])
            members.fill_up()
            rig.await_expelled(victim)
            rig.await_progress()
            rig.restart(victim)
            rig.await_whole()
            time.sleep(max(0, began + SECONDS * number / ROUNDS - PROBE_S - time.monotonic()))
            samples.append(take_sample(program, spared))
            print(f"after {time.monotonic() - began:.0f} s: {samples[-1]}")

    counters = spared.counters()
    end_retention(rig)
    assert group.faults()[:10] == []
    rig.assert_sound(elections=ROUNDS)
    assert counters["deleted_segments"] > 0
    assert all(rig.history.expendable_below.values())
    kept = sum(seen.partition in keyed for seen in rig.history.final)
    assert kept < sum(send.partition in keyed for send in rig.history.sends.values()) / 2

    third = ROUNDS // 3
    for figure in ("resident_mib", "descriptors"):
        values = [getattr(sample, figure) for sample in samples]
        assert median(values[-third:]) <= 1.15 * median(values[third:-third]) + 5, (figure, values)
