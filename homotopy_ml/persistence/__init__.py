"""Model files, certificate files, the result store and exported tables."""
