"""Using a trained model on single recordings: the Python API, which the tools call too."""
