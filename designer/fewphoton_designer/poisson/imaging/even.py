"""The passes of a map that estimates numbers: the same masks at every pixel, there and back."""

from abc import abstractmethod

import numpy as np

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.design.plan import Design
from fewphoton_designer.poisson.imaging.mapper import Mapper
from fewphoton_designer.poisson.imaging.passes import Budget, Pass

DIMMEST = 0.03  # of the model's brightness; a dimmer sample is given no longer
FIRST_SHARE = 0.4
LEAST_SHARE = 0.05  # of the exposure so far, that a second pass must add


class EvenMapper(Mapper):
    @abstractmethod
    def _dwell_shares(self) -> Floats:
        """(masks,)."""

    @abstractmethod
    def _usual_s(self) -> float:
        """A pixel's exposure at the model's brightness, where no time limit is given."""

    @abstractmethod
    def _typical_spectrum_hz(self) -> Floats:
        """At that brightness."""

    def progress(self) -> float:
        return FIRST_SHARE * float(np.mean(self.tally.pixel_s > 0))

    def next_pass(self, design: Design, passes: int, left: Budget) -> Pass | None:
        if passes > 1:
            return None
        problem, size, spent_s = self.problem, self.grid.size, self.tally.pixel_s.mean()
        shares = self._dwell_shares()
        overhead_s = 0 if problem.clock.scanner.whole_frames else self._overhead_s(int(np.count_nonzero(shares)))
        wanted_s = min(left.exposure_s / size, (left.clock_s - problem.clock.timing.round_trip_s) / size - overhead_s)
        if wanted_s == np.inf:
            wanted_s = self._usual_s() / self._brightness() - spent_s
        if passes and wanted_s < max(LEAST_SHARE * spent_s, overhead_s):
            return None
        if not passes and wanted_s > 4 * overhead_s:
            wanted_s *= FIRST_SHARE
        masks = np.flatnonzero(shares)[:: -1 if passes else 1]
        if problem.clock.scanner.whole_frames:
            return problem.clock.frames_within(masks, shares[masks] / shares.sum() * max(wanted_s, 1e-12), left)
        return self._over_all(masks, shares[masks], max(wanted_s, 0), left, may_skip=not passes)

    def _brightness(self) -> float:
        """Against the model's."""
        problem, tally = self.problem, self.tally
        if not len(tally.pixel):
            return 1.0
        even_hz = problem.detector.passed(problem.masks) @ self._typical_spectrum_hz()
        light = tally.pixel_counts.sum() - problem.detector.dark_rate_hz * tally.pixel_s.sum()
        return max(float(light / (np.bincount(tally.mask, tally.live_s, len(even_hz)) @ even_hz)), DIMMEST)

    def _by_sweeps(self, masks: int) -> bool:
        clock = self.problem.clock
        can_sweep = clock.scanner.min_sweep_dwell_s is not None
        return can_sweep and masks * clock.sweep_s <= clock.stop_s + (masks - 1) * clock.timing.entry_cost_s

    def _overhead_s(self, masks: int) -> float:
        """For each pixel."""
        clock = self.problem.clock
        if self._by_sweeps(masks):
            return masks * (clock.sweep_s + clock.timing.switch_time_s / self.grid.columns)
        return clock.stop_s + (masks - 1) * clock.timing.entry_cost_s

    def _over_all(self, masks: Ints, shares: Floats, exposure_s: float, left: Budget, may_skip: bool) -> Pass | None:
        """If even the shortest dwells do not fit, lines or pixels are skipped evenly."""
        clock, by_sweeps = self.problem.clock, self._by_sweeps(len(masks))
        dwell_s = (clock.sweep_timing if by_sweeps else clock.timing).shared_out(shares, exposure_s)
        each_s = dwell_s.sum() + self._overhead_s(len(masks))
        fitting = min(left.exposure_s / dwell_s.sum(), (left.clock_s - clock.timing.round_trip_s) / each_s) * (1 + 1e-9)
        units, length = (self.grid.rows, self.grid.columns) if by_sweeps else (self.grid.size, 1)
        count = int(min(fitting / length, units))
        if count < (1 if may_skip else units):
            return None
        chosen = np.arange(count) * units // count
        if by_sweeps:
            return clock.sweeps(chosen, masks, dwell_s)
        return clock.visits(Pass(chosen.repeat(len(masks)), np.tile(masks, count), np.tile(dwell_s, count)))
