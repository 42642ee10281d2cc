"""Gaussian models whose concentration matrices form an affine space."""
