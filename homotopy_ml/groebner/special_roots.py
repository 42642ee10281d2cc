"""Count the roots of a zero-dimensional ideal that satisfy a further exact condition, modulo a prime."""

from collections.abc import Sequence

import numpy as np

from homotopy_ml.groebner.f4 import IdealGenerators
from homotopy_ml.groebner.ideal import Ideal
from homotopy_ml.runtime.budget import BudgetExceededError, WorkBudget


def restrict_to_zero(generators: IdealGenerators, variable_indices: Sequence[int]) -> IdealGenerators:
    """Return generators of the roots at which the variables at `variable_indices` are zero."""
    identity = np.eye(generators.variable_count, dtype=int)
    supports = [*generators.supports, *(identity[[index]] for index in variable_indices)]
    residues = np.append(generators.compute_residues(generators.field), np.ones(len(variable_indices), np.int64))
    return IdealGenerators.from_residues(supports, residues, generators.field)


def intersect_with_conjugate(generators: IdealGenerators, coordinate_count: int) -> IdealGenerators:
    """Return generators of the roots whose complex conjugate in the first `coordinate_count` variables is a root too.

    The conjugate equations get their own copy of the remaining variables.
    """
    conjugate_residues = generators.compute_residues(generators.field.conjugate)
    if conjugate_residues is None:
        raise BudgetExceededError
    auxiliary_count = generators.variable_count - coordinate_count
    supports = [np.pad(support, ((0, 0), (0, auxiliary_count))) for support in generators.supports]
    supports += [np.insert(support, [coordinate_count] * auxiliary_count, 0, axis=1) for support in generators.supports]
    residues = np.append(generators.compute_residues(generators.field), conjugate_residues)
    return IdealGenerators.from_residues(supports, residues, generators.field)


def count_distinct_roots(
    generators: IdealGenerators, coordinate_count: int, is_radical: bool, budget: WorkBudget
) -> int:
    """Return the number of distinct roots, which the first `coordinate_count` variables must separate.

    `is_radical` asserts that all roots are simple.
    """
    isolated_part = Ideal(generators, budget).find_isolated_part(budget)
    if isolated_part is None:
        return 0
    if is_radical or isolated_part.root_count == 1:
        return isolated_part.root_count
    return isolated_part.build_representation(coordinate_count, budget).distinct_root_count
