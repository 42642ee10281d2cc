"""Read and write systems of equations in the formats of other solvers."""
