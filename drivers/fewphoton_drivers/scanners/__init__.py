"""Drivers for what moves the focus over the sample, one module a device."""
