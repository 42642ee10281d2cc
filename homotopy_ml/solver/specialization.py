"""Track solutions from generic values of some coefficients or data to special values.

Every regular solution at the special values is the endpoint of one of these paths, however large it is or however close
to another (Morgan and Sommese 1989; citation unchecked). This finds points that monodromy loops of moderate size miss.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import inf, log, log10

import numpy as np

from homotopy_ml.algebra.derivatives import substitute_rows
from homotopy_ml.algebra.expression import Expr, find_denominators, substitute_expressions
from homotopy_ml.algebra.problem import Problem, ProblemTemplate
from homotopy_ml.algebra.rational import introduce_inverse_variables
from homotopy_ml.algebra.tape import ExactComplex, compile_tape
from homotopy_ml.arithmetic.interpreter import evaluate_tape
from homotopy_ml.arithmetic.precision import DOUBLE_DOUBLE, assign_rows
from homotopy_ml.array_types import ExpansionArray, IntegerArray
from homotopy_ml.tracking.adaptive_tracker import create_tracker
from homotopy_ml.tracking.complex_time_homotopy import ComplexTimeHomotopy
from homotopy_ml.tracking.endgame.monitors import RationalMonitor
from homotopy_ml.tracking.endgame.options import EndgameOptions
from homotopy_ml.tracking.endgame.path_solver import TrackingAttempt, track_and_classify_paths
from homotopy_ml.tracking.endgame.status import PathStatus
from homotopy_ml.tracking.options import BOUNDED, DEFAULT, TrackerOptions, build_retry_schedule
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy
from homotopy_ml.tracking.parameter_tracker import MAX_INVERSE_VARIABLES
from homotopy_ml.tracking.sensitivity import estimate_sensitivity

# A line segment raised to this power approximates linear interpolation of the logarithm.
_INTERPOLATION_EXPONENT = 64
# The smallest distance that separates an endpoint from another, or from a zero of a nonzero condition. Its square is
# still a normal double.
FINEST_RESOLUTION = 1e-125
# With coefficients of more digits than this, a valid point could be closer than that distance.
MAX_COEFFICIENT_DIGITS = 40


@dataclass(frozen=True)
class SpecializedSolutions:
    """One solution per image, the number of solutions with that image, and the `PathStatus` of each path."""

    points: ExpansionArray
    fibre_sizes: IntegerArray
    statuses: IntegerArray

    @property
    def failed_path_count(self) -> int:
        return int(np.count_nonzero(self.statuses == PathStatus.FAILED))


def get_endgame_digits(problem: Problem) -> float:
    """Return the `digits` with which `specialize_solutions` resolves all points. It resolves twice that many digits."""
    return max(problem.log10_height, problem.separation_digits / 2)


def specialize_solutions(
    template: ProblemTemplate,
    value_pairs: Mapping[Expr, tuple[complex, ExactComplex]],
    points: ExpansionArray,
    family: ParameterHomotopy,
    data: ExpansionArray,
    digits: float,
    limit_precision: bool = False,
) -> SpecializedSolutions:
    """Track `points` from generic to special values, at which they solve `family` for `data`.

    `value_pairs` maps data symbols or constants of `template` to their generic and special values. `digits` is the size
    of the special values, and sets the resolution of the endgame. If `limit_precision`, a path that needs more than
    double-doubles fails.
    """
    graph = template.expressions[0].graph
    t = graph.make_symbol("endgame_time#")
    value_paths = {
        node: _interpolate_logarithmically(generic_value, special_value, t)
        for node, (generic_value, special_value) in value_pairs.items()
    }
    path_problem = template.instantiate(value_paths)
    data_values = {symbol: graph.make_complex(value) for symbol, value in zip(path_problem.data, data[:, 0])}
    path_problem = path_problem.objective_template.instantiate(data_values)

    # Values within 10^-digits of a degenerate case behave like that case until t is a small power of 10^-digits.
    endgame_options = EndgameOptions(
        min_decades=min(8 + 3 * digits, 140),
        resolution_digits=min(max(20, 9 + 2 * digits), -log10(FINEST_RESOLUTION)),
        strict=True,
    )
    formulations = [
        _build_attempt(path_problem, denominators, is_logarithmic, t, points, family, data, endgame_options.resolution)
        for denominators, is_logarithmic in _list_formulations(path_problem, family.system.allows_zero_unknowns)
    ]
    schedule = [BOUNDED] if limit_precision else [BOUNDED, *build_retry_schedule(DEFAULT)]
    attempts = [replace(attempt, tracker_options=options) for options in schedule for attempt in formulations]
    paths = track_and_classify_paths(attempts, len(points), family, data, endgame_options)
    unique_indices, fibre_sizes = np.unique(paths.image_representatives, return_counts=True)
    return SpecializedSolutions(paths.endpoints.points[unique_indices], fibre_sizes, paths.statuses)


def _list_formulations(problem: Problem, may_be_zero: bool) -> list[tuple[Sequence[Expr], bool]]:
    """Return the formulations to try: the denominators that get inverse variables, and whether to use log x.

    Near a pole, Newton's basin is as narrow as the distance to the pole, unless the denominators have inverse
    variables. At large x, where leading terms cancel, it is narrow unless the derivatives are with respect to log x,
    which in turn is ill-conditioned for an unknown that tends to zero. So a failed path is retried in the other forms.
    """
    inverted_denominators = find_denominators(problem.equations)
    if len(inverted_denominators) > MAX_INVERSE_VARIABLES:
        inverted_denominators = []
    formulations: list[tuple[Sequence[Expr], bool]] = []
    if not may_be_zero:
        formulations.append((inverted_denominators, True))
    formulations.append((inverted_denominators, False))
    if inverted_denominators:
        formulations.append(([], False))
    return formulations


def _build_attempt(
    path_problem: Problem,
    inverted_denominators: Sequence[Expr],
    is_logarithmic: bool,
    t: Expr,
    points: ExpansionArray,
    family: ParameterHomotopy,
    data: ExpansionArray,
    resolution: float,
) -> TrackingAttempt:
    """Return one formulation of the paths from `points`. The equations of `path_problem` depend on the symbol `t`."""
    n = len(path_problem.unknowns)
    equations, inverse_variables = introduce_inverse_variables(path_problem.equations, inverted_denominators)
    unknowns = [*path_problem.unknowns, *inverse_variables]
    if is_logarithmic:
        equations[:n] = [x * equation for x, equation in zip(unknowns, equations[:n])]

    def build_equations(time_path: Expr) -> list[Expr]:
        return substitute_expressions(equations, {t: time_path})

    if inverted_denominators or is_logarithmic:
        homotopy = ComplexTimeHomotopy(build_equations, unknowns, weight_floor_bits=inf)
    else:
        homotopy = ComplexTimeHomotopy(
            build_equations,
            unknowns,
            may_be_zero=family.system.allows_zero_unknowns,
            build_jacobian_rows=lambda time_path: substitute_rows(path_problem.hessian, {t: time_path}),
        )
    homotopy = homotopy.bind(create_tracker(family.context))
    poles = [y**-1 for y in inverse_variables] or family.system.poles
    monitor = RationalMonitor(unknowns, path_problem.unknowns, poles, family.system.pivots, resolution)
    inverse_values = [denominator**-1 for denominator in inverted_denominators]
    start_tape = compile_tape([[t], path_problem.unknowns], [*path_problem.unknowns, *inverse_values])
    start_t = DOUBLE_DOUBLE.from_exact([(1, 0)])
    start_points = evaluate_tape(start_tape, DOUBLE_DOUBLE, DOUBLE_DOUBLE.from_expansions(points), start_t)

    def convert_endpoints(endpoints: ExpansionArray) -> ExpansionArray:
        """Drop the inverse variables, after refining the endpoints that may be outside Newton's basin for `family`."""
        _, sensitivities = estimate_sensitivity(family.monitor_tape, endpoints[:, :n], 1e-10, relative=True)
        sensitivity = sensitivities.max(axis=1)
        converges = family.refine_points(endpoints[:, :n], data, TrackerOptions(max_precision_level=1)).success
        needs_full_resolution = (sensitivity > 1e-2) | ~converges
        needs_quad_double = ~needs_full_resolution & (sensitivity > 1e-5)
        for is_selected, accuracy in ((needs_full_resolution, family.resolution), (needs_quad_double, 1e-45)):
            refined = homotopy.refine_points(
                endpoints[is_selected], TrackerOptions(endpoint_tolerance=accuracy, min_precision_level=1)
            )
            endpoints = assign_rows(endpoints, np.flatnonzero(is_selected), refined.points)
        return endpoints[:, :n]

    # Multiplied by x, the equations are singular at a regular point with a zero coordinate.
    inconclusive_statuses = (PathStatus.SINGULAR,) if is_logarithmic else ()
    return TrackingAttempt(
        homotopy, monitor, start_points.__getitem__, convert_endpoints, DEFAULT, inconclusive_statuses
    )


def _interpolate_logarithmically(start: complex, end: ExactComplex, t: Expr) -> Expr:
    """Return a path from `start` at t = 1 to exactly `end` at t = 0.

    Its logarithm changes at a nearly constant rate, so it can span any range of scales. The path to 0 is linear.
    """
    graph = t.graph
    real, imaginary = end
    scale = max(abs(Fraction(real)), abs(Fraction(imaginary)))
    if not scale:
        return graph.make_complex(start) * t
    target = graph.make_number(real) + graph.make_complex(1j).scale_by(imaginary)
    # The scale can be outside the range of doubles, so its logarithm is computed from integers.
    scaled_end = complex(real / scale, imaginary / scale)
    log_ratio = np.log(start / scaled_end) - log(scale.numerator) + log(scale.denominator)
    segment = graph.one - t + t * graph.make_complex(np.exp(log_ratio / _INTERPOLATION_EXPONENT))
    return target * segment**_INTERPOLATION_EXPONENT
