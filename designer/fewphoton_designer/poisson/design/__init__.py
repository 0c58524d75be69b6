"""The metric, the search for masks, the bank and the baselines."""
