"""Euler characteristics of smooth very affine varieties, by Huh's theorem."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from homotopy_ml.algebra.expression import Expr
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.smoothness import is_embedded, is_linear, is_smooth_curve, is_toric
from homotopy_ml.errors import InputError
from homotopy_ml.likelihood.degree import build_problem, compute_degree
from homotopy_ml.likelihood.direct_search import AUTO, SearchOptions
from homotopy_ml.likelihood.result import DegreeResult
from homotopy_ml.likelihood.singular_points import SingularLocus, find_smoothness_reason
from homotopy_ml.models.base import Model, require_model
from homotopy_ml.models.discrete import PowerProductModel
from homotopy_ml.runtime.budget import BudgetExceededError
from homotopy_ml.runtime.context import Context
from homotopy_ml.runtime.validation import ProgressCallback, create_context
from homotopy_ml.solver.decomposition import Decomposition
from homotopy_ml.solver.setup import load_kernels
from homotopy_ml.summaries import format_summary

_SINGULAR_MESSAGE = "the variety is singular, so its Euler characteristic is not the signed ML degree"
_UNDECIDED_MESSAGE = (
    "the variety could not be shown to be smooth, and only then is its Euler characteristic the signed ML degree"
)


@dataclass(frozen=True, repr=False)
class EulerResult:
    """The result of `euler`.

    Attributes
    ----------
    dimension : int
        The complex dimension of the variety.
    space : str
        A description of the very affine variety.
    smooth : str
        The reason why it is smooth.
    count : DegreeResult
        The ML degree with its evidence.
    """

    dimension: int
    space: str
    smooth: str
    count: DegreeResult

    @property
    def euler_characteristic(self) -> int:
        """The ML degree times (-1)^dimension."""
        return (-1) ** self.dimension * self.count.degree

    def as_dict(self) -> dict[str, Any]:
        """Return the result as the JSON document of the command line, which includes the keys of `count`."""
        return {
            "euler_characteristic": self.euler_characteristic,
            "dimension": self.dimension,
            "space": self.space,
            "smooth": self.smooth,
            **self.count.as_dict(),
        }

    def __repr__(self) -> str:
        title = f"Euler characteristic: {self.euler_characteristic}"
        if self.count.reason:
            title += ", or further from zero"
        rows = {"space": self.space, "dimension": self.dimension, "smooth": self.smooth}
        return f"{format_summary(title, rows.items(), label_width=13)}\n{self.count!r}"


def euler(
    model: Model, *, seed: int | None = None, threads: int | None = None, progress: ProgressCallback = None
) -> EulerResult:
    """Compute the Euler characteristic of the smooth very affine variety of a model, as its signed ML degree.

    The variety is closed in the torus, so it contains the points that a parametrization misses.

    Parameters
    ----------
    model : Model
        A discrete or master model.
    seed : int, optional
        The seed of all random choices. By default a random one.
    threads : int, optional
        The number of threads. By default, one per available core.
    progress : callable, optional
        Called periodically with a line of text.

    Returns
    -------
    EulerResult
        The Euler characteristic, with the evidence for smoothness and for the ML degree.

    Raises
    ------
    InputError
        If the model is of another kind, or its variety is singular or cannot be shown to be smooth.

    Examples
    --------
    >>> import homotopy_ml as hml
    >>> hml.euler(hml.load_model("chy:6")).euler_characteristic
    -6
    """
    require_model(model)
    if not isinstance(model, PowerProductModel):
        raise InputError(f"a model of kind '{model.kind}' has no very affine variety; discrete and master models do")
    with create_context(seed, threads, None, progress) as context:
        load_kernels()
        context.start_clock(model.parse_seconds)
        problem, decomposition = build_problem(model, context)
        space = "the model's variety, without the hyperplanes p_i = 0 and sum p = 0"
        if decomposition:
            smoothness_reason = _prove_variety_smooth(decomposition, context)
        elif model.is_normalised:
            smoothness_reason = _prove_image_smooth(problem, [p / problem.coordinates[0] for p in problem.coordinates])
        elif problem.unknowns and not problem.fixed_parameters and is_embedded(problem.coordinates, problem.unknowns):
            space = "the complement of the factors' zeros and poles"
            smoothness_reason = "the factors embed it in a torus"
        else:
            space = (
                "the closure of the factors' image in the torus, which may differ from the complement of their zeros"
            )
            smoothness_reason = _prove_image_smooth(problem, problem.coordinates)
        result = compute_degree(model, problem, decomposition, context, SearchOptions(AUTO, verify=True))
    return EulerResult(len(problem.variables) - problem.multiplier_count, space, smoothness_reason, result)


def _prove_image_smooth(problem: Problem, torus_coordinates: Sequence[Expr]) -> str:
    """Return why the closure of the parametrization's image is smooth, or raise InputError."""
    coordinates = problem.coordinates
    unknowns = problem.unknowns
    if is_linear(coordinates, len(unknowns)):
        return "it is linear"
    if is_toric(torus_coordinates, unknowns):
        return "it is an open part of a torus"
    curve_is_smooth = is_smooth_curve(coordinates, unknowns[0]) if len(unknowns) == 1 else None
    if curve_is_smooth is False:
        raise InputError(f"{_SINGULAR_MESSAGE}: the curve has a cusp or crosses itself")
    if curve_is_smooth:
        return "the curve has no cusp and no double point"
    if is_embedded(coordinates, unknowns):
        return "it is an open part of the parameter space"
    raise InputError(f"{_UNDECIDED_MESSAGE}. If you have its equations, give those.")


def _prove_variety_smooth(decomposition: Decomposition, context: Context) -> str:
    """Return why the variety of an implicit model is smooth, or raise InputError."""
    if reason := find_smoothness_reason(decomposition.variety):
        return reason
    if decomposition.lower_dimensions:
        raise InputError(
            "the variety has components of different dimensions, and the ML degree counts only the largest"
        )
    locus = SingularLocus.from_decomposition(decomposition, context)
    if locus is None:
        raise InputError(f"{_UNDECIDED_MESSAGE}: its codimension is too high for the search for singular points")
    try:
        dimension = locus.compute_dimension()
    except BudgetExceededError:
        raise InputError(f"{_UNDECIDED_MESSAGE}: the search for singular points exceeds its budget") from None
    if dimension >= 0:
        raise InputError(
            f"{_UNDECIDED_MESSAGE}: its equations' Jacobian drops rank on a set of dimension {dimension}, "
            "where the variety is singular or the equations are not reduced"
        )
    if decomposition.min_searched_dimension:
        raise InputError(f"{_UNDECIDED_MESSAGE}: it may have components of lower dimension")
    return "it has no singular point, by an exact test modulo a prime"
