"""Score normalisation and calibration. Arrays in, arrays out; no files."""
