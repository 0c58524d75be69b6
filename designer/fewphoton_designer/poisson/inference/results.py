"""What inference answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fewphoton_designer.arrays import Bools, Floats

Verdict = Literal["identified", "mixture", "unknown", "inconclusive", "quantified", "predicted"]
Limit = Literal["", "too_few_masks", "library_scatter", "model_floor"]
"""What keeps more light from helping."""
Reason = Literal[
    Limit,
    "no_light",
    "no_sample",
    "other_bands",
    "too_few_photons",
    "look_alike",
    "unchecked",
    "no_match",
    "saturated",
    "sample_changed",
]


@dataclass(frozen=True)
class Component:
    """A chemical that is surely there, with its share of the amounts and that share's standard deviation."""

    chemical: str
    fraction: float
    sd: float


@dataclass(frozen=True)
class Result:
    """What every question answers. Each has a subclass. Arrays over chemicals follow `Model.chemicals`."""

    verdict: Verdict
    reason: Reason
    advice: str
    chemical: str  # empty unless identified
    best_match: str
    confidence: float  # probability of the best match, after strangers have had their share
    stranger_probability: float  # that the sample is none of the chemicals; 0 for a closed set
    posterior: Floats  # (chemicals,)
    spectrum_hz: Floats  # (channels,)
    spectrum_sd_hz: Floats
    amount: Floats  # (chemicals,), in units of each one's library spectrum
    amount_sd: Floats
    fraction: Floats
    fraction_sd: Floats
    components: tuple[Component, ...]  # largest first


def components_of(chemicals: Sequence[str], sure: Bools, fraction: Floats, sd: Floats) -> tuple[Component, ...]:
    order = (index for index in np.argsort(-fraction) if sure[index])
    return tuple(Component(chemicals[index], float(fraction[index]), float(sd[index])) for index in order)
