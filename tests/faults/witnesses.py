"""Real clients that note in a History all that they do and see."""

import contextlib
import functools
import random
import struct
import threading
import time
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import rdkafka
from confluent_kafka import OFFSET_INVALID, KafkaException
from history import EndQuery, Outcome, Send, Sighting, summary, violations
from node import TIMEOUT_S

IDEMPOTENT = {"enable.idempotence": True, "message.timeout.ms": 0}
NO_RETRIES = {"retries": 0}
NOISE = random.Random(0).randbytes(2 << 20)
LABEL = struct.Struct(">16pQ")


def encode(record, size):
    """A checksum, the record's name, and noise that differs from its neighbours'."""
    producer, counter = record
    start = counter * 4099 % (1 << 20)
    body = LABEL.pack(producer.encode(), counter) + NOISE[start : start + size - LABEL.size - 4]
    return zlib.crc32(body).to_bytes(4) + body


def decode(value):
    if not value or len(value) < 4 + LABEL.size or zlib.crc32(value[4:]).to_bytes(4) != value[:4]:
        return None
    producer, counter = LABEL.unpack_from(value, 4)
    return producer.decode(), counter


def sighting(message):
    partition = message.topic(), message.partition()
    return Sighting(partition, message.offset(), decode(message.value()))


class Writer:
    """A producer with a name of its own. Any failure leaves the outcome unknown."""

    def __init__(self, node, history, name, settings):
        self._client = rdkafka.producer(node, {"linger.ms": 1} | settings)
        self._history = history
        self.name = name
        self.sent = 0
        self.acknowledged = 0
        self.errors = Counter()

    def send(self, partition, size, key=None):
        record = self.name, self.sent
        self.sent += 1
        send = self._history.sends[record] = Send(partition, time.monotonic(), key)
        topic, number = partition
        answered = functools.partial(self._on_answer, send)
        self._client.produce(topic, encode(record, size), key, number, on_delivery=answered)

    def _on_answer(self, send, error, message):
        send.ended = time.monotonic()
        if error:
            self.errors[error.code()] += 1
        else:
            send.outcome, send.offset = Outcome.ACKNOWLEDGED, message.offset()
            self.acknowledged += 1

    def unanswered(self):
        self._client.poll(0)
        return self.sent - self.acknowledged - self.errors.total()

    def flush(self):
        """Waits for all answers, and returns the codes of the errors among them."""
        earlier = self.errors.copy()
        assert self._client.flush(TIMEOUT_S) == 0, f"{self.name} got no answer"
        return set(self.errors - earlier)

    def write(self, partitions, size):
        """Sends a record to each partition, and flushes."""
        for partition in partitions:
            self.send(partition, size, b"key")
        return self.flush()


def poll(client, history):
    history.polled += [sighting(found) for found in client.consume(500, 0.05) if not found.error()]


def query_ends(admin, history, partitions):
    began = time.monotonic()
    with contextlib.suppress(KafkaException):
        ends = admin.ends(partitions, timeout_s=1)
        ended = time.monotonic()
        for partition, end in ends.items():
            if end != OFFSET_INVALID:  # What librdkafka leaves if the connection breaks.
                history.end_queries.append(EndQuery(partition, began, ended, end))


@contextlib.contextmanager
def repeating(steps, pause_s):
    """Repeats each step on a thread of its own. Yields a function that raises what a step has."""
    done = threading.Event()

    def repeat(step):
        while not done.wait(pause_s):
            step()

    def raise_failures():
        for future in futures:
            if future.done():
                future.result()

    with ThreadPoolExecutor(len(steps)) as pool:
        futures = [pool.submit(repeat, step) for step in steps]
        try:
            yield raise_failures
        finally:
            done.set()
    raise_failures()


def read_final(node, history, partitions):
    history.final = [sighting(message) for message in rdkafka.read_all(node, partitions)]


def assert_sound(history):
    if found := violations(history):
        raise AssertionError(summary(found))
