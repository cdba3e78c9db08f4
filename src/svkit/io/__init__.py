"""Reading and writing archives, lists and models."""
