"""A using-declaration is used in its own file.

clang-tidy looks for this in a unit's main file alone, and in a unity build no source is that.
"""

import re

from sources import LAYERS, read_sources

DECLARATION = re.compile(r"^using [\w:]*::(\w+);$", re.MULTILINE)


def unused_names(text):
    rest = DECLARATION.sub("", text)
    return [
        name for name in DECLARATION.findall(text) if not re.search(rf"(?<![\w:]){name}\b", rest)
    ]


def test_every_using_declaration_is_used():
    sources = {
        path: text for path, text in read_sources(*LAYERS, "tests").items() if path.endswith(".cc")
    }
    assert any(DECLARATION.search(text) for text in sources.values())
    assert [(path, name) for path, text in sources.items() for name in unused_names(text)] == []


def test_an_unused_one_is_caught():
    text = "using testing::Not;\nusing testing::Le;\nusing testing::Ge;\nf(Not(x), testing::Ge(1));"
    assert unused_names(text) == ["Le", "Ge"]
