"""The library and `millrace serve` take turns with one directory."""

import pytest
import rdkafka
from confluent_kafka import TopicPartition
from embedded import embedded
from nodes import node_or_cluster

# Their lengths choose each of the codecs.
WORDS = [f"{number}{'x' * (number % 7)}" for number in range(40)]


@pytest.fixture
def broker(program, directory):
    with node_or_cluster(program, directory, 1) as node:
        yield node


def test_the_broker_serves_what_the_library_wrote_before_a_kill(build, broker):
    expected = [[], [], []]
    with embedded(build, broker.data_dir) as library:
        library.call("create", "t", 3, 1)
        for word in WORDS:
            index = int(library.call("place", "t", 0, word, 3).text)
            assert library.call("append", "t", index, word).offset == len(expected[index])
            expected[index].append(word.encode())
        library.call("store", "t", 1, "readers", 5)
        library.kill()

    broker.start("--shards", "1")
    found = [[], [], []]
    for message in rdkafka.read_all(broker, [("t", index) for index in range(3)]):
        assert message.key() == message.value()
        found[message.partition()].append(message.value())
    assert found == expected
    assert rdkafka.Admin(broker).committed("readers", [("t", 1)]) == {("t", 1): 5}


def test_the_library_reads_what_clients_gave_the_broker_and_places_keys_alike(build, broker):
    broker.start()
    rdkafka.Admin(broker).create("t", 3)
    for start, codec in enumerate(("none", "gzip", "snappy", "lz4", "zstd")):
        client = rdkafka.producer(broker, {"compression.type": codec, "partitioner": "murmur2"})
        for word in WORDS[8 * start : 8 * (start + 1)]:
            client.produce("t", word * 50, word)
        assert client.flush(60) == 0
    with rdkafka.consumer(broker, [], {"group.id": "readers"}) as client:
        client.commit(offsets=[TopicPartition("t", 2, 7)], asynchronous=False)
    broker.kill()

    with embedded(build, broker.data_dir) as library:
        places = {word: int(library.call("place", "t", 0, word, 3).text) for word in WORDS}
        for index in range(3):
            expected = [word * 50 for word in WORDS if places[word] == index]
            assert library.call("read", "t", index).text.split() == expected
        assert library.call("load", "t", 2, "readers").offset == 7
