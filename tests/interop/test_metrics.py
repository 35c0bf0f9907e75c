"""What a node tells its operator: metrics, probes and the log."""

import contextlib
import json
import re
import signal
import socket
import subprocess
import time

import pytest
import rdkafka
from bare_kafka import Api, BareConnection, one_partition, pack, string
from node import reserved_port, wait_until
from nodes import loopback_cluster

pytestmark = pytest.mark.one_node("it reads one process's metrics")

# Each with its label, as Prometheus stores that.
AWKWARD_GROUPS = {
    b'say "hi"': 'say "hi"',
    b"back\\slash\\": "back\\slash\\",
    b"two\nlines 1": "two\\x0alines 1",
    b"two\\x0alines 1": "two\\x5cx0alines 1",
    b'a",b="c"} 1': 'a",b="c"} 1',
    b"\x1b[2J\0": "\\x1b[2J\\x00",
    b"\xff\xc3": "\\xff\\xc3",
    "grüße 日本".encode(): "grüße 日本",
}


class Page:
    def __init__(self, node):
        status, self.text = node.get("/metrics")
        assert status == 200
        lines = re.findall(r"^millrace_(\w+)(?:\{(.*)\})? (\S+)$", self.text, re.M)
        assert len({line[:2] for line in lines}) == len(lines), "a series is there twice"
        self.samples = [(name, self._labels(text), float(value)) for name, text, value in lines]

    @staticmethod
    def _labels(text):
        pairs = re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', text)
        return {name: re.sub(r"\\(.)", r"\1", value) for name, value in pairs}

    def __call__(self, name, **labels):
        """The sum of the samples that have these labels."""
        found = [v for n, own, v in self.samples if n == name and labels.items() <= own.items()]
        assert found, f"no {name} with {labels}"
        return sum(found)

    def check(self):
        verdict = subprocess.run(
            ["promtool", "check", "metrics"], input=self.text, capture_output=True, text=True
        )
        assert (verdict.returncode, verdict.stdout + verdict.stderr) == (0, "")


def commit(node, group, offset):
    """For partition 0 of "t". Stock clients refuse some of the names."""
    with BareConnection(node.address, 60) as connection:
        connection.call(Api.FIND_COORDINATOR, 0, string(group))
        body = (
            string(group) + pack("ihq", -1, 0, -1) + one_partition("t", 0) + pack("qh", offset, 0)
        )
        assert connection.call(Api.OFFSET_COMMIT, 2, body).one_partition("h") == (0,)


def produce(node, count, acks="all"):
    producer = rdkafka.producer(node, {"acks": acks})
    for _ in range(count):
        producer.produce("t", bytes(1000), partition=0)
        assert producer.flush(60) == 0


def test_the_page_tells_what_has_happened_and_promtool_accepts_it(node):
    node.start()
    rdkafka.Admin(node).create("t", 3)
    produce(node, 20)
    assert len(list(rdkafka.read_all(node, [("t", 0)]))) == 20
    for offset, group in enumerate(AWKWARD_GROUPS):
        commit(node, group, offset)

    page = Page(node)
    page.check()
    for offset, group in enumerate(AWKWARD_GROUPS.values()):
        assert page("group_committed_offset", group=group, topic="t", partition="0") == offset
        assert page("group_lag_records", group=group) == 20 - offset
    assert page("partition_high_watermark", topic="t") == 20
    assert page("led_partitions") == 3 + 2
    assert page("under_replicated_partitions") == page("offline_replicas") == 0
    assert page("request_duration_seconds_count", request="Produce") == 20
    assert page("request_duration_seconds_bucket", request="Produce", le="+Inf") == 20
    assert (
        page("batch_size_bytes_bucket", le="2048") - page("batch_size_bytes_bucket", le="1024")
        == 20
    )
    assert page("batch_size_bytes_sum") == page("appended_bytes_total")
    assert page("flush_size_bytes_count") >= 20
    for way in ("received", "sent"):
        assert page(f"client_{way}_bytes_total", protocol="PLAINTEXT") > 20_000
    directory = {"directory": str(node.data_dir)}
    assert 0 < page("directory_available_bytes", **directory) < page("directory_capacity_bytes")
    assert page("shard_budget_bytes") == 2 * 512 << 20
    assert page("resident_memory_bytes") > 1 << 20
    assert page("shard_cpu_seconds_total", shard="1") > 0
    wait_until(lambda: Page(node)("client_connections") == 0, node.log)


