"""A whole system: its settings, and the chain from audio to a calibrated score."""
