"""The public functions `fit` and `fit_many`, and their choice of a fitting method."""

from collections.abc import Callable, Iterable, Sequence
from math import inf
from typing import Any, NamedTuple

from homotopy_ml.data import DataOptions
from homotopy_ml.errors import InputError, validate_method
from homotopy_ml.fitting.estimate import Estimate
from homotopy_ml.fitting.exponential.gaussian.affine_space import get_linear_concentration
from homotopy_ml.fitting.exponential.gaussian.constrained_fit import fit_constrained_concentration
from homotopy_ml.fitting.exponential.gaussian.fit import fit_concentration
from homotopy_ml.fitting.exponential.log_linear.fit import fit_log_linear, has_positive_scaling
from homotopy_ml.fitting.general.concavity import is_concave
from homotopy_ml.fitting.general.estimate_builder import mark_timed_out
from homotopy_ml.fitting.general.precise_objective import PreciseObjective
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.fitting.general.univariate import UnivariateMaximizer, supports_univariate_method
from homotopy_ml.fitting.homotopy.fit import HomotopySearch, compute_dimension
from homotopy_ml.fitting.local.barrier import estimate_dimension
from homotopy_ml.fitting.local.fit import estimate_at_time_limit, estimate_locally
from homotopy_ml.fitting.observations import CountObservations, Observations, read_observations
from homotopy_ml.fitting.result import FitResult
from homotopy_ml.likelihood.degree import build_problem
from homotopy_ml.likelihood.start_solutions import load_start_solutions
from homotopy_ml.models.base import Model, require_model
from homotopy_ml.models.gaussian import GaussianModel
from homotopy_ml.models.toric import ToricModel
from homotopy_ml.runtime.context import Context, TimeLimitExceeded
from homotopy_ml.runtime.validation import MAX_DIGITS, ProgressCallback, create_context, validate_integer
from homotopy_ml.solver.setup import load_kernels

AUTO = "auto"
HOMOTOPY = "homotopy"
NEWTON = "newton"
SCALING = "scaling"
LOCAL = "local"
METHODS = (AUTO, HOMOTOPY, NEWTON, SCALING, LOCAL)
# After the time limit, further data sets get estimates for this long, or for as long as the limit if that is longer.
_MIN_GRACE_SECONDS = 10.0


class _Estimator(NamedTuple):
    """`fit_batch` maps up to `batch_size` data sets, of the model's subclass of observations, to their estimates.

    It computes them lazily, and does not raise TimeLimitExceeded.
    """

    fit_batch: Callable[[Sequence[Any]], Iterable[Estimate]]
    batch_size: int = 1


def fit(
    model: Model,
    data: Any,
    *,
    covariance: bool = False,
    samples: int | None = None,
    layout: str | None = None,
    count_column: str | int | None = None,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    skip_rows: Iterable[int] | int | None = None,
    keep_rows: Iterable[int] | int | None = None,
    method: str = AUTO,
    digits: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    time_limit: float | None = None,
    progress: ProgressCallback = None,
) -> FitResult:
    """Compute the maximum likelihood estimate, and report whether it is known to be the global maximum.

    Parameters
    ----------
    model : Model
        The model to fit.
    data : list, ndarray, pandas object, str or Path
        The data, or the path of a file that holds them. For a Gaussian model each row is an observation, unless
        `covariance` is true.
    covariance : bool, default False
        Whether `data` is a sample covariance matrix. Only for Gaussian models.
    samples : int, optional
        The number of observations behind the sample covariance matrix. Only for Gaussian models.
    layout : {"grid", "long", "observations"}, optional
        Whether a table is a cross-tabulation, has rows of levels with a count, or has rows that each count once. This
        option and those up to `keep_rows` are inferred from the data by default.
    count_column : str or int, optional
        The name or the one-based number of the column that contains the count or weight of each row.
    header : bool, optional
        Whether the first row contains the column names.
    separator : str, optional
        The character between the fields of a text file, or "tab" or "space".
    decimal, thousands : str, optional
        The decimal mark and the thousands separator.
    skip_rows, keep_rows : int or iterable of int, optional
        The one-based numbers of the rows that are not data, and of those that are data but resemble a summary.
    method : {"auto", "homotopy", "local", "newton", "scaling"}, default "auto"
        "homotopy" computes all critical points, and "local" runs a multistart local search. "newton" and "scaling"
        apply only to exponential families without a domain. "auto" selects a method from the model's structure.
    digits : int, optional
        The number of significant digits in the result's `exact`, if the estimate is not rational.
    seed : int, optional
        The seed of all random choices. By default a random seed is used, and stored in the result.
    threads : int, optional
        The number of threads. By default, the number of available cores.
    time_limit : float, optional
        After this many seconds, set-up included, the search stops. The result is then "best-found" and `timed_out`,
        with the best estimate so far, or that of a short local search. Exponential families and models with one
        parameter need no search, and their fits are not interrupted.
    progress : callable, optional
        A function that is called periodically with a line of progress text.

    Returns
    -------
    FitResult
        The estimate with its statistics. `maximum` is "global" or "best-found". If there is no estimate, `exists` is
        False or None, and `reason` says why.

    Raises
    ------
    InputError
        If `model`, `data` or an option is invalid, or if `method` does not apply to `model`.

    See Also
    --------
    fit_many : Fit one model to several data sets.

    Examples
    --------
    >>> import homotopy_ml as hml
    >>> result = hml.fit(hml.load_model("binomial:2"), [8, 6, 5])
    >>> result.maximum, result.exact["parameters"]
    ('global', {'t': '8/19'})
    """
    require_model(model)
    data_options = DataOptions(layout, count_column, header, separator, decimal, thousands, skip_rows, keep_rows)
    observed = read_observations(model, data, covariance, samples, data_options)
    return _fit_data_sets(model, [observed], method, digits, seed, threads, time_limit, progress)[0]


