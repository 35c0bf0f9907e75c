#!/usr/bin/env python3
"""Fetches Apache Kafka and runs nodes of it on loopback, for comparisons and interop tests."""

import argparse
import base64
import contextlib
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

POM = Path(__file__).resolve().with_name("pom.xml")
ROOT = POM.parents[2]
CACHE = ROOT / ".cache"
HOST = "127.0.0.1"
START_TIMEOUT_S = 300
JVM_OPTIONS = ("-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20")
HEAP_MIB = 2048
OUTPUT = "kafka.out"


class PeerError(Exception):
    """A failure whose message names the cause and the fix."""


@dataclass(frozen=True)
class Node:
    """A running Kafka process."""

    process: subprocess.Popen[bytes]
    address: str
    log_dir: Path

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            output = self.log_dir.with_name(OUTPUT)
            raise failure(f"Kafka has ended with status {self.process.returncode}", output)


def failure(what: str, output: Path) -> PeerError:
    """Quotes the log, which goes with the scratch directory."""
    last_lines = output.read_text(errors="replace").splitlines()[-40:]
    return PeerError("\n".join([f"{what}. Its log ends:", *last_lines]))


def require(program: str, package: str) -> str:
    """Returns the path of `program`, which the Debian package `package` provides."""
    path = shutil.which(program)
    if path is None:
        raise PeerError(f"{program} is not installed: run `apt-get install {package}`")
    return path


