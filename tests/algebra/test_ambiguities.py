"""Text in other programs' notations is rejected with its location, and valid text that resembles it is accepted."""

import pytest
import sympy

import homotopy_ml as hml
from homotopy_ml.algebra.equation_set import to_equation_set
from homotopy_ml.system_formats.dispatch import parse_system


def parse_unknowns(text, variables=None, parameters=None):
    return to_equation_set(parse_system(text), variables, parameters).variables


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("u(1)^2 + u(2)^2 - 10, u(1)*u(2) - 3", r"line 1, column 1: u\(1\) is ambiguous: write u\[1\]"),
        ("x - 1\nf(x) = x^2 - 2", r"line 2, column 1: f\(x\) is ambiguous"),
        ("x^2 - S(1)/2", r"S\(1\) is ambiguous"),
        ("pi*r^2*h = 500\nh = 2*r", "line 1, column 1: pi may be a constant.*--variables"),
        ("x^2 = 2π", "π may be a constant"),
        ("x^2 - E*y, y - 1", "E may be a constant"),
        ("x^2 - sqrt2", "sqrt2 may be a constant"),
        ("w^2 - (3 + 4im)", "column 13: im may be the imaginary unit"),
        ("z^2 - 1i", "i may be the imaginary unit"),
        ("z^2 - (3+4j)", "j may be the imaginary unit"),
        ("z^2 - 2*ii", "ii may be the imaginary unit"),
        ("x^2 - 1.5d0", "d0 may be part of the number"),
        ("x^2 - 1.5D-3", "D may be part of the number"),
        ("x^2 - .5p53", "p53 may be part of the number"),
        ("x^2 - 1_000", "without underscores"),
        ("x - NaN*y, y - x", "NaN is not a finite number"),
        ("3d+2e-1, d - e", r"2e-1 is ambiguous.* 2\*e-1"),
        ("2e1 + e2, e1 - e2^2", "2e1 is ambiguous"),
        ("x^2 == Sqrt[2]", r"Sqrt\[2\] is a function"),
        ("x^2 = sqrt y, y = 2", "sqrt is a function"),
        ("x^2 - ½y, y - 1", "unexpected character '½'"),
        ("expand((x + 1)^2 - 4)", r"expand\(...\) is not a known function"),
        ("x^2 + y^2 = 5, xy = 2", r"xy is one name.* x\*y"),
        ("x1^2 + x2^2 = 5, x1x2 = 2", r"x1\*x2"),
        ("xy-1, yz-2, xz-3", r"xy is one name.* x\*y"),
        ("x2+y2-5, x-y", r"x2 is one name.* x\^2"),
        ("x, y\nx^2 + y^2 - 5\nx*y - 2", "line 1, column 1: 'x, y' may be a header"),
        ("x y\nx^2 + y^2 - 5\nx*y - 2", "may be a header"),
        ("# from msolve\nx\n0\nx^2 - 2", "line 2, column 1: 'x' may be a header"),
        ("# from PHCpack\n2\nx^2 - 1;\ny - 2;", "line 2, column 1: 2 may be a header"),
        ("syms x y\nx^2 + y^2 == 5\nx*y == 2", "syms may be a keyword"),
        ("restart;\nx^2 - 2;", "restart may be a keyword"),
        ("Two conics\nx^2 + y^2 = 5\nx*y = 2", "may be a keyword or a title"),
        ("ideal J = x^2 - 1, y - 2;", "ideal may be a keyword"),
        ("x^2 - 1 and y - 2", "and may be a keyword"),
        ("f1 = x^2 + y^2 - 5;\nf2 = x*y - 2;", "f1 may be the name of an equation"),
        ("circle = x^2 + y^2 - 5\nline = x - y", "circle may be the name of an equation"),
        ("(1) x^2 + y^2 = 5\n(2) x*y = 2", "1 may number the equation"),
        ("1. x^2 + y^2 = 5\n2. x*y = 2", "1 may number the equation"),
        ("x^2 + y^2 = 5  (1)\nx*y = 2  (2)", "1 may number the equation"),
        ("(a) x^2 + y^2 = 5\n(b) x*y = 2", r"\(a\) may label the equation"),
        ("x^2 + y^2 = 5 (circle)\nx*y = 2 (hyperbola)", r"\(circle\) may label the equation"),
        ("x^2 + y^2 - 5 (1a)\nx*y - 2 (1b)", "may label the equation"),
        ("Eq1 x^2 + y^2 = 5\nEq2 x*y = 2", "Eq1 may be a keyword or a title"),
        ("QQ[x,y]\nx^2 - 1\ny - 2", "may be a keyword or a title"),
        ("ans =\n\nx^2 - 2", "ans may be the name of an equation"),
        ("Out[3]= x^2 - 2", r"Out\[3\] may be the name of an equation"),
        ("x^2 - 3x10^5", "x10 is a name, but may mean a power of ten"),
        ("x^2 - 4 -- x is real", "column 9: '--' may begin a comment"),
        ("x^2 = 4\n-----\ny = 1", "line 2, column 1: '--'"),
        ("x^2 + y^2\n+ x - 6\nx*y - 2", "line 2, column 1: .* may continue the line above"),
        ("[x^2 + y^2\n-5*x, x*y - 2]", "may continue the line above"),
        ("x^2 + y^2\n+ z^2 - 1\nx - y", "line 2, column 1: .* may continue the line above"),
        ("x^2 - 1\ny - 2\nx, y", "line 3, column 1: 'x, y' may be a list of the unknowns"),
        ("z^2 + 4, z - 2im", "im may be the imaginary unit"),
        ("x,y\n0\nx^2-1\ny-2", "line 4, column 1: expected ',' or an operator"),
        ("[x^2+y^2-5 x*y-2]", "column 12: .* may be another equation"),
        ("f[x] == x^2 - 2", r"f\[x\] may be a function call"),
        ("S*I - I, I - R, S + I + R = 3", "I is the imaginary unit"),
        ("pi + x = 1, pi = 2x", "column 1: pi may be a constant.*--variables"),
        ("2i + 3k = 5, 4i - k = 3", "i may be the imaginary unit.*--variables"),
        ("x^2 + 1; x - i", "column 14: i may be the imaginary unit"),
        ("x^2 + y^2 = 5, xy = 2, x + y = 3", "xy is one name"),
        ("h1 = x^2 - 2", "h1 may be the name of an equation.*--variables"),
        ("c = x^2 + y^2 - 5\nx*y - 2", "c may be the name of an equation"),
        ("x^2 + y^2\n- z^2 + 1\nx - y", "line 2, column 1: .* may continue"),
        ("x^2+y^2\n-z^2\nx-y", "line 2, column 1: .* may continue"),
        ("x^2+y^2\n-z^2=1\nx-y=0", "may continue"),
        ("x^2+y^2\n-z^2+1,\nx-y", "may continue"),
        ("x^2+y^2\n-z^2+1\nx-y\nz-1", "may continue"),
        ("x^2 + y^2\n   -z^2 + 1\nx - y", "line 2, column 4: .* may continue"),
        ("2\nx^2 - 1;\ny - 2;\nx*y - 3;\n", "line 4, column 1: this polynomial is beyond the count"),
        ("x2+y2", r"x2 is one name.* x\^2.*--variables"),
        ("x2+y2-5, x2-y2-3", r"x\^2"),
        ("x2y-1, xy2-2", r"x\^2\*y"),
        ("x2+y2-5, x*y-2", r"x\^2"),
        ("x + y = 5 m, x*y = 6 m^2", "column 11: m may be a unit.*--variables"),
        ("x + y = 5 m; x - y = 1 m; x*y = 6 m²", "m may be a unit"),
        ("a*t^2 = 10 m, a = 9.81 m/s^2", "m may be a unit"),
        ("x + 2 cm = y, y = 3x", "cm may be a unit"),
        ("2 x = 5 apples", "apples may be a unit"),
        ("- x^2 + y^2 = 5\n- x*y = 2", "bullet"),
        ("x^2 + y^2 - 5\tx*y - 2", "column 15: another equation may begin"),
        ("a + b = 1 + i, a - b = 2*i", "i may be the imaginary unit"),
        ("x^2 + y^2, x - i*y, x + y = 1 + i", "i may be the imaginary unit"),
        ("a = cost, t = 2, a^2 = 1", "cost may be a constant or a function"),
        ("x^2 + y^2 - 1\n- z^2\nx - y\nz - 1", "may continue"),
        ("x^1/2 = 2", "may mean a root"),
        ("x²⁺¹ - 1", "must be one integer"),
        ("x^2 - y, х - 1", "Cyrillic letter"),
    ],
)
def test_ambiguous_systems_are_rejected(text, message):
    with pytest.raises(hml.InputError, match=message):
        parse_unknowns(text)


