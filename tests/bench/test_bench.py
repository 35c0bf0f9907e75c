"""Runs the real `millrace bench`, and checks its counts and its cleaning up. Never its speed."""

import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MILLRACE = Path(os.environ.get("MILLRACE", ROOT / "build/millrace")).resolve()
PATIENCE_S = 120
BRIEF = ("--duration", "200ms", "--warmup", "50ms")
ENDLESS = ("--rate", "100", "--batch-size", "1", "--duration", "10m", "--warmup", "0")


def bench(*flags):
    command = [MILLRACE, "bench", *flags]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False)


def results(*flags):
    finished = bench(*BRIEF, "--json", "-", *flags)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def total(flow):
    return flow["warmup_records"] + flow["records"]


def children_of(process):
    listing = subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True, check=False)
    return [int(pid) for pid in listing.stdout.split()]


def is_running(pid):
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


class Broker:
    def __init__(self, process, address):
        self.process = process
        self.address = address

    def kcat(self, *flags):
        command = ["kcat", "-b", self.address, *flags]
        return subprocess.check_output(command, text=True, timeout=PATIENCE_S)

    def topics(self):
        return [topic["topic"] for topic in json.loads(self.kcat("-L", "-J"))["topics"]]

    def end_offsets(self, topic, partitions):
        flags = [f"-t{topic}:{partition}:-1" for partition in range(partitions)]
        return [int(offset) for offset in re.findall(r"offset (\d+)", self.kcat("-Q", *flags))]

    def is_under_load(self):
        """The first record of a partition is the benchmark's probe."""
        return any(self.end_offsets(topic, 1)[0] > 1 for topic in self.topics())


@pytest.fixture
def start():
    processes = []

    def start(*arguments, stderr=subprocess.PIPE):
        command = [MILLRACE, *arguments]
        processes.append(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True)
        )
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def broker(start, tmp_path):
    log = tmp_path / "log"
    with tempfile.TemporaryDirectory(dir=tmp_path) as data, log.open("w") as sink:
        flags = ("--listen", "127.0.0.1:0", "--data-dir", data, "--shards", "2")
        process = start("serve", *flags, stderr=sink)
        yield Broker(process, wait_for(lambda: re.search(r"ready on (\S+) ", log.read_text()))[1])
        process.kill()
        process.wait()


@pytest.mark.parametrize("scenario", ["bulk", "keyed", "small", "wide", "latency"])
def test_counts_equal_what_the_broker_stored(broker, scenario):
    run = results("--brokers", broker.address, "--scenario", scenario, "--keep-topic")
    workload = run["workload"]
    stored = [end - 1 for end in broker.end_offsets(run["topic"], workload["partitions"])]

    assert run["produce"]["records"] > 0
    assert sum(stored) == total(run["produce"])
    assert max(stored) - min(stored) <= workload["producers"] * workload["records_per_batch"]
    assert total(run["consume"]) == (sum(stored) if workload["consumers"] else 0)
    assert run["durability"] == "unknown"


@pytest.mark.parametrize(
    "flags",
    [("--acks", "1"), ("--record-size", "3"), ("--compression", "zstd"), ("--record-size", "900k")],
)
def test_consumers_read_all_that_was_produced(broker, flags):
    run = results("--brokers", broker.address, "--consumers", "3", *flags)
    assert total(run["consume"]) == total(run["produce"]) > 0
    assert broker.topics() == []


def test_unacknowledged_records_are_counted_and_have_no_latency(broker):
    run = results("--brokers", broker.address, "--acks", "0", "--rate", "4000", "--keep-topic")
    assert run["produce"]["latency_us"]["p50"] is None
    wait_for(lambda: sum(broker.end_offsets(run["topic"], 16)) - 16 == total(run["produce"]))


def test_refused_records_are_errors_and_no_throughput(broker):
    flags = ("--brokers", broker.address, "--set", "max.message.bytes=2000", "--json", "-")
    finished = bench(*BRIEF, "--scenario", "bulk", *flags)
    produce = json.loads(finished.stdout)["produce"]
    assert finished.returncode == 1
    assert produce["errors"] > 0
    assert produce["records"] == produce["mb_per_s"] == 0
    assert "MESSAGE_TOO_LARGE" in finished.stdout


@pytest.mark.parametrize(
    ("blow", "complaint"), [(signal.SIGSTOP, "has not answered"), (signal.SIGKILL, "lost the")]
)
def test_a_stalled_or_dead_broker_ends_the_run(broker, start, blow, complaint):
    running = start("bench", "--brokers", broker.address, "--timeout", "3s", *ENDLESS)
    wait_for(broker.is_under_load)
    broker.process.send_signal(blow)
    table, messages = running.communicate(timeout=PATIENCE_S)
    assert (running.returncode, table) == (1, "")
    assert complaint in messages.splitlines()[-1]


