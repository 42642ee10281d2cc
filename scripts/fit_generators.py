"""Random fitting problems that are badly scaled or nearly degenerate, each with an independently computed answer.

The answers come from closed forms and from exact root isolation. The package is used only to construct the models.
"""

from dataclasses import dataclass, field
from fractions import Fraction
from math import prod

import mpmath
import numpy as np
from flint import ctx, fmpq, fmpq_poly

import homotopy_ml as hml

MP = mpmath.MPContext()
MP.dps = 400
ROOT_BITS = 1_400
T = fmpq_poly([0, 1])
SLOW_GENERATORS = ("factor_analysis", "behrens_fisher", "missing_normal", "high_degree")


@dataclass
class Case:
    """A fitting problem and its answer.

    `expected` maps an attribute of the fit to its values and their natural scales, and is None if no estimate exists.
    `options` are keywords for `fit`, and `ties` is the expected number of other maxima.
    """

    model: object
    data: list
    expected: dict | None
    options: dict = field(default_factory=dict)
    ties: int = 0


def to_mp(value):
    if isinstance(value, Fraction | fmpq):
        return MP.mpf(int(value.numerator)) / int(value.denominator)
    return MP.mpf(value)


def to_fmpq(value):
    return fmpq(value.numerator, value.denominator)


def evaluate_polynomial(polynomial, x):
    return MP.polyval([to_mp(c) for c in reversed(polynomial.coeffs())], x)


def find_real_roots(polynomial):
    with ctx.workprec(ROOT_BITS):
        roots = [root.real for root, _ in polynomial.numer().complex_roots() if root.imag.is_zero()]
        return [MP.ldexp(*map(int, root.mid().man_exp())) for root in roots]


def draw_number(rng, low, high):
    """Return a random multiple of 1/1000 between `low` and `high`."""
    return Fraction(rng.randint(int(1000 * low), int(1000 * high)), 1000)


def draw_power_of_ten(rng, low, high):
    return Fraction(10) ** rng.randint(low, high)


def draw_units(rng):
    """Return a random unit, and an origin of up to 10^14 such units."""
    unit = rng.choice([Fraction(1), draw_power_of_ten(rng, -8, 8), draw_power_of_ten(rng, -30, 30)])
    return unit, unit * rng.choice([0, 1, -1, 1]) * draw_power_of_ten(rng, 2, 14)


def draw_method(rng):
    return {"method": rng.choice(["auto", "auto", "auto", "local"])}


def compute_moments(rows):
    """Return the mean of `rows`, and their covariance with the divisor n."""
    table = np.array(rows, object)
    mean = table.sum(axis=0) / len(rows)
    return mean, (table - mean).T @ (table - mean) / len(rows)


def build_gaussian_expectation(covariance, scatter, size):
    """Return the expected estimate, and the log-likelihood of `size` observations with `scatter` about the mean."""
    deviations = np.array([MP.sqrt(to_mp(x)) for x in np.diagonal(covariance)])
    units = np.outer(deviations, deviations)
    sigma, moments = (MP.matrix((np.vectorize(to_mp)(matrix) / units).tolist()) for matrix in (covariance, scatter))
    trace = sum((sigma**-1 * moments)[k, k] for k in range(len(units)))
    log_determinant = MP.log(MP.det(sigma) * prod(deviations) ** 2)
    value = -size * (len(units) * MP.log(2 * MP.pi) + log_determinant + trace) / 2
    return {"estimate": (covariance, units), "log_likelihood": (value, size)}


def build_multinomial_expectation(probabilities, counts):
    value = sum(count * MP.log(to_mp(p)) for count, p in zip(counts, probabilities) if count)
    return {"estimate": (probabilities, probabilities), "log_likelihood": (value, abs(value))}


