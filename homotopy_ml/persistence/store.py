"""The result store: one SQLite file that records every degree run with its model's definition."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import fields, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import platformdirs

from homotopy_ml.errors import InputError
from homotopy_ml.persistence.run_record import Run, Runs
from homotopy_ml.storage import prefix_errors_with_path

if TYPE_CHECKING:
    from homotopy_ml.likelihood.result import DegreeResult
    from homotopy_ml.models.base import Model

SCHEMA_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"hoML")
# A write takes milliseconds, so a longer wait means that another program holds the lock.
_LOCK_TIMEOUT_SECONDS = 30
# Seeds may exceed 64 bits, so they are stored as text.
_SCHEMA = (
    "CREATE TABLE definitions (id INTEGER PRIMARY KEY, fingerprint TEXT NOT NULL, definition TEXT NOT NULL)",
    "CREATE INDEX by_fingerprint ON definitions (fingerprint)",
    """CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT, definition_id INTEGER NOT NULL REFERENCES definitions,
        model TEXT NOT NULL, kind TEXT NOT NULL, degree INTEGER NOT NULL, certified INTEGER NOT NULL,
        completeness TEXT NOT NULL, evidence TEXT NOT NULL, reason TEXT, method TEXT NOT NULL, seed TEXT NOT NULL,
        seconds REAL NOT NULL, paths INTEGER NOT NULL, version TEXT NOT NULL, recorded TEXT NOT NULL,
        details TEXT NOT NULL)""",
    "CREATE INDEX by_definition ON runs (definition_id)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)
_RUN_COLUMNS = [field.name for field in fields(Run) if field.name not in ("id", "stored")]
_RUNS_WITH_DEFINITIONS = "runs JOIN definitions ON definitions.id = definition_id"


class ResultStore:
    """An SQLite database of ML degree runs and the definitions of their models.

    Each method call is one transaction, so threads and processes may share a store, and a killed process leaves it
    consistent. The first call of `record` creates the file.

    Parameters
    ----------
    path : str or os.PathLike, optional
        The database file. The default is $HOMOTOPY_ML_STORE, or else a file in the user's data directory.

    Attributes
    ----------
    path : pathlib.Path
        The database file, with "~" expanded.

    Raises
    ------
    InputError
        If `path` is not a path. The methods raise it if the file is inaccessible or is not a compatible store.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        if not isinstance(path, str | os.PathLike | None):
            raise InputError(f"a store is given by the path of its file, not {path!r:.60}")
        if path is None:
            path = os.environ.get("HOMOTOPY_ML_STORE") or platformdirs.user_data_path("homotopy_ml") / "results.sqlite"
        self.path = Path(os.path.expanduser(path))  # noqa: PTH111, it never raises

    def __repr__(self) -> str:
        return f"ResultStore({str(self.path)!r})"

    @contextmanager
    def _open_transaction(self, write: bool) -> Iterator[sqlite3.Connection]:
        """Yield a connection in a transaction. A missing or empty file is read as an empty in-memory store.

        The default rollback journal is used, because write-ahead logging fails on the network drives of clusters.
        """
        with prefix_errors_with_path(self.path):
            if write:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            use_file = write or (self.path.exists() and self.path.stat().st_size > 0)
            try:
                # An absolute path is never mistaken for SQLite's ":memory:".
                database = self.path.absolute() if use_file else ":memory:"
                connection = sqlite3.connect(database, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None)
                with closing(connection):
                    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    _ensure_schema(connection)
                    yield connection
                    connection.execute("COMMIT" if write else "ROLLBACK")
            except (sqlite3.Error, UnicodeError, json.JSONDecodeError) as error:
                raise InputError(f"the result store cannot be {'written' if write else 'read'}: {error}") from None

    def record(self, result: DegreeResult, name: str | None = None) -> Run:
        """Add a result to the store.

        Parameters
        ----------
        result : DegreeResult
            A result of `ml_degree`.
        name : str, optional
            The name to record if the model has none.

        Returns
        -------
        Run
            The new record, with its `id`.

        Raises
        ------
        InputError
            If `result` has another type, or the store cannot be written.
        """
        from homotopy_ml.likelihood.result import DegreeResult
        from homotopy_ml.models.registry import hash_definition, serialise_definition

        if not isinstance(result, DegreeResult):
            raise InputError(f"expected a result of ml_degree, not {result!r:.60}")
        run = Run.from_result(result, name)
        definition = result.solutions.model.definition
        definition_row = (hash_definition(definition), serialise_definition(definition))
        values = vars(run) | {"seed": str(run.seed), "details": json.dumps(run.details)}
        with self._open_transaction(write=True) as connection:
            definition_id = _find_or_insert_definition(connection, definition_row)
            cursor = connection.execute(
                f"INSERT INTO runs (definition_id, {', '.join(_RUN_COLUMNS)}) VALUES (?{', ?' * len(_RUN_COLUMNS)})",
                [definition_id, *(values[column] for column in _RUN_COLUMNS)],
            )
        return replace(run, id=cursor.lastrowid)

    def _select_runs(self, value_by_condition: dict[str, Any]) -> list[tuple[str, Run]]:
        """Return the matching runs, each with its model's fingerprint. Conditions with value None are ignored."""
        conditions = {condition: value for condition, value in value_by_condition.items() if value is not None}
        query = (
            f"SELECT fingerprint, runs.id, {', '.join(_RUN_COLUMNS)} FROM {_RUNS_WITH_DEFINITIONS} "
            f"WHERE {' AND '.join(['1', *conditions])} ORDER BY runs.id"
        )
        records = []
        with self._open_transaction(write=False) as connection:
            for model_fingerprint, run_id, *row in connection.execute(query, list(conditions.values())).fetchall():
                values = dict(zip(_RUN_COLUMNS, row))
                values |= {"seed": int(values["seed"]), "details": json.loads(values["details"])}
                records.append((model_fingerprint, Run(**values, id=run_id, stored=True)))
        return records

    def runs(
        self,
        *patterns: str,
        kind: str | None = None,
        completeness: str | None = None,
        method: str | None = None,
        since: date | None = None,
        min_degree: int | None = None,
        max_degree: int | None = None,
        best: bool = False,
    ) -> Runs:
        """Return the stored runs that pass every filter.

        Parameters
        ----------
        *patterns : str
            Model names, families, sweeps, or text with the wildcards * and ?. A run must match one, if any is given.
        kind, completeness, method : str, optional
            The required value of that attribute of `Run`.
        since : datetime.date or datetime.datetime, optional
            The earliest time of recording, in UTC unless it has a time zone.
        min_degree, max_degree : int, optional
            Inclusive bounds on the degree.
        best : bool
            Return one run per model: the last verified one, or else the one with the largest lower bound.

        Returns
        -------
        Runs
            The runs, oldest first.

        Raises
        ------
        InputError
            If `since` is not a date, or the store cannot be read.
        """
        from homotopy_ml.catalogue.patterns import build_name_matcher

        records = self._select_runs(
            {
                "kind = ?": kind,
                "completeness = ?": completeness,
                "method = ?": method,
                "recorded >= ?": since and _format_utc(since),
            }
        )
        matches_pattern = build_name_matcher(patterns)
        records = [(model_fingerprint, run) for model_fingerprint, run in records if matches_pattern(run.model)]
        runs = _select_best_runs(records) if best else [run for _, run in records]
        lower_bound = min_degree or 0
        upper_bound = float("inf") if max_degree is None else max_degree
        return Runs(run for run in runs if lower_bound <= (run.degree or 0) <= upper_bound)

    def find_model_runs(self, model: Model) -> Runs:
        """Return the runs of a model under any name.

        Parameters
        ----------
        model : Model
            It is compared by the keys of its definition on which the degree depends.

        Returns
        -------
        Runs
            The runs, oldest first.
        """
        from homotopy_ml.models.registry import hash_definition

        return Runs(run for _, run in self._select_runs({"fingerprint = ?": hash_definition(model.definition)}))

    def get_definition(self, run_id: int) -> dict[str, Any]:
        """Return the definition of the model of a run.

        Parameters
        ----------
        run_id : int
            The `id` of the run.

        Returns
        -------
        dict
            The keys of the model file.

        Raises
        ------
        InputError
            If there is no such run.
        """
        query = f"SELECT definition FROM {_RUNS_WITH_DEFINITIONS} WHERE runs.id = ?"
        with self._open_transaction(write=False) as connection:
            row = connection.execute(query, [str(run_id)]).fetchone()
            if not row:
                raise InputError(f"there is no run {run_id}")
            return json.loads(row[0])

    def model(self, run_id: int) -> Model:
        """Build the model of a run from its stored definition.

        Parameters
        ----------
        run_id : int
            The `id` of the run.

        Returns
        -------
        Model

        Raises
        ------
        InputError
            If there is no such run.
        """
        from homotopy_ml.persistence.model_file import build_model_from_definition

        return build_model_from_definition(self.get_definition(run_id))


