"""Exact symbolic expressions: parsing, derivatives, factorization, and compilation to tapes for the kernels."""
