"""A run's record of counts, and the policies that choose its next exposures."""
