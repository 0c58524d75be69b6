"""What is asked of a sample, and the calls that put a question to a model."""
