"""Multistart local search with a barrier method."""
