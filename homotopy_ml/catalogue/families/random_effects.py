"""Gaussian likelihoods that are not functions of one sample covariance: random effects and missing data.

The objectives of `two_way_layout` and `missing_normal` are the full log-density of the observations.
"""

from itertools import islice

from homotopy_ml.catalogue.families.builders import check_arguments, format_sum, generate_generic_numbers
from homotopy_ml.models.base import Model
from homotopy_ml.models.objective import ObjectiveModel

# The logarithm of 2 pi, to double precision. Its terms contain no parameter, so they do not affect critical points.
_LOG_TWO_PI = "log(6.283185307179586)"


def one_way_layout(*sizes: int, reml: bool = False, draw: int = 0) -> Model:
    """Groups of these sizes with a common mean, a random group effect and noise. `reml` restricts the likelihood.

    The noise has variance w, and the effect has variance r w. The mean is eliminated. The likelihood is not linear in
    the group means, so they are fixed at generic numbers; the data are the square of their scale and the within-group
    sum of squares. The generic numbers are complex, so the model has an ML degree but cannot be fitted. Its objective
    is twice the log-likelihood.
    """
    check_arguments(
        2 <= len(sizes) <= 100 and min(sizes) >= 1 and max(sizes) >= 2, "2 to 100 groups, and one of at least 2"
    )
    group_weights = [f"{n} / (1 + {n} * r)" for n in sizes]
    group_means = list(islice(generate_generic_numbers(draw), len(sizes)))
    moments = []
    for k in range(3):
        moments.append(format_sum(f"{weight} * {mean}^{k}" for weight, mean in zip(group_weights, group_means)))
    degrees_of_freedom = sum(sizes) - 1 if reml else sum(sizes)
    group_log_determinant = format_sum(f"log(1 + {n} * r)" for n in sizes)
    terms = [
        f"-{degrees_of_freedom} * log(w) - {group_log_determinant}",
        f"-(within + scale * ({moments[2]} - {moments[1]}^2 / {moments[0]})) / w",
    ]
    if reml:
        terms.append(f"-log({moments[0]})")
    return ObjectiveModel(terms, data=["within", "scale"])


def two_way_layout(rows: int, columns: int, repeats: int, *, interaction: bool = False) -> Model:
    """A balanced crossed layout with a mean, random row and column effects and noise.

    The parameters are the variances a, b, c and w of rows, columns, interaction and noise. The data are the sums of
    squares, each of which belongs to one eigenvalue of the covariance. The mean is eliminated.
    """
    min_repeats = 2 if interaction else 1
    check_arguments(
        min(rows, columns) >= 2 and repeats >= min_repeats, "2 rows and columns, and 2 repeats for an interaction"
    )
    cell_eigenvalue = f"w + {repeats} * c" if interaction else "w"
    row_effect = f"{columns * repeats} * a"
    column_effect = f"{rows * repeats} * b"
    interaction_multiplicity = (rows - 1) * (columns - 1)
    error_multiplicity = rows * columns * (repeats - 1)
    # The multiplicity and the eigenvalue of each stratum, by the name of its sum of squares.
    strata = {
        "rows": (rows - 1, f"{cell_eigenvalue} + {row_effect}"),
        "columns": (columns - 1, f"{cell_eigenvalue} + {column_effect}"),
    }
    variances = ["a", "b", "w"]
    if interaction:
        strata["cells"] = (interaction_multiplicity, cell_eigenvalue)
        variances.append("c")
    else:
        error_multiplicity += interaction_multiplicity
    strata["error"] = (error_multiplicity, "w")

    terms = [f"-log({cell_eigenvalue} + {row_effect} + {column_effect})"]  # the stratum of the mean
    for sum_of_squares, (multiplicity, eigenvalue) in strata.items():
        terms.append(f"-{multiplicity} * log({eigenvalue}) - {sum_of_squares} / ({eigenvalue})")
    terms.append(f"-{rows * columns * repeats} * {_LOG_TWO_PI}")
    return ObjectiveModel(
        [f"({term}) / 2" for term in terms],
        data=list(strata),
        eliminated=1,
        domain=[f"{variance} >= 0" for variance in variances],
    )


def missing_normal() -> Model:
    """A bivariate normal, with n complete pairs, r values of the first variable alone and s of the second alone.

    The other data are the sums of the values, of their squares and of their products.
    """
    centred_xx = "(xx - 2 x m1 + n m1^2)"
    centred_yy = "(yy - 2 y m2 + n m2^2)"
    centred_xy = "(xy - x m2 - y m1 + n m1 m2)"
    terms = [
        f"-n log(a b - c^2) - (b {centred_xx} - 2 c {centred_xy} + a {centred_yy}) / (a b - c^2)",
        "-r log(a) - (zz - 2 z m1 + r m1^2) / a",
        "-s log(b) - (ww - 2 w m2 + s m2^2) / b",
        f"-(2 n + r + s) {_LOG_TWO_PI}",
    ]
    return ObjectiveModel(
        [f"({term}) / 2" for term in terms],
        data=["n", "x", "y", "xx", "xy", "yy", "r", "z", "zz", "s", "w", "ww"],
        domain=["a >= 0", "b >= 0", "a b >= c^2"],
    )
