import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("clients", "node")

from node import Node  # noqa: E402

ROOT = Path(__file__).resolve().parents[2]


def pytest_addoption(parser):
    parser.addoption("--millrace", default=ROOT / "build/millrace", help="the program to test")


@pytest.fixture(scope="session")
def program(request):
    return Path(request.config.getoption("--millrace")).resolve(strict=True)


@pytest.fixture
def directory():
    # /tmp may be a tmpfs, which may refuse direct I/O.
    with tempfile.TemporaryDirectory(prefix="millrace-test-", dir="/var/tmp") as path:
        yield Path(path)


@pytest.fixture
def node(program, directory):
    """Not yet started. If the test leaves it running, it must stop cleanly."""
    node = Node(program, directory)
    yield node
    if process := node.process:
        try:
            node.stop()
        finally:
            process.kill()


@pytest.fixture(scope="session")
def lines():
    """MILLRACE_INTEROP_MB of the machine's C headers, less those that Java's reader would alter."""
    wanted = float(os.environ.get("MILLRACE_INTEROP_MB", "4")) * 1e6
    text = bytearray()
    for path in itertools.cycle(sorted(p for p in Path("/usr/include").rglob("*") if p.is_file())):
        content = path.read_bytes()
        if b"\r" not in content and content.decode(errors="replace").encode() == content:
            text += content
        if len(text) >= wanted:
            break
    return bytes(text).split(b"\n")


@pytest.fixture(scope="session")
def classpath():
    command = [sys.executable, ROOT / "bench/peers/kafka.py", "classpath"]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
