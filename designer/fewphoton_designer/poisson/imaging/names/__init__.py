"""A name for each pixel."""
