"""Stacks of counts in, and a map's layers out."""
