"""Real text goes in through stock clients, and comes back byte for byte."""

import pytest
from clients import (
    CODECS,
    TOPIC,
    assert_reads_back,
    produce_with_java,
    produce_with_kcat,
    stored_bytes_by_codec,
)


def assert_survives(node, lines, codec):
    assert_reads_back(node, lines)

    node.kill()
    node.start()
    assert_reads_back(node, lines)

    node.stop()
    stored = stored_bytes_by_codec(node, TOPIC)
    # librdkafka leaves a batch as it is if compressing would not shrink it.
    assert set(stored) <= {codec, "none"}
    assert stored[codec] > 0.9 * stored.total()

    node.start("--shards", "1")
    assert_reads_back(node, lines)
    assert node.counters()["read_splice_bytes"] > 0.5 * stored.total(), node.counters()


@pytest.mark.parametrize("guarantee", ["acks=0", "acks=1", "acks=all", "enable.idempotence=true"])
@pytest.mark.parametrize("codec", CODECS)
def test_kcat(node, lines, codec, guarantee):
    node.start()
    produce_with_kcat(node, lines, codec, guarantee)
    assert_survives(node, lines, codec)


@pytest.mark.java
@pytest.mark.parametrize("codec", CODECS)
def test_java_console_producer(node, lines, classpath, codec):
    node.start()
    produce_with_java(node, lines, codec, classpath)
    assert_survives(node, lines, codec)


@pytest.mark.parametrize(
    "setting",
    [
        "io.mode=buffered",
        "durability=write",
        "journal.bypass.bytes=0",
        "journal.bytes=1MiB",
        "log.segment.bytes=32KiB",
        "memory=16MiB",
    ],
)
def test_a_kill_straight_after_the_writes_loses_nothing_even_with_fewer_shards(
    node, lines, setting
):
    node.start("--set", setting)
    produce_with_kcat(node, lines)
    node.kill()
    node.start("--set", setting, "--shards", "1")
    assert_reads_back(node, lines)


@pytest.mark.parametrize("setting", ["io.depth=1", "io.poll=sqpoll", "read.path=copy"])
def test_other_ways_to_do_io_give_back_the_same_bytes(node, lines, setting):
    node.start("--set", setting)
    produce_with_kcat(node, lines)
    assert_reads_back(node, lines)
    counters = node.counters()
    assert counters["written_bytes"] > counters["appended_bytes"]
    assert counters["flushes"] > 0

    node.kill()
    node.start("--set", setting)
    assert_reads_back(node, lines)
    node.stop()

    node.start("--set", setting)
    assert_reads_back(node, lines)
    counters = node.counters()
    if setting == "read.path=copy":
        assert counters["read_splice_bytes"] == 0 < counters["read_copy_bytes"]
    else:
        assert counters["read_splice_bytes"] > counters["read_copy_bytes"]
