"""Voice activity detectors: from each frame's energy or cepstra to a mask of speech frames."""
