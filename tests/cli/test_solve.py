import json

import numpy as np
import pytest
from click.testing import CliRunner

from homotopy_ml.cli import main


def run_command(text, *options):
    return CliRunner().invoke(main, ["solve", "-", *options], input=text)


def test_json():
    result = run_command("x^2 + y^2 - 25; 3*x + 4*y - 25", "--json")
    record = json.loads(result.stdout)
    assert record["solutions"] == [{"point": [[3, 0], [4, 0]], "multiplicity": 2, "real": True, "certified": False}]
    assert (record["variables"], record["positive_dimensional"], record["failed"]) == (["x", "y"], False, 0)
    assert result.exit_code == 0 and record["paths"] == 2 and record["seconds"] > 0


def test_several_values_give_a_line_each():
    lines = run_command("x^2 - a/b", "--at", "a=4,b=1", "--at", "b=4, a=-1", "--json").stdout.splitlines()
    points = [[root["point"][0] for root in json.loads(line)["solutions"]] for line in lines]
    np.testing.assert_allclose(points, [[[-2, 0], [2, 0]], [[0, -0.5], [0, 0.5]]], atol=1e-15)


def test_a_failed_path_gives_status_3(monkeypatch):
    monkeypatch.setattr("homotopy_ml.solver.root_count._MAX_COUNT_COST_LIMIT", 0)
    monkeypatch.setattr(
        "homotopy_ml.start_systems.total_degree.TotalDegreeStartSystem.compute_roots",
        lambda *_: np.full((2, 1), np.nan + 0j),
    )
    result = run_command("x^2 - 2", "--json")
    assert (result.exit_code, json.loads(result.stdout)["failed"]) == (3, 2)


@pytest.mark.parametrize(
    ("text", "options"), [("x +", []), ("", []), ("x - a", ["--at", "a"]), ("x", ["--paths"]), ("x/a", ["--at", "a=0"])]
)
def test_bad_input_gives_status_2(text, options):
    assert run_command(text, *options).exit_code == 2


@pytest.mark.parametrize("text", ["(x^3 - 1)*(x - 2)^2; x*y - 1", "x*y - 1; x*y - 2", "x - y"])
def test_plot(text, tmp_path):
    assert run_command(text, "--plot", str(tmp_path / "roots.svg"), "--paths").exit_code == 0
    assert "Re y" in (tmp_path / "roots.svg").read_text("utf-8")
