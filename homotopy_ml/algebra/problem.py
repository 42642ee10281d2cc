"""The problem to which every kind of model reduces: find the critical points of an objective function."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log10

from flint import nmod_mat

from homotopy_ml.algebra.chain_degree import estimate_chain_degree
from homotopy_ml.algebra.derivatives import FunctionSpan, SparseRow, build_gradient, build_jacobian, substitute_rows
from homotopy_ml.algebra.expression import (
    LOG,
    RATIONAL,
    Expr,
    Graph,
    compute_height,
    find_denominators,
    find_dependents,
    substitute_expressions,
    traverse_postorder,
)
from homotopy_ml.algebra.jacobian_rank import build_rank_pivots
from homotopy_ml.algebra.modular import PRIME, RandomPoint, find_constants
from homotopy_ml.algebra.pivots import find_pivot_columns
from homotopy_ml.algebra.rational import compute_degree_bounds

# Even with all coefficients +-1, a sum such as 1 - x - x^2 has roots within a factor of about 2 of the unit circle.
_MIN_LOG10_HEIGHT = log10(2)
# Up to this many separation digits, double-double arithmetic resolves each critical point's term in the trace test.
MAX_DOUBLE_DOUBLE_SEPARATION_DIGITS = 10
# The cap on the estimates for chains and determinants, which grow with the number of variables and are seldom attained.
_MAX_COMPOUND_SEPARATION_DIGITS = 50


@dataclass(frozen=True, eq=False)
class System:
    """A square system of equations that are affine in `data`, with conditions on its solutions."""

    unknowns: Sequence[Expr]
    data: Sequence[Expr]
    equations: Sequence[Expr]
    # The derivatives of `equations` with respect to `unknowns`.
    jacobian: Sequence[SparseRow]
    # Solutions with equal values of these functions count as one point.
    image: Sequence[Expr]
    # Denominators and rank pivots. All must be nonzero at a solution.
    poles: Sequence[Expr]
    pivots: Sequence[Expr] = ()
    # Further equations, beyond the square system, that a solution must satisfy.
    residual_equations: Sequence[Expr] = ()
    # Whether an unknown of a solution can be zero for all data.
    allows_zero_unknowns: bool = False
    # The functions whose combinations are the slices of the trace test. None means `image`.
    trace_functions: FunctionSpan | None = None

    @property
    def nonzero_conditions(self) -> list[Expr]:
        """The expressions that must be nonzero at a solution."""
        return [*self.poles, *self.pivots]

    def substitute_data(self, values: Sequence[Expr]) -> tuple[list[Expr], list[SparseRow]]:
        """Return the equations and their Jacobian, with the expressions `values` substituted for `data`."""
        replacements = dict(zip(self.data, values))
        equations_as_row = dict(enumerate(self.equations))
        equations, *jacobian_rows = substitute_rows([equations_as_row, *self.jacobian], replacements)
        return list(equations.values()), jacobian_rows


@dataclass(frozen=True, eq=False)
class ProblemTemplate:
    """A problem as a function of some expressions, so that it can be rebuilt with other coefficients in them."""

    expressions: Sequence[Expr]
    build_problem: Callable[[Sequence[Expr]], Problem]

    def find_constants(self, min_log10_height: float = -1) -> list[Expr]:
        """Return the rational constants in `expressions` whose log10 height exceeds `min_log10_height`."""
        return [
            node for node in find_rational_constants(self.expressions) if compute_log10_height(node) > min_log10_height
        ]

    def instantiate(self, replacements: Mapping[Expr, Expr]) -> Problem:
        """Build the problem with `replacements` applied to `expressions`."""
        return self.build_problem(substitute_expressions(self.expressions, replacements))


@dataclass(frozen=True, eq=False)
class Problem:
    """Count the points of a model at which `objective`, which is affine in `data`, is critical."""

    unknowns: Sequence[Expr]
    data: Sequence[Expr]
    objective: Expr
    # The map from the unknowns to the model.
    coordinates: Sequence[Expr]
    # A cheaper map whose Jacobian has the same rank as that of `coordinates` everywhere off the poles.
    chart: Sequence[Expr]
    # The values assigned to redundant parameters, by name.
    fixed_parameters: Mapping[str, int]
    # An upper bound on the number of critical points, if one is known.
    upper_bound: int | None = None
    # Templates from the model that have fewer coefficients to vary than `objective_template`.
    model_templates: Sequence[ProblemTemplate] = ()
    # Functions whose values distinguish the points. None means `coordinates`.
    separating_functions: Sequence[Expr] | None = None
    # Functions that distinguish the critical points for generic data, and give fewer points on a trace test's slice.
    trace_functions: FunctionSpan | None = None
    # The functions that are positive at a feasible point. None means `coordinates`.
    positivity_conditions: Sequence[Expr] | None = None
    # The number of Lagrange multipliers, which are the last unknowns.
    multiplier_count: int = 0
    # The equations that were mixed into the constraints. A critical point must satisfy them too.
    residual_equations: Sequence[Expr] = ()
    # The polynomials that the constraints were multiplied by. Like pivots, they must be nonzero.
    divisors: Sequence[Expr] = ()
    # Where all of these are nonzero, the constraints imply `residual_equations`. None until they are computed.
    membership_conditions: Sequence[Expr] | None = None
    # The degree of the model's equations, if that of the templates' expressions would misrepresent it.
    degree_override: int | None = None
    # Returns auxiliary unknowns, and polynomial equations of low degree with the same solutions off the poles.
    build_polynomial_equations: Callable[[], tuple[list[Expr], list[Expr]]] | None = None

    @property
    def graph(self) -> Graph:
        return self.objective.graph

    @property
    def variables(self) -> Sequence[Expr]:
        """The unknowns without the Lagrange multipliers."""
        return self.unknowns[: len(self.unknowns) - self.multiplier_count]

    @cached_property
    def equations(self) -> list[Expr]:
        """The score equations: the gradient of `objective` with respect to `unknowns`."""
        return build_gradient(self.objective, self.unknowns)

    @cached_property
    def poles(self) -> list[Expr]:
        """The denominators and the arguments of logarithms in `objective` and `coordinates`."""
        return find_denominators([self.objective, *self.coordinates])

    @cached_property
    def pivots(self) -> list[Expr]:
        """The rank pivots of `chart`, and `divisors`, without those that are poles."""
        pivots = [*build_rank_pivots(self.chart, self.variables), *self.divisors]
        return [pivot for pivot in pivots if pivot not in self.poles]

    @cached_property
    def image(self) -> list[Expr]:
        """The nonconstant functions that distinguish points, without their rational coefficients."""
        functions = self.separating_functions or self.coordinates
        constants = find_constants(functions)
        nonconstant_functions = [function for function in functions if function not in constants]
        return list(dict.fromkeys(function.split_coefficient()[1] for function in nonconstant_functions))

    @cached_property
    def hessian(self) -> list[SparseRow]:
        """The Hessian of `objective`. Entries (i, j) and (j, i) are one node, so a tape evaluates them once."""
        upper_rows = []
        for i, row in enumerate(build_jacobian(self.equations, self.unknowns)):
            upper_rows.append({j: entry for j, entry in row.items() if j >= i})
        rows = []
        for i, upper_row in enumerate(upper_rows):
            lower_row = {j: upper_rows[j][i] for j in range(i) if i in upper_rows[j]}
            rows.append(lower_row | upper_row)
        return rows

    @cached_property
    def system(self) -> System:
        """The score equations with the conditions on their solutions."""
        # These properties create nodes when first read, and the order of creation fixes the order of operands.
        poles = self.poles
        pivots = self.pivots
        return System(
            unknowns=self.unknowns,
            data=self.data,
            equations=self.equations,
            jacobian=self.hessian,
            image=self.image,
            poles=poles,
            pivots=pivots,
            residual_equations=self.residual_equations,
            allows_zero_unknowns=self.multiplier_count > 0 and not poles,
            trace_functions=self.trace_functions,
        )

    @cached_property
    def data_coefficient_rows(self) -> list[SparseRow]:
        """One row per symbol of `data`, with its coefficient in each score equation."""
        return build_jacobian(build_gradient(self.objective, self.data), self.unknowns)

    @property
    def objective_template(self) -> ProblemTemplate:
        """The template of `objective` and `chart`, without logarithms of constants, which the equations lack."""
        expressions = [self.objective, *self.chart]
        nodes = traverse_postorder(expressions)
        dependents = find_dependents(nodes, self.unknowns)
        constant_logarithms = [node for node in nodes if node.op == LOG and node not in dependents]
        if constant_logarithms:
            expressions = substitute_expressions(expressions, dict.fromkeys(constant_logarithms, self.graph.zero))

        def build_problem(new_expressions: Sequence[Expr]) -> Problem:
            return replace(self, objective=new_expressions[0], chart=new_expressions[1:])

        return ProblemTemplate(expressions, build_problem)

    @property
    def templates(self) -> Sequence[ProblemTemplate]:
        return self.model_templates or [self.objective_template]

    @cached_property
    def log10_height(self) -> float:
        """The largest log10 height of a coefficient, in the template for which it is smallest."""
        return min(compute_max_log10_height(template.expressions) for template in self.templates)

    @cached_property
    def degree(self) -> int:
        """The highest degree of the equations that define the model."""
        if self.degree_override is not None:
            return self.degree_override
        template_degrees = [
            max(compute_degree_bounds(template.expressions, self.variables)) for template in self.templates
        ]
        return max(1, min(template_degrees))

    @cached_property
    def separation_digits(self) -> float:
        """An estimate d: a critical point can lie 10^-d from a pole or another point, or 10^d from the origin."""
        separation_digits = estimate_separation_digits(self.log10_height, self.degree)
        if not self.model_templates:
            # Under a coordinate such as 1 + 1e-30 t, well-separated solutions have close images.
            separation_digits = max(separation_digits, compute_max_log10_height(self.image))
        if not self.log10_height:
            return separation_digits
        chain_degree = min(estimate_chain_degree(template.expressions, self.variables) for template in self.templates)
        # A determinant of n linear forms reaches height^n, and the trace test works with twice the separation digits.
        compound_degree = max(chain_degree, len(self.variables) / 2)
        return max(separation_digits, min(self.log10_height * compound_degree, _MAX_COMPOUND_SEPARATION_DIGITS))

    def randomize_chart(self) -> Problem:
        """Return this problem with random linear combinations of `chart` as its chart.

        Their pivots vanish only where the rank drops, whereas those of one maximal minor can vanish at a critical
        point for special data.
        """
        rng = random.Random(0)
        chart = [
            self.graph.make_linear_combination([rng.gauss() for _ in self.chart], self.chart) for _ in self.variables
        ]
        return replace(self, chart=chart)

    def has_critical_points(self) -> bool:
        """Return whether the Hessian is nonsingular at a random critical pair of a point and data, modulo a prime.

        The equations are affine in the data, so a linear solve gives data for which a random point is critical.
        """
        point = RandomPoint()
        n = len(self.unknowns)
        pivot_indices = find_pivot_columns(point.evaluate_matrix(self.data_coefficient_rows, n).transpose())
        if len(pivot_indices) < n:
            return False
        coefficient_matrix = point.evaluate_matrix(
            [self.data_coefficient_rows[index] for index in pivot_indices], n
        ).transpose()
        correction = coefficient_matrix.solve(nmod_mat(n, 1, point.evaluate_expressions(self.equations), PRIME))
        pivot_data = [self.data[index] for index in pivot_indices]
        random_values = point.evaluate_expressions(pivot_data)
        critical_data = {pivot_data[i]: random_values[i] - correction[i, 0] for i in range(n)}
        return point.evaluate_matrix(self.hessian, n, critical_data).rank() == n


def estimate_separation_digits(log10_height: float, degree: int) -> float:
    """Return d such that a solution can lie about 10^-d from a pole or another solution, or 10^d from the origin.

    A polynomial of this `degree` can be as small as height^-degree at the root of one whose coefficients have this
    `log10_height`. An example is t^60 - 3t + 1 at the root of 3t - 1.
    """
    return max(log10_height, _MIN_LOG10_HEIGHT) * degree


def find_rational_constants(expressions: Sequence[Expr]) -> list[Expr]:
    return [node for node in traverse_postorder(expressions) if node.op == RATIONAL]


def compute_log10_height(constant: Expr) -> float:
    """Return log10 of a rational's height. It is large if the number is huge, tiny, or very close to a simpler one."""
    return log10(compute_height(constant.value))


def compute_max_log10_height(expressions: Sequence[Expr]) -> float:
    """Return the largest log10 height of a rational constant in `expressions`, or 0 if there is none."""
    return max(map(compute_log10_height, find_rational_constants(expressions)), default=0.0)
