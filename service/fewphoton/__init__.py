"""The controller for a compressive Raman spectrometer."""
