"""Measurements and their results."""

from datetime import datetime
from typing import Self

from pydantic import Field, ValidationInfo, field_validator, model_validator
from pydantic_core import PydanticKnownError

from fewphoton.limits import CHEMICALS, INFER_ROWS
from fewphoton.schemas.arrays import Mask, Masks, Vector, empty
from fewphoton.schemas.base import (
    Amendable,
    Count,
    DesignRef,
    Id,
    Many,
    OfProperty,
    Reply,
    Request,
    Rows,
    Text,
    Value,
    Work,
    all_optional,
)
from fewphoton.schemas.choices import CheckState, Mode, Outcome, Verdict
from fewphoton.schemas.instrument import Detector, Hardware, Instrument, Simulator, Timing
from fewphoton.schemas.models import Probability
from fewphoton.schemas.run_options import Criteria, KeptOptions, Labels, RunOptions, RunSettings

UNCHECKED = "The run failed, so the sample was not checked."


class MeasureRequest(Request, RunOptions):
    """An option that is left out takes the design's run setting, and failing that the default given here."""

    design_id: DesignRef


class RunRequest(MeasureRequest):
    external: bool = False
    """The client's own hardware measures."""
    detector: Detector | None = None
    """Of an external run, like `timing`. Default: what the design was made for."""
    timing: Timing | None = None


class Limit(Request):
    """On a chemical's fraction or, with no chemical, on the predicted value."""

    chemical: Text = ""
    at_least: Value | None = None
    at_most: Value | None = None

    @field_validator("at_least", "at_most")
    @classmethod
    def _a_fraction_is_from_0_to_1(cls, bound: float | None, given: ValidationInfo) -> float | None:
        if given.data.get("chemical") and bound is not None and not 0 <= bound <= 1:
            raise PydanticKnownError(
                *(("less_than_equal", {"le": 1}) if bound > 1 else ("greater_than_equal", {"ge": 0}))
            )
        return bound

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise ValueError("A limit needs at_least, at_most or both")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError("at_least is above at_most")
        return self


class MonitorRequest(MeasureRequest):
    limits: Many[Limit] = Field(default=[], max_length=CHEMICALS)
    """With these or with `expect`, every run that does not show them to be met raises the alarm."""
    interval_s: float = Field(default=1, ge=0, le=86_400)
    """From the start of one run to the start of the next."""
    max_runs: int | None = Field(default=None, ge=1)


class CountsRequest(Request):
    counts: Many[Count]
    trip: int | None = Field(default=None, ge=0)
    """The run's `trips` when these exposures were handed out. With it, counts sent twice are taken once."""


class InferRequest(Request, Criteria):
    counts: Rows[Count] = Field(min_length=1, max_length=INFER_ROWS)
    detector: Detector | None = None
    """Default: what the design was made for."""


class ReinferRequest(all_optional(Criteria)):  # type: ignore[misc]
    """The criteria default to the first run's."""

    model_id: Id


class Abundance(Reply):
    chemical: str
    amount: float
    amount_sd: float
    fraction: float
    sd: float


class Component(Reply):
    chemical: str
    fraction: float
    sd: float


class Answer(OfProperty):
    verdict: Verdict = ""
    """Empty until the run is done."""
    reason: str = ""
    advice: str = ""
    chemical: str = ""
    """Empty unless identified."""
    best_match: str = ""
    confidence: float = 0
    stranger_probability: float = 0
    mixture_probability: float = 0
    """Of a design to identify: that the sample is two or more library chemicals."""
    components: list[Component] = Field(default_factory=list)
    """Only the chemicals that are surely there, largest first."""
    impurity_at_most: float | None = None
    """The share of other library chemicals that the counts leave open. Null with closed_set, and with no name."""
    outcome: Outcome = ""
    """Empty unless a chemical was expected."""
    value: float | None = None
    """Null unless it is predicted, like `value_sd`, which includes the calibration's own error."""
    value_sd: float | None = None
    out_of_range: bool = False
    """The value is beyond the calibration's range by more than twice `value_sd`."""
    closed_set: bool


class Result(Answer):
    posterior: list[Probability] = Field(default_factory=list)
    spectrum_hz: Vector = empty()
    spectrum_sd_hz: Vector = empty()
    abundances: list[Abundance] = Field(default_factory=list)


class Inference(Reply):
    results: list[Result]
    synthetic: bool


class RunSummary(Work, Answer, Labels, Amendable):
    design_id: str
    model_id: str
    library_id: str
    monitor_id: str = ""
    alarm: str = ""
    """Why it raised its monitor's alarm, if it did."""
    batch_id: str = ""
    batch_index: int | None = None
    """Of its sample in the batch, from 0."""
    check_state: CheckState = ""
    """Of the instrument's check as it was measured. Empty for an external run, and for one from version 0.1."""
    source_run_id: str = ""
    """The run whose counts this one infers again."""
    mode: Mode
    expect: str = ""
    external: bool
    exposure_s: float = 0
    clock_s: float = 0
    """On the instrument's clock, with switching and round trips. 0 for an external run."""
    photons: int = 0
    """The sum of the counts."""
    trips: int = 0


class MonitoredRun(RunSummary):
    abundances: list[Abundance] = Field(default_factory=list)
    """Empty unless it is quantified or a mixture."""


class Exposure(Reply):
    mask: int
    dwell_s: float
    counts: int


class NextExposure(Reply):
    mask: Mask
    dwell_s: float


class RunDetails(RunSummary, KeptOptions):
    target_confidence: float
    max_exposure_s: float
    software_version: str


class RunSetup(Hardware):
    instrument: Instrument | None = None
    """Null for an external run."""
    simulator: Simulator | None = None


class Run(RunDetails, RunSetup, Result):
    shift_cm1: Vector
    masks: Masks = empty()
    exposures: list[Exposure] = Field(default_factory=list)
    next: list[NextExposure] = Field(default_factory=list)


class Monitor(Work, Labels):
    design_id: str
    mode: Mode
    interval_s: float
    max_runs: int | None
    n_runs: int = 0
    last_run_id: str = ""
    expect: str = ""
    run_settings: RunSettings = RunSettings()
    """Those of each of its runs."""
    limits: list[Limit] = Field(default_factory=list)
    held_up_by: str = ""
    """Why it cannot start its next run, which it keeps trying to do."""
    alarm: bool = False
    """Its latest run did not meet its limits or its expected chemical, or it is held up, or it has failed."""
    n_alarms: int = 0
    """Of its runs. It never falls, so a program that polls seldom misses none."""
    last_alarm: str = ""
    last_alarm_at: datetime | None = None
