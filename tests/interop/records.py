"""Whole records, with all that a consumer can see of them."""

import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import rdkafka
from clients import java
from confluent_kafka import TIMESTAMP_CREATE_TIME, TIMESTAMP_LOG_APPEND_TIME
from node import TIMEOUT_S

TIMESTAMP_TYPES = {TIMESTAMP_CREATE_TIME: "CreateTime", TIMESTAMP_LOG_APPEND_TIME: "LogAppendTime"}


class Record(NamedTuple):
    key: bytes | None
    value: bytes | None
    timestamp: int
    headers: tuple = ()
    timestamp_type: str = "CreateTime"
    offset: int | None = None


def now_ms():
    return time.time_ns() // 1_000_000


def text_records(lines, count, first_timestamp, keys=None):
    """With a number of `keys`, they repeat, and every seventh record is a tombstone."""
    return [
        Record(
            key=b"key %d" % (number % keys if keys else number),
            value=None if keys and number % 7 == 0 else b"\n".join(lines[number : number + 8]),
            timestamp=first_timestamp + (number ^ 5),  # Not quite in order.
            headers=(("number", b"%d" % number), ("void", None)) if number % 3 == 0 else (),
        )
        for number in range(count)
    ]


def producer(node, codec="none", settings=None):
    ours = {"enable.idempotence": True, "compression.type": codec, "batch.num.messages": 25}
    return rdkafka.producer(node, ours | (settings or {}))


def write(client, topic, records):
    """To partition 0. Returns the records with their offsets."""
    answers = []
    for record in records:
        client.produce(
            *(topic, record.value, record.key, 0),
            timestamp=record.timestamp,
            headers=list(record.headers),
            on_delivery=lambda error, message: answers.append(error or message.offset()),
        )
    assert client.flush(TIMEOUT_S) == 0
    assert [answer for answer in answers if not isinstance(answer, int)] == []
    return [record._replace(offset=at) for record, at in zip(records, answers, strict=True)]


def read_with_librdkafka(node, topics):
    """Partition 0 of each topic."""
    found = defaultdict(list)
    for message in rdkafka.read_all(node, [(topic, 0) for topic in topics]):
        kind, timestamp = message.timestamp()
        headers = tuple(message.headers() or ())
        fields = timestamp, headers, TIMESTAMP_TYPES[kind], message.offset()
        found[message.topic()].append(Record(message.key(), message.value(), *fields))
    return dict(found)


def read_with_java(node, topics, classpath):
    """Partition 0 of each topic."""

    def parse(field):
        return None if field == "null" else bytes.fromhex(field)

    found = defaultdict(list)
    output = java(classpath, Path(__file__).with_name("ReadAll.java"), node.address, *topics).stdout
    for row in output.decode().splitlines():
        topic, offset, kind, timestamp, key, value, *rest = row.split("\t")
        headers = tuple(zip(rest[::2], map(parse, rest[1::2]), strict=True))
        fields = int(timestamp), headers, kind, int(offset)
        found[topic].append(Record(parse(key), parse(value), *fields))
    return dict(found)
