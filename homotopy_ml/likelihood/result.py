"""The result of computing an ML degree."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from homotopy_ml.array_types import ComplexArray
from homotopy_ml.likelihood.critical_set import CriticalSet
from homotopy_ml.summaries import format_endings, format_summary

# The values of `DegreeResult.completeness`.
PROVED = "proved"
TESTED = "tested"
UNKNOWN = "unknown"
# The keys of `DegreeResult.endings`.
ENDING_KEYS = ("regular", "repeat", "infinity", "pole", "singular", "elsewhere", "failure")


@dataclass(frozen=True, repr=False, eq=False)
class DegreeResult:
    """The result of `ml_degree`.

    Attributes
    ----------
    solutions : CriticalSet
        The critical points, with their random data.
    certified : int
        The number of points that are proved to be regular, critical and distinct.
    completeness : {"proved", "tested", "unknown"}
        The strength of the evidence that no point is missing.
    evidence : str
        A description of that evidence.
    fibre : int or None
        The number of parameter values per point of the model, or None if it is infinite.
    method : str
        The method that found the points.
    endings : dict of str to int, or None
        If a start system was used, the number of its paths for each of "regular", "repeat", "infinity", "pole",
        "singular", "elsewhere" (off the model) and "failure".
    reason : str or None
        Why points may be missing. If it is set, `degree` is only a lower bound.
    components : list of dict, or None
        For an implicit model, the "degree", "dimension" and "variety_degree" of each component of top dimension.
    lower_dimensions : list of int, or None
        The dimensions of smaller components, which are not counted.
    lowest_searched : int or None
        The lowest dimension that was searched for components, if the search was not exhaustive.
    paths : int
        The number of paths tracked, without those replayed from a checkpoint.
    seed : int
        The seed that reproduces the result.
    seconds : float
        The elapsed time, without compilation.
    """

    solutions: CriticalSet
    certified: int
    completeness: str
    evidence: str
    fibre: int | None
    method: str
    endings: dict[str, int] | None = None
    reason: str | None = None
    components: list[dict[str, int]] | None = None
    lower_dimensions: list[int] | None = None
    lowest_searched: int | None = None
    paths: int = 0
    seed: int = 0
    seconds: float = 0.0

    @property
    def degree(self) -> int:
        """The number of critical points that were found."""
        return len(self.solutions)

    @property
    def critical_points(self) -> ComplexArray:
        """The critical points along the first axis, each in the shape of the model's table."""
        return self.solutions.points

    @property
    def squared_up(self) -> bool:
        """Whether the model's equations were replaced by fewer random combinations of them."""
        return bool(self.solutions.problem.residual_equations)

    @property
    def volume(self) -> int | None:
        """For a toric model, the normalized volume of its polytope, which bounds the ML degree."""
        return getattr(self.solutions.model, "volume", None)

    @property
    def drop(self) -> int | None:
        """For a toric model, `volume` minus `degree`."""
        return None if self.volume is None else self.volume - self.degree

    def as_dict(self) -> dict[str, Any]:
        """Return the result as the JSON document of the command line."""
        document: dict[str, Any] = {
            "model": self.solutions.model.name,
            "degree": self.degree,
            "certified": self.certified,
            "completeness": self.completeness,
            "evidence": self.evidence,
            "reason": self.reason,
            "fibre": self.fibre,
            "squared_up": self.squared_up,
            "method": self.method,
            "paths": self.paths,
            "endings": self.endings,
            "seed": self.seed,
            "seconds": self.seconds,
        }
        if self.components:
            document["components"] = self.components
            document["lower_dimensions"] = self.lower_dimensions
            document["lowest_searched"] = self.lowest_searched
        if hasattr(self.solutions.model, "volume"):
            document["volume"] = self.volume
            document["drop"] = self.drop
        return document

    def __repr__(self) -> str:
        model = self.solutions.model
        title = "ED degree" if model.kind == "distance" else "ML degree"
        if model.name:
            title += f" of {model.name}"
        value = f"at least {self.degree}" if self.reason else str(self.degree)
        return format_summary(f"{title}: {value}", self._iterate_summary_rows(), label_width=13)

    def _iterate_summary_rows(self) -> Iterator[tuple[str, str]]:
        certification = f"{self.certified} of {self.degree}"
        if self.squared_up and self.certified and self.solutions.problem.membership_conditions is None:
            certification += ", for a squared-up system; the other equations enclose zero"
        yield "certified", certification
        yield "completeness", f"{self.completeness}: {self.reason or self.evidence}"
        if self.fibre is None:
            yield "fibre", f"infinite (redundant parameters: {', '.join(self.solutions.problem.fixed_parameters)})"
        elif self.fibre > 1:
            yield "fibre", f"{self.fibre} parameter values per point, {self.fibre * self.degree} in all"
        if self.volume is not None:
            yield "volume", f"{self.volume}, a drop of {self.drop}"
        if self.components:
            yield "variety", self._describe_variety(self.components)
        if self.endings:
            yield "start paths", self._describe_endings(self.endings)
        yield "run", f"{self.method}, {self.paths:,} paths, seed {self.seed}, {self.seconds:.2f} s"

    def _describe_endings(self, endings: dict[str, int]) -> str:
        text = format_endings(endings, regular="counted", elsewhere="off the model")
        monodromy_point_count = self.degree - endings["regular"]
        if monodromy_point_count > 0:
            text += f"; loops found {monodromy_point_count} more"
        return text

    def _describe_variety(self, components: list[dict[str, int]]) -> str:
        variety_degree = sum(component["variety_degree"] for component in components)
        text = f"dimension {components[0]['dimension']}, degree {variety_degree}"
        if len(components) > 1:
            ml_degrees = " + ".join(str(component["degree"]) for component in components)
            text += f"; {len(components)} components give {ml_degrees}"
        if self.lower_dimensions:
            text += f"; components of lower dimension ({', '.join(map(str, self.lower_dimensions))}) are not counted"
        if self.lowest_searched:
            text += f"; dimensions below {self.lowest_searched} were not searched"
        return text
