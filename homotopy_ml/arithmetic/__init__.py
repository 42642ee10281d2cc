"""Number types, and the two routines that all kernels share: the tape interpreter and LU factorization."""
