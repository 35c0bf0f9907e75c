"""Includes point one way: core, then storage and net, then engine, broker, library, bench, cli."""

import re

import pytest
from sources import LAYERS, read_sources

FRONT = ("core/", "engine/api/")
MAY_INCLUDE = {
    "core": ("core/",),
    "storage": ("core/", "storage/"),
    "net": ("core/", "net/"),
    "engine": ("core/", "storage/", "net/", "engine/"),
    "broker": (*FRONT, "net/", "broker/"),
    "library": (*FRONT, "broker/group/", "library/"),
    "bench": (*FRONT, "net/", "broker/", "library/include/", "bench/"),
    "cli": (*FRONT, "net/", "broker/", "bench/", "cli/"),
}
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])(.+?)[>"]', re.MULTILINE)


def allowed_prefixes(path):
    # What these headers include, every front includes.
    if path.startswith("engine/api/") and path.endswith(".h"):
        return FRONT
    # The microbenchmarks measure parts that no front sees.
    if path.startswith("bench/micro/"):
        return (*MAY_INCLUDE["bench"], "storage/")
    return MAY_INCLUDE[path.split("/")[0]]


def is_allowed(path, bracket, header):
    # The runtime's entry point is the one header of that folder that hides liburing.
    is_uring = header.startswith(("liburing", "linux/io_uring", "core/io/uring/"))
    if is_uring and header != "core/io/uring/uring_runtime.h":
        return path.startswith("core/io/uring/") and path != "core/io/uring/uring_runtime.h"
    if bracket == "<" and header.split("/")[0] not in {*LAYERS, "tests"} - {"net"}:
        return True
    return (
        header.startswith(allowed_prefixes(path)) and header.endswith(".h") and ".." not in header
    )


def forbidden_includes(path, text):
    return [h for bracket, h in INCLUDE.findall(text) if not is_allowed(path, bracket, h)]


def test_every_include_points_the_right_way():
    sources = read_sources(*LAYERS)
    assert "engine/api/engine.h" in sources
    found = {path: forbidden_includes(path, text) for path, text in sources.items()}
    assert {path: headers for path, headers in found.items() if headers} == {}


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("core/base/a.h", '"storage/log/log.h"'),
        ("storage/log/a.cc", '"net/tcp/tcp.h"'),
        ("net/tcp/a.cc", '"storage/log/log.h"'),
        ("storage/log/a.cc", '"engine/api/port.h"'),
        ("engine/shard/a.cc", '"broker/protocol/types.h"'),
        ("engine/api/a.h", '"storage/log/log.h"'),
        ("engine/api/a.h", '"engine/metadata/metadata_store.h"'),
        ("broker/server/a.cc", '"engine/metadata/metadata_store.h"'),
        ("broker/server/a.cc", '"engine/api/../shard/shard.h"'),
        ("broker/server/a.cc", '"engine/api/engine.cc"'),
        ("broker/server/a.cc", "<storage/log/log.h>"),
        ("broker/server/a.cc", '"bench/load/load.h"'),
        ("library/a.cc", '"broker/server/server.h"'),
        ("bench/embedded/a.cc", '"library/node.h"'),
        ("bench/load/a.cc", '"cli/serve.h"'),
        ("bench/load/a.cc", '"storage/log/log.h"'),
        ("cli/a.cc", '"storage/log/log.h"'),
        ("cli/a.cc", '"tests/sim/world.h"'),
        ("cli/a.cc", '"core/io/uring/ring.h"'),
        ("core/io/a.cc", "<liburing.h>"),
        ("core/io/uring/uring_runtime.h", "<liburing.h>"),
    ],
)
def test_a_violation_is_caught(path, header):
    text = f'#include <vector>\n\n#include "core/base/result.h"\n#include {header}\n'
    assert forbidden_includes(path, text) == [header[1:-1]]
