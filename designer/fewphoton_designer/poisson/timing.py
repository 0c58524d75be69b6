"""Lists of exposures, and what they cost on the instrument's clock."""

from dataclasses import dataclass

import numpy as np

from fewphoton_designer.arrays import Floats, Ints

# Where a list has one dwell, unequal shares are played as repeats. They pay once exposure is this many times overhead.
REPEATS_PAY_FROM = 5


@dataclass(frozen=True)
class Timing:
    """What an instrument can play, and what each step costs on its clock. The defaults cost nothing."""

    min_dwell_s: float = 1e-6
    time_step_s: float = 1e-7
    shared_dwell: bool = False
    mask_capacity: int = 400
    switch_time_s: float = 0.0
    readout_time_s: float = 0.0
    round_trip_s: float = 0.0
    reload_time_s: float = 0.0

    @property
    def entry_cost_s(self) -> float:
        """Time on the clock that each exposure takes beyond its dwell."""
        return self.switch_time_s + self.readout_time_s

    def overhead_s(self, exposures: int) -> float:
        """Time on the clock that a trip of this many exposures takes beyond their dwells."""
        return self.round_trip_s + exposures * self.entry_cost_s

    def clock_s(self, dwell_s: Floats) -> float:
        """Time on the clock for one trip."""
        return float(self.overhead_s(len(dwell_s)) + dwell_s.sum())

    def playable(self, dwell_s: Floats) -> Floats:
        """Rounded down to whole time steps, but never below the shortest dwell."""
        return np.maximum(np.floor(dwell_s / self.time_step_s + 1e-6) * self.time_step_s, self.min_dwell_s)

    def shared_out(self, shares: Floats, exposure_s: float) -> Floats:
        """Playable dwell times in these proportions, as nearly as fits the exposure."""
        if self.shared_dwell and exposure_s < REPEATS_PAY_FROM * len(shares) * self.entry_cost_s:
            shares = np.ones_like(shares)
        wanted_s = np.maximum(shares / shares.sum() * exposure_s - self.min_dwell_s, 1e-30)
        spare_s = max(exposure_s - self.min_dwell_s * len(shares), 0)
        return self.playable(self.min_dwell_s + wanted_s * spare_s / wanted_s.sum())


@dataclass(frozen=True, eq=False)
class Exposures:
    """A list to play, in order."""

    mask: Ints  # indices into an array of masks
    dwell_s: Floats

    def __len__(self) -> int:
        return len(self.mask)

    def summed(self, values: Floats, masks: int = 0) -> Floats:
        """Values, one an exposure along the last axis, added up for each mask."""
        sums = np.zeros((max(masks, self.mask.max() + 1), *values.shape[:-1]))
        np.add.at(sums, self.mask, values.T)
        return sums.T
