"""Libraries of spectra, and how this instrument sees them."""