@pytest.mark.parametrize(
    ("text", "expected_unknowns"),
    [
        ("2(x+1) = t(1-t), x - 2t", "t x"),
        ("re^2 - im^2 = 3, 2re*im = 4", "im re"),
        ("a + b + c + d + e, a b - c d e", "a b c d e"),
        ("x = t^2, y = t^3", "t x y"),
        ("x1^2 + x2^2 - x", "x x1 x2"),
        ("x y\nx + y - 1", "x y"),
        ("(x-1) (y-1)", "x y"),
        ("x^2- 2 y-1", "x y"),
        ("(a)*x - (b), x - 1", "a b x"),
        ("x9 - 2x10^2, x9 - 1", "x9 x10"),
        ("2L + 2W = 10", "L W"),
        ("-x + y = 1\n+x + y = 3", "x y"),
        ("x\nx - 1", "x"),
        ("x, y, x + y", "x y"),
        ("mass speed = 6, mass + speed = 5", "mass speed"),
        ("lambda(1 - t) = 1, t^2 = 2", "lambda t"),
        ("x--1, y - -2", "x y"),
        ("1 x + 2 y = 3\n2 x - y = 1", "x y"),
        ("x - 1\n-y + 1\n-x + y", "x y"),
        ("x^2 + 1, x - I", "x"),
        ("e^2 - 1e-8, x - 2.5e-3", "e x"),
        ("x[1],x[2, 1]\n0\nx[1]^2-1,\nx[2,  1]-x[1]", "x[1] x[2,1]"),
        ("e + c = 1, s + c = 2, e*s = 2c", "c e s"),
        ("A + AB = 1, B + AB = 2, AB = 3*A*B", "A AB B"),
        ("var1 + var2 = 3, var1 - var2 = 1", "var1 var2"),
        ("men + women = 3, men - women = 1", "men women"),
        ("p2 = p1^2", "p1 p2"),
        ("a = 3, x^2 + y^2 = 1", "a x y"),
        ("f = x*y, x^2 = 2, y^2 = 3", "f x y"),
        ("k12 + k21 = 1, k12 = 2k21", "k12 k21"),
        ("x1 + x2 = 3, x1 - x2 = 1", "x1 x2"),
        ("x^2 - x2, x2^2 - 2", "x x2"),
        ("10 = 2L + 2W, 4 = 3L - 2W", "L W"),
        ("x^2 + 2 s - 1, x - 3 s", "s x"),
        ("x + y = 3\n- x + y = 1", "x y"),
        ("x^2+y^2-1\n-x+y", "x y"),
        ("x^2 + y^2 - 5;\n- x + y", "x y"),
        ("x^2 + y^2 - 1\n- x + y", "x y"),
        ("x^2-2\n-y", "x y"),
        ("x - y + x^2\n-x*y", "x y"),
        ("s + i + r - 1\n2*s*i - i\ni - 3*r", "i r s"),
        ("100*(1+i)^3 = 133.1", "i"),
        ("v = i*r, v*i = 10, r = 5", "i r v"),
        ("x - 2 s, y - 3 s, x^2 + y^2 - 1", "s x y"),
        ("cost = 3 n + 2, tank = 2 cost, n^2 = 4", "cost n tank"),
    ],
)
def test_valid_systems_are_accepted(text, expected_unknowns):
    assert parse_unknowns(text) == expected_unknowns.split()