def test_ctrl_c_keeps_the_results_and_deletes_the_topic(broker, start):
    running = start("bench", "--brokers", broker.address, *ENDLESS)
    wait_for(broker.is_under_load)
    running.send_signal(signal.SIGINT)
    table, _ = running.communicate(timeout=PATIENCE_S)
    assert running.returncode == 1
    assert "because it was interrupted" in table
    assert broker.topics() == []


def test_every_scenario_runs_on_its_own_broker_which_leaves_nothing(tmp_path):
    settings = ("--set", "segment.bytes=8m", "--set", "journal.bytes=64m")
    report = results("--data-dir", tmp_path, "--durability", "write", *settings)
    scenarios = [run["workload"]["scenario"] for run in report["runs"]]
    assert scenarios == ["bulk", "keyed", "small", "wide", "latency"]
    assert all(run["server_cpu_s_per_gb"] > 0 for run in report["runs"])
    assert report["runs"][-1]["consume"]["latency_us"]["p50"] > 0
    assert report["durability"] == "write"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_its_own_broker_does_not_outlive_it(start, tmp_path, blow):
    running = start("bench", "--data-dir", tmp_path, *ENDLESS)
    assert any("started a broker" in line for line in running.stderr)
    (child,) = children_of(running)
    running.send_signal(blow)
    running.wait(PATIENCE_S)
    wait_for(lambda: not is_running(child))
    assert blow == signal.SIGKILL or list(tmp_path.iterdir()) == []


def test_replicated_scenarios_run_on_a_cluster_of_its_own_which_leaves_nothing(start, tmp_path):
    flags = ("--scenario", "latency,replicated,replicated-latency", "--set", "journal.bytes=8m")
    running = start("bench", *BRIEF, *flags, "--data-dir", tmp_path, "--json", "-")
    assert any("started ZooKeeper and 3 nodes" in line for line in running.stderr)
    children = children_of(running)
    output, messages = running.communicate(timeout=PATIENCE_S)
    assert running.returncode == 0, messages

    runs = json.loads(output)["runs"]
    assert [run["workload"]["replicas"] for run in runs] == [None, 3, 3]
    assert all(run["server_cpu_s_per_gb"] > 0 for run in runs)
    assert total(runs[-1]["consume"]) == total(runs[-1]["produce"]) > 0
    assert len(children) == 4
    assert not any(map(is_running, children))
    assert list(tmp_path.iterdir()) == []


def test_replicas_without_zookeeper_name_the_package(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    finished = bench("--replicas", "3", "--data-dir", tmp_path)
    assert finished.returncode == 1
    assert "apt-get install zookeeper" in finished.stderr
    assert list(tmp_path.iterdir()) == []


def test_more_replicas_than_the_brokers_have_nodes_are_refused(broker):
    finished = bench("--brokers", broker.address, "--replicas", "3")
    assert finished.returncode == 1
    assert "INVALID_REPLICATION_FACTOR" in finished.stderr


def test_a_setting_that_its_own_broker_refuses_is_explained(tmp_path):
    finished = bench("--data-dir", tmp_path, "--set", "journal.byte=64m")
    assert finished.returncode == 1
    assert "journal.bytes" in finished.stderr
    assert list(tmp_path.iterdir()) == []


def test_an_address_with_no_broker_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        finished = bench("--brokers", address)
    assert finished.returncode == 1
    assert address in finished.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    "flags",
    [
        ("--scenario", "huge"),
        ("--record-size", "1 parsec"),
        ("--producers", "0"),
        ("--replicas", "17"),
        ("--duration", "5"),
        ("--brokers", ","),
        ("--server-pid", "1"),
        ("--durability", "never"),
        ("--data-dir", "first", "--data-dir", "second"),
    ],
)
def test_wrong_usage_names_the_flag(flags):
    finished = bench(*flags)
    assert (finished.returncode, finished.stdout) == (2, "")
    (message,) = finished.stderr.splitlines()
    assert flags[0] in message


@pytest.mark.parametrize(
    "flags", [("--scenario", "bulk"), ("--scenario", "keyed"), ("--scenario", "latency")]
)
def test_the_library_gives_back_what_it_acknowledged(tmp_path, flags):
    run = results("--engine", "--data-dir", tmp_path, "--consumers", "2", *flags)
    assert run["engine"] is True
    assert total(run["consume"]) == total(run["produce"]) > 0
    assert run["produce"]["latency_us"]["p50"] > 0
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--replicas", "3"), "one replica"),
        (("--brokers", "127.0.0.1:1"), "--engine"),
        (("--scenario", "bulk", "--set", "max.message.bytes=2000"), "max.message.bytes"),
    ],
)
def test_what_the_library_cannot_do_is_named(tmp_path, flags, words):
    finished = bench(*BRIEF, "--engine", "--data-dir", tmp_path, *flags)
    assert finished.returncode != 0
    assert words in finished.stderr
    assert list(tmp_path.iterdir()) == []
