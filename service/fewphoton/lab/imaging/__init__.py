"""Chemical maps: made by the instrument, by a client's own scanner, or from counts that exist already."""