def generate_ellipse(rng):
    """Generate an implicit ellipse in any units and position, optionally halved or in a plane far from the data."""
    unit, origin = draw_units(rng)
    a = rng.randint(2, 4)
    u = draw_number(rng, -5, 5)
    v = rng.choice([draw_number(rng, 0.1, 3), draw_power_of_ten(rng, -25, -8)])  # near the axis two points nearly tie
    # The rational parametrization (x, y) / denominator of the ellipse with the semi-axes a and 1.
    x = a * (1 - T**2)
    y = 2 * T
    denominator = 1 + T**2
    tangent = [f.derivative() * denominator - f * denominator.derivative() for f in (x, y)]
    score = (x - to_fmpq(u) * denominator) * tangent[0] + (y - to_fmpq(v) * denominator) * tangent[1]
    points = [(a * (1 - t * t) / (1 + t * t), 2 * t / (1 + t * t)) for t in find_real_roots(score)]
    domain = []
    if rng.random() < 0.3:
        domain = [f"y <= {origin}"]
        points = [point for point in points if point[1] <= 0] + [(a, 0), (-a, 0)]
    distance, best = min(((p - to_mp(u)) ** 2 + (q - to_mp(v)) ** 2, (p, q)) for p, q in points)
    equations = [f"(x - ({origin}))^2 + {a * a} (y - ({origin}))^2 = {(a * unit) ** 2}"]
    data = [origin + unit * u, origin + unit * v]
    estimate = [to_mp(origin) + to_mp(unit) * p for p in best]
    if rng.random() < 0.4:
        height = draw_power_of_ten(rng, 3, 14)
        equations.append("z = 0")
        data.append(height * unit)
        estimate.append(0)
        distance += to_mp(height) ** 2
    model = hml.DistanceModel(coordinates=["x", "y", "z"][: len(data)], equations=equations, domain=domain)
    distance *= to_mp(unit) ** 2
    return Case(model, data, {"estimate": (estimate, unit), "squared_distance": (distance, distance)})


def generate_polynomial_curve(rng):
    """Generate a plane curve with a shifted and scaled parameter and coordinates, on an interval or the whole line."""
    unit, origin = draw_units(rng)
    step, start = draw_units(rng)
    functions = [fmpq_poly([rng.randint(-3, 3) for _ in range(degree)] + [1]) for degree in (1, rng.randint(2, 5))]
    data = [draw_number(rng, -3, 3) for _ in functions]
    squared_distance = sum((f - to_fmpq(u)) ** 2 for f, u in zip(functions, data))
    candidates = find_real_roots(squared_distance.derivative())
    domain = []
    if rng.random() < 0.5:
        low = draw_number(rng, -2, 1)
        high = low + rng.choice([1, draw_power_of_ten(rng, -20, -1)])
        domain = [f"{start + step * low} <= t <= {start + step * high}"]
        candidates = [t for t in candidates if to_mp(low) <= t <= to_mp(high)] + [to_mp(low), to_mp(high)]
    distance, best = min((evaluate_polynomial(squared_distance, t), t) for t in candidates)
    argument = f"((t - ({start})) / ({step}))"
    point = [f"{origin} + {unit} * ({str(f).replace('x', argument)})" for f in functions]
    distance *= to_mp(unit) ** 2
    expected = {
        "parameters": ([to_mp(start) + to_mp(step) * best], step),
        "squared_distance": (distance, distance),
    }
    return Case(hml.DistanceModel(point, domain=domain), [origin + unit * u for u in data], expected)


def generate_paraboloid(rng):
    """Generate a surface of revolution, whose nearest point lies in the plane through the axis and the data."""
    unit, origin = draw_units(rng)
    radius = rng.choice([draw_number(rng, 0.1, 3), draw_power_of_ten(rng, -15, -5)])
    height = draw_number(rng, -1, 4)
    squared_distance = (T - to_fmpq(radius)) ** 2 + (T**2 - to_fmpq(height)) ** 2
    distance, r = min(
        (evaluate_polynomial(squared_distance, t), t) for t in find_real_roots(squared_distance.derivative())
    )
    model = hml.DistanceModel(["s", "t", f"{origin} + ((s - ({origin}))^2 + (t - ({origin}))^2) / ({unit})"])
    data = [origin + unit * u for u in (radius * 3 / 5, radius * 4 / 5, height)]
    estimate = [to_mp(origin) + to_mp(unit) * x for x in (r * 3 / 5, r * 4 / 5, r * r)]
    distance *= to_mp(unit) ** 2
    return Case(model, data, {"estimate": (estimate, unit), "squared_distance": (distance, distance)})


