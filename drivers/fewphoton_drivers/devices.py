"""What a driver for a mirror array or a photon counter provides. Any one of the first pairs with any of the second.

Constructors touch no device. Every method ends within a deadline, and reports trouble as `DeviceError`; both
devices are then closed, and opened afresh for the next run.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from fewphoton_drivers.instrument import Checkpoint
from fewphoton_drivers.marks import CLOCK_ERROR, Marking, Marks
from fewphoton_drivers.ports import Ports

GUARD_US = 2


class Table(BaseModel):
    """One table of an instrument's file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _no_truth_for_a_number(cls, value: object, info: ValidationInfo) -> object:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError("this is not a switch")
        return value


class DeviceSettings(Table):
    driver: str
    timeout_s: float = Field(1.0, gt=0, le=60)  # for one reply


class MirrorSettings(DeviceSettings, ABC):
    settle_us: int = Field(20, ge=1, le=400)  # from the trigger until counting starts
    dark_us: int = Field(105, ge=1, le=100_000)  # between masks, so that the trigger falls and rises again
    min_exposure_us: int = Field(105, ge=1, le=100_000)
    trigger_in_us: int = Field(50, ge=10, le=10_000)  # the longest from a pulse on its input until the trigger

    @property
    @abstractmethod
    def size(self) -> tuple[int, int]:
        """Columns and rows of the chip."""


@dataclass(frozen=True)
class DeviceLimits:
    """One device's part of the instrument's `Limits`."""

    shared_dwell: bool
    max_list_length: int
    list_time_s: float  # talking to the device, for each list
    entry_time_s: float  # and for each entry
    gap_s: float = 0.0  # the typical pause that a counter needs between exposures


@dataclass(frozen=True)
class Schedule:
    """One list. Each entry is a trigger, `settle_us`, the gate, the rest of the exposure, and darkness."""

    mask: NDArray[np.int64]
    settle_us: int
    gate_us: NDArray[np.int64]
    exposure_us: NDArray[np.int64]
    period_us: NDArray[np.int64]
    cued: bool = False  # each entry waits for a pulse on the trigger input, and `period_us` is the soonest for the next

    @property
    def duration_s(self) -> float:
        return float(self.period_us.sum()) * 1e-6


class Device(ABC):
    @abstractmethod
    def open(self) -> None:
        """Find the device and take its port."""

    @abstractmethod
    def initialise(self) -> str:
        """Check that it answers, set it up from any state, and say what it is."""

    @abstractmethod
    def close(self) -> None:
        """Stop the device and release it. Never raises, and does nothing if it is not open."""


class Mirrors(Device):
    """`channel_map` is (rows, columns): the channel of each mirror, or the number of channels if it has none."""

    Settings: ClassVar[type[MirrorSettings]]
    limits: DeviceLimits
    mask_capacity: int
    reload_time_s: float

    @abstractmethod
    def __init__(self, settings: MirrorSettings, ports: Ports, channel_map: NDArray[np.int16]) -> None: ...

    @abstractmethod
    def upload(self, states: NDArray[np.bool_], checkpoint: Checkpoint) -> None:
        """Store pictures: picture k is `states[k][channel_map]`, true for an "on" mirror.

        Call `checkpoint` between transfers. If it raises, the device is closed.
        """

    def playable(self, mask: NDArray[np.int64], gate_us: NDArray[np.int64]) -> int:
        """How many leading entries can run as one sequence."""
        return len(mask)

    @abstractmethod
    def prepare(self, schedule: Schedule) -> None:
        """Set order and timing, without sending a trigger."""

    @abstractmethod
    def start(self) -> None:
        """Play the prepared list once, with a rising trigger at each exposure. Returns at once."""

    @abstractmethod
    def finish(self) -> None:
        """After the last gate: check that the list ran without fault, and leave the mirrors stopped."""


class CuedMirrors(Mirrors):
    """Mirrors that also advance on their trigger input, as a scanner with a clock of its own needs."""

    @abstractmethod
    def cued(self, mask: NDArray[np.int64], lit_us: NDArray[np.int64]) -> Schedule:
        """A list in which each mask stays at least this long after the pulse that calls for it."""


class Counter(Device):
    Settings: ClassVar[type[DeviceSettings]]
    limits: DeviceLimits

    @abstractmethod
    def __init__(self, settings: DeviceSettings, ports: Ports) -> None: ...

    def gate_us(self, wanted_us: NDArray[np.int64]) -> NDArray[np.int64]:
        """The longest possible gates that do not exceed those wanted."""
        return wanted_us

    def guard_us(self, gate_us: NDArray[np.int64]) -> NDArray[np.int64]:
        """By how much the exposure must outlast the gate, as the two devices' clocks differ."""
        return GUARD_US + (gate_us * CLOCK_ERROR).astype(np.int64)

    def min_period_us(self, gate_end_us: NDArray[np.int64]) -> NDArray[np.int64]:
        """How soon the next trigger may follow one whose gate ends this long after it."""
        return gate_end_us

    @abstractmethod
    def arm(self, schedule: Schedule) -> None:
        """Forget earlier counts and get ready for the first trigger."""

    @abstractmethod
    def collect(self, schedule: Schedule) -> NDArray[np.int64]:
        """Wait for one count an entry. Raises `TriggerError` unless there was exactly one trigger each."""

    def dwell_s(self, schedule: Schedule) -> NDArray[np.float64]:
        """For how long each of the counts just collected was counted."""
        return schedule.gate_us / 1e6


class MarkingCounter(Counter):
    """A counter with an input for a scanner's markers."""

    @abstractmethod
    def arm_marks(self, marking: Marking) -> None:
        """Forget earlier counts, and from now on make marks at the scanner's pulses."""

    @abstractmethod
    def collect_marks(self, marking: Marking) -> Marks:
        """All marks since arming, once `marking.duration_s` has passed from now."""
