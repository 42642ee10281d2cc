"""Comparison with reference fits from glm, optim, lavaan and lme4, recorded by scripts/compare_catalogue_with_r.py."""

import json
from math import log
from pathlib import Path

import numpy as np
import pytest

import homotopy_ml as hml

REFERENCE_FITS = json.loads((Path(__file__).parent.parent / "cases" / "catalogue-r.json").read_text())
# The script checks all families. These cover each kind of likelihood and each special saturated model.
QUICK_FAMILIES = (
    "binomial hardy-weinberg missing-table hierarchical segre scroll beta-blockmodel equicorrelation gaussian-cycle "
    "frets behrens-fisher missing-normal two-way-layout ed-ellipse"
)


@pytest.mark.parametrize(
    "expected",
    [reference for reference in REFERENCE_FITS if reference["name"].partition(":")[0] in QUICK_FAMILIES.split()],
    ids=lambda reference: reference["name"],
)
def test_fit_agrees_with_r(expected):
    result = hml.fit(hml.load_model(expected["name"]), expected["data"], seed=1, threads=1)
    for quantity in ("log_likelihood", "deviance", "degrees_of_freedom", "aic", "bic"):
        assert getattr(result, quantity) == pytest.approx(expected.get(quantity), abs=1e-6), quantity
    assert np.allclose(result.estimate.ravel(), expected["estimate"], rtol=1e-4, atol=1e-6)
    assert sorted(result.standard_errors.values()) == pytest.approx(sorted(expected["standard_errors"]), rel=1e-3)


def test_table_with_missing_data_is_three_multinomials():
    result = hml.fit(hml.load_model("missing-table:2,2"), [392, 55, 76, 38, 33, 9, 31, 7], seed=1, threads=1)
    assert result.deviance == pytest.approx(0.11253292)
    assert result.degrees_of_freedom == 2
    assert np.allclose(np.add.reduceat(result.fitted, [0, 4, 6]), [561, 42, 38])
    assert np.allclose(np.add.reduceat(result.estimate, [0, 4, 6]), 1)


def test_group_without_counts_has_no_degrees_of_freedom():
    """The deviance is then that of one row margin for the complete and the incomplete counts."""
    result = hml.fit(hml.load_model("missing-table:2,2"), [10, 20, 30, 40, 20, 30, 0, 0], seed=1, threads=1)
    margins = [(30, 100 / 3), (70, 200 / 3), (20, 50 / 3), (30, 100 / 3)]
    assert result.deviance == pytest.approx(2 * sum(count * log(count / fitted) for count, fitted in margins))
    assert result.degrees_of_freedom == 1


@pytest.mark.parametrize(
    ("model_class", "arguments", "message"),
    [
        (hml.DiscreteModel, {"probabilities": ["t", "1 - t"], "groups": [1, 2]}, "sum to the 2 cells"),
        (hml.DiscreteModel, {"probabilities": ["t", "1 - t", "t", "1"], "groups": [2, 2]}, "cells 3 to 4"),
        (hml.DiscreteModel, {"coordinates": ["p", "q"], "equations": "p = q", "groups": [2]}, "requires"),
        (hml.GaussianModel, {"covariance": [["a", "b"], ["b", "a"]], "groups": [1, 1]}, "entry 1,2: it must be 0"),
        (hml.ObjectiveModel, {"objective": "u log(t) - t", "data": ["u"], "eliminated": -1}, "nonnegative integer"),
    ],
)
def test_invalid_groups_and_eliminated_counts_are_rejected(model_class, arguments, message):
    with pytest.raises(hml.InputError, match=message):
        model_class(**arguments)
