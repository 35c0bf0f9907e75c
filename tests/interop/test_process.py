"""How the program starts, refuses to start, and stops."""

import errno
import os
import re
import resource
import shutil
import signal
import socket
import subprocess

import pytest
import seccomp
from clients import assert_reads_back, kcat, produce_with_kcat
from node import TIMEOUT_S

NOBODY = 65534

pytestmark = pytest.mark.one_node("it is about how one process starts and stops")


def run(command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S, **options)


def assert_refuses(command, status, cause, fix, **options):
    result = run(command, **options)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert re.fullmatch(f"error: .*{cause}.*{fix}.*\n", result.stderr), result.stderr


@pytest.fixture
def unprivileged(node, directory):
    """Process options that drop root, if we have it, with the node's files put within reach."""
    if os.geteuid() != 0:
        return {}
    node.program = shutil.copy(node.program, directory)
    os.chown(directory, NOBODY, NOBODY)
    return {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": directory}


@pytest.fixture
def taken_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"


def test_an_ordinary_user_with_default_limits_can_serve(node, lines, unprivileged):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
        locked = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
        locked = locked if 0 <= locked < 8 << 20 else 8 << 20
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (locked, locked))

    node.start(preexec_fn=limit, **unprivileged)
    produce_with_kcat(node, lines)
    node.stop()
    node.start(preexec_fn=limit, **unprivileged)
    assert_reads_back(node, lines)
    assert node.counters()["read_splice_bytes"] > 0


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly_with_a_client_connected(node, signal_number):
    node.start()
    host, port = node.address.split(":")
    with socket.create_connection((host, int(port))) as client:
        client.sendall(b"\0\0\0\x20half a request")
        kcat(node, "-L")  # By its answer, the earlier connection has been accepted.
        node.stop(signal_number)
    assert node.log().endswith("stopped cleanly\n")


@pytest.mark.parametrize("flag", ["--listen", "--metrics"])
def test_a_port_in_use(node, taken_address, flag):
    assert_refuses(node.command(flag, taken_address), 1, taken_address, flag)


def test_a_locked_directory(node):
    node.start()
    assert_refuses(node.command(), 1, str(node.data_dir), "--data-dir")


@pytest.mark.parametrize("threads", [1, 2, 3, 4])
def test_too_few_threads(node, unprivileged, threads):
    def limit():
        resource.setrlimit(resource.RLIMIT_NPROC, (threads, threads))

    unchecked = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}  # That check needs a thread too.
    options = {"preexec_fn": limit, "env": unchecked, **unprivileged}
    assert_refuses(node.command(), 1, "cannot start a thread", "ulimit -u", **options)


@pytest.mark.parametrize("subdirectory", ["", "missing"])
def test_an_unwritable_directory(node, unprivileged, subdirectory):
    node.data_dir.mkdir(mode=0o555)
    cause = f"{node.data_dir}.*Permission denied"
    node.data_dir /= subdirectory
    assert_refuses(node.command(), 1, cause, "--data-dir", **unprivileged)


@pytest.mark.parametrize("error", [errno.EPERM, errno.ENOSYS])
def test_io_uring_forbidden(node, error):
    def forbid():
        rules = seccomp.SyscallFilter(seccomp.ALLOW)
        rules.add_rule(seccomp.ERRNO(error), "io_uring_setup")
        rules.load()

    assert_refuses(node.command(), 1, "io_uring", "seccomp", preexec_fn=forbid)


@pytest.mark.parametrize(
    ("arguments", "cause", "fix"),
    [
        (["--set", "num.partition=3"], "not a setting", r"did you mean num\.partitions"),
        (["--set", "journal.bytes=1k"], "out of range", "1 MiB"),
        (["--set", "authorizer.class.name=Acl"], "cannot be honoured", "remove it"),
        (["--set", "shards"], "no value", "KEY=VALUE"),
        (["--durability", "a\nb\x1b"], r"a\\x0ab\\x1b", "fsync or write"),
        (["--listen", "9092"], "not HOST:PORT", "127.0.0.1:9092"),
        (["--memory", "1k"], "too small", "at least"),
        (["--no-such-flag"], "--no-such-flag", "--help"),
    ],
)
def test_a_bad_setting(node, arguments, cause, fix):
    assert_refuses(node.command(*arguments), 2, cause, fix)
    assert not node.data_dir.exists()


def test_a_missing_settings_file(node, directory):
    command = node.command("--config", directory / "absent")
    assert_refuses(command, 1, "absent: No such file", "--config")


@pytest.mark.parametrize("command", [[], ["serve"], ["bench"], ["settings"]])
def test_help_has_an_example(program, command):
    assert "Example:" in run([program, *command, "--help"], check=True).stdout


def test_version(program):
    assert re.fullmatch(r"millrace \d+\.\d+\.\d+\n", run([program, "--version"], check=True).stdout)
