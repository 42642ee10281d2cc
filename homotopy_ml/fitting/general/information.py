"""The Hessian at an enclosed critical point, in Arb: the kind of the point, and the standard errors."""

import numpy as np
from flint import arb_mat

from homotopy_ml.arithmetic.conversions import use_precision
from homotopy_ml.arithmetic.equilibration import equilibrate
from homotopy_ml.array_types import (
    ObjectArray,
)
from homotopy_ml.fitting.general.candidates import classify_inertia
from homotopy_ml.fitting.general.enclosure import DOUBLE_BITS, Enclosure, get_max_modulus, get_midpoints
from homotopy_ml.fitting.general.precise_objective import PreciseObjective


def _evaluate_hessian(objective: PreciseObjective, unknowns: ObjectArray) -> ObjectArray:
    return objective.program.hessian.evaluate_balls(objective.prepend_data(unknowns))


def _compute_inertia(matrix: ObjectArray) -> tuple[int, int]:
    """Return the numbers of eigenvalues of a symmetric `matrix` that are proved positive and proved negative.

    After a random congruence the leading minors are nonzero up to the rank. By Sylvester's law of inertia, the pivots
    of Gaussian elimination then have the signs of the eigenvalues.
    """
    size = len(matrix)
    matrix = equilibrate(matrix, symmetric=True).matrices
    congruence = arb_mat(np.random.default_rng(0).normal(size=(size, size)).tolist())
    transformed = congruence.transpose() * arb_mat(matrix.tolist()) * congruence
    schur_complement = np.array(transformed.tolist(), object).reshape(size, size)
    positive_count = 0
    negative_count = 0
    while len(schur_complement):
        pivot = schur_complement[0, 0]
        if pivot > 0:
            positive_count += 1
        elif pivot < 0:
            negative_count += 1
        else:
            break
        schur_complement = schur_complement[1:, 1:] - np.outer(schur_complement[1:, 0] / pivot, schur_complement[0, 1:])
    return positive_count, negative_count


def classify_point(objective: PreciseObjective, enclosure: Enclosure, dimension: int) -> str:
    """Return the kind of the critical point in `enclosure`, from the proved inertia of the bordered Hessian."""
    with use_precision(enclosure.bits):
        positive_count, negative_count = _compute_inertia(_evaluate_hessian(objective, enclosure.unknowns))
    return classify_inertia(positive_count, negative_count, objective.program.problem.multiplier_count, dimension)


def is_rank_deficient(objective: PreciseObjective, enclosure: Enclosure, dimension: int) -> bool:
    """Return whether the parametrization may have a rank below `dimension` at `enclosure`, as t^2 has at t = 0."""
    with use_precision(enclosure.bits):
        rows = objective.program.model_jacobian.evaluate_balls(objective.prepend_data(enclosure.unknowns))
        for row in rows:
            norm = get_max_modulus(x for x in row if 0 not in x)
            if norm > 0:
                row /= norm
        jacobian = arb_mat(rows.tolist())
        proved_rank, _ = _compute_inertia(np.array((jacobian.transpose() * jacobian).tolist(), object))
    return proved_rank < dimension


def compute_standard_errors(
    objective: PreciseObjective, enclosure: Enclosure, dimension: int
) -> dict[str, float] | None:
    """Return standard errors from the observed information, or None if it is singular or the sample size is unknown."""
    program = objective.program
    weight = objective.observed.log_likelihood_factor
    if weight is None or len(program.variables) - program.problem.multiplier_count != dimension:
        return None
    # The kind may come from a point in doubles, which cannot distinguish a strict maximum from a continuum.
    if enclosure.bits > DOUBLE_BITS and classify_point(objective, enclosure, dimension) != "maximum":
        return None
    with use_precision(max(enclosure.bits, objective.working_bits)):
        hessian = _evaluate_hessian(objective, get_midpoints(enclosure.unknowns))
        inverse = arb_mat(hessian.tolist()).inv(nonstop=True)
        variances = [-inverse[index, index] / weight for index in range(len(program.variables))]
        if not all(variance.is_finite() for variance in variances):
            return None
        errors = [float(variance.sqrt()) if variance > 0 else 0.0 for variance in variances]
    return {variable.value: error for variable, error in zip(program.variables, errors)}