def generate_rank_one(rng):
    """Generate a matrix whose singular values may nearly tie. The Eckart-Young theorem gives the answer."""
    unit = draw_units(rng)[0]
    gap = rng.choice([draw_number(rng, 0.1, 0.9), draw_power_of_ten(rng, -25, -6)])
    slopes = [draw_number(rng, 0.1, 0.9) for _ in range(2)]
    left, right = (np.array([[1 - t * t, -2 * t], [2 * t, 1 - t * t]]) / (1 + t * t) for t in slopes)
    data = unit * (left * [1, 1 - gap]) @ right.T
    expected = {"estimate": (unit * np.outer(left[:, 0], right[:, 0]), unit)}
    return Case(hml.DistanceModel([["a c", "a d"], ["b c", "b d"]]), data.tolist(), expected)


def generate_isotonic(rng):
    """Generate an isotonic regression. The max-min formula gives the answer."""
    unit, origin = draw_units(rng)
    size = rng.randint(3, 6)
    data = [origin + unit * draw_number(rng, k / 2 - 2, k / 2 + 2) for k in range(size)]

    def compute_block_mean(first, last):
        return sum(data[first : last + 1]) / (last + 1 - first)

    estimate = [max(min(compute_block_mean(i, j) for j in range(k, size)) for i in range(k + 1)) for k in range(size)]
    distance = sum((x - u) ** 2 for x, u in zip(estimate, data))
    names = [f"p{k}" for k in range(size)]
    expected = {"estimate": (estimate, unit), "squared_distance": (distance, distance)}
    return Case(hml.DistanceModel(names, domain=" <= ".join(names)), data, expected)


def generate_finite(rng):
    """Generate two nearly parallel lines, or a few points of which two nearly coincide or nearly tie."""
    gap = draw_power_of_ten(rng, -20, -3)
    data = [draw_number(rng, -5, 5), draw_number(rng, -5, 5)]
    points = [(Fraction(1), Fraction(0))]
    equations = ["x + y = 1", f"x + ({1 + gap}) y = 1"]
    if rng.random() < 0.7:
        roots = [Fraction(1), 1 + gap, Fraction(-2)]
        points = [(x, 2 * x) for x in roots]
        equations = [" * ".join(f"(x - ({x}))" for x in roots), "y = 2 x"]
        if rng.random() < 0.5:
            data = [Fraction(-1, 2) + rng.choice([-1, 1]) * gap, Fraction(-1)]
    distance, best = min((sum((x - u) ** 2 for x, u in zip(point, data)), point) for point in points)
    model = hml.DistanceModel(coordinates=["x", "y"], equations=equations)
    return Case(model, data, {"estimate": (best, gap), "squared_distance": (distance, distance)})


def generate_variance_components(rng):
    """Generate exchangeable pairs with one mean, whose shared variance may be constrained to be nonnegative."""
    unit, origin = draw_units(rng)
    size = rng.randint(4, 9)
    noise_scale = rng.choice([1, 1, draw_power_of_ten(rng, -9, -2)])  # a small one makes the sample nearly singular
    shared = [draw_number(rng, -1, 1) for _ in range(size)]
    rows = [[origin + unit * (z + noise_scale * draw_number(rng, -2, 2)) for _ in range(2)] for z in shared]
    means, covariance = compute_moments(rows)
    mean = sum(means) / 2
    scatter = covariance + np.outer(means - mean, means - mean)
    a = scatter[0, 1]
    domain = rng.choice([[], ["a >= 0"]])
    if domain and a < 0:
        a = 0
    b = np.trace(scatter) / 2 - a
    expected = build_gaussian_expectation(np.array([[a + b, a], [a, a + b]]), scatter, size)
    expected["parameters"] = ([a, b, mean], [a + b, b, unit])
    if a:
        expected["standard_errors"] = ({"m": MP.sqrt(to_mp((2 * a + b) / 2 / size))}, unit)
    model = hml.GaussianModel([["a + b", "a"], ["a", "a + b"]], mean=["m", "m"], domain=domain)
    return Case(model, rows, expected, draw_method(rng))


