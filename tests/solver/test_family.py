import numpy as np
import pandas as pd
import pytest

import homotopy_ml as hml

CONICS = ["x^2 + y^2 - r", "x*y - s"]


@pytest.mark.parametrize("method", ["auto", "monodromy"])
def test_members_agree_with_the_formula(method):
    family = hml.SystemFamily(CONICS, ["r", "s"], method=method, seed=1)
    rows = np.random.default_rng(0).normal(size=(10, 2)) * 10.0 ** np.arange(-4, 6)[:, None]
    for (r, s), result in zip(rows, family.solve_many(pd.DataFrame(rows[:, ::-1], columns=["s", "r"]))):
        assert (len(result), result.reason, result.method) == (4, None, "parameter") and result.certified.all()
        assert result.real.sum() == (4 if r > 2 * abs(s) else 0)
        np.testing.assert_allclose(result.points.sum(axis=1) ** 2, r + 2 * s, rtol=1e-11)


def test_special_members():
    family = hml.SystemFamily(["a*x^2 + b*x + c", "y - 1/(x - 1)"], "a, b, c", seed=1)
    double, linear, pole, curve, exact = family.solve_many(
        [[1, 4, 4], [0, 1, -3], [1, 0, -1], [0, 0, 0], ["1", "0", "1/4"]]
    )
    assert (double.multiplicities.tolist(), double.points[0, 0]) == ([2], -2)
    np.testing.assert_allclose(linear.points, [[3, 0.5]])
    np.testing.assert_allclose(pole.points, [[-1, -0.5]])
    np.testing.assert_allclose(exact.points[:, 0], [-0.5j, 0.5j], atol=1e-15)
    assert not len(curve) and [(c.dimension, c.degree) for c in curve.components] == [(1, 2)]


def test_families_whose_general_member_has_multiple_roots_or_none():
    assert hml.SystemFamily("(x - a)^2*(x - 1)", "a", seed=1).solve([1]).multiplicities.tolist() == [3]
    family = hml.SystemFamily("x^2 - 1; x - a", "a", seed=1)
    assert (family.degree, len(family.solve([2])), family.solve([-1]).real_points.tolist()) == (0, 0, [[-1]])


def test_monodromy_finds_the_scattering_equations_roots():
    forms = ["x", "y", "z", "x - 1", "y - 1", "z - 1", "x - y", "y - z", "x - z"]
    equations = []
    for name in "xyz":
        terms = []
        for index, form in enumerate(forms):
            if name in form:
                sign = "-" if form.endswith(f"- {name}") else "+"
                terms.append(f"{sign}s{index}/({form})")
        equations.append(" + ".join(terms))
    family = hml.SystemFamily(equations, [f"s{k}" for k in range(9)], method="monodromy", seed=1)
    result = family.solve(range(1, 10))
    assert (family.degree, result.real.sum(), result.reason) == (6, 6, None)


def test_monodromy_with_nonlinear_parameters_is_counted():
    for start in (None, ([1], [1, 0])):
        family = hml.SystemFamily("x^3 - a^2*x + b^3", "a b", method="monodromy", start=start, seed=1)
        member = family.solve([2, 1])
        assert (family.degree, len(member), member.completeness) == (3, 3, "counted")


@pytest.mark.parametrize(
    ("equations", "root_count"),
    [
        (["x*(x^2 - a)", "y - b*x"], 3),  # the origin is a root of every member
        (["(x - 1)*(x - 2)*(x^2 + a*x + b)", "y^2 - x - b"], 8),
        (["x*(a*x + b*y - 1)", "y*(b*x + y - a)"], 4),
    ],
)
def test_monodromy_finds_every_component_of_a_reducible_family(equations, root_count):
    family = hml.SystemFamily(equations, "a b", method="monodromy", seed=1)
    member = family.solve([3, 5])
    assert (family.degree, family.reason, len(member), member.reason) == (root_count, None, root_count, None)


def test_monodromy_without_a_count_has_a_reason(without_root_count):
    family = hml.SystemFamily(CONICS, ["r", "s"], method="monodromy", seed=1)
    assert family.degree == 4 and "monodromy" in family.reason and repr(family).count("at least") == 1
    assert "monodromy" in family.solve([5, 2], components=False).reason


