"""Runs bench/hostile.py at full size, but briefly. It checks memory and service, never speed."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MILLRACE = Path(os.environ.get("MILLRACE", ROOT / "build/millrace")).resolve()


def test_hostile_clients_leave_memory_bounded_and_others_served(directory):
    command = [sys.executable, ROOT / "bench/hostile.py", "--millrace", MILLRACE, "--runs=1"]
    cpu = min(os.sched_getaffinity(0))
    command += [f"--broker-cpus={cpu}", f"--generator-cpus={cpu}", "--duration=1", "--pause=0"]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    assert int(re.search(r"Peak resident memory: (\d+) MiB", result.stdout)[1]) < 384
    assert int(re.search(r"closed for stalling: (\d+)", result.stdout)[1]) > 0
