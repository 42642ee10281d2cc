"""Find all critical points for generic data.

They are found by path tracking and compared with an exact count. If the two differ, exact algebra computes them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import prod

import numpy as np

from homotopy_ml.algebra.expression import traverse_postorder
from homotopy_ml.algebra.problem import MAX_DOUBLE_DOUBLE_SEPARATION_DIGITS, Problem
from homotopy_ml.algebra.separable import has_separate_coordinates, split_into_blocks
from homotopy_ml.algebra.tape import compile_tape
from homotopy_ml.arithmetic.interpreter import evaluate_to_doubles
from homotopy_ml.arithmetic.precision import DOUBLE, concatenate_expansions, exact_to_expansions, to_exact_complex
from homotopy_ml.array_types import ComplexArray, ExpansionArray, IntegerArray
from homotopy_ml.errors import HomotopyError
from homotopy_ml.likelihood.certify import certify_critical_points
from homotopy_ml.likelihood.direct_search import AUTO, UPPER_BOUND_EVIDENCE, GenericSolutions, SearchOptions
from homotopy_ml.likelihood.exact_count import ExactCount, compute_exact_count, sample_grid_data
from homotopy_ml.likelihood.generic_search import (
    FALLBACK_EDGE_LIMIT,
    MAX_DIRECT_DIGITS,
    find_generic_solutions,
    search_directly,
    search_from_generic_coefficients,
)
from homotopy_ml.monodromy.trace_test import MAX_SEPARATION_DIGITS
from homotopy_ml.runtime.budget import CostLimit
from homotopy_ml.runtime.context import Context, TimeLimitExceeded
from homotopy_ml.solver.decomposition import Decomposition
from homotopy_ml.tracking.duplicates import find_near_duplicates
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy

ALGEBRA_METHOD = "algebra"
MAX_PRODUCT_POINTS = 100_000_000

_UNTESTED_REASON = "the search ended without passing the test for completeness"
_EXACT_COUNT_EVIDENCE = "an exact count modulo a prime agrees"


@dataclass(frozen=True)
class CountOptions:
    """The parameters of the schedule of methods. They affect the cost and the evidence, and never a complete count.

    Attributes
    ----------
    max_search_attempts
        A search that cannot be verified is repeated with other random data, up to this many attempts in all.
    max_variables_to_count_first
        With at most this many variables, the exact count is usually cheaper than the trace test and runs first.
    min_check_cost, check_cost_fraction
        The exact check of a well-scaled problem may cost this many estimated seconds, plus this fraction of the cost
        of the search.
    max_fast_endgame_digits
        With more separation digits, the paths from generic coefficients need more than quad-double precision.
    path_cost_per_operation
        The estimated seconds for a whole path, per operation in one of its steps.
    count_cost_per_pair
        An exact count costs at least about this many seconds times the square of its result.
    """

    max_search_attempts: int = 2
    max_variables_to_count_first: int = 4
    min_check_cost: float = 0.06
    check_cost_fraction: float = 0.1
    max_fast_endgame_digits: float = 35
    path_cost_per_operation: float = 3e-8
    count_cost_per_pair: float = 1e-5


_COUNT_OPTIONS = CountOptions()


@dataclass(frozen=True)
class CriticalPointCount:
    """The critical points for one vector of generic data.

    Attributes
    ----------
    fibre_size
        The number of parameter values per point of the model.
    evidence, reason
        Why no point is missing, or why some may be. Without verification both are None.
    path_statuses
        The `PathStatus` of each path, if a start system was used.
    exact_count
        The exact count, if one agrees with the points.
    meets_upper_bound
        Whether the evidence is that the count equals an exact upper bound.
    is_untested
        Whether the only reason is that no test for completeness has passed.
    """

    data: ComplexArray
    points: ExpansionArray
    certified_count: int
    fibre_size: int
    method: str
    evidence: str | None = None
    reason: str | None = None
    path_statuses: IntegerArray | None = None
    exact_count: ExactCount | None = None
    meets_upper_bound: bool = False
    is_untested: bool = False


def count_critical_points(
    problem: Problem, decomposition: Decomposition | None, context: Context, options: SearchOptions
) -> CriticalPointCount:
    """Count the critical points of `problem`, block by block if it is separable.

    Raises TimeLimitExceeded if the time limit expires before any point is found.
    """
    may_split = options.method == AUTO and not problem.multiplier_count and options.iterate_stored_points is None
    blocks = split_into_blocks(problem) if may_split else [problem]
    if len(blocks) > 1:
        block_options = replace(options, data=sample_grid_data(len(problem.data), context.seed))
        counts = [_CountDriver(block, None, context, block_options).compute_count() for block in blocks]
        if product := _multiply_counts(problem, blocks, counts, context):
            return product
    return _CountDriver(problem, decomposition, context, options).compute_count()


def _multiply_counts(
    problem: Problem, blocks: list[Problem], counts: list[CriticalPointCount], context: Context
) -> CriticalPointCount | None:
    """Return the Cartesian product of the blocks' points, or None if a coordinate such as x y makes two coincide."""
    product = _build_cartesian_product(problem, blocks, counts)
    if not has_separate_coordinates(problem, blocks):
        homotopy = ParameterHomotopy(problem.system, context)
        with context.suspend_deadline():
            if product.evidence or product.reason:
                result = certify_critical_points(problem, homotopy, to_exact_complex(product.data), product.points)
                is_distinct = result.is_certified
                product = replace(product, points=result.points[is_distinct], certified_count=result.certified_count)
            else:
                images = evaluate_to_doubles(compile_tape([problem.unknowns], problem.image), DOUBLE, product.points)
                is_distinct = ~find_near_duplicates(images)
        if not (product.reason or is_distinct.all()):
            return None
    if product.certified_count == problem.upper_bound:
        return replace(product, evidence=UPPER_BOUND_EVIDENCE, reason=None, meets_upper_bound=True)
    return product


