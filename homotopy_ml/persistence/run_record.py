"""Records of ML degree computations, and their export as tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from homotopy_ml.persistence.tables import format_table
from homotopy_ml.version import __version__

if TYPE_CHECKING:
    from homotopy_ml.likelihood.result import DegreeResult

SUMMARY_COLUMNS = ("model", "degree", "completeness", "method", "seed", "seconds")
ALL_COLUMNS = ("id", *SUMMARY_COLUMNS, "certified", "evidence", "reason", "paths", "kind", "version", "recorded")


@dataclass(frozen=True, repr=False)
class Run:
    """The record of one ML degree computation. The attribute names are also JSON keys and SQLite columns.

    Attributes
    ----------
    model : str
        The name of the model.
    degree : int or None
        The ML degree, or a lower bound if `reason` is set. None if the run failed.
    certified : int or None
        The number of certified critical points.
    completeness : str
        "proved", "tested" or "unknown".
    evidence : str or None
        The evidence for `completeness`.
    reason : str or None
        Why the run failed or gave only a lower bound.
    method : str or None
        The method that computed the degree.
    seed : int or None
        The random seed that reproduces the run.
    seconds : float or None
        The duration of the run.
    paths : int or None
        The number of tracked paths.
    kind : str or None
        The kind of the model. None if the model could not be read.
    version : str
        The version of the package that computed the run.
    recorded : str
        The time of the record in UTC, in ISO 8601 format.
    details : dict
        The other JSON keys of the result.
    id : int or None
        The identifier of the run in a result store.
    stored : bool
        Whether the run was read from a result store.
    """

    model: str
    degree: int | None = None
    certified: int | None = None
    completeness: str = "unknown"
    evidence: str | None = None
    reason: str | None = None
    method: str | None = None
    seed: int | None = None
    seconds: float | None = None
    paths: int | None = None
    kind: str | None = None
    version: str = __version__
    recorded: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    details: dict[str, Any] = field(default_factory=dict)
    id: int | None = None
    stored: bool = False

    @classmethod
    def from_result(cls, result: DegreeResult, name: str | None = None) -> Run:
        """Return the record of a result of `ml_degree`. `name` is used if the model has no name."""
        model = result.solutions.model
        details = result.as_dict()
        details["model"] = model.name or name or "unnamed"
        column_values = {key: details.pop(key) for key in ALL_COLUMNS if key in details}
        return cls(**column_values, kind=model.kind, details=details)

    @property
    def verified(self) -> bool:
        """Whether the completeness is "proved" or "tested"."""
        return self.completeness != "unknown"

    def as_dict(self) -> dict[str, Any]:
        """Return the attributes and the keys of `details` as one JSON-serializable dict."""
        return {key: getattr(self, key) for key in (*ALL_COLUMNS, "stored")} | self.details

    def format_line(self, name_width: int = 0) -> str:
        """Return a one-line summary, with the model's name padded to `name_width` characters."""
        name = self.model.ljust(name_width)
        if self.degree is None:
            return f"{name}  {'-':>8}  failed: {self.reason}"
        degree = f">= {self.degree}" if self.reason else str(self.degree)
        status = f"{self.completeness}: {self.reason}" if self.reason else self.completeness
        origin = ", from the store" if self.stored else ""
        return f"{name}  {degree:>8}  {status}, seed {self.seed}, {self.seconds:.2f} s{origin}"

    def __repr__(self) -> str:
        return self.format_line()


class Runs(list[Run]):
    """A list of `Run` records that prints one line per run."""

    def table(self, form: str = "text", columns: Sequence[str] | None = None) -> str:
        """Format the runs as a table.

        Parameters
        ----------
        form : {"text", "csv", "markdown", "latex"}
            The output format.
        columns : sequence of str, optional
            The attributes of `Run` to show. The default is all columns for CSV, and otherwise the model, degree,
            completeness, method, seed and seconds.

        Returns
        -------
        str
            The table, without a final newline.

        Raises
        ------
        InputError
            If the format or a column is unknown.

        Examples
        --------
        >>> print(Runs([Run("conic", 2, completeness="proved")]).table("csv", ["model", "degree"]))
        model,degree
        conic,2
        """
        if not columns:
            columns = ALL_COLUMNS if form == "csv" else SUMMARY_COLUMNS
        return format_table(columns, [_build_table_record(run, form, columns) for run in self], form, ALL_COLUMNS)

    def __repr__(self) -> str:
        name_width = max((len(run.model) for run in self), default=0)
        return "\n".join(run.format_line(name_width) for run in self) or "no runs"


def _build_table_record(run: Run, format_name: str, columns: Sequence[str]) -> dict[str, Any]:
    """Return the cells of `run`. The degree is marked as a bound or as unverified unless another column shows that."""
    record = run.as_dict()
    if run.degree is not None and not run.verified:
        if run.reason and not (format_name == "csv" and "reason" in columns):
            record["degree"] = f"at least {run.degree}"
        elif not run.reason and "completeness" not in columns:
            record["degree"] = f"{run.degree} (unverified)"
    return record
