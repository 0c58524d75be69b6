"""Drivers for photon counters, one module a device."""
