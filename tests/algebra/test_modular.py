import subprocess
import sys

import sympy

import homotopy_ml as hml
from homotopy_ml.algebra.modular import PRIME, draw_prime

# The prime that release 0.1.0 used for every zero test.
FIXED_PRIME = 3_871_904_517_326_845_157


def test_drawn_primes_have_an_imaginary_unit():
    primes = {draw_prime() for _ in range(20)}
    assert len(primes) == 20
    assert all(sympy.isprime(prime) and prime % 4 == 1 and prime.bit_length() == 62 for prime in primes)


def test_another_process_draws_another_prime():
    script = "from homotopy_ml.algebra.modular import PRIME; print(PRIME)"
    assert int(subprocess.check_output([sys.executable, "-c", script])) != PRIME


def test_coefficient_equal_to_a_fixed_prime_is_nonzero():
    # A conic that is not tangent to the line p0 + p1 + p2 = 0 has ML degree 2.
    model = hml.DiscreteModel(["1", "t", f"{FIXED_PRIME} t^2"])
    assert hml.ml_degree(model, seed=1).degree == 2
    assert len(hml.solve([f"{FIXED_PRIME} (x - 1)", "x^2 - 1"], seed=1).solutions) == 1
