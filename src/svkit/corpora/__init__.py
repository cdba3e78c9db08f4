"""Stage 0: the named corpora, the demo, and a folder of recordings."""