def _build_cartesian_product(
    problem: Problem, blocks: list[Problem], counts: list[CriticalPointCount]
) -> CriticalPointCount:
    point_counts = [len(count.points) for count in counts]
    if prod(point_counts) > MAX_PRODUCT_POINTS:
        raise HomotopyError(
            f"the model is a product with {' x '.join(map(str, point_counts))} critical points, which is over the "
            f"limit of {MAX_PRODUCT_POINTS:,} points"
        )
    block_rows = np.unravel_index(np.arange(prod(point_counts)), point_counts)
    block_unknowns = [unknown for block in blocks for unknown in block.unknowns]
    points = concatenate_expansions([count.points[rows] for count, rows in zip(counts, block_rows)], axis=1)
    product = CriticalPointCount(
        data=counts[0].data,
        points=points[:, [block_unknowns.index(unknown) for unknown in problem.unknowns]],
        certified_count=prod(count.certified_count for count in counts),
        fibre_size=prod(count.fibre_size for count in counts),
        method=next((count.method for count in counts if count.method != ALGEBRA_METHOD), ALGEBRA_METHOD),
        reason=next((count.reason for count in counts if count.reason), None),
    )
    if not all(count.evidence for count in counts):
        return product
    # The evidence omits factors of degree 1, unless it would then claim an upper bound for the product.
    factors = [count for count in counts if len(count.points) != 1] or counts[-1:]
    if len(factors) == 1 and factors[0].meets_upper_bound:
        factors = counts
    if len(factors) == 1:
        return replace(product, evidence=factors[0].evidence)
    descriptions = [f"for the factor {len(count.points):,}, {count.evidence}" for count in factors]
    return replace(product, evidence="a product: " + "; ".join(descriptions))


def _certify_solutions(
    problem: Problem, solutions: GenericSolutions, context: Context, verify: bool
) -> CriticalPointCount:
    """Convert the result of a search to a count. An interrupted search is certified even without `verify`."""
    count = CriticalPointCount(
        solutions.data,
        solutions.points,
        0,
        solutions.fibre_size,
        solutions.method,
        path_statuses=solutions.path_statuses,
    )
    if not verify and not solutions.timeout_reason:
        return count
    with context.suspend_deadline():
        result = certify_critical_points(problem, solutions.family, to_exact_complex(solutions.data), solutions.points)
    count = replace(count, points=result.points[result.is_certified], certified_count=result.certified_count)
    if count.certified_count == problem.upper_bound:
        return replace(count, evidence=UPPER_BOUND_EVIDENCE, meets_upper_bound=True)
    uncertified_count = len(solutions.points) - count.certified_count
    if uncertified_count:
        return replace(count, reason=f"{uncertified_count} more points were found but could not be certified")
    if solutions.evidence:
        return replace(count, evidence=solutions.evidence)
    if solutions.timeout_reason:
        return replace(count, reason=solutions.timeout_reason)
    return replace(count, reason=_UNTESTED_REASON, is_untested=True)


