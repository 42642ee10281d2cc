"""Formatting of a set of critical points, as a JSON record and as text."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from homotopy_ml.likelihood.critical_points import DataCriticalSet

_PRINTED_DIGITS = 8


def build_points_record(critical_set: DataCriticalSet, digits: int | None) -> dict[str, Any]:
    """Return the JSON record of `critical_set`, with each complex number as a pair [real, imaginary].

    If `digits` is given, each point also has the key `exact`, whose pairs are decimal strings with that many digits.
    """
    rows = []
    for index in range(len(critical_set)):
        flags = {"real": critical_set.real[index], "positive": critical_set.positive[index]}
        rows.append(flags | _serialise_point(critical_set, index, _to_float_pair))
    if digits is not None:
        refined_set = critical_set.refine(digits)
        for index, row in enumerate(rows):
            row["exact"] = _serialise_point(refined_set, index, partial(_to_decimal_pair, digits=digits))
    return {
        "degree": critical_set.degree,
        "certified": len(critical_set),
        "reason": critical_set.reason,
        "seed": critical_set.seed,
        "critical_points": rows,
        "outside": np.stack([critical_set.outside.real, critical_set.outside.imag], axis=-1).tolist(),
    }


def _to_float_pair(z: complex) -> list[float]:
    return [z.real, z.imag]


def _to_decimal_pair(z: Any, digits: int) -> list[str]:
    import mpmath

    return [mpmath.nstr(part, digits) for part in _zero_negligible_parts(z, digits)]


def _zero_negligible_parts(z: Any, digits: int) -> list[Any]:
    """Return the real and imaginary parts of `z`. A part below 10^-digits |z| is rounding error, and becomes zero."""
    return [part if abs(part) * 10**digits > abs(z) else 0 * part for part in (z.real, z.imag)]


def _serialise_point(point_set: Any, index: int, to_pair: Callable[[Any], list]) -> dict[str, Any]:
    """Return the coordinates and the parameters of one point of a critical set or of its refinement."""
    coordinates = np.frompyfunc(to_pair, 1, 1)(point_set.points[index].astype(object)).tolist()
    parameters = {name: to_pair(values.item(index)) for name, values in point_set.parameters.items()}
    return {"point": coordinates, "parameters": parameters}


def format_points_record(record: dict[str, Any]) -> str:
    """Return one line for each point in a `record` from `build_points_record`."""
    lines = []
    for row in record["critical_points"]:
        parameters = row.get("exact", row)["parameters"]
        assignments = [f"{name} = {_format_complex(*pair)}" for name, pair in parameters.items()]
        lines.append(_format_line(_classify_point(row), assignments))
    for point in record["outside"]:
        coordinates = [_format_complex(*pair) for pair in np.reshape(point, (-1, 2)).tolist()]
        lines.append(_format_line("outside", coordinates))
    return "\n".join(lines)


def _classify_point(row: dict[str, Any]) -> str:
    if row["positive"]:
        return "positive"
    if row["real"] is None:
        return "undecided"
    return "real" if row["real"] else "complex"


def _format_line(category: str, values: list[str]) -> str:
    return f"  {category:<9} {', '.join(values)}"


def _format_complex(real: float | str, imaginary: float | str) -> str:
    """Format a pair of floats with _PRINTED_DIGITS digits, or a pair of decimal strings with all their digits."""
    if isinstance(real, float) and isinstance(imaginary, float):
        parts = _zero_negligible_parts(complex(real, imaginary), _PRINTED_DIGITS + 2)
        real, imaginary = (f"{part:.{_PRINTED_DIGITS}g}" for part in parts)
    is_real = str(imaginary).strip("-0.") == ""
    if is_real:
        return str(real)
    return f"{real} + {imaginary}*I".replace("+ -", "- ")
