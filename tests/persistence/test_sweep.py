"""Sweeps over many models, and their reuse of stored runs."""

import pytest

import homotopy_ml as hml
from homotopy_ml.persistence.run_record import Run, Runs


def test_interrupted_sweep_resumes_from_the_store(tmp_path):
    def interrupt_last_model(text):
        if text.startswith("rank:3,5,2"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hml.sweep("rank:3,3..5,2", store=tmp_path / "store", progress=interrupt_last_model)
    runs = hml.sweep("rank:3,3..5,2", store=tmp_path / "store")
    assert [(run.degree, run.stored) for run in runs] == [(2 ** (n + 1) - 6, n < 5) for n in (3, 4, 5)]


@pytest.mark.parametrize(
    ("first_options", "second_options", "is_reused"),
    [
        ({"seed": 1}, {"seed": 1}, True),
        ({"seed": 1}, {"seed": 2}, False),
        ({}, {"fresh": True}, False),
        ({"verify": False}, {}, False),
        ({}, {"verify": False}, True),
        ({"method": "monodromy"}, {"method": "total-degree"}, False),
        ({}, {"dual": True}, False),
    ],
)
def test_stored_run_is_reused_only_with_compatible_options(first_options, second_options, is_reused, tmp_path):
    hml.sweep("correlation:2", store=tmp_path / "store", **first_options)
    assert hml.sweep("correlation:2", store=tmp_path / "store", **second_options)[0].stored == is_reused


def test_modified_model_is_recomputed(tmp_path):
    for probabilities, degree in ((["1", "t", "t^2"], 2), (["1", "2t", "t^2"], 1)):
        assert hml.sweep(hml.DiscreteModel(probabilities, name="mine"), store=tmp_path / "store")[0].degree == degree


def test_failures_do_not_end_a_sweep():
    runs = hml.sweep(["chy:3..4", "missing.toml", "chy:5"], store=False)
    assert [run.degree for run in runs] == [None, 1, None, 2]
    assert "at least 4" in runs[0].reason


@pytest.mark.parametrize(
    ("pattern", "options", "message"),
    [
        ("chy:7..5", {}, "empty range"),
        ("rank:1..999,1..999,2", {}, "limit"),
        ("rank:3..4", {}, "form"),
        ("chy:5..6", {"seed": -1}, "seed"),
        ("chy:5..6", {"method": "guess"}, "method"),
    ],
)
def test_error_common_to_all_models_is_raised(pattern, options, message):
    with pytest.raises(hml.InputError, match=message):
        hml.sweep(pattern, store=False, **options)


@pytest.mark.parametrize("format_name", ["csv", "markdown", "latex"])
def test_degree_column_marks_bounds_and_unverified_runs(format_name):
    runs = Runs([Run("bound", 5, reason="stopped"), Run("quick", 6), Run("full", 7, completeness="tested")])
    table = runs.table(format_name, ["model", "degree"])
    assert "at least 5" in table
    assert "6 (unverified)" in table
    assert "7 (" not in table
