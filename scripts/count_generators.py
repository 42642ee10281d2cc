"""Random models whose critical points are easy to miss, each with its ML degree by a formula in exact arithmetic.

Most formulas are Huh's theorem: the ML degree of a smooth very affine variety is its signed Euler characteristic.
Nothing here imports the package.
"""

from dataclasses import dataclass
from itertools import combinations
from math import prod

from flint import fmpq, fmpq_mat, fmpq_poly

T = fmpq_poly([0, 1])
ONE = fmpq_poly([1])


@dataclass(frozen=True)
class Case:
    """A model and its expected ML degree. `definition` has the keys of a model file. An empty model has degree None."""

    definition: dict
    degree: int | None
    component_degrees: list[int] | None = None


def format_polynomial(polynomial, variable):
    terms = [f"({value})*{variable}^{power}" for power, value in enumerate(polynomial.coeffs()) if value != 0]
    return f"({' + '.join(terms) or '0'})"


def count_distinct_roots(polynomials):
    product = prod(polynomials, start=ONE)
    return product.degree() - product.gcd(product.derivative()).degree()


def draw_nonzero(rng, max_magnitude=9):
    return rng.choice([-1, 1]) * rng.randint(1, max_magnitude)


def draw_perturbation(rng, max_digits=20):
    return fmpq(draw_nonzero(rng), 10 ** rng.randint(2, max_digits))


def draw_close_polynomials(rng, max_degree):
    """Return a linear polynomial, and one that a high power or a perturbation gives a root close to its root."""
    linear = rng.choice([2, 3, 5, 7, 10, 100]) * T - rng.choice([1, -1])
    if rng.random() < 0.25:
        return linear, linear * (T ** rng.randint(1, 2) + rng.randint(2, 5)) + draw_perturbation(rng)
    power = T ** rng.randint(3, max_degree)
    return linear, draw_nonzero(rng, 3) * power + linear ** rng.choice([1, 1, 2])


def generate_high_degree_curve(rng):
    """Return a rational curve. Its ML degree is the number of punctures, including infinity, minus 2."""
    cells = [ONE, *draw_close_polynomials(rng, 70)]
    if rng.random() < 0.5:
        cells.append(T ** rng.randint(1, 30) + rng.randint(-2, 2))
    variable = rng.choice(["t", "t", "t", "(t^2 + t)"] if cells[2].degree() < 25 else ["t"])
    texts = [format_polynomial(cell, variable) for cell in cells]
    if rng.random() < 0.3:
        return Case({"kind": "master", "factors": texts[1:]}, count_distinct_roots(cells) - 1)
    return Case({"kind": "discrete", "probabilities": texts}, count_distinct_roots([*cells, sum(cells)]) - 1)


def generate_distance_curve(rng):
    """Return the graph of polynomials of highest degree d, parametrized or implicit. Its ED degree is 2d - 1."""
    model_form = rng.choice(["point", "equations", "redundant equations"])
    max_degree = 50 if model_form == "point" else 9
    root_choices = [2, 3, 10] if model_form == "point" else [2, 100, 10**4, 10**6]
    graphs = [T ** rng.randint(1, max_degree) * (T - rng.choice(root_choices))]
    if model_form == "redundant equations" or rng.random() < 0.3:
        graphs.append(T ** rng.randint(1, 3) * draw_nonzero(rng) + draw_perturbation(rng, 8))
    degree = 2 * max(graph.degree() for graph in graphs) - 1
    texts = [format_polynomial(graph, "x") for graph in graphs]
    if model_form == "point":
        return Case({"kind": "distance", "point": ["x", *texts]}, degree)
    equations = [f"({name} - {text})" for name, text in zip("yz", texts)]
    if model_form == "redundant equations":
        equations.append(f"x*{equations[1]} + {draw_nonzero(rng)}*{equations[0]}")
    coordinates = ["x", "y", "z"][: 1 + len(graphs)]
    return Case({"kind": "distance", "coordinates": coordinates, "equations": equations}, degree, [degree])


