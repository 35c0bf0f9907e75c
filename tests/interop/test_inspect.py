"""`millrace inspect` on what a real node and a stock client leave."""

import json
import re
import subprocess

import pytest
import rdkafka
from node import TIMEOUT_S

pytestmark = pytest.mark.one_node("it is about the files of one node")


def inspect(node, *arguments, status=0, **options):
    command = [node.program, "inspect", *arguments]
    result = subprocess.run(
        command, input="", capture_output=True, text=True, timeout=TIMEOUT_S, **options
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def send(node, values, **fields):
    """A batch for each."""
    producer = rdkafka.producer(node, {"linger.ms": 0})
    for value in values:
        producer.produce("t", value, **fields)
        assert producer.flush(TIMEOUT_S) == 0


def contents(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in files}


@pytest.fixture
def partitions(node):
    node.start()
    return rdkafka.Admin(node).create("t")


def test_records_are_shown_safely_and_losslessly_after_a_kill(node, partitions):
    send(node, ['\x1b[2J"é\n'.encode(), b"\xff\x00", None], key=b"k", headers=[("h", None)])
    assert "a running node holds the lock" in inspect(node, node.data_dir)
    node.kill()
    before = contents(node.data_dir)

    assert "No damage found" in inspect(node, "data/", "--verify", cwd=node.data_dir.parent)
    summary = json.loads(inspect(node, node.data_dir, "--json"))
    assert (summary["schema"], summary["stopped_cleanly"]) == (1, False)
    assert [(p["name"], p["end"]) for p in summary["partitions"]] == [("t-0", 3)]
    lines = inspect(node, ".", "--records", cwd=node.data_dir / "t-0").splitlines()
    assert [line.split(" ", 3)[3] for line in lines] == [
        r'key="k" value="\x1b[2J\"é\x0a" "h"=null',
        r'key="k" value="\xff\x00" "h"=null',
        r'key="k" value=null "h"=null',
    ]
    lines = inspect(node, node.data_dir / f"t-0/{0:020}.log", "--records", "--json").splitlines()
    values = [json.loads(line)["value"] for line in lines]
    assert values == ['\x1b[2J"é\n', {"hex": "ff00"}, None]
    assert contents(node.data_dir) == before


def test_a_reader_that_has_had_enough_ends_it_quietly(node, partitions):
    send(node, [b"x" * 200_000] * 2)
    node.stop()
    command = [node.program, "inspect", node.data_dir, "--records"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(5) == b"t-0 0"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_stock_client_reads_past_what_a_repair_gave_up(node, partitions):
    send(node, [b"zero", b"one", b"two", b"three"])
    node.stop()
    folder = node.data_dir / "t-0"
    segment = folder / f"{0:020}.log"
    segment.write_bytes(segment.read_bytes().replace(b"one", b"One").replace(b"three", b"Three"))

    assert "offset 1: a batch fails its checksum" in inspect(node, folder, "--verify", status=1)
    before = contents(node.data_dir)
    assert "give up offsets 3 to 3 of t-0" in inspect(node, "--repair", folder, status=1)
    assert contents(node.data_dir) == before
    inspect(node, "--repair", folder, "--yes")
    inspect(node, node.data_dir, "--verify")
    (cut,) = (path for path in folder.glob("*.cut") if b"One" in path.read_bytes())
    assert "nothing to repair" in inspect(node, cut, "--verify", status=1)

    node.start()
    assert [m.offset() for m in rdkafka.read_all(node, partitions)] == [0, 2]
    send(node, [b"four"])
    assert [m.offset() for m in rdkafka.read_all(node, partitions)] == [0, 2, 4]
    assert not re.search(r"\bt-0", node.log())  # The scratch path can hold "test-0".


def test_a_wrong_path_fails_and_wrong_flags_are_wrong_usage(node, directory):
    inspect(node, directory / "nothing", status=1)
    inspect(node, directory, status=1)
    inspect(node, directory, "--yes", status=2)
    inspect(node, status=2)
