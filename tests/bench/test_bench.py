"""Runs the real `millrace bench`, and checks its counts and its cleaning up. Never its speed."""

import json
import signal
import socket
import time
from collections import Counter

import pytest
from benching import (
    BRIEF,
    ENDLESS,
    PATIENCE_S,
    bench,
    children_of,
    is_running,
    results,
    total,
    wait_for,
)


@pytest.mark.parametrize("scenario", ["bulk", "keyed", "small", "wide", "latency"])
def test_counts_equal_what_the_broker_stored(broker, scenario):
    run = results("--brokers", broker.address, "--scenario", scenario, "--keep-topic")
    workload = run["workload"]
    stored = [end - 1 for end in broker.end_offsets(run["topic"], workload["partitions"])]

    assert run["produce"]["records"] > 0
    assert sum(stored) == total(run["produce"])
    assert max(stored) - min(stored) <= workload["producers"] * workload["records_per_batch"]
    assert total(run["consume"]) == (sum(stored) if workload["consumers"] else 0)
    assert run["read_back"]["records"] == sum(stored)
    assert sum(run["histograms_us"]["produce"]["counts"]) == run["produce"]["records"]
    assert run["durability"] == "unknown"
    assert "device" not in run


@pytest.mark.parametrize(
    "flags",
    [("--acks", "1"), ("--record-size", "3"), ("--compression", "zstd"), ("--record-size", "900k")],
)
def test_consumers_read_all_that_was_produced(broker, flags):
    run = results("--brokers", broker.address, "--consumers", "3", *flags)
    assert total(run["consume"]) == total(run["produce"]) == run["read_back"]["records"] > 0
    assert run["consume"]["latency_us"]["p50"] > 0
    assert broker.topics() == []


@pytest.mark.parametrize(
    "setting", ["compression.type=lz4", "message.timestamp.type=LogAppendTime"]
)
def test_batches_that_the_broker_rewrites_are_still_counted_back(broker, setting):
    run = results("--brokers", broker.address, "--rate", "5000", "--set", setting)
    assert run["read_back"]["records"] == total(run["produce"]) > 0


@pytest.mark.parametrize("codec", ["none", "zstd"])
def test_a_client_reads_the_users_payloads_under_skewed_keys(broker, tmp_path, codec):
    lines = {f"event {number} " + "x" * number for number in range(300)}
    (tmp_path / "events").write_text("\ufeff" + "\r\n".join(lines))
    workload = tmp_path / "load.properties"
    workload.write_text("payload-file: events\r\nkeys = 100 \r\nskew=1.5\r\nrate=1\r\nlinger=5ms")
    flags = ("--workload", workload, "--rate", "8000", "--compression", codec, "--keep-topic")
    run = results("--brokers", broker.address, *flags)

    output = broker.kcat("-C", "-e", "-q", "-o", "1", "-t", run["topic"], "-f", "%p|%k|%s\n")
    records = [line.split("|") for line in output.splitlines()]
    assert len(records) == total(run["produce"]) > 1000
    assert {value for _, _, value in records} <= {line.strip() for line in lines}
    keys = Counter(key for _, key, _ in records)
    assert len({(partition, key) for partition, key, _ in records}) == len(keys)
    assert 0.3 < keys["key-00000000"] / len(records) < 0.5
    assert 1 < run["batches"]["records"] < run["workload"]["records_per_batch"]


def test_a_stall_is_charged_to_every_record_that_it_holds_up(broker, start):
    flags = ("--rate", "2000", "--batch-size", "1", "--duration", "3s", "--warmup", "0")
    running = start("bench", "--brokers", broker.address, *flags, "--json", "-")
    wait_for(broker.is_under_load)
    broker.process.send_signal(signal.SIGSTOP)
    time.sleep(0.3)
    broker.process.send_signal(signal.SIGCONT)
    run = json.loads(running.communicate(timeout=PATIENCE_S)[0])
    assert run["produce"]["latency_us"]["p99"] > 200_000
    assert max(run["timeline"]["slowest_ack_us"]) > 200_000


