"""Designs, and the studies of them: scores, curves and sweeps."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from fewphoton import limits
from fewphoton.schemas.arrays import Masks, Vector, empty
from fewphoton.schemas.base import (
    Id,
    Many,
    Name,
    Named,
    OfProperty,
    PhotonRate,
    Precision,
    Renaming,
    Reply,
    Request,
    Rows,
    Seconds,
    Seed,
    Share,
    Text,
    Work,
)
from fewphoton.schemas.choices import Method, Task
from fewphoton.schemas.instrument import Detector, Hardware, Timing
from fewphoton.schemas.run_options import RunSettings

Beta = Annotated[float, Field(ge=-1e6, le=1e6)]
MaskCount = Annotated[int, Field(ge=1, le=limits.MASKS)]


class GoalRequest(Request):
    """What designs and sweeps have in common. What is left out takes the designer's default."""

    model_id: Id
    name: Text = ""
    method: Method | None = None
    seed: Seed | None = None
    target_accuracy: Share | None = None
    precision: Precision | None = None
    """The largest standard deviation of a fraction or, in its property's unit, of a value."""
    max_exposure_s: Seconds | None = None
    """Where the search for an exposure gives up."""
    closed_set: bool | None = None
    """True leaves the masks that check for strangers out of the fixed plan."""
    step_size: float | None = Field(default=None, gt=0, le=1e6)
    """Of the paper's recipe."""
    detector: Detector | None = None
    """Of the client's own hardware, like `timing`. Default: the instrument's."""
    timing: Timing | None = None


class DesignRequest(GoalRequest):
    n_masks: MaskCount | None = None
    exposure_s: Seconds | None = None
    beta: Beta | None = None
    masks: Rows[Annotated[int, Field(ge=0, le=1)]] | None = Field(default=None, min_length=1, max_length=limits.MASKS)
    """The client's own masks, taken as they are with `dwell_s`."""
    dwell_s: Many[Seconds] | None = None
    chemicals: Many[Name] | None = Field(default=None, min_length=1, max_length=limits.CHEMICALS)
    """Only these of the library's, for which the model is first learned again."""
    run_settings: RunSettings = RunSettings()

    @model_validator(mode="after")
    def _own_masks_come_whole(self) -> Self:
        if len(self.masks or ()) != len(self.dwell_s or ()):
            raise ValueError("Give masks and dwell_s together, with one dwell for each mask")
        if self.masks and (self.n_masks or self.exposure_s or self.method):
            raise ValueError("Your own masks are taken as they are: leave out n_masks, exposure_s and method")
        if sum(self.dwell_s or ()) > limits.EXPOSURE_S:
            raise ValueError(f"dwell_s may sum to at most {limits.EXPOSURE_S:g} s")
        return self


class DesignChanges(Renaming):
    run_settings: RunSettings | None = None
    """In place of all that it has."""


class RebuildRequest(Request):
    add_chemicals: Many[Name] = Field(default=[], max_length=limits.CHEMICALS)
    """A design for some of a library's chemicals keeps to those, and to these. Any other takes in all new ones."""


class SweepRequest(GoalRequest):
    """One design for each combination of the three lists."""

    beta: Many[Beta] = Field(default=[])
    n_masks: Many[MaskCount] = Field(default=[])
    exposure_s: Many[Seconds] = Field(default=[])

    @model_validator(mode="after")
    def _not_too_many(self) -> Self:
        points = (len(self.beta) or 1) * (len(self.n_masks) or 1) * (len(self.exposure_s) or 1)
        if points > limits.SWEEP_POINTS:
            raise ValueError(f"A sweep has at most {limits.SWEEP_POINTS} points, not {points}")
        return self


class ScoreRequest(Request):
    library_id: Id
    photon_rate_hz: PhotonRate | None = None
    """Default: as for the design's model."""
    seed: Seed = 0


class Goal(Reply):
    n_masks: int | None
    exposure_s: float | None
    beta: float
    method: Method
    seed: int
    target_accuracy: float
    precision: float | None
    """Null where a design that predicts was left to choose."""
    max_exposure_s: float
    closed_set: bool
    step_size: float


class Prediction(Reply):
    """From fresh draws through the binary masks. Null until done, and where the task has no such figure."""

    predicted_accuracy: float | None = None
    """How often the best match is right."""
    predicted_identified_rate: float | None = None
    """How often the fixed plan also rules strangers out."""
    predicted_spectrum_error: float | None = None
    predicted_fraction_sd: float | None = None
    predicted_value_sd: float | None = None


class Confusion(Reply):
    chemical: str
    answer: str
    probability: float


class ConfusedPair(Reply):
    chemical: str
    other: str
    error_rate: float


class Confusions(Reply):
    confusion: list[Confusion] = Field(default_factory=list)
    """Cells of probability 0 are left out."""
    confused_pairs: list[ConfusedPair] = Field(default_factory=list)


class Reduced(Reply):
    rank: int
    masks: list[int]
    """Indices into the design's masks."""
    dwell_s: list[float]
    accuracy: float


class Plan(Prediction):
    goal: Goal
    n_masks: int = 0
    exposure_s: float = 0
    target_met: bool = False
    reduced: Reduced | None = None
    """For a positive beta."""
    best_value_sd: float | None = None
    """What the calibration allows through these masks, however long the exposure."""
    needed_exposure_s: float | None = None
    """That a value of the goal's precision takes. Null if it has none, or no exposure is enough."""


class TypicalRun(Reply):
    """Medians of simulated runs with the design's run settings, on samples of its model at their usual brightness."""

    clock_s: float
    """With switching and round trips, and without the computer's time."""
    photons: float
    answered: float
    """The share of those runs that reached an answer within their time limit."""


class DesignSummary(Work, Plan, Named, OfProperty):
    model_id: str
    library_id: str
    task: Task
    own_masks: bool
    rebuilt_from: str = ""
    """The design that this one was made again from, if any."""
    bank_size: int = 0
    run_settings: RunSettings = RunSettings()
    typical: TypicalRun | None = None
    """Null until `GET /designs/{id}/typical` has worked it out."""


class ListedDesign(DesignSummary):
    n_chemicals: int
    outdated: list[str]
    """Why it should be rebuilt. Empty if it is up to date."""
    fits: bool
    """False if it was made for other channels, so that the instrument cannot use it."""
    replaced_by: str
    """The newest design that was rebuilt from it, if any."""


class Design(ListedDesign, Hardware, Confusions):
    masks: Masks = empty()
    dwell_s: Vector = empty()
    shift_cm1: Vector


class CurvePoint(Reply):
    exposure_s: float
    accuracy: float
    random_accuracy: float
    """Of as many random masks: the median of three sets."""


class Curve(Reply):
    points: list[CurvePoint]


class ScoreSummary(Work, Prediction):
    design_id: str
    library_id: str


class Score(ScoreSummary, Confusions):
    pass


class SweepSummary(Work):
    model_id: str
    name: str
    n_points: int


class Sweep(SweepSummary):
    points: list[Plan] = Field(default_factory=list)
    """Those finished so far. Posting a point's `goal` as a design makes the same masks."""
