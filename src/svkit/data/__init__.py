"""Data directories, corpora of the user's own, and protocols."""
