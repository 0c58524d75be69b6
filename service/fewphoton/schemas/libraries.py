"""Libraries of spectra, and the scans that add to them."""

from typing import Literal, Self

from pydantic import Field, model_validator

from fewphoton import limits
from fewphoton.schemas.arrays import Vector, empty
from fewphoton.schemas.base import Amendable, Id, Many, Name, Named, Reply, Request, Seconds, Share, Stored, Work
from fewphoton.schemas.instrument import Instrument
from fewphoton.schemas.run_options import Labels, Position

XUnit = Literal["cm-1", "nm", "pixel"]
ScanMethod = Literal["raster", "hadamard"]


class LibrarySummary(Stored, Named):
    version: int
    parent_id: str
    """The version before this one, if any."""
    copied_from: str = ""
    """The version of another library that this one began as, if any."""
    n_spectra: int
    n_chemicals: int


class ListedLibrary(LibrarySummary):
    newest_id: str
    """Its newest version, which alone can be changed."""


class ReadFile(Reply):
    name: str
    format: str
    n_spectra: int
    notes: list[str]


class Replicates(Reply):
    chemical: str
    n_spectra: int


class LibraryDetails(LibrarySummary):
    chemicals: list[str]
    blanks: list[str]
    """Labels that models take as background."""
    replicates: list[Replicates]
    files: list[ReadFile]


class Library(LibraryDetails, ListedLibrary):
    earlier_id: str
    """`parent_id`, if that version is on this installation."""
    warnings: list[str]
    """Why spectra of it cannot be learned from on the instrument as it is."""


class Spectrum(Reply):
    index: int
    chemical: str
    source: str
    """A file's name or a scan's id."""
    x_unit: XUnit
    x: Vector
    y: Vector


class Spectra(Reply):
    spectra: list[Spectrum]


class Addition(Request):
    scan_id: Id
    chemical: Name
    blank: bool = False


class Relabelling(Request):
    """Of one spectrum by `index`, or of all that are labelled `chemical`."""

    index: int | None = Field(default=None, ge=0)
    chemical: Name | None = None
    to: Name

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.index is None) == (self.chemical is None):
            raise ValueError("Give either index or chemical")
        return self


class ScannedLibraryRequest(Request):
    name: Name
    add: Many[Addition] = Field(min_length=1, max_length=limits.CHEMICALS)


class VersionRequest(Request):
    """Indices and labels are those of the version that is changed."""

    name: Name | None = None
    """With a new one, a version that is not the newest is copied into a library of its own."""
    add: Many[Addition] = Field(default=[], max_length=limits.CHEMICALS)
    relabel: Many[Relabelling] = Field(default=[], max_length=limits.CHEMICALS)
    drop: Many[int] = Field(default=[])


class ScanRequest(Request, Position, Labels):
    method: ScanMethod = "raster"
    precision: Share = 0.01
    """Stop when the noise in a channel is this share of the tallest band."""
    max_exposure_s: Seconds = 300


class ScanSummary(Work, Position, Labels, Amendable):
    method: ScanMethod
    precision: float
    max_exposure_s: float
    exposure_s: float = 0
    photons: int = 0
    precision_reached: float | None = None
    target_met: bool = False


class Scan(ScanSummary):
    shift_cm1: Vector = empty()
    spectrum_hz: Vector = empty()
    """Corrected for dark counts, leakage and dead time."""
    spectrum_sd_hz: Vector = empty()
    dwell_s: Vector = empty()
    """The total for each mask, like `counts`."""
    counts: list[int] = Field(default_factory=list)
    instrument: Instrument
    software_version: str