def generate_regression(rng):
    """Generate a Markov chain of three variables with separate units and origins, as a graph or as regressions."""
    size = rng.randint(6, 12)
    units = [draw_units(rng) for _ in range(3)]
    noise = rng.choice([1, 1, draw_power_of_ten(rng, -8, -2)])
    rows = []
    for _ in range(size):
        values = np.cumsum([draw_number(rng, -1, 1), noise * draw_number(rng, -1, 1), draw_number(rng, -1, 1)])
        rows.append([origin + unit * x for (unit, origin), x in zip(units, values)])
    means, scatter = compute_moments(rows)
    covariance = scatter.copy()
    covariance[0, 2] = covariance[2, 0] = scatter[0, 1] * scatter[1, 2] / scatter[1, 1]
    expected = build_gaussian_expectation(covariance, scatter, size)
    if rng.random() < 0.3:
        return Case(hml.load_model("gaussian-graph:12,23"), rows, expected)
    mean = rng.choice([None, ["m1", "m2", "m3"]])
    if mean:
        expected["mean"] = (means, [unit for unit, _ in units])
    error = MP.sqrt(to_mp((scatter[1, 1] - scatter[0, 1] ** 2 / scatter[0, 0]) / scatter[0, 0] / size))
    expected["standard_errors"] = ({"b": error}, error)
    variances = [["v1", 0, 0], [0, "v2", 0], [0, 0, "v3"]]
    model = hml.GaussianModel(variances, regression=[[0, "b", 0], [0, 0, "c"], [0, 0, 0]], mean=mean)
    return Case(model, rows, expected)


def generate_toeplitz(rng):
    """Generate a Toeplitz matrix plus a normal direction so small that the Toeplitz matrix remains the maximum.

    At the Toeplitz matrix C the score vanishes for S = C + C N C if each diagonal of N sums to zero. The likelihood is
    concave on the matrices below 2 S, and with S this near C it is lower everywhere else than at C.
    """
    unit = draw_units(rng)[0] ** 2
    b = draw_number(rng, -0.3, 0.3)
    c = draw_number(rng, -0.3, 0.3)
    covariance = np.array([[1, b, c], [b, 1, b], [c, b, 1]])
    p, q, r = (draw_number(rng, -0.03, 0.03) for _ in range(3))
    sample = covariance + covariance @ np.array([[p, r, 0], [r, q, -r], [0, -r, -p - q]]) @ covariance
    options = {"covariance": True, "samples": 20, **draw_method(rng)}
    expected = build_gaussian_expectation(unit * covariance, unit * sample, 20)
    return Case(hml.load_model("toeplitz:3"), (unit * sample).tolist(), expected, options)


def generate_correlation(rng):
    """Generate two variables of known variance, whose two local maxima tie nearly or exactly."""
    unit = draw_units(rng)[0] ** 2
    s = draw_number(rng, 0.05, 0.45)
    c = rng.choice([0, 1, 1, -1, -1]) * draw_power_of_ten(rng, -40, -2)
    roots = find_real_roots(T**3 - to_fmpq(c) * T**2 + to_fmpq(2 * s - 1) * T - to_fmpq(c))
    r = max(roots, key=lambda r: -MP.log(1 - r * r) - 2 * (to_mp(s) - r * to_mp(c)) / (1 - r * r))
    sample = unit * np.array([[s, c], [c, s]])
    expected = build_gaussian_expectation(to_mp(unit) * np.array([[1, r], [r, 1]]), sample, 10)
    tie_count = 0
    if c == 0:  # r and -r tie
        tie_count = 1
        del expected["estimate"]
    options = {"covariance": True, "samples": 10, "method": rng.choice(["auto", "homotopy"])}
    return Case(hml.GaussianModel([[str(unit), "r"], ["r", str(unit)]]), sample.tolist(), expected, options, tie_count)


