"""Runs the real program, on loopback."""

import os
import re
import signal
import subprocess
import time
import urllib.request
from collections import Counter

TIMEOUT_S = 120


def wait_until(condition, describe):
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.02)
    return value


class Node:
    """One data directory, and the process that serves it, if there is one."""

    def __init__(self, program, directory, port=0, launcher=()):
        """`launcher` is a command that prepares the process and then becomes the program."""
        self.program = program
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
            *("--listen", f"127.0.0.1:{self.port}", "--metrics", "127.0.0.1:0"),
            *("--set", "num.partitions=16", "--set", "journal.bytes=8MiB"),
            *("--set", "offsets.topic.num.partitions=2"),
            *arguments,
        ]

    def launch(self, *arguments, **process_options):
        command = [*self.launcher, *self.command(*arguments)]
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(command, stderr=log, **process_options)

    def start(self, *arguments, **process_options):
        self.launch(*arguments, **process_options)
        self.address = wait_until(self._ready_address, self.log)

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

    def kill(self):
        self.process.kill()
        status = self.process.wait()
        self.process = None
        assert status == -signal.SIGKILL, f"it had died already:\n{self.log()}"

    def metrics_address(self):
        return re.search(r"metrics on (\S+)", self.log())[1]

    def counters(self):
        """Each counter's sum over the shards, by its short name."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.metrics_address()}/metrics", timeout=TIMEOUT_S) as reply:
            page = reply.read().decode()
        totals = Counter()
        for name, value in re.findall(r'^millrace_(\w+)_total\{shard="\d+"\} (\d+)$', page, re.M):
            totals[name] += int(value)
        return dict(totals)
