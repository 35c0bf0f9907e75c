"""Real text goes in through stock clients, and comes back byte for byte."""

import re
import struct
from collections import Counter

import pytest
from clients import (
    PARTITIONS,
    TOPIC,
    assert_reads_back,
    java,
    produce_with_java,
    produce_with_kcat,
)

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]


def segments(node):
    return sorted(node.data_dir.glob(f"{TOPIC}-*/*.log"))


def stored_bytes_by_codec(node):
    totals = Counter()
    for segment in segments(node):
        content, position = segment.read_bytes(), 0
        while position < len(content):
            length, attributes = struct.unpack_from(">8xI9xH", content, position)
            totals[CODECS[attributes & 7]] += 12 + length
            position += 12 + length
        assert position == len(content), segment
    return totals


def assert_survives(node, lines, codec):
    assert_reads_back(node, lines)

    node.kill()
    node.start()
    assert_reads_back(node, lines)

    node.stop()
    stored = stored_bytes_by_codec(node)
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


@pytest.mark.java
def test_kafkas_dump_tool_reads_the_files(node, lines, classpath):
    node.start("--set", "log.segment.bytes=32KiB")
    produce_with_kcat(node, lines, "lz4", "enable.idempotence=true")
    node.stop()

    def dump(suffix):
        # One argument may hold 128 KiB, so the names go in a file.
        names = ",".join(str(segment.with_suffix(suffix)) for segment in segments(node))
        arguments = node.log_path.with_name("arguments")
        arguments.write_text(f"org.apache.kafka.tools.DumpLogSegments --files {names}")
        result = java(classpath, f"@{arguments}")
        # The tool reports damage without failing.
        assert [row for row in result.stderr.splitlines() if not row.startswith(b"SLF4J")] == []
        assert b"Found" not in result.stdout
        return result.stdout.decode()

    batches = re.findall(r" count: (\d+) .* isvalid: true", dump(".log"))
    assert sum(map(int, batches)) == len(lines)
    assert dump(".index").count("Dumping") >= PARTITIONS
    assert dump(".timeindex").count("timestamp: ") >= PARTITIONS
