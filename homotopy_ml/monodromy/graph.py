"""Monodromy on a graph with two nodes, which are data vectors, and any number of edges, which are paths between them.

An edge induces a bijection between the solutions at its two nodes, so each solution is tracked along it only once, in
one direction (Duff et al. 2019; citation unchecked).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import ceil, inf

import numpy as np

from homotopy_ml.array_types import ComplexArray, IndexArray, IntegerArray
from homotopy_ml.monodromy.coefficient_loops import CoefficientHomotopy
from homotopy_ml.monodromy.loops import StagnationCounter
from homotopy_ml.tracking.options import BOUNDED, DEFAULT, FAST, TrackerOptions, build_retry_schedule
from homotopy_ml.tracking.parameter_homotopy import Endpoints, ParameterHomotopy, build_quadratic_paths
from homotopy_ml.tracking.unique_points import UniquePoints

# Takes `count` and `log10_std`. Returns about that many random points, and for each the data that it solves.
StartPairSampler = Callable[[int, float], tuple[ComplexArray, ComplexArray]]

# The tracker options of a path, indexed by its number of failures. The first attempt has large tolerances: a path that
# jumps still ends at a solution, and `_Edge.link_solutions` detects the jump. Paths that need double-doubles are
# deferred until they can fill the lanes, and first get few steps, since another edge usually yields the same point at
# lower cost. For that reason the last attempt waits until the search stagnates.
_BOUNDED_OPTIONS = replace(BOUNDED, use_chord_step=True)
_ATTEMPTS = (
    replace(FAST, predictor_tolerance=2e-2, use_chord_step=True),
    replace(_BOUNDED_OPTIONS, max_steps=120),
    *build_retry_schedule(_BOUNDED_OPTIONS),
)
_STANDARD_ATTEMPT = 2
# The first edges lie in the complex line through the two data vectors, at s = t + c t (1 - t) for these c. They divide
# its Riemann sphere into three sectors of about equal area, so every branch point is enclosed by a loop, and each edge
# is about half as long as one with a random quadratic coefficient.
_COLLINEAR_EDGE_COEFFICIENTS = (0, 4.5j, -4.5j)
# The scale of the random quadratic coefficients of later edges. The midpoint of such an edge is far from the line and
# from other edges.
_RANDOM_EDGE_SCALE = 5.0
MIN_START_PAIRS = 16
# After more edges than this without a new solution, paths may use quad-doubles.
_EDGES_BEFORE_HIGHER_PRECISION = 8
# Fibre pairs are collected until there are this many, from the first endpoints of each batch.
_MAX_FIBRE_PAIRS = 128
_MAX_COMPARED_ENDPOINTS = 4_096
# This bounds the memory of the paths that are tracked together.
_MAX_CONCURRENT_PATHS = 2**17
# The quadratic coefficient of a line segment.
_STRAIGHT_LINE = np.zeros(1)


@dataclass
class _Edge:
    """A quadratic path between the two nodes.

    `correspondence[node][k]` is the index at the other node of the endpoint of solution k, or -1 if that is unknown.
    `failure_counts[node][k]` is the number of times that this path has failed or jumped.
    """

    quadratic_coefficient: ComplexArray
    correspondence: list[IndexArray] = field(default_factory=lambda: [np.zeros(0, np.int32)] * 2)
    failure_counts: list[IntegerArray] = field(default_factory=lambda: [np.zeros(0, np.int8)] * 2)

    def extend_arrays(self, node: int, solution_count: int) -> None:
        """Add entries for the new solutions at `node`."""
        new_count = solution_count - len(self.correspondence[node])
        if new_count:
            self.correspondence[node] = np.concatenate([self.correspondence[node], np.full(new_count, -1, np.int32)])
            self.failure_counts[node] = np.concatenate([self.failure_counts[node], np.zeros(new_count, np.int8)])

    def link_solutions(self, node: int, sources: IndexArray, targets: IndexArray) -> None:
        """Record that the paths from `sources` at `node` end at `targets`.

        If two paths have the same endpoint, one of them jumped, so both are unlinked to be tracked again.
        """
        forward = self.correspondence[node]
        backward = self.correspondence[1 - node]
        previous_sources = backward[targets]
        was_linked = previous_sources >= 0
        backward[targets] = sources
        is_shared_target = was_linked | (backward[targets] != sources)
        path_jumped = np.isin(targets, targets[is_shared_target])
        forward[sources] = targets
        forward[sources[path_jumped]] = -1
        forward[previous_sources[was_linked]] = -1
        backward[targets[path_jumped]] = -1
        self.failure_counts[node][previous_sources[was_linked]] += 1


@dataclass(frozen=True)
class LoopStrategy:
    """A way to find new solutions, which becomes active after `min_edges_no_progress` edges without one."""

    extend_graph: Callable[["MonodromyGraph"], None]
    min_edges_no_progress: float = inf


class MonodromyGraph:
    """A monodromy search for the solutions of `family` at `data`, which is node 0. Node 1 has random data.

    `nodes` holds the solutions found at each node, one per image. `fibre_pairs` holds pairs of different solutions
    with the same image. `label` names the solutions in the progress text.
    """

    def __init__(
        self,
        family: ParameterHomotopy,
        sample_start_pairs: StartPairSampler,
        data: ComplexArray,
        label: str,
        coefficient_homotopy: CoefficientHomotopy | None = None,
    ) -> None:
        self.family = family
        self.context = family.context
        self.sample_start_pairs = sample_start_pairs
        self.label = label
        self.coefficient_homotopy = coefficient_homotopy
        self.data = (data, self.context.sample_complex_normal(len(data)))
        self.nodes = [UniquePoints(len(family.system.unknowns)) for _ in self.data]
        self.edges: list[_Edge] = []
        self.fibre_pairs: list[ComplexArray] = []
        self.iteration_count = 0
        self._edge_stagnation = StagnationCounter()
        self._path_stagnation = StagnationCounter()
        self._allows_higher_precision = False

    @property
    def points(self) -> UniquePoints:
        """The solutions at node 0."""
        return self.nodes[0]

    @property
    def is_balanced(self) -> bool:
        """Whether both nodes have the same number of solutions."""
        return len(self.nodes[0]) == len(self.nodes[1])

    @property
    def total_solution_count(self) -> int:
        return len(self.nodes[0]) + len(self.nodes[1])

    @property
    def edges_without_progress(self) -> int:
        return self._edge_stagnation.work_without_progress

    @property
    def paths_without_progress(self) -> int:
        return self._path_stagnation.work_without_progress

    @property
    def fast_options(self) -> TrackerOptions:
        """The tracker options for a path that may fail or jump."""
        return self.standard_options if self._allows_higher_precision else _ATTEMPTS[0]

    @property
    def standard_options(self) -> TrackerOptions:
        """The tracker options for a path that is not retried."""
        if self._allows_higher_precision:
            return replace(_BOUNDED_OPTIONS, max_precision_level=2, max_steps=DEFAULT.max_steps)
        return _ATTEMPTS[_STANDARD_ATTEMPT]

    def add_solutions(self, node: int, endpoints: Endpoints) -> IndexArray:
        """Add `endpoints` to `node`, record new fibre pairs, and return the index of each endpoint at that node."""
        solutions = self.nodes[node]
        indices = solutions.add_points(endpoints.points, endpoints.keys)
        if len(self.fibre_pairs) < _MAX_FIBRE_PAIRS:
            stored_points = solutions[indices[:_MAX_COMPARED_ENDPOINTS]][..., 0]
            new_points = endpoints.points[:_MAX_COMPARED_ENDPOINTS, :, 0]
            is_different = (np.abs(stored_points - new_points) > 1e-5 * np.abs(stored_points) + 1e-15).any(axis=1)
            pairs = np.stack([stored_points[is_different], new_points[is_different]], axis=1)
            self.fibre_pairs += list(pairs[:_MAX_FIBRE_PAIRS])
        self.context.activity = f"Found {max(map(len, self.nodes)):,} {self.label}"
        return indices

    def add_start_pairs(self, log10_std: float, count: int = MIN_START_PAIRS) -> None:
        """Track random start pairs to node 0. A large `log10_std` finds solutions that few loops reach."""
        points, data = self.sample_start_pairs(count, log10_std)
        parameter_paths = build_quadratic_paths(data, self.data[0], _STRAIGHT_LINE)
        endpoints = self.family.track_paths(
            points[..., None], parameter_paths, np.arange(len(points)), self.data[0][:, None], self.standard_options
        )
        self.add_solutions(0, endpoints)

    def run_iteration(self, strategies: Sequence[LoopStrategy], suspect_incomplete: bool = False) -> None:
        """Run the active `strategies` in order until one finds a solution, then track all solutions along all edges.

        All strategies are active if an earlier iteration left the graph empty. With `suspect_incomplete` they are too,
        except while all edges are collinear: an edge outside that line is cheaper and more likely to find a solution.
        """
        previous_path_count = self.context.executor.path_count
        previous_edge_count = len(self.edges)
        previous_solution_count = self.total_solution_count
        if not self.iteration_count and not previous_solution_count:
            self.add_start_pairs(log10_std=0.0)
            self.add_start_pairs(log10_std=1.0)
        has_no_start_solution = self.iteration_count > 0 and not previous_solution_count
        has_random_edge = len(self.edges) > len(_COLLINEAR_EDGE_COEFFICIENTS)
        use_all_strategies = has_no_start_solution or (suspect_incomplete and has_random_edge)
        for strategy in strategies:
            if use_all_strategies or self.edges_without_progress >= strategy.min_edges_no_progress:
                strategy.extend_graph(self)
                if self.edges and self.total_solution_count > previous_solution_count:
                    break
        if self.edges_without_progress > _EDGES_BEFORE_HIGHER_PRECISION or (
            has_no_start_solution and self.iteration_count > 2
        ):
            self._allows_higher_precision = True
        self.iteration_count += 1
        # After each tracked batch, `any` returns and the search restarts at the highest priority.
        while any(self._track_pending_paths(node, attempt) for attempt, node in self._list_allowed_attempts()):
            pass
        solution_count = self.total_solution_count
        self._edge_stagnation.record_iteration(solution_count, len(self.edges) - previous_edge_count)
        self._path_stagnation.record_iteration(solution_count, self.context.executor.path_count - previous_path_count)

    def add_edges(self) -> None:
        """Add the collinear edges or a random one. With few solutions, add several to fill the lanes."""
        min_edge_count = 1 if self.edges else len(_COLLINEAR_EDGE_COEFFICIENTS)
        for _ in range(max(min_edge_count, min(8, 64 // max(1, len(self.points))))):
            self._add_edge()

    def _add_edge(self) -> None:
        quadratic_coefficient: ComplexArray
        if len(self.edges) < len(_COLLINEAR_EDGE_COEFFICIENTS):
            quadratic_coefficient = _COLLINEAR_EDGE_COEFFICIENTS[len(self.edges)] * (self.data[1] - self.data[0])
        else:
            quadratic_coefficient = _RANDOM_EDGE_SCALE * self.context.sample_complex_normal(len(self.data[0]))
        self.edges.append(_Edge(quadratic_coefficient))

    def _list_allowed_attempts(self) -> list[tuple[int, int]]:
        """Return the pairs of an index into `_ATTEMPTS` and a source node that may run, by priority.

        Retries are slow, and other edges usually make them unnecessary. So while a large search has few edges, it
        retries only toward node 0, and only if that node may be missing a solution that needs more precision. Such a
        solution leaves a failed path on every edge.
        """
        if len(self.points) <= MIN_START_PAIRS or len(self.edges) > len(_COLLINEAR_EDGE_COEFFICIENTS) + 1:
            if self._allows_higher_precision:
                attempt_count = len(_ATTEMPTS)
            elif self.iteration_count > 1:
                attempt_count = len(_ATTEMPTS) - 1
            else:
                attempt_count = _STANDARD_ATTEMPT + 1
            return [(attempt, node) for attempt in range(attempt_count) for node in (1, 0)]
        allowed_attempts = [(0, 1), (0, 0)]
        if all((edge.correspondence[1] < 0).any() for edge in self.edges):
            allowed_attempts.append((1, 1))
            if self.iteration_count > 1:
                allowed_attempts.append((_STANDARD_ATTEMPT, 1))
        return allowed_attempts

    def _track_pending_paths(self, node: int, failure_count: int) -> bool:
        """Track the unlinked paths from `node` that have failed `failure_count` times. Return whether any exist."""
        sources_by_edge: list[IndexArray] = []
        for edge in self.edges:
            edge.extend_arrays(node, len(self.nodes[node]))
            is_pending = (edge.correspondence[node] < 0) & (edge.failure_counts[node] == failure_count)
            sources_by_edge.append(np.flatnonzero(is_pending))
        pending_count = sum(map(len, sources_by_edge))
        if not pending_count:
            return False
        fraction = min(1.0, _MAX_CONCURRENT_PATHS / pending_count)
        sources_by_edge = [sources[: ceil(fraction * len(sources))] for sources in sources_by_edge]
        self._track_edges(node, sources_by_edge, _ATTEMPTS[failure_count])
        return True

    def _track_edges(self, source_node: int, sources_by_edge: list[IndexArray], options: TrackerOptions) -> None:
        """Track the solutions `sources_by_edge[k]` along edge k, and update the correspondences and failure counts."""
        target_node = 1 - source_node
        target_data = self.data[target_node]
        sources = np.concatenate(sources_by_edge)
        edge_indices = np.repeat(np.arange(len(self.edges)), list(map(len, sources_by_edge)))
        quadratic_coefficients = np.array([edge.quadratic_coefficient for edge in self.edges])
        parameter_paths = build_quadratic_paths(self.data[source_node], target_data, quadratic_coefficients)
        endpoints = self.family.track_paths(
            self.nodes[source_node][sources], parameter_paths, edge_indices, target_data[:, None], options
        )
        targets = self.add_solutions(target_node, endpoints)
        successful_sources = sources[endpoints.path_indices]
        offsets = np.searchsorted(edge_indices[endpoints.path_indices], np.arange(len(self.edges) + 1))
        for edge, edge_sources, start, stop in zip(self.edges, sources_by_edge, offsets, offsets[1:]):
            if len(edge_sources):
                edge.extend_arrays(target_node, len(self.nodes[target_node]))
                edge.link_solutions(source_node, successful_sources[start:stop], targets[start:stop])
                is_unlinked = edge.correspondence[source_node][edge_sources] < 0
                edge.failure_counts[source_node][edge_sources[is_unlinked]] += 1
