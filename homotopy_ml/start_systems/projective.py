"""A straight-line homotopy in projective space, from a start system to a parametric system at given data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from homotopy_ml.algebra.expression import Expr, substitute_expressions
from homotopy_ml.algebra.polynomial import expand_polynomials
from homotopy_ml.algebra.polynomial_form import PolynomialForm
from homotopy_ml.algebra.problem import System
from homotopy_ml.algebra.rational import compute_degree_bounds, homogenize_polynomials
from homotopy_ml.algebra.tape import compile_tape
from homotopy_ml.arithmetic.interpreter import evaluate_tape, evaluate_to_doubles
from homotopy_ml.arithmetic.precision import DOUBLE, DOUBLE_DOUBLE
from homotopy_ml.array_types import ComplexArray, ExpansionArray, IndexArray
from homotopy_ml.errors import InputError
from homotopy_ml.runtime.context import Context
from homotopy_ml.start_systems.base import MAX_PATHS, StartSystem, format_path_count
from homotopy_ml.start_systems.selection import select_start_system
from homotopy_ml.start_systems.total_degree import TotalDegreeStartSystem
from homotopy_ml.tracking.adaptive_tracker import create_tracker
from homotopy_ml.tracking.complex_time_homotopy import ComplexTimeHomotopy
from homotopy_ml.tracking.endgame.monitors import RationalMonitor
from homotopy_ml.tracking.endgame.path_solver import TrackingAttempt
from homotopy_ml.tracking.options import BOUNDED, build_retry_schedule

_MONODROMY_HINT = "Use the method monodromy."
# The magnitude of a target equation is its median at this many random points of the unit torus.
_MAGNITUDE_SAMPLE_COUNT = 8
# The step limit applies to each stage of the endgame.
_TRACKER_OPTIONS = replace(BOUNDED, max_steps=1_000)


def _build_start_system(method: str, form: PolynomialForm, targets: Sequence[Expr], context: Context) -> StartSystem:
    """Return the start system of `method`. Only total degree avoids expanding `targets` into monomials."""
    if method != TotalDegreeStartSystem.name:
        try:
            return select_start_system(method, form.unknowns, expand_polynomials(targets, form.unknowns), context)
        except InputError as error:
            raise InputError(f"{error}. {_MONODROMY_HINT}") from None
    if form.bezout_number > MAX_PATHS:
        raise InputError(
            f"the total-degree start system has {format_path_count(form.bezout_number)} paths, over the limit of "
            f"{MAX_PATHS:,}. {_MONODROMY_HINT}"
        )
    tape = compile_tape([form.unknowns], targets)
    samples = evaluate_to_doubles(
        tape, DOUBLE, context.sample_unit_circle(_MAGNITUDE_SAMPLE_COUNT, len(form.unknowns), 1)
    )
    magnitudes = np.nan_to_num(np.median(np.abs(samples), axis=0), nan=1, posinf=1e300)
    return TotalDegreeStartSystem(form.unknowns, form.degrees, magnitudes, context)


def build_projective_attempts(
    system: System,
    form: PolynomialForm,
    data: ComplexArray,
    context: Context,
    method: str = TotalDegreeStartSystem.name,
) -> tuple[list[TrackingAttempt], int]:
    """Return the attempts at tracking from the start system of `method` to `form` at `data`, and the path count.

    The paths lie in a random affine patch of projective space. Endpoints are converted to the unknowns of `system`.
    """
    graph = form.unknowns[0].graph
    homogenizing_variable = graph.make_symbol("homogenizing#")
    unknowns = [*form.unknowns, homogenizing_variable]
    target_equations = substitute_expressions(form.polynomials, dict(zip(system.data, map(graph.make_complex, data))))
    start_system = _build_start_system(method, form, target_equations, context)
    start_equations = start_system.build_equations()
    degrees = compute_degree_bounds(start_equations, form.unknowns)
    target_equations = homogenize_polynomials(target_equations, form.unknowns, homogenizing_variable, degrees)
    start_equations = homogenize_polynomials(start_equations, form.unknowns, homogenizing_variable, degrees)

    patch = context.sample_complex_normal(len(unknowns))

    def build_equations(t: Expr) -> list[Expr]:
        equations = [(graph.one - t) * target + t * start for target, start in zip(target_equations, start_equations)]
        return [*equations, graph.make_linear_combination(patch, unknowns) - graph.one]

    homotopy = ComplexTimeHomotopy(build_equations, unknowns, weight_floor_bits=DOUBLE_DOUBLE.bits)
    homotopy = homotopy.bind(create_tracker(context))
    affine_coordinates = [x / homogenizing_variable for x in system.unknowns]
    poles = substitute_expressions(system.poles, dict(zip(system.unknowns, affine_coordinates)))
    pivots = substitute_expressions(system.pivots, dict(zip(system.unknowns, affine_coordinates)))
    affine_tape = compile_tape([unknowns], affine_coordinates)

    @np.errstate(invalid="ignore")
    def get_start_points(indices: IndexArray) -> ExpansionArray:
        roots = np.column_stack([start_system.compute_roots(indices), np.ones(len(indices))])
        return (roots / np.einsum("pk,k->p", roots, patch)[:, None])[..., None]

    def to_affine(points: ExpansionArray) -> ExpansionArray:
        return evaluate_tape(affine_tape, DOUBLE_DOUBLE, DOUBLE_DOUBLE.from_expansions(points))

    monitor = RationalMonitor(unknowns, affine_coordinates, poles, pivots)
    attempts = [
        TrackingAttempt(homotopy, monitor, get_start_points, to_affine, options)
        for options in build_retry_schedule(_TRACKER_OPTIONS)
    ]
    return attempts, start_system.path_count
