"""Runs, monitors and batches of counts, with their results."""
