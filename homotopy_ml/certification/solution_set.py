"""Certification of a set of approximate solutions, with a record of what is proved about each."""

from functools import partial

import numpy as np

from homotopy_ml.arithmetic.ball_precision import ArbLevel, BallLevel
from homotopy_ml.arithmetic.precision import assign_rows
from homotopy_ml.array_types import ExpansionArray, FloatArray, IndexArray, Mask, NumericArray, ObjectArray
from homotopy_ml.certification.certifier import PROJECTION_COUNT, Certifier, find_overlapping_pairs
from homotopy_ml.certification.driver import PrecisionStage
from homotopy_ml.certification.overlaps import are_disjoint
from homotopy_ml.runtime.context import Context
from homotopy_ml.runtime.executor import ArrayTuple

# The values of `realness` and `positivity`.
PROVED_TRUE = 1
PROVED_FALSE = 0
UNDECIDED = -1

_POINTS_PER_BLOCK = 2**16
# The cost of one operation on balls, in operations on doubles.
_BALL_OPERATION_COST = 8


def may_contain_zero(discs: FloatArray) -> Mask:
    """Return whether each disc, given as (real, imag, radius) along the last axis, may contain 0."""
    return ~are_disjoint(discs, np.zeros(3))


def may_be_real(discs: FloatArray) -> Mask:
    """Return whether each disc, given as (real, imag, radius) along the last axis, may meet the real axis."""
    return ~are_disjoint(discs, discs * [1, 0, 0])


def _enclose_batch(
    certifier: Certifier, level: BallLevel | ArbLevel, encloses_outputs: bool, centres: ExpansionArray
) -> ArrayTuple:
    """Return a mask of the `centres` that pass the Krawczyk test, and the enclosed values of these."""
    with level.use_precision():
        enclosures = certifier.enclose_zeros(level, level.from_expansions(centres), encloses_outputs)
    return enclosures.proved, enclosures.values[enclosures.proved]


