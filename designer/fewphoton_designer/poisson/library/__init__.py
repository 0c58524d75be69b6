"""Spectra onto channels: rebinning, spikes, smooth shapes and replicates."""