def run(command: list[str], cwd: Path | None = None) -> str:
    """Runs `command` and returns its output, which is otherwise shown only on failure."""
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise PeerError(f"`{' '.join(command)}` failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def run_script(main: Callable[[], None]) -> None:
    """Lets SIGTERM clean up as Ctrl-C does, and makes a failure one line."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except (PeerError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("error: interrupted")


def classpath() -> str:
    """Returns the Java classpath of Kafka's broker and tools, fetching the jars on first use."""
    jars = CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not jars.is_dir():
        print("Fetching Apache Kafka's jars with Maven", file=sys.stderr)
        CACHE.mkdir(exist_ok=True)
        # The rename keeps an interrupted fetch from passing for a whole one.
        with tempfile.TemporaryDirectory(dir=CACHE) as staging:
            fetched = Path(staging) / "jars"
            maven = [require("mvn", "maven"), "--batch-mode", "--quiet", "--file", str(POM)]
            run([*maven, "dependency:copy-dependencies", f"-DoutputDirectory={fetched}"])
            if not jars.is_dir():
                fetched.rename(jars)
    return str(jars / "*")


def free_port() -> int:
    with socket.create_server((HOST, 0)) as server:
        return int(server.getsockname()[1])


def node_settings(log_dir: Path, port: int, fsync: bool, node_id: int = 1) -> dict[str, str]:
    controller = f"{HOST}:{free_port()}"
    settings = {
        "process.roles": "broker,controller",
        "node.id": str(node_id),
        "listeners": f"PLAINTEXT://{HOST}:{port},CONTROLLER://{controller}",
        "advertised.listeners": f"PLAINTEXT://{HOST}:{port}",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"{node_id}@{controller}",
        "log.dirs": str(log_dir),
        "offsets.topic.replication.factor": "1",
        # Leaves the kernel free to grow the socket buffers, as it does for Millrace.
        "socket.send.buffer.bytes": "-1",
        "socket.receive.buffer.bytes": "-1",
    }
    if fsync:
        settings["log.flush.interval.messages"] = "1"
    return settings


def wait_until_started(process: subprocess.Popen[bytes], output: Path) -> None:
    deadline = time.monotonic() + START_TIMEOUT_S
    while b"Kafka Server started" not in output.read_bytes():
        if process.poll() is not None or time.monotonic() > deadline:
            raise failure("Kafka did not start", output)
        time.sleep(0.2)


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


def heap_mib(node_count: int) -> int:
    """All heaps together leave half of the memory to the page cache."""
    memory_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    return min(HEAP_MIB, memory_mib // 2 // node_count)


@contextlib.contextmanager
def launched(
    directory: Path, settings: Mapping[str, str], cluster_id: str, cpus: str | None, heap: int
) -> Iterator[subprocess.Popen[bytes]]:
    """Does not wait for the node, whose output goes to OUTPUT. Kills it when the block ends."""
    directory.mkdir(parents=True, exist_ok=True)
    config = directory / "server.properties"
    config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

    java = [require("java", "default-jre-headless"), "-cp", classpath()]
    if not (directory / "logs/meta.properties").exists():
        storage_tool = [*java, "kafka.tools.StorageTool"]
        run([*storage_tool, "format", f"--cluster-id={cluster_id}", f"--config={config}"])

    pinning = ["taskset", "--cpu-list", cpus] if cpus else []
    jvm = [*java, f"-Xms{heap}m", f"-Xmx{heap}m", *JVM_OPTIONS]
    with (directory / OUTPUT).open("wb") as sink:
        command = [*pinning, *jvm, "kafka.Kafka", str(config)]
        process = subprocess.Popen(command, stdout=sink, stderr=subprocess.STDOUT)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def running(
    directory: Path,
    *,
    port: int = 0,
    cpus: str | None = None,
    fsync: bool = False,
    settings: Mapping[str, str] | None = None,
) -> Iterator[Node]:
    """Runs a node that keeps its files in `directory`, and kills it when the block ends.

    Port 0 picks a free one. `cpus` is a list in taskset's form; `settings` override the defaults.
    """
    directory = directory.resolve()
    port = port or free_port()
    merged = node_settings(directory / "logs", port, fsync) | dict(settings or {})
    with launched(directory, merged, new_cluster_id(), cpus, heap_mib(1)) as process:
        wait_until_started(process, directory / OUTPUT)
        yield Node(process, f"{HOST}:{port}", directory / "logs")


@contextlib.contextmanager
def running_cluster(
    directory: Path, count: int, cpus: str, settings: Mapping[str, str]
) -> Iterator[list[Node]]:
    """Like `running`, for `count` nodes that are each a broker and a controller."""
    homes = {node_id: directory.resolve() / f"node{node_id}" for node_id in range(1, count + 1)}
    ports = {node_id: free_port() for node_id in homes}
    own = {i: node_settings(homes[i] / "logs", ports[i], fsync=False, node_id=i) for i in homes}
    voters = ",".join(each["controller.quorum.voters"] for each in own.values())
    shared = {"controller.quorum.voters": voters, **settings}
    cluster_id = new_cluster_id()
    with contextlib.ExitStack() as stack:
        nodes = []
        for node_id, home in homes.items():
            node = launched(home, own[node_id] | shared, cluster_id, cpus, heap_mib(count))
            nodes.append(Node(stack.enter_context(node), f"{HOST}:{ports[node_id]}", home / "logs"))
        for each in nodes:
            wait_until_started(each.process, each.log_dir.with_name(OUTPUT))
        yield nodes


def key_value(text: str) -> tuple[str, str]:
    key, separator, value = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    return key, value


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("classpath", help="print the classpath of Kafka's broker and tools")
    start = commands.add_parser("start", help="run one node until interrupted")
    start.add_argument("directory", type=Path, help="where it keeps its data and its log")
    start.add_argument("--port", type=int, default=0, help="default: a free one")
    start.add_argument("--cpus", metavar="LIST", help="run on these CPUs only, such as 0-3")
    start.add_argument("--fsync", action="store_true", help="sync before every acknowledgement")
    start.add_argument("--set", type=key_value, action="append", default=[], metavar="KEY=VALUE")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    if arguments.command == "classpath":
        print(classpath())
        return 0
    with running(
        arguments.directory,
        port=arguments.port,
        cpus=arguments.cpus,
        fsync=arguments.fsync,
        settings=dict(arguments.set),
    ) as node:
        print(f"ready on {node.address} as process {node.process.pid}", flush=True)
        return 0 if node.process.wait() == 0 else 1


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except PeerError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(0)
