"""An amount of each chemical for each pixel."""
