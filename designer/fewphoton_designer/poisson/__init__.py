"""Photon-counting design and inference: library, model, design, measurement, result."""
