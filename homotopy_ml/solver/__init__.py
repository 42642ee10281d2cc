"""Isolated roots and positive-dimensional components of systems of polynomial or rational equations."""
