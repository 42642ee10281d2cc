from dataclasses import replace

import pytest
from external_solvers import build_cyclic_system

import homotopy_ml as hml
from homotopy_ml.start_systems import polyhedral


@pytest.mark.parametrize("seed", range(3))
def test_start_roots_that_fail_in_the_first_attempt_are_recovered(seed, monkeypatch):
    """Cyclic-5 has 70 roots, which equals its mixed volume, so every start root is needed."""
    monkeypatch.setattr(polyhedral, "_FIRST_OPTIONS", replace(polyhedral._FIRST_OPTIONS, endpoint_tolerance=0.0))
    result = hml.solve(build_cyclic_system(5), method="polyhedral", seed=seed)
    assert (len(result), result.completeness) == (70, "paths")
