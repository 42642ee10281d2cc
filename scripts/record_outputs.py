"""Record seeded results, to show that a refactoring leaves them bit-identical.

    python scripts/record_outputs.py before.json [GROUP ...]
    python scripts/record_outputs.py --compare before.json [GROUP ...]

Arrays are recorded by hash, so a record is valid only on the processor that wrote it. Messages and times are omitted.
"""

import argparse
import hashlib
import json
import sys
import tomllib
from pathlib import Path

import numpy as np

import homotopy_ml as hml

CASES_DIRECTORY = Path(__file__).resolve().parent.parent / "tests" / "cases"
OMITTED_KEYS = {"seconds", "reason", "evidence", "space", "smooth", "verified", "notes"}
OPTIONS = {"seed": 1, "threads": 1}


def load_case_model(name):
    path = CASES_DIRECTORY / name
    return hml.load_model(path if path.is_file() else name)


def hash_array(array):
    return hashlib.sha256(np.ascontiguousarray(array).tobytes()).hexdigest()[:16]


def remove_times_and_messages(value):
    """Drop the times, and every string of more than three words."""
    if isinstance(value, dict):
        return {key: remove_times_and_messages(item) for key, item in value.items() if key not in OMITTED_KEYS}
    if isinstance(value, list):
        return [remove_times_and_messages(item) for item in value]
    if isinstance(value, str) and value.count(" ") > 2:
        return None
    return value


def record_degrees():
    names = [f"models/{path.name}" for path in sorted((CASES_DIRECTORY / "models").glob("*.toml"))]
    names += ["chy:7", "rank:3,4,2", "gaussian-cycle:6", "toeplitz:4", "binomial-mixture:2,5", "correlation:3"]
    jobs = [(name, "auto") for name in names]
    for method in ("total-degree", "multihomogeneous", "polyhedral"):
        jobs += [("chy:6", method), ("models/twisted-cubic.toml", method), ("models/cardioid.toml", method)]
    for name, method in jobs:
        result = hml.ml_degree(load_case_model(name), method=method, **OPTIONS)
        yield f"{name} {method}", {**result.as_dict(), "hash": hash_array(result.critical_points)}


def record_critical_points():
    for name, data in [("rank:3,3,2", [7, 1, 3, 2, 6, 2, 4, 5, 9]), ("rank:3,3,2", [4, 2, 2, 2, 4, 2, 2, 2, 4])]:
        result = hml.critical_points(hml.load_model(name), data, **OPTIONS)
        yield f"{name} {data}", [result.real, result.positive, hash_array(result.points), hash_array(result.outside)]
    for name in ("chy:6", "models/twisted-cubic-ideal.toml"):
        yield f"euler {name}", hml.euler(load_case_model(name), **OPTIONS).as_dict()
    yield "horn", hml.horn(load_case_model("models/independence.toml"), **OPTIONS).as_dict()


def record_roots():
    for case in tomllib.loads((CASES_DIRECTORY / "systems.toml").read_text("utf-8"))["system"]:
        yield case["text"], hml.solve(case["text"], components="components" in case, **OPTIONS).as_dict()


def record_fits():
    for case in tomllib.loads((CASES_DIRECTORY / "fits.toml").read_text("utf-8"))["fit"]:
        is_covariance = "covariance" in case
        source = case["covariance" if is_covariance else "data"]
        data = CASES_DIRECTORY / source if str(source).endswith(".csv") else source
        result = hml.fit(load_case_model(case["model"]), data, covariance=is_covariance, **OPTIONS)
        yield f"{case['model']} {source}", result.as_dict()
    covariance = [[4, 1, 2, 1], [1, 5, 1, 2], [2, 1, 6, 1], [1, 2, 1, 3]]
    for name in ("gaussian-cycle:4", "toeplitz:4"):
        yield name, hml.fit(hml.load_model(name), covariance, covariance=True, samples=30, **OPTIONS).as_dict()


GROUPS = {"degree": record_degrees, "points": record_critical_points, "solve": record_roots, "fit": record_fits}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compare", action="store_true", help="compare with the file and do not write it")
    parser.add_argument("path", type=Path)
    parser.add_argument("groups", nargs="*", default=list(GROUPS))
    arguments = parser.parse_args()

    records = {}
    for group in arguments.groups:
        for name, result in GROUPS[group]():
            records[f"{group}: {name}"] = json.dumps(remove_times_and_messages(result), sort_keys=True)
    if not arguments.compare:
        arguments.path.write_text(json.dumps(records, indent=1), "utf-8")
        return

    expected = json.loads(arguments.path.read_text("utf-8"))
    different = [name for name in records if records[name] != expected[name]]
    for name in different:
        print(f"{name}\n  expected {expected[name][:400]}\n  actual   {records[name][:400]}")
    print(f"{len(different)} of {len(records)} results differ")
    sys.exit(bool(different))


if __name__ == "__main__":
    main()
