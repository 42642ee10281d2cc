"""The fit as a nonlinear program: the objective and the constraints as functions of the model's real parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from flint import arb

from homotopy_ml.algebra.derivatives import SparseRow, build_gradient, build_jacobian
from homotopy_ml.algebra.expression import (
    COMPLEX,
    LOG,
    Expr,
    compute_height,
    copy_into_graph,
    find_symbols,
    substitute_expressions,
    traverse_postorder,
)
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.rational import FactoredRational, to_factored_rationals
from homotopy_ml.algebra.tape import Tape, compile_tape
from homotopy_ml.arithmetic.interpreter import evaluate_to_doubles
from homotopy_ml.arithmetic.precision import DOUBLE_DOUBLE, LANE_LEVELS, concatenate_expansions, resize_expansions
from homotopy_ml.array_types import (
    ExpansionArray,
    FloatArray,
    Mask,
    ObjectArray,
)
from homotopy_ml.errors import InputError
from homotopy_ml.fitting.general.closure import Closure, compute_closure
from homotopy_ml.fitting.general.enclosure import evaluate_balls
from homotopy_ml.models.base import ConstraintKind, Model
from homotopy_ml.models.domain import Domain, parse_domain

# A squared distance counts as at least this fraction of the largest squared datum, so that its scale is not zero.
_MIN_RELATIVE_SQUARED_DISTANCE = 1e-20
# Smaller squared distances are too close to underflow to serve as a scale.
_MIN_SQUARED_DISTANCE = 1e-250
# The number of random points at which the typical gradient norm of each equation is measured.
_PENALTY_SAMPLE_COUNT = 16


class GroupedTape:
    """Groups of real expressions, compiled to one tape and evaluated to one array per group."""

    def __init__(self, inputs: Sequence[Expr], *groups: Sequence[Expr]) -> None:
        self.tape: Tape = compile_tape([inputs], [entry for group in groups for entry in group])
        offsets = np.cumsum([0, *map(len, groups)]).tolist()
        self._group_slices = list(map(slice, offsets, offsets[1:]))

    def __call__(self, data: ExpansionArray, *inputs: FloatArray, use_double_double: bool = False) -> list[FloatArray]:
        """Return an array of shape (points, group size) for each group.

        `data` has the shape (data, terms) or (points, data, terms). `inputs` are the remaining inputs of the tape, in
        blocks of shape (points, columns). The precision is the lowest that holds `data`, and at least double-double
        with `use_double_double`.
        """
        data = np.broadcast_to(data, (len(inputs[-1]), *data.shape[-2:]))
        term_count = max(data.shape[-1], DOUBLE_DOUBLE.term_count if use_double_double else 1)
        level = next(level for level in LANE_LEVELS if level.term_count >= term_count)
        values = evaluate_to_doubles(
            self.tape, level, concatenate_expansions([data, np.hstack(inputs)[..., None]], axis=1)
        ).real
        return [values[:, columns] for columns in self._group_slices]

    def evaluate_balls(self, inputs: ObjectArray) -> list[ObjectArray]:
        """Return the groups at one point, in Arb's active precision."""
        values = evaluate_balls(self.tape, inputs)
        return [values[columns] for columns in self._group_slices]


class MatrixTape:
    """A sparse matrix of real expressions, compiled to a tape and evaluated to dense arrays."""

    def __init__(self, inputs: Sequence[Expr], rows: Sequence[SparseRow], column_count: int) -> None:
        self._entries = GroupedTape(inputs, [entry for row in rows for entry in row.values()])
        self._flat_indices = np.array([i * column_count + j for i, row in enumerate(rows) for j in row], int)
        self._shape = (len(rows), column_count)

    def __call__(self, data: ExpansionArray, *inputs: FloatArray, use_double_double: bool = False) -> FloatArray:
        """Return the matrices, of shape (points, rows, columns). The arguments are those of `GroupedTape`."""
        (entries,) = self._entries(data, *inputs, use_double_double=use_double_double)
        matrices = np.zeros((len(entries), self._shape[0] * self._shape[1]))
        matrices[:, self._flat_indices] = entries
        return matrices.reshape(len(entries), *self._shape)

    def evaluate_balls(self, inputs: ObjectArray) -> ObjectArray:
        """Return the matrix at one point, in Arb's active precision."""
        matrix = np.full(self._shape[0] * self._shape[1], arb(0), object)
        (matrix[self._flat_indices],) = self._entries.evaluate_balls(inputs)
        return matrix.reshape(self._shape)