def test_a_flipped_bit_on_the_disk_fails_the_run(broker, start):
    flags = ("--rate", "4000", "--batch-size", "256k", "--partitions", "1", "--producers", "1")
    running = start("bench", "--brokers", broker.address, *flags, "--duration=2s", "--warmup=0")
    topic = wait_for(broker.topics)[0]
    wait_for(lambda: broker.end_offsets(topic, 1)[0] > 512)
    with next(broker.directory.glob(f"{topic}-0/*.log")).open("r+b") as segment:
        segment.seek(100_000)
        flipped = bytes([segment.read(1)[0] ^ 1])
        segment.seek(100_000)
        segment.write(flipped)
    table, messages = running.communicate(timeout=PATIENCE_S)
    assert running.returncode == 1
    assert "FAILED" in table
    assert "offset 1 of partition 0 is damaged" in messages.splitlines()[-1]


def test_consumers_go_on_where_retention_has_overtaken_them(broker):
    flags = ("--scenario", "retention", "--set=segment.bytes=1m", "--set=retention.bytes=2m")
    run = results("--brokers", broker.address, *flags, "--partitions", "2", "--consumers", "1")
    check = run["read_back"]
    assert check["intact"]
    assert check["unchecked_records"] > 0
    assert check["records"] + check["unchecked_records"] == total(run["produce"])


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
    settings = ("--set", "segment.bytes=4m", "--set", "journal.bytes=64m", "--max-data", "1500m")
    report = results("--data-dir", tmp_path, "--durability", "write", *settings)
    runs = {run["workload"]["scenario"]: run for run in report["runs"]}
    assert " ".join(runs) == "bulk keyed small wide latency backlog retention ramp"
    assert report["durability"] == "write"
    assert report["host"]["drives"][0]["filesystem"]
    for run in runs.values():
        assert run["read_back"]["intact"]
        assert run["server_cpu_s_per_gb"] > 0
        assert run["device"]["mb_per_s"] > 0
    assert runs["latency"]["consume"]["latency_us"]["p50"] > 0
    assert runs["backlog"]["backlog"]["evicted"]
    assert runs["backlog"]["backlog"]["beside_producers"]["records"] == total(
        runs["backlog"]["consume"]
    )
    assert runs["retention"]["shards"][0]["counters"]["deleted_segments"] > 0
    assert len(runs["ramp"]["ramp"]["steps"]) > 1
    assert list(tmp_path.iterdir()) == []


def test_several_drives_and_shards_each_have_their_part(tmp_path):
    drives = [tmp_path / name for name in ("one", "two")]
    flags = ("--partitions", "8", "--rate", "20000", "--shards", "2", "--precondition", "16m")
    run = results(*(f"--data-dir={drive}" for drive in drives), *flags)
    assert [drive["partitions"] for drive in run["drives"]] == [4, 4]
    assert sum(drive["mb_per_s"] for drive in run["drives"]) == pytest.approx(
        run["produce"]["mb_per_s"]
    )
    assert [shard["counters"]["appended_bytes"] > 0 for shard in run["shards"]] == [True, True]
    assert [drive["precondition"]["bytes"] for drive in run["host"]["drives"]] == [16 << 20] * 2
    assert [list(drive.iterdir()) for drive in drives] == [[], []]


@pytest.mark.parametrize("shards", [16, 64])
def test_records_come_back_whole_from_many_shards(tmp_path, shards):
    flags = ("--scenario", "keyed", "--partitions", "128", "--producers", "8", "--no-probe")
    sizes = (f"--set=memory={32 * shards}m", "--set=journal.bytes=8m")
    run = results("--data-dir", tmp_path, "--shards", str(shards), *flags, *sizes)
    assert run["read_back"]["intact"]
    assert run["read_back"]["records"] == total(run["produce"])
    assert [shard["counters"]["appended_bytes"] > 0 for shard in run["shards"]] == [True] * shards


def test_a_run_ends_at_its_share_of_the_disk(tmp_path):
    flags = ("--scenario", "bulk", "--duration", "1h", "--max-data", "400m", "--no-probe")
    run = results("--data-dir", tmp_path, *flags)
    assert any("--max-data" in warning for warning in run["warnings"])
    assert run["read_back"]["records"] == total(run["produce"])