def generate_gaussian_curve(rng):
    """Return a curve of diagonal concentration matrices, alone or in a product with a 2 x 2 correlation model.

    The score has simple poles at the entries' roots, and a pole of order d + 1 for the highest degree d.
    """
    entries = draw_close_polynomials(rng, 40)
    first, second = (format_polynomial(entry, "t") for entry in entries)
    degree = count_distinct_roots(entries) + entries[1].degree() - 1
    if rng.random() < 0.5:
        return Case({"kind": "gaussian", "concentration": [[first, "0"], ["0", second]]}, degree)
    # The inverse of a 2 x 2 correlation matrix, whose ML degree is 3.
    block = [["0", "0", "1/(1 - r^2)", "-r/(1 - r^2)"], ["0", "0", "-r/(1 - r^2)", "1/(1 - r^2)"]]
    matrix = [[first, "0", "0", "0"], ["0", second, "0", "0"], *block]
    return Case({"kind": "gaussian", "concentration": matrix}, 3 * degree)


def compute_arrangement_degree(forms):
    """Return the absolute Euler characteristic of the complement, by Whitney's sum over intersecting subsets."""
    characteristic = 0
    stack = [((), 0)]
    while stack:
        subset, next_index = stack.pop()
        characteristic += (-1) ** len(subset)
        for index in range(next_index, len(forms)):
            rows = [*subset, forms[index]]
            if fmpq_mat(rows).rank() == fmpq_mat([row[:-1] for row in rows]).rank():
                stack.append((rows, index + 1))
    return abs(characteristic)


def draw_arrangement(rng, dimension, form_count):
    """Return affine forms as rows, with the constant last."""
    forms = {tuple(int(j == i) for j in range(dimension + 1)) for i in range(dimension)}
    while len(forms) < form_count:
        form = tuple(rng.choice([-1, 0, 0, 1, 2]) for _ in range(dimension + 1))
        if any(form[:-1]):
            forms.add(form)
    return sorted(forms)


def format_forms(forms, variables):
    return [" + ".join(f"({value})*{name}" for value, name in zip(form, [*variables, "1"])) for form in forms]


def generate_close_arrangement(rng):
    """Return a hyperplane arrangement with one or two slightly perturbed copies of its hyperplanes."""
    dimension = rng.randint(2, 3)
    forms = draw_arrangement(rng, dimension, rng.randint(dimension + 3, dimension + 6))
    for _ in range(rng.randint(1, 2)):
        perturbed = list(rng.choice(forms))
        perturbed[rng.randint(0, dimension)] += draw_perturbation(rng)
        forms.append(tuple(perturbed))
    factors = format_forms(forms, "xyz"[:dimension])
    return Case({"kind": "master", "factors": factors}, compute_arrangement_degree(forms))


def generate_product(rng):
    """Return an arrangement times a curve with a rarely encircled branch point, often in coordinates that mix them."""
    dimension = rng.choice([2, 2, 3])
    forms = draw_arrangement(rng, dimension, rng.randint(8, 12))
    curve = [T, T - 1, T - 1 - draw_perturbation(rng, 6)]
    if rng.random() < 0.3:
        curve = draw_close_polynomials(rng, 6)
    curve_variable = rng.choice(["w", "(w + x)", "(w - 2y + x)"])
    factors = format_forms(forms, "xyz"[:dimension]) + [format_polynomial(factor, curve_variable) for factor in curve]
    degree = compute_arrangement_degree(forms) * (count_distinct_roots(curve) - 1)
    return Case({"kind": "master", "factors": factors}, degree)


def generate_fibre_product(rng):
    """Return the complement of vertical lines and of graphs y = g(x), with one or two such fibres over the same base.

    The Euler characteristic is the integral over the base of the product of the fibres' Euler characteristics.
    """
    fibre_count = rng.choice([1, 1, 2])
    linear, close_polynomial = draw_close_polynomials(rng, 25 if fibre_count == 1 else 8)
    base = [linear, *(T - root for root in rng.sample(range(-3, 4), rng.randint(1, 3)))]
    fibres = [[ONE * 0, close_polynomial, T + draw_nonzero(rng)][: rng.randint(2, 3)]]
    fibres += [[ONE * 0, ONE, T * draw_nonzero(rng) + 1 + draw_perturbation(rng, 6)]] * (fibre_count - 1)
    differences = [first - second for graphs in fibres for first, second in combinations(graphs, 2)]
    generic_characteristic = prod(1 - len(graphs) for graphs in fibres)
    characteristic = (1 - count_distinct_roots([*base, *differences])) * generic_characteristic
    for factor, _ in prod(differences).factor()[1]:
        if prod(base) % factor != 0:
            value_counts = [len({str(graph % factor) for graph in graphs}) for graphs in fibres]
            characteristic += factor.degree() * prod(1 - value_count for value_count in value_counts)
    factors = [format_polynomial(factor, "x") for factor in base]
    for name, graphs in zip("yz", fibres):
        factors += [f"{name} - {format_polynomial(graph, 'x')}" for graph in graphs]
    return Case({"kind": "master", "factors": factors}, abs(characteristic))