def test_declared_names_are_not_ambiguous():
    assert parse_unknowns("pi*r^2 = 3", variables="r,pi") == ["r", "pi"]
    assert parse_unknowns("2i + 3k = 5, 4i - k = 3", variables="i,k") == ["i", "k"]
    assert parse_unknowns("h1 = x2 + 5 m", variables="h1,x2,m") == ["h1", "x2", "m"]
    assert parse_unknowns("pi*r^2*h = 3", parameters="pi") == ["h", "r"]
    assert to_equation_set([sympy.Symbol("pi") * sympy.Symbol("r") - 1]).variables == ["pi", "r"]


def test_sympy_objects_with_another_meaning_are_rejected():
    first, second = sympy.Dummy("x"), sympy.Dummy("x")
    assert len(to_equation_set([first - 1, first**2 - 1]).variables) == 1
    with pytest.raises(hml.InputError, match="two different Dummy symbols"):
        to_equation_set([first - 1, second - 2])
    with pytest.raises(hml.InputError, match="modulus 7"):
        to_equation_set([sympy.Poly(first**2 - 2, modulus=7)])


@pytest.mark.parametrize(("values", "message"), [({1, 2}, "no order"), ({"a": 1, " a": 2, "b": 3}, "more than one")])
def test_ambiguous_parameter_values_are_rejected(values, message):
    with pytest.raises(hml.InputError, match=message):
        to_equation_set("x - a, y - b", parameters="b, a").parse_parameter_values(values)


