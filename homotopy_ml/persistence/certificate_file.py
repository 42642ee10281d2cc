"""Write and check certificate files, in JSON. docs/evidence.md describes the format."""

from __future__ import annotations

import json
import os
import re
import secrets
from collections.abc import Callable
from decimal import Context, Inexact
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from homotopy_ml.algebra.expression import Rational
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.tape import ExactComplex
from homotopy_ml.algebra.variety import Variety
from homotopy_ml.certification.certificate import CheckResult, ClaimedEnclosure, check_enclosures
from homotopy_ml.documents import read_document
from homotopy_ml.errors import InputError
from homotopy_ml.persistence.model_file import build_model_from_definition
from homotopy_ml.storage import prefix_errors_with_path, write_atomically

if TYPE_CHECKING:
    from homotopy_ml.likelihood.critical_set import CriticalSet
    from homotopy_ml.likelihood.result import DegreeResult

FieldType = TypeVar("FieldType")

FORMAT_NAME = "homotopy-ml certificate"
FORMAT_VERSION = 1
MAX_MEGABYTES = 2_000
MIN_BITS = 53
MAX_BITS = 10_000
_MAX_DECIMAL_DIGITS = 1000
# A fraction or a decimal, of bounded length.
_RATIONAL_LITERAL = re.compile(r"-?[0-9]{1,4000}(/[1-9][0-9]{0,3999}|(\.[0-9]{1,4000})?([eE][-+]?[0-9]{1,4})?)")


def write_certificate(
    result: DegreeResult | CriticalSet, path: str | os.PathLike[str], *, progress: Callable[[str], None] | None = None
) -> None:
    """Write the model, the exact data and an enclosure of each critical point to a certificate file.

    Parameters
    ----------
    result : DegreeResult or CriticalSet
        The result of `ml_degree` or `critical_points`.
    path : str or os.PathLike
        The JSON file to write. An existing file is replaced atomically.
    progress : callable, optional
        Called with a line of text that describes the current step.

    Raises
    ------
    InputError
        If `result` has another type, or the file cannot be written.

    See Also
    --------
    check_certificate
    """
    # These are imported here, so that checking a certificate does not import the path tracker.
    from homotopy_ml.likelihood.certificate import build_enclosures
    from homotopy_ml.likelihood.critical_set import CriticalSet

    points = result if isinstance(result, CriticalSet) else getattr(result, "solutions", None)
    if not isinstance(points, CriticalSet):
        raise InputError(f"expected the result of ml_degree or critical_points, not {result!r:.60}")
    document = {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "model": points.model.definition,
        "unknowns": [unknown.value for unknown in points.problem.unknowns],
        "multipliers": points.problem.multiplier_count,
        "fixed": points.problem.fixed_parameters,
        "data": [list(map(_format_rational, value)) for value in points.exact_data],
        "points": [_serialize_enclosure(enclosure) for enclosure in build_enclosures(points, progress)],
    }
    with write_atomically(Path(path)) as temporary_path:
        temporary_path.write_text(json.dumps(document, indent=1, default=str) + "\n", encoding="utf-8")


def _serialize_enclosure(enclosure: ClaimedEnclosure) -> dict[str, Any]:
    return {
        "centre": [list(map(_format_rational, coordinate)) for coordinate in enclosure.centre],
        "radii": list(map(_format_rational, enclosure.radii)),
        "bits": enclosure.bits,
    }


def _format_rational(value: Rational) -> str:
    """Return `value` as a decimal if that is exact, and otherwise as a fraction."""
    try:
        return str(Context(prec=_MAX_DECIMAL_DIGITS, traps=[Inexact]).divide(value.numerator, value.denominator))
    except Inexact:
        return str(value)


