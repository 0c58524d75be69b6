"""The prior over spectra, its strangers, and learning it from a library."""
