"""What inference answers."""

from dataclasses import dataclass
from typing import Literal

from fewphoton_designer.arrays import Floats

Verdict = Literal["identified", "unknown", "inconclusive", "quantified"]
Reason = Literal[
    "", "no_light", "no_sample", "too_few_photons", "look_alike", "unchecked", "no_match", "saturated", "sample_changed"
]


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
    posterior: Floats  # (chemicals,); sums to 1 with stranger_probability
    spectrum_hz: Floats  # (channels,)
    spectrum_sd_hz: Floats
    amount: Floats  # (chemicals,), in units of each one's library spectrum
    amount_sd: Floats
    fraction: Floats
    fraction_sd: Floats
