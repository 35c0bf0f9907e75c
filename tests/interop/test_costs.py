"""What a request costs in allocations, system calls and reads from the drive."""

import json
import os
import re
import socket
import time
from pathlib import Path

import pytest
import rdkafka
import rude_clients as rude
from bare_kafka import Api, BareConnection, array, pack, request, string
from node import wait_until
from nodes import lone_node

pytestmark = [pytest.mark.one_node("it counts what one process does"), pytest.mark.slow]

FEW, MANY = 300, 1300
FIFTY_RECORDS = b"".join(rude.record_head(index, 0) + b"\0" for index in range(50))
SETTINGS = ("--shards=1", "--set=num.partitions=1", "--set=journal.bytes=32MiB")


def serve(program, directory, frame, count):
    """Returns jemalloc's count of allocations, and strace's of system calls."""
    directory.mkdir()
    calls = directory / "calls"
    tracer = ("strace", "--daemonize", "--follow-forks", "--summary-only", f"--output={calls}")
    statistics = {"MALLOC_CONF": "stats_print:true,stats_print_opts:Jgblxeh"}
    with lone_node(program, directory, tracer) as node:
        node.start(*SETTINGS, env=os.environ | statistics)
        with rude.Client(node.address, None) as client:
            client.call(Api.METADATA, 1, array(string(rude.TOPIC)))
            assert client.error_of(rude.produce(rude.plain_batch(100))) == 0
            for _ in range(count):
                client.exchange(frame)
        assert node.counters()["requests"] == count + 2
    report = json.loads(node.log()[node.log().index('{"jemalloc"') :])
    arenas = report["jemalloc"]["stats.arenas"]["merged"]
    total = wait_until(
        lambda: re.search(r"^(?:\s*\S+){3}\s+(\d+).*total$", calls.read_text(), re.M), node.log
    )
    return arenas["small"]["nrequests"] + arenas["large"]["nrequests"], int(total[1])


@pytest.mark.parametrize(
    ("frame", "calls_max"),
    [(rude.produce(rude.batch(50, FIFTY_RECORDS)), 3.5), (rude.fetch(0, 1 << 20), 2.5)],
    ids=["produce", "fetch"],
)
def test_a_request_costs_no_more_than_it_did(program, directory, frame, calls_max):
    """By the difference between a short run and a long one, so that start and stop cancel out."""
    few, many = (serve(program, directory / str(count), frame, count) for count in (FEW, MANY))
    allocations, calls = (
        (more - less) / (MANY - FEW) for less, more in zip(few, many, strict=True)
    )
    assert allocations < 0.2, "only tails and indexes may allocate, as they grow"
    assert 1 <= calls < calls_max, "one each to receive, to write and to send"


def test_a_consumer_of_many_partitions_is_read_ahead_of_by_only_a_little(node):
    def mib_read():
        counts = Path(f"/proc/{node.process.pid}/io").read_text()
        return int(re.search(r"^read_bytes: (\d+)", counts, re.M)[1]) >> 20

    node.start(
        "--shards=1",
        "--set=read.ahead.bytes=12MiB",
        "--set=tail.cache.bytes=0",
        "--set=journal.bypass.bytes=0",
    )
    rdkafka.Admin(node).create("t", 48)
    producer = rdkafka.producer(node)
    for partition in [*range(48)] * 2:
        producer.produce("t", bytes(900_000), partition=partition)
    assert producer.flush(60) == 0

    before = mib_read()
    partitions = array(*(pack("iqi", number, 0, 1 << 20) for number in range(48)))
    body = pack("iiiib", -1, 0, 0, 50 << 20, 0) + array(string("t") + partitions)
    with BareConnection(node.address, 60) as consumer:
        consumer.socket.sendall(request(Api.FETCH, 4, body))
        consumer.socket.recv(1, socket.MSG_PEEK)
        wait_until(lambda: mib_read() - before >= 12, node.log)
        time.sleep(0.5)
        assert mib_read() - before < 30, "the socket's buffers, and 12 MiB beyond them"
        assert len(consumer.receive()) > 48 * 900_000
