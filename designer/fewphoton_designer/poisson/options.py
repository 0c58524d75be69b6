"""What a caller asks of learning, design and measurement."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Task = Literal["identify", "quantify"]
Allowance = Literal["fluorescence", "drift"]
Method = Literal["itm", "paper", "random", "raster", "hadamard", "ob"]
Mode = Literal["fixed", "sequential", "adaptive"]


@dataclass(frozen=True)
class ModelOptions:
    task: Task = "identify"
    photon_rate_hz: float | None = None  # None: the spectra are already photons a second per channel
    brightness_spread: float = 1.0  # relative standard deviation
    allow_for: tuple[Allowance, ...] = ("fluorescence", "drift")
    priors: Mapping[str, float] | None = None  # a chemical left out is excluded
    blanks: tuple[str, ...] = ()  # labels that are background, not chemicals


@dataclass(frozen=True)
class DesignGoal:
    n_masks: int | None = None
    exposure_s: float | None = None
    beta: float = 0.0
    method: Method = "itm"
    seed: int = 0
    target_accuracy: float = 0.99  # to identify
    precision: float = 0.02  # to quantify: the largest standard deviation of a fraction
    max_exposure_s: float = 10.0  # where the search for an exposure gives up
    closed_set: bool = False  # true leaves the checking masks out of the fixed plan
    step_size: float = 30.0  # of the paper's recipe


@dataclass(frozen=True)
class Criteria:
    """When counts are enough for a verdict."""

    confidence: float = 0.99
    closed_set: bool = False
    precision: float | None = None  # to quantify; None accepts any estimate that says more than the prior