@pytest.mark.slow
def test_a_follower_that_stops_shows_as_lag_and_then_out_of_sync(program, directory):
    with loopback_cluster(program, directory, 2) as cluster:
        cluster.start("--set=default.replication.factor=2")
        leader, follower = cluster.nodes
        rdkafka.Admin(leader).place("t", [[1, 2]])
        produce(leader, 1)
        page = Page(leader)
        page.check()
        assert page("nodes") == page("partition_in_sync_replicas") == 2
        assert page("replica_lag_records") == page("under_min_isr_partitions") == 0

        follower.kill()
        produce(leader, 5, acks=1)
        assert Page(leader)("replica_lag_records", follower="2") == 5
        wait_until(lambda: Page(leader)("under_replicated_partitions") == 1, leader.log)
        assert Page(leader)("under_min_isr_partitions") == 1


def await_port(node, port):
    with socket.socket() as probe:
        wait_until(lambda: probe.connect_ex(("127.0.0.1", port)) == 0, node.log)


def test_a_node_that_is_still_starting_is_healthy_but_not_ready(node, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent, reserved_port() as port:
        node.launch(
            f"--zookeeper=127.0.0.1:{silent.getsockname()[1]}", f"--metrics=127.0.0.1:{port}"
        )
        await_port(node, port)
        monkeypatch.setattr(node, "metrics_address", lambda: f"127.0.0.1:{port}")
        assert node.get("/health") == (200, "ok\n")
        assert node.get("/ready") == (503, "the node is starting or stopping\n")
        Page(node).check()
        node.kill()
    monkeypatch.undo()
    node.start()
    assert node.get("/ready") == (200, "ok\n")
    assert node.get("/other")[0] == 404


def test_rude_http_clients_hold_up_neither_a_probe_nor_the_stop(node):
    node.start()
    host, port = node.metrics_address().split(":")
    with contextlib.ExitStack() as stack:
        clients = [
            stack.enter_context(socket.create_connection((host, port), 60)) for _ in range(9)
        ]
        with pytest.raises(ConnectionError):
            clients.pop(0).sendall(b"GET /" + bytes(100 << 20))
        for client in clients:
            client.sendall(b"GET /health HTTP/1.1\r\nA: ")
        assert node.get("/health") == (200, "ok\n")
        node.stop()


def test_a_stalled_shard_is_reported_with_its_duration(node):
    node.start("--set=shard.stall.warning.ms=200")
    node.freeze()
    time.sleep(0.6)
    node.thaw()
    pattern = r"Shard 1 was stalled for at least (\d+) ms"
    wait_until(lambda: any(int(ms) >= 500 for ms in re.findall(pattern, node.log())), node.log)
    assert Page(node)("shard_stalled_seconds_total", shard="1") >= 0.5


def send_nonsense(node):
    with BareConnection(node.address, 60) as connection:
        connection.socket.sendall(bytes(4))
        assert connection.socket.recv(1) == b""


def test_the_log_can_be_json_whatever_is_in_it(node):
    node.data_dir = node.data_dir.with_name('a"b\\c\x1b\udcff')
    node.start("--log-format=json")
    node.process.send_signal(signal.SIGHUP)
    send_nonsense(node)
    node.stop()
    lines = [json.loads(line) for line in node.log().splitlines()]
    assert {tuple(line) for line in lines} == {("time", "level", "message")}
    assert {line["level"] for line in lines} == {"info", "warning"}
    assert any(line["message"].endswith('a"b\\c\\x1b\\xff') for line in lines)


def test_the_log_keeps_to_its_level_and_counts_what_it_leaves_out(node):
    with reserved_port() as node.port:
        node.launch("--log-level=warning")
        await_port(node, node.port)
    node.address = f"127.0.0.1:{node.port}"
    sent = 0
    while "left out" not in node.log():
        send_nonsense(node)
        sent += 1
        assert sent < 100_000
    node.stop()
    lines = node.log().splitlines()
    assert all(" warning Closing the connection" in line for line in lines)
    left_out = sum(map(int, re.findall(r"\((\d+) more like it", node.log())))
    assert 100 < len(lines) < len(lines) + left_out <= sent
