"""The order in which the certification loop tests points."""

import numpy as np

from homotopy_ml.certification.driver import ARB_STAGES, certify_until_decided


def test_each_undecided_point_is_tested_once_per_stage():
    """Point 0 is decided at the second stage, and its first test makes point 1 undecided."""
    undecided = {0}
    calls = []

    def certify(indices, points, stage):
        calls.append((points.tolist(), ARB_STAGES.index(stage)))
        if len(calls) == 1:
            undecided.add(1)
        else:
            undecided.difference_update(indices.tolist())

    certify_until_decided(
        ARB_STAGES, lambda _: np.array(sorted(undecided), int), lambda indices, _: indices + 10, certify
    )
    assert calls == [([10], 0), ([11], 0), ([10], 1)]