def generate_factor_analysis(rng):
    """Generate one factor for three variables in separate units: a perfect fit, or the best of three Heywood cases."""
    while True:
        r = [draw_number(rng, -0.9, 0.9) for _ in range(3)]  # r[k] is the correlation of the two other variables
        if 1 + 2 * prod(r) - sum(x * x for x in r) > Fraction(1, 50) and len({abs(x) for x in r} - {0}) == 3:
            break
    fitted = list(r)
    if not all(0 < prod(r) / x**2 <= 1 for x in r):
        k = max(range(3), key=lambda k: -prod(1 - x * x for j, x in enumerate(r) if j != k))
        fitted[k] = prod(r) / r[k]
    deviations = [draw_units(rng)[0] for _ in range(3)]

    def build_covariance(x, y, z):
        return np.array([[1, z, y], [z, 1, x], [y, x, 1]]) * np.outer(deviations, deviations)

    sample = build_covariance(*r)
    expected = build_gaussian_expectation(build_covariance(*fitted), sample, 30)
    return Case(hml.load_model("factor-analysis:3,1"), sample.tolist(), expected, {"covariance": True, "samples": 30})


def generate_behrens_fisher(rng):
    """Generate two samples with one mean, as an objective in raw sums. The profile likelihood's score is a cubic."""
    unit, origin = draw_units(rng)
    groups = [(rng.randint(3, 20), draw_number(rng, -4, 4), draw_number(rng, 0.1, 2)) for _ in range(2)]
    if rng.random() < 0.3:  # two maxima that nearly tie
        size, _, variance = groups[0]
        groups = [(size, Fraction(-3), variance), (size, Fraction(3), variance + draw_power_of_ten(rng, -25, -6))]
    variances = [to_fmpq(v) + (T - to_fmpq(mean)) ** 2 for _, mean, v in groups]
    score = groups[0][0] * variances[0].derivative() * variances[1]
    score += groups[1][0] * variances[1].derivative() * variances[0]

    def compute_profile(m):
        fitted = [to_mp(unit) ** 2 * evaluate_polynomial(variance, m) for variance in variances]
        return -sum(size * (MP.log(v) + 1) for (size, _, _), v in zip(groups, fitted)) / 2, fitted

    m = max(find_real_roots(score), key=compute_profile)
    value, fitted = compute_profile(m)
    data = []
    for size, mean, variance in groups:
        centre = origin + unit * mean
        data += [size, size * centre, size * (unit**2 * variance + centre**2)]
    terms = [f"-n{k}/2 * log(v{k}) - (q{k} - 2 m s{k} + n{k} m^2) / (2 v{k})" for k in (1, 2)]
    model = hml.ObjectiveModel(terms, ["n1", "s1", "q1", "n2", "s2", "q2"], domain=["v1 > 0", "v2 > 0"])
    error = to_mp(unit) / MP.sqrt(-MP.diff(lambda x: compute_profile(x)[0], m, 2))
    expected = {
        "parameters": ([to_mp(origin) + to_mp(unit) * m, *fitted], [unit, *fitted]),
        "log_likelihood": (value, 1),
        "standard_errors": ({"m": error}, error),
    }
    return Case(model, data, expected, draw_method(rng))


