"""Measurements and their results."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from fewphoton import limits
from fewphoton.schemas.base import (
    Count,
    Id,
    Many,
    Mask,
    Masks,
    Name,
    Reply,
    Request,
    Rows,
    Seconds,
    Share,
    Text,
    Vector,
    Work,
    empty,
)
from fewphoton.schemas.instrument import Detector, Instrument, Simulator, Timing
from fewphoton.schemas.models import Probability

Mode = Literal["fixed", "sequential", "adaptive"]
Verdict = Literal["", "identified", "unknown", "inconclusive", "quantified"]


class Tag(Request):
    key: Annotated[Name, StringConstraints(pattern="^[^=]+$")]
    value: Text = Field(coerce_numbers_to_str=True)


class Labels(Request):
    sample: Text = ""
    """The sample's name. It has no effect on the result."""
    notes: Annotated[str, StringConstraints(max_length=limits.NOTES_LENGTH)] = ""
    metadata: Many[Tag] = Field(default=[], max_length=limits.METADATA_ITEMS)


class Criteria(Request):
    confidence: Share = 0.99
    closed_set: bool = False
    """True asserts that the sample is in the library."""
    precision: Share | None = None
    """To quantify: the largest standard deviation of a fraction. A run that can go on takes its design's."""


class MeasureRequest(Criteria, Labels):
    design_id: Id
    mode: Mode = "adaptive"
    max_exposure_s: Seconds | None = None
    """Default: 10 s, or the design's plan if that is longer."""


class RunRequest(MeasureRequest):
    external: bool = False
    """The client's own hardware measures."""
    detector: Detector | None = None
    """Of an external run, like `timing`. Default: what the design was made for."""
    timing: Timing | None = None


class MonitorRequest(MeasureRequest):
    interval_s: float = Field(default=1, ge=0, le=86_400)
    """From the start of one run to the start of the next."""
    max_runs: int | None = Field(default=None, ge=1)


class CountsRequest(Request):
    counts: Many[Count]
    trip: int | None = Field(default=None, ge=0)
    """The run's `trips` when these exposures were handed out. With it, counts sent twice are taken once."""


class InferRequest(Criteria):
    counts: Rows[Count] = Field(min_length=1, max_length=limits.INFER_ROWS)
    detector: Detector | None = None
    """Default: what the design was made for."""


class ReinferRequest(Request):
    """The criteria default to the first run's."""

    model_id: Id
    confidence: Share | None = None
    closed_set: bool | None = None
    precision: Share | None = None


class Abundance(Reply):
    chemical: str
    amount: float
    amount_sd: float
    fraction: float
    sd: float


class Answer(Reply):
    verdict: Verdict = ""
    """Empty until the run is done."""
    reason: str = ""
    advice: str = ""
    chemical: str = ""
    """Empty unless identified."""
    best_match: str = ""
    confidence: float = 0
    stranger_probability: float = 0
    closed_set: bool


class Result(Answer):
    posterior: list[Probability] = Field(default_factory=list)
    spectrum_hz: Vector = empty()
    spectrum_sd_hz: Vector = empty()
    abundances: list[Abundance] = Field(default_factory=list)


class Inference(Reply):
    results: list[Result]
    synthetic: bool


class Labelled(Reply):
    sample: str
    notes: str
    metadata: list[Tag]


class RunSummary(Work, Answer, Labelled):
    design_id: str
    model_id: str
    library_id: str
    monitor_id: str = ""
    source_run_id: str = ""
    """The run whose counts this one infers again."""
    mode: Mode
    external: bool
    exposure_s: float = 0
    clock_s: float = 0
    """On the instrument's clock, with switching and round trips. 0 for an external run."""
    photons: int = 0
    """The sum of the counts."""
    trips: int = 0


class Exposure(Reply):
    mask: int
    dwell_s: float
    counts: int


class NextExposure(Reply):
    mask: Mask
    dwell_s: float


class Run(RunSummary, Result):
    target_confidence: float
    precision: float | None
    max_exposure_s: float
    shift_cm1: Vector
    masks: Masks = empty()
    exposures: list[Exposure] = Field(default_factory=list)
    next: list[NextExposure] = Field(default_factory=list)
    detector: Detector
    timing: Timing
    instrument: Instrument | None = None
    """Null for an external run."""
    simulator: Simulator | None = None
    software_version: str


class Monitor(Work, Labelled):
    design_id: str
    mode: Mode
    interval_s: float
    max_runs: int | None
    n_runs: int = 0
    last_run_id: str = ""
