"""Kafka clients that misbehave, on bare sockets, each aimed at partition 0 of one topic."""

import contextlib
import ssl
import time

from bare_kafka import Api, BareConnection, blob, one_partition, pack, request

TOPIC = "rude"
ZSTD = 4


def produce(batch: bytes) -> bytes:
    partition = one_partition(TOPIC, 0) + blob(batch)
    return request(Api.PRODUCE, 7, pack("hhi", -1, -1, 30_000) + partition)


def fetch(offset: int, size: int) -> bytes:
    partition = one_partition(TOPIC, 0) + pack("qi", offset, size)
    return request(Api.FETCH, 4, pack("iiiib", -1, 0, 0, size, 0) + partition)


def crc32c(data: bytes) -> int:
    table = list(range(256))
    for _ in range(8):
        table = [value >> 1 ^ (0x82F63B78 if value & 1 else 0) for value in table]
    crc = 0xFFFFFFFF
    for byte in data:
        crc = table[crc & 255 ^ byte] ^ crc >> 8
    return crc ^ 0xFFFFFFFF


def varint(number: int) -> bytes:
    """For one that is not negative."""
    groups = [number << 1 >> shift & 127 for shift in range(0, number.bit_length() + 1, 7)]
    return bytes([group | 128 for group in groups[:-1]] + groups[-1:])


def record_head(index: int, value_bytes: int) -> bytes:
    """All that comes before the value. One more zero, for no headers, comes after it."""
    fields = b"\0\0" + varint(index) + b"\1" + varint(value_bytes)
    return varint(len(fields) + value_bytes + 1) + fields


def batch(count: int, records: bytes, codec: int = 0) -> bytes:
    now = int(time.time() * 1000)
    covered = pack("hiqqqhii", codec, count - 1, now, now, -1, -1, -1, count) + records
    return pack("qiibI", 0, len(covered) + 9, -1, 2, crc32c(covered)) + covered


def plain_batch(value_bytes: int) -> bytes:
    return batch(1, record_head(0, value_bytes) + bytes(value_bytes + 1))


def bomb(gigabytes: int) -> bytes:
    """A valid batch of records of 1 GiB of zeros each, in zstd's blocks of one repeated byte."""
    run_bytes = 1 << 17

    def block(kind: int, size: int, content: bytes, *, last: bool = False) -> bytes:
        return (size << 3 | kind << 1 | last).to_bytes(3, "little") + content

    frame = b"\x28\xb5\x2f\xfd\x00\x38"
    for index in range(gigabytes):
        head = record_head(index, (1 << 30) - 1)
        frame += block(0, len(head), head) + block(1, run_bytes, b"\0") * ((1 << 30) // run_bytes)
    return batch(gigabytes, frame + block(0, 0, b"", last=True), ZSTD)


class Client(BareConnection):
    def __init__(self, address: str, tls: ssl.SSLContext | None) -> None:
        super().__init__(address, 60, tls)
        self._unsent = memoryview(b"")

    def error_of(self, produce_frame: bytes) -> int:
        self.socket.sendall(produce_frame)
        return int(self.reply().one_partition("h")[0])

    def send_lazily(self, data: bytes) -> None:
        """It goes out with push()."""
        self.socket.setblocking(False)
        self._unsent = memoryview(data)

    def push(self) -> None:
        """Sends what the socket takes now. It does not mind being cut off."""
        with contextlib.suppress(OSError):
            while self._unsent:
                self._unsent = self._unsent[self.socket.send(self._unsent[: 1 << 16]) :]


def half_a_produce(size: int) -> bytes:
    return pack("ihh", size, Api.PRODUCE, 7) + bytes(size // 2)
