"""Rigorous tests of given points in ball arithmetic. This package neither tracks paths nor refines points."""
