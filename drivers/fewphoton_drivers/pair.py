"""A mirror array and the counter that its trigger goes to, playing together."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from fewphoton_drivers.devices import Counter, MarkingCounter, Mirrors, MirrorSettings, Schedule
from fewphoton_drivers.errors import ConfigurationError
from fewphoton_drivers.instrument import Batch, Limits

# A missed trigger shows only when a list ends, so counts are handed over, and work cancelled, list by list.
MAX_DWELL_S = 0.5
MAX_LIST_TIME_S = 1.0


class Pair:
    def __init__(self, mirrors: Mirrors, timing: MirrorSettings, counter: Counter) -> None:
        self.mirrors, self.timing, self.counter = mirrors, timing, counter
        guard_us = int(counter.guard_us(np.zeros(1, np.int64))[0])
        self.limits = Limits(
            min_dwell_s=max(timing.min_exposure_us - timing.settle_us - guard_us, 1) / 1e6,
            max_dwell_s=MAX_DWELL_S,
            time_step_s=1e-6,
            shared_dwell=mirrors.limits.shared_dwell or counter.limits.shared_dwell,
            max_list_length=min(mirrors.limits.max_list_length, counter.limits.max_list_length),
            mask_capacity=mirrors.mask_capacity,
            switch_time_s=timing.settle_us / 1e6 + max((guard_us + timing.dark_us) / 1e6, counter.limits.gap_s),
            readout_time_s=mirrors.limits.entry_time_s + counter.limits.entry_time_s,
            round_trip_s=mirrors.limits.list_time_s + counter.limits.list_time_s,
            reload_time_s=mirrors.reload_time_s,
            max_list_time_s=MAX_LIST_TIME_S,
        )

    @property
    def marking_counter(self) -> MarkingCounter:
        if not isinstance(self.counter, MarkingCounter):
            raise ConfigurationError(
                "This counter has no input for the markers of such a scanner.",
                "Use an NI card, a Time Tagger or a TDC1. A stage works with any counter.",
            )
        return self.counter

    def schedules(self, mask: NDArray[np.int64], dwell_s: NDArray[np.float64]) -> Iterator[Schedule]:
        if self.limits.shared_dwell:
            dwell_s = np.full_like(dwell_s, dwell_s.min())
        gate_us = self.counter.gate_us(np.maximum(np.rint(dwell_s * 1e6), 1).astype(np.int64))
        while len(mask):
            size = self.mirrors.playable(mask, gate_us)
            yield self._schedule(mask[:size], gate_us[:size])
            mask, gate_us = mask[size:], gate_us[size:]

    def play(self, mask: NDArray[np.int64], dwell_s: NDArray[np.float64]) -> Iterator[Batch]:
        """One list that is within the limits, timed by the mirrors."""
        for schedule in self.schedules(mask, dwell_s):
            self.mirrors.prepare(schedule)
            self.counter.arm(schedule)
            with self.running():
                counts = self.counter.collect(schedule)
            yield Batch(schedule.mask, self.counter.dwell_s(schedule), counts)

    @contextmanager
    def running(self) -> Iterator[None]:
        """The mirrors play their prepared list."""
        self.mirrors.start()
        try:
            yield
        finally:  # a fault of the mirrors is the better explanation of missing triggers
            self.mirrors.finish()

    def _schedule(self, mask: NDArray[np.int64], gate_us: NDArray[np.int64]) -> Schedule:
        timing = self.timing
        gate_end_us = timing.settle_us + gate_us
        exposure_us = np.maximum(gate_end_us + self.counter.guard_us(gate_us), timing.min_exposure_us)
        period_us = np.maximum(exposure_us + timing.dark_us, self.counter.min_period_us(gate_end_us))
        return Schedule(mask, timing.settle_us, gate_us, exposure_us, period_us)
