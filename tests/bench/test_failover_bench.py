"""Runs bench/failover.py very briefly, and checks what it reports. Never its speed."""

import json
import os
import subprocess
import sys

from benching import MILLRACE, ROOT


def test_it_reports_each_kind_of_trial_and_leaves_only_its_results(directory):
    command = [sys.executable, ROOT / "bench/failover.py", "--millrace", MILLRACE, "--runs=1"]
    command += ["--trial=kill-controller", "--trial=load", "--trial=rolling"]
    command += ["--partitions=10", "--duration=0.5", "--rate=200"]
    cpus = sorted(os.sched_getaffinity(0))
    command += [f"--broker-cpus={cpus[0]}", f"--generator-cpus={cpus[-1]}"]
    command += ["--set=journal.bytes=8MiB", "--set=leader.imbalance.check.interval.seconds=1"]
    finished = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, timeout=600, check=False
    )
    assert finished.returncode == 0, finished.stderr
    (report,) = directory.iterdir()
    (kill,), (load,), (rolling,) = json.loads(report.read_text())["results"].values()

    assert kill["resumed_s"] > 1, "nobody takes over before the session has ended"
    assert kill["errors"] == rolling["errors"] == {}
    assert load["mb_per_s"] > 0
    assert rolling["acknowledged"] > 0
    assert rolling["unread"] == rolling["duplicated"] == 0
    assert "| Rolling restart: final errors | 0 | 0 to 0 | 0: met |" in finished.stdout
