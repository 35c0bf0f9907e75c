"""Kafka's frames on a bare socket, for what no client library would send or show."""

import io
import socket
import ssl
import struct
from enum import IntEnum
from typing import Any, Self


class Api(IntEnum):
    PRODUCE = 0
    FETCH = 1
    LIST_OFFSETS = 2
    METADATA = 3
    OFFSET_COMMIT = 8
    FIND_COORDINATOR = 10
    SASL_HANDSHAKE = 17
    API_VERSIONS = 18
    CREATE_TOPICS = 19
    DELETE_TOPICS = 20
    SASL_AUTHENTICATE = 36
    ALTER_PARTITION_REASSIGNMENTS = 45


def pack(layout: str, *values: object) -> bytes:
    return struct.pack(f">{layout}", *values)


def string(text: str | bytes) -> bytes:
    data = text.encode() if isinstance(text, str) else text
    return pack("h", len(data)) + data


def blob(data: bytes) -> bytes:
    return pack("i", len(data)) + data


def array(*items: bytes) -> bytes:
    return pack("i", len(items)) + b"".join(items)


def one_partition(topic: str, number: int) -> bytes:
    """The start of a list of topics that names just this partition. Its other fields follow."""
    return array(string(topic) + array(pack("i", number)))


def request(key: int, version: int, body: bytes = b"") -> bytes:
    return blob(pack("hhih", key, version, 0, -1) + body)


class Reply(io.BytesIO):
    def take(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(f">{layout}", self.read(struct.calcsize(f">{layout}")))

    def number(self, size: int) -> int:
        return int.from_bytes(self.read(size), signed=True)

    def count(self) -> range:
        return range(self.number(4))

    def string(self) -> str:
        return self.read(max(self.number(2), 0)).decode()

    def numbers(self) -> tuple[int, ...]:
        return self.take(f"{self.number(4)}i")

    def one_partition(self, layout: str) -> tuple[Any, ...]:
        """The fields that follow the number of the first topic's first partition."""
        self.count()
        self.string()
        return self.take(f"8x{layout}")


class BareConnection:
    """Any call raises OSError if the broker is gone, or has been silent for `timeout_s`."""

    def __init__(self, address: str, timeout_s: float, tls: ssl.SSLContext | None = None) -> None:
        host, _, port = address.rpartition(":")
        host = host.strip("[]")
        self.socket = socket.create_connection((host, int(port)), timeout_s)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname=host)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (part := self.socket.recv(size - len(data))):
                raise ConnectionResetError("the broker has closed the connection")
            data += part
        return data

    def receive(self) -> bytes:
        """The next frame, without its length."""
        return self._read(int.from_bytes(self._read(4)))

    def exchange(self, frame: bytes) -> bytes:
        self.socket.sendall(frame)
        return self.receive()

    def reply(self) -> Reply:
        """The next one, after its correlation id."""
        return Reply(self.receive()[4:])

    def call(self, key: int, version: int, body: bytes = b"") -> Reply:
        self.socket.sendall(request(key, version, body))
        return self.reply()
