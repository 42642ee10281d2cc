"""Fits that reach their time limit. The clock is simulated, so that no test depends on the speed of the machine."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import homotopy_ml as hml
from homotopy_ml.cli import main
from homotopy_ml.fitting.homotopy.fit import HomotopySearch
from homotopy_ml.fitting.local.standardized import StandardizedSearch
from homotopy_ml.fitting.result import FitResult
from homotopy_ml.runtime import context

TABLE = np.array([[45, 15], [30, 30]])
INDEPENDENCE_ESTIMATE = np.outer([60, 60], [75, 45]) / 120**2
INDEPENDENCE = [["a*b", "a*(1-b)"], ["(1-a)*b", "(1-a)*(1-b)"]]


class SimulatedClock:
    seconds = 0.0


@pytest.fixture
def clock(monkeypatch):
    clock = SimulatedClock()
    monkeypatch.setattr(context, "_read_clock", lambda: clock.seconds)
    return clock


def advance_clock_at(monkeypatch, clock, owner, method_name, seconds):
    method = getattr(owner, method_name)

    def advance_and_call(*arguments):
        clock.seconds += seconds
        return method(*arguments)

    monkeypatch.setattr(owner, method_name, advance_and_call)


@pytest.mark.parametrize("method", ["auto", "local"])
def test_a_limit_during_setup_gives_a_local_maximum(method):
    fit = hml.fit(hml.DiscreteModel(INDEPENDENCE), TABLE, method=method, time_limit=1e-9, seed=1)
    assert (fit.maximum, fit.timed_out, fit.evidence, fit.dimension) == ("best-found", True, None, 2)
    assert "time limit" in fit.reason
    assert fit.estimate == pytest.approx(INDEPENDENCE_ESTIMATE)


def test_an_implicit_model_needs_no_decomposition():
    model = hml.DiscreteModel(coordinates=list("abcd"), equations=["a d = b c", "b^2 = a c", "c^2 = b d"])
    fit = hml.fit(model, [11, 7, 5, 2], time_limit=1e-9, seed=1)
    powers = np.roots([52, 27, 2, -23]).real.max() ** np.arange(4)
    assert (fit.maximum, fit.timed_out, fit.dimension) == ("best-found", True, 1)
    assert fit.estimate == pytest.approx(powers / powers.sum())


def test_the_reason_names_the_limit_if_no_feasible_point_is_found():
    fit = hml.fit(hml.DistanceModel(["s", "t"], domain="s^2 + t^2 <= -1"), [1, 2], time_limit=1e-9, seed=1)
    assert (fit.exists, fit.timed_out) == (None, True)
    assert "time limit" in fit.reason


@pytest.mark.parametrize(
    ("owner", "method_name"), [(HomotopySearch, "_find_local_maxima"), (StandardizedSearch, "_search_frame")]
)
def test_the_critical_points_survive_an_interrupted_local_search(monkeypatch, clock, owner, method_name):
    advance_clock_at(monkeypatch, clock, owner, method_name, 100)
    model = hml.ObjectiveModel("a log(s) + b log(t) - c s - d t", data=list("abcd"))
    fit = hml.fit(model, [1, 2, 4 * 10**6, 5], time_limit=50, seed=1)
    assert (fit.maximum, fit.timed_out, fit.method) == ("best-found", True, "homotopy")
    assert fit.parameters == pytest.approx({"s": 0.25e-6, "t": 0.4})


def test_the_limit_applies_to_all_data_sets_together(monkeypatch, clock):
    advance_clock_at(monkeypatch, clock, FitResult, "__init__", 40)
    fits = hml.fit_many(hml.DiscreteModel(INDEPENDENCE), [TABLE] * 6, method="local", time_limit=50, seed=1)
    assert [fit.timed_out for fit in fits] == [False, False, True, True, True, True]
    assert [fit.exists for fit in fits] == [True, True, True, True, None, None]
    assert fits[3].estimate == pytest.approx(INDEPENDENCE_ESTIMATE)
    assert "time limit" in fits[5].reason


def test_the_command_exits_with_status_3_only_at_the_limit():
    arguments = ["fit", "rank:3,3,2", "7,1,3,2,6,2,4,5,9", "--json", "--seed", "1", "--time-limit"]
    interrupted, complete, invalid = (CliRunner().invoke(main, [*arguments, limit]) for limit in ("1e-9", "1e9", "0"))
    assert (interrupted.exit_code, complete.exit_code, invalid.exit_code) == (3, 0, 2)
    assert [json.loads(result.stdout)["maximum"] for result in (interrupted, complete)] == ["best-found", "global"]


def test_setup_does_not_complete_a_partial_count(monkeypatch, clock):
    def load_start_solutions(model, run_context):
        clock.seconds += 100
        with run_context.suspend_deadline():
            run_context.executor.poll_cancellation()
        pytest.fail("the time limit was suspended")

    monkeypatch.setattr("homotopy_ml.fitting.fit.load_start_solutions", load_start_solutions)
    fit = hml.fit(hml.DiscreteModel(INDEPENDENCE), TABLE, time_limit=50, seed=1)
    assert fit.timed_out
    assert fit.estimate == pytest.approx(INDEPENDENCE_ESTIMATE)
