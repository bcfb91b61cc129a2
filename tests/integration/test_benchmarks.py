"""The benchmarks still run. No timing is asserted."""

import json
from importlib import import_module

import pytest

from tests.benchmarks import __main__ as harness
from tests.benchmarks import local
from tests.benchmarks._measure import Measure, Series, Target


def test_a_tiny_benchmark_gives_a_table_and_json(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(local, "sizes", lambda quick: (2, 3))
    code = harness.main(["local", "--json", str(tmp_path / "out.json")])
    report = json.loads((tmp_path / "out.json").read_text())
    measures = report["benchmarks"]["local"]["measures"]
    assert code == any(not each["met"] for each in measures)
    assert report["machine"]["cpus"] and len(measures[0]["ours"]["samples"]) == 2
    assert "run, 3 tasks: peak memory" in capsys.readouterr().out


@pytest.mark.parametrize("name", harness.names())
def test_every_benchmark_can_be_loaded(name):
    assert callable(import_module(f"tests.benchmarks.{name}").measures)


@pytest.mark.parametrize(
    ("target", "code"),
    [(None, 0), (Target(3), 0), (Target(2), 1), (Target(1.5, True), 0), (Target(1.4, True), 1)],
)
def test_a_missed_target_fails_the_command(monkeypatch, capsys, target, code):
    measure = Measure("made up", "s", Series([1, 3, 50]), Series([2]), target)
    monkeypatch.setattr(local, "measures", lambda *_: [measure])
    assert harness.main(["local"]) == code
    assert ("MISSED" in capsys.readouterr().out) == bool(code)
    assert (measure.ours.p95, measure.ratio) == (50, 1.5)
