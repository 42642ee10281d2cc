"""The graph of relations between models, and the rules that derive them."""
