"""Adds up the JUnit reports in a directory, names what failed, and then exits with 1."""

import argparse
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

NAMED_FAILURES_MAX = 20


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    disabled = case.get("status") == "notrun"
    return "skipped" if disabled or case.find("skipped") is not None else "passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--failed-steps", type=int, default=0, metavar="N")
    arguments = parser.parse_args()

    cases = [
        case
        for report in sorted(arguments.directory.glob("*.xml"))
        for case in ElementTree.parse(report).iter("testcase")
    ]
    for case in [case for case in cases if outcome(case) == "failed"][:NAMED_FAILURES_MAX]:
        reason = " ".join(" ".join(part.get("message", "") for part in case).split())
        print(f"FAILED: {case.get('classname')}.{case.get('name')}: {reason[:300]}")

    counts = Counter(map(outcome, cases))
    # A build or a linter that fails leaves no report.
    failed = max(counts["failed"], arguments.failed_steps)
    print(f"{counts['passed']} passed, {failed} failed, {counts['skipped']} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