def generate_missing_normal(rng):
    """Generate pairs and extra values of the first variable. The likelihood is a marginal times a regression."""
    x_unit, x_origin = draw_units(rng)
    y_unit, y_origin = draw_units(rng)
    x_values = [x_origin + x_unit * draw_number(rng, -2, 2) for _ in range(12)]
    pairs = [(x, y_origin + y_unit * ((x - x_origin) / x_unit + draw_number(rng, -2, 2))) for x in x_values[:8]]
    (m1,), ((a,),) = compute_moments([[x] for x in x_values])
    means, scatter = compute_moments(pairs)
    slope = scatter[0, 1] / scatter[0, 0]
    b = scatter[1, 1] + slope**2 * (a - scatter[0, 0])
    sums = [sum(x**i * y**j for x, y in pairs) for i, j in ((0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2))]
    data = [*sums, *(sum(x**k for x in x_values[8:]) for k in range(3)), 0, 0, 0]
    parameters = [a, b, slope * a, m1, means[1] + slope * (m1 - means[0])]
    expected = {
        "parameters": (parameters, [a, b, x_unit * y_unit, x_unit, y_unit]),
        "standard_errors": ({"m1": MP.sqrt(to_mp(a / 12))}, x_unit),
    }
    return Case(hml.load_model("missing-normal"), data, expected, draw_method(rng))


def generate_cauchy(rng):
    """Generate a Cauchy location-scale model with the observations in the objective. EM finds its only maximum."""
    unit, origin = draw_units(rng)
    values = [Fraction(k, 100) for k in rng.sample(range(-500, 500), 5)]
    x = np.array(values, float)
    location = 0.0
    scale = 1.0
    for _ in range(2_000):
        weights = 2 / (1 + ((x - location) / scale) ** 2)
        location = weights @ x / weights.sum()
        scale = np.sqrt(weights @ (x - location) ** 2 / weights.sum())
    terms = [f"u{k} log(s / (s^2 + (m - ({origin + unit * value}))^2))" for k, value in enumerate(values)]
    model = hml.ObjectiveModel(terms, [f"u{k}" for k in range(5)], domain="s > 0")
    expected = {"parameters": ([origin + unit * Fraction(location), unit * Fraction(scale)], unit)}
    return Case(model, [1] * 5, expected, {"method": "local"})


