"""Plots of a fit: the log-likelihood over one or two parameters, or else the critical values and the fitted values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from homotopy_ml.array_types import FloatArray
from homotopy_ml.errors import InputError
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.fitting.result import FitResult
from homotopy_ml.report.plots.figures import OutputPath, create_figure, escape_text, save_figure
from homotopy_ml.solver.setup import load_kernels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CRITICAL_POINT_STYLES = {
    "maximum": {"marker": "^", "color": "#d55e00"},
    "saddle": {"marker": "s", "color": "#0072b2"},
    "minimum": {"marker": "v", "color": "#009e73"},
    "degenerate": {"marker": "o", "color": "#777777"},
}
_ESTIMATE_STYLE = {"marker": "*", "s": 260, "color": "#f0e442", "edgecolors": "black", "label": "estimate", "zorder": 3}
# The number of grid points per axis, by the number of parameters.
_GRID_SIZES = {1: 2_001, 2: 241}
# With fewer feasible grid points, the log-likelihood is not drawn.
_MIN_FEASIBLE_GRID_POINTS = 4
_CONTOUR_LEVEL_COUNT = 16
# A larger scatter plot is rasterised, which keeps vector files small.
_MAX_VECTOR_MARKERS = 5_000


class _LikelihoodGrid(NamedTuple):
    """The log-likelihood on a regular grid. It is NaN at infeasible points."""

    points: FloatArray  # shape (size, 1) or (size, size, 2)
    log_likelihoods: FloatArray  # shape (size,) or (size, size)
    max_log_likelihood: float


def plot_fit(fit: FitResult, path: OutputPath = None) -> Figure:
    """Plot the result of a fit.

    For a parametric model with one or two parameters, the figure shows the log-likelihood and its critical points.
    Otherwise it shows the critical values in order, and the observed values against the fitted ones.

    Parameters
    ----------
    fit : FitResult
        The result of `fit`.
    path : str or os.PathLike, optional
        The file in which to save the figure. Its suffix selects the format: png, pdf, svg, jpg, jpeg or eps.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `fit` is not a `FitResult`, or the suffix of `path` is unsupported.
    """
    if not isinstance(fit, FitResult):
        raise InputError(f"expected the result of fit, not {fit!r:.60}")
    model = fit.model
    uses_model_parameters = not fit.exists or list(fit.parameters) == model.parameters
    if len(model.parameters) in _GRID_SIZES and uses_model_parameters and model.build_variety() is None:
        figure = create_figure(7, 4.8)
        _draw_log_likelihood(figure.subplots(), fit)
    else:
        figure = _create_diagnostic_figure(fit)
    summary = f"{fit.maximum} maximum {fit.log_likelihood:.8g}" if fit.exists else "no maximum"
    figure.suptitle(escape_text(f"{model.name or 'Log-likelihood'}: {summary}"))
    save_figure(figure, path)
    return figure


def _create_diagnostic_figure(fit: FitResult) -> Figure:
    draw_functions = []
    if len(fit.critical_points) > 1:
        draw_functions.append(_draw_critical_values)
    if fit.exists and fit.observations.has_saturated_model:
        draw_functions.append(_draw_observed_against_fitted)
    panel_count = len(draw_functions)
    figure = create_figure(5.2 * max(1, panel_count), 4.6)
    for number, draw in enumerate(draw_functions, 1):
        draw(figure.add_subplot(1, panel_count, number), fit)
    return figure


def _draw_log_likelihood(axes: Axes, fit: FitResult) -> None:
    """Draw the graph of the log-likelihood for one parameter, or its contours for two, and mark the critical points."""
    load_kernels()
    objective = NonlinearProgram(fit.model, fit.model.copy_with_redundant_parameters().build_problem())
    names = objective.parameter_names
    # Both a critical point and a FitResult have `parameters` and `log_likelihood`.
    marked_points: list[Any] = list(fit.critical_points)
    if fit.exists:
        marked_points.append(fit)
    parameter_rows = [[np.inf if x is None else x for x in point.parameters.values()] for point in marked_points]
    marker_positions = np.reshape(parameter_rows, (-1, len(names)))
    grid = _evaluate_on_grid(objective, fit, marker_positions)
    if grid is None:
        return

    marker_values = np.array([point.log_likelihood for point in marked_points])
    max_value = max([grid.max_log_likelihood, *marker_values])
    # The log-likelihood is unbounded below near the boundary, so the lowest quarter of the grid is cut off.
    min_value = min([np.nanquantile(grid.log_likelihoods, 0.25), *marker_values])
    value_range = max_value - min_value or 1.0
    axes.set_xlabel(escape_text(names[0]))
    if len(names) == 1:
        axes.plot(grid.points[:, 0], grid.log_likelihoods, color="black")
        axes.set(ylabel="log-likelihood", ylim=(min_value - 0.3 * value_range, max_value + 0.15 * value_range))
        marker_positions = np.column_stack([marker_positions, marker_values])
    else:
        # The exponent concentrates the contour levels near the maximum.
        levels = max_value - value_range * 1.05 * np.linspace(1, 0, _CONTOUR_LEVEL_COUNT) ** 2.5
        x, y = grid.points.transpose(2, 0, 1)
        contours = axes.contourf(x, y, grid.log_likelihoods, levels, extend="min", cmap="Greys_r", alpha=0.6)
        axes.figure.colorbar(contours, label="log-likelihood", format="%.5g")
        axes.set_ylabel(escape_text(names[1]))
    if fit.exists and np.isfinite(marker_positions[-1]).all():
        axes.scatter(*marker_positions[-1], clip_on=False, **_ESTIMATE_STYLE)
    _mark_critical_points(axes, fit, marker_positions[: len(fit.critical_points)])


def _evaluate_on_grid(
    objective: NonlinearProgram, fit: FitResult, marker_positions: FloatArray
) -> _LikelihoodGrid | None:
    """Evaluate the log-likelihood around `marker_positions`, or return None if too few grid points are feasible.

    `marker_positions` has shape (markers, parameters), and may contain infinities.
    """
    parameter_count = marker_positions.shape[1]
    finite_positions = marker_positions[np.isfinite(marker_positions).all(axis=1)]
    if len(finite_positions) == 0:
        finite_positions = np.zeros((1, parameter_count))
    margin = np.maximum(0.4 * np.ptp(finite_positions, axis=0), 1.2 * np.abs(finite_positions).max(axis=0))
    margin = np.where(margin == 0, 2, margin)
    lower = finite_positions.min(axis=0) - margin
    upper = finite_positions.max(axis=0) + margin
    for _ in range(2):  # the second pass shrinks the grid to the bounding box of the feasible points
        axis_values = [np.linspace(start, stop, _GRID_SIZES[parameter_count]) for start, stop in zip(lower, upper)]
        grid_points = np.stack(np.meshgrid(*axis_values), axis=-1)
        points = grid_points.reshape(-1, parameter_count)
        evaluation = objective.evaluate_functions(fit.observations.data_vector, points)
        is_feasible = (evaluation.inequalities > 0).all(axis=1) & np.isfinite(evaluation.objective)
        if np.count_nonzero(is_feasible) < _MIN_FEASIBLE_GRID_POINTS:
            return None
        visible_points = np.vstack([points[is_feasible], finite_positions])
        padding = 0.02 * np.ptp(visible_points, axis=0)
        lower = visible_points.min(axis=0) - padding
        upper = visible_points.max(axis=0) + padding

    # The log-likelihood is an affine function of the objective, so one evaluation determines it on the whole grid.
    best_index = np.flatnonzero(is_feasible)[evaluation.objective[is_feasible].argmax()]
    best_point = fit.model.reshape_coordinates(evaluation.coordinates[[best_index]])[0]
    best_objective = evaluation.objective[best_index]
    max_log_likelihood = fit.observations.compute_log_likelihood(best_point, best_objective)
    scale = fit.observations.log_likelihood_factor or 0.5  # a Gaussian sample of unknown size counts as one observation
    log_likelihoods = np.where(
        is_feasible, (evaluation.objective - best_objective) * scale + max_log_likelihood, np.nan
    )
    return _LikelihoodGrid(grid_points, log_likelihoods.reshape(grid_points.shape[:-1]), max_log_likelihood)


def _mark_critical_points(axes: Axes, fit: FitResult, positions: FloatArray) -> None:
    """Draw a marker for each critical point of `fit` at `positions`, of shape (points, 2), and add the legend."""
    kinds = [point.kind for point in fit.critical_points]
    for kind, style in _CRITICAL_POINT_STYLES.items():
        if kind in kinds:
            axes.scatter(*positions[np.array(kinds) == kind].T, label=kind, zorder=4, **style)
    handles, _labels = axes.get_legend_handles_labels()
    if handles:
        axes.legend()


def _draw_critical_values(axes: Axes, fit: FitResult) -> None:
    if fit.exists:
        axes.axhline(fit.log_likelihood, color="black", linewidth=0.8, linestyle="--", label="estimate")
    positions = np.array([[rank, point.log_likelihood] for rank, point in enumerate(fit.critical_points, 1)])
    _mark_critical_points(axes, fit, positions)
    axes.set(xlabel="rank", ylabel="log-likelihood", title="Real, feasible critical points")
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.ticklabel_format(useOffset=False)


def _draw_observed_against_fitted(axes: Axes, fit: FitResult) -> None:
    assert fit.estimate is not None
    if fit.fitted is not None:
        quantity = "counts"
        observed = fit.observations.counts.values  # type: ignore[attr-defined]
        fitted = fit.fitted
    else:
        quantity = "covariances" if fit.model.kind == "gaussian" else "coordinates"
        observed = fit.observations.saturated_estimate[: len(fit.estimate)]
        fitted = fit.estimate
    axes.axline((fitted.flat[0], fitted.flat[0]), slope=1, color="black", linewidth=0.8)
    is_rasterised = fitted.size > _MAX_VECTOR_MARKERS
    axes.scatter(fitted.ravel(), observed.ravel(), color="#0072b2", alpha=0.7, rasterized=is_rasterised)
    axes.set(xlabel="fitted", ylabel="observed", title=f"Observed and fitted {quantity}")
