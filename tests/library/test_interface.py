"""What the library shows to the programs that link it, and what its manual tells them."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INCLUDE = ROOT / "library/include"
STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror")


def output(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def test_it_exports_the_listed_symbols_and_no_others(build):
    """A line of symbols.txt is never removed: a program out there may need it."""
    table = output("nm", "--dynamic", "--defined-only", "-j", build / "library/libmillrace.so")
    listed = (ROOT / "library/symbols.txt").read_text().split()
    assert sorted(table.split()) == listed
    header = (INCLUDE / "millrace/millrace.h").read_text()
    declared = set(re.findall(r"^\w.*\b(millrace_\w+)\(", header, re.MULTILINE))
    assert {name.split("@")[0] for name in listed if "@" in name} == declared


def test_it_has_a_soname_and_brings_no_allocator_or_dpdk(build):
    dynamic = output("readelf", "--dynamic", build / "library/libmillrace.so")
    assert "[libmillrace.so.1]" in dynamic
    assert "liburing" in dynamic
    assert not re.search("jemalloc|librte_|rdkafka", dynamic)


def test_the_c_header_is_strict_c11():
    source = "#include <millrace/millrace.h>"
    output("gcc", "-std=c11", *STRICT, f"-I{INCLUDE}", "-fsyntax-only", "-xc", "-", input=source)


def test_the_manuals_code_compiles_and_runs(build, directory):
    """Its blocks of C++ are, in their order, the body of one main()."""
    manual = (ROOT / "docs/embedding.md").read_text()
    blocks = re.findall(r"^```cpp\n(.*?)^```$", manual, re.MULTILINE | re.DOTALL)
    lines = "".join(blocks).splitlines(keepends=True)
    includes = "".join(line for line in lines if line.startswith("#include"))
    body = "".join(line for line in lines if not line.startswith("#include"))
    libraries = build / "library"
    linking = [
        f"-L{libraries}",
        f"-Wl,-rpath,{libraries}",
        "-lmillrace",
        "-o",
        directory / "manual",
    ]
    source = f"{includes}int main() {{\n{body}}}\n"
    output("g++", "-std=c++20", *STRICT, f"-I{INCLUDE}", "-xc++", "-", *linking, input=source)

    promised = re.findall(r"// Prints: (.*)", body)
    assert promised
    assert output(directory / "manual", cwd=directory, timeout=120).splitlines() == promised
