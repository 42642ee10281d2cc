"""The critical points for one exact data set from their eliminant, which is insensitive to offsets and scales."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
from flint import acb

from homotopy_ml.algebra.expression import Rational
from homotopy_ml.arithmetic.ball_precision import ArbLevel
from homotopy_ml.arithmetic.precision import MAX_EXPANSION_TERMS, split_into_expansions
from homotopy_ml.array_types import ExpansionArray
from homotopy_ml.fitting.general.enclosure import DOUBLE_BITS
from homotopy_ml.groebner.solution_set import EXACT_ALGEBRA_ERRORS
from homotopy_ml.likelihood.exact_count import compute_exact_solutions
from homotopy_ml.likelihood.start_solutions import StartSolutions
from homotopy_ml.runtime.context import Context

# The precision doubles from one result to the next.
_MAX_RESULT_COUNT = 3


def solve_by_algebra(
    start_solutions: StartSolutions, data: Sequence[Rational], min_bits: int, seconds: float, context: Context
) -> Iterator[ExpansionArray]:
    """Yield the critical points for `data` at increasing precisions from `min_bits`, at a cost of up to `seconds`."""
    exact_data = [(value, 0) for value in data]
    budget = context.create_budget(seconds)
    with suppress(*EXACT_ALGEBRA_ERRORS):
        solutions, _ = compute_exact_solutions(start_solutions.problem, exact_data, context.seed, budget)
        if not len(solutions.points):
            return
        results = ((bits, boxes) for bits, boxes in solutions.iterate_enclosures(budget) if bits >= min_bits)
        # With fewer solutions than the ML degree the data are not generic, and a higher precision gives no more.
        is_generic = len(solutions.points) >= len(start_solutions.points)
        for bits, boxes in islice(results, _MAX_RESULT_COUNT if is_generic else 1):
            with ArbLevel(bits).use_precision(), np.errstate(all="ignore"):
                points = split_into_expansions(
                    np.frompyfunc(acb.mid, 1, 1)(boxes), min(bits // DOUBLE_BITS, MAX_EXPANSION_TERMS)
                )
            yield points[np.isfinite(points).all(axis=(1, 2))]
