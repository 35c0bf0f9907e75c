#!/usr/bin/env python3
"""Times a broker's start after kill -9 under full load, on a large data directory.

The page cache is left as it is. The load before each kill goes to a new topic, as large in
partitions as the first, which is deleted after the restart.
"""

import argparse
import random
import statistics
import time

import served
from confluent_kafka.admin import AdminClient
from served import Broker

ENDLESS = ("--duration", "1d", "--warmup", "0", "--keep-topic", "--max-data", "1TiB")
# Large batches go straight to their segments, and small ones through the journal.
LOADS = {
    "direct": ("--scenario", "bulk"),
    "journal": ("--scenario", "wide"),
}


def partition_directories(broker: Broker) -> set[str]:
    return {path.name for path in broker.data_dir.iterdir() if path.is_dir()}


def delete_all_but(broker: Broker, kept: set[str]) -> None:
    topics = {name.rpartition("-")[0] for name in partition_directories(broker) - kept}
    admin = AdminClient({"bootstrap.servers": broker.address()})
    for deletion in admin.delete_topics(list(topics), request_timeout=600).values():
        deletion.result()
    while partition_directories(broker) != kept:
        time.sleep(0.1)


def crash_and_restart(broker: Broker, flags: list[str], appended_bytes: float) -> float:
    with broker.load(*flags, *ENDLESS) as generator:
        broker.wait_for("appended_bytes", appended_bytes, generator)
        broker.kill()
    partitions = len(partition_directories(broker))
    seconds = broker.start()
    stored = sum(path.stat().st_size for path in broker.data_dir.glob("*/*.log"))
    print(f"{stored / 1e9:6.2f} GB of segments, {partitions} partitions: ready in {seconds:.3f} s")
    return seconds


def measure(broker: Broker, arguments: argparse.Namespace) -> None:
    width = ["--partitions", str(arguments.partitions)]
    broker.start()
    print("killed at the end of the fill")
    crash_and_restart(broker, [*LOADS["direct"], *width], arguments.gigabytes * 1e9)
    kept = partition_directories(broker)

    moments = random.Random(0)
    for route, flags in LOADS.items():
        print(f"killed under load on the {route} route")
        times = []
        for _ in range(arguments.runs):
            appended_bytes = moments.uniform(0.25, 1) * arguments.load_gigabytes * 1e9
            times.append(crash_and_restart(broker, [*flags, *width], appended_bytes))
            delete_all_but(broker, kept)
        print(f"median {statistics.median(times):.3f} s, worst {max(times):.3f} s")


if __name__ == "__main__":
    parser = served.make_parser(__doc__)
    add = parser.add_argument
    add("--gigabytes", type=float, default=20, help="what the directory is filled with")
    add("--partitions", type=served.positive, default=1000, help="of each topic")
    add(
        "--load-gigabytes", type=float, default=2, help="the most that a run writes before its kill"
    )
    served.main(parser, measure)
