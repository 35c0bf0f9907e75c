"""Measures the disk with fio."""

import json
import os
import time
from pathlib import Path

import kafka

SETTLING_S = 3


def settle() -> None:
    """Freeing the blocks of the last run's files keeps a drive busy after they are gone."""
    os.sync()
    time.sleep(SETTLING_S)


def mb_per_s(directory: Path, size: str, cpus: str) -> float:
    """Writes one pass over a new file, as a log does: blocks written before are faster."""
    settle()
    # From small pages, a write of 1 MiB can have more pieces than a device takes in one request.
    command = ["env", "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"]
    command += [kafka.require("fio", "fio"), "--name=disk", "--output-format=json"]
    command += ["--rw=write", "--direct=1", "--bs=1M", "--ioengine=io_uring", "--iodepth=16"]
    command += [f"--size={size}", "--end_fsync=1", "--unlink=1", f"--cpus_allowed={cpus}"]
    # Otherwise fio changes each buffer before it writes it, and is up to a quarter slower.
    command += ["--scramble_buffers=0", "--iomem_align=1m"]
    result = json.loads(kafka.run(command, cwd=directory))
    return float(result["jobs"][0]["write"]["bw_bytes"]) / 1e6
