"""Finding the line behind a disagreement."""