def generate_finite_model(rng):
    """Return a finite model from a Mignotte polynomial, which has two very close roots. Every point is critical."""
    polynomial = T ** rng.randint(3, 9) - rng.choice([2, 3, -2]) * (10 ** rng.randint(1, 6) * T - 1) ** 2
    equation = format_polynomial(polynomial, "p")
    degree = count_distinct_roots([polynomial])
    model_form = rng.choice(["discrete", "distance", "redundant equations"])
    if model_form == "discrete":
        return Case({"kind": "discrete", "coordinates": ["p", "q"], "equations": [equation]}, degree, [1] * degree)
    second = f"(q - p)*(q - p - {draw_perturbation(rng)})"
    equations = [equation, second]
    if model_form == "distance":
        degree *= 2
    else:
        equations.append(f"(q - p)*(p^2 + 1) + {second}")
    return Case({"kind": "distance", "coordinates": ["p", "q"], "equations": equations}, degree, [1] * degree)


def generate_overdetermined_variety(rng):
    """Return a variety with more equations than its codimension, of which one may narrowly miss a component."""
    perturbation = draw_perturbation(rng, 30) * rng.choice([0, 1, 1])
    a, b = draw_nonzero(rng), draw_nonzero(rng)
    if rng.random() < 0.5:
        equations = [f"p0 p2 = ({a}) p1^2", f"p1 p3 = ({b}) p2^2", f"p0 p3 = ({a * b * (1 + perturbation)}) p1 p2"]
        definition = {"kind": "discrete", "coordinates": ["p0", "p1", "p2", "p3"], "equations": equations}
        degree = count_distinct_roots([fmpq_poly([1, 1, a, a * a * b])])
        return Case(definition, None) if perturbation else Case(definition, degree, [degree])
    # Two twisted cubics, of ED degree 5 each. If perturbed, the last equation holds on the first alone.
    parabola = f"(y - ({a}) x^2)"
    equations = [f"{parabola}*({parabola} - ({b}))", "z - x y", f"{parabola}*(z - x y - ({perturbation}))"]
    component_degrees = [5] if perturbation else [5, 5]
    definition = {"kind": "distance", "coordinates": ["x", "y", "z"], "equations": equations}
    return Case(definition, sum(component_degrees), component_degrees)


def generate_close_components(rng):
    """Return a union of close conics. A circle has ED degree 2, any other central conic 4, and a parabola 3."""
    factors = []
    component_degrees = []
    weight = rng.choice([1, 1, 2, -3, 1 + draw_perturbation(rng)])
    for shift in (0, draw_perturbation(rng)):
        factors.append(f"(x^2 + ({weight}) y^2 - 1 - ({shift}))")
        component_degrees.append(2 if weight == 1 else 4)
    if rng.random() < 0.3:
        factors.append(f"(y - x^2 + ({draw_perturbation(rng)}))")
        component_degrees.append(3)
    definition = {"kind": "distance", "coordinates": ["x", "y"], "equations": ["*".join(factors)]}
    if rng.random() < 0.4:
        definition["coordinates"].append("z")
        definition["equations"].append(f"z - ({draw_nonzero(rng)})")
    return Case(definition, sum(component_degrees), sorted(component_degrees))


GENERATORS = {
    "high-degree curve": generate_high_degree_curve,
    "distance curve": generate_distance_curve,
    "Gaussian curve": generate_gaussian_curve,
    "close arrangement": generate_close_arrangement,
    "product": generate_product,
    "fibre product": generate_fibre_product,
    "finite model": generate_finite_model,
    "left-out equation": generate_overdetermined_variety,
    "close components": generate_close_components,
}