def _split_logarithms(objective: Expr) -> list[list[Expr]]:
    """Split r + sum c[i] log(a[i]) into the groups [r], c and a, because a tape cannot evaluate logarithms."""
    graph = objective.graph
    logarithms = [node for node in traverse_postorder([objective]) if node.op == LOG]
    symbols = graph.make_internal_symbols("logarithm", len(logarithms))
    (linear_form,) = substitute_expressions([objective], dict(zip(logarithms, symbols)))
    rational_part = substitute_expressions([linear_form], dict.fromkeys(symbols, graph.zero))
    return [rational_part, build_gradient(linear_form, symbols), [node.operands[0] for node in logarithms]]


@np.errstate(all="ignore")
def _sum_objective_terms(rational_part: FloatArray, coefficients: FloatArray, arguments: FloatArray) -> FloatArray:
    """Return r + sum c[i] log|a[i]| at each point from the groups of `_split_logarithms`, with 0 log 0 = 0."""
    log_terms = np.where(coefficients == 0, 0, coefficients * np.log(np.abs(arguments)))
    return rational_part[:, 0] + log_terms.sum(axis=1)


@dataclass(frozen=True)
class ProgramValues:
    """The objective, the model's coordinates and the constraints of a `NonlinearProgram`, with a row per point."""

    objective: FloatArray
    coordinates: FloatArray
    conditions: FloatArray
    domain: FloatArray
    equations: FloatArray

    @property
    def inequalities(self) -> FloatArray:
        """The values of all inequality constraints: `conditions`, then `domain`."""
        return np.hstack([self.conditions, self.domain])


