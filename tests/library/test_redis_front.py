"""The example front, under Redis's own clients and beside a real Redis."""

import contextlib
import random
import re
import shutil
import socket
import subprocess

import pytest
from embedded import SMALL
from node import MORTAL, TIMEOUT_S, reserved_port, wait_until

ENTRY_ID = re.compile(r"\d+-\d+")


class Server:
    def __init__(self, command, port, log):
        self.command, self.port, self.log = command, str(port), log

    def start(self):
        with self.log.open("w") as output:
            self.process = subprocess.Popen([*MORTAL, *self.command], stdout=output, stderr=output)
        wait_until(lambda: re.search("ready on|Ready to", self.log.read_text()), self.log.read_text)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def run(self, tool, *words, stdin=None):
        command = [tool, "-h", "127.0.0.1", "-p", self.port, *words]
        options = {"capture_output": True, "text": True, "check": True, "timeout": TIMEOUT_S}
        return subprocess.run(command, input=stdin, **options).stdout

    def ask(self, *words):
        return self.run("redis-cli", *words).split()

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), TIMEOUT_S)


@contextlib.contextmanager
def serving(command_for, log):
    with reserved_port() as port:
        server = Server(command_for(str(port)), port, log)
        server.start()
        try:
            yield server
        finally:
            server.kill()


@pytest.fixture
def front(build, directory):
    program = build / "examples/redis_streams"
    settings = [f"{name}={value}" for name, value in SMALL.items()]
    log = directory / "front.log"
    with serving(lambda port: [program, directory / "data", port, *settings], log) as server:
        yield server


@pytest.fixture
def redis(directory):
    flags = ["--bind", "127.0.0.1", "--dir", directory, "--save", ""]
    # By this name it is the server. Debian's package of that name would also start a service.
    (program := directory / "redis-server").symlink_to(shutil.which("redis-check-rdb"))
    with serving(lambda port: [program, "--port", port, *flags], directory / "log") as server:
        yield server


def encoded(*words):
    lines = [f"*{len(words)}", *(line for word in words for line in (f"${len(word)}", word))]
    return "".join(f"{line}\r\n" for line in lines).encode()


def receive_until(connection, ending):
    received = b""
    while not received.endswith(ending):
        received += (part := connection.recv(65536))
        assert part, received
    return received


def test_queries_get_the_answers_that_redis_gives(front, redis):
    keys = ["plain", "../a_b", r'"\x00\xff key"']
    choice = random.Random(1).choice
    entries = [(choice(keys), choice(["a 1", 'a "" b 2', r'"\r\n" x'])) for _ in range(60)]
    script = "".join(f"XADD {key} * {fields}\n" for key, fields in entries)
    ids = front.run("redis-cli", stdin=script).split()
    script = "".join(
        f"XADD {key} {id_} {fields}\n" for id_, (key, fields) in zip(ids, entries, strict=True)
    )
    assert redis.run("redis-cli", stdin=script).split() == ids

    def bound():
        return choice([choice(ids), choice(ids).split("-")[0], "0", "99999999999999"])

    def query():
        key, count = choice([*keys, "absent"]), choice(["", "COUNT 1", "COUNT 5"])
        first, last = (
            choice(["-", bound(), f"({bound()}"]),
            choice(["+", bound(), f"({choice(ids)}"]),
        )
        return choice(
            [
                f"XLEN {key}",
                f"XRANGE {key} {first} {last} {count}",
                f"xread {count} streams {key} {choice(keys)} {bound()} {choice([bound(), '$'])}",
            ]
        )

    queries = "".join(f"{query()}\n" for _ in range(400))
    expected = redis.run("redis-cli", "--no-raw", stdin=queries)
    assert len(ENTRY_ID.findall(expected)) > 500
    assert front.run("redis-cli", "--no-raw", stdin=queries) == expected


@pytest.mark.parametrize("pipeline", ["1", "20"])
def test_what_redis_benchmark_added_is_there_after_a_kill(front, pipeline):
    load = ["-c", "50", "-n", "4000", "-P", pipeline, "-q", "XADD", "s", "*", "field", "value"]
    assert "requests per second" in front.run("redis-benchmark", *load)
    front.kill()
    front.start()
    words = front.ask("XRANGE", "s", "-", "+")
    assert front.ask("XLEN", "s") == [str(len(words) // 3)]
    ids = [tuple(map(int, each.split("-"))) for each in words[::3]]
    assert len(ids) >= 4000
    assert ids == sorted(set(ids))
    assert tuple(map(int, front.ask("XADD", "s", "*", "a", "b")[0].split("-"))) > ids[-1]


def test_a_blocked_read_ends_with_an_entry_or_its_time_and_holds_up_nobody_else(front):
    assert front.ask("XREAD", "BLOCK", "20", "STREAMS", "a", "$") == []
    with front.connect() as leaver:
        leaver.sendall(encoded("XREAD", "BLOCK", "0", "STREAMS", "a", "$"))
    with front.connect() as reader:
        reader.sendall(encoded("XREAD", "BLOCK", "0", "STREAMS", "a", "b", "0", "0"))
        reader.sendall(encoded("PING"))
        [added] = front.ask("XADD", "b", "*", "wind", "12")
        words = receive_until(reader, b"+PONG\r\n").decode().split()
    assert [word for word in words if word[0] not in "*$"] == ["b", added, "wind", "12", "+PONG"]


def test_bad_commands_get_errors(front):
    assert "XRANGE" in front.ask("GET", "k")
    assert "ids" in front.ask("XADD", "s", "5-5", "a", "b")
    assert "Invalid" in front.ask("XRANGE", "s", "x", "+")
    assert "249" in " ".join(front.ask("XADD", "k" * 300, "*", "a", "b"))
    for garbage in (b"hello\r\n", b"*1\r\n$99999999\r\n", b"*-5\r\n"):
        with front.connect() as client:
            client.sendall(garbage)
            assert receive_until(client, b"\r\n").startswith(b"-ERR Protocol error")
    front.process.terminate()
    assert front.process.wait(TIMEOUT_S) == 0
