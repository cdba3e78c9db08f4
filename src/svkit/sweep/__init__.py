"""Sweeps: a recipe's stages for each of many settings, and the results side by side."""
