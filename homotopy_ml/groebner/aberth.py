"""All roots of a squarefree polynomial by Aberth's iteration, started on the circles given by its Newton polygon.

Arb's root finder limits its number of iterations, and therefore fails on tight clusters, which are the usual case here.
"""

import cmath
from itertools import combinations

import numpy as np
from flint import acb, acb_poly, arb, ctx

from homotopy_ml.runtime.budget import WorkBudget

# In radians. It rotates the initial points so that they are not symmetric about the real axis.
_ANGLE_OFFSET = 0.7
# A root has converged when its correction is at most this multiple of the rounding error.
_CONVERGENCE_FACTOR = 8


def compute_initial_roots(polynomial: acb_poly) -> list[acb]:
    """Return equally spaced points on one circle per edge of the Newton polygon, the upper hull of (k, log |c_k|)."""
    log_magnitudes = {k: float(abs(c).log()) for k, c in enumerate(polynomial.coeffs()) if c != 0}
    roots = [acb(0)] * min(log_magnitudes)
    while len(roots) < polynomial.degree():
        edge_start = len(roots)
        slope, edge_end = max(
            ((log_magnitudes[k] - log_magnitudes[edge_start]) / (k - edge_start), k)
            for k in log_magnitudes
            if k > edge_start
        )
        root_count = edge_end - edge_start
        angles = 2 * np.pi * np.arange(root_count) / root_count + _ANGLE_OFFSET + edge_start
        roots += [(arb(-slope).exp() * acb(cmath.exp(1j * angle))).mid() for angle in angles]
    return roots


def refine_roots(polynomial: acb_poly, initial_roots: list[acb], budget: WorkBudget) -> list[acb]:
    """Run Aberth's iteration until each root has converged at Arb's working precision."""
    roots = list(initial_roots)
    derivative = polynomial.derivative()
    unconverged_indices = list(range(len(roots)))
    roundoff = arb(2) ** -ctx.prec
    # A fixed cost, and the cost of a few multiprecision operations for each other root.
    seconds_per_correction = 1e-5 + len(roots) * (2e-6 + 7e-12 * ctx.prec**1.8)
    while unconverged_indices:
        budget.spend(len(unconverged_indices) * seconds_per_correction)
        for k in unconverged_indices.copy():
            z = roots[k]
            reciprocal_distance_sum = sum(1 / (z - other_root) for other_root in roots[:k] + roots[k + 1 :])
            correction = 1 / (derivative(z) / polynomial(z) - reciprocal_distance_sum)
            rounding_error = correction.rad() + abs(z) * roundoff
            if correction.is_finite() and abs(correction) > _CONVERGENCE_FACTOR * rounding_error:
                roots[k] = (z - correction).mid()
            else:
                unconverged_indices.remove(k)
    return roots


def isolate_roots(polynomial: acb_poly, approximate_roots: list[acb]) -> list[acb] | None:
    """Return disjoint boxes with one root each, or None if the boxes overlap.

    For any z, some root is within the degree times the length of the Newton step from z.
    """
    derivative = polynomial.derivative()
    degree = len(approximate_roots)
    boxes = []
    for z in approximate_roots:
        radius = (degree * polynomial(z) / derivative(z)).abs_upper()
        boxes.append(z + acb(arb(0, radius), arb(0, radius)))
    if any(first.overlaps(second) for first, second in combinations(boxes, 2)):
        return None
    return boxes
