import os
import tempfile
from collections import Counter
from pathlib import Path

import pytest

pytest.register_assert_rewrite(
    "browser",
    "clients",
    "commands",
    "embedded",
    "golang",
    "matrix",
    "node",
    "nodes",
    "rdkafka",
    "records",
)

ROOT = Path(__file__).resolve().parents[1]
LEFT_OUT = pytest.StashKey[Counter]()


def pytest_addoption(parser):
    parser.addoption("--millrace", default=ROOT / "build/millrace", help="the program to test")
    parser.addoption(
        "--replicas", type=int, choices=(1, 3), default=1, help="3 aims tests/interop at a cluster"
    )


def reason_to_leave_out(item):
    if item.config.getoption("--replicas") > 1 and (mark := item.get_closest_marker("one_node")):
        return mark.args[0]
    if item.get_closest_marker("long") and os.environ.get("MILLRACE_FAULT_MATRIX") != "1":
        return "MILLRACE_FAULT_MATRIX=1 runs the whole fault matrix"
    if item.get_closest_marker("other_route") and os.environ.get("MILLRACE_ALL_ROUTES") != "1":
        return "MILLRACE_ALL_ROUTES=1 tries every way to install"
    return None


def pytest_collection_modifyitems(config, items):
    left_out = {item: reason for item in items if (reason := reason_to_leave_out(item))}
    items[:] = [item for item in items if item not in left_out]
    config.hook.pytest_deselected(items=list(left_out))
    config.stash[LEFT_OUT] = Counter(left_out.values())


def pytest_report_collectionfinish(config):
    reasons = config.stash.get(LEFT_OUT, {})
    return [f"{count} deselected: {reason}" for reason, count in reasons.items()]


@pytest.fixture(scope="session")
def replicas(request):
    return request.config.getoption("--replicas")


@pytest.fixture(scope="session")
def program(request):
    return Path(request.config.getoption("--millrace")).resolve(strict=True)


def scratch_directory():
    # /tmp may be a tmpfs, which may refuse direct I/O.
    with tempfile.TemporaryDirectory(prefix="millrace-test-", dir="/var/tmp") as path:
        yield Path(path)


@pytest.fixture
def directory():
    yield from scratch_directory()


@pytest.fixture(scope="module")
def module_directory():
    yield from scratch_directory()
