"""What the readers return, and how they refuse."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

XUnit = Literal["cm-1", "nm", "pixel"]
Floats = NDArray[np.float64]


class FormatError(ValueError):
    """A file cannot be read as it is. The message names the file, the line, the cause and the remedy."""


@dataclass(frozen=True, eq=False)
class ReadSpectrum:
    """`x` ascends, and spectra on one axis share one `x` array. `y` is as the file has it."""

    chemical: str
    x_unit: XUnit
    x: Floats
    y: Floats


@dataclass(frozen=True, eq=False)
class ReadFile:
    """`notes` are sentences that tell the user how the file was read."""

    name: str
    format: str
    notes: tuple[str, ...]
    spectra: tuple[ReadSpectrum, ...]


@dataclass(frozen=True, eq=False)
class LabelledTable:
    """`values` has one observation a row; `labels` is None when the table has no label column."""

    labels: tuple[str, ...] | None
    values: Floats


def label_key(label: str) -> str:
    """Labels with the same key, which ignores case and spacing, are one chemical."""
    return "".join(label.casefold().split())
