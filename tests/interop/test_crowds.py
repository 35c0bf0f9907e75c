"""Clients that hold what others need: TLS handshakes, pipes, and connections."""

import contextlib
import re
import resource
import socket
import time

import pytest
import rdkafka
from bare_kafka import Api, array, string
from by_hand import Wire, tls_context
from certificates import Authority
from clients import assert_reads_back, produce_with_kcat
from node import wait_until
from rude_clients import fetch
from secured import await_log, listening, start, tls_settings

pytestmark = pytest.mark.one_node("it crowds one process")


@pytest.fixture
def crowd():
    with contextlib.ExitStack() as stack:

        def join(node):
            host, port = node.address.split(":")
            return stack.enter_context(socket.create_connection((host, port), 60))

        yield join


def limit_open_files(count):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))


def test_stalled_tls_handshakes_give_way_to_a_newcomer(node, directory, crowd):
    authority = Authority(directory / "authority")
    settings = tls_settings(authority, authority.issue("node"))
    start(
        node,
        listening("SSL"),
        settings | {"memory": "32MiB", "connections.handshake.timeout.ms": "1h"},
    )
    for _ in range(100):  # Each begins a hello of 128 KiB. A shard has room for 10.
        crowd(node).sendall(b"\x16\3\1\0\4\1\2\0\0")
    with Wire(node, "SSL", tls_context(authority)) as wire:
        assert wire.brokers()
    await_log(node, "stalled while others waited")


@pytest.mark.slow
def test_tls_sessions_are_held_to_their_share_of_the_memory(node, directory):
    authority = Authority(directory / "authority")
    settings = tls_settings(authority, authority.issue("node")) | {"memory": "32MiB"}
    start(node, listening("SSL"), settings)
    context, room_on_a_shard = tls_context(authority), (16 << 20) * 2 // 3 // (24 << 10)

    def is_admitted():
        with contextlib.suppress(OSError), Wire(node, "SSL", context) as wire:
            return wire.brokers()

    with contextlib.ExitStack() as stack:
        wires = [
            stack.enter_context(Wire(node, "SSL", context)) for _ in range(2 * room_on_a_shard)
        ]
        assert not is_admitted()
        await_log(node, f"memory for only {room_on_a_shard} TLS connections; raise --memory")
        for wire in wires:  # After a large request they must not wait with large blocks.
            wire.call(Api.METADATA, 4, array(string("t" * 5000)) + b"\0")
        time.sleep(0.5)  # The gauge is set four times a second.
        used = re.findall(r"^millrace_shard_buffer_bytes\S+ (\d+)$", node.metrics(), re.M)
        assert [14 << 20 < int(each) < 16 << 20 for each in used] == [True, True], used
    wait_until(is_admitted, node.log)


def test_readers_who_hold_every_pipe_leave_others_served_by_copies(node, lines, crowd):
    node.start("--shards=1", "--set=tail.cache.bytes=0", preexec_fn=limit_open_files(256))
    producer = rdkafka.producer(node)
    for _ in range(20):
        producer.produce("rude", bytes(900_000), partition=0)
    assert producer.flush(60) == 0
    for _ in range(9):  # There are 8 pipes.
        crowd(node).sendall(fetch(0, 50 << 20))
    wait_until(lambda: node.counters()["read_copy_bytes"] > 500_000, node.log)
    produce_with_kcat(node, lines)
    assert_reads_back(node, lines)


@pytest.mark.slow
def test_the_defaults_admit_ten_thousand_connections_from_one_address(node, crowd):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most < 18_000:
        pytest.skip("that needs a hard limit of 18,000 open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    node.start(preexec_fn=limit_open_files(18_000))
    for _ in range(10_000):
        crowd(node)
    with Wire(node, "PLAINTEXT") as wire:
        assert wire.brokers()
    assert "Refused" not in node.log()
