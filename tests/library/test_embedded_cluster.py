"""Three processes that embed the library, joined by a real ZooKeeper."""

import contextlib

import pytest
from embedded import (
    MAYBE_WRITTEN,
    NOT_FOUND,
    NOT_LEADER,
    NOTHING_WRITTEN,
    OK,
    TIMED_OUT,
    TOO_FEW_REPLICAS,
    UNAVAILABLE,
    embedded,
)
from node import wait_until
from nodes import REPLICATED, zookeeper_in

PARTITIONS = range(3)


@pytest.fixture
def nodes(build, directory):
    with contextlib.ExitStack() as stack:
        shared = {"zookeeper.connect": stack.enter_context(zookeeper_in(directory)).address()}
        shared |= {"peer.listener": "127.0.0.1:0", **REPLICATED}

        def start(number):
            own = {"node.id": number, "advertised.listeners": f"PLAINTEXT://127.0.0.1:{number}"}
            return stack.enter_context(embedded(build, directory / str(number), shared | own))

        yield {number: start(number) for number in (1, 2, 3)}


def anywhere(nodes, *words):
    """Does what a front's client would: goes where it is sent, and repeats what may yet work."""
    answers = []

    def attempt():
        running = [number for number, node in nodes.items() if node.process]
        sent_to = answers[-1].node if answers else None
        answers.append(nodes[sent_to if sent_to in running else running[0]].ask(*words))
        assert answers[-1].code in {OK, NOT_FOUND, TIMED_OUT, NOT_LEADER, UNAVAILABLE}, answers[-1]
        return answers[-1].code == OK

    wait_until(attempt, lambda: answers[-3:])
    return answers[-1]


def changes(node, since=0):
    """The version of its view, and the leader and the number in sync of each changed partition."""
    version, *entries = node.call("changes", "t", 0, "-", since).text.split()
    figures = [map(int, entry.split(",")) for entry in entries]
    return int(version), {index: (leader, in_sync) for index, leader, in_sync in figures}


def await_in_sync(node, count):
    def counts():
        return [in_sync for _, in_sync in changes(node)[1].values()]

    wait_until(lambda: counts() == [count] * len(PARTITIONS), counts)


def test_they_replicate_and_survive_the_loss_of_one(nodes):
    fronts = "1@127.0.0.1:1 2@127.0.0.1:2 3@127.0.0.1:3"
    wait_until(lambda: nodes[3].call("nodes").text == fronts, lambda: nodes[3].call("nodes"))
    nodes[3].call("create", "t", len(PARTITIONS), 3)
    producer = int(nodes[2].call("producer").text)
    written = []

    def append_to_each():
        sequence = len(written)
        written.append(f"record{sequence}")
        for index in PARTITIONS:
            answer = anywhere(nodes, "append", "t", index, written[-1], producer, sequence)
            assert answer.offset == sequence

    append_to_each()
    version, before = changes(nodes[3])
    leader = before[0][0]
    misdirected = nodes[leader % 3 + 1].ask("append", "t", 0, "stray")
    assert misdirected[:4] == (NOT_LEADER, NOTHING_WRITTEN, -1, leader)

    nodes[1].kill()
    append_to_each()
    led_by_lost = {index for index, (node, _) in before.items() if node == 1}
    assert led_by_lost
    wait_until(lambda: led_by_lost <= changes(nodes[3], version)[1].keys(), lambda: before)
    for index in PARTITIONS:  # A repeat that reaches another leader is not stored again.
        assert anywhere(nodes, "append", "t", index, written[0], producer, 0).offset == 0

    nodes[1].start()
    await_in_sync(nodes[3], 3)
    anywhere(nodes, "store", "t", 0, "reader", 2)
    nodes[2].close()
    append_to_each()
    for index in PARTITIONS:
        assert anywhere(nodes, "read", "t", index).text.split() == written
    assert anywhere(nodes, "load", "t", 0, "reader").offset == 2

    nodes[3].kill()
    lonely = []

    def is_refused():
        lonely.append(nodes[1].ask("append", "t", 0, "alone"))
        return lonely[-1][:2] == (TOO_FEW_REPLICAS, NOTHING_WRITTEN)

    wait_until(is_refused, lambda: lonely[-3:])
    for answer in lonely:
        assert answer.code != OK
        assert answer.code != TIMED_OUT or answer.effect == MAYBE_WRITTEN
