"""Exact algebra by Gröbner bases modulo primes: root counts, root enclosures and irreducible components."""
