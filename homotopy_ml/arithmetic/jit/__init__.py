"""Compilation of kernels with Numba: SIMD code generation and the on-disk cache."""
