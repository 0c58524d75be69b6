"""The optics and the detector, as an instrument's file, the simulator and a description all state them."""

from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from fewphoton_drivers.errors import ConfigurationError


def require_range(name: str, value: float, low: float, high: float, kind: type = Real) -> None:
    if isinstance(value, bool) or not isinstance(value, kind) or not low <= value <= high:
        noun = "a whole number" if kind is Integral else "a number"
        raise ConfigurationError(f"{name} must be {noun} from {low:g} to {high:g}, not {value!r}.")


def _up_to(most: float, default: float) -> Any:
    return field(default=default, metadata={"most": most})


@dataclass(frozen=True, kw_only=True)
class Detector:
    """The defaults are a silicon photon-counting module behind a DLPC900."""

    dark_rate_hz: float = _up_to(1e9, 200.0)
    leakage: float = _up_to(0.5, 0.003)  # share of a channel's light that passes when its mirrors are off
    dead_time_s: float = _up_to(1e-3, 28e-9)  # non-paralysable
    afterpulsing: float = _up_to(0.5, 0.005)  # probability that a count is followed by a false one
    blur_channels: float = _up_to(100, 0.5)  # standard deviation of the Gaussian line shape

    def detector_values(self) -> dict[str, float]:
        return {each.name: getattr(self, each.name) for each in fields(Detector)}

    def require_detector_in_range(self) -> None:
        for each in fields(Detector):
            require_range(each.name, getattr(self, each.name), 0, each.metadata["most"])
