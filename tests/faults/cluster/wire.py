"""Kafka's requests, sent to one chosen node. A client library would find the true leader instead,
and would hide epochs and high watermarks. A partition is a (topic, number) pair.
"""

from enum import IntEnum

from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords
from bare_kafka import Api, BareConnection, blob, one_partition, pack, request, string

CONSUMER = -1
LATEST = -1
FETCH_BYTES = 32 << 10


class Error(IntEnum):
    NONE = 0
    NOT_LEADER = 6
    TIMED_OUT = 7
    NOT_ENOUGH_REPLICAS = 19
    NOT_ENOUGH_REPLICAS_AFTER_APPEND = 20
    ILLEGAL_GENERATION = 22
    UNKNOWN_MEMBER = 25
    STORAGE = 56
    FENCED_EPOCH = 74
    UNKNOWN_EPOCH = 75


class Connection(BareConnection):
    def __init__(self, node, timeout_s):
        super().__init__(f"{node.host}:{node.port}", timeout_s)

    def metadata(self):
        """The controller, the live nodes, and each partition's (epoch, leader, ISR)."""
        reply = self.call(Api.METADATA, 7, pack("i?", -1, False))
        reply.take("i")
        nodes, partitions = set(), {}
        for _ in reply.count():
            (node,), *_ = reply.take("i"), reply.string(), reply.take("i"), reply.string()
            nodes.add(node)
        _, (controller,) = reply.string(), reply.take("i")
        for _ in reply.count():
            _, topic, _ = reply.take("h"), reply.string(), reply.take("?")
            for _ in reply.count():
                number, leader, epoch = reply.take("2xiii")
                _, in_sync, _ = reply.numbers(), frozenset(reply.numbers()), reply.numbers()
                partitions[topic, number] = epoch, None if leader < 0 else leader, in_sync
        return controller, nodes, partitions

    def end(self, partition, epoch):
        """The error, and the latest offset."""
        body = pack("ib", CONSUMER, 0) + one_partition(*partition) + pack("iq", epoch, LATEST)
        reply = self.call(Api.LIST_OFFSETS, 4, body)
        reply.take("i")
        return reply.one_partition("h8xq")

    def fetch(self, partition, epoch, offset):
        """The error, the high watermark, and the (offset, value) of each record. It never waits."""
        limits = pack("iiiibii", CONSUMER, 0, 0, FETCH_BYTES, 0, 0, -1)
        position = pack("iqqi", epoch, offset, -1, FETCH_BYTES)
        reply = self.call(
            Api.FETCH, 9, limits + one_partition(*partition) + position + pack("i", 0)
        )
        reply.take("ihi")
        error, high_watermark, _, size = reply.one_partition("hq16xii")
        batches, records = MemoryRecords(reply.read(max(size, 0))), []
        while batches.has_next():
            records += [(record.offset, record.value) for record in batches.next_batch()]
        return error, high_watermark, records

    def send_record(self, partition, value, acks, timeout_ms):
        """Returns at once. produced() has the answer."""
        builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, len(value))
        builder.append(0, None, b"key", value, [])
        batch = bytes(builder.build())
        body = pack("hhi", -1, acks, timeout_ms) + one_partition(*partition)
        self.socket.sendall(request(Api.PRODUCE, 7, body + blob(batch)))

    def produced(self):
        """The error, and the record's offset."""
        return self.reply().one_partition("hq")

    def commit(self, group, generation, member, partition, offset):
        """The error."""
        body = string(group) + pack("i", generation) + string(member) + pack("q", -1)
        body += one_partition(*partition) + pack("q", offset) + string("")
        return self.call(Api.OFFSET_COMMIT, 2, body).one_partition("h")[0]

    def reassign(self, partition, nodes):
        """The error. The request has only a flexible form, whose sizes here each fit one byte."""
        topic, number = partition
        body = pack("bibb", 0, 60_000, 2, len(topic) + 1) + topic.encode()
        body += pack(f"bib{len(nodes)}i3x", 2, number, len(nodes) + 1, *nodes)
        reply = self.call(Api.ALTER_PARTITION_REASSIGNMENTS, 0, body)
        (error,) = reply.take("5xh")
        return error or reply.take(f"3x{len(topic)}x5xh")[0]
