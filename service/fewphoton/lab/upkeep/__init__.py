"""Keeping the instrument and its models true: calibrations and audits."""
