"""Human-readable output: score equations, lists of critical points, progress messages and plots."""
