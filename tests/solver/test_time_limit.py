"""The result of `solve` if its time limit expires in a given phase."""

import json

import pytest
from click.testing import CliRunner

import homotopy_ml as hml
from homotopy_ml.cli import main
from homotopy_ml.groebner.ideal import Ideal
from homotopy_ml.groebner.variety import ModularVariety
from homotopy_ml.solver.preprocess import TargetSystem

OPTIONS = {"time_limit": 100, "seed": 1, "threads": 1}
# The plane z = 0, the line x = z - 1 = 0, and the point (1, 3, 2).
MIXED_SYSTEM = "z*(z - 1)*(z - 2); z*(x - z + 1); z*(z - 1)*(y - 3)"


def test_interrupted_setup_gives_no_roots_and_a_reason(expire_after):
    expire_after(TargetSystem, TargetSystem.scale_system)
    result = hml.solve("x^2 + y^2 - 5; x*y - 2", **OPTIONS)
    assert result.points.shape == (0, 2) and result.completeness is None
    assert "time limit of 100 s" in result.reason and result.title == "At least 0 isolated roots"


def test_interrupted_exact_count_keeps_the_certified_roots(expire_after):
    expire_after(Ideal, Ideal.__init__)
    result = hml.solve("(x - 1)^2*(x - 2)*(x - 3); y - x^2", **OPTIONS)
    assert result.real_points.round(12).tolist() == [[2, 4], [3, 9]] and result.certified.all()
    assert "time limit" in result.reason and result.completeness is None


def test_interrupted_decomposition_keeps_the_roots_and_the_larger_components(expire_after):
    expire_after(ModularVariety, ModularVariety.find_components)
    result = hml.solve(MIXED_SYSTEM, **OPTIONS)
    assert result.real_points.tolist() == [[1, 3, 2]]
    assert [(component.dimension, component.degree) for component in result.components] == [(2, 1)]
    assert "the search for components stopped at the time limit" in result.reason and result.completeness is None


@pytest.mark.parametrize("time_limit", [0, -1, float("nan"), "1"])
def test_invalid_time_limit_is_rejected(time_limit):
    with pytest.raises(hml.InputError, match="time limit"):
        hml.solve("x - 1", time_limit=time_limit)


@pytest.mark.parametrize("assignments", [["--at", "a=4"], ["--at", "a=4", "--at", "a=9"]])
def test_command_has_status_3_at_the_time_limit(assignments):
    result = CliRunner().invoke(main, ["solve", "-", "--json", "--time-limit", "1e-9", *assignments], input="x^2 - a")
    reasons = [json.loads(line)["reason"] for line in result.stdout.splitlines()]
    assert result.exit_code == 3 and len(reasons) == len(assignments) // 2
    assert all("time limit" in reason for reason in reasons)
