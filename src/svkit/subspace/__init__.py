"""Subspace models and vector back ends. Arrays in, arrays out; no files."""