def fit_many(
    model: Model,
    tables: Iterable[Any],
    *,
    covariance: bool = False,
    samples: int | None = None,
    layout: str | None = None,
    count_column: str | int | None = None,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    skip_rows: Iterable[int] | int | None = None,
    keep_rows: Iterable[int] | int | None = None,
    method: str = AUTO,
    digits: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    time_limit: float | None = None,
    progress: ProgressCallback = None,
) -> list[FitResult]:
    """Compute the maximum likelihood estimate for each of several data sets.

    The data sets share the model's start solutions, and their homotopy paths are tracked together in SIMD lanes.

    Parameters
    ----------
    model : Model
        The model to fit.
    tables : iterable
        The data sets, each in any form that `fit` accepts as `data`.
    covariance, samples, layout, count_column, header, separator, decimal, thousands, skip_rows, keep_rows
        As for `fit`. They apply to every data set.
    method, digits, seed, threads, time_limit, progress
        As for `fit`, but `time_limit` applies to the entire call. After the limit the remaining data sets are fitted
        for as long again, and for at least 10 seconds. Any that are left then have no estimate.

    Returns
    -------
    list of FitResult
        One result per data set, in the order of `tables`.

    Raises
    ------
    InputError
        If `model`, a data set or an option is invalid. All data sets are validated before the first is fitted.

    Examples
    --------
    >>> import homotopy_ml as hml
    >>> results = hml.fit_many(hml.load_model("binomial:2"), [[8, 6, 5], [4, 20, 8]])
    >>> [round(result.parameters["t"], 4) for result in results]
    [0.4211, 0.5625]
    """
    require_model(model)
    data_options = DataOptions(layout, count_column, header, separator, decimal, thousands, skip_rows, keep_rows)
    if isinstance(tables, str | dict) or not isinstance(tables, Iterable):
        raise InputError(f"expected a list of data sets as `tables`, not {tables!r:.60}. Use fit for one data set.")
    data_sets = []
    for number, table in enumerate(tables, 1):
        try:
            data_sets.append(read_observations(model, table, covariance, samples, data_options))
        except InputError as error:
            raise InputError(f"data set {number}: {error}") from None
    return _fit_data_sets(model, data_sets, method, digits, seed, threads, time_limit, progress)


def _fit_data_sets(
    model: Model,
    data_sets: Sequence[Observations],
    method: str,
    digits: int | None,
    seed: int | None,
    threads: int | None,
    time_limit: float | None,
    progress: ProgressCallback,
) -> list[FitResult]:
    validate_method(method, METHODS)
    if digits is not None:
        digits = validate_integer("digits", digits, 1, MAX_DIGITS)
    results: list[FitResult] = []
    with create_context(seed, threads, None, progress, time_limit) as context:
        cutoff_seconds = inf if time_limit is None else time_limit + max(time_limit, _MIN_GRACE_SECONDS)
        estimator = _select_exponential_estimator(model, method)
        if estimator is None:
            estimator = _select_general_estimator(model, method, context, data_sets)
        start_seconds = 0.0
        for offset in range(0, len(data_sets), estimator.batch_size):
            batch = data_sets[offset : offset + estimator.batch_size]
            context.activity = f"Fitted {len(results):,} data sets" if results else "Fitting"
            with context.suspend_deadline():
                context.executor.poll_cancellation()
            estimates = []
            for observed, estimate in zip(batch, estimator.fit_batch(batch)):
                if method == AUTO and estimate.not_global_reason and not estimate.timed_out:
                    estimate = fit_constrained_concentration(observed) or estimate
                estimates.append(estimate)
                if context.elapsed_seconds > cutoff_seconds:
                    break
            end_seconds = context.elapsed_seconds
            seconds_per_fit = (end_seconds - start_seconds) / len(estimates)
            start_seconds = end_seconds
            for observed, estimate in zip(batch, estimates):
                results.append(FitResult(observed, estimate, digits, context.seed, seconds_per_fit))
            if end_seconds > cutoff_seconds:
                reason = f"stopped at the time limit of {time_limit:g} s before this data set was fitted"
                skipped = mark_timed_out(Estimate(None, {}, estimate.dimension, estimate.method), reason)
                remaining = data_sets[len(results) :]
                return results + [FitResult(observed, skipped, digits, context.seed, 0.0) for observed in remaining]
    return results


