"""How a path ends."""

from collections import Counter
from enum import IntEnum

import numpy as np

from homotopy_ml.array_types import IntegerArray


class PathStatus(IntEnum):
    """What a path converges to.

    An EXCESS_SOLUTION solves the randomized square system but not the original one. A REPEATED_IMAGE is a regular
    solution that maps to the same point of the model as the endpoint of a REGULAR path.
    """

    REGULAR = 0
    SINGULAR = 1
    POSITIVE_DIMENSIONAL = 2
    AT_INFINITY = 3
    AT_POLE = 4
    EXCESS_SOLUTION = 5
    FAILED = 6
    REPEATED_IMAGE = 7


_ENDING_KEYS = {
    PathStatus.REGULAR: "regular",
    PathStatus.SINGULAR: "singular",
    PathStatus.POSITIVE_DIMENSIONAL: "component",
    PathStatus.AT_INFINITY: "infinity",
    PathStatus.AT_POLE: "pole",
    PathStatus.EXCESS_SOLUTION: "elsewhere",
    PathStatus.REPEATED_IMAGE: "repeat",
}


def count_endings(statuses: IntegerArray, failed_key: str) -> Counter[str]:
    """Return the number of paths of each status, under the documented keys of a result's `endings`.

    `failed_key` is "failed" for `SolveResult` and "failure" for `DegreeResult`.
    """
    counts = np.bincount(statuses, minlength=len(PathStatus))
    keys = {**_ENDING_KEYS, PathStatus.FAILED: failed_key}
    return Counter({key: int(counts[status]) for status, key in keys.items()})
