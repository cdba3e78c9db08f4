"""Running a recipe: its options and work directory, and deciding what may be skipped."""