def check_certificate(path: str | os.PathLike[str], *, progress: Callable[[str], None] | None = None) -> CheckResult:
    """Verify the lower bound on the ML degree that a certificate states, without path tracking.

    The equations are derived from the model in the certificate.

    Parameters
    ----------
    path : str or os.PathLike
        A file in the format that `write_certificate` writes.
    progress : callable, optional
        Called with a line of text that describes the current step.

    Returns
    -------
    CheckResult
        The number of certified points, and the reason for each failure. A false claim does not raise an exception.

    Raises
    ------
    InputError
        If the file cannot be read, is malformed, or has another format version.
    """
    with prefix_errors_with_path(Path(path)):
        document = _read_certificate(Path(path))
        model = build_model_from_definition(_get_field(document, "model", dict, "the certificate"))
        multiplier_count = _get_field(document, "multipliers", int, "the certificate")
        variety = model.build_variety()
        _validate_multiplier_count(multiplier_count, variety)
        problem = model.build_problem(multiplier_count)
        _validate_unknowns(document, problem)
        data = [_parse_complex(pair, "data") for pair in _require_list(document.get("data"), len(problem.data), "data")]
        enclosures = [
            _parse_enclosure(record, len(problem.unknowns), f"point {point_number}")
            for point_number, record in enumerate(_get_field(document, "points", list, "the certificate"), 1)
        ]
    if variety and enclosures:
        # This is imported here, because it loads Numba's kernels.
        from homotopy_ml.certification.model_claims import ModelClaimError, verify_model_claims

        try:
            problem = verify_model_claims(problem, variety, secrets.randbits(64), progress)
        except ModelClaimError as error:
            error_by_point = dict.fromkeys(range(1, len(enclosures) + 1), str(error))
            return CheckResult(len(enclosures), 0, error_by_point, bool(problem.residual_equations))
    return check_enclosures(problem, data, enclosures, progress)


def _read_certificate(path: Path) -> dict[str, Any]:
    """Parse the file, and check its format name and version."""
    document = read_document(path, json.loads, "JSON", MAX_MEGABYTES)
    if not isinstance(document, dict) or document.get("format") != FORMAT_NAME:
        raise InputError(f'the file is not a certificate: it lacks "format": "{FORMAT_NAME}"')
    version = document.get("version")
    if version != FORMAT_VERSION:
        raise InputError(f"this release reads certificates of version {FORMAT_VERSION}, not {version!r:.20}")
    return document


def _validate_multiplier_count(multiplier_count: int, variety: Variety | None) -> None:
    """Require one Lagrange multiplier per ambient equation, plus a possible codimension of the variety."""
    min_count = 0
    max_count = 0
    if variety:
        max_codimension = min(len(variety.equations), variety.ambient_dimension)
        min_count = len(variety.ambient_equations) + min(1, max_codimension)
        max_count = len(variety.ambient_equations) + max_codimension
    if not min_count <= multiplier_count <= max_count:
        raise InputError(f"the model cannot have {multiplier_count} multipliers")


def _validate_unknowns(document: dict[str, Any], problem: Problem) -> None:
    unknowns = [unknown.value for unknown in problem.unknowns]
    if document.get("unknowns") != unknowns or document.get("fixed") != problem.fixed_parameters:
        raise InputError(
            f"'unknowns' and 'fixed' do not fit the model, which has {unknowns} and {problem.fixed_parameters}"
        )


def _get_field(record: object, key: str, expected_type: type[FieldType], location: str) -> FieldType:
    value = record.get(key) if isinstance(record, dict) else None
    if not isinstance(value, expected_type):
        raise InputError(f"{location} needs '{key}', of type {expected_type.__name__}")
    return value


def _require_list(values: object, length: int, location: str) -> list:
    if not isinstance(values, list) or len(values) != length:
        raise InputError(f"{location} must be a list of {length}")
    return values


def _parse_rational(text: object, location: str) -> Fraction:
    if not isinstance(text, str) or not _RATIONAL_LITERAL.fullmatch(text):
        raise InputError(f"{location}: expected a decimal or a fraction in quotes, not {text!r:.40}")
    return Fraction(text)


def _parse_complex(pair: object, location: str) -> ExactComplex:
    real_part, imaginary_part = _require_list(pair, 2, f"each number in {location}")
    return _parse_rational(real_part, location), _parse_rational(imaginary_part, location)


def _parse_enclosure(record: Any, unknown_count: int, location: str) -> ClaimedEnclosure:
    bits = _get_field(record, "bits", int, location)
    if not MIN_BITS <= bits <= MAX_BITS:
        raise InputError(f"{location}: 'bits' must be from {MIN_BITS} to {MAX_BITS:,}")
    centre = _require_list(record.get("centre"), unknown_count, f"'centre' of {location}")
    radii = _require_list(record.get("radii"), unknown_count, f"'radii' of {location}")
    return ClaimedEnclosure(
        [_parse_complex(pair, location) for pair in centre],
        [_parse_rational(radius, location) for radius in radii],
        bits,
    )
