"""The constrained objective of any model, and the refinement and ranking of candidates for its maximum."""
