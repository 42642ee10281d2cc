"""A sufficient condition for every local maximum to be global."""

from homotopy_ml.algebra.derivatives import build_jacobian
from homotopy_ml.algebra.modular import find_constants
from homotopy_ml.fitting.general.program import NonlinearProgram


def is_concave(program: NonlinearProgram) -> bool:
    """Return whether the objective is concave in entries that are affine in the parameters, with affine constraints.

    A function counts as affine if its gradient is the same at two random points modulo a prime.
    """
    entries = program.model.select_concave_entries(program.problem)
    if entries is None:
        return False
    rows = build_jacobian([*entries, *program.domain, *program.equations], program.variables)
    derivatives = [derivative for row in rows for derivative in row.values()]
    return find_constants(derivatives).issuperset(derivatives)
