"""Model classes, each of which reduces to a critical-point `Problem`. This package contains no solver."""
