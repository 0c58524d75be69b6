"""The instrument as the mathematics sees it: plain values, no devices."""

from dataclasses import dataclass

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, Ints

MOST_COUNTS = 1e13  # in one exposure
# Where a list has one dwell, unequal shares are played as repeats. They pay once exposure is this many times overhead.
REPEATS_PAY_FROM = 5


@dataclass(frozen=True)
class Detector:
    dark_rate_hz: float = 0.0
    leakage: float = 0.0
    dead_time_s: float = 0.0  # non-paralysable
    afterpulsing: float = 0.0

    def passed(self, masks: Bools | Floats) -> Floats:
        """The share of each channel's light that reaches the detector."""
        shares: Floats = self.leakage + (1 - self.leakage) * masks
        return shares

    def busy_share(self, counts: Floats, dwell_s: Floats) -> Floats:
        return self.dead_time_s * counts / (1 + self.afterpulsing) / dwell_s

    def corrected(self, counts: Floats, dwell_s: Floats) -> tuple[Floats, Floats]:
        """Counts and live time that are Poisson in the true rate.

        Afterpulses add variance as well as counts, so both are scaled down by the excess.
        """
        excess = 1 + self.afterpulsing / (1 + self.afterpulsing) ** 2
        live_s = dwell_s * np.maximum(1 - self.busy_share(counts, dwell_s), 0.01)
        return counts / (1 + self.afterpulsing) / excess, live_s / excess

    def draw_counts(self, rate_hz: Floats, dwell_s: Floats, rng: np.random.Generator) -> Floats:
        """Raw counts with the right mean. Dead time narrows real ones a little, so predictions err on the safe side."""
        measured_hz = rate_hz / (1 + self.dead_time_s * rate_hz) * (1 + self.afterpulsing)
        return rng.poisson(np.minimum(measured_hz * dwell_s, MOST_COUNTS / 2)).astype(float)


@dataclass(frozen=True)
class Timing:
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

    def clock_s(self, dwell_s: Floats) -> float:
        """Time on the clock for one trip."""
        return float(self.round_trip_s + dwell_s.sum() + len(dwell_s) * self.entry_cost_s)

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
class Channels:
    """Blur and throughput are applied to the library spectra that are not `local`."""

    edges_cm1: Floats
    excluded: tuple[int, ...] = ()
    blur_channels: float = 0.0
    throughput: Floats | None = None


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
