from fractions import Fraction
from itertools import islice

import numpy as np

from homotopy_ml.groebner.f4 import iterate_prime_fields
from homotopy_ml.groebner.rur import reconstruct_integer_vector
from homotopy_ml.runtime.budget import WorkBudget


def reconstruct_from_primes(values, prime_count):
    primes = [field.prime for field in islice(iterate_prime_fields(2**31), prime_count)]
    images = {p: np.array([x.numerator * pow(x.denominator, -1, p) % p for x in values]) for p in primes}
    return reconstruct_integer_vector(images, WorkBudget(10))


def test_vector_is_multiplied_by_its_common_denominator():
    assert reconstruct_from_primes([Fraction(1, 6), Fraction(-3, 10), Fraction(7)], 4).tolist() == [5, -9, 210]


def test_large_entries_that_cancel_in_the_combination_need_more_primes():
    first_weight, second_weight = np.random.default_rng(0).integers(2**10, size=2).tolist()
    values = [second_weight * 3**200, -first_weight * 3**200]
    assert reconstruct_from_primes(values, 4) is None
    assert reconstruct_from_primes(values, 20).tolist() == values
