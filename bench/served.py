"""What the scripts here share: a `millrace serve` of their own, and `millrace bench` against it."""

import argparse
import contextlib
import json
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from cluster import BenchError, Node

ROOT = Path(__file__).resolve().parents[1]


class Broker(Node):
    """A node that stands alone, as the command line asks for it."""

    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        super().__init__(arguments.millrace, scratch, ["--cpus", arguments.broker_cpus])
        self.arguments = arguments

    def launch(self, *settings: str) -> None:
        super().launch(*settings, *self.arguments.set)

    def load(
        self, *flags: str, reads_back: bool = False
    ) -> contextlib.AbstractContextManager[subprocess.Popen[str]]:
        return load(
            self.arguments,
            self.address(),
            ["--data-dir", str(self.directory), *flags],
            reads_back=reads_back,
        )

    def peak_mib(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+) kB", status)[0]) // 1024

    def wait_for(self, counter: str, value: float, generator: subprocess.Popen[str]) -> None:
        while self.counter(counter) < value:
            if generator.poll() is not None:
                raise BenchError(f"the load ended early:\n{generator.communicate()[1]}")
            time.sleep(0.02)


@contextlib.contextmanager
def load(
    arguments: argparse.Namespace, brokers: str, flags: list[str], *, reads_back: bool = False
) -> Iterator[subprocess.Popen[str]]:
    """Runs `millrace bench`, at most until the block ends."""
    command = [arguments.millrace, "bench", "--brokers", brokers, "--json", "-"]
    command += ["--generator-cpus", arguments.generator_cpus, *flags]
    command += [] if reads_back else ["--no-read-back"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as generator:
        try:
            yield generator
        finally:
            generator.kill()


def result_of(generator: subprocess.Popen[str]) -> dict[str, Any]:
    output, errors = generator.communicate()
    if generator.returncode != 0:
        raise BenchError(f"millrace bench failed:\n{errors}")
    return dict(json.loads(output))


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--millrace", type=Path, default=ROOT / "build/millrace", help="an optimised build")
    add("--data-dir", type=Path, default=".", help="a directory on the disk to measure")
    add("--broker-cpus", default="0", help="the broker runs a shard on each")
    add("--generator-cpus", default="1", help="for the load generator")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the broker")
    add("--runs", type=positive, default=5, help="how many times to measure")
    return parser


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def main(
    parser: argparse.ArgumentParser, measure: Callable[[Broker, argparse.Namespace], None]
) -> None:
    """Gives `measure` a broker that is not yet started, and removes its data afterwards."""

    def with_broker(scratch: Path, arguments: argparse.Namespace) -> None:
        broker = Broker(arguments, scratch)
        try:
            measure(broker, arguments)
        finally:
            broker.kill()

    main_in_scratch(parser, with_broker)


def main_in_scratch(
    parser: argparse.ArgumentParser, measure: Callable[[Path, argparse.Namespace], None]
) -> None:
    """Gives `measure` an empty directory, and removes it afterwards."""
    arguments = parser.parse_args()
    if not arguments.millrace.is_file():
        parser.error(f"there is no {arguments.millrace}: build it, or give --millrace")
    arguments.millrace = arguments.millrace.resolve()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="millrace-bench-", dir=arguments.data_dir) as path:
            measure(Path(path), arguments)
    except (BenchError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("error: interrupted")
