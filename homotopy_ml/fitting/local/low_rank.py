"""Local search over tables of bounded rank, parametrized as products of two matrices.

This parametrization reaches every such table, so no maximum lies at a limit of its parameters.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from homotopy_ml.algebra.smoothness import find_determinantal_flattening
from homotopy_ml.arithmetic.conversions import use_precision
from homotopy_ml.array_types import (
    FloatArray,
)
from homotopy_ml.fitting.estimate import HighPrecisionEstimate
from homotopy_ml.fitting.general.candidates import Candidate, build_candidate
from homotopy_ml.fitting.general.enclosure import Enclosure, to_balls
from homotopy_ml.fitting.general.kkt import compute_digits
from homotopy_ml.fitting.general.precise_objective import PreciseObjective
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.fitting.general.ranking import find_tied_maxima, get_enclosure, refine_candidates
from homotopy_ml.fitting.local.multistart import LocalSearch
from homotopy_ml.fitting.observations import Observations
from homotopy_ml.likelihood.start_solutions import StartSolutions
from homotopy_ml.models.base import Model
from homotopy_ml.models.discrete import DiscreteModel

# The multiple of the product of the margins that moves a table into the interior of the simplex.
_INTERIOR_SHIFT = 1e-6
# A known candidate within this distance of a maximum supplies its kind and a warm start for the model's parameters.
_MATCH_DISTANCE = 1e-4
# A maximum is a limit unless the model's parameters come within this distance of it.
_ATTAINED_DISTANCE = 1e-9


def build_low_rank_search(model: Model, start_solutions: StartSolutions) -> "LowRankSearch | None":
    """Return the search for a model of all tables of bounded rank, or None for any other model.

    The closure of a one-to-one parametrization without a domain contains all real tables of its rank.
    """
    problem = start_solutions.problem
    shape = model.full_table_shape
    if not (shape and start_solutions.is_one_to_one) or model.domain or problem.multiplier_count:
        return None
    flattening = find_determinantal_flattening(problem.coordinates, shape, len(problem.unknowns) + 1)
    if not flattening:
        return None
    row_count, rank = flattening
    return LowRankSearch(shape, row_count, rank)


class LowRankSearch:
    """Maximizes over the tables of `shape` whose flattening to `row_count` rows is A B', with `rank` columns in A."""

    def __init__(self, shape: tuple[int, ...], row_count: int, rank: int) -> None:
        self._row_count = row_count
        self._rank = rank
        column_count = int(np.prod(shape)) // row_count
        cells = [
            " + ".join(f"a{i}_{k} * b{j}_{k}" for k in range(rank)) for i, j in np.ndindex(row_count, column_count)
        ]
        model = DiscreteModel(np.reshape(cells, shape)).copy_with_redundant_parameters()
        self._program = NonlinearProgram(model, model.build_problem())

    def _factorize_table(self, point: FloatArray) -> FloatArray:
        """Return the entries of A and B for a table near `point` in the interior of the simplex, by a truncated SVD.

        That table has the same row and column spaces as `point` if no margin is zero.
        """
        table = point.reshape(self._row_count, -1)
        interior_table = table + _INTERIOR_SHIFT * np.outer(table.sum(axis=1), table.sum(axis=0))
        left, singular_values, right = np.linalg.svd(interior_table)
        scales = np.sqrt(singular_values[: self._rank])
        return np.concatenate([(left[:, : self._rank] * scales).ravel(), (right[: self._rank].T * scales).ravel()])

    def find_best_maxima(self, model_search: LocalSearch, known_candidates: Sequence[Candidate]) -> list[Candidate]:
        """Return the local maxima that tie for the highest value, in the parameters of `model_search`.

        `model_search` is the local search for the user's model, and `known_candidates` serve as warm starts.
        """
        observed = model_search.observed
        warm_starts = [self._factorize_table(candidate.point) for candidate in known_candidates]
        search = LocalSearch(self._program, observed, model_search.pseudo_data, model_search.context)
        local_maxima, _ = search.find_local_maxima(warm_starts)
        objective = PreciseObjective(self._program, observed)
        best_maxima = find_tied_maxima(refine_candidates(objective, local_maxima))
        return [self._convert_maximum(objective, maximum, model_search, known_candidates) for maximum in best_maxima]

    def _convert_maximum(
        self,
        objective: PreciseObjective,
        maximum: Candidate,
        model_search: LocalSearch,
        known_candidates: Sequence[Candidate],
    ) -> Candidate:
        """Return `maximum` with those parameters of the user's model that come closest to it."""
        model_program = model_search.program
        observed = model_search.observed
        low_rank_enclosure = get_enclosure(maximum)
        matches = [other for other in known_candidates if np.abs(other.point - maximum.point).max() < _MATCH_DISTANCE]
        warm_starts = [match.unknowns for match in matches]
        (unknowns,), (distance,) = model_search.find_nearest_parameters(maximum.point[None], warm_starts)
        with use_precision(low_rank_enclosure.bits):
            # The objective of the user's model omits the constant factor of each probability.
            constants = to_balls(entry.split_coefficient()[0] for entry in model_program.problem.coordinates)
            offset = sum(weight * abs(constant).log() for weight, constant in zip(to_balls(objective.data), constants))
            value = low_rank_enclosure.value - offset
            enclosure = replace(low_rank_enclosure, unknowns=to_balls(unknowns.tolist()), value=value)
        candidate = replace(
            build_candidate(model_program, observed, enclosure, maximum.is_precise),
            unknowns=unknowns,
            is_limit=not distance < _ATTAINED_DISTANCE,
            kind=matches[0].kind if matches else None,
        )
        refine = partial(self._compute_digits, model_program, observed, candidate, low_rank_enclosure)
        return replace(candidate, compute_digits=refine)

    def _compute_digits(
        self,
        model_program: NonlinearProgram,
        observed: Observations,
        candidate: Candidate,
        low_rank_enclosure: Enclosure,
        digits: int,
    ) -> HighPrecisionEstimate | None:
        """Refine `candidate` in the model's parameters, or else in the factors, which gives only the point."""
        if not candidate.is_limit:
            estimate = compute_digits(PreciseObjective(model_program, observed), get_enclosure(candidate), digits)
            if estimate:
                return estimate
        estimate = compute_digits(PreciseObjective(self._program, observed), low_rank_enclosure, digits)
        return None if estimate is None else replace(estimate, parameters={})