class _CountDriver:
    """Runs one method after another until a count is complete, and keeps the best count."""

    def __init__(
        self, problem: Problem, decomposition: Decomposition | None, context: Context, options: SearchOptions
    ) -> None:
        self._problem = problem
        self._decomposition = decomposition
        self._context = context
        self._options = options
        self._may_be_badly_scaled = problem.separation_digits > MAX_DOUBLE_DOUBLE_SEPARATION_DIGITS
        self._counts: list[CriticalPointCount] = []
        self._exact_count: ExactCount | None = None
        self._last_count_cost_limit = 0.0
        self._has_timed_out = False
        self._initial_path_count = context.executor.path_count

    def compute_count(self) -> CriticalPointCount:
        try:
            for run_method in self._iterate_methods():
                run_method()
                if self._has_timed_out or (self._counts and not self._select_best_count().reason):
                    break
        except TimeLimitExceeded:
            if not self._counts:
                raise
        return self._select_best_count()

    def _iterate_methods(self) -> Iterator[Callable[[], None]]:
        """Yield the methods by increasing expected cost. Each is selected after the previous one has run."""
        problem = self._problem
        if len(problem.unknowns) == 1 or problem.separation_digits > MAX_SEPARATION_DIGITS:
            yield partial(self._try_exact_count, CostLimit.EXHAUSTIVE)
        elif self._may_be_badly_scaled:
            yield partial(self._try_exact_count, CostLimit.SHORT)
        elif len(problem.variables) <= _COUNT_OPTIONS.max_variables_to_count_first:
            yield partial(self._try_exact_count, CostLimit.NEGLIGIBLE)
        for _ in range(1 if self._options.limit_trace_test else _COUNT_OPTIONS.max_search_attempts):
            if self._exact_count is None:
                yield self._search_and_check
        if self._exact_count is not None:
            yield from self._iterate_methods_for_count(self._exact_count)

    def _iterate_methods_for_count(self, exact_count: ExactCount) -> Iterator[Callable[[], None]]:
        """Yield the methods that find `exact_count.count` points: at each cost limit exact algebra, then a search."""
        problem = self._problem
        options = replace(self._options, expected_count=exact_count.count)
        is_auto = options.method == AUTO
        solve_by_algebra = partial(self._solve_by_algebra, exact_count)
        search_by_monodromy = partial(self._run_search, partial(search_directly, decomposition=self._decomposition))
        search_by_specialization = partial(self._run_search, search_from_generic_coefficients)

        if not exact_count.count or (is_auto and self._may_be_badly_scaled):
            yield partial(solve_by_algebra, CostLimit.NEGLIGIBLE)
        if not self._counts:
            yield partial(search_by_monodromy, replace(options, max_edges_no_progress=FALLBACK_EDGE_LIMIT))
        if is_auto:
            yield partial(solve_by_algebra, CostLimit.SHORT)
            # Long coefficients make algebra slow, and are more often rounded decimals than close to special values.
            if problem.log10_height > MAX_DIRECT_DIGITS:
                yield partial(search_by_specialization, replace(options, limit_precision=True, limit_trace_test=True))
            has_slow_endgame = problem.separation_digits > _COUNT_OPTIONS.max_fast_endgame_digits
            yield partial(solve_by_algebra, CostLimit.EXHAUSTIVE if has_slow_endgame else CostLimit.MODERATE)
        yield partial(search_by_specialization, options)
        if not options.limit_trace_test:
            yield partial(solve_by_algebra, CostLimit.EXHAUSTIVE)
            yield partial(search_by_monodromy, options)

    def _estimate_search_cost(self) -> float:
        """Return the estimated seconds of all path tracking so far."""
        path_count = self._context.executor.path_count - self._initial_path_count
        operation_count = len(self._problem.unknowns) ** 3 + self._evaluation_operation_count
        return path_count * operation_count * _COUNT_OPTIONS.path_cost_per_operation

    @cached_property
    def _evaluation_operation_count(self) -> int:
        """The approximate number of operations in the two evaluations of one step."""
        return 2 * len(traverse_postorder([entry for row in self._problem.hessian for entry in row.values()]))

    def _count_after_stagnation(self, point_count: int) -> bool:
        """Try an exact count for a search that has stagnated at `point_count`, and return whether one is known."""
        self._try_exact_count(CostLimit.SHORT + self._estimate_search_cost(), point_count)
        return self._exact_count is not None

    def _search_and_check(self) -> None:
        """Search without a known count. Then try an exact count, at a higher cost if the search is less reliable."""
        options = replace(self._options, is_count_known=self._count_after_stagnation)
        self._run_search(partial(find_generic_solutions, decomposition=self._decomposition), options)
        best_count = self._select_best_count()
        if self._has_timed_out or best_count.meets_upper_bound:
            return
        search_cost = min(self._estimate_search_cost(), CostLimit.EXHAUSTIVE)
        if best_count.reason and not options.limit_trace_test:
            cost_limit = CostLimit.EXHAUSTIVE
        elif self._may_be_badly_scaled and not options.limit_trace_test:
            cost_limit = CostLimit.MODERATE + search_cost
        else:
            cost_limit = _COUNT_OPTIONS.min_check_cost + _COUNT_OPTIONS.check_cost_fraction * search_cost
        self._try_exact_count(cost_limit, len(best_count.points) * best_count.fibre_size)

    def _try_exact_count(self, cost_limit: float, min_solution_count: int = 0) -> None:
        """Count the points within `cost_limit`. A failed count is repeated only with at least twice its limit."""
        if self._exact_count or not self._options.verify or cost_limit < 2 * self._last_count_cost_limit:
            return
        if cost_limit < _COUNT_OPTIONS.count_cost_per_pair * min_solution_count**2:
            return
        self._last_count_cost_limit = cost_limit
        data = self._options.data
        if data is None:
            data = sample_grid_data(len(self._problem.data), self._context.seed)
        self._exact_count = compute_exact_count(self._problem, to_exact_complex(data), cost_limit, self._context)

    def _run_search(
        self,
        find_solutions: Callable[[Problem, Context, SearchOptions], GenericSolutions | None],
        options: SearchOptions,
    ) -> None:
        solutions = find_solutions(self._problem, self._context, options)
        if solutions is not None:
            self._counts.append(_certify_solutions(self._problem, solutions, self._context, options.verify))
            self._has_timed_out = solutions.timeout_reason is not None

    def _solve_by_algebra(self, exact_count: ExactCount, cost_limit: float) -> None:
        points = exact_count.find_certified_points(cost_limit, self._context)
        if points is not None:
            data = exact_to_expansions(exact_count.data)[:, 0]
            self._counts.append(CriticalPointCount(data, points, len(points), exact_count.fibre_size, ALGEBRA_METHOD))

    def _select_best_count(self) -> CriticalPointCount:
        """Return a complete count if there is one, and otherwise the one with the most points."""
        counts = map(self._compare_with_exact_count, self._counts)
        return max(counts, key=lambda count: (not count.reason, len(count.points)))

    def _compare_with_exact_count(self, count: CriticalPointCount) -> CriticalPointCount:
        """Return `count` with the exact count added to its evidence or to its reason."""
        exact_count = self._exact_count
        if exact_count is None:
            return count
        if count.certified_count != exact_count.count:
            reason = f"an exact count modulo a prime gives {exact_count.count:,}"
            if count.reason is not None and not count.is_untested:
                reason = f"{count.reason}; {reason}"
            return replace(count, evidence=None, reason=reason, meets_upper_bound=False, is_untested=False)
        meets_upper_bound = count.certified_count == self._problem.upper_bound
        if meets_upper_bound:
            evidence = UPPER_BOUND_EVIDENCE
        elif count.evidence:
            evidence = f"{count.evidence}, and {_EXACT_COUNT_EVIDENCE}"
        else:
            evidence = _EXACT_COUNT_EVIDENCE
        return replace(
            count,
            evidence=evidence,
            reason=None,
            fibre_size=exact_count.fibre_size,
            exact_count=exact_count,
            meets_upper_bound=meets_upper_bound,
            is_untested=False,
        )
