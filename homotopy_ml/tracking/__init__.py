"""Path tracking: the predictor-corrector kernel, adaptive precision, parameter homotopies and endgames."""
