"""Millrace opens, in place, a data directory that Apache Kafka wrote and left cleanly."""

import contextlib
import shutil
import subprocess

import kafka
import pytest
import rdkafka
import records
from clients import CODECS
from confluent_kafka import KafkaException, TopicPartition
from node import TIMEOUT_S, wait_until
from records import Record, now_ms, read_with_librdkafka, text_records, write

pytestmark = [pytest.mark.java, pytest.mark.one_node("it is about the files of one node")]

NODE_ID = 7
DAY_MS = 86_400_000
KAFKA_SETTINGS = {
    "node.id": str(NODE_ID),
    "log.cleaner.backoff.ms": "100",
    "log.initial.task.delay.ms": "0",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
}
TOPICS = {
    **{f"codec.{codec}": {} for codec in CODECS},
    "compacted": {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": 0, "segment.ms": 5000},
    "trimmed": {},
    "committed": {},
    "stamped": {"message.timestamp.type": "LogAppendTime"},
    # Millrace's default retention would take its first segment.
    "ancient": {"retention.ms": -1, "segment.ms": 5000},
    "empty": {},
}
PARTITIONS = [(topic, 0) for topic in TOPICS]
TRIMMED_BELOW = 33  # In the middle of a batch.
EAGER = ("--set=log.retention.check.interval.ms=10", "--set=log.cleaner.backoff.ms=10")


def running_kafka(directory):
    """It is killed when the block ends."""
    port = kafka.free_port()
    settings = kafka.node_settings(directory / "logs", port, fsync=False) | KAFKA_SETTINGS
    controller = settings["controller.quorum.voters"].partition("@")[2]
    settings["controller.quorum.voters"] = f"{NODE_ID}@{controller}"
    return kafka.running(directory, port=port, settings=settings)


@contextlib.contextmanager
def cleanly_stopped_kafka(directory):
    with running_kafka(directory) as node:
        yield node
        node.process.terminate()
        node.process.wait(TIMEOUT_S)
    assert (node.log_dir / ".kafka_cleanshutdown").exists()


def write_transaction(node, topic, batch, commit):
    producer = records.producer(node, "lz4", {"transactional.id": topic})
    producer.init_transactions(TIMEOUT_S)
    producer.begin_transaction()
    write(producer, topic, batch)
    (producer.commit_transaction if commit else producer.abort_transaction)(TIMEOUT_S)


def write_everywhere(node, lines, timestamp):
    batch = text_records(lines, 300, timestamp)
    for codec in CODECS:
        write(records.producer(node, codec), f"codec.{codec}", batch)
    producer = records.producer(node, "snappy")
    write(producer, "trimmed", batch)
    write(producer, "stamped", batch)
    write(producer, "ancient", text_records(lines, 300, timestamp - 30 * DAY_MS))
    write(producer, "compacted", text_records(lines, 300, timestamp, keys=40))
    write_transaction(node, "committed", batch, commit=True)


def leader_epochs(node, topic):
    return [message.leader_epoch() for message in rdkafka.read_all(node, [(topic, 0)])]


def committed_offset(node, commit=None):
    """None while Kafka is still loading the group."""
    settings = {"group.id": "grüppe"}
    with rdkafka.consumer(node, [], settings) as client, contextlib.suppress(KafkaException):
        if commit:
            client.commit(offsets=[TopicPartition("trimmed", 0, commit)], asynchronous=False)
        return client.committed([TopicPartition("trimmed", 0)], TIMEOUT_S)[0].offset
    return None


def view_of(node):
    admin = rdkafka.Admin(node)
    metadata = admin.metadata()
    return {
        "cluster": metadata.cluster_id,
        "nodes": list(metadata.brokers),
        "starts": admin.starts(PARTITIONS),
        "ends": admin.ends(PARTITIONS),
        "committed offset": committed_offset(node),
        "epochs": leader_epochs(node, "codec.none"),
        **read_with_librdkafka(node, TOPICS),
    }


class Written:
    """Kafka runs twice, which raises the leader epoch.

    `with_abort` is its directory after the first run, and `sound` after the second, which deletes
    the topic that has the aborted transaction. `view` is what a client saw of it last.
    """

    def __init__(self, directory, lines):
        with cleanly_stopped_kafka(directory) as node:
            admin = rdkafka.Admin(node)
            for topic, settings in (TOPICS | {"regretted": {}}).items():
                admin.create(topic, 1, settings)
            write_everywhere(node, lines, now_ms() - 120_000)
            write_transaction(node, "regretted", text_records(lines, 10, now_ms()), commit=False)
            wait_until(lambda: admin.ends([("regretted", 0)])["regretted", 0] > 10, str)
        self.with_abort = shutil.copytree(node.log_dir, directory / "with-abort")

        with cleanly_stopped_kafka(directory) as node:
            admin = rdkafka.Admin(node)
            admin.delete("regretted")
            write_everywhere(node, lines[300:], now_ms() - 60_000)
            wait_until(lambda: committed_offset(node, commit=77) == 77, str)
            admin.delete_records(("trimmed", 0), TRIMMED_BELOW)
            write(records.producer(node), "compacted", [Record(b"rolls", b"the log", now_ms())])
            wait_until(
                lambda: len(read_with_librdkafka(node, ["compacted"])["compacted"]) == 41,
                lambda: "Kafka did not compact",
            )
            self.view = view_of(node)
        self.sound = node.log_dir


@pytest.fixture(scope="module")
def written(module_directory, lines):
    written = Written(module_directory, lines)
    assert written.view["nodes"] == [NODE_ID]
    assert written.view["starts"]["trimmed", 0] == TRIMMED_BELOW
    assert written.view["epochs"][-1] > 0
    assert len(written.view["committed"]) == 600
    return written


def warnings(node):
    return [line for line in node.log().splitlines() if " warning " in line]


def test_it_reads_back_identical_with_one_warning(written, node):
    shutil.copytree(written.sound, node.data_dir)
    node.start(*EAGER)
    assert view_of(node) == written.view
    (warning,) = warnings(node)
    assert [topic for topic in TOPICS if topic not in warning] == []
    assert "regretted" not in rdkafka.Admin(node).metadata().topics

    node.kill()
    node.start(*EAGER, "--shards", "1")
    assert view_of(node) == written.view


def test_it_takes_new_records(written, node, lines):
    shutil.copytree(written.sound, node.data_dir)
    node.start(*EAGER)
    producer = records.producer(node, "zstd")
    expected = {}
    for topic in TOPICS:
        appended = write(producer, topic, text_records(lines, 60, now_ms()))
        assert appended[0].offset == written.view["ends"][topic, 0], topic
        expected[topic] = written.view.get(topic, []) + appended

    for stop in (node.kill, node.stop):
        stop()
        node.start(*EAGER)
        assert read_with_librdkafka(node, TOPICS) == expected
    epochs = leader_epochs(node, "codec.none")
    assert epochs == sorted(epochs)


def test_an_adopted_topic_expires_once_it_has_settings(written, node):
    shutil.copytree(written.sound, node.data_dir)
    node.start(*EAGER)
    admin = rdkafka.Admin(node)
    admin.alter("ancient", {"cleanup.policy": "delete", "retention.ms": 7 * DAY_MS})
    wait_until(lambda: admin.starts([("ancient", 0)])["ancient", 0] == 600, node.log)


def test_an_aborted_transaction_is_refused_and_nothing_changes(written, node):
    def contents():
        # Kafka removes its lock file when it stops, and Millrace must take the lock to look.
        paths = (path for path in node.data_dir.rglob("*") if path.name != ".lock")
        return {path: path.is_file() and path.read_bytes() for path in paths}

    shutil.copytree(written.with_abort, node.data_dir)
    before = contents()
    result = subprocess.run(node.command(), capture_output=True, text=True, timeout=TIMEOUT_S)
    assert result.returncode == 1, result.stderr
    assert "regretted-0" in result.stderr
    assert "Aborted transactions" in result.stderr
    assert contents() == before


def test_what_a_crashed_kafka_has_added_since_is_refused_and_then_taken_over(
    written, node, lines, directory
):
    logs = directory / "kafka/logs"
    shutil.copytree(written.sound, node.data_dir)
    node.start()
    write(records.producer(node), "codec.none", text_records(lines, 30, now_ms()))
    node.stop()

    logs.parent.mkdir()
    node.data_dir.rename(logs)
    with running_kafka(logs.parent) as peer:
        write(records.producer(peer), "codec.none", text_records(lines, 30, now_ms()))
        expected = read_with_librdkafka(peer, ["codec.none"])
    assert len(expected["codec.none"]) == len(written.view["codec.none"]) + 60
    logs.rename(node.data_dir)
    result = subprocess.run(node.command(), capture_output=True, text=True, timeout=TIMEOUT_S)
    assert (result.returncode, "Kafka has used this" in result.stderr) == (1, True), result.stderr

    node.data_dir.rename(logs)
    with cleanly_stopped_kafka(logs.parent):
        for ours in logs.glob("millrace.*"):
            ours.unlink()
    logs.rename(node.data_dir)
    node.start()
    assert read_with_librdkafka(node, ["codec.none"]) == expected
