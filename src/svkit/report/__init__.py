"""Results of a scored trial list, as numbers, tables, plots and one page."""
