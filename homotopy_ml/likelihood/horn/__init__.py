"""Horn pairs: the closed-form estimators of models of ML degree 1."""
