"""Diagonal Gaussian mixtures: training, adaptation and scoring, on arrays."""
