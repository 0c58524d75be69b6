"""What a map says of its pixels, and of the particles that they make."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fewphoton_designer.arrays import Floats, Ints, Singles
from fewphoton_designer.poisson.imaging.grid import Grid

NO_NAME = -1
NAMED, EMPTY, UNKNOWN, UNSURE, PREDICTED, OUT_OF_RANGE = range(6)
State = Literal["named", "empty", "unknown", "unsure", "predicted", "out_of_range"]
STATES: tuple[State, ...] = ("named", "empty", "unknown", "unsure", "predicted", "out_of_range")
EMPTY_SHARE, BRIGHT_QUANTILE = 0.1, 0.995  # of the light of the map's brighter pixels


def _no_amounts() -> Singles:
    return np.zeros((0, 0), np.float32)


def _no_values() -> Singles:
    return np.zeros(0, np.float32)


@dataclass(frozen=True, eq=False)
class Pixels:
    """Each has one entry a pixel. Indices are into the model's chemicals."""

    state: NDArray[np.int8]  # an index into `STATES`
    best_match_index: NDArray[np.int16]
    confidence: Singles  # that the pixel is empty or unknown where its state says so, and otherwise its best match
    brightness_hz: Singles  # with every mirror on
    amount: Singles = field(default_factory=_no_amounts)  # (chemicals, pixels), in units of the library's spectra
    amount_sd: Singles = field(default_factory=_no_amounts)
    value: Singles = field(default_factory=_no_values)  # NaN where there is none
    value_sd: Singles = field(default_factory=_no_values)

    @property
    def chemical_index(self) -> NDArray[np.int16]:
        return np.where(self.state == NAMED, self.best_match_index, NO_NAME).astype(np.int16)

    @property
    def answers(self) -> Ints:
        """The chemical's index, or else minus the state."""
        return np.where(self.state == NAMED, self.best_match_index, -self.state).astype(np.int64)


def empty_below(light: Floats | Singles) -> float:
    """From pixels' light against the model's. With next to none anywhere, the model's own brightness is the measure."""
    return EMPTY_SHARE * max(float(np.quantile(light, BRIGHT_QUANTILE)) if len(light) else 0, EMPTY_SHARE)


def states_of(named: Singles, empty: Singles, unknown: Singles, confidence: float) -> tuple[NDArray[np.int8], Singles]:
    """From each pixel's chance of the three answers: its state, and its confidence as `Pixels` has it."""
    chances = np.stack([named, empty, unknown])
    is_sure = chances.max(0) >= confidence
    return np.where(is_sure, chances.argmax(0), UNSURE).astype(np.int8), np.where(is_sure, chances.max(0), named)


@dataclass(frozen=True, eq=False)
class Particles:
    """Touching pixels of one chemical, or of unknown substance. One entry for each, the largest first."""

    chemical_index: Ints  # `NO_NAME` for an unknown one
    pixels: Ints
    row: Floats  # of its centre, where a pixel's own centre is its whole number
    column: Floats
    at_edge: NDArray[np.bool_]  # it may be larger than the map shows


def particles_of(grid: Grid, pixels: Pixels) -> Particles:
    answers = pixels.answers
    region = grid.regions(answers)
    sizes, answer = np.bincount(region), np.zeros(region.max() + 1, np.int64)
    answer[region] = answers
    row, column = (np.bincount(region, each) / sizes for each in np.divmod(np.arange(grid.size), grid.columns))
    at_edge = np.bincount(region, (grid.neighbours == grid.size).any(1)) > 0
    kept = np.flatnonzero((answer >= 0) | (answer == -UNKNOWN))
    kept = kept[np.argsort(-sizes[kept], kind="stable")]
    return Particles(np.maximum(answer[kept], NO_NAME), sizes[kept], row[kept], column[kept], at_edge[kept])
