"""The instrument, and what uses it without a model."""
