"""Plots of the roots of a system, and of the homotopy paths to them, in the complex plane of each unknown."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from homotopy_ml.array_types import ComplexArray, IntegerArray
from homotopy_ml.errors import InputError, format_suggestion
from homotopy_ml.report.plots.figures import OutputPath, create_figure, escape_text, save_figure
from homotopy_ml.solver.result import SolveResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_DEFAULT_PANELS = 6
# The axes are logarithmic if the largest modulus exceeds the lower quartile by more than this factor.
_MAX_LINEAR_RATIO = 1e3
# Multiple roots that agree to this many decimals in one unknown share an annotation.
_ANNOTATION_DECIMALS = 8
# Points whose extent is below this fraction of their modulus are treated as one point.
_MIN_RELATIVE_EXTENT = 1e-12


def plot_roots(result: SolveResult, path: OutputPath = None, variables: str | Sequence[str] | None = None) -> Figure:
    """Plot the roots of a system, with one complex plane for each variable.

    Parameters
    ----------
    result : SolveResult
        The result of `solve`. If it was computed with `keep_paths=True`, the paths are drawn too.
    path : str or os.PathLike, optional
        The file in which to save the figure. Its suffix selects the format: png, pdf, svg, jpg, jpeg or eps.
    variables : str or sequence of str, optional
        The variables to show. The default is the first six.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `result` is not a `SolveResult`, a variable is unknown, or the suffix of `path` is unsupported.
    """
    if not isinstance(result, SolveResult):
        raise InputError(f"expected the result of solve, not {result!r:.60}")
    names = _select_variables(result, variables)
    column_count = 2 if len(names) == 4 else min(len(names), 3)
    row_count = ceil(len(names) / column_count)
    figure = create_figure(max(4.2 * column_count, 5.5), 4.0 * row_count + 0.7)
    for number, name in enumerate(names, 1):
        axes = figure.add_subplot(row_count, column_count, number)
        _draw_complex_plane(axes, result, result.variables.index(name))
        axes.set(xlabel=f"Re {escape_text(name)}", ylabel=f"Im {escape_text(name)}")
    handles, labels = axes.get_legend_handles_labels()
    if handles:
        figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    title = result.title
    if result.positive_dimensional:
        title += ", and a set of positive dimension"
    figure.suptitle(title)
    save_figure(figure, path)
    return figure


def _select_variables(result: SolveResult, variables: str | Sequence[str] | None) -> list[str]:
    names = [variables] if isinstance(variables, str) else list(variables or result.variables[:_MAX_DEFAULT_PANELS])
    for name in names:
        if name not in result.variables:
            raise InputError(f"unknown variable {name!r}. {format_suggestion(str(name), result.variables)}")
    return names


def _draw_complex_plane(axes: Axes, result: SolveResult, variable_index: int) -> None:
    roots = result.points[:, variable_index]
    marker_area = float(np.clip(2_000 / (len(result) + 1), 4, 36))  # in square points
    axes.axhline(0, color="#dddddd", linewidth=0.8, zorder=0)
    axes.axvline(0, color="#dddddd", linewidth=0.8, zorder=0)
    # The axis limits ignore the interior of the paths, since a diverging path would make the roots indistinguishable.
    visible_points = roots
    if result.path_samples is not None:
        paths = result.path_samples[..., variable_index]
        start_points = paths[:, 0]
        visible_points = np.concatenate([roots, start_points])
        lines = axes.plot(paths.real.T, paths.imag.T, color="#999999", linewidth=0.6, zorder=1)
        lines[0].set_label("path")
        axes.scatter(
            start_points.real, start_points.imag, s=marker_area / 2, c="white", edgecolors="#777777", label="start"
        )
    for mask, colour, label in ((~result.real, "#0072b2", "complex root"), (result.real, "#d55e00", "real root")):
        if mask.any():
            axes.scatter(
                roots[mask].real, roots[mask].imag, s=marker_area, c=colour, linewidths=0, label=label, zorder=3
            )
    is_multiple = result.multiplicities > 1
    if is_multiple.any():
        _annotate_multiple_roots(axes, roots[is_multiple], result.multiplicities[is_multiple])
    _set_axis_limits(axes, visible_points[np.isfinite(visible_points)])


def _annotate_multiple_roots(axes: Axes, roots: ComplexArray, multiplicities: IntegerArray) -> None:
    axes.scatter(roots.real, roots.imag, s=130, c="none", edgecolors="black", label="multiple")
    rounded_roots = roots.round(_ANNOTATION_DECIMALS)
    for z in np.unique(rounded_roots):
        text = ", ".join(map(str, np.unique(multiplicities[rounded_roots == z])))
        axes.annotate(text, (z.real, z.imag), xytext=(7, 7), textcoords="offset points")


def _set_axis_limits(axes: Axes, points: ComplexArray) -> None:
    """Make the axes a square that contains all `points`."""
    axes.set_box_aspect(1)
    # Clipping keeps the padded limits within the range of doubles.
    moduli = np.abs(points[points != 0]).clip(1e-200, 1e200)
    if len(moduli) > 0:
        lower_quartile = np.quantile(moduli, 0.25, method="lower")
        if moduli.max() > _MAX_LINEAR_RATIO * lower_quartile:
            _set_logarithmic_limits(axes, lower_quartile, moduli.max())
            return
    if len(points) > 0:
        _set_linear_limits(axes, points)


def _set_logarithmic_limits(axes: Axes, small_modulus: float, max_modulus: float) -> None:
    """Use symmetric logarithmic axes, which are linear below the power of ten under `small_modulus`."""
    limit = max_modulus * (max_modulus / small_modulus) ** 0.15
    linear_threshold = 10 ** np.floor(np.log10(small_modulus))
    linear_width = 1 + np.log10(limit / small_modulus) / 6  # in decades
    for set_scale, axis in ((axes.set_xscale, axes.xaxis), (axes.set_yscale, axes.yaxis)):
        set_scale("symlog", linthresh=linear_threshold, linscale=linear_width)
        axis.get_major_locator().set_params(numticks=7)
    axes.set(xlim=(-limit, limit), ylim=(-limit, limit))
    axes.tick_params("x", labelrotation=90)


def _set_linear_limits(axes: Axes, points: ComplexArray) -> None:
    centre = complex((points.real.max() + points.real.min()) / 2, (points.imag.max() + points.imag.min()) / 2)
    extent = max(np.ptp(points.real), np.ptp(points.imag))
    if extent > _MIN_RELATIVE_EXTENT * abs(centre):
        half_width = 0.6 * extent
    elif abs(centre) / 2 > 0:
        half_width = abs(centre) / 2
    else:
        half_width = 1
    axes.set(
        xlim=(centre.real - half_width, centre.real + half_width),
        ylim=(centre.imag - half_width, centre.imag + half_width),
    )
