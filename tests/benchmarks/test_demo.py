"""The benchmarks whose peers the tests have run without data. Their times are not judged."""

import json

import pytest


@pytest.mark.parametrize(
    ("name", "tolerance"), [pytest.param("elm", 0.06, marks=pytest.mark.slow), ("restoration", 1)]
)
def test_a_benchmark_runs_on_the_demo_data_and_both_sides_agree(name, tolerance, python, tmp_path):
    process = python("-m", "benchmarks", name, "--demo", "--json", tmp_path / "rows.json", SCENEJAX_DATA="")
    assert "Peer / ours" in process.stdout, process.stderr
    rows = json.loads((tmp_path / "rows.json").read_text())
    assert len(rows) >= 3
    for row in rows:
        assert row["ours_quality"] == pytest.approx(row["peer_quality"], abs=tolerance), row
