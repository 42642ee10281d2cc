"""Sample start pairs: at a random point, solve the critical equations, which are linear in data and multipliers."""

import numpy as np

from homotopy_ml.algebra.derivatives import build_jacobian
from homotopy_ml.algebra.expression import Expr, substitute_expressions
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.tape import compile_tape
from homotopy_ml.arithmetic.equilibration import equilibrate
from homotopy_ml.arithmetic.interpreter import evaluate_to_doubles
from homotopy_ml.arithmetic.precision import DOUBLE
from homotopy_ml.array_types import ComplexArray
from homotopy_ml.monodromy.witness_set import WitnessSet
from homotopy_ml.runtime.context import Context
from homotopy_ml.runtime.executor import ArrayTuple, group_by_output

# A singular matrix that is perturbed only by rounding errors has a larger condition number than this.
_MAX_CONDITION_NUMBER = 1e12


def _compute_pseudoinverses(matrices: ComplexArray) -> ArrayTuple:
    return (np.linalg.pinv(matrices),)


class LinearStartPairSampler:
    """A `StartPairSampler` for the critical equations of `problem`.

    A problem with constraints samples its points from a `witness_set` of their zeros. `components` lists the
    components that have critical points.
    """

    def __init__(self, problem: Problem, context: Context, witness_set: WitnessSet | None = None) -> None:
        self.problem = problem
        self.context = context
        self.witness_set = witness_set
        n = len(problem.variables)
        # The sparse columns of the linear system: one for each datum, and then one for each multiplier.
        columns = [*problem.data_coefficient_rows, *build_jacobian(problem.equations[n:], problem.variables)]
        entry_indices = []
        entries: list[Expr] = []
        for column_index, column in enumerate(columns):
            entry_indices += [(row_index, column_index) for row_index in column]
            entries += column.values()
        self._entry_indices = np.array(entry_indices).T
        zero_values = dict.fromkeys([*problem.data, *problem.unknowns[n:]], problem.graph.zero)
        constant_terms = substitute_expressions(problem.equations[:n], zero_values)
        self._linear_system_tape = compile_tape([problem.variables], [*constant_terms, *entries])
        self.components = [0]
        if witness_set:
            self.components = list(range(len(witness_set.degrees)))
            self.components = self._find_components_with_critical_points(witness_set)

    @np.errstate(all="ignore")
    def __call__(self, count: int, log10_std: float) -> tuple[ComplexArray, ComplexArray]:
        """Return about `count` points with their multipliers, and for each point random data that it solves.

        `log10_std` sets the spread of the magnitudes of the coordinates, in decades around 1.
        """
        context = self.context
        n = len(self.problem.variables)
        data_count = len(self.problem.data)
        column_count = data_count + self.problem.multiplier_count
        if self.witness_set:
            points = self.witness_set.sample_points(count, log10_std, self.components)
        else:
            points = context.sample_log_normal(count, n, log10_std)
        values = evaluate_to_doubles(self._linear_system_tape, DOUBLE, points[..., None])
        matrices = np.zeros((len(points), n, column_count), complex)
        matrices[:, self._entry_indices[0], self._entry_indices[1]] = values[:, n:]

        # Equilibrate the rows, and then the columns of the multipliers.
        row_scales = 1 / np.abs(matrices[..., :data_count]).max(axis=2)
        matrices = matrices * row_scales[..., None]
        constant_terms = values[:, :n] * row_scales
        column_scales = np.ones((len(points), column_count))
        column_scales[:, data_count:] = 1 / np.abs(matrices[..., data_count:]).max(axis=1)
        matrices *= column_scales[:, None]
        is_finite = np.isfinite(matrices).all(axis=(1, 2)) & np.isfinite(constant_terms).all(axis=1)
        matrices = matrices[is_finite]
        constant_terms = constant_terms[is_finite]

        # Project a random vector onto the solution space. Data of moderate size would lie near the point, which would
        # then nearly always be their nearest critical point, so the vector gets a random scale.
        solutions = context.sample_complex_normal(len(matrices), column_count)
        solutions *= context.sample_log_normal(len(solutions), 1, 1.5 * log10_std)
        batch_results = context.executor.map_batches(_compute_pseudoinverses, (matrices,), 20 * n * n * column_count)
        pseudoinverses = np.concatenate(group_by_output(batch_results)[0])
        for _ in range(2):  # the second pass is a step of iterative refinement
            residuals = np.einsum("pik,pk->pi", matrices, solutions) + constant_terms
            solutions -= np.einsum("pki,pi->pk", pseudoinverses, residuals)
        solutions *= column_scales[is_finite]
        return np.hstack([points[is_finite], solutions[:, data_count:]]), solutions[:, :data_count]

    @np.errstate(all="ignore")
    def _find_components_with_critical_points(self, witness_set: WitnessSet) -> list[int]:
        """Exclude the components on which the Hessian is singular at every sampled start pair."""
        problem = self.problem
        n = len(problem.variables)
        unknown_count = len(problem.unknowns)
        points, data = self(count=4 * len(self.components) + 4, log10_std=0.0)
        entries = [row.get(j, problem.graph.zero) for row in problem.hessian for j in range(unknown_count)]
        tape = compile_tape([problem.data, problem.unknowns], entries)
        hessians = evaluate_to_doubles(tape, DOUBLE, np.hstack([data, points])[..., None])
        hessians = hessians.reshape(-1, unknown_count, unknown_count)
        # Scale the constraint rows and columns, since large coefficients would make the block of the variables
        # negligible, and that block determines the rank.
        variable_block_norms = np.abs(hessians[:, :n, :n]).max(axis=(1, 2))
        constraint_scales = variable_block_norms[:, None] / np.abs(hessians[:, n:, :n]).max(axis=2)
        hessians[:, n:] *= constraint_scales[:, :, None]
        hessians[:, :, n:] *= constraint_scales[:, None, :]
        is_regular = np.linalg.cond(equilibrate(hessians).matrices) < _MAX_CONDITION_NUMBER
        components = witness_set.find_component_indices(points[:, :n, None])
        degenerate_components = set(components[~is_regular].tolist()) - set(components[is_regular].tolist())
        return [component for component in self.components if component not in degenerate_components]
