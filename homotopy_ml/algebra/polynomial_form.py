"""Convert rational equations to polynomials, in a form with a small Bézout number.

A denominator g is either cleared, which raises the degrees, or replaced: a new unknown y with y g = 1 stands for 1/g.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from homotopy_ml.algebra.expression import Expr, find_denominators, traverse_postorder
from homotopy_ml.algebra.problem import Problem, System
from homotopy_ml.algebra.rational import (
    FactoredRational,
    compute_exact_degrees,
    introduce_inverse_variables,
    to_factored_rationals,
)

# The limit on the candidate forms times the nodes of the equations. It takes about a second to reach.
_MAX_VISITED_NODES = 40_000


@dataclass(frozen=True)
class PolynomialForm:
    """A square polynomial system. `unknowns` lists the original unknowns first, and then the auxiliary ones."""

    unknowns: Sequence[Expr]
    polynomials: Sequence[Expr]
    degrees: Sequence[int]

    @property
    def bezout_number(self) -> int:
        """The number of paths of a total-degree homotopy."""
        return prod(self.degrees)


def minimize_bezout_number(system: System) -> PolynomialForm:
    """Choose which denominators get inverse variables, by a local search for the smallest Bézout number.

    The search starts from the better of no denominators and all of them, and toggles one denominator per step.
    """
    poles = find_denominators(system.equations)
    node_count = len(traverse_postorder(system.equations))
    forms = {subset: build_polynomial_form(system, subset) for subset in ((), tuple(poles))}

    def find_best_subset() -> tuple[Expr, ...]:
        return min(forms, key=lambda subset: forms[subset].bezout_number)

    best_subset = find_best_subset()
    while (len(forms) + len(poles)) * node_count < _MAX_VISITED_NODES:
        for toggled_pole in poles:
            members = set(best_subset) ^ {toggled_pole}
            subset = tuple(pole for pole in poles if pole in members)
            if subset not in forms:
                forms[subset] = build_polynomial_form(system, subset)
        previous_subset = best_subset
        best_subset = find_best_subset()
        if best_subset == previous_subset:
            break
    return forms[best_subset]


def build_model_supplied_form(problem: Problem) -> PolynomialForm | None:
    """Return the polynomial form that the model supplies through `problem.build_polynomial_equations`, if any."""
    if problem.build_polynomial_equations is None:
        return None
    auxiliary_unknowns, equations = problem.build_polynomial_equations()
    unknowns = [*problem.unknowns, *auxiliary_unknowns]
    polynomials = [product.build_numerator() for product in to_factored_rationals(equations)]
    return PolynomialForm(unknowns, polynomials, compute_exact_degrees(polynomials, unknowns))


def build_polynomial_form(system: System, inverted_denominators: Sequence[Expr]) -> PolynomialForm:
    """Introduce an inverse variable for each of `inverted_denominators`, and clear the other denominators.

    Factors that cannot vanish at a solution are removed from the numerators.
    """
    graph = system.unknowns[0].graph
    equations, inverses = introduce_inverse_variables(system.equations, inverted_denominators)
    products = to_factored_rationals(equations)
    nonzero_bases = set(inverses)
    for pole in to_factored_rationals(system.poles):
        nonzero_bases.update(pole.powers)
    polynomials = []
    for product in products:
        powers = {base: exponent for base, exponent in product.powers.items() if base not in nonzero_bases}
        polynomials.append(FactoredRational(graph.one, powers).build_numerator())
    unknowns = [*system.unknowns, *inverses]
    return PolynomialForm(unknowns, polynomials, compute_exact_degrees(polynomials, unknowns))
