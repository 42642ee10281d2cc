"""The ML degree of a model, its critical points for given data, and invariants derived from them."""