class NonlinearProgram:
    """Maximize `objective` over the real `variables`, subject to `conditions` >= 0, `domain` >= 0 and `equations` = 0.

    Args:
        model: The model to fit.
        problem: The model's critical point problem, with no parameter fixed.
        domain: Constraints that replace the model's domain.
        term_count: The length of the expansions that evaluation needs.
        zero_cells: The indices of the probabilities that may be zero at an estimate, because their count is zero.

    Attributes:
        conditions: The model's intrinsic inequalities, such as nonnegative probabilities.
        domain: The inequalities of the user's domain.
        domain_equations: The equations of the user's domain. They are also the last of `equations`.
        groups: The expressions in `outputs`: the rational part of the objective, the coefficients and arguments of its
            logarithms, the model's coordinates, `conditions`, `domain` and `equations`.
    """

    def __init__(
        self,
        model: Model,
        problem: Problem,
        domain: Domain | None = None,
        term_count: int = 1,
        zero_cells: Sequence[int] = (),
    ) -> None:
        self.model = model
        self.problem = problem
        self.term_count = term_count
        self.variables = problem.variables
        self.parameter_names = model.parameters
        self.objective = self._build_objective()
        self.conditions = list(
            problem.coordinates if problem.positivity_conditions is None else problem.positivity_conditions
        )
        self.domain, self.domain_equations = self._build_domain(domain)

        model_equations = [*problem.equations[len(self.variables) :], *problem.residual_equations]
        self.closure = self._compute_closure(model_equations, zero_cells)
        self.equations = [*model_equations, *self.closure.equations, *self.domain_equations]

        rational_part, self.log_coefficients, log_arguments = _split_logarithms(self.objective)
        if model.constraint_kind is ConstraintKind.POSITIVE_LOG_ARGUMENTS:
            self.conditions = log_arguments
        objective_groups = [rational_part, self.log_coefficients, log_arguments]
        self.groups = [*objective_groups, problem.coordinates, self.conditions, self.domain, self.equations]
        if any(node.op == COMPLEX and node.value.imag for group in self.groups for node in traverse_postorder(group)):
            raise InputError("the model has complex coefficients, so it cannot be fitted to real data")
        self.inputs = [*problem.data, *self.variables]
        self.outputs = GroupedTape(self.inputs, *self.groups)
        self._linearizations: dict[tuple[Expr, ...], MatrixTape] = {}

    def _build_objective(self) -> Expr:
        """Return the problem's objective without the terms of the Lagrange multipliers."""
        problem = self.problem
        graph = problem.graph
        multipliers = problem.unknowns[len(self.variables) :]
        (objective,) = substitute_expressions([problem.objective], dict.fromkeys(multipliers, graph.zero))
        if self.model.distance_weights:
            # The full square includes the term in the data alone, so a large offset causes no cancellation.
            terms = zip(copy_into_graph(graph, self.model.distance_weights), problem.coordinates, problem.data)
            objective = -graph.make_sum(weight * (x - u) ** 2 for weight, x, u in terms)
        return objective

    def _build_domain(self, domain: Domain | None) -> tuple[list[Expr], list[Expr]]:
        """Return the domain's inequalities and equations, with zero for each parameter that is not a variable."""
        graph = self.problem.graph
        inequalities, equations = domain or parse_domain(self.model.domain or (), self.parameter_names, graph)
        zeros = {
            graph.make_symbol(name): graph.zero
            for name in self.parameter_names
            if graph.make_symbol(name) not in self.variables
        }
        return substitute_expressions(inequalities, zeros), substitute_expressions(equations, zeros)

    def _compute_closure(self, model_equations: Sequence[Expr], zero_cells: Sequence[int]) -> Closure:
        # Probabilities have one more equation, which makes them sum to 1.
        hypersurface_equation_count = 2 if self.problem.positivity_conditions is None else 1
        # A single equation of the model was already divided by its common factors with the divisors and the poles.
        if len(model_equations) <= hypersurface_equation_count:
            return Closure()
        poles = [self.problem.coordinates[index] for index in zero_cells]
        return compute_closure(model_equations, self.problem.divisors, poles, self.variables)

    def evaluate_functions(
        self, data: ExpansionArray, points: FloatArray, use_double_double: bool = False
    ) -> ProgramValues:
        """Evaluate the objective and the constraints at `points`, of shape (points, variables)."""
        groups = self.outputs(data, points, use_double_double=use_double_double)
        return ProgramValues(_sum_objective_terms(*groups[:3]), *groups[3:])

    def get_linearization(self, functions: Sequence[Expr]) -> MatrixTape:
        """Return the matrix with a row per function: its gradient, then its value.

        The result is cached, because every data set needs the same constraints.
        """
        key = tuple(functions)
        if key not in self._linearizations:
            n = len(self.variables)
            rows = [row | {n: function} for row, function in zip(build_jacobian(functions, self.variables), functions)]
            self._linearizations[key] = MatrixTape(self.inputs, rows, n + 1)
        return self._linearizations[key]

    def compute_objective_scales(self, data: ExpansionArray, points: FloatArray) -> FloatArray:
        """Return the size of a large change in the objective near each point.

        That is 1 for a log-likelihood, which is dimensionless, and the squared distance for a distance model.
        """
        if not self.model.distance_weights:
            return np.ones(len(points))
        lower_bound = _MIN_RELATIVE_SQUARED_DISTANCE * np.abs(data).max(initial=0) ** 2
        squared_distances = np.fmax(-self.evaluate_functions(data, points).objective, lower_bound)
        is_in_range = (squared_distances > _MIN_SQUARED_DISTANCE) & (squared_distances < np.inf)
        return np.where(is_in_range, squared_distances, 1.0)

    @cached_property
    def height_bits(self) -> int:
        """The bit length of the largest numerator or denominator of a coefficient."""
        return max((compute_height(real).bit_length() for real, _ in self.outputs.tape.constants), default=1)

    @cached_property
    def factored_inequalities(self) -> list[FactoredRational]:
        """`domain`, then `conditions`, each as the product of its syntactic factors."""
        return to_factored_rationals([*self.domain, *self.conditions])

    @cached_property
    def factors(self) -> list[Expr]:
        """The distinct factors of the inequalities. The first `domain_factor_count` are those of the domain."""
        return list(dict.fromkeys(base for product in self.factored_inequalities for base in product.powers))

    @cached_property
    def domain_factor_count(self) -> int:
        return len({base for product in self.factored_inequalities[: len(self.domain)] for base in product.powers})

    @cached_property
    def is_numerator_factor(self) -> Mask:
        """For each of `factors`, whether it has a positive exponent in some inequality."""
        numerator_factors: set[Expr] = set()
        for product in self.factored_inequalities:
            numerator_factors.update(base for base, power in product.powers.items() if power > 0)
        return np.array([factor in numerator_factors for factor in self.factors], bool)

    @cached_property
    def quadratic_indices(self) -> list[int]:
        """The indices of unconstrained variables in which the objective is jointly quadratic, such as free means."""
        constrained_variables = set(find_symbols([*self.conditions, *self.domain, *self.equations]))
        hessian = self.problem.hessian
        indices: list[int] = []
        for index, variable in enumerate(self.variables):
            if variable in constrained_variables or index not in hessian[index]:
                continue
            trial_indices = [*indices, index]
            block: list[Expr] = []
            for i in trial_indices:
                block += [entry for j, entry in hessian[i].items() if j in trial_indices]
            if set(find_symbols(block)).isdisjoint(self.variables[i] for i in trial_indices):
                indices = trial_indices
        return indices

    @cached_property
    def hessian(self) -> MatrixTape:
        """The Hessian in all unknowns, which is bordered if the problem has Lagrange multipliers."""
        problem = self.problem
        return MatrixTape([*problem.data, *problem.unknowns], problem.hessian, len(problem.unknowns))

    @cached_property
    def constraint_jacobian(self) -> MatrixTape:
        """The Jacobian of `equations`."""
        return MatrixTape(self.inputs, build_jacobian(self.equations, self.variables), len(self.variables))

    @cached_property
    def model_jacobian(self) -> MatrixTape:
        """The Jacobian of the model's coordinates."""
        return MatrixTape(self.inputs, build_jacobian(self.problem.coordinates, self.variables), len(self.variables))

    @cached_property
    def barrier(self) -> "BarrierFunction":
        return BarrierFunction(self)


