"""Counting between marks: moments at which a counter notes the time, the photons and the mirrors' triggers.

A count is the difference of two marks. It is used only if every mark came on time and after the right number of
triggers, so a lost or extra pulse on any cable cannot give it to another pixel or mask.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fewphoton_drivers.errors import TriggerError

CLOCK_ERROR = 2e-4  # the most by which two devices' clocks differ
CHECK_MARKERS = "Check the cable from the scanner to the counter's marker input, its level and its termination."


@dataclass(frozen=True)
class Marking:
    """Each pulse makes `each` marks: the first `delay_s` after it, and the others `step_s` apart."""

    duration_s: float
    pulses: int  # that are due
    each: int = 1
    delay_s: float = 0.0
    step_s: float = 0.0
    is_endless: bool = False  # the pulses never stop, and `pulses` is the most that can come

    @property
    def offsets_s(self) -> NDArray[np.float64]:
        return np.asarray(self.delay_s + self.step_s * np.arange(self.each), np.float64)

    @property
    def room(self) -> int:
        """For marks, so that some too many show."""
        return (self.pulses + 8) * self.each


@dataclass(frozen=True)
class Marks:
    """Running totals, which are 0 at the first mark."""

    time_s: NDArray[np.float64]
    photons: NDArray[np.int64]
    triggers: NDArray[np.int64]

    @classmethod
    def from_steps(
        cls, time_s: NDArray[np.float64], photons: NDArray[np.int64], triggers: NDArray[np.int64]
    ) -> "Marks":
        """From what was added between each mark and the next. A lone mark counts as none."""
        totals = (np.cumsum(np.append([0] * bool(len(each)), each)) for each in (time_s, photons, triggers))
        time_s, photons, triggers = totals
        return cls(time_s, photons.astype(np.int64), triggers.astype(np.int64))

    def __len__(self) -> int:
        return len(self.time_s)

    def first_out_of_time(self, steps_s: NDArray[np.float64], tolerance_s: float) -> int | None:
        """The first mark that did not follow the one before it by its step, among as many as there are steps."""
        size = max(min(len(self) - 1, len(steps_s)), 0)
        wrong = np.abs(np.diff(self.time_s)[:size] - steps_s[:size]) > tolerance_s + CLOCK_ERROR * steps_s[:size]
        return int(wrong.argmax()) + 1 if wrong.any() else None

    def gated_counts(self, period_us: NDArray[np.int64], tolerance_us: float, counter: str) -> NDArray[np.int64]:
        """Of a list in which each of the mirrors' triggers makes a mark that opens a gate and one that closes it."""
        size = len(period_us)
        seen = max((len(self) + 1) // 2, int(self.triggers.max(initial=-1)) + 1)
        if seen != size or len(self) != 2 * size:
            raise TriggerError(f"The {counter} saw {seen} triggers for {size} masks.")
        opened = Marks(self.time_s[::2], self.photons[::2], self.triggers[::2])
        late = opened.first_out_of_time(period_us / 1e6, tolerance_us / 1e6)
        if late is not None or (self.triggers != np.arange(2 * size) // 2).any():
            raise TriggerError(f"The {counter} saw a trigger far from where it was due.")
        return self.photons[1::2] - opened.photons