@pytest.mark.parametrize("method", ["auto", "monodromy"])
def test_member_with_long_values_has_a_component(method):
    family = hml.SystemFamily(["x*(x - 1)", "(a - 2*b)*(1 - x) + x*(y - 1)"], "a b", method=method, seed=1)
    special, general = family.solve_many([["0.246913578024694", "0.123456789012347"], [1, 1]])
    assert special.real_points.tolist() == general.real_points.tolist() == [[1, 1]]
    assert [(c.dimension, c.degree) for c in special.components] == [(1, 1)]
    assert not general.positive_dimensional and general.reason is None


def test_member_has_a_component_in_many_unknowns():
    """At a = 0, x = 0 leaves y free, and the other equations cut out 2^5 lines."""
    equations = ["x*(x - 1)", "a*(1 - x) + x*(y - 1)", *(f"z{k}^2 - {k + 2} - x*y" for k in range(5))]
    member = hml.SystemFamily(equations, "a", seed=1).solve([0])
    assert (len(member), member.reason) == (32, None)
    assert [(c.dimension, c.degree) for c in member.components] == [(1, 1)] * 32


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1], "expected 2 values"),
        ({"r": 1}, "no value is given for s"),
        ([1, "t"], "not a number"),
        ([1, np.nan], "finite"),
    ],
)
def test_invalid_parameter_values_are_rejected(values, message):
    with pytest.raises(hml.InputError, match=message):
        hml.SystemFamily(CONICS, ["r", "s"], seed=1).solve(values)


def test_member_has_a_component_that_contains_no_endpoint():
    member = hml.SystemFamily(["(x - 2)*(y - 1) - a", "(x - 2)*(x - 1)"], parameters=["a"], seed=1).solve([0])
    assert len(member) == 1 and [(c.dimension, c.degree) for c in member.components] == [(1, 1)]


@pytest.mark.parametrize("method", ["auto", "monodromy"])
def test_member_of_an_overdetermined_family_has_an_extra_root(method):
    equations = ["(x - a)*(x - 1)", "(x - a)*(x - b)", "y^2 - x"]
    general, special = hml.SystemFamily(equations, "a b", method=method, seed=1).solve_many([[4, 3], [4, 1]])
    assert general.real_points.tolist() == [[4, -2], [4, 2]]
    assert special.real_points.tolist() == [[1, -1], [1, 1], [4, -2], [4, 2]]
    assert general.reason is special.reason is None


def test_denominator_that_vanishes_where_all_parameters_are_equal():
    family = hml.SystemFamily(["x/(a - b) - 1/x"], "a b", seed=1)
    assert family.solve([5, 1]).real_points.tolist() == [[-2], [2]]
    with pytest.raises(hml.InputError, match="with these values"):
        family.solve([1, 1])


def test_value_outside_the_range_of_doubles():
    member = hml.SystemFamily("a*x^4 - 1", "a", seed=1).solve(["1e600"])
    np.testing.assert_allclose(member.real_points, [[-1e-150], [1e-150]], rtol=1e-14)


def test_member_whose_equation_vanishes():
    member = hml.SystemFamily(["a*x^2 + b*x + c"], parameters=["a", "b", "c"], seed=1).solve([0, 0, 0])
    assert len(member) == 0 and member.positive_dimensional


def test_monodromy_with_a_parameter_in_a_denominator():
    family = hml.SystemFamily(["(x - a)/(x - b)", "y^2 - x"], parameters=["a", "b"], method="monodromy", seed=1)
    np.testing.assert_allclose(family.solve([4, 3]).real_points, [[4, -2], [4, 2]])
    assert not len(family.solve([4, 4]))


def test_monodromy_rejects_start_points_on_a_curve():
    with pytest.raises(hml.InputError, match="no regular root"):
        hml.SystemFamily(["(x - a)*(y - 1)", "(x - b)*(y - 1)"], parameters=["a", "b"], method="monodromy", seed=1)
