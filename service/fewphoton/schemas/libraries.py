"""Libraries of spectra, and the scans that add to them."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fewphoton import limits
from fewphoton.schemas.arrays import Indices, Vector, empty
from fewphoton.schemas.base import (
    Amendable,
    Id,
    Many,
    Name,
    Named,
    Reply,
    Request,
    Seconds,
    Share,
    Stored,
    Text,
    Value,
    Work,
)
from fewphoton.schemas.choices import ScanMethod, XUnit
from fewphoton.schemas.instrument import Instrument
from fewphoton.schemas.run_options import Labels, Position

PositionUnit = Literal["", "um"]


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
    says: str = ""
    """What the file calls its technique, its axis and its values."""
    position_unit: PositionUnit = ""
    """Of its spectra's positions. Empty where they count pixels, or the file does not say."""


class Replicates(Reply):
    chemical: str
    n_spectra: int


class MapInLibrary(Reply):
    """A file whose spectra have positions."""

    source: str
    rows: int
    columns: int
    width_um: float | None
    """Null, like the height, if the file gives no unit."""
    height_um: float | None


class Property(Reply):
    """A number that is known of its samples, such as a concentration."""

    name: str
    unit: str
    n_spectra: int
    """That have a value."""
    low: float
    high: float


class KnownValue(Reply):
    name: str
    value: float


class LibraryDetails(LibrarySummary):
    chemicals: list[str]
    blanks: list[str]
    """Labels that models take as background."""
    replicates: list[Replicates]
    files: list[ReadFile]
    maps: list[MapInLibrary] = Field(default_factory=list)
    properties: list[Property] = Field(default_factory=list)


class Library(LibraryDetails, ListedLibrary):
    earlier_id: str
    """`parent_id`, if that version is on this installation."""
    warnings: list[str]
    """Why spectra of it cannot be learned from on the instrument as it is."""
    labels_may_be_values: bool
    """Its labels are all numbers, and it has no properties. If they are values, say so with `labels_as`."""


class Spectrum(Reply):
    index: int
    chemical: str
    source: str
    """A file's name or a scan's id."""
    x_unit: XUnit
    x: Vector
    y: Vector
    position: list[float] = Field(default_factory=list)
    """x and y on the sample, in its file's `position_unit`. Empty if it has none."""
    not_raman: str = ""
    """What it is instead, if its file shows that."""
    properties: list[KnownValue] = Field(default_factory=list)


class Spectra(Reply):
    spectra: list[Spectrum]


class MapPicture(MapInLibrary):
    """Each list has one entry a pixel, row after row."""

    spectrum_index: Indices
    """In the library. -1 where the map has no spectrum."""
    intensity: Vector
    """The mean over the band that was asked for, or else over the whole spectrum."""
    colour: Indices
    """0xRRGGBB. Pixels of like colour have like spectra."""


class MeanSpectrum(Reply):
    x_unit: XUnit
    x: Vector
    y: Vector
    n_spectra: int


class Pick(Request):
    chemical: Name
    pixels: Many[Annotated[int, Field(ge=0, le=2**31)]] = Field(min_length=1, max_length=limits.MAP_PIXELS)
    """Numbered from 0, row after row."""


class Picks(Reply):
    picks: list[Pick]


class PickedLibraryRequest(Request):
    name: Name
    picks: Many[Pick] = Field(default=[], max_length=limits.CHEMICALS)
    purest: int | None = Field(default=None, ge=2, le=limits.PUREST)
    """In place of picks, this many of the map's purest spectra."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.picks) == bool(self.purest):
            raise ValueError("Give either picks or purest")
        return self


class Addition(Request):
    scan_id: Id
    chemical: Name
    blank: bool = False


class Target(Request):
    """One spectrum by `index`, or all that are labelled `chemical`."""

    index: int | None = Field(default=None, ge=0)
    chemical: Name | None = None

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.index is None) == (self.chemical is None):
            raise ValueError("Give either index or chemical")
        return self


class Relabelling(Target):
    to: Name


class TypedValue(Target):
    value: Value | None
    """Null clears it."""


class PropertyName(Request):
    name: Name
    unit: Text | None = None
    """Default: the one that it has. Another unit converts no value."""


class PropertyChange(PropertyName):
    values: Many[TypedValue] = Field(default=[])


class LabelValue(Reply):
    chemical: str
    value: float | None
    """Null unless all its spectra have the same."""
    differs: bool
    """Its spectra have different values."""


class PropertyValues(Reply):
    values: list[LabelValue]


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
    properties: Many[PropertyChange] = Field(default=[], max_length=limits.PROPERTIES)
    """A name that the library lacks makes a new property."""
    labels_as: PropertyName | None = None
    """The labels are this property's values."""
    is_raman: bool = False
    """Take all its spectra as Raman, whatever their files say."""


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
