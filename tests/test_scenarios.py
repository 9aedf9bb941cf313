"""Every shipped scenario runs from the command line, and shows what it promises."""

import json

import pytest
from click.testing import CliRunner

from tissue.cli import main
from tissue.scenario import shipped


def airway(summary):
    assert summary["fate_shares"]["ciliated"] == pytest.approx(0.27, abs=0.02)
    assert summary["touching_own_fate"]["ciliated"] == 0
    assert "synthetic" in summary["note"]


def airway_chain(summary):
    expected = {"double_cusp": 0.02, "triple_cusp": 0.43}
    assert summary["median_mixing"] == pytest.approx(expected, abs=0.01)
    assert summary["unlike_neighbor_share"] > 0.8


def decision_classes(summary):
    expected = {"double_cusp": 0.02, "heteroclinic_flip": 0.15, "triple_cusp": 0.43}
    assert summary["mixing"] == pytest.approx(expected, abs=0.01)
    assert set(summary["final_fate"].values()) == {"A"}


def collier(summary):
    assert 0.27 < summary["fate_shares"]["sender"] < 0.31
    assert summary["touching_own_fate"]["sender"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped())
def test_scenario_keeps_its_promise(name, tmp_path):
    result = CliRunner().invoke(main, ["run", name, "--out", tmp_path], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    written = {path.name for path in tmp_path.iterdir()}
    assert {"summary.json", "recording.zarr", "movie.mp4", "snapshots.png"} <= written
    globals()[name](json.loads((tmp_path / "summary.json").read_text()))
