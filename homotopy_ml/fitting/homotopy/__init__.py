"""Global fits from all critical points, by a parameter homotopy in the data."""
