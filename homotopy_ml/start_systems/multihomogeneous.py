"""The multihomogeneous start system: products of linear forms in groups of unknowns.

A root makes one factor of each equation vanish, with as many factors from each group as the group has unknowns
(Morgan and Sommese 1987; citation unchecked).
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from math import prod

import numpy as np

from homotopy_ml.algebra.expression import Expr
from homotopy_ml.array_types import ComplexArray, FloatArray, IndexArray, IntegerArray, NumericArray
from homotopy_ml.runtime.context import Context
from homotopy_ml.start_systems.base import StartSystem, to_mixed_radix

# The search for a partition visits at most this many states of the dynamic program, which takes about a second.
_MAX_VISITED_STATES = 1_000_000
_MAX_STATES_PER_EQUATION = 20_000

# Groups of indices of unknowns.
Partition = tuple[tuple[int, ...], ...]
# For each group, its number of unknowns minus the number of factors that were selected from it.
RemainingDimensions = tuple[int, ...]


def _compute_multidegrees(supports: Sequence[IntegerArray], partition: Partition) -> list[list[int]]:
    """Return the degree of each equation in each group of unknowns."""
    membership = np.zeros((len(supports), len(partition)), np.int64)
    for group_index, group in enumerate(partition):
        membership[group, group_index] = 1
    return [(support @ membership).max(axis=0).tolist() for support in supports]


def _change_dimension(dimensions: RemainingDimensions, group: int, increment: int) -> RemainingDimensions:
    return (*dimensions[:group], dimensions[group] + increment, *dimensions[group + 1 :])


def _count_assignments(
    multidegrees: list[list[int]], partition: Partition
) -> list[dict[RemainingDimensions, int]] | None:
    """Count the selections of one factor per equation by dynamic programming, or return None for too many states.

    Entry i maps remaining dimensions to the number of selections for the first i equations that leave them.
    """
    tables = [{tuple(map(len, partition)): 1}]
    for multidegree in multidegrees:
        table: dict[RemainingDimensions, int] = defaultdict(int)
        nonzero_degrees = [(group, degree) for group, degree in enumerate(multidegree) if degree]
        for dimensions, count in tables[-1].items():
            for group, degree in nonzero_degrees:
                if dimensions[group]:
                    table[_change_dimension(dimensions, group, -1)] += count * degree
        if len(table) > _MAX_STATES_PER_EQUATION:
            return None
        tables.append(table)
    return tables


def find_best_partition(supports: Sequence[IntegerArray]) -> tuple[Partition, int]:
    """Return the partition with the smallest multihomogeneous Bézout number found, and that number.

    A local search from three initial partitions moves one unknown or merges two groups at each step.
    """
    n = len(supports)
    visited_states = 0
    bezout_numbers: dict[Partition, float] = {}

    def compute_bezout_number(partition: Partition) -> float:
        """Return the memoized number, or infinity if it is too expensive to compute."""
        nonlocal visited_states
        if partition not in bezout_numbers and visited_states < _MAX_VISITED_STATES:
            tables = _count_assignments(_compute_multidegrees(supports, partition), partition)
            state_count = sum(map(len, tables)) if tables else _MAX_STATES_PER_EQUATION
            visited_states += 20 * n + len(partition) * state_count
            bezout_numbers[partition] = sum(tables[-1].values()) if tables else np.inf
        return bezout_numbers.get(partition, np.inf)

    single_group = (tuple(range(n)),)
    singletons = tuple((index,) for index in range(n))
    initial_partitions = [single_group, _partition_by_shared_terms(supports), singletons]
    for partition in sorted(initial_partitions, key=compute_bezout_number):
        while visited_states < _MAX_VISITED_STATES:
            neighbour = min(_list_neighbours(partition), key=compute_bezout_number, default=partition)
            if compute_bezout_number(neighbour) >= compute_bezout_number(partition):
                break
            partition = neighbour
    best_partition = min(bezout_numbers, key=lambda partition: (bezout_numbers[partition], len(partition)))
    return best_partition, int(bezout_numbers[best_partition])


def _partition_by_shared_terms(supports: Sequence[IntegerArray]) -> Partition:
    """Group the unknowns greedily so that no two of a group occur in the same term."""
    occurrences = (np.vstack(supports) > 0).astype(float)
    groups: list[list[int]] = []
    for unknown, shared_term_counts in enumerate(occurrences.T @ occurrences):
        for group in groups:
            if not shared_term_counts[group].any():
                group.append(unknown)
                break
        else:
            groups.append([unknown])
    return tuple(map(tuple, groups))


def _list_neighbours(partition: Partition) -> list[Partition]:
    """Return the partitions that result from moving one unknown, possibly to a new group, or merging two groups."""
    groups = [set(group) for group in partition]
    destinations = [*groups, set()]
    moves = []
    for group in partition:
        for unknown in group:
            moves += [({unknown}, destination) for destination in destinations if unknown not in destination]
    moves += combinations(groups, 2)
    neighbours = []
    for moved_unknowns, destination in moves:
        new_groups = [
            group | moved_unknowns if group is destination else group - moved_unknowns for group in destinations
        ]
        neighbours.append(tuple(sorted(tuple(sorted(group)) for group in new_groups if group)))
    return neighbours


class MultihomogeneousStartSystem(StartSystem):
    """Products of random linear forms with the multidegrees of `supports`. Equation i is scaled by `magnitudes[i]`."""

    name = "multihomogeneous"

    def __init__(
        self, unknowns: Sequence[Expr], supports: Sequence[IntegerArray], magnitudes: FloatArray, context: Context
    ) -> None:
        self.unknowns = unknowns
        self.partition, self.path_count = find_best_partition(supports)
        self._magnitudes = magnitudes
        self._context = context
        self._multidegrees = _compute_multidegrees(supports, self.partition)

    @cached_property
    def _linear_factors(self) -> list[ComplexArray]:
        """For each equation, its factors a x + b as rows (a, b), ordered by group."""
        context = self._context
        n = len(self.unknowns)
        # For each group, a unit vector with equal entries for its unknowns and for the constant term.
        group_patterns = np.zeros((len(self.partition), n + 1))
        for pattern, group in zip(group_patterns, self.partition):
            pattern[[*group, n]] = 1 / (len(group) + 1) ** 0.5
        factors_by_equation: list[ComplexArray] = [
            np.repeat(group_patterns, multidegree, axis=0) * context.sample_unit_circle(sum(multidegree), n + 1)
            for multidegree in self._multidegrees
        ]
        for factors in factors_by_equation:
            # Factors in a single unknown get roughly evenly spaced roots, since random roots would cluster.
            turns = (np.arange(len(factors)) + 0.5 * context.generator.random(len(factors))) / len(factors)
            factors[:, n] = factors[:, :n].sum(axis=1) * np.exp(2j * np.pi * turns) * context.sample_unit_circle(1)
        return factors_by_equation

    def build_equations(self) -> list[Expr]:
        graph = self.unknowns[0].graph
        terms = np.array([*self.unknowns, graph.one])
        equations = []
        for factors, magnitude in zip(self._linear_factors, self._magnitudes):
            linear_forms = (
                graph.make_linear_combination(factor[factor != 0], terms[factor != 0]) for factor in factors
            )
            equations.append(prod(linear_forms, start=graph.make_complex(magnitude)))
        return equations

    def compute_roots(self, indices: IndexArray) -> ComplexArray:
        """Decode each index into one factor per equation, from the last equation, and solve that linear system."""
        tables = _count_assignments(self._multidegrees, self.partition)
        assert tables
        n = len(self.unknowns)
        augmented_matrices = np.empty((len(indices), n, n + 1), complex)
        # The rank of each root among the selections that lead to its current state.
        ranks = indices.copy()
        rows_by_state = {(0,) * len(self.partition): np.arange(len(indices))}
        for equation in reversed(range(n)):
            multidegree = self._multidegrees[equation]
            rows_by_previous_state = defaultdict(list)
            for dimensions, rows in rows_by_state.items():
                for group, degree in enumerate(multidegree):
                    previous_dimensions = _change_dimension(dimensions, group, 1)
                    previous_count = tables[equation].get(previous_dimensions, 0)
                    selection_count = previous_count * degree
                    if not len(rows) or not selection_count:
                        continue
                    uses_group = ranks[rows] < selection_count
                    selected = rows[uses_group]
                    rows = rows[~uses_group]
                    digits = to_mixed_radix(ranks[selected], np.array([degree, previous_count]))
                    factor_indices = sum(multidegree[:group]) + digits[:, 0]
                    augmented_matrices[selected, equation] = self._linear_factors[equation][factor_indices]
                    ranks[selected] = digits[:, 1]
                    ranks[rows] -= selection_count
                    rows_by_previous_state[previous_dimensions].append(selected)
            rows_by_state = {state: np.concatenate(batches) for state, batches in rows_by_previous_state.items()}
        solutions: NumericArray = np.linalg.solve(augmented_matrices[..., :n], augmented_matrices[..., n:])
        return -solutions[..., 0]
