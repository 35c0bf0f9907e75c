"""Real filesystems that fill up, or whose drive stops taking writes."""

import itertools
import os

import disks
import pytest
import rdkafka
import witnesses
from confluent_kafka import KafkaError
from disks import MIB, MKFS, Image
from history import History
from node import wait_until
from witnesses import IDEMPOTENT, NO_RETRIES, Writer

IMAGE_BYTES = 320 * MIB  # XFS is made no smaller than 300 MiB.
VICTIM_BYTES = 40 * MIB
SMALL_BYTES = 500
LARGE_BYTES = MIB // 2
STORAGE_ERROR = KafkaError.KAFKA_STORAGE_ERROR
FLAGS = (
    *("--set", "journal.bytes=1MiB", "--set", "log.segment.bytes=4MiB"),
    *("--set", "log.retention.check.interval.ms=50"),
)

PRODUCERS = "producers"
A_FILE = "a file"
A_GROWING_FILE = "a growing file"  # It also takes whatever room the node gives up.

pytestmark = [pytest.mark.usefixtures("may_mount"), pytest.mark.parametrize("kind", MKFS)]


class Run:
    def __init__(self, node, mount_point):
        self.node, self.mount_point = node, mount_point
        node.data_dir = mount_point / "data"
        self.history = History()
        self._names = (f"writer {number}" for number in itertools.count())
        node.start(*FLAGS)
        self.admin = rdkafka.Admin(node)
        self.kept = self.admin.create("kept", 4)

    def writer(self, settings=NO_RETRIES):
        return Writer(self.node, self.history, next(self._names), settings)

    def victim(self, topic):
        """A partition that holds enough to be worth giving up. Its records are not checked."""
        partitions = self.admin.create(topic)
        writer = Writer(self.node, History(), topic, IDEMPOTENT)
        assert writer.write(partitions * (VICTIM_BYTES // LARGE_BYTES), LARGE_BYTES) == set()
        return partitions[0]

    def fill(self, filled_by):
        """Writes until large records are refused, and then small ones, which may still fit."""
        # The node sets room aside a moment after there is some.
        wait_until((self.node.data_dir / "millrace.reserve").exists, self.node.log)
        writer = self.writer()
        assert writer.write(self.kept, SMALL_BYTES) == set()  # These are in the journal alone.
        if filled_by != PRODUCERS:
            disks.fill(self.mount_point)
        for size, count in ((LARGE_BYTES, 1), (SMALL_BYTES, 200)):
            for _ in range(IMAGE_BYTES // (size * count * len(self.kept)) + 1):
                if errors := writer.write(self.kept * count, size):
                    break
            assert errors == {STORAGE_ERROR}
        if filled_by == A_GROWING_FILE:
            disks.fill(self.mount_point)

    def wait_until_writable(self):
        writer = self.writer()
        wait_until(lambda: not writer.write(self.kept, LARGE_BYTES), self.node.log)
        assert writer.write(self.kept, SMALL_BYTES) == set()
        assert set(writer.errors) <= {STORAGE_ERROR}

    def assert_nothing_lost(self):
        self.history.polled += self.history.final
        witnesses.query_ends(self.admin, self.history, self.kept)
        witnesses.read_final(self.node, self.history, self.kept)
        witnesses.assert_sound(self.history)


@pytest.fixture
def run(node, stack, directory, kind):
    image = stack.enter_context(Image(directory / "img", directory / kind, kind, IMAGE_BYTES))
    return Run(node, image.path)


@pytest.mark.parametrize("filled_by", [PRODUCERS, A_FILE])
def test_reads_go_on_and_each_remedy_lets_writes_resume(node, run, filled_by):
    expiring, trimmed, doomed = map(run.victim, ("expiring", "trimmed", "doomed"))

    run.fill(filled_by)
    run.assert_nothing_lost()
    patient = run.writer(IDEMPOTENT)
    for partition in run.kept * 3:
        patient.send(partition, LARGE_BYTES)
    run.admin.alter(expiring[0], {"retention.bytes": 1})
    assert patient.flush() == set()
    run.wait_until_writable()
    assert node.counters()["deleted_segments"] > 0

    run.fill(filled_by)
    run.admin.delete_records(trimmed, run.admin.ends([trimmed])[trimmed])
    run.wait_until_writable()

    run.fill(filled_by)
    run.admin.delete(doomed[0])
    run.wait_until_writable()

    node.stop()
    node.start(*FLAGS)
    run.assert_nothing_lost()


@pytest.mark.parametrize("filled_by", [PRODUCERS, A_FILE, A_GROWING_FILE])
def test_a_restart_on_the_full_disk_serves_reads(node, run, filled_by):
    # With every last block taken from it, the node may have to say that its stop was not clean.
    statuses = (0,) if filled_by == PRODUCERS else (0, 1)
    stops = [node.kill, lambda: node.stop(statuses=statuses)]
    spares = [run.mount_point / f"spare {number}" for number in range(len(stops))]
    for spare in spares:
        with spare.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, VICTIM_BYTES)

    for stop, spare in zip(stops, spares, strict=True):
        run.fill(filled_by)
        stop()
        if filled_by == A_GROWING_FILE:
            disks.fill(run.mount_point)
        node.start(*FLAGS)
        run.assert_nothing_lost()
        spare.unlink()
        run.wait_until_writable()
    run.assert_nothing_lost()


@pytest.mark.parametrize("io_mode", ["direct", "buffered"])
def test_a_failing_drive_takes_only_its_own_partitions(node, stack, directory, kind, io_mode):
    """The filesystem believes that it has room, and its image cannot grow."""
    flags = (*FLAGS, "--set", f"io.mode={io_mode}")
    medium = stack.enter_context(disks.tmpfs(directory / "medium", 128 * MIB))
    image = stack.enter_context(Image(medium / "img", directory / kind, kind, 1024 * MIB))
    failing_dir = image.path / "data"
    node.data_dir = f"{directory / 'data'},{failing_dir}"
    node.start(*flags)
    partitions = rdkafka.Admin(node).create("spread", 8)
    failing = [p for p in partitions if (failing_dir / f"spread-{p[1]}").is_dir()]
    healthy = [p for p in partitions if p not in failing]
    assert len(failing) == len(healthy)

    history = History()
    writer = Writer(node, history, "writer", NO_RETRIES | {"message.timeout.ms": 30_000})
    for size in (LARGE_BYTES, SMALL_BYTES):
        assert writer.write(partitions, size) == set()
    filler = disks.fill(medium)
    for _ in range(128 * MIB // LARGE_BYTES):
        if errors := writer.write(failing, LARGE_BYTES):
            break
    assert errors == {STORAGE_ERROR}
    assert str(failing_dir) in node.log()

    # A second sync might well succeed now, with the data gone.
    filler.unlink()
    acknowledged = writer.acknowledged
    writer.write(failing, SMALL_BYTES)
    assert writer.acknowledged == acknowledged
    for size in (LARGE_BYTES, SMALL_BYTES):
        assert writer.write(healthy, size) == set()
    history.polled = [witnesses.sighting(found) for found in rdkafka.read_all(node, healthy)]
    assert len(history.polled) == 4 * len(healthy)

    node.kill()
    image.unmount()
    image.mount()
    node.start(*flags)
    assert Writer(node, history, "sentinel", IDEMPOTENT).write(partitions, SMALL_BYTES) == set()
    witnesses.read_final(node, history, partitions)
    witnesses.assert_sound(history)
