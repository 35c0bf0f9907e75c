"""The verdicts and the chart of bench/peers/compare.py, from figures made up here."""

from xml.etree import ElementTree

import chart
import pytest
from comparison import Sitting, markdown


def run(mb_per_s=1, p50=1):
    flow = {"mb_per_s": mb_per_s, "latency_us": {"p50": p50, "p99": p50}}
    host = {"cpu_model": "any", "cpu_count": 2, "kernel": "6"}
    rest = {"server_cpu_s_per_gb": 1, "host": host, "warnings": []}
    return {"produce": flow, "consume": flow, "final_sync": flow, **rest}


@pytest.mark.parametrize(
    ("disk", "verdicts"),
    [
        (2000, "| 5 K: met | 20 K: missed |"),
        (500, "| 5 K: met | 20 K, capped at 0.15 D: missed |"),
        (300, "| 5 K, capped at 0.15 D: met | 20 K, capped at 0.15 D: met |"),
    ],
)
def test_the_rate_is_held_against_kafka_and_capped_by_the_disk(disk, verdicts):
    sitting = Sitting({}, [disk], {"replicated": [run(60)]}, {"replicated": [run(10)]})
    assert f"| 6 K {verdicts}" in markdown(sitting)


def test_the_latency_is_held_against_our_own_on_one_node():
    ours, theirs = ({"replicated-latency": [run(p50=p50)]} for p50 in (1000, 10_000))
    sitting = Sitting({}, [1000], ours, theirs, unreplicated=[run(p50=200)])
    assert "| 0.1 K, 5 L | 8 L: met | 3 L: missed |" in markdown(sitting)


def test_reading_a_backlog_is_not_capped_by_the_rate_of_writing():
    ours, theirs, synced = ({"backlog": [run(rate)]} for rate in (1000, 1100, 900))
    sitting = Sitting({}, [100], ours, theirs, kafka_synced=synced)
    assert "| 1,000 | 1,100 | 900 | 0.909 K | 0.8 K: met | 1.2 K: missed |" in markdown(sitting)


def test_the_chart_shows_a_lower_rate_as_a_loss_and_a_lower_latency_as_a_gain():
    sitting = Sitting({}, [100], {"backlog": [run(800, p50=10)]}, {"backlog": [run(1000, p50=200)]})
    paths = ElementTree.fromstring(chart.svg(sitting)).iterfind("{*}path[@stroke-width='14']")
    bars = [(path.get("stroke"), float(path.get("d").split("H")[1])) for path in paths]
    assert bars == [(chart.BEHIND, chart.place(0.8)), (chart.AHEAD, chart.place(20))]
