import random
import shlex
from math import comb, factorial

import pytest

import homotopy_ml as hml
from homotopy_ml.catalogue.names import parse_name
from homotopy_ml.catalogue.relations.graph import list_default_names
from homotopy_ml.persistence.model_file import format_model_file

PUBLISHED_DEGREES = hml.catalogue.published()
# The published value counts parameter values, not covariance matrices. See docs/results.md.
CORRECTED_DEGREES = {"factor-analysis:4,1": 28}


def compute_degree(name):
    result = hml.ml_degree(hml.load_model(name), seed=1, threads=1)
    assert result.completeness != "unknown"
    return result.degree


def select_smallest_degree_per_family():
    """Return (name, degree) pairs. Degree 1 would hide most errors, so it is selected only if there is no other."""
    entries = sorted(PUBLISHED_DEGREES.values(), key=lambda entry: (entry.value == 1, entry.value), reverse=True)
    case_by_family = {}
    for entry in entries:
        if entry.name not in CORRECTED_DEGREES:
            case_by_family[entry.name.partition(":")[0]] = (entry.name, entry.value)
    return list(case_by_family.values())


@pytest.mark.parametrize(
    ("name", "expected_degree"), [*select_smallest_degree_per_family(), *CORRECTED_DEGREES.items()], ids=str
)
def test_published_degrees(name, expected_degree):
    assert compute_degree(name) == expected_degree


@pytest.mark.parametrize("seed", range(3))
def test_generic_families_match_their_degree_formulas_for_any_draw(seed):
    rng = random.Random(seed)
    m = rng.randint(2, 4)
    n = rng.randint(3, 5)
    d = rng.randint(2, 3)
    draw = rng.randrange(10_000)
    assert compute_degree(f"segre:{m},{n},generic,draw={draw}") == comb(m + n - 2, m - 1)
    assert compute_degree(f"segre:2,2,2,generic,draw={draw}") == factorial(3)
    assert compute_degree(f"hyperplanes:{d},{n + 2},draw={draw}") == comb(n + 1, d)
    assert compute_degree(f"linear-covariance:{n},2,draw={draw}") == 2 * n - 3


def test_generic_numbers_are_stable():
    """Stored results identify a model by name, so a name must give the same model in every release."""
    assert hml.load_model("hyperplanes:1,1").definition["factors"] == ["(1/7 - 5*I/3)*x1 - (4/9 + 5*I/7)"]
    assert hml.load_model("hyperplanes:1,1,draw=1").definition["factors"] != ["(1/7 - 5*I/3)*x1 - (4/9 + 5*I/7)"]


def test_names_are_canonical_and_need_no_shell_quoting():
    assert {name.partition(":")[0] for name in list_default_names()} == set(hml.catalogue.FAMILIES)
    assert all(str(parse_name(name)) == name == shlex.quote(name) for name in list_default_names())


def test_equivalent_spellings_give_the_same_model():
    assert hml.load_model(" Hierarchical: 4X4x2, 21, 1-3 ").name == "hierarchical:4x4x2,12,13"
    assert hml.load_model("gaussian_graph:1-10,11-").size == 11
    probabilities = hml.load_model("phylogenetic:jc,4,12").definition["probabilities"]
    assert probabilities == hml.load_model("phylogenetic:jc,4,34").definition["probabilities"]
    assert len(probabilities) == 15  # the set partitions of four leaves


@pytest.mark.parametrize("name", ["brownian-tree:3,dual", "phylogenetic:jc,3", "missing-normal", "segre:2,3,generic"])
def test_model_round_trips_through_toml(name, tmp_path):
    (tmp_path / "model.toml").write_text(format_model_file(hml.load_model(name).definition), "utf-8")
    assert compute_degree(tmp_path / "model.toml") == PUBLISHED_DEGREES[name].value


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rnak:3,3,2", "Did you mean 'rank'"),
        ("qqqq:3", "The command 'catalogue list' gives the names"),
        ("rank:3,3", "form rank:m,n,r"),
        ("rank:3,3,2.5", "not a nonnegative integer"),
        ("rank:3,3..5,2", "sweep"),
        ("chy:100000", "limit"),
        ("segre:3,3,generik", "Did you mean 'generic'"),
        ("rank:3,3,2,dual", "no option dual"),
        ("segre:2,2,scaling=1x2", "4 numbers"),
        ("gaussian-graph:10", "numbered from 1"),
        ("brownian-tree:4,12,23", "nested or disjoint"),
        ("phylogenetic:hky,4", "cfn, jc, k2p, k3p"),
        ("hierarchical:2x2,13", "from 1 to 2"),
    ],
)
def test_invalid_name_raises_descriptive_error(name, message):
    with pytest.raises(hml.InputError, match=message):
        hml.load_model(name)


@pytest.mark.parametrize("family", hml.catalogue.FAMILIES)
def test_random_arguments_give_a_model_or_input_error(family):
    rng = random.Random(family)
    argument_count = hml.catalogue.usage(family).count(",") + 1
    for _ in range(12):
        tokens = rng.choices(["0", "1", "2", "3", "9999", "12", "2x2", "jc", "1to2", "generic"], k=argument_count + 1)
        name = f"{family}:{','.join(tokens[rng.randrange(2) :])}"
        try:
            assert hml.load_model(name).name.startswith(family)
        except hml.InputError as error:
            assert family in str(error)
