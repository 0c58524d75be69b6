"""The formats of exports."""

from typing import Literal

RunsFormat = Literal["csv", "json", "hdf5"]
MasksFormat = Literal["csv", "mat", "images"]