def test_a_run_on_a_disk_that_it_cannot_see_is_bounded_too(broker):
    flags = ("--scenario", "bulk", "--duration", "1h", "--max-data", "64m")
    run = results("--brokers", broker.address, *flags)
    assert any("--max-data" in warning for warning in run["warnings"])


def test_a_config_file_never_leads_to_the_users_own_data(tmp_path):
    config = tmp_path / "server.properties"
    config.write_text(
        f"log.dirs={tmp_path}/precious\nnum.io.threads=8\ndurability=write\nio.depth=4\n"
        "log.retention.ms=-1\nlog.retention.hours=1"
    )
    run = results("--data-dir", tmp_path, "--config", config, "--rate", "100", "--no-probe")
    assert (run["durability"], run["settings"]) == (
        "write",
        {"io.depth": "4", "log.retention.ms": "-1"},
    )
    assert list(tmp_path.iterdir()) == [config]


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_its_own_broker_does_not_outlive_it(start, tmp_path, blow):
    running = start("bench", "--data-dir", tmp_path, "--no-probe", *ENDLESS)
    assert any("started a broker" in line for line in running.stderr)
    (child,) = children_of(running)
    running.send_signal(blow)
    running.wait(PATIENCE_S)
    wait_for(lambda: not is_running(child))
    assert blow == signal.SIGKILL or list(tmp_path.iterdir()) == []


def test_replicated_scenarios_run_on_a_cluster_of_its_own_which_leaves_nothing(start, tmp_path):
    flags = ("--scenario", "latency,replicated,replicated-latency", "--set", "journal.bytes=8m")
    flags += ("--acks", "1")
    running = start("bench", *BRIEF, *flags, "--data-dir", tmp_path, "--json", "-")
    assert any("started ZooKeeper and 3 nodes" in line for line in running.stderr)
    children = children_of(running)
    output, messages = running.communicate(timeout=PATIENCE_S)
    assert running.returncode == 0, messages

    runs = json.loads(output)["runs"]
    assert [run["workload"]["replicas"] for run in runs] == [None, 3, 3]
    assert all(run["server_cpu_s_per_gb"] > 0 for run in runs)
    assert all(run["read_back"]["records"] == total(run["produce"]) for run in runs)
    assert total(runs[-1]["consume"]) > 0
    assert len(children) == 4
    assert not any(map(is_running, children))
    assert list(tmp_path.iterdir()) == []


def test_replicas_without_zookeeper_name_the_package(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    finished = bench("--replicas", "3", "--data-dir", tmp_path, "--no-probe")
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
        ("--data-dir", "first,second"),
        ("--record-size", "9-3"),
        ("--skew", "1"),
        ("--set", "no value"),
        ("--set", "zookeeper.connect=127.0.0.1:1"),
        ("--payload-file", "/no/such/file"),
        ("--workload", "/no/such/file"),
        ("--sweep", "batchsize=1,2"),
        ("--sweep", "partitions=1,1"),
        ("--io-paths", "--brokers", "127.0.0.1:1"),
        ("--csv", "-", "--json", "-"),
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
    run = results("--engine", "--data-dir", tmp_path, "--consumers", "2", "--no-probe", *flags)
    assert run["engine"] is True
    assert total(run["consume"]) == total(run["produce"]) == run["read_back"]["records"] > 0
    assert run["produce"]["latency_us"]["p50"] > 0
    assert list(tmp_path.iterdir()) == []


def test_the_library_serves_a_backlog_and_outlives_retention(tmp_path):
    flags = ("--scenario", "backlog,retention", "--set", "segment.bytes=2m", "--max-data", "900m")
    backlog, retention = results("--engine", "--data-dir", tmp_path, "--no-probe", *flags)["runs"]
    assert backlog["consume"]["records"] * 1024 == backlog["backlog"]["bytes"] > 400 << 20
    assert retention["read_back"]["intact"]
    assert retention["read_back"]["unchecked_records"] > 0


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
