"""Matplotlib figures of fits, roots and the catalogue graph."""
