"""Measures the disk with fio."""

import json
import os
from pathlib import Path

import kafka


def mb_per_s(directory: Path, size: str, cpus: str) -> float:
    """Writes one pass over a new file, as a log does: blocks written before are faster."""
    os.sync()
    # From small pages, a write of 1 MiB can have more pieces than a device takes in one request.
    command = ["env", "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"]
    command += [kafka.require("fio", "fio"), "--name=disk", "--output-format=json"]
    command += ["--rw=write", "--direct=1", "--bs=1M", "--ioengine=io_uring", "--iodepth=16"]
    command += [f"--size={size}", "--end_fsync=1", "--unlink=1", f"--cpus_allowed={cpus}"]
    # Otherwise fio changes each buffer before it writes it, and is up to a quarter slower.
    command += ["--scramble_buffers=0", "--iomem_align=1m"]
    result = json.loads(kafka.run(command, cwd=directory))
    return float(result["jobs"][0]["write"]["bw_bytes"]) / 1e6
