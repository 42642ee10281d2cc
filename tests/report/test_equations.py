import numpy as np
import pytest
import sympy

import homotopy_ml as hml


def test_text_is_the_derivative_of_the_log_likelihood():
    t = sympy.Symbol("t")
    u = sympy.IndexedBase("u")
    entries = [1 + t, t**2, 3 - t**3]
    printed = hml.equations(hml.DiscreteModel(entries)).splitlines()[-1].removesuffix(" = 0")
    expected = sum(u[k] * sympy.log(p / sum(entries)) for k, p in enumerate(entries, 1)).diff(t)
    assert sympy.cancel(sympy.sympify(printed, {"u": u}) - expected) == 0


def test_latex_formats_fractions_subscripts_and_greek_letters():
    latex = hml.equations(hml.MasterModel(["θ", "θ - 1"]), "latex")
    assert r"\frac{u_{2}}{{\theta} - 1}" in latex
    assert r"\frac{u_{1}}{{\theta}}" in latex


def test_implicit_model_has_lagrange_multipliers():
    text = hml.equations(hml.DistanceModel(coordinates=["x", "y"], equations=["x^2 + y^2 = 1"]))
    assert text.startswith("# unknowns: x, y, lambda[1]\n")
    assert text.count("= 0") == 3


@pytest.mark.parametrize("output_format", ["text", "phcpack", "bertini", "msolve"])
def test_roots_of_exported_equations_are_the_critical_points(output_format):
    model = hml.load_model("twisted-cubic")
    data = [2, 5, 7, 11]
    roots = hml.solve(hml.equations(model, output_format, data=data) + "\n", seed=1)
    expected = hml.critical_points(model, data, seed=1).parameters
    for name, expected_values in expected.items():
        actual_values = roots.points[:, roots.variables.index(name)]
        np.testing.assert_allclose(np.sort_complex(actual_values.round(9)), np.sort_complex(expected_values.round(9)))
