"""The result of a run whose time limit expires in a given phase."""

import numpy as np
import pytest

import homotopy_ml as hml
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.certification.solution_set import SolutionCertifier
from homotopy_ml.monodromy.graph import MonodromyGraph
from homotopy_ml.monodromy.trace_test import TraceTest

OPTIONS = {"time_limit": 100, "seed": 1, "threads": 1}


@pytest.mark.parametrize("verify", [True, False])
def test_interrupted_search_gives_a_certified_lower_bound(verify, expire_after, tmp_path):
    expire_after(MonodromyGraph, MonodromyGraph.add_solutions)
    result = hml.ml_degree(hml.load_model("chy:9"), verify=verify, **OPTIONS)
    assert 0 < result.certified == result.degree < 720
    assert result.completeness == "unknown" and "time limit" in result.reason
    hml.write_certificate(result, tmp_path / "bound.json")
    assert hml.check_certificate(tmp_path / "bound.json").certified == result.degree


def test_interrupted_product_solves_one_data_vector(monkeypatch):
    add_solutions = MonodromyGraph.add_solutions

    def expire_when_second_node_is_larger(graph, node, endpoints):
        indices = add_solutions(graph, node, endpoints)
        if len(graph.nodes[1]) > max(2, len(graph.nodes[0])):
            graph.context.start_clock(elapsed_seconds=2e6)
        return indices

    monkeypatch.setattr(MonodromyGraph, "add_solutions", expire_when_second_node_is_larger)
    factors = [f"{x} + {shift}" for x in ("x", "y", "z", "x - y", "x - z", "y - z") for shift in (-1, 0, 1)]
    result = hml.ml_degree(hml.MasterModel([*factors, "w", "w - 1"]), time_limit=1e6, seed=1, threads=1)
    assert result.degree > 0 and "time limit" in result.reason
    # The score equation of x, for the data that the result reports.
    x_derivatives = np.repeat([1, 0, 0, 1, 1, 0], 3)
    scores = (result.solutions.data[:18] * x_derivatives / result.critical_points[:, :18]).sum(axis=1)
    np.testing.assert_allclose(scores, 0, atol=1e-6)


def test_implicit_model_interrupted_in_the_trace_test_is_not_complete(expire_after, without_exact_count):
    expire_after(TraceTest, TraceTest.__init__)
    result = hml.ml_degree(hml.load_model("fermat:2,3"), **OPTIONS)
    assert 0 < result.certified <= 9 and result.completeness == "unknown"


def test_points_for_generic_coefficients_are_not_a_lower_bound(expire_after, without_exact_count):
    expire_after(MonodromyGraph, MonodromyGraph.run_iteration)
    model = hml.DiscreteModel(["1", "2.000000001*t", "t^2", "1 + t^3"])
    with pytest.raises(hml.HomotopyError, match="time limit"):
        hml.ml_degree(model, **OPTIONS)


def test_time_limit_covers_the_decomposition(expire_after):
    model = hml.load_model("fermat:2,3")
    expire_after(type(model), type(model).build_variety)
    with pytest.raises(hml.HomotopyError, match=r"time limit.*modulo a prime; 0 paths"):
        hml.ml_degree(model, **OPTIONS)


def test_time_limit_covers_the_exact_count(expire_after):
    expire_after(Problem, Problem.has_critical_points)
    with pytest.raises(hml.HomotopyError, match="time limit.*Counting the critical points"):
        hml.ml_degree(hml.DiscreteModel(["3t-1", "t^60-3t+1", "1"]), **OPTIONS)


def test_no_homotopy_is_compiled_past_the_time_limit(expire_after, monkeypatch):
    expire_after(Problem, Problem.has_critical_points)
    monkeypatch.setattr("homotopy_ml.likelihood.direct_search.ParameterHomotopy", None)
    with pytest.raises(hml.HomotopyError, match="time limit.*Setting up"):
        hml.ml_degree(hml.load_model("chy:9"), **OPTIONS)


def test_certification_continues_past_the_time_limit(expire_after):
    expire_after(SolutionCertifier, SolutionCertifier.__init__)
    result = hml.ml_degree(hml.load_model("chy:7"), **OPTIONS)
    assert (result.certified, result.reason) == (24, None)


def test_sweep_continues_and_does_not_reuse_a_lower_bound(expire_after, tmp_path):
    expire_after(MonodromyGraph, MonodromyGraph.add_solutions)
    runs = hml.sweep(["chy:9", "chy:5"], store=tmp_path / "store", **OPTIONS)
    assert [run.verified for run in runs] == [False, True]
    assert hml.sweep("chy:9", store=tmp_path / "store")[0].degree == 720
