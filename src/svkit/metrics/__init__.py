"""Detection error rates and their confidence intervals, on plain arrays."""
