"""What the readers return, what they accept, and how they refuse."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewphoton import limits
from fewphoton.schemas.choices import XUnit as XUnit

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Position = tuple[float, float]  # x and y on the sample
PositionUnit = Literal["", "um"]

# Limits on one import.
MAX_BYTES = limits.UPLOAD_BYTES  # once unpacked, like the next
MAX_FILES = limits.UPLOAD_FILES
MAX_SPECTRA = 100_000
MAX_VALUES = 50_000_000
MAX_TABLE_BYTES = 2**24  # of a list of samples or values, once unpacked
# Limits on one text file and one spectrum.
MAX_LINES = 5_000_000
MAX_POINTS = 100_000

EXPORT_AGAIN = "Copy or export the file again."
OTHER_AXIS = "its axis is not Raman shift, wavelength or pixels. Export it in cm-1 or nm."


class FormatError(ValueError):
    """A file cannot be read as it is. The message names the file, the line, the cause and the remedy."""


class Refusal(Exception):
    """A reader's cause and remedy, which `naming` turns into a FormatError."""

    def __init__(self, message: str, line: int | np.integer | None = None) -> None:
        super().__init__(message)
        self.line = line


class OtherFormat(Refusal):
    """No reader knows the file's format, though its export may lie beside it."""


@contextmanager
def naming(name: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):  # Damaged numbers overflow; they are refused once they are not finite.
            yield
    except Refusal as refusal:
        place = name if refusal.line is None else f"{name}, line {refusal.line}"
        raise FormatError(f"{place}: {refusal}") from refusal.__cause__


@contextmanager
def unpacking(kind: str, remedy: str = EXPORT_AGAIN) -> Iterator[None]:
    """Around another project's parser, which may raise anything on a damaged file."""
    try:
        yield
    except Refusal:
        raise
    except ImportError as error:
        raise Refusal(f'{kind} files need an extra. Install it with: pip install ".[formats]"') from error
    except Exception as error:
        raise Refusal(f"this {kind} file is cut short or damaged. {remedy}") from error


def limit(count: float, most: int, things: str) -> None:
    if count > most:
        raise Refusal(f"more than {most:,} {things}, which is the limit. Import less at a time.")


class Known(NamedTuple):
    """A sample's value of one property, such as a concentration."""

    name: str
    unit: str
    value: float


@dataclass(frozen=True, eq=False)
class Trace:
    """A spectrum as a reader finds it, in the file's order of points. `name` is empty unless the file gives one."""

    x: Floats
    y: Floats
    name: str = ""
    position: Position | None = None
    says: str = ""  # what the file calls this one, where that differs between its spectra
    properties: tuple[Known, ...] = ()


@dataclass(eq=False)
class Found:
    """What a reader finds in one file. `x_unit` is None when nothing marks the axis.

    With `labelled`, the names come from a label column, and outrank the request. Otherwise they are headings.
    `says` is what the file calls its technique and its values. A file of several measurements gives each as a `part`.
    """

    format: str
    x_unit: XUnit | None
    traces: list[Trace]
    notes: list[str] = field(default_factory=list)
    labelled: bool = False
    says: list[str] = field(default_factory=list)
    laser_nm: float | None = None
    position_unit: PositionUnit = ""
    part: str = ""


@dataclass(frozen=True, eq=False)
class ReadSpectrum:
    """`x` ascends, and spectra on one axis share one `x` array. `y` is as the file has it."""

    chemical: str
    x_unit: XUnit
    x: Floats
    y: Floats
    position: Position | None = None
    not_raman: str = ""  # what it is instead, if the file shows that
    properties: tuple[Known, ...] = ()


@dataclass(frozen=True, eq=False)
class ReadFile:
    """`notes` are sentences that tell the user how the file was read."""

    name: str
    format: str
    notes: tuple[str, ...]
    spectra: tuple[ReadSpectrum, ...]
    says: str = ""
    position_unit: PositionUnit = ""


@dataclass(frozen=True, eq=False)
class LabelledTable:
    """`values` has one observation a row; `labels` is None when the table has no label column."""

    labels: tuple[str, ...] | None
    values: Floats
    headings: tuple[str, ...] = ()  # of its values' columns, if it has any


def label_key(label: str) -> str:
    """Labels with the same key, which ignores case, spacing and a final full stop, are one chemical."""
    return "".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