class BarrierFunction:
    """The objective f with a logarithmic barrier and a quadratic penalty, for the barrier parameter t.

    The function is weight * (f - sum w[i] h[i]^2 / t) + t * sum log(g[j] / (1 + g[j]^2)). The h are the equations, and
    the g are the inequalities for which the likelihood is not itself a barrier. `weight` makes f dimensionless.
    Evaluation takes `settings` of shape (points, 2), whose columns are t and `weight`.
    """

    def __init__(self, program: NonlinearProgram) -> None:
        graph = program.problem.graph
        variables = program.variables
        t, weight = graph.make_internal_symbols("barrier", 2)
        inputs = [*program.problem.data, t, weight, *variables]
        barrier_constraints = list(program.domain)
        if program.model.constraint_kind is ConstraintKind.POSITIVE_LOG_ARGUMENTS:
            barrier_constraints += program.conditions
        penalty = graph.make_linear_combination(_compute_penalty_weights(program), (h**2 for h in program.equations))
        # A plain logarithm would drive a redundant scale parameter to infinity.
        barrier = graph.make_sum(g.log() - (graph.one + g**2).log() for g in barrier_constraints)
        objective = weight * (program.objective - penalty / t) + t * barrier
        derivatives = build_gradient(objective, variables)
        inequalities = program.conditions + program.domain
        self._tape = GroupedTape(inputs, *_split_logarithms(objective), inequalities, derivatives)
        self.hessian = MatrixTape(inputs, build_jacobian(derivatives, variables), len(variables))

    def evaluate_with_gradient(
        self, data: ExpansionArray, settings: FloatArray, points: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the values and the gradients. They are -inf and 0 at a point that is not strictly feasible."""
        *objective_groups, inequalities, gradients = self._tape(data, settings, points)
        values = _sum_objective_terms(*objective_groups)
        is_valid = (inequalities > 0).all(axis=1) & np.isfinite(values) & np.isfinite(gradients).all(axis=1)
        return np.where(is_valid, values, -np.inf), np.where(is_valid[:, None], gradients, 0)


def _compute_penalty_weights(program: NonlinearProgram) -> FloatArray:
    """Return the inverse square of each equation's median gradient norm in the unit cube."""
    points = np.random.default_rng(0).random((_PENALTY_SAMPLE_COUNT, len(program.variables)))
    data = resize_expansions(np.ones((len(program.problem.data), 1)), program.term_count)
    gradient_norms = np.linalg.norm(program.constraint_jacobian(data, points), axis=2)
    return np.nan_to_num(1 / np.maximum(np.median(gradient_norms, axis=0), 1e-100) ** 2)