def _ensure_schema(connection: sqlite3.Connection) -> None:
    """Create the tables in an empty database. Raise InputError for another program's database or a newer schema."""
    application_id = connection.execute("PRAGMA application_id").fetchone()[0]
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if not application_id and not version and not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        for statement in _SCHEMA:
            connection.execute(statement)
    elif application_id != _APPLICATION_ID:
        raise InputError("the file is another program's database, not a result store")
    elif version > SCHEMA_VERSION:
        raise InputError(
            f"the store has version {version}, and this release supports up to {SCHEMA_VERSION}. Upgrade homotopy-ml."
        )


def _find_or_insert_definition(connection: sqlite3.Connection, definition_row: tuple[str, str]) -> int | None:
    """Return the id of the definition with this fingerprint and JSON text, and insert it if it is new."""
    query = "SELECT id FROM definitions WHERE fingerprint = ? AND definition = ?"
    existing_row = connection.execute(query, definition_row).fetchone()
    if existing_row:
        return existing_row[0]
    return connection.execute("INSERT INTO definitions VALUES (NULL, ?, ?)", definition_row).lastrowid


def _format_utc(timestamp: date) -> str:
    """Return `timestamp` in UTC as ISO 8601 text to the second, for comparison with the column `recorded`."""
    if not isinstance(timestamp, date):
        raise InputError(f"since must be a date or a datetime, not {timestamp!r:.40}")
    if isinstance(timestamp, datetime) and timestamp.tzinfo:
        timestamp = timestamp.astimezone(UTC)
    return timestamp.isoformat()[: len("YYYY-MM-DDTHH:MM:SS")]


def _select_best_runs(records: list[tuple[str, Run]]) -> list[Run]:
    """Return the highest-ranked run for each pair of a fingerprint and a model name."""
    runs_by_model: dict[tuple[str, str], list[Run]] = {}
    for model_fingerprint, run in records:
        runs_by_model.setdefault((model_fingerprint, run.model), []).append(run)
    return [max(runs, key=_rank_run) for runs in runs_by_model.values()]


def _rank_run(run: Run) -> tuple:
    """Return a sort key that prefers verified runs, then more certified points if unverified, then later runs."""
    certified_bound = 0 if run.verified else run.certified
    return run.verified, certified_bound, run.id