def generate_high_degree(rng):
    """Generate a curve whose maximum lies within 3^-degree of a pole, alone or with a free last cell."""
    degree = rng.choice([12, 24, 40, 60])
    functions = [3 * T - 1, T**degree - 3 * T + 1, T**degree, T ** (degree + 1)]
    counts = [rng.randint(20, 100) for _ in functions]
    total = sum(functions)
    weighted_factors = [*zip(counts, functions), (-sum(counts), total)]
    product = prod(f for _, f in weighted_factors)
    score = sum(count * f.derivative() * (product // f) for count, f in weighted_factors)
    points = [
        [evaluate_polynomial(f, t) / evaluate_polynomial(total, t) for f in functions]
        for t in find_real_roots(score // score.gcd(product))
    ]
    best = max(
        (p for p in points if min(p) > 0), key=lambda p: build_multinomial_expectation(p, counts)["log_likelihood"]
    )
    entries = [str(f).replace("x", "t") for f in functions]
    if rng.random() < 0.5:
        entries.append(f"s t^{degree}")
        counts.append(rng.randint(20, 100))
        last = MP.mpf(counts[-1]) / sum(counts)
        best = [p * (1 - last) for p in best] + [last]
    return Case(hml.DiscreteModel(entries), counts, build_multinomial_expectation(best, counts))


def generate_product(rng):
    """Generate a twisted cubic times a Bernoulli variable, or a log-linear model, with widely varying counts."""
    counts = [rng.randint(1, 50) * 10 ** rng.choice([0, 0, 3, 9, 18]) for _ in range(8)]
    table = np.array(counts, object).reshape(4, 2)
    rows = [Fraction(count, table.sum()) for count in table.sum(axis=1)]
    columns = [Fraction(count, table.sum()) for count in table.sum(axis=0)]
    model = hml.load_model(rng.choice(["independence:4,2", "segre:4,2"]))
    if rng.random() < 0.6:
        total = 1 + T + T**2 + T**3
        mean = to_fmpq(sum(k * probability for k, probability in enumerate(rows)))
        t = max(find_real_roots(mean * total - T * total.derivative()))
        rows = [t**k / evaluate_polynomial(total, t) for k in range(4)]
        model = hml.DiscreteModel([[f"t^{k}", f"s t^{k}"] for k in range(4)])
    probabilities = [to_mp(p) * to_mp(q) for p in rows for q in columns]
    return Case(model, table.tolist(), build_multinomial_expectation(probabilities, table.ravel()))


def generate_bounds(rng):
    """Generate a separable likelihood with a tiny, huge or barely active bound, which clips the free estimate."""
    if rng.random() < 0.5:
        counts = [rng.randint(1, 50) for _ in range(4)]
        a, b = (Fraction(counts[0] + counts[k], sum(counts)) for k in (1, 2))
        high = rng.choice(
            [draw_power_of_ten(rng, -30, -2), a - draw_power_of_ten(rng, -25, -6), a + draw_power_of_ten(rng, -25, -6)]
        )
        model = hml.DiscreteModel(["a b", "a (1 - b)", "(1 - a) b", "(1 - a) (1 - b)"], domain=f"0 <= a <= {high}")
        expected = build_multinomial_expectation(
            [p * q for p in (min(a, high), 1 - min(a, high)) for q in (b, 1 - b)], counts
        )
        return Case(model, counts, expected | {"on_boundary": (int(high < a), 1)}, draw_method(rng))
    unconstrained = [draw_number(rng, 1, 9) * draw_power_of_ten(rng, -30, 30) for _ in range(rng.randint(1, 2))]
    bound = unconstrained[0] * rng.choice(
        [draw_power_of_ten(rng, -20, 20), draw_number(rng, 0.5, 2), 1 - draw_power_of_ten(rng, -25, -6)]
    )
    relation, clip = rng.choice([("<=", min), (">=", max)])
    fitted = [clip(unconstrained[0], bound), *unconstrained[1:]]
    model = hml.GaussianModel(
        [["a", 0], [0, "b"]] if len(unconstrained) == 2 else [["a"]], domain=f"a {relation} {bound}"
    )
    expected = build_gaussian_expectation(np.diag(fitted), np.diag(unconstrained), 5)
    expected["log_likelihood"] = (expected["log_likelihood"][0], 1 + abs(expected["log_likelihood"][0]))
    return Case(model, np.diag(unconstrained).tolist(), expected, {"covariance": True, "samples": 5})


def generate_existence(rng):
    """Generate a sample that lies exactly on a line or a point, so that no maximum exists, or one that nearly does."""
    unit, origin = draw_units(rng)
    gap = rng.choice([0, draw_power_of_ten(rng, -12, -3)])
    values = [draw_number(rng, -2, 2) for _ in range(5)]
    if rng.random() < 0.5:
        rows = [[origin + unit * x, origin + unit * (x + gap * k)] for k, x in enumerate(values)]
        scatter = compute_moments(rows)[1]
        a = scatter[0, 1]
        b = np.trace(scatter) / 2
        expected = build_gaussian_expectation(np.array([[b, a], [a, b]]), scatter, 5) if gap else None
        return Case(hml.GaussianModel([["b", "a"], ["a", "b"]]), rows, expected)
    values = [origin + unit * (values[0] + gap * x) for x in values]
    (mean,), ((variance,),) = compute_moments([[x] for x in values])
    model = hml.ObjectiveModel("-n/2 * log(v) - q / (2 v) + m s / v - n m^2 / (2 v)", ["n", "s", "q"])
    expected = {"parameters": ([mean, variance], [unit * gap, variance])} if gap else None
    return Case(model, [sum(x**k for x in values) for k in range(3)], expected)


GENERATORS = {
    name.removeprefix("generate_"): function for name, function in globals().items() if name.startswith("generate_")
}
