"""Drivers for mirror arrays, one module a device."""
