"""Makes C++ message types and their codecs from messages.schema, which explains its own syntax."""

import argparse
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

PLAIN_TYPES = {
    "bool": "bool",
    "int8": "int8_t",
    "int16": "int16_t",
    "int32": "int32_t",
    "int64": "int64_t",
    "uuid": "Uuid",
    "error": "KafkaError",
    "string": "std::string_view",
    "string?": "NullableString",
    "bytes": "Blob",
    "records": "Records",
}
API_LINE = re.compile(r"api (\w+) (\d+) (\d+)-(\d+)(?: flexible (\d+))?")
FIELD_LINE = re.compile(r"(\w+) (\S+)(?: (\d+)(?:\+|-(\d+)))?(?: = (\S+))?")
ARRAY_TYPE = re.compile(r"\[(\w+)\](\??)")
BANNER = "// Generated from messages.schema by generate.py."


@dataclass
class Line:
    """A line of the schema, with the lines that are indented below it."""

    number: int
    text: str
    children: list["Line"] = field(default_factory=list)

    def error(self, expected: str) -> SystemExit:
        return SystemExit(f'schema line {self.number}: expected {expected}, found "{self.text}"')


@dataclass
class Field:
    name: str
    type: str
    default: str
    condition: str  # In C++: whether the version at hand has the field. Empty if all have it.


@dataclass
class Struct:
    name: str
    fields: list[Field]
    inner: list["Struct"]


@dataclass
class Api:
    name: str
    constants: str  # The initialiser of its protocol::Api.
    request: Struct
    response: Struct


def parse_outline(text: str) -> list[Line]:
    root = Line(0, "")
    parents = [(-1, root)]
    for number, raw in enumerate(text.splitlines(), start=1):
        words = raw.partition("#")[0].split()
        if not words:
            continue
        indent = len(raw) - len(raw.lstrip())
        while parents[-1][0] >= indent:
            parents.pop()
        line = Line(number, " ".join(words))
        parents[-1][1].children.append(line)
        parents.append((indent, line))
    return root.children


def parse_type(line: Line, spelling: str, owner: Struct) -> str:
    array = ARRAY_TYPE.fullmatch(spelling)
    element = array[1] if array else spelling
    if array and line.children:
        owner.inner.append(parse_struct(element, line))
    elif element in PLAIN_TYPES and not line.children:
        element = PLAIN_TYPES[element]
    else:
        raise line.error("a plain type, or [Name] with fields below it")
    if not array:
        return element
    return f"NullableArray<{element}>" if array[2] else f"Array<{element}>"


def parse_struct(name: str, parent: Line) -> Struct:
    struct = Struct(name, [], [])
    for line in parent.children:
        match = FIELD_LINE.fullmatch(line.text)
        if not match:
            raise line.error("FIELD TYPE [VERSIONS] [= DEFAULT]")
        field_name, spelling, first, last, default = match.groups(default="")
        limits = [f"wire.version() >= {first}"] if first not in ("", "0") else []
        limits += [f"wire.version() <= {last}"] if last else []
        cpp_type = parse_type(line, spelling, struct)
        struct.fields.append(Field(field_name, cpp_type, default, " && ".join(limits)))
    return struct


def parse_api(line: Line) -> Api:
    match = API_LINE.fullmatch(line.text)
    if not match or [child.text for child in line.children] != ["request", "response"]:
        raise line.error("api NAME KEY FIRST-LAST [flexible N], a request and a response")
    name, key, first, last, flexible = match.groups(default="INT16_MAX")
    return Api(
        name,
        f'"{name}", {key}, {first}, {last}, {flexible}',
        parse_struct(f"{name}Request", line.children[0]),
        parse_struct(f"{name}Response", line.children[1]),
    )


def indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def declare(struct: Struct, *preamble: str) -> Iterator[str]:
    yield f"struct {struct.name} {{"
    yield from indented(iter(preamble))
    for inner in struct.inner:
        yield from indented(declare(inner))
    for member in struct.fields:
        yield f"  {member.type} {member.name}{{{member.default}}};"
    yield "  void clear();"
    yield "  void read(Reader& wire);"
    yield "  void write(Writer& wire) const;"
    yield "};"


def transfer(struct: Struct, verb: str) -> Iterator[str]:
    for member in struct.fields:
        guard = f"if ({member.condition}) " if member.condition else ""
        yield f"{guard}wire.{verb}({member.name});"
    yield "wire.end_struct();"


def define(struct: Struct, scope: str = "") -> Iterator[str]:
    name = scope + struct.name
    for inner in struct.inner:
        yield from define(inner, f"{name}::")
    yield f"void {name}::clear() {{"
    for member in struct.fields:
        action = ".clear()" if "Array<" in member.type else f" = {{{member.default}}}"
        yield f"  {member.name}{action};"
    yield "}"
    yield f"void {name}::read(Reader& wire) {{"
    yield from indented(transfer(struct, "read"))
    yield "}"
    yield f"void {name}::write(Writer& wire) const {{"
    yield from indented(transfer(struct, "write"))
    yield "}"


def header(apis: list[Api]) -> Iterator[str]:
    yield from (BANNER, "#pragma once", '#include "broker/protocol/types.h"')
    yield "namespace millrace::protocol {"
    for api in apis:
        constant = f"static constexpr Api kApi{{{api.constants}}};"
        yield from declare(api.response, constant)
        yield from declare(api.request, constant, f"using Response = {api.response.name};")
    requests = ", ".join(api.request.name for api in apis)
    yield f"template <template <class...> class List> using AllRequests = List<{requests}>;"
    yield "}"


def source(apis: list[Api]) -> Iterator[str]:
    yield BANNER
    for name in ("messages", "reader", "writer"):
        yield f'#include "broker/protocol/{name}.h"'
    yield "namespace millrace::protocol {"
    for api in apis:
        yield from define(api.request)
        yield from define(api.response)
    yield "}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("schema", "header", "source"):
        parser.add_argument(name, type=Path)
    paths = parser.parse_args()
    apis = [parse_api(line) for line in parse_outline(paths.schema.read_text("utf-8-sig"))]
    paths.header.write_text("\n".join(header(apis)) + "\n")
    paths.source.write_text("\n".join(source(apis)) + "\n")


if __name__ == "__main__":
    main()