class SolutionCertifier:
    """Applies the Krawczyk test to approximate solutions, and accumulates the results over several precisions.

    `has_real_data` says that the system is real, and `may_be_zero` that an unknown may vanish at a solution. With
    `reports_progress`, the status line shows the number of proved points.

    Attributes
    ----------
    points
        The approximations, of shape (points, unknowns, terms).
    is_proved
        Whether each point has an enclosure that contains exactly one solution.
    output_discs
        For each point and each output function of `certifier`, an enclosure as (real, imag, radius). It has no rows
        unless `has_real_data` or `may_be_zero` is set.
    realness, positivity
        PROVED_TRUE, PROVED_FALSE or UNDECIDED for each point.
    arb_values
        By index, the row of `Enclosures.values` of each point that was proved in Arb.
    """

    def __init__(
        self,
        certifier: Certifier,
        context: Context,
        points: ExpansionArray,
        has_real_data: bool,
        may_be_zero: bool = False,
        reports_progress: bool = True,
    ) -> None:
        self._certifier = certifier
        self._context = context
        self._reports_progress = reports_progress
        self._encloses_outputs = has_real_data or may_be_zero
        # The error of a coordinate that may be zero is measured against this fraction of the point's norm.
        self._magnitude_floor = 1e-4 if may_be_zero else 0.0
        self.has_real_data = has_real_data
        self.points = points.copy()
        self.is_proved = np.zeros(len(points), bool)
        self.realness = np.full(len(points), UNDECIDED)
        self.positivity = np.full(len(points), UNDECIDED)
        self.output_discs = np.zeros((len(points) if self._encloses_outputs else 0, certifier.output_count, 3))
        self.arb_values: dict[int, ObjectArray] = {}
        # The enclosures of the linear forms that separate points.
        self._projection_discs = np.zeros((len(points), PROJECTION_COUNT, 3))
        # The result of the last overlap sweep, or None if an enclosure has been recorded since.
        self._overlaps: IndexArray | None = np.zeros((0, 2), int)

    def update_points(self, indices: IndexArray, points: ExpansionArray) -> None:
        """Store more accurate approximations of the same solutions, and keep what is proved about them."""
        self.points = assign_rows(self.points, indices, points)

    def replace_points(self, indices: IndexArray, points: ExpansionArray) -> None:
        """Store approximations of possibly different solutions, and mark them as unproved."""
        self.points = assign_rows(self.points, indices, points)
        self.discard_proofs(indices)

    def discard_proofs(self, indices: IndexArray) -> None:
        """Mark the points at `indices` as unproved."""
        self.is_proved[indices] = False
        for index in self.arb_values.keys() & set(indices.tolist()):
            del self.arb_values[index]

    def certify_refined(self, indices: IndexArray, points: ExpansionArray, stage: PrecisionStage) -> None:
        """Store `points` as better approximations of the solutions at `indices`, and test them at `stage`."""
        self.update_points(indices, points)
        self.certify_points(stage.level, indices, stage.accuracy)

    def certify_points(self, level: BallLevel | ArbLevel, indices: IndexArray, accuracy: float) -> None:
        """Test the points at `indices`, which have the relative `accuracy`. A failure keeps any earlier proof."""
        executor = self._context.executor
        cost_per_point = self._certifier.operation_count * _BALL_OPERATION_COST * level.term_count**3
        is_vectorized = level.lane_count > 1
        job = partial(_enclose_batch, self._certifier, level, self._encloses_outputs or not is_vectorized)
        block_size = _POINTS_PER_BLOCK if is_vectorized else 1
        for start in range(0, len(indices), block_size):
            self._report_progress()
            block = indices[start : start + block_size]
            centres, has_real_centre = self._select_centres(block, accuracy)
            for offset, (is_proved, values) in executor.map_batches(
                job, (centres,), cost_per_point, parallel=is_vectorized
            ):
                rows = offset + np.flatnonzero(is_proved)
                with level.use_precision():
                    self._record_enclosures(level, block[rows], has_real_centre[rows], values)

    def certify_arb_centre(self, level: ArbLevel, index: int, centre: ObjectArray) -> None:
        """Test the point at `index` at a `centre` of Arb midpoints, which can be more accurate than any expansion."""
        self._report_progress()
        with level.use_precision():
            enclosures = self._certifier.enclose_zeros(level, centre[None], include_outputs=True)
            if enclosures.proved[0]:
                has_real_centre = self.has_real_data and all(z.imag.is_zero() for z in centre)
                self._record_enclosures(level, np.array([index]), np.array([has_real_centre]), enclosures.values)

    def decide_realness_by_conjugation(self) -> None:
        """Mark a point as real if its conjugate can be no other point. The set of solutions must be complete."""
        coordinate_discs = self.output_discs[:, : self._certifier.coordinate_count]
        for index in np.flatnonzero(self.realness == UNDECIDED):
            may_be_conjugate = ~are_disjoint(coordinate_discs, coordinate_discs[index] * [1, -1, 1]).any(axis=1)
            is_self_conjugate = np.flatnonzero(may_be_conjugate).tolist() == [index]
            self._classify_points(np.array([index]), np.array([is_self_conjugate]))

    def find_overlaps(self) -> IndexArray:
        """Return the index pairs of proved points that are not proved distinct, with shape (pairs, 2)."""
        if self._overlaps is None:
            point_values = {index: self._certifier.select_point_values(row) for index, row in self.arb_values.items()}
            self._overlaps = find_overlapping_pairs(
                np.flatnonzero(self.is_proved), self._projection_discs, point_values
            )
        return self._overlaps[self.is_proved[self._overlaps].all(axis=1)]

    def find_unresolved(self) -> IndexArray:
        """Return the indices of the points that are unproved, or not proved distinct from another."""
        is_unresolved = ~self.is_proved
        is_unresolved[self.find_overlaps()] = True
        return np.flatnonzero(is_unresolved)

    def select_distinct(self) -> Mask:
        """Return a mask of the proved points, without the later one of each overlapping pair."""
        is_distinct = self.is_proved.copy()
        is_distinct[self.find_overlaps().max(axis=1)] = False
        return is_distinct

    def _report_progress(self) -> None:
        if self._reports_progress:
            self._context.activity = f"Certified {np.count_nonzero(self.is_proved):,} of {len(self.is_proved):,} points"
        self._context.executor.poll_cancellation()

    def _select_centres(self, indices: IndexArray, accuracy: float) -> tuple[ExpansionArray, Mask]:
        """Return the centres for the Krawczyk test, and a mask of those that were projected onto the real axis.

        An enclosure with a real centre is invariant under conjugation, so for a real system its one solution is real.
        """
        centres = self.points[indices]
        magnitudes = np.abs(centres[..., 0])
        magnitudes += (self._magnitude_floor + accuracy) * (1 + magnitudes.max(axis=1, keepdims=True))
        is_nearly_real = (np.abs(centres[..., 0].imag) <= 100 * accuracy * magnitudes).all(axis=1)
        has_real_centre = np.asarray(self.has_real_data & is_nearly_real)
        centres[has_real_centre] = centres[has_real_centre].real
        return centres, has_real_centre

    def _record_enclosures(
        self, level: BallLevel | ArbLevel, indices: IndexArray, has_real_centre: Mask, values: NumericArray
    ) -> None:
        discs = level.to_discs(values)
        self.is_proved[indices] = True
        self._overlaps = None
        self._projection_discs[indices] = discs[:, :PROJECTION_COUNT]
        if level.lane_count == 1:
            self.arb_values.update(zip(indices.tolist(), values))
        if self._encloses_outputs:
            self.output_discs[indices] = discs[:, PROJECTION_COUNT:]
            self._classify_points(indices, has_real_centre)

    def _classify_points(self, indices: IndexArray, is_real: Mask) -> None:
        """Set `realness` and `positivity` from the enclosures, given which points are proved real."""
        with np.errstate(invalid="ignore"):
            coordinates = self.output_discs[indices, : self._certifier.coordinate_count]
            is_nonreal = ~is_real & ~may_be_real(coordinates).all(axis=1)
            self.realness[indices[is_nonreal]] = PROVED_FALSE
            self.positivity[indices[is_nonreal]] = PROVED_FALSE
            indices = indices[~is_nonreal]
            is_real = is_real[~is_nonreal]
            conditions = self.output_discs[indices, self._certifier.condition_columns]
            # A model point can be real although its parameters are complex, and the conditions then have no sign.
            has_sign = may_be_real(conditions) & are_disjoint(conditions, conditions * [0, 1, 0])
        signs = np.where(has_sign, np.sign(conditions[..., 0]), 0)
        self.realness[indices] = np.where(is_real, PROVED_TRUE, UNDECIDED)
        self.positivity[indices] = np.where(is_real & (signs > 0).all(axis=1), PROVED_TRUE, UNDECIDED)
        self.positivity[indices[(signs < 0).any(axis=1)]] = PROVED_FALSE
