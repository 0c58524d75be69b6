"""What a driver for a scanner provides. It plays the mirrors and the counter itself, as its clock decides how."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StringConstraints, model_validator

from fewphoton_drivers.devices import Device, DeviceSettings
from fewphoton_drivers.instrument import Limits
from fewphoton_drivers.pair import Pair
from fewphoton_drivers.ports import Ports
from fewphoton_drivers.scanning import Path, Scanner

Counted = tuple[NDArray[np.float64], NDArray[np.int64]]
"""The real dwells and the counts of a path's next exposures."""
Side = Annotated[float, Field(ge=1e-3, le=1e6)]
PositionName = Annotated[str, StringConstraints(min_length=1, max_length=100)]


class ScannerSettings(DeviceSettings):
    field_um: tuple[Side, Side]  # width and height


class SteeredSettings(ScannerSettings):
    """Of a scanner that can be sent to a position."""

    positions: dict[PositionName, tuple[float, float]] = Field(default_factory=dict)  # x and y in micrometres

    @model_validator(mode="after")
    def _positions_are_in_the_field(self) -> Self:
        for name, position_um in self.positions.items():
            if not all(0 <= each <= most for each, most in zip(position_um, self.field_um, strict=True)):
                raise ValueError(f"the position {name!r} is outside field_um")
        return self


class ScannerDriver(Device):
    """`close` brings it to rest, from any state."""

    Settings: ClassVar[type[ScannerSettings]]
    description: Scanner
    scan_limits: Limits

    @abstractmethod
    def __init__(self, settings: ScannerSettings, ports: Ports, pair: Pair) -> None:
        """Raises `ConfigurationError` if it cannot work with this pair."""

    @abstractmethod
    def scan(self, path: Path) -> Iterator[Counted]:
        """Play a checked path, yielding about every second. It is at rest whenever it yields."""

    def quickest_order(self, path: Path) -> NDArray[np.int64] | slice:
        """See `Instrument.quickest_order`."""
        return slice(None)

    def move_to(self, x_um: float, y_um: float) -> None:
        """Go there, settle and stay. One whose description has a `raster` is never asked to."""
        raise NotImplementedError

    def position_um(self) -> tuple[float, float] | None:
        """Where it stands, if its rest is wherever it was left."""
        return None

    def require_in_place(self) -> None:
        """After counting: raise if it is no longer where it was sent."""

    def rest(self) -> None:
        """After `move_to`."""
