"""Chemical maps."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fewphoton import limits
from fewphoton.schemas.arrays import Indices, Masks, Vector, VectorWithGaps, empty
from fewphoton.schemas.base import (
    Amendable,
    DesignRef,
    Fields,
    Id,
    Micrometres,
    OfProperty,
    Reply,
    Request,
    Share,
    Work,
)
from fewphoton.schemas.choices import CheckState, Task
from fewphoton.schemas.instrument import Detector, Instrument, Moves, Simulator, Timing
from fewphoton.schemas.run_options import Labels

Side = Annotated[int, Field(ge=1, le=limits.MAP_SIDE)]
Length = Annotated[float, Field(ge=1e-6, le=1e9)]
MapSeconds = Annotated[float, Field(ge=1e-9, le=limits.MAP_S)]
Order = Literal["pixel", "line", "frame"]
State = Literal["named", "empty", "unknown", "unsure", "predicted", "out_of_range"]
Layer = Literal["state", "best_match_index", "confidence", "brightness_hz", "amount", "amount_sd", "value", "value_sd"]


class MapTiming(Timing, Moves):
    @model_validator(mode="after")
    def _frames_have_a_dwell(self) -> Self:
        if self.whole_frames and not self.min_sweep_dwell_s:
            raise ValueError("whole_frames needs min_sweep_dwell_s, a pixel's dwell in one frame")
        return self


class Area(Fields):
    x_um: Micrometres | None = None
    """The left edge. Default: the scanner's whole field, and no area for a map that is made elsewhere."""
    y_um: Micrometres | None = None
    """The top edge."""
    width_um: Length | None = None
    """Default: as far as the field goes."""
    height_um: Length | None = None
    """Default: as far as the field goes."""


class MapCriteria(Fields):
    confidence: Share = 0.99
    """How sure a pixel's answer must be. A record keeps it as `target_confidence`."""
    closed_set: bool = False
    """Asserts that every pixel is a library chemical, or empty."""


class Limits(Fields):
    max_exposure_s: MapSeconds | None = None
    """For the whole map. Default: none."""
    max_clock_s: MapSeconds | None = None
    """The same with switching and moving, by the instrument's stated times."""


class MapOptions(Area, MapCriteria, Limits, Labels):
    pass


class MapRequest(Request, MapOptions):
    design_id: DesignRef
    rows: Side
    columns: Side
    external: bool = False
    """The client's own hardware measures."""
    detector: Detector | None = None
    """Of an external map. Default: what the design was made for."""
    timing: MapTiming | None = None
    """Of an external map. Default: the design's, with moves that take no time."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.rows * self.columns > limits.MAP_PIXELS:
            raise ValueError(f"A map has at most {limits.MAP_PIXELS:,} pixels, not {self.rows * self.columns:,}")
        if (self.detector or self.timing) and not self.external:
            raise ValueError("Only an external map takes detector and timing. The instrument knows its own")
        return self


class ReinferMapRequest(Request):
    """The criteria default to the first map's."""

    model_id: Id
    confidence: Share | None = None
    closed_set: bool | None = None


class Estimate(Reply):
    """From a rehearsal on a made-up sample of the model's brightness. A dimmer or finer-grained one takes longer."""

    exposure_s: float
    clock_s: float
    """On the instrument's clock. The computer's time comes on top."""
    passes: int
    order: Order
    """Of the first pass over every pixel: all masks at each `pixel`, or one mask a `line` or a `frame`."""
    revisits: bool
    """Whether later passes go back to single pixels."""


class AreaShare(Reply):
    state: State
    chemical: str
    """Empty unless the state is `named`."""
    pixels: int
    share: float


class MapSummary(Work, Labels, Amendable, OfProperty):
    design_id: str
    model_id: str
    library_id: str
    source_map_id: str = ""
    """The map whose counts this one infers again."""
    check_state: CheckState = ""
    """Of the instrument's check as it was measured. Empty for counts from elsewhere."""
    task: Task
    rows: int
    columns: int
    external: bool
    closed_set: bool
    exposure_s: float = 0
    clock_s: float = 0
    """On the instrument's clock. For an external map, by its stated times."""
    photons: int = 0
    """The sum of the counts."""
    passes: int = 0
    shares: list[AreaShare] = Field(default_factory=list)
    """Of the area, largest first. Empty until there is a picture."""
    mean_value: float | None = None
    """Over the pixels that have a value, like `value_spread`, their standard deviation."""
    value_spread: float | None = None


class MapDetails(MapSummary, Area, Limits):
    target_confidence: float
    chemicals: list[str]
    trips: int = 0
    """The pieces of counts that are stored. An external map has one for each list that it handed out."""
    pictures: int = 0
    """It goes up whenever the pixels have changed."""
    detector: Detector
    timing: MapTiming
    instrument: Instrument | None = None
    """Null for counts from elsewhere."""
    simulator: Simulator | None = None
    software_version: str


class NextExposures(Reply):
    """Lists of equal length, in the order to measure them."""

    pixel: Indices = empty()
    mask: Indices = empty()
    """An index into the map's `masks`."""
    dwell_s: Vector = empty()
    order: Order = "pixel"
    """Unless it is `pixel`, the lists are whole lines to sweep."""


class Map(MapDetails):
    masks: Masks = empty()
    """Only while an external map waits."""
    next: NextExposures = Field(default_factory=NextExposures)


class MapPixels(Reply):
    """Each list has one entry a pixel, from `offset` on, row after row."""

    chemicals: list[str]
    rows: int
    columns: int
    offset: int
    states: list[State]
    state: Indices
    """An index into `states`."""
    chemical_index: Indices
    """Into `chemicals`, and -1 where no name is given. To quantify, the name is that of the main component."""
    best_match_index: Indices
    confidence: Vector
    """That the pixel is empty or unknown where its state says so, and otherwise that it is its best match."""
    brightness_hz: Vector
    """With every mirror on."""
    amount: list[Vector]
    """To quantify: one list for each chemical, in units of its library spectrum."""
    amount_sd: list[Vector]
    value: VectorWithGaps
    """Empty unless the design predicts. Null where the state is neither `predicted` nor `out_of_range`."""
    value_sd: VectorWithGaps


class Particle(Reply):
    chemical: str
    """Empty for an unknown substance."""
    pixels: int
    row: float
    """Of its centre, like `column`. A pixel's own centre is its whole number."""
    column: float
    x_um: float | None
    """Null, like the rest in micrometres, where the map has no area."""
    y_um: float | None
    area_um2: float | None
    diameter_um: float | None
    """Of a circle with that area."""
    at_edge: bool
    """It touches the map's edge, so it may be larger."""


class Particles(Reply):
    n_particles: int
    """That match."""
    particles: list[Particle]
    """The largest first."""
