"""Maps of a predicted value."""
