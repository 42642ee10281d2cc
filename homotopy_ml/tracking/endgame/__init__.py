"""Endgames, which classify the endpoints of paths that diverge or end at singular points."""
