"""The instrument, the simulator and its sample."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from fewphoton import limits
from fewphoton.schemas.arrays import Vector
from fewphoton.schemas.base import (
    Act,
    Fields,
    Id,
    Many,
    Name,
    PhotonRate,
    Rate,
    Reply,
    Request,
    Rows,
    Seconds,
    Seed,
    Text,
    all_optional,
)
from fewphoton.schemas.choices import CheckState, Standard
from fewphoton.schemas.service import Reservation

Delay = Annotated[float, Field(ge=0, le=60)]
CalibrationKind = Literal["dark", "leakage", "axis", "response", "check"]


class DetectorFields(Fields):
    dark_rate_hz: Rate = 0
    leakage: float = Field(default=0, ge=0, le=0.5)
    """The share of a channel's light that passes when its mirrors are off."""
    dead_time_s: float = Field(default=0, ge=0, le=1e-3)
    afterpulsing: float = Field(default=0, ge=0, le=0.5)


class Detector(Request, DetectorFields):
    pass


class Timing(Request):
    min_dwell_s: Seconds = 1e-6
    time_step_s: Seconds = 1e-7
    shared_dwell: bool = False
    """Every entry of a list has the same dwell."""
    mask_capacity: int = Field(default=400, ge=1, le=2**20)
    switch_time_s: Delay = 0
    readout_time_s: Delay = 0
    round_trip_s: Delay = 0
    reload_time_s: float = Field(default=0, ge=0, le=limits.EXPOSURE_S)


class Moves(Fields):
    move_time_s: Delay = 0
    """To go to a position and settle."""
    flyback_s: Delay = 0
    """From the end of a swept line to the start of the next."""
    min_sweep_dwell_s: Seconds | None = None
    """The shortest dwell of a pixel in a swept line. Null if it cannot count while it moves."""
    whole_frames: bool = False
    """It cannot stop or skip a line. Each frame has one mask, and longer dwells are made by adding frames up."""


class NamedPosition(Reply):
    name: str
    x_um: float
    y_um: float


class Scanner(Reply, Moves):
    field_um: tuple[float, float]
    """Its width and height. Positions are from its top left corner."""
    raster: tuple[int, int] | None
    """The rows and columns that every map must have, if it gives only whole frames."""
    positions: list[NamedPosition]
    """From the instrument's file. A run's `position` is one of these names."""


class Hardware(Reply):
    detector: Detector
    timing: Timing


class Check(Reply):
    state: CheckState
    """`failed` stops runs, monitors and maps. `due` is a day after the last check passed, or before the first."""
    detail: str
    """In a sentence or two."""
    calibration_id: str = ""
    """Of the check that failed, or else the last that passed."""
    checked_at: datetime | None = None
    override: Act | None = None


class Instrument(Hardware):
    id: str = ""
    """Changes with the devices, the geometry or the detector. A calibration holds for one id alone."""
    calibration_ids: list[str] = Field(default_factory=list)
    """The dark, leakage and axis calibrations behind these values."""
    name: str
    simulated: bool
    channels: int
    edges_cm1: Vector
    excluded_channels: list[int]
    blur_channels: float
    check: Check | None = None
    """Null in a record from version 0.1."""


class CalibrationAge(Reply):
    kind: CalibrationKind
    id: str
    created_at: datetime
    age_s: float
    outcome: str
    library_id: str = ""
    passed: bool | None = None


class InstrumentState(Instrument):
    state: Literal["idle", "busy", "fault"]
    """`fault` lasts from a device's fault until it next works."""
    connected: bool
    """The ports are open. They are opened when something is measured."""
    fault: str
    """The last device fault since the service started, with its remedy."""
    fault_at: datetime | None
    current_id: str
    """The work that has the instrument, if any."""
    queued: int
    reservation: Reservation | None = None
    scanner: Scanner | None = None
    """Null if the focus cannot be moved."""
    calibration: list[CalibrationAge]
    """The newest of each kind, and of `response` one for each library."""


class Finding(Reply):
    link: str
    status: Literal["ok", "failed", "skipped"]
    detail: str
    remedy: str


