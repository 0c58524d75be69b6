"""A design: a fixed plan, the bank that adaptive runs choose from, and what it is predicted to achieve."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.poisson import packing


@dataclass(frozen=True)
class ConfusedPair:
    """Two chemicals that a plan often takes for each other."""

    chemical: str
    other: str
    error_rate: float  # the share of the two's samples that are taken for each other


@dataclass(frozen=True)
class Score:
    """How a fixed plan does on fresh draws from a model. A figure that the question lacks is None."""

    accuracy: float | None  # of the best match
    identified_rate: float | None  # of samples that are rightly `identified`, with strangers allowed for
    spectrum_error: float  # mean of ‖ŷ − y‖² / ‖y‖²
    fraction_sd: float | None  # the largest root mean square error among the fractions
    confusion: tuple[tuple[float, ...], ...]  # true by answered; a row sums to 1 if that chemical was drawn
    confused_pairs: tuple[ConfusedPair, ...]
    value_sd: float | None = None  # the root mean square error of a value, or of its `value_sd` if that is more


@dataclass(frozen=True)
class Reduced:
    """The masks that a positive β left independent, given the whole exposure."""

    rank: int
    masks: tuple[int, ...]
    dwell_s: tuple[float, ...]
    accuracy: float


@dataclass(frozen=True)
class Outlook:
    """What more light through a plan's masks would do for a value."""

    best_value_sd: float
    needed_exposure_s: float | None  # for the goal's precision; None if it has none, or none is enough


@dataclass(frozen=True, eq=False)
class Design:
    """Stored designs are keyed by these fields' names and by `Score`'s, so renaming one takes a new format."""

    bank: Bools  # (masks, channels); the fixed plan's come first
    dwell_s: Floats  # of the fixed plan
    sorting_dwell_s: Floats  # the first of those masks tell the chemicals apart in these times; the rest is checking
    check_masks: Ints  # (chemicals, masks a chemical): where the bank has each chemical's own checking masks
    check_dwell_s: Floats  # and their dwell times at unit brightness
    score: Score
    target_met: bool
    reduced: Reduced | None
    outlook: Outlook | None = None

    @property
    def masks(self) -> Bools:
        return self.bank[: len(self.dwell_s)]

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return packing.to_arrays(self)

    @classmethod
    def from_arrays(cls, arrays: packing.Arrays) -> Self:
        values = packing.from_arrays(arrays)
        score, reduced = values["score"], values["reduced"]
        score["confusion"] = tuple(map(tuple, score["confusion"]))
        score["confused_pairs"] = tuple(ConfusedPair(**pair) for pair in score["confused_pairs"])
        if reduced:
            reduced = Reduced(**{**reduced, "masks": tuple(reduced["masks"]), "dwell_s": tuple(reduced["dwell_s"])})
        if values.get("outlook"):
            values["outlook"] = Outlook(**values["outlook"])
        return cls(**{**values, "score": Score(**score), "reduced": reduced})


def with_added(masks: Bools, shares: Floats, added: Bools, share: float) -> tuple[Bools, Floats]:
    """A plan with these after its own masks. They take this share of the exposure, in equal parts."""
    return merged(np.vstack([masks, added]), np.append(shares, np.full(len(added), share / (1 - share) / len(added))))


def merged(masks: Bools, dwell_s: Floats) -> tuple[Bools, Floats]:
    """Each distinct mask once, in the order of first appearance."""
    first: dict[bytes, int] = {}
    which = np.array([first.setdefault(mask.tobytes(), index) for index, mask in enumerate(masks)])
    kept = np.unique(which)
    return masks[kept], np.bincount(which, dwell_s)[kept]
