"""Exponential families, whose log-likelihood is concave in the natural parameters."""
