"""Calibrations, and direct control of the mirrors."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fewphoton import limits
from fewphoton.schemas.arrays import Mask, Masks, Vector, empty
from fewphoton.schemas.base import Act, Id, Many, Name, Reply, Request, Rows, Seconds, Share, Work
from fewphoton.schemas.choices import Standard
from fewphoton.schemas.instrument import CalibrationKind, Instrument
from fewphoton.schemas.run_options import Labels

Pattern = Literal["on", "off", "band"]
ReadingName = Literal["shift_channels", "throughput_change", "dark_change"]
RecordedKind = Literal[CalibrationKind, "connections", "override"]
Standing = Literal["", "in_force", "superseded", "unconfirmed", "withdrawn"]
_SCANNING = {"standard", "precision", "max_exposure_s"}
_FIELDS_BY_KIND = {
    "dark": {"exposure_s", "confirm"},
    "leakage": {"exposure_s", "confirm"},
    "axis": _SCANNING,
    "response": {"library_id", "scans"},
    "check": {*_SCANNING, "exposure_s", "max_shift_channels", "max_throughput_change", "max_dark_change"},
}


class ScanOf(Request):
    scan_id: Id
    chemical: Name | None = None
    """As the library calls it. Default: the scan's `sample`."""


class CalibrationRequest(Request):
    kind: CalibrationKind
    """dark: laser blocked. leakage: a bright sample. axis, check: a standard. response: from earlier scans."""
    exposure_s: float = Field(default=10, ge=0.01, le=limits.EXPOSURE_S)
    """dark, leakage, check: the time with all mirrors on or off."""
    confirm: bool = False
    """dark, leakage: put the value in force however far it is from the one before."""
    standard: Standard = "cyclohexane"
    """axis, check: what is in place."""
    precision: Share = 0.01
    """axis, check: as for a scan, like `max_exposure_s`."""
    max_exposure_s: Seconds = 300
    library_id: Id | None = None
    """response: the imported library."""
    scans: Many[ScanOf] = Field(default=[], max_length=20)
    """response: two or more of that library's chemicals, scanned on this instrument."""
    max_shift_channels: float = Field(default=0.5, gt=0, le=100)
    max_throughput_change: float = Field(default=0.2, gt=0, le=100)
    """Relative, like `max_dark_change`."""
    max_dark_change: float = Field(default=0.5, gt=0, le=100)

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        changed = self.model_dump(exclude_defaults=True).keys() - {"kind"}
        if unused := sorted(changed - _FIELDS_BY_KIND[self.kind]):
            raise ValueError(f"The kind {self.kind} does not use {', '.join(unused)}")
        if self.kind == "response" and not (self.library_id and len(self.scans) >= 2):
            raise ValueError("The kind response needs library_id, and two or more scans of its chemicals")
        return self


class Band(Reply):
    tabulated_cm1: float
    """The weighted mean of lines that the instrument does not resolve."""
    found_cm1: float
    """On the axis that was in force."""
    residual_cm1: float
    """What is left on the fitted axis."""


class Match(Reply):
    scan_id: str
    chemical: str
    explained: float
    """The share of the scan's bands that the library's spectrum accounts for."""
    brightness: float
    """Relative to the other scans."""


class Reading(Reply):
    name: ReadingName
    value: float
    limit: float
    passed: bool
    advice: str


class CalibrationSummary(Work):
    """A figure is null until it is known, and where the kind does not measure it."""

    kind: RecordedKind
    """`connections` is a connection test that failed or ended a failure, and `override` an operator's override."""
    instrument_id: str
    outcome: str = ""
    """The result in a sentence."""
    standard: str = ""
    library_id: str = ""
    exposure_s: float = 0
    dark_rate_hz: float | None = None
    dark_rate_sd_hz: float | None = None
    leakage: float | None = None
    leakage_sd: float | None = None
    shift_channels: float | None = None
    """How far the axis in force was off, where it was worst."""
    axis_sd_channels: float | None = None
    """The fitted axis's uncertainty, where it is largest."""
    band_rate_hz: float | None = None
    """The light in the standard's bands."""
    blur_channels: float | None = None
    """The standard deviation of the line shape that this instrument adds to the library's."""
    passed: bool | None = None
    """Of a check or a connection test."""
    doubt: str = ""
    """Why its value is not put in force until it is confirmed."""
    confirmed: Act | None = None
    withdrawn: Act | None = None


class ListedCalibration(CalibrationSummary):
    standing: Standing = ""
    """Empty for what sets no value, has not finished, or belongs to another instrument."""


class CalibrationDetails(CalibrationSummary):
    instrument: Instrument
    """As it was before."""
    shift_cm1: Vector = empty()
    """The channels' centres, after an axis calibration the new ones."""
    spectrum_hz: Vector = empty()
    """The scan of the standard."""
    fitted_hz: Vector = empty()
    edges_cm1: Vector = empty()
    """The new axis."""
    throughput: Vector = empty()
    """Photons a second in each channel, for a unit of the library's intensity."""
    library_shift_cm1: float = 0
    """What a response adds to the library's axis."""
    bands: list[Band] = Field(default_factory=list)
    matches: list[Match] = Field(default_factory=list)
    readings: list[Reading] = Field(default_factory=list)
    """Of a check."""


class Calibration(CalibrationDetails, ListedCalibration):
    pass


class AlignmentRequest(Request):
    pattern: Pattern = "on"
    band_cm1: tuple[float, float] | None = None
    """For the pattern `band`: every channel that touches it is on."""
    dwell_s: float = Field(default=0.2, ge=0.01, le=10)
    """Of one reading."""
    duration_s: Seconds = 300
    """On the wall clock. It then ends by itself, so that a forgotten one frees the instrument."""

    @model_validator(mode="after")
    def _band_comes_whole(self) -> Self:
        if (self.pattern == "band") != (self.band_cm1 is not None):
            raise ValueError("Give band_cm1 with the pattern band, and only then")
        return self


class AlignmentSummary(Work):
    pattern: Pattern
    band_cm1: tuple[float, float] | None
    dwell_s: float
    duration_s: float
    readings: int = 0
    rate_hz: float = 0
    """The latest reading: raw counts a second."""
    peak_rate_hz: float = 0


class Alignment(AlignmentSummary):
    mask: Mask = empty()
    rates_hz: Vector = empty()
    """The last 300 readings, oldest first."""


class PlayRequest(Request, Labels):
    masks: Rows[Annotated[int, Field(ge=0, le=1)]] = Field(min_length=1, max_length=limits.MASKS)
    dwell_s: Many[Seconds]
    """One for each mask, or one for all."""

    @model_validator(mode="after")
    def _a_dwell_each(self) -> Self:
        if len(self.dwell_s) == 1:
            self.dwell_s = self.dwell_s * len(self.masks)
        if len(self.dwell_s) != len(self.masks):
            raise ValueError(f"Give one dwell_s for each of the {len(self.masks)} masks, or one for all")
        if sum(self.dwell_s) > limits.EXPOSURE_S:
            raise ValueError(f"dwell_s may sum to at most {limits.EXPOSURE_S:g} s")
        return self


class PlaySummary(Work, Labels):
    n_masks: int
    exposure_s: float = 0
    photons: int = 0


class Play(PlaySummary):
    masks: Masks
    asked_dwell_s: Vector
    dwell_s: Vector
    """The time that each mask really had. It is 0 for one that was not reached."""
    counts: list[int]
    """Raw, one for each mask."""
    instrument: Instrument
