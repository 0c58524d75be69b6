"""A design: a fixed plan, the bank that adaptive runs choose from, and what it is predicted to achieve."""

from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.poisson import packing
from fewphoton_designer.poisson.design.scoring import ConfusedPair, Score


@dataclass(frozen=True)
class Reduced:
    """The masks that a positive β left independent, given the whole exposure."""

    rank: int
    masks: tuple[int, ...]
    dwell_s: tuple[float, ...]
    accuracy: float


@dataclass(frozen=True, eq=False)
class Design:
    bank: Bools  # (masks, channels); the fixed plan's come first
    dwell_s: Floats  # of the fixed plan
    sorting_dwell_s: Floats  # the first of those masks tell the chemicals apart in these times; the rest is checking
    check_masks: Ints  # (chemicals, masks a chemical): where the bank has each chemical's own checking masks
    check_dwell_s: Floats  # and their dwell times at unit brightness
    score: Score
    target_met: bool
    reduced: Reduced | None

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
        return cls(**{**values, "score": Score(**score), "reduced": reduced})
