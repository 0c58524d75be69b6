"""Models learned from a library."""

from pydantic import Field, computed_field

from fewphoton import limits
from fewphoton.schemas.arrays import Vector, empty
from fewphoton.schemas.base import Id, Many, Name, Named, OfProperty, PhotonRate, Reply, Request, Text, Work
from fewphoton.schemas.choices import Allowance, Task

_WEAK_FROM = 0.7  # a calibration's error, as a share of its spread


class Prior(Request):
    chemical: Name
    probability: float = Field(ge=0, le=1e6)


class ModelRequest(Request):
    library_id: Id
    name: Text = ""
    task: Task = "identify"
    property: Text = ""
    """To predict: one of the library's `properties`. Spectra with no value of it are left out."""
    photon_rate_hz: PhotonRate | None = None
    """What the median imported chemical gives with every mirror on; 100,000 if left out. Scans keep their rates."""
    brightness_spread: float | None = Field(default=None, ge=0, le=10)
    allow_for: Many[Allowance] | None = None
    priors: Many[Prior] | None = Field(default=None, min_length=1, max_length=limits.CHEMICALS)
    """A chemical left out is excluded."""
    blanks: Many[Name] = Field(default=[])
    """Labels that are background, besides the blanks of the library."""


class Probability(Reply):
    chemical: str
    probability: float


class CrossValidation(Reply):
    spectra: int
    photons: float
    accuracy: float
    mean_confidence: float
    confidently_wrong: float


class LookAlike(Reply):
    chemical: str
    other: str
    photons: float | None
    """What an ideal spectrometer needs to tell them apart; null if no number would do."""
    duplicate: bool


class Suspect(Reply):
    index: int
    """Of the spectrum in the library."""
    chemical: str
    problem: str
    detail: str


class Reach(Reply):
    index: int
    """Of the spectrum in the library."""
    chemical: str
    range_cm1: tuple[float, float]


class SetAside(Reply):
    chemical: str
    smooth: float
    """The share of its library spectra's light that was an offset or fluorescence."""
    wing: float
    """The share that was the laser's wing."""


class CalibrationSaving(Reply):
    photons: float
    """Predicted for checking a typical sample, if the library's spectrometer differs from this one as they often do."""
    calibrated_photons: float
    """The same once the response is calibrated."""


class HeldOut(Reply):
    index: int
    """Of the spectrum in the library."""
    sample: str
    known: float
    predicted: float
    """By a calibration on other samples alone."""
    outlier: bool


class ValueValidation(Reply):
    """On whole spectra, with no shot noise. Errors and values are in the property's unit."""

    samples: int
    error: float
    """The root mean square error of cross-validation."""
    spread: float
    """The standard deviation of the known values."""
    low: float
    high: float
    components: int
    scaling: str
    """What stood for a spectrum's brightness: `bands`, `total`, `recorded` or `fitted`."""
    points: list[HeldOut]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def weak(self) -> bool:
        """The error is most of the spread, so the spectra say little of the property."""
        return self.error > _WEAK_FROM * self.spread


class Report(Reply):
    cross_validation: CrossValidation | None
    look_alikes: list[LookAlike]
    suspects: list[Suspect]
    used_range_cm1: tuple[float, float] | None = None
    """The part of the instrument's range that masks may use. Null in a model from version 0.1."""
    limited_by: list[Reach] = Field(default_factory=list)
    """A spectrum that ends where that range does, for each end that falls short of the instrument's."""
    set_aside: list[SetAside] = Field(default_factory=list)
    calibration_saving: CalibrationSaving | None = None
    """Null unless the model allows for another spectrometer."""
    value_validation: ValueValidation | None = None
    """Null unless the model predicts."""


class ChemicalSpectrum(Reply):
    chemical: str
    spectrum_hz: Vector


class ModelSummary(Work, Named, OfProperty):
    library_id: str
    task: Task
    channels: int
    range_cm1: tuple[float, float]
    photon_rate_hz: float | None
    """Null when the library was measured on this instrument and not scaled."""
    asked_photon_rate_hz: float | None = None
    """As the request gave it."""
    brightness_spread: float
    allow_for: list[Allowance]
    blanks: list[str]
    response_id: str = ""
    """The response calibration that was applied to the library's imported spectra, if any."""
    n_chemicals: int = 0


class ModelDetails(ModelSummary):
    excluded_channels: list[int]
    report: Report | None = None


class Model(ModelDetails):
    chemicals: list[str] = Field(default_factory=list)
    priors: list[Probability] = Field(default_factory=list)
    shift_cm1: Vector = empty()
    """The channels' centres."""
    spectra: list[ChemicalSpectrum] = Field(default_factory=list)
    """A model that predicts has no chemicals, and here its mean sample alone."""
