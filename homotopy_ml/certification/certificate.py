"""The enclosures that a certificate claims, and their verification with Arb alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from flint import arb, fmpq

from homotopy_ml.algebra.expression import Rational
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.tape import ExactComplex
from homotopy_ml.arithmetic.ball_precision import ArbLevel
from homotopy_ml.certification.certifier import Certifier, Enclosures, find_unseparated_pairs

_MAX_PRINTED_FAILURES = 10


@dataclass(frozen=True)
class ClaimedEnclosure:
    """The claim that a regular critical point is within `radii` of `centre`, provable at a precision of `bits`."""

    centre: Sequence[ExactComplex]
    radii: Sequence[Rational]
    bits: int


@dataclass(frozen=True, repr=False)
class CheckResult:
    """The result of `check_certificate`.

    Attributes
    ----------
    claimed : int
        The number of points in the certificate.
    certified : int
        The number of points that were proved to be distinct regular critical points. It is a lower bound for the ML
        degree.
    faults : dict[int, str]
        The reason for the failure of each other point, by its position in the certificate, starting at 1.
    squared_up : bool
        Whether the model has more equations than its codimension, so that Krawczyk's test ran on combinations of them.
    overlapping_points : frozenset[int]
        The positions of the points whose enclosures pass Krawczyk's test, but overlap that of another point.
    valid : bool
        Whether every point was proved.
    """

    claimed: int
    certified: int
    faults: dict[int, str]
    squared_up: bool = False
    overlapping_points: frozenset[int] = frozenset()

    @property
    def valid(self) -> bool:
        """Whether every point was proved."""
        return not self.faults

    def as_dict(self) -> dict[str, object]:
        """Return the JSON object that `homotopy-ml check --json` prints."""
        return {key: getattr(self, key) for key in ("valid", "claimed", "certified", "faults", "squared_up")}

    def __repr__(self) -> str:
        status = "Valid" if self.valid else "NOT VALID"
        lines = [
            f"{status}: {self.certified} of {self.claimed} points are proved, "
            f"so the ML degree is at least {self.certified}."
        ]
        for point_number, reason in list(self.faults.items())[:_MAX_PRINTED_FAILURES]:
            lines.append(f"  point {point_number}: {reason}")
        if len(self.faults) > _MAX_PRINTED_FAILURES:
            lines.append(f"  and {len(self.faults) - _MAX_PRINTED_FAILURES} more")
        return "\n".join(lines)


def enclose_centre(
    certifier: Certifier, level: ArbLevel, centre: Sequence[ExactComplex]
) -> tuple[Enclosures, list[arb]]:
    """Run Krawczyk's test at `centre`. Call this inside `level.use_precision()`.

    Returns the enclosure, and for each unknown an upper bound for the distance from `centre` to any point of its box.
    """
    centre_boxes = level.from_exact(centre)
    midpoints = np.array([[box.mid() for box in centre_boxes]], object)
    enclosures = certifier.enclose_zeros(level, midpoints, include_outputs=True)
    distances = [(box - centre_box).abs_upper() for box, centre_box in zip(enclosures.boxes[0], centre_boxes)]
    return enclosures, distances


def check_enclosures(
    problem: Problem,
    data: Sequence[ExactComplex],
    claims: Sequence[ClaimedEnclosure],
    progress: Callable[[str], None] | None = None,
) -> CheckResult:
    """Verify each of `claims` for `problem` at `data`, and verify that they enclose distinct points of the model."""
    if not problem.unknowns:
        duplicates = dict.fromkeys(range(2, len(claims) + 1), "the model is a single point")
        return CheckResult(len(claims), len(claims) - len(duplicates), duplicates)
    certifier = Certifier(problem, data)
    get_randomized_certifier = cache(lambda: Certifier(problem.randomize_chart(), data))
    failures = {}
    proved_point_numbers = []
    proved_point_values = []
    for point_number, claim in enumerate(claims, 1):
        if progress:
            progress(f"Checking point {point_number:,} of {len(claims):,}")
        level = ArbLevel(claim.bits)
        with level.use_precision():
            enclosures, distances = enclose_centre(certifier, level, claim.centre)
            if not enclosures.proved[0]:
                enclosures, distances = enclose_centre(get_randomized_certifier(), level, claim.centre)
            if not enclosures.proved[0]:
                failures[point_number] = "Krawczyk's test does not prove a regular critical point of the model here"
            elif not _are_within_radii(distances, claim.radii):
                failures[point_number] = "the critical point is not proved to lie within the stated radii"
            else:
                proved_point_numbers.append(point_number)
                proved_point_values.append(certifier.select_point_values(enclosures.values[0]))
    level = ArbLevel(max((claim.bits for claim in claims), default=53))
    with level.use_precision():
        unseparated_pairs = find_unseparated_pairs(level, proved_point_values)
    for first, second in unseparated_pairs:
        failures[proved_point_numbers[second]] = f"it is not proved different from point {proved_point_numbers[first]}"
    return CheckResult(
        claimed=len(claims),
        certified=len(claims) - len(failures),
        faults=dict(sorted(failures.items())),
        squared_up=bool(problem.residual_equations),
        overlapping_points=frozenset(proved_point_numbers[index] for pair in unseparated_pairs for index in pair),
    )


def _are_within_radii(distances: Sequence[arb], radii: Sequence[Rational]) -> bool:
    return all(
        distance <= arb(fmpq(radius.numerator, radius.denominator)) for distance, radius in zip(distances, radii)
    )
