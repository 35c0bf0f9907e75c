"""Runs the real program, on loopback unless it is given a network of its own."""

import contextlib
import http.client
import os
import re
import signal
import socket
import subprocess
import time
from collections import Counter
from pathlib import Path

TIMEOUT_S = 120
MORTAL = ("setpriv", "--pdeathsig", "KILL")  # A launcher for what must not outlive the tests.


def wait_until(condition, describe):
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.02)
    return value


def flags_for(settings):
    return [f"--set={name}={value}" for name, value in settings.items()]


@contextlib.contextmanager
def reserved_port():
    """A node can listen on it, and meanwhile the kernel gives it to nobody else."""
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        yield reservation.getsockname()[1]


class Node:
    """One data directory, and the process that serves it, if there is one."""

    def __init__(self, program, directory, port=0, launcher=(), host="127.0.0.1"):
        """`launcher` is a command that prepares the process and then becomes the program."""
        self.program = program
        self.host = host
        self.port = port
        self.launcher = launcher
        self.data_dir = directory / "data"
        self.log_path = directory / "millrace.log"
        self.process = None
        self.address = None

    def command(self, *arguments):
        """Later arguments override these, but --data-dir adds one. The small journal wraps."""
        return [
            *(self.program, "serve", "--data-dir", self.data_dir, "--shards", "2"),
            *("--listen", f"{self.host}:{self.port}", "--metrics", f"{self.host}:0"),
            *("--set", "num.partitions=16", "--set", "journal.bytes=8MiB"),
            *("--set", "offsets.topic.num.partitions=2", "--set", "shard.stall.warning.ms=1h"),
            *arguments,
        ]

    def launch(self, *arguments, **process_options):
        command = [*self.launcher, *self.command(*arguments)]
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(command, stderr=log, **process_options)

    def start(self, *arguments, **process_options):
        self.launch(*arguments, **process_options)
        self.await_ready()

    def await_ready(self):
        self.address = wait_until(self._ready_address, self.log)

    def await_lock(self):
        """Returns as soon as the process has opened its directory, and so begins recovery."""
        descriptors = Path(f"/proc/{self.process.pid}/fd")
        lock = self.data_dir / ".lock"
        while self.process.poll() is None:
            with contextlib.suppress(FileNotFoundError):
                if any(descriptor.readlink() == lock for descriptor in descriptors.iterdir()):
                    return

    def _ready_address(self):
        assert self.process.poll() is None, self.log()
        found = re.search(r"ready on (\S+) ", self.log())
        return found and found[1]

    def log(self):
        return self.log_path.read_text()

    def stop(self, signal_number=signal.SIGTERM, statuses=(0,)):
        self.process.send_signal(signal_number)
        assert self.process.wait(TIMEOUT_S) in statuses, self.log()
        self.process = None

    def freeze(self):
        """Returns when every thread has stopped."""
        self.process.send_signal(signal.SIGSTOP)
        assert self.process.returncode is None, self.log()
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        status = self.process.wait()
        self.process = None
        assert status == -signal.SIGKILL, f"it had died already:\n{self.log()}"

    def metrics_address(self):
        return re.search(r"metrics on ([^\s\"]+)", self.log())[1]

    def get(self, route):
        """Returns the status and the body."""
        connection = http.client.HTTPConnection(self.metrics_address(), timeout=TIMEOUT_S)
        with contextlib.closing(connection):
            connection.request("GET", route)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    def metrics(self):
        return self.get("/metrics?survey=no")[1]

    def link_figure(self, name, peer, transport):
        """Its sum over the shards."""
        labels = f'peer="{peer}",transport="{transport}"'
        pattern = rf"^millrace_link_{name}\S+{labels}}} (\d+)$"
        return sum(map(int, re.findall(pattern, self.metrics(), re.M)))

    def counters(self):
        """Each counter's sum over the shards, by its short name."""
        page = self.metrics()
        totals = Counter()
        for name, value in re.findall(r'^millrace_(\w+)_total\{shard="\d+"\} (\d+)$', page, re.M):
            totals[name] += int(value)
        return dict(totals)
