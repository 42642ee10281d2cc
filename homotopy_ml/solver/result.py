"""The result of solving a system of equations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from homotopy_ml.array_types import ComplexArray, FloatArray, IntegerArray, Mask
from homotopy_ml.solver.decomposition import Component
from homotopy_ml.solver.isolated import COMPLETE_BY_COUNT
from homotopy_ml.summaries import format_endings, format_summary

# The keys of `SolveResult.endings`.
ENDING_KEYS = ("regular", "singular", "component", "infinity", "pole", "elsewhere", "spare", "failed")
_MAX_ROOTS_IN_REPR = 10
_PRINTED_DIGITS = 10
# A real or imaginary part below this fraction of the modulus is within the rounding error of doubles.
_ROUNDOFF = 2e-16


class Root(NamedTuple):
    """An isolated root.

    Attributes
    ----------
    point : numpy.ndarray of complex, shape (variables,)
        The coordinates.
    multiplicity : int
        The dimension of the local ring at the root.
    real : bool
        Whether all coordinates are real.
    certified : bool
        Whether the Krawczyk test proved a simple root at `point`, distinct from all other roots in the result.
    """

    point: ComplexArray
    multiplicity: int
    real: bool
    certified: bool


@dataclass(frozen=True, repr=False, eq=False)
class SolveResult:
    """The result of `solve`. Its length is the number of distinct isolated roots, and iteration yields each `Root`.

    Attributes
    ----------
    variables : list of str
        The unknowns, in the order of the coordinates.
    points : numpy.ndarray of complex, shape (roots, variables)
        The isolated roots, with the real ones first.
    multiplicities : numpy.ndarray of int, shape (roots,)
        The multiplicity of each root.
    real : numpy.ndarray of bool, shape (roots,)
        Whether each root is real.
    certified : numpy.ndarray of bool, shape (roots,)
        Whether the Krawczyk test proved each root to be simple and distinct from the others.
    positive_dimensional : bool
        Whether the solution set has a component of positive dimension.
    components : sequence of Component
        The components of positive dimension, by descending dimension and degree.
    squared_up : bool
        Whether there were more equations than unknowns, so that `certified` refers to random combinations of them.
    method : str
        The method that found the roots.
    paths : int
        The number of paths of the homotopy.
    failed : int
        The number of failed paths, including those of the search for components.
    endings : dict of str to int
        The number of paths for each of "regular", "singular", "component", "infinity", "pole", "elsewhere" (a root of
        the squared-up system only), "spare" (unresolved, but not needed) and "failed".
    completeness : {"paths", "counted"} or None
        Why no isolated root is missing: every path ends at a distinct regular root, or an exact count agrees. It is
        None if `reason` is set.
    reason : str or None
        Why roots or components may be missing.
    seed : int
        The seed that reproduces the result.
    seconds : float
        The elapsed time, without compilation.
    path_samples : numpy.ndarray of complex, shape (paths, times, variables), or None
        Samples of the paths, if `keep_paths` was set.
    """

    variables: list[str]
    points: ComplexArray
    multiplicities: IntegerArray
    real: Mask
    certified: Mask
    positive_dimensional: bool
    components: Sequence[Component]
    squared_up: bool
    method: str
    paths: int
    failed: int
    endings: dict[str, int]
    completeness: str | None
    reason: str | None
    seed: int
    seconds: float
    path_samples: ComplexArray | None = None

    @cached_property
    def solutions(self) -> list[Root]:
        """The isolated roots, with the real ones first."""
        return list(map(Root, self.points, self.multiplicities.tolist(), self.real.tolist(), self.certified.tolist()))

    @property
    def real_points(self) -> FloatArray:
        """The real roots, of shape (real roots, variables)."""
        return self.points[self.real].real

    @property
    def title(self) -> str:
        """The first line of the summary."""
        text = "1 isolated root" if len(self) == 1 else f"{len(self):,} isolated roots"
        if self.reason:
            text = f"At least {text}"
        if len(self):
            text += f", {self.real.sum():,} real"
        return text

    def __len__(self) -> int:
        return len(self.points)

    def __iter__(self) -> Iterator[Root]:
        return iter(self.solutions)

    def __repr__(self) -> str:
        return self.summary(_MAX_ROOTS_IN_REPR)

    def as_dict(self) -> dict[str, Any]:
        """Return the result as the JSON document of the command line, in which a coordinate is [real, imag]."""
        coordinate_pairs = np.stack([self.points.real, self.points.imag], axis=-1).tolist()
        return {
            "variables": self.variables,
            "solutions": [root._asdict() | {"point": point} for root, point in zip(self.solutions, coordinate_pairs)],
            "components": [
                {"dimension": component.dimension, "degree": component.degree, "reduced": component.reduced}
                for component in self.components
            ],
            "positive_dimensional": self.positive_dimensional,
            "squared_up": self.squared_up,
            "method": self.method,
            "paths": self.paths,
            "failed": self.failed,
            "endings": self.endings,
            "completeness": self.completeness,
            "reason": self.reason,
            "seed": self.seed,
            "seconds": self.seconds,
        }

    def summary(self, max_roots: int | None = None) -> str:
        """Format the result as text.

        Parameters
        ----------
        max_roots : int, optional
            The maximum number of roots to list. By default all are listed.

        Returns
        -------
        str
            The title, the evidence, and one line per root.
        """
        rows = list(self._iterate_summary_rows())
        rows += [("real" if root.real else "complex", self._format_root(root)) for root in self.solutions[:max_roots]]
        text = format_summary(self.title, rows, label_width=11)
        if max_roots is not None and len(self) > max_roots:
            text += f"\n  and {len(self) - max_roots:,} more"
        return text

    def _iterate_summary_rows(self) -> Iterator[tuple[str, str]]:
        yield "unknowns", ", ".join(self.variables)
        if self.reason:
            yield "incomplete", self.reason
        if self.completeness == COMPLETE_BY_COUNT:
            yield "complete", "an exact count modulo a prime agrees"
        if len(self):
            yield "certified", self._describe_certification()
        for component in self.components:
            yield "component", repr(component)
        if self.positive_dimensional and not self.components:
            yield "component", "of positive dimension"
        if self.paths:
            yield "paths", f"{self.paths:,}: {format_endings(self.endings)}"
        yield "run", f"{self.method}, seed {self.seed}, {self.seconds:.2f} s"

    def _describe_certification(self) -> str:
        text = f"{self.certified.sum():,} of {len(self):,}"
        if self.squared_up and self.certified.any():
            text += ", for a squared-up system; the other equations enclose zero"
        multiple_count = int((self.multiplicities > 1).sum())
        if multiple_count:
            text += f"; {multiple_count:,} multiple, which no such test can prove"
        return text

    def _format_root(self, root: Root) -> str:
        # If all imaginary parts are tiny, they are all printed, because they are what makes the root non-real.
        has_large_imag = (np.abs(root.point.imag) > _ROUNDOFF * np.abs(root.point)).any()
        imag_tolerance = _ROUNDOFF if has_large_imag else 0.0
        assignments = [
            f"{name} = {_format_complex(z, imag_tolerance)}" for name, z in zip(self.variables, root.point.tolist())
        ]
        line = ", ".join(assignments)
        if root.multiplicity > 1:
            line += f"  (multiplicity {root.multiplicity})"
        return line


def _format_complex(z: complex, imag_tolerance: float) -> str:
    """Format `z`. The imaginary part is omitted unless it exceeds `imag_tolerance` times the modulus."""
    real = z.real if abs(z.real) > _ROUNDOFF * abs(z) else 0.0
    text = f"{real:.{_PRINTED_DIGITS}g}"
    if abs(z.imag) > imag_tolerance * abs(z):
        sign = "-" if z.imag < 0 else "+"
        text += f" {sign} {abs(z.imag):.{_PRINTED_DIGITS}g}*I"
    return text
