"""The roots that remain when the time limit interrupts the search for isolated roots."""

import pytest

import homotopy_ml as hml
from homotopy_ml.runtime.context import TimeLimitExceeded
from homotopy_ml.solver import endpoints
from homotopy_ml.solver.endpoints import EndpointClassifier
from homotopy_ml.solver.root_count import ExactRootCount


def raise_timeout(*_):
    raise TimeLimitExceeded("stopped at the time limit")


@pytest.mark.parametrize(
    ("equations", "expected_points"),
    [
        (["(x - 1)^2*(x - 2)", "y - x"], [[2, 2]]),
        (["(x^2 - 1)*(x - 2)/(x - 1)"], [[-1], [2]]),
        # No certificate shows that the second equation holds.
        (["x^2 - 2", "x^2 - 2 - 1/10^250"], []),
    ],
)
def test_only_certified_roots_remain_after_an_interrupted_count(monkeypatch, equations, expected_points):
    monkeypatch.setattr(ExactRootCount, ExactRootCount.compute_optional_count.__name__, raise_timeout)
    result = hml.solve(equations, seed=1)
    assert result.points.round(12).tolist() == expected_points
    assert "time limit" in result.reason and result.completeness is None


def test_roots_of_the_finished_blocks_of_paths_remain(monkeypatch):
    track_and_certify = EndpointClassifier._track_and_certify

    def track_first_block(classifier, paths, options):
        if paths[0] > 0:
            raise_timeout()
        track_and_certify(classifier, paths, options)

    monkeypatch.setattr(endpoints, "_MIN_PATHS_PER_BLOCK", 3)
    monkeypatch.setattr(EndpointClassifier, track_and_certify.__name__, track_first_block)
    result = hml.solve("x^6 - 64", seed=1)
    assert (result.points**6).round(9).tolist() == [[64]] * 3
    assert "time limit" in result.reason
