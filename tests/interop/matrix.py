"""One small driver program for each client library, all of which speak the same lines.

    DRIVER produce ADDRESS   Each line of input holds records, with spaces between them. The driver
                             sends them to TOPIC, and prints "sent" when all are acknowledged.
    DRIVER consume ADDRESS   Reads TOPIC as a member of GROUP, and prints a record to a line. It
                             leaves the group when its input ends.
    DRIVER log-in ADDRESS    Each line of input is `AUTHORITY MECHANISM USER PASSWORD TOPIC`. The
                             driver logs in so over TLS, sends the user's name to that topic, and
                             prints the first value that it reads from partition 0.

A record is `key,value,name=value,...`, where "null" stands for null. Some drivers also have the
commands `transact`, `acls` and `consume-kip-848`, which fail with the client's own message.
kafka-go and aiokafka have no `log-in`. sarama's `log-in-v0` uses version 0 of SaslHandshake.

Drivers keep their client's defaults, except where they say so, and except that a new group starts
at the first record and that heartbeats and commits come every 100 ms. They are processes even where
they are Python, since kafka-python's module has the same name as bench/peers/kafka.py.
"""

import contextlib
import functools
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import golang
import kafka
from clients import java, java_command
from node import TIMEOUT_S, wait_until

DRIVERS = Path(__file__).with_name("drivers")


@functools.cache
def _compile_java():
    """Returns the driver's classpath. Debian's runtime has the compiler, though no `javac`."""
    jars, classes = kafka.classpath(), kafka.CACHE / "java-driver"
    (client,) = Path(jars).parent.glob("kafka-clients-*.jar")
    java(jars, "com.sun.tools.javac.Main", "-cp", client, "-d", classes, DRIVERS / "Driver.java")
    return f"{jars}:{classes}"


def driver(client):
    """The start of its command line."""
    if client == "java":
        return java_command(_compile_java(), "Driver")
    if client in ("franz-go", "kafka-go", "sarama"):
        return [golang.build("tests/interop/go"), client]
    return [sys.executable, DRIVERS / f"with_{client.replace('-', '_')}.py"]


class Running:
    """A program whose input is a pipe, and whose output can be looked at while it runs."""

    def __init__(self, process, files):
        self._process = process
        self._files = files

    def tell(self, line):
        print(line, file=self._process.stdin, flush=True)

    def lines(self):
        return (self._files / "out").read_text().split("\n")[:-1]

    def errors(self):
        return (self._files / "err").read_text()

    def wait_until(self, condition):
        """Fails at once if the program ends first."""

        def holds():
            assert self._process.poll() is None, self.errors()[-4000:]
            return condition()

        wait_until(holds, lambda: self.errors()[-4000:])

    def status(self):
        return self._process.wait(TIMEOUT_S)

    def interrupt(self):
        self._process.send_signal(signal.SIGINT)
        self.finish()

    def finish(self):
        self._process.stdin.close()
        assert self.status() == 0, self.errors()[-4000:]


@contextlib.contextmanager
def running(*command):
    # A shell's background job ignores SIGINT, and its children would too.
    command = ("env", "--default-signal=INT", *command)
    with tempfile.TemporaryDirectory() as name:
        files = Path(name)
        with (files / "out").open("w") as out, (files / "err").open("w") as err:
            streams = {"stdin": subprocess.PIPE, "stdout": out, "stderr": err}
            process = subprocess.Popen(command, text=True, process_group=0, **streams)
        with process:
            try:
                yield Running(process, files)
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)  # kcat is its driver's child.
