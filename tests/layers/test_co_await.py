"""g++ 12 miscompiles `co_await` inside a larger expression, and temporaries in its operand.

So it must be a whole statement, initialiser or `co_return` operand, with no braces or lambdas in
its arguments. This reads text, not types: a function that returns a class gets past it.
"""

import re

import pytest
from sources import LAYERS, read_sources

NOT_CODE = re.compile(
    r"""//[^\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])+'""",
    re.DOTALL,
)
# These macros make their first argument a whole initialiser.
MACRO = r"(?:MR_CO_TRY|CO_(?:ASSERT|EXPECT)_\w+)\("
TARGET = r"(?:[^=()?]|\([^()]*\))+[^=!<>+\-*/|&]= "
LABEL = r"(?:(?:case .*|default): )?"
LEAD = re.compile(rf"{LABEL}(?:co_return |{TARGET}|(?P<macro>{MACRO}))?")
OPERATOR = re.compile(r"[-+*/%<>=!&|?] ")
# A lambda, braces other than those of an integer type, or a constructor call.
TEMPORARY = re.compile(
    r"[(,]\s*\[|\{|\b(?:[A-Z][a-z]\w*|std::(?:string|vector|function))(?:<[^()]*>)?\("
)
SCALAR = re.compile(
    r"\b(?:\w+Id|Offset|Timestamp|PartitionIndex|LeaderEpoch|Duration|\w+_t)[{(][^{}()]*[})]"
)


def split_operand(text):
    """Returns the expression that `text` starts with, its outermost part, and what ends it."""
    depth, outermost = 0, ""
    for position, character in enumerate(text):
        if depth == 0 and character in ";,)":
            return text[:position], outermost, character
        depth += (character in "([{") - (character in ")]}")
        outermost += character if depth == 0 else ""
    return text, outermost, ""


def is_safe(before, after):
    statement = re.split(r"[;{}]", before)[-1]
    lead = LEAD.fullmatch(re.sub(r"[\s\\]+", " ", statement).lstrip().replace("( ", "("))
    operand, outermost, ending = split_operand(after)
    return (
        lead is not None
        and ending in ({",", ")"} if lead["macro"] else {";"})
        and not OPERATOR.search(" ".join(outermost.split()))
        and not TEMPORARY.search(SCALAR.sub("0", operand))
        and "co_await" not in operand
    )


def unsafe_lines(text):
    code = NOT_CODE.sub(lambda match: "\n" * match[0].count("\n"), text)
    return [
        code.count("\n", 0, match.start()) + 1
        for match in re.finditer(r"(?<!operator )\bco_await\b", code)
        if not is_safe(code[: match.start()], code[match.end() :])
    ]


def test_every_co_await_keeps_the_rule():
    sources = read_sources(*LAYERS, "tests")
    assert any("co_await" in text for text in sources.values())
    assert [f"{path}:{line}" for path, text in sources.items() for line in unsafe_lines(text)] == []


@pytest.mark.parametrize(
    "code",
    [
        "co_await file->sync();",
        "const Result<size_t> read =\n    co_await file.read(position + 1, std::move(buffer));",
        "auto [first, second] = co_await pair();",
        "results.at(index) = co_await port.run_on(ShardId{0}, parts[index]);",
        "co_return co_await next();",
        "MR_CO_TRY(\n    co_await file.sync());",
        "CO_EXPECT_THAT(co_await read(), IsOkAnd(Offset{1}));",
        'log("if (co_await f())");  // f(co_await g())',
    ],
)
def test_a_safe_form_passes(code):
    assert unsafe_lines(f"Task<> f() {{\n{code}\n}}") == []


@pytest.mark.parametrize(
    "code",
    [
        "if (co_await ready()) {}",
        "while (co_await ready()) {}",
        "if (auto read = co_await next(); read) {}",
        "auto text = cached ? co_await load() : other;",
        "auto text = co_await cached() ? one : other;",
        "auto sum = co_await count() + 1;",
        "auto size = (co_await load()).size();",
        "use(co_await load());",
        "co_await run([owner] { owner->go(); });",
        "co_await run(Options{.name = name});",
        "co_await run({1, 2});",
        "co_await run(std::string(name));",
        "MR_CO_TRY(co_await run(Options(name)));",
    ],
)
def test_an_unsafe_form_is_caught(code):
    assert unsafe_lines(f"Task<> f() {{\n{code}\n}}") == [2]
