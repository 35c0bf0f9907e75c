"""Runs the real `millrace tune` briefly. How well it chooses is tested on a model, in C++."""

import json
import shlex
import signal

import pytest
from benching import PATIENCE_S, millrace
from browser import Page

WORKLOAD = ("--record-size", "200", "--rate", "20000", "--partitions", "4", "--keys", "1000")


def properties(path):
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    return dict(line.split("=") for line in lines)


def outputs(directory):
    names = {"--data-dir": "data", "--out": "my broker.properties", "--json": "tune.json"}
    return [f"{flag}={directory / name}" for flag, name in names.items()]


def test_its_files_start_a_broker_and_a_benchmark(tmp_path, start):
    page = tmp_path / "tune.html"
    finished = millrace("tune", *WORKLOAD, "--budget", "15s", "--html", page, *outputs(tmp_path))
    assert finished.returncode == 0, finished.stderr
    assert list((tmp_path / "data").iterdir()) == []

    report = json.loads((tmp_path / "tune.json").read_text())
    broker_file = tmp_path / "my broker.properties"
    assert set(properties(broker_file)) == {"journal.bypass.bytes", "log.segment.bytes"}
    assert properties(tmp_path / "my broker.client.properties") == report["client_settings"]
    rolling = [run for run in report["runs"] if run["stage"] == "segments"]
    assert rolling
    assert all(run["rolled_segments"] and run["deleted_segments"] for run in rolling)
    assert Page(page).charts == ["The frontier"]

    again = millrace(*shlex.split(report["bench_command"])[1:], "--json", "-")
    run = json.loads(again.stdout)
    assert (run["workload"], run["settings"]) == (report["workload"], report["settings"])

    flags = ("--config", broker_file, "--listen", "127.0.0.1:0", "--data-dir", tmp_path / "data")
    assert any("ready" in line for line in start("serve", *flags).stderr)


def test_ctrl_c_keeps_what_was_found_and_an_unreachable_p99_is_named(tmp_path, start):
    flags = ("--max-p99", "1us", "--duration", "200ms", "--warmup", "0", "--no-probe")
    running = start("tune", *WORKLOAD, *flags, *outputs(tmp_path))
    assert any("search: batch size" in line for line in running.stderr)
    running.send_signal(signal.SIGINT)
    table, _ = running.communicate(timeout=PATIENCE_S)

    assert running.returncode == 1
    assert "No settings were found" in table
    assert "ended early" in (tmp_path / "my broker.properties").read_text()
    assert len(json.loads((tmp_path / "tune.json").read_text())["runs"]) >= 2
    assert list((tmp_path / "data").iterdir()) == []


def test_it_never_writes_over_the_users_own_settings(tmp_path):
    config = tmp_path / "server.properties"
    config.write_text("log.dirs=/precious")
    finished = millrace("tune", "--config", config, "--out", f"{tmp_path}/./{config.name}")
    assert (finished.returncode, config.read_text()) == (2, "log.dirs=/precious")


@pytest.mark.parametrize(
    "flags",
    [
        ("--budget", "1s"),
        ("--budget", "20s", "--duration", "10s"),
        ("--scenario", "ramp"),
        ("--acks", "0"),
        ("--max-p99", "0"),
    ],
)
def test_wrong_usage_names_the_flag(flags):
    finished = millrace("tune", *flags)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert flags[0] in finished.stderr
