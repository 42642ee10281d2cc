"""The results of `critical_points` and `SystemFamily` when the time limit expires in a given phase."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import homotopy_ml as hml
from homotopy_ml.cli.points import points
from homotopy_ml.likelihood import critical_points as points_module
from homotopy_ml.likelihood import start_solutions
from homotopy_ml.monodromy.graph import MonodromyGraph
from homotopy_ml.runtime import context
from homotopy_ml.solver.family import SystemFamily

OPTIONS = {"time_limit": 100, "seed": 1, "threads": 1}
MODEL_FILE = Path(__file__).parents[2] / "examples" / "twisted-cubic-ideal.toml"
CONICS = ["x^2 + y^2 - r", "x*y - s"]


@pytest.fixture
def expire_after(monkeypatch):
    """Stop the clock, and return a function that advances it past the time limit when `owner.name` first returns."""
    calls = []
    monkeypatch.setattr(context, "perf_counter", lambda: 10_000.0 if calls else 0.0)

    def schedule_expiry(owner, name):
        function = getattr(owner, name)

        def call_and_expire(*arguments, **keywords):
            result = function(*arguments, **keywords)
            calls.append(name)
            return result

        monkeypatch.setattr(owner, name, call_and_expire)

    yield schedule_expiry
    assert calls, "the function was never called, so the time limit did not expire"


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(start_solutions, "get_cache_directory", lambda: tmp_path / "kernels")
    return tmp_path / "start-sets"


def test_interrupted_generic_count_is_neither_reported_nor_cached(expire_after, cache_directory):
    expire_after(MonodromyGraph, "add_solutions")
    result = hml.critical_points(hml.load_model("chy:8"), range(1, 21), **OPTIONS)
    assert (len(result), result.degree) == (0, None) and "time limit" in repr(result)
    assert not cache_directory.exists()


def test_points_certified_before_the_time_limit_are_returned(expire_after):
    # These data are special, so more work follows the first certification. The score is then 5t - 1 = 0.
    expire_after(points_module, "certify_critical_points")
    result = hml.critical_points(hml.MasterModel(["t", "t - 1", "t + 1"]), [1, 2, -3], **OPTIONS)
    assert result.degree == 2 and "time limit" in result.reason
    np.testing.assert_allclose(result.parameters["t"], [1 / 5])


def test_command_has_status_3_at_the_time_limit(cache_directory):
    output = CliRunner().invoke(points, [str(MODEL_FILE), "2,5,7,11", "--json", "--time-limit", "1e-9"])
    record = json.loads(output.stdout)
    assert (output.exit_code, record["certified"], record["degree"]) == (3, 0, None)


def test_family_interrupted_in_its_constructor_can_still_solve_a_member():
    family = hml.SystemFamily(CONICS, "r s", seed=1, time_limit=1e-9)
    assert family.degree == 0 and "time limit" in family.reason and "time limit" in family.solve([5, 2]).reason
    np.testing.assert_allclose(family.solve([5, 2], time_limit=1e6).real_points, [[-2, -1], [-1, -2], [1, 2], [2, 1]])


def test_time_limit_covers_all_rows_of_a_call(expire_after):
    family = hml.SystemFamily(CONICS, "r s", **OPTIONS)
    expire_after(SystemFamily, "_track_to_member")
    first, second = family.solve_many([[5, 2], [13, 6]])
    np.testing.assert_allclose(first.real_points, [[-2, -1], [-1, -2], [1, 2], [2, 1]])
    assert len(second) == 0 and "time limit" in second.reason
