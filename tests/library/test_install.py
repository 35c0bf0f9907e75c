"""Installs the project as its users do, removes all else, and uses what is left.

Each route builds the project once more. That is quick where ccache has seen build-release.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from nodes import node_or_cluster

ROOT = Path(__file__).resolve().parents[2]

SUPERPROJECT = """\
project('theirs', 'cpp', default_options: ['cpp_std=c++20'])
executable('hello', 'hello.cc', dependencies: dependency('millrace'))
"""


def run(*command, cwd, **options):
    finished = subprocess.run(command, cwd=cwd, capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout[-3000:] + finished.stderr[-3000:]
    return finished.stdout


@pytest.fixture(scope="module")
def url(module_directory):
    """Of a repository that has the working tree's files, committed or not."""
    origin = module_directory / "origin.git"
    run("git", "init", "--bare", origin, cwd=ROOT)
    git = ["git", f"--git-dir={origin}", f"--work-tree={ROOT}"]
    run(*git, "add", "--all", cwd=ROOT)
    author = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
    run(*git, *author, "commit", "--message", "Everything", cwd=ROOT)
    return origin.as_uri()


def set_up(source, *options):
    run("meson", "setup", "build-release", "-Dwerror=true", *options, cwd=source)


def clone(url, place):
    run("git", "clone", url, "clone", cwd=place)
    return place / "clone"


def archive(url, place):
    set_up(source := clone(url, place))
    run("meson", "dist", "-C", "build-release", "--no-tests", cwd=source)
    [tarball] = source.glob("build-release/meson-dist/millrace-*.tar.xz")
    run("tar", "--extract", "--file", tarball, cwd=place)
    [unpacked] = place.glob("millrace-*")
    return unpacked


def greets(program, place, environment=None):
    """Whether the program keeps what an earlier run was given."""
    shutil.rmtree(place / "hello-data", ignore_errors=True)
    run(program, "one", "two", cwd=place, env=environment)
    return run(program, "three", cwd=place, env=environment) == "0: one\n1: two\n2: three\n"


@pytest.fixture(
    scope="module", params=[clone, pytest.param(archive, marks=pytest.mark.other_route)]
)
def prefix(request, url, module_directory):
    place = module_directory / request.param.__name__
    (scratch := place / "scratch").mkdir(parents=True)
    source = request.param(url, scratch)
    set_up(source, f"--prefix={place / 'prefix'}", "--libdir=lib")
    cached = os.environ | {"CCACHE_BASEDIR": str(source)}
    run(
        "ninja", "-C", "build-release", "-j", str(os.cpu_count()), "install", cwd=source, env=cached
    )
    shutil.copytree(source / "examples", place / "examples")
    shutil.rmtree(scratch)
    return place / "prefix"


def test_the_program_serves_kcat(prefix, directory):
    with node_or_cluster(prefix / "bin/millrace", directory, 1) as node:
        node.start()
        kcat = ["kcat", "-b", node.address, "-t", "t", "-p", "0"]
        run(*kcat, "-P", input="one\ntwo\n", cwd=directory)
        assert run(*kcat, "-C", "-e", cwd=directory) == "one\ntwo\n"


def test_the_service_starts_the_installed_program(prefix):
    unit = (prefix / "lib/systemd/system/millrace.service").read_text()
    assert f"ExecStart={prefix}/bin/millrace serve --data-dir ${{STATE_DIRECTORY}}\n" in unit


@pytest.mark.parametrize(
    ("compiler", "source", "static"),
    [("g++ -std=c++20", "hello.cc", False), ("gcc -std=c11", "hello.c", True)],
)
def test_the_examples_build_with_pkg_config(prefix, directory, compiler, source, static):
    query = ["pkg-config", "--cflags", "--libs", *(["--static"] if static else []), "millrace"]
    flags = run(*query, cwd=directory, env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"})
    flags = flags.replace("-lmillrace", "-l:libmillrace.a") if static else flags
    run(*compiler.split(), prefix.parent / "examples" / source, *flags.split(), cwd=directory)
    assert greets("./a.out", directory, {} if static else {"LD_LIBRARY_PATH": f"{prefix}/lib"})


def test_the_examples_build_with_cmake(prefix, directory):
    examples = prefix.parent / "examples"
    run("cmake", "-G", "Ninja", examples, f"-DCMAKE_PREFIX_PATH={prefix}", cwd=directory)
    run("cmake", "--build", ".", cwd=directory)
    assert greets("./hello", directory)
    assert greets("./hello_c", directory)
    usage = subprocess.run([directory / "redis_streams"], capture_output=True, text=True)
    assert usage.stderr.startswith("Usage: redis_streams")


@pytest.mark.other_route
def test_it_works_as_a_meson_subproject(url, directory):
    (directory / "meson.build").write_text(SUPERPROJECT)
    shutil.copy(ROOT / "examples/hello.cc", directory)
    run("git", "clone", url, "subprojects/millrace", cwd=directory)
    quickly = ["-Dunity=on", "-Dunity_size=1000", "-Ddebug=false"]
    run("meson", "setup", "build", "--force-fallback-for=millrace", *quickly, cwd=directory)
    run("ninja", "-C", "build", "-j", str(os.cpu_count()), "hello", cwd=directory)
    assert greets("build/hello", directory)