def test_ambiguity_in_a_list_reports_the_equation_number():
    with pytest.raises(hml.InputError, match="equation 2: line 1, column 5: pi may be"):
        hml.solve(["h = 2*r", "r^2*pi*h = 500"])


@pytest.mark.parametrize(
    ("model_class", "arguments", "message"),
    [
        (hml.DiscreteModel, [["p^2", "2pq", "q^2"]], r"entry 2: line 1, column 2: pq .* p\*q"),
        (hml.DiscreteModel, [["p^2", "2*pq", "q^2"]], "pq is one name"),
        (hml.DiscreteModel, [["1", "1.5x10^-3*t", "t^2"]], "power of ten"),
        (hml.DiscreteModel, [["ab", "a(1-b)", "(1-a)b"]], "entry 1: .* ab is one name"),
        (hml.DiscreteModel, [["p(1)", "p(2)", "p(1)*p(2)"]], r"p\(1\) is ambiguous"),
        (hml.DiscreteModel, [["1", "Sqr(1 - t)", "t"]], "not a known function"),
        (hml.DiscreteModel, [["1", "(1 + 2im)*t", "t^2"]], "imaginary unit"),
        (hml.DiscreteModel, [["1", "2.5d0*t", "t^2"]], "part of the number"),
        (hml.DistanceModel, [["t", "pi*t^2"]], "pi would be a parameter"),
        (hml.ObjectiveModel, ["-n*log(2*pi*s) - q/s", ["n", "q"]], "pi would be a parameter"),
        (hml.ObjectiveModel, ["a*Log[t] - b*t", ["a", "b"]], "with parentheses"),
    ],
)
def test_ambiguous_models_are_rejected(model_class, arguments, message):
    with pytest.raises(hml.InputError, match=message):
        model_class(*arguments)


@pytest.mark.parametrize(
    ("probabilities", "expected_parameters"),
    [
        (["pi*t + (1-pi)*s", "pi(1-t) + (1-pi)(1-s)"], "pi s t"),
        (["pi^2", "2*pi*rho", "rho^2"], "pi rho"),
        (["pi*a + rho*b", "a", "b"], "a b pi rho"),
        (["1", "2a", "b", "a b ab"], "a ab b"),
        (["rate(1-t)", "1 - rate", "t"], "rate t"),
        (["0.5p1", "0.5d - 1", "2i + i^2", "e"], "d e i p1"),
    ],
)
def test_valid_models_are_accepted(probabilities, expected_parameters):
    assert hml.DiscreteModel(probabilities).parameters == expected_parameters.split()
