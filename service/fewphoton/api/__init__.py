"""The REST API: a thin layer over `fewphoton.lab`."""