class Diagnosis(Reply):
    ok: bool
    findings: list[Finding]

    @classmethod
    def of(cls, findings: Sequence[Any]) -> Self:
        """From the drivers' findings."""
        ok = all(finding.status == "ok" for finding in findings)
        return cls.model_validate({"ok": ok, "findings": findings}, from_attributes=True)


class Faults(Request):
    """Of the simulator. What is left out is switched off."""

    unplugged: bool = False
    lose_reply_after: int | None = Field(default=None, ge=0, le=10**12)
    """This many more exposures succeed, then one list fails and this clears."""
    laser_off: bool = False
    saturated: bool = False


class Simulator(Reply, DetectorFields):
    channels: int = Field(le=limits.CHANNELS)
    range_cm1: tuple[float, float]
    blur_channels: float
    switch_time_s: float
    round_trip_s: float
    min_dwell_s: float
    time_step_s: float
    mask_capacity: int
    field_um: tuple[float, float] = (0, 0)
    """The scanner's. This and the next four are 0 in a run from version 0.1."""
    focus_um: float = 0
    """How far off the light that spills into the focus comes from."""
    move_time_s: float = 0
    flyback_s: float = 0
    min_sweep_dwell_s: float = 0
    """0 is a stage, which cannot count while it moves."""
    realtime: bool
    seed: Seed | None
    """Null draws other photons every time."""


class SimulatorRequest(all_optional(Simulator)):  # type: ignore[misc]
    """What is left out stays as it is. The simulator checks the ranges."""


class Part(Request):
    chemical: Name
    fraction: float = Field(ge=0, le=1000)


class SampleRequest(Request):
    spectrum_hz: Many[Rate] | None = Field(default=None, max_length=limits.CHANNELS)
    library_id: Id | None = None
    chemical: Name | None = None
    mixture: Many[Part] | None = Field(default=None, min_length=1, max_length=limits.CHEMICALS)
    """Each chemical's spectrum times its fraction, summed."""
    scene: Rows[Text] | None = Field(default=None, min_length=1)
    """Rows of chemicals' names, empty for nothing. It fills the scanner's field."""
    tablet: bool = False
    """A made-up scene of the library's chemicals: grains, specks, and some grains of a substance that it lacks."""
    map_index: int | None = Field(default=None, ge=0, le=2**31)
    """One of the library's imported `maps`, which then fills the scanner's field."""
    standard: Standard | None = None
    """A calibration standard, synthesised from its tabulated shifts."""
    photon_rate_hz: PhotonRate | None = None
    """As for a model: the rate of the library's median chemical. Or that of a standard, or a map's median pixel."""
    brightness: float = Field(default=1, ge=0, le=1e6)
    at_once: bool = False
    """Swap the sample now, even during a run. Otherwise the runs already queued are measured first."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        of_library = [self.chemical, self.mixture, self.scene, self.tablet or None, self.map_index]
        if sum(source is not None for source in (self.spectrum_hz, self.standard, *of_library)) != 1:
            raise ValueError(
                "Give exactly one of spectrum_hz, chemical, mixture, scene, tablet, map_index and standard"
            )
        if self.scene and not (self.scene[0] and len(set(map(len, self.scene))) == 1):
            raise ValueError("Every row of a scene needs the same number of names, and at least one")
        if self.standard and self.library_id:
            raise ValueError("A standard comes from no library: leave out library_id")
        if any(each is not None for each in of_library) and self.library_id is None:
            raise ValueError("A chemical, mixture, scene, tablet or map needs the library_id of its library")
        if self.spectrum_hz is not None and (self.library_id or self.photon_rate_hz):
            raise ValueError("spectrum_hz is taken as it is: leave out library_id and photon_rate_hz")
        return self


class Sample(Reply):
    spectrum_hz: Vector
    """Of a scene, the mean."""
    photon_rate_hz: float
    """With every mirror on."""
    description: str = ""
    """Empty while no sample is in place."""
    library_id: str = ""
    parts: list[Part] = Field(default_factory=list)
    """Of a chemical or a mixture from that library."""
    standard: str = ""
    brightness: float = 1
    synthetic: bool = False
