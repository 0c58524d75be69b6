"""What the emulated counters that keep totals share: the pulses on their inputs since they were started."""

import numpy as np
from numpy.typing import NDArray

from fewphoton_drivers.simulation.bench import Floats, OpticalBench


class Stopwatch:
    def __init__(self, bench: OpticalBench) -> None:
        self._bench = bench
        self.started_s = self.seen_s = bench.clock.now_s()
        self.rises_s = self.falls_s = self.markers_s = np.zeros(0)
        self._counted_s, self._photons = self.started_s, 0.0

    def catch_up(self) -> None:
        bench, stretch = self._bench, (self.seen_s, self._bench.clock.now_s())
        self.rises_s = np.append(self.rises_s, bench.triggers_s(*stretch))
        self.falls_s = np.append(self.falls_s, bench.triggers_s(*stretch, falling=True))
        self.markers_s = np.append(self.markers_s, bench.markers_s(*stretch))
        self.seen_s = stretch[1]

    def photons_by(self, marks_s: Floats) -> NDArray[np.int64]:
        """The total since the start at each of these, which come after those of the last call."""
        if not len(marks_s):
            return np.zeros(0, np.int64)
        times_s, rates_hz = self._bench.rates(self._counted_s, marks_s)
        totals = self._photons + np.append(0, np.cumsum(self._bench.pulses(times_s, rates_hz)))
        self._counted_s, self._photons = marks_s[-1], totals[-1]
        return np.asarray(totals[np.searchsorted(times_s, marks_s)], np.int64)
