"""Finds the measured data, which is other people's work and not part of the project."""

import os
from pathlib import Path


def data_dir():
    folder = os.environ.get("FEWPHOTON_DATA", "")
    if not folder or not Path(folder).is_dir():
        raise FileNotFoundError("Set FEWPHOTON_DATA to the folder of measured data; see docs/development.md.")
    return Path(folder)
