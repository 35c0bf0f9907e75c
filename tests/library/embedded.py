"""Drives embedded_node, a process that has the library inside it."""

import contextlib
import subprocess
from typing import NamedTuple

from node import MORTAL, TIMEOUT_S

OK, NOT_FOUND, TIMED_OUT, NOT_LEADER, TOO_FEW_REPLICAS, UNAVAILABLE = 0, 3, 11, 22, 23, 24
NOTHING_WRITTEN, WRITTEN, MAYBE_WRITTEN = range(3)
SMALL = {"shards": 2, "journal.bytes": "8MiB", "offsets.topic.num.partitions": 2}


class Answer(NamedTuple):
    code: int
    effect: int
    offset: int
    node: int
    text: str


class Embedded:
    def __init__(self, build, directory, settings=None):
        self.program = build / "tests/library/embedded_node"
        self.settings = {"log.dirs": directory, **SMALL, **(settings or {})}
        self.process = None

    def start(self):
        settings = [f"{name}={value}" for name, value in self.settings.items()]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([*MORTAL, self.program, *settings], **pipes)
        assert self.process.stdout.readline() == "ready\n"

    def ask(self, verb, topic="-", index=0, text="-", *numbers):
        print(verb, topic, index, text, *(numbers or [0]), file=self.process.stdin, flush=True)
        *figures, found = self.process.stdout.readline().split(" ", 4)
        return Answer(*map(int, figures), found.strip())

    def call(self, *words):
        answer = self.ask(*words)
        assert answer.code == OK, answer
        return answer

    def close(self):
        self.process.communicate(timeout=TIMEOUT_S)
        assert self.process.returncode == 0
        self.process = None

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None


@contextlib.contextmanager
def embedded(build, directory, settings=None):
    """Started. If it is left running, it must close cleanly."""
    node = Embedded(build, directory, settings)
    try:
        node.start()
        yield node
        if node.process:
            node.close()
    finally:
        node.kill()
