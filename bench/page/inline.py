#!/usr/bin/env python3
"""Fills a page's @MARKS@ with files, and writes the result as C++.

Usage: inline.py OUTPUT PAGE MARK=FILE...
"""

import re
import sys
from pathlib import Path

DEFINITION = "const std::string_view millrace::bench::kPageTemplate"
DELIMITER = "millrace"


def main(output: str, page: str, *assignments: str) -> None:
    files = dict(assignment.split("=", 1) for assignment in assignments)
    text = re.sub(
        f"@({'|'.join(files)})@",
        lambda mark: Path(files[mark[1]]).read_text(encoding="utf-8"),
        Path(page).read_text(encoding="utf-8"),
    )
    Path(output).write_text(
        f'#include "bench/page/template.h"\n\n{DEFINITION} = R"{DELIMITER}({text}){DELIMITER}";\n',
        encoding="utf-8",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
