"""Round coordinates to doubles. NaN marks a coordinate that overflows, or that underflows and is not zero."""

import numpy as np
from flint import acb

from homotopy_ml.arithmetic.ball_precision import ArbLevel
from homotopy_ml.array_types import ComplexArray, Mask, ObjectArray

_MIN_NORMAL = np.finfo(float).tiny


@np.errstate(all="ignore")
def mark_out_of_range(values: ComplexArray, is_nonzero: Mask) -> ComplexArray:
    """Replace overflows and underflows by NaN. A subnormal number counts as an underflow, since it has lost digits."""
    has_underflow = is_nonzero & (np.abs(values) < _MIN_NORMAL)
    return np.where(has_underflow | ~np.isfinite(values), np.nan, values)


@np.errstate(all="ignore")
def round_boxes(boxes: ObjectArray, level: ArbLevel) -> ComplexArray:
    """Round an array of Arb boxes, of which those that contain zero become zero. `level` must be active."""
    is_nonzero = np.frompyfunc(lambda box: not box.contains(acb(0)), 1, 1)(boxes).astype(bool)
    return mark_out_of_range(level.to_expansions(boxes)[..., 0], is_nonzero)
