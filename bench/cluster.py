"""Starts the processes of a cluster on this host: Debian's ZooKeeper, and `millrace serve`.

It needs only the standard library. Each process has a session of its own, so Ctrl-C reaches only
the caller, which decides the order in which they stop.
"""

import contextlib
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path

from namespaces import VirtualLan

LOOPBACK = "127.0.0.1"
NODE_IDS = (1, 2, 3)
START_TIMEOUT_S = 600
STOP_TIMEOUT_S = 120
# Debian's jar names the libraries that it needs, but for one that writes its log.
ZOOKEEPER_JARS = (Path("/usr/share/java/zookeeper.jar"), Path("/usr/share/java/slf4j-simple.jar"))
# A small JVM that starts quickly, and leaves nothing in /tmp when it is killed.
ZOOKEEPER_JVM = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")


class BenchError(Exception):
    """A failure whose message names the cause."""


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as server:
        return int(server.getsockname()[1])


def share_of(cpus: Sequence[int], index: int) -> Sequence[int]:
    """Every node of a cluster gets as many, and they share one only if there are too few."""
    each = max(len(cpus) // len(NODE_IDS), 1)
    return cpus[index * each % len(cpus) :][:each]


class Server:
    """A directory, and the process that serves it. Each start adds to the same log.

    `prefix` is a command that turns into the process, such as `ip netns exec NAME` or `taskset`.
    """

    def __init__(self, name: str, directory: Path, ready_mark: str, prefix: Sequence[str]) -> None:
        self.name = name
        self.directory = directory
        self.data_dir = directory / "data"
        self.log_path = directory / "log"
        self.process: subprocess.Popen[bytes] | None = None
        self._ready_mark = ready_mark
        self._prefix = prefix
        self._log_start = 0

    def _launch(self, command: Sequence[str | Path]) -> None:
        assert not self.is_running()
        self.directory.mkdir(parents=True, exist_ok=True)
        with self.log_path.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                [*self._prefix, *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def await_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while self._ready_mark not in self.log():
            if not self.is_running() or time.monotonic() > deadline:
                raise BenchError(f"{self.name} did not start. {self.last_words()}")
            time.sleep(0.005)

    def log(self) -> str:
        """The whole lines that its latest start has written."""
        with self.log_path.open("rb") as log:
            log.seek(self._log_start)
            return log.read().rpartition(b"\n")[0].decode(errors="replace")

    def last_words(self) -> str:
        return "\n  ".join([f"The log of {self.name} ends:", *self.log().splitlines()[-10:]])

    @property
    def pid(self) -> int:
        assert self.process
        return self.process.pid

    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def send_signal(self, number: int) -> None:
        if self.process:
            self.process.send_signal(number)

    def stop(self) -> int | None:
        self.send_signal(signal.SIGTERM)
        return self.await_exit()

    def await_exit(self) -> int | None:
        """Kills it if it takes too long. Returns the exit status, if it was ever started."""
        if not self.process:
            return None
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(STOP_TIMEOUT_S)
        self.kill()
        return self.process.returncode

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


class ZooKeeper(Server):
    """One server, which listens on `host` only. Port 0 picks one, which restarts keep."""

    def __init__(
        self, directory: Path, *, host: str = LOOPBACK, port: int = 0, prefix: Sequence[str] = ()
    ) -> None:
        # The last part that it starts is the one that logs this.
        super().__init__("ZooKeeper", directory, "server.ContainerManager", prefix)
        self.host = host
        self.port = port or free_port()

    def address(self) -> str:
        return f"{self.host}:{self.port}"

    def start(self) -> None:
        java = shutil.which("java")
        if not java or not all(jar.exists() for jar in ZOOKEEPER_JARS):
            raise BenchError("ZooKeeper is not installed: run `apt-get install zookeeper`")
        settings = {
            "dataDir": self.data_dir.resolve(),
            "clientPortAddress": self.host,
            "clientPort": self.port,
            "tickTime": 500,
            # Otherwise it cuts a node's zookeeper.session.timeout.ms down to 20 ticks.
            "maxSessionTimeout": 600_000,
            "admin.enableServer": "false",
        }
        self.directory.mkdir(parents=True, exist_ok=True)
        config = self.directory / "zoo.cfg"
        config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        jvm = [java, *ZOOKEEPER_JVM, "-cp", ":".join(map(str, ZOOKEEPER_JARS))]
        self._launch([*jvm, "org.apache.zookeeper.server.ZooKeeperServerMain", config])
        self.await_ready()

    def writes(self) -> int:
        """How many transactions it has made. The start and the end of a session are among them."""
        with socket.create_connection((self.host, self.port), STOP_TIMEOUT_S) as connection:
            connection.sendall(b"srvr")
            return int(re.findall(r"Zxid: (\w+)", connection.makefile().read())[0], 16)

    def expired_sessions(self) -> int:
        """Since its latest start."""
        return self.log().count("Expiring session")


class Node(Server):
    """`millrace serve` with `flags`, listening on `host`. Port 0 picks one at every start.

    With the address of a `zookeeper` it joins that cluster. If `host` is not loopback, `flags` must
    then set cluster.secret or peer.allow.unauthenticated.
    """

    def __init__(
        self,
        millrace: Path,
        directory: Path,
        flags: Sequence[str] = (),
        *,
        zookeeper: str | None = None,
        node_id: int = 1,
        host: str = LOOPBACK,
        port: int = 0,
        prefix: Sequence[str] = (),
    ) -> None:
        name = f"node {node_id}" if zookeeper else "the broker"
        super().__init__(name, directory, "ready on", prefix)
        self.node_id = node_id
        self.command: list[str | Path] = [millrace, "serve", "--data-dir", self.data_dir]
        self.command += ["--listen", f"{host}:{port}", "--metrics", f"{host}:0"]
        if zookeeper:
            self.command += ["--node-id", str(node_id), "--zookeeper", zookeeper]
            self.command += ["--peer-listen", f"{host}:0"]
        self.command += flags

    def launch(self, *settings: str) -> None:
        """Returns at once. Each of `settings` is KEY=VALUE, and holds for this start only."""
        self._launch([*self.command, *(f"--set={setting}" for setting in settings)])

    def start(self, *settings: str) -> float:
        """Returns the seconds from the launch until it is ready."""
        began = time.monotonic()
        self.launch(*settings)
        self.await_ready()
        return time.monotonic() - began

    def address(self, listener: str = "ready") -> str:
        """Where clients connect or, for "metrics", where those are served."""
        return str(re.findall(rf"{listener} on (\S+)", self.log())[0])

    def counter(self, name: str) -> int:
        """Its sum over the shards."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.address('metrics')}/metrics?survey=no") as reply:
            page = reply.read().decode()
        return sum(map(int, re.findall(rf"^millrace_{name}_total\S* (\d+)$", page, re.M)))


class Cluster:
    """ZooKeeper and three nodes on loopback, which are killed if the thread that starts them ends.

    The nodes share out `cpus`, by default the caller's, and keep their ports when they start again.
    Given a `lan`, each is on a host of its own there, with two ports for DPDK.
    """

    def __init__(
        self,
        millrace: Path,
        directory: Path,
        flags: Sequence[str] = (),
        *,
        first_port: int = 0,
        zookeeper_port: int = 0,
        cpus: Sequence[int] = (),
        lan: VirtualLan | None = None,
    ) -> None:
        cpus = cpus or sorted(os.sched_getaffinity(0))
        prefix = ["setpriv", "--pdeathsig=KILL", "taskset", "--cpu-list", ",".join(map(str, cpus))]
        self.zookeeper = ZooKeeper(
            directory / "zookeeper",
            host=lan.hub_address if lan else LOOPBACK,
            port=zookeeper_port,
            prefix=[*lan.hub.launcher, *prefix] if lan else prefix,
        )
        secret = secrets.token_hex(16)
        self.nodes: dict[int, Node] = {}
        for index, node_id in enumerate(NODE_IDS):
            settings = {"cpus": ",".join(map(str, share_of(cpus, index)))}
            host = lan.add_host() if lan else None
            if lan and host:
                settings |= lan.add_ports(host, 2) | {"cluster.secret": secret}
            self.nodes[node_id] = Node(
                millrace,
                directory / f"node{node_id}",
                [*(f"--set={name}={value}" for name, value in settings.items()), *flags],
                zookeeper=self.zookeeper.address(),
                node_id=node_id,
                host=host.address if host else LOOPBACK,
                port=first_port + index if first_port else free_port(),
                prefix=[*host.namespace.launcher, *prefix] if host else prefix,
            )

    def addresses(self) -> str:
        """What a client is given to start from."""
        return ",".join(node.address() for node in self.nodes.values())

    @contextlib.contextmanager
    def running(self) -> Iterator["Cluster"]:
        """Starts everything, and kills whatever still runs when the block ends."""
        try:
            self.zookeeper.start()
            for node in self.nodes.values():
                node.launch()
            for node in self.nodes.values():
                node.await_ready()
            yield self
        finally:
            for server in (*self.nodes.values(), self.zookeeper):
                server.kill()

    def stop(self) -> None:
        """Stops the nodes first, since they need ZooKeeper to leave cleanly."""
        for node in self.nodes.values():
            node.send_signal(signal.SIGTERM)
        for node in self.nodes.values():
            node.await_exit()
        self.zookeeper.stop()
