"""librdkafka, through its Python binding. A partition is a (topic, number) pair."""

import contextlib
import time

from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
    OffsetSpec,
)
from node import TIMEOUT_S

# A new leader or coordinator answers so. librdkafka's admin calls leave the retry to their caller.
TAKING_OVER = (
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
)


def client_settings(node):
    """Quiet, and quick to come back to a node that has restarted."""
    return {
        "bootstrap.servers": node.address,
        "log_level": 2,
        "reconnect.backoff.ms": 20,
        "reconnect.backoff.max.ms": 100,
        "retry.backoff.ms": 20,
        "retry.backoff.max.ms": 100,
    }


def producer(node, settings=None):
    client = Producer(client_settings(node) | (settings or {}))
    client.list_topics(timeout=TIMEOUT_S)  # Spares half a second's wait for a producer id.
    return client


@contextlib.contextmanager
def consumer(node, partitions, settings=None):
    """Reads `partitions` from their start. It joins no group, though the binding wants a name."""
    ours = {
        "group.id": "unused",
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "check.crcs": True,
        "fetch.wait.max.ms": 10,
        "fetch.error.backoff.ms": 20,
        "fetch.queue.backoff.ms": 10,
    }
    client = Consumer(client_settings(node) | ours | (settings or {}))
    try:
        # Asking for each start would take librdkafka minutes with thousands of partitions.
        client.assign([TopicPartition(*partition, 0) for partition in partitions])
        yield client
    finally:
        client.close()


def read_all(node, partitions):
    """Yields every message up to the end of each partition."""
    unfinished = set(partitions)
    deadline = time.monotonic() + TIMEOUT_S
    with consumer(node, partitions, {"enable.partition.eof": True}) as client:
        while unfinished:
            assert time.monotonic() < deadline, f"cannot read {sorted(unfinished)[:10]}"
            for message in client.consume(1000, 0.02):
                if not message.error():
                    yield message
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unfinished.discard((message.topic(), message.partition()))
                elif message.topic():  # Otherwise it is about the unused group.
                    raise AssertionError(f"{message.topic()}: {message.error()}")


def _results(futures):
    return {name: future.result(TIMEOUT_S) for name, future in futures.items()}


def _patient_results(call, timeout_s=TIMEOUT_S):
    deadline = time.monotonic() + timeout_s
    while True:
        try:
            return _results(call())
        except KafkaException as failure:
            if failure.args[0].code() not in TAKING_OVER or time.monotonic() > deadline:
                raise
        time.sleep(0.02)


class Admin:
    """Calls that wait for their answer, and raise if it is an error."""

    def __init__(self, node):
        self._node = node
        self._client = AdminClient(client_settings(node))

    def create(self, topic, count=1, settings=None):
        """Returns its partitions."""
        return self._create(topic, count, settings)

    def place(self, topic, layout, settings=None):
        """As create. `layout` has the node ids for each partition, the preferred leader first."""
        return self._create(topic, len(layout), settings, replica_assignment=layout)

    def _create(self, topic, count, settings, **placement):
        config = {name: str(value) for name, value in (settings or {}).items()}
        new = NewTopic(topic, count, config=config, **placement)
        _results(self._client.create_topics([new], request_timeout=TIMEOUT_S))
        return [(topic, number) for number in range(count)]

    def alter(self, topic, settings):
        entries = [
            ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
            for name, value in settings.items()
        ]
        resource = ConfigResource("topic", topic, incremental_configs=entries)
        _results(self._client.incremental_alter_configs([resource]))

    def delete(self, topic):
        _results(self._client.delete_topics([topic]))

    def delete_records(self, partition, below):
        _results(self._client.delete_records([TopicPartition(*partition, below)]))

    def starts(self, partitions):
        return self._offsets(partitions, OffsetSpec.earliest(), TIMEOUT_S)

    def ends(self, partitions, timeout_s=TIMEOUT_S):
        return self._offsets(partitions, OffsetSpec.latest(), timeout_s)

    def _offsets(self, partitions, which, timeout_s):
        wanted = {TopicPartition(*partition): which for partition in partitions}

        def ask():
            self._client.list_topics(timeout=timeout_s)  # Or a stale leader epoch stays cached.
            return self._client.list_offsets(wanted, request_timeout=timeout_s)

        found = _patient_results(ask, timeout_s)
        return {(name.topic, name.partition): answer.offset for name, answer in found.items()}

    def group(self, group):
        return _patient_results(lambda: self._client.describe_consumer_groups([group]))[group]

    def committed(self, group, partitions):
        """A consumer asks, since the admin call crashes librdkafka if it gets NOT_COORDINATOR."""
        with consumer(self._node, [], {"group.id": group}) as client:
            found = client.committed([TopicPartition(*each) for each in partitions], TIMEOUT_S)
        return {(each.topic, each.partition): each.offset for each in found}

    def metadata(self):
        return self._client.list_topics(timeout=TIMEOUT_S)
