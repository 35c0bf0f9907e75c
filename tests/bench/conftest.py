import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from benching import MILLRACE, Broker, wait_for


@pytest.fixture
def start():
    processes = []

    def start(*arguments, stderr=subprocess.PIPE):
        command = [MILLRACE, *arguments]
        processes.append(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True)
        )
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def broker(start, tmp_path):
    log = tmp_path / "log"
    with tempfile.TemporaryDirectory(dir=tmp_path) as data, log.open("w") as sink:
        flags = ("--listen", "127.0.0.1:0", "--data-dir", data, "--shards", "2")
        flags += ("--set=tail.cache.bytes=0", "--set=log.retention.check.interval.ms=100")
        process = start("serve", *flags, stderr=sink)
        address = wait_for(lambda: re.search(r"ready on (\S+) ", log.read_text()))[1]
        yield Broker(process, address, Path(data))
        process.kill()
        process.wait()