def _select_exponential_estimator(model: Model, method: str) -> _Estimator | None:
    """Return the estimator for an exponential family without a domain, or None if the general one is needed."""
    if method in (AUTO, NEWTON, SCALING) and not model.domain:
        if isinstance(model, ToricModel) and has_positive_scaling(model):
            return _Estimator(lambda batch: [fit_log_linear(model, observed.counts, method) for observed in batch])
        if isinstance(model, GaussianModel) and (space := get_linear_concentration(model)):
            return _Estimator(lambda batch: [fit_concentration(space, observed.sample, method) for observed in batch])
    if method in (NEWTON, SCALING):
        raise InputError(
            f"the method {method} is for exponential families with no domain: a toric model with a positive scaling, "
            "or a concentration matrix that is linear in the parameters"
        )
    return None


def _find_zero_cells(data_sets: Sequence[Observations]) -> list[int]:
    """Return the indices, among the problem's data, of the counts that are zero in any data set."""
    indices: set[int] = set()
    for observed in data_sets:
        if isinstance(observed, CountObservations) and not observed.has_interior_maximum:
            indices.update(index for index, count in enumerate(observed.exact_data_vector) if not count)
    return sorted(indices)


def _select_general_estimator(
    model: Model, method: str, context: Context, data_sets: Sequence[Observations]
) -> _Estimator:
    """Set up the method for a model that is not an exponential family, or a fallback if the time limit passes."""
    load_kernels()
    context.start_clock(model.parse_seconds)
    zero_cells = _find_zero_cells(data_sets)
    try:
        with context.enforce_deadline():
            return _build_general_estimator(model, method, context, zero_cells)
    except TimeLimitExceeded as error:
        return _build_timed_out_estimator(model, context, zero_cells, str(error))


def _build_timed_out_estimator(model: Model, context: Context, zero_cells: Sequence[int], reason: str) -> _Estimator:
    """Return the short local search, which needs neither start solutions nor the decomposition of a variety."""
    variety = model.build_variety()
    if variety:
        problem = model.build_problem(len(variety.ambient_equations) + len(variety.equations))
        program = NonlinearProgram(model, problem, zero_cells=zero_cells)
        dimension = estimate_dimension(program, context.generator)
    else:
        program = NonlinearProgram(model, model.copy_with_redundant_parameters().build_problem(), zero_cells=zero_cells)
        dimension = compute_dimension(model.build_problem(), program)

    def fit_data_set(observed: Observations) -> Estimate:
        return estimate_at_time_limit(PreciseObjective(program, observed), context, dimension, reason)

    return _Estimator(lambda batch: map(fit_data_set, batch))


def _build_general_estimator(model: Model, method: str, context: Context, zero_cells: Sequence[int]) -> _Estimator:
    """Choose between exact univariate maximization, local search and homotopy continuation."""
    if model.build_variety() and method != LOCAL:
        start_solutions = load_start_solutions(model, context)
        program = NonlinearProgram(model, start_solutions.problem, zero_cells=zero_cells)
        search = HomotopySearch(program, start_solutions, context)
        return _Estimator(search.compute_estimates, search.batch_size)

    reduced_problem, _ = build_problem(model, context)
    full_problem = (
        model.copy_with_redundant_parameters().build_problem() if reduced_problem.fixed_parameters else reduced_problem
    )
    program = NonlinearProgram(model, full_problem, zero_cells=zero_cells)
    if method == AUTO and supports_univariate_method(program):
        maximizer = UnivariateMaximizer(program)
        return _Estimator(lambda batch: map(maximizer.compute_estimate, batch))
    has_concave_objective = is_concave(program)
    if method == LOCAL or not reduced_problem.unknowns or (method == AUTO and has_concave_objective):
        dimension = compute_dimension(reduced_problem, program)

        def fit_batch_locally(batch: Sequence[Observations]) -> list[Estimate]:
            return [
                estimate_locally(program, observed, context, dimension, has_concave_objective) for observed in batch
            ]

        return _Estimator(fit_batch_locally)
    search = HomotopySearch(program, load_start_solutions(model, context), context)
    return _Estimator(search.compute_estimates, search.batch_size)
