"""A reply that was spliced into a socket still lies in the page cache until its reader takes it."""

import contextlib
import socket

import pytest
import rdkafka
from bare_kafka import Api, one_partition, pack, request
from disks import MIB, MKFS, Image
from history import History
from node import wait_until
from witnesses import IDEMPOTENT, Writer

RECORD_BYTES = 40_000
RECORDS = 250
FLAGS = ("--set", "tail.cache.bytes=0", "--set", "log.segment.bytes=9MB")


def send_fetch(node, topic, offset):
    """Asks for one batch, with Fetch version 4, on a connection of its own."""
    connection = socket.create_connection(("127.0.0.1", node.port), timeout=60)
    connection.sendall(
        request(
            Api.FETCH,
            4,
            pack("iiiib", -1, 0, 0, MIB, 0) + one_partition(topic, 0) + pack("qi", offset, 1),
        )
    )
    return connection


def batch_from(connection):
    with connection.makefile("rb") as stream:
        reply = stream.read(int.from_bytes(stream.read(4), "big"))
    assert len(reply) > RECORD_BYTES
    return reply[-RECORD_BYTES:]


@pytest.mark.usefixtures("may_mount")
@pytest.mark.parametrize("io_mode", ["direct", "buffered"])
@pytest.mark.parametrize("kind", MKFS)
def test_unread_replies_outlast_their_segment(node, stack, directory, kind, io_mode):
    image = stack.enter_context(Image(directory / "img", directory / kind, kind, 320 * MIB))
    node.data_dir = image.path / "data"
    node.start(*FLAGS, "--set", f"io.mode={io_mode}")
    admin = rdkafka.Admin(node)
    partitions = admin.create("t")
    writer = Writer(node, History(), "writer", IDEMPOTENT | {"batch.num.messages": 1})
    assert writer.write(partitions * RECORDS, RECORD_BYTES) == set()

    with contextlib.ExitStack() as connections:
        offsets = range(200)
        expected = [
            batch_from(connections.enter_context(send_fetch(node, "t", offset)))
            for offset in offsets
        ]
        unread = [connections.enter_context(send_fetch(node, "t", offset)) for offset in offsets]
        spliced = 2 * len(offsets) * RECORD_BYTES
        wait_until(lambda: node.counters()["read_splice_bytes"] >= spliced, node.log)

        admin.delete_records(partitions[0], RECORDS)
        wait_until(lambda: node.counters()["deleted_segments"] > 0, node.log)
        assert writer.write(partitions * RECORDS, RECORD_BYTES) == set()
        changed = [offset for offset in offsets if batch_from(unread[offset]) != expected[offset]]
        assert changed == []
