"""Seeded mutations of valid input. Each reader must succeed or raise an InputError."""

import copy
import json
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

import homotopy_ml as hml
from homotopy_ml.algebra.expression import Graph
from homotopy_ml.algebra.parser import parse_expression
from homotopy_ml.algebra.printing import as_text
from homotopy_ml.catalogue.families.builders import compute_minors
from homotopy_ml.catalogue.patterns import build_name_matcher, expand_ranges
from homotopy_ml.data import read_counts, read_sample
from homotopy_ml.persistence.model_file import build_model_from_definition, format_model_file
from homotopy_ml.system_formats.dispatch import SYSTEM_PARSERS, parse_system

REPOSITORY_ROOT = Path(__file__).parents[2]
REPLACEMENT_TOKENS = [
    *"()[]{}\"'\\,;:=.^*/+-#%_|\n\r\t \0²⁻θ٣½Ⅷ\ufeff\u2028",
    *("0", "1", "-1", "2", "1/0", "1e400", "1e-400", "9" * 30, "9" * 5000, "nan", "inf", "true", "I", "x", "..", "[]"),
    *("log(", "^-1", "^0", "Total", "count", "END", "generic", "dual", "implicit", "1979-05-27"),
]
REPLACEMENT_VALUES = [
    *(0, 1, -1, 2, 1.0, 0.5, 10**30, 1e300, float("nan"), float("inf"), True, None, "", "0", "x", "I", "1/0", "1e4000"),
    *([], [[]], [0], [[0]], [1, 2], ["x"], [["x"]], [[[1]]], [None], [{}], {}, {"a": 1}, {"a": []}, "log(0)", "\ud800"),
]
CATALOGUE_NAMES = [
    "rank:3,3,2",
    "binomial:3,implicit",
    "hierarchical:2x2x2,12,13,23",
    "segre:2,2,scaling=1x2x1x3",
    "chy:5..6",
    "cegm:3,6",
    "brownian-tree:4,12,34",
    "coloured-graph:1=2,3=4,12,34,14=23",
    "mixed-graph:1to3,2to4,3bi4",
    "toeplitz:3,dual",
    "scroll:1,2",
    "phylogenetic:cfn,4,12",
    "ed-intersection:2,2,cone,draw=1",
    "one-way-layout:2,3,reml",
    "ed-circle:weights=2x3",
]
INDEPENDENCE_MODEL = hml.ToricModel(facets=[[1], [2]], levels=[2, 2])
LABELLED_MODEL = hml.ToricModel(facets=[[1, 2]], levels=[2, 3], labels=["town", "mode"])
GAUSSIAN_MODEL = hml.GaussianModel(concentration=[["a", "b"], ["b", "c"]])


def mutate_text(text, rng):
    """Insert, delete or replace tokens at up to three random positions."""
    tokens = re.findall(r"\d+|[^\W\d]+|.", text, re.DOTALL)
    for _ in range(rng.choice([1, 1, 2, 3])):
        start = rng.randrange(len(tokens) + 1)
        copy_start = rng.randrange(len(tokens) + 1)
        replacements = [[], [rng.choice(REPLACEMENT_TOKENS)], [rng.choice(REPLACEMENT_TOKENS)]]
        replacements.append(tokens[copy_start : copy_start + rng.randint(1, 6)])
        replacement = rng.choice(replacements)
        tokens[start : start + rng.choice([0, 1, 1, 1, 4])] = replacement
    return "".join(tokens)


def mutate_value(value, rng, depth=0):
    """Delete or replace one random element of a nested JSON value."""
    if isinstance(value, dict | list) and value and (not depth or rng.random() < 0.7):
        value = copy.copy(value)
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if rng.random() < 0.1:
            del value[key]
        else:
            value[key] = mutate_value(value[key], rng, depth + 1)
        return value
    if isinstance(value, str) and rng.random() < 0.5:
        return mutate_text(value, rng)
    return rng.choice(REPLACEMENT_VALUES)


def write_file(text, path):
    path.write_bytes(text.encode("utf-8", "surrogatepass"))
    return path


def read_example(name):
    return (REPOSITORY_ROOT / "examples" / name).read_text("utf-8")


def list_model_files(_):
    documented_files = re.findall(
        r"```toml\n(.*?)```", (REPOSITORY_ROOT / "docs/models.md").read_text("utf-8"), re.DOTALL
    )
    return [*documented_files, read_example("coin-mixture.toml"), read_example("independence.toml")]


def list_definitions(directory):
    return [
        hml.load_model(write_file(text, directory / "model.toml")).definition for text in list_model_files(directory)
    ]


