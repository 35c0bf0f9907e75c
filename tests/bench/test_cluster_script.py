"""Runs scripts/cluster as a user would."""

import os
import random
import re
import shlex
import signal
import socket
import subprocess

import pytest
from benching import MILLRACE, PATIENCE_S, ROOT, is_running, wait_for

SCRIPT = ROOT / "scripts/cluster"


@pytest.fixture
def port():
    """The first of three free ones, below those that the kernel hands out."""
    for first in random.sample(range(20000, 30000), 100):
        try:
            for each in range(first, first + 3):
                socket.create_server(("127.0.0.1", each)).close()
        except OSError:
            continue
        return first
    pytest.fail("no three ports in a row are free")


@pytest.fixture
def command(directory, port):
    flags = ["--dir", directory, f"--port={port}", "--millrace", MILLRACE]
    return [SCRIPT, *flags, "--set", "journal.bytes=8m"]


@pytest.fixture
def start(command):
    """Gives the script's process, and what it has printed once it is ready."""
    processes = []

    def start():
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return processes[-1], read_until(processes[-1], "Ctrl-C")

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def read_until(process, mark):
    text = ""
    while mark not in text:
        line = process.stdout.readline()
        assert line, text
        text += line
    return text


def run(*command, **options):
    return subprocess.run(
        command, capture_output=True, text=True, timeout=PATIENCE_S, cwd=ROOT, **options
    )


def kcat(port, *flags, **options):
    return run("kcat", f"-b127.0.0.1:{port}", "-tt", *flags, check=True, **options).stdout


def pids_in(text):
    return [int(pid) for pid in re.findall(r"pid (\d+)", text)]


def test_it_outlives_a_node_stops_cleanly_and_finds_its_data_again(start, command, directory, port):
    script, banner = start()
    pids = pids_in(banner)
    assert len(pids) == 4
    assert f"127.0.0.1:{port},127.0.0.1:{port + 1},127.0.0.1:{port + 2}" in banner
    kcat(port, "-P", input="kept\n")
    assert re.search(r"replicas: \d,\d,\d,", kcat(port, "-L"))
    assert "a cluster runs in" in run(*command).stderr

    os.kill(int((directory / "node2/pid").read_text()), signal.SIGKILL)
    assert "node 2 ended with signal 9" in read_until(script, "\n")
    restarted = run(*shlex.split(re.search(r"To start it again: (.*)", banner)[1]), check=True)
    assert f"127.0.0.1:{port + 1}" in restarted.stdout

    script.send_signal(signal.SIGINT)
    assert script.wait(PATIENCE_S) == 0
    assert not any(map(is_running, pids + pids_in(restarted.stdout)))
    logs = [path.read_text() for path in directory.glob("node*/log")]
    assert ["stopped cleanly" in log for log in logs] == [True] * 3

    script, banner = start()
    assert kcat(port + 2, "-C", "-obeginning", "-c1") == "kept\n"
    script.kill()
    wait_for(lambda: not any(map(is_running, pids_in(banner))))


def test_a_busy_port_is_named(command, port):
    with socket.create_server(("127.0.0.1", port + 1)):
        finished = run(*command)
    assert finished.returncode == 1
    assert f"port {port + 1}" in finished.stderr
    assert "--port" in finished.stderr


def test_a_node_that_fails_to_start_is_quoted(command):
    finished = run(*command, "--set", "journal.byte=8m")
    assert finished.returncode == 1
    assert "node 1 did not start" in finished.stderr
    assert "journal.bytes" in finished.stderr


def test_a_restart_needs_a_cluster(directory):
    finished = run(SCRIPT, "restart", "2", "--dir", directory)
    assert finished.returncode == 1
    assert "no cluster runs in" in finished.stderr


@pytest.mark.parametrize(
    "flags",
    [("--port", "x"), ("--dir",), ("--millrace", "none"), ("--listen", ":1"), ("restart", "4")],
)
def test_wrong_usage_names_the_argument(flags):
    finished = run(SCRIPT, *flags)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert flags[0] in finished.stderr
