"""What a caller asks of learning, design and measurement. Each refuses wrong values as it is made."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, isfinite
from typing import Literal, get_args

from fewphoton_designer.errors import InputError

Task = Literal["identify", "quantify", "predict"]
Allowance = Literal["fluorescence", "drift"]
Method = Literal["itm", "paper", "random", "raster", "hadamard", "ob"]
Mode = Literal["fixed", "sequential", "adaptive"]
BELIEVABLE_RATES_HZ = (1e-3, 1e12)
FRACTION_PRECISION = 0.02  # where a goal gives none


def require_choice(name: str, value: object, choices: object) -> None:
    """Raise `InputError` unless the value is one of a `Literal`'s."""
    if value not in get_args(choices):
        raise InputError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}.")


def require_share(name: str, value: float | None) -> None:
    if value is not None and not 0 < value < 1:
        raise InputError(f"{name} must be between 0 and 1, not {value!r}.")


def _require_positive(name: str, value: float | None) -> None:
    if value is not None and not 0 < value < inf:
        raise InputError(f"{name} must be above zero, not {value!r}.")


@dataclass(frozen=True)
class ModelOptions:
    """What a model is for, and what it allows a sample beyond what the library shows."""

    task: Task = "identify"
    photon_rate_hz: float | None = None  # None: the spectra are already photons a second per channel
    brightness_spread: float = 1.0  # relative standard deviation
    allow_for: tuple[Allowance, ...] = ("fluorescence", "drift")
    priors: Mapping[str, float] | None = None  # a chemical left out is excluded
    blanks: tuple[str, ...] = ()  # labels that are background, not chemicals
    property: str = ""  # to predict: the name of the spectra's `value`
    unit: str = ""

    def __post_init__(self) -> None:
        require_choice("task", self.task, Task)
        if bool(self.property) != (self.task == "predict"):
            raise InputError('Give task "predict" and property together: the property is what the model predicts.')
        if isinstance(self.allow_for, str) or isinstance(self.blanks, str):
            raise InputError('allow_for and blanks are tuples of names, such as ("drift",).')
        for allowance in self.allow_for:
            require_choice("Each of allow_for", allowance, Allowance)
        if not 0 <= self.brightness_spread < inf:
            raise InputError("brightness_spread must be zero or more.")
        low_hz, high_hz = BELIEVABLE_RATES_HZ
        if self.photon_rate_hz is not None and not low_hz <= self.photon_rate_hz <= high_hz:
            raise InputError(f"photon_rate_hz must be between {low_hz:g} and {high_hz:g}.")
        if not all(0 <= weight < inf for weight in (self.priors or {}).values()):
            raise InputError("A prior probability must be zero or more.")


@dataclass(frozen=True)
class DesignGoal:
    """What a design should achieve. The designer chooses `n_masks` and `exposure_s` where they are None."""

    n_masks: int | None = None
    exposure_s: float | None = None
    beta: float = 0.0
    method: Method = "itm"
    seed: int = 0
    target_accuracy: float = 0.99  # to identify
    precision: float | None = None  # the largest standard deviation of a fraction or a value; None: the question's
    max_exposure_s: float = 10.0  # where the search for an exposure gives up
    closed_set: bool = False  # true leaves the checking masks out of the fixed plan
    step_size: float = 30.0  # of the paper's recipe

    def __post_init__(self) -> None:
        require_choice("method", self.method, Method)
        require_share("target_accuracy", self.target_accuracy)
        _require_positive("precision", self.precision)
        if not (isfinite(self.longest_s) and isfinite(self.beta) and 0 < self.step_size < inf):
            raise InputError("The exposure, β and step size must be finite, and the last above zero.")
        if self.seed < 0:
            raise InputError("seed must be zero or more.")

    @property
    def longest_s(self) -> float:
        """The most exposure that the fixed plan may have."""
        return self.max_exposure_s if self.exposure_s is None else self.exposure_s


@dataclass(frozen=True)
class Criteria:
    """When counts are enough for a verdict."""

    confidence: float = 0.99
    closed_set: bool = False
    precision: float | None = None  # the largest standard deviation of a fraction or a value; None: the question's
    expect: str = ""  # the chemical that the sample should be
    max_impurity: float | None = None  # the largest share of other library chemicals that may be left open

    def __post_init__(self) -> None:
        require_share("confidence", self.confidence)
        require_share("max_impurity", self.max_impurity)
        if self.closed_set and self.max_impurity:
            raise InputError("closed_set takes the sample to be pure, so it cannot check max_impurity. Leave one out.")
        _require_positive("precision", self.precision)
