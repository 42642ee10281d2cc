"""Compute the ML degrees of many models in sequence, with the result store as a cache."""

import inspect
import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from homotopy_ml.catalogue.names import parse_name
from homotopy_ml.catalogue.patterns import expand_ranges, has_range
from homotopy_ml.errors import HomotopyError, InputError, format_suggestion
from homotopy_ml.likelihood.degree import ml_degree
from homotopy_ml.likelihood.direct_search import AUTO, METHODS
from homotopy_ml.likelihood.result import DegreeResult
from homotopy_ml.models.base import Model
from homotopy_ml.persistence.model_file import resolve_model
from homotopy_ml.persistence.run_record import Run, Runs
from homotopy_ml.persistence.store import ResultStore
from homotopy_ml.runtime.validation import ProgressCallback, create_context, validate_time_limit
from homotopy_ml.version import __version__

# A model, a catalogue name, or the path of a model file.
ModelSource = str | os.PathLike[str] | Model


def sweep(
    models: ModelSource | Iterable[ModelSource],
    *,
    store: ResultStore | str | os.PathLike[str] | bool | None = None,
    fresh: bool = False,
    dual: bool = False,
    progress: ProgressCallback = None,
    **options: Any,
) -> Runs:
    """Compute the ML degree of each of several models, and reuse stored results.

    Parameters
    ----------
    models : Model, str, os.PathLike, or an iterable of these
        Models, model files or catalogue names. A name may contain ranges, as in "rank:3,3..8,2".
    store : ResultStore, str, os.PathLike or bool, optional
        The store from which results are reused and to which they are added. The default is the user's store, and
        False disables storage.
    fresh : bool
        Recompute the models that already have a stored result.
    dual : bool
        Compute the degree of the dual of each model, which must be Gaussian.
    progress : callable, optional
        Called with a line of text that names the current model and step.
    **options
        The keyword arguments of `ml_degree`. A `time_limit` applies to each model separately.

    Returns
    -------
    Runs
        One run per model. The run of a model that fails has a `reason` and no `degree`.

    Raises
    ------
    InputError
        If an option or a range is invalid.

    Examples
    --------
    >>> [run.degree for run in sweep("chy:5..7", store=False)]
    [2, 6, 24]
    """
    runner = DegreeRunner(_resolve_store(store), fresh, dual, options)
    return Runs(runner.run_model(source, progress) for source in expand_model_sources(models))


def _resolve_store(store: ResultStore | str | os.PathLike[str] | bool | None) -> ResultStore | None:
    if isinstance(store, ResultStore):
        return store
    if isinstance(store, bool):
        return ResultStore() if store else None
    return ResultStore(store)


def expand_model_sources(models: ModelSource | Iterable[ModelSource]) -> list[ModelSource]:
    """Return one source per model, with the ranges in catalogue names expanded."""
    sources = list(models) if isinstance(models, Iterable) and not isinstance(models, str) else [models]
    expanded_sources: list[ModelSource] = []
    for source in sources:
        if not isinstance(source, str):
            expanded_sources.append(source)
            continue
        names = expand_ranges(source)
        if has_range(source):
            parse_name(names[0])  # a syntax error would affect every name in the range, so it is raised here
        expanded_sources += names
    return expanded_sources


@dataclass
class DegreeRunner:
    """Computes and stores ML degrees. A failing store is disabled with a warning, so that no result is lost.

    The fields have the same meaning as the parameters of `sweep`.
    """

    store: ResultStore | None
    fresh: bool = False
    dual: bool = False
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Validate the options in advance, because an invalid option would fail every model."""
        validate_time_limit(self.options.get("time_limit"))
        method = self.options.get("method", AUTO)
        if method not in METHODS:
            raise InputError(f"unknown method {method!r:.40}. {format_suggestion(str(method), METHODS)}")
        inspect.signature(ml_degree).bind(None, **self.options)
        with create_context(self.options.get("seed"), self.options.get("threads"), self.options.get("digits"), None):
            pass

    def compute_degree(self, model: Model, progress: ProgressCallback = None) -> DegreeResult:
        """Call `ml_degree` with the options, without using the store."""
        return ml_degree(model, progress=progress, **self.options)

    def record_result(self, result: DegreeResult, name: str) -> Run:
        """Return the record of `result`, and add it to the store if there is one."""
        if self.store:
            try:
                return self.store.record(result, name)
            except InputError as error:
                self._disable_store(error)
        return Run.from_result(result, name)

    def run_model(self, source: ModelSource, progress: ProgressCallback = None) -> Run:
        """Return a reusable stored run of the model, or compute one. An exception becomes a failed run."""
        name = (source.name or "unnamed") if isinstance(source, Model) else str(source)
        model = None
        try:
            model = resolve_model(source, self.dual)
            if stored_run := self._find_reusable_run(model):
                return replace(stored_run, model=model.name or name)
            named_progress = (lambda text: progress(f"{name}: {text}")) if progress else None
            return self.record_result(self.compute_degree(model, named_progress), name)
        except Exception as error:  # even a MemoryError affects only this model
            message = str(error) if isinstance(error, HomotopyError) else f"{type(error).__name__}: {error}"
            return Run(name, reason=message.removeprefix(f"{name}: "), kind=model.kind if model else None)

    def _find_reusable_run(self, model: Model) -> Run | None:
        """Return the last stored run that fits the options. With `digits` none does, as digits are not stored."""
        if not self.store or self.fresh or self.options.get("digits"):
            return None
        try:
            runs = self.store.find_model_runs(model)
        except InputError as error:
            self._disable_store(error)
            return None
        return next(filter(self._is_reusable, reversed(runs)), None)

    def _is_reusable(self, run: Run) -> bool:
        has_same_seed = self.options.get("seed") in (None, run.seed)
        has_same_method = self.options.get("method") in (None, AUTO, run.method)
        is_sufficient = run.verified or (self.options.get("verify") is False and not run.reason)
        return run.version == __version__ and has_same_seed and has_same_method and is_sufficient

    def _disable_store(self, error: InputError) -> None:
        logging.getLogger("homotopy_ml").warning("Warning: results are not being stored. %s", error)
        self.store = None