def list_systems(_):
    equations = ["x^2 + y^2/3 = 5", "x*y - 1/(x - 2)"]
    return [
        *(hml.write_system(equations, format=format_name) for format_name in SYSTEM_PARSERS),
        read_example("conics.txt"),
    ]


def list_certificates(directory):
    documents = []
    for name in ("binomial:2", "twisted-cubic:implicit"):
        hml.write_certificate(hml.ml_degree(hml.load_model(name), seed=1), directory / "proof.json")
        documents.append(json.loads((directory / "proof.json").read_text("utf-8")))
    return documents


def set_up_model(model):
    """Run the steps that every command performs before path tracking."""
    repr(model)
    format_model_file(model.definition)
    if not model.build_variety():
        model.build_problem()


def load_catalogue_name(pattern, _):
    build_name_matcher([pattern])("chy:5")
    repr(hml.load_model(expand_ranges(pattern)[0]))


def read_counts_text(text, directory):
    for model in (INDEPENDENCE_MODEL, LABELLED_MODEL):
        with suppress(hml.InputError):
            counts = read_counts(write_file(text, directory / "data.csv") if "\n" in text else text, model)
            assert len(counts.to_rationals()) == counts.values.size
            assert len(counts.axes) == counts.values.ndim


def read_sample_text(text, directory):
    read_sample(write_file(text, directory / "data.csv"), GAUSSIAN_MODEL, covariance=len(text) < 40)


# Each case has a function that lists valid inputs, their reader, and a number of mutations that runs in under a second.
FUZZ_CASES = {
    "expression": (
        lambda _: ["2t(1-t)^2/3 + x[1,2]**-1", "θ² · 0.5e-3 − I a b", "-u log((a+b)/c)"],
        lambda text, _: as_text([parse_expression(text, Graph(), allow_logarithms=True)]),
        2000,
    ),
    "model file": (
        list_model_files,
        lambda text, directory: set_up_model(hml.load_model(write_file(text, directory / "model.toml"))),
        150,
    ),
    "model keys": (list_definitions, lambda definition, _: set_up_model(build_model_from_definition(definition)), 400),
    "name": (lambda _: CATALOGUE_NAMES, load_catalogue_name, 150),
    "system": (list_systems, lambda text, _: repr(parse_system(text)), 1000),
    "counts": (
        lambda _: [
            read_example("data/trial.csv"),
            read_example("data/commuters.csv"),
            "45 15; 30 30",
            "a=4,b=2,c=8,d=1/2",
        ],
        read_counts_text,
        150,
    ),
    "sample": (
        lambda _: [read_example("data/leaves.csv"), ",a,b\na,2,0.5\nb,0.5,1\n", "2\n1 3\n"],
        read_sample_text,
        150,
    ),
    "certificate": (
        list_certificates,
        lambda document, directory: hml.check_certificate(write_file(json.dumps(document), directory / "proof.json")),
        150,
    ),
}


def generate_mutations(valid_inputs, seed, mutation_count):
    rng = random.Random(seed)
    for original in rng.choices(valid_inputs, k=mutation_count):
        mutate = mutate_text if isinstance(original, str) else mutate_value
        yield mutate(original, rng)


@pytest.mark.parametrize("case", FUZZ_CASES)
def test_mutated_input_is_read_or_rejected(case, tmp_path):
    list_valid_inputs, read_input, mutation_count = FUZZ_CASES[case]
    for mutated_input in generate_mutations(list_valid_inputs(tmp_path), case, mutation_count):
        try:
            read_input(mutated_input, tmp_path)
        except hml.InputError:
            pass
        except Exception as error:
            raise AssertionError(f"{mutated_input!r:.1000}") from error


def test_oversized_catalogue_arguments_are_rejected():
    for usage in map(hml.catalogue.usage, hml.catalogue.FAMILIES):
        if ":" in usage:
            with pytest.raises(hml.InputError):
                hml.load_model(re.sub("(?<=[:,])[^,]+", "100000", usage))


def test_repeated_bertini_config_keywords_are_rejected():
    with pytest.raises(hml.InputError):
        parse_system("CONFIG " * 100_000, "bertini")


def test_minors_with_too_many_terms_are_rejected(monkeypatch):
    monkeypatch.setattr("homotopy_ml.catalogue.families.builders.MAX_TERMS", 30)
    with pytest.raises(hml.InputError, match="terms"):
        compute_minors([[f"x{i}{j}" for j in range(6)] for i in range(6)], 6)
