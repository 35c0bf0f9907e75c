"""Sweeps, comparisons, and the pages as a real browser shows them without a network."""

import csv
import json

import pytest
from benching import BRIEF, bench, results
from browser import Page

HOSTILE = '<img src=x onerror="console.error(1)"><!--<script>&amp;'
LIGHT = ("--rate", "2000", "--no-probe")


def test_a_sweep_runs_its_grid_in_rounds_and_goes_on_past_a_refusal(tmp_path):
    sweeps = ("--sweep", "io.mode=buffered,direct", "--sweep", "batch-size=1k,4k")
    flags = ("--csv", tmp_path / "runs.csv", "--json", tmp_path / "runs.json", "--repeat", "2")
    refusal = ("--set", "max.message.bytes=2000", "--sweep", "replicas=1")
    finished = bench(*BRIEF, *LIGHT, "--data-dir", tmp_path, *refusal, *sweeps, *flags)
    assert finished.returncode == 1

    rows = list(csv.DictReader((tmp_path / "runs.csv").open()))
    grid = [(mode, size) for mode in ("buffered", "direct") for size in ("1k", "4k")]
    assert [(row["io.mode"], row["batch-size"]) for row in rows] == grid * 2
    assert [int(row["produce_errors"]) > 0 for row in rows] == [False, True] * 4
    report = json.loads((tmp_path / "runs.json").read_text())
    assert [trial["runs"] for trial in report["trials"]] == [[0, 4], [1, 5], [2, 6], [3, 7]]
    assert report["heat_maps"][0]["rows"] == ["buffered", "direct"]
    assert "by batch-size" in finished.stdout


def test_a_broker_that_cannot_start_costs_a_sweep_only_that_point(tmp_path):
    flags = ("--set", "io.mode=buffered", "--sweep", "io.poll=iopoll,off", "--json", "-")
    finished = bench(*BRIEF, *LIGHT, "--data-dir", tmp_path, *flags)
    report = json.loads(finished.stdout)
    assert finished.returncode == 1
    assert [run["sweep"] for run in report["runs"]] == [{"io.poll": "off"}]
    assert "io.poll=iopoll" in report["failures"][0]


def test_each_io_path_is_really_taken(tmp_path):
    flags = ("--backlog", "40m", "--set", "tail.cache.bytes=0", "--batch-size", "256k")
    reads = results("--data-dir", tmp_path, "--io-paths", *LIGHT, *flags)["runs"]
    writes = results("--data-dir", tmp_path, "--io-paths", *LIGHT, "--batch-size", "4k")["runs"]

    def using(runs, counter):
        return [run["sweep"]["io-path"] for run in runs if run["shards"][0]["counters"][counter]]

    assert using(reads, "read_splice_bytes") == ["default", "buffered", "journal-on", "journal-off"]
    assert using(writes, "journal_bytes") == ["default", "buffered", "journal-on", "copy"]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return results("--data-dir", tmp_path_factory.mktemp("data"), *LIGHT)


def saved(path, result, rate=1, p99=1, **changes):
    run = json.loads(json.dumps(result["runs"][0])) | changes
    run["produce"]["mb_per_s"] *= rate
    run["produce"]["latency_us"]["p99"] *= p99
    path.write_text("\ufeff" + json.dumps(result | {"runs": [run]}))
    return path


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"rate": 0.95}, 0, "-5%"),
        ({"rate": 0.8}, 1, "down from"),
        ({"p99": 2}, 1, "up from"),
        ({"read_back": {"intact": False}}, 1, "not read back intact"),
        ({"durability": "write"}, 0, "durability fsync and write"),
        ({"workload": {"scenario": "custom", "rate": 5}}, 0, "rate 2000 and 5"),
    ],
)
def test_compare_warns_of_differences_and_fails_on_regressions(
    tmp_path, result, change, status, words
):
    files = (saved(tmp_path / "a.json", result), saved(tmp_path / "b.json", result, **change))
    finished = bench("compare", *files, "--fail-on-regression", "10%")
    assert finished.returncode == status
    assert words in finished.stdout
    assert bench("compare", *files).returncode == 0


def test_compare_reads_a_file_with_only_the_first_names_of_its_schema(tmp_path, result):
    first = ("workload", "topic", "produce", "consume", "generator_cpu_share", "warnings")
    old = {name: result[name] for name in ("schema", "host", "durability", "settings")}
    (tmp_path / "old.json").write_text(
        json.dumps(old | {"runs": [{name: result[name] for name in first}]})
    )
    finished = bench("compare", tmp_path / "old.json", saved(tmp_path / "new.json", result))
    assert finished.returncode == 0
    assert "+0%" in finished.stdout


@pytest.mark.parametrize(
    "text", ["", "{}", '{"schema": 2}', "[" * 100_000 + "]" * 100_000], ids=len
)
def test_compare_names_a_file_that_is_no_result(tmp_path, result, text):
    (tmp_path / "bad.json").write_text(text)
    finished = bench("compare", saved(tmp_path / "good.json", result), tmp_path / "bad.json")
    assert (finished.returncode, finished.stdout) == (2, "")
    assert "bad.json" in finished.stderr


def test_the_page_of_a_sweep_of_ramps_draws_every_chart(tmp_path):
    flags = ("--scenario", "ramp", "--sweep", "rate=4000", "--consumers", "1", "--no-probe")
    page = tmp_path / "page.html"
    assert bench(*BRIEF, *flags, "--data-dir", tmp_path / HOSTILE, "--html", page).returncode == 0
    shown = Page(page)
    assert shown.charts == [
        "Throughput over time",
        "Latency by percentile",
        "Latency as the rate rises",
        "Slowest acknowledgement over time",
    ]
    assert "darker is better" in shown.text
    assert HOSTILE in shown.text
    assert "Permission is hereby granted" in page.read_text()


def test_a_host_name_stays_text_in_the_page_of_a_comparison(tmp_path, result):
    renamed = result | {"host": result["host"] | {"name": "</script>" + HOSTILE}}
    files = (saved(tmp_path / "a.json", renamed), saved(tmp_path / "b.json", result))
    assert bench("compare", *files, "--html", tmp_path / "page.html").returncode == 0
    shown = Page(tmp_path / "page.html")
    assert "</script>" + HOSTILE in shown.text
    assert "Latency by percentile" in shown.charts


def test_the_browser_would_report_a_faulty_page(tmp_path):
    (tmp_path / "page.html").write_text("<main></main><script>missing()</script>")
    with pytest.raises(AssertionError, match="missing is not defined"):
        Page(tmp_path / "page.html")
