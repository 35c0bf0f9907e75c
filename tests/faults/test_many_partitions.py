"""More partitions than file descriptors, in little memory. MILLRACE_PARTITIONS says how many."""

import os

import pytest
import rdkafka
import witnesses
from disks import MIB, Image
from history import History
from witnesses import IDEMPOTENT, Writer

PARTITIONS = int(os.environ.get("MILLRACE_PARTITIONS", "10000"))
FLAGS = ("--memory", "256MiB")


@pytest.mark.usefixtures("may_mount")
def test_they_are_written_read_and_recovered(node, stack, directory):
    # On a drive that discards as it deletes, removing so many files would take minutes.
    image = Image(directory / "img", directory / "xfs", "xfs", (1024 + PARTITIONS) * MIB)
    node.data_dir = stack.enter_context(image).path / "data"
    node.launcher = [*node.launcher, "prlimit", "--nofile=1024:1024"]
    node.start(*FLAGS)
    partitions = rdkafka.Admin(node).create("wide", PARTITIONS)
    history = History()
    assert Writer(node, history, "writer", IDEMPOTENT).write(partitions, 1000) == set()
    witnesses.read_final(node, history, partitions)
    witnesses.assert_sound(history)

    node.kill()
    node.start(*FLAGS)
    witnesses.read_final(node, history, partitions)
    witnesses.assert_sound(history)
    assert len(history.final) == PARTITIONS
    node.stop()
