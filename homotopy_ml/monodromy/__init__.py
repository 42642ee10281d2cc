"""Monodromy, the trace test and witness sets."""
