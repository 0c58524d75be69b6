"""Emulated scanners with no protocol: a pair of galvanometers, and one that runs its own raster."""

import numpy as np
from numpy.typing import NDArray

from fewphoton_drivers.scanners.outputs import AnalogSettings
from fewphoton_drivers.scanners.raster import RasterSettings
from fewphoton_drivers.simulation.bench import Floats, Motion, OpticalBench, between


class Galvanometers(Motion):
    """They follow their volts exactly, `lag_us` late. The worst that they were put through is kept."""

    def __init__(self, bench: OpticalBench, truth: AnalogSettings) -> None:
        self._bench, self._truth, self.field_um = bench, truth, truth.field_um
        self._start_s, self._sample_s, self._volts = 0.0, 1.0, np.zeros((2, 1))
        self._markers_s = np.zeros(0)
        self.range_v, self.slew_v_per_ms = (np.inf, -np.inf), 0.0

    def volts_at(self, times_s: Floats) -> Floats:
        """(2, times)."""
        sample = np.clip((times_s - self._start_s) / self._sample_s, 0, self._volts.shape[1] - 1)
        return self._volts.take(sample.astype(np.intp), axis=1)

    @property
    def volts(self) -> Floats:
        return self.volts_at(np.array([self._bench.clock.now_s()]))[:, 0]

    def drive(self, volts: Floats, sample_s: float, lines: NDArray[np.bool_] | None) -> None:
        """From now. `lines` is (2, samples): to the counter's marker input, and to the mirrors' trigger input."""
        bench, step_v = self._bench, max(np.abs(np.diff(volts)).max(), np.abs(volts[:, 0] - self.volts).max())
        bench.before_change()
        self.range_v = min(self.range_v[0], volts.min()), max(self.range_v[1], volts.max())
        self.slew_v_per_ms = max(self.slew_v_per_ms, step_v / sample_s / 1000)
        self._start_s, self._sample_s, self._volts = bench.clock.now_s(), sample_s, volts
        self._markers_s = np.zeros(0)
        if lines is not None:
            rises = (np.flatnonzero(line & ~np.append(False, line[:-1])) for line in lines)
            self._markers_s, cues_s = (self._start_s + sample * sample_s for sample in rises)
            bench.cue(cues_s, self._start_s + volts.shape[1] * sample_s)

    def halt(self, at_s: float) -> None:
        """The volts stay as they are then."""
        self._volts = self._volts[:, : int(max(at_s - self._start_s, 0) / self._sample_s) + 1]
        self._markers_s = self._markers_s[self._markers_s <= at_s]

    def focus_um(self, times_s: Floats) -> Floats:
        truth = self._truth
        off_centre_v = self.volts_at(times_s - truth.lag_us / 1e6).T - truth.centre_v
        return np.asarray((off_centre_v * truth.um_per_volt + np.divide(truth.field_um, 2)).T)

    def markers_s(self, after_s: float, until_s: float) -> Floats:
        return between(self._markers_s, after_s, until_s)


class FreeRaster(Motion):
    """It has run since time 0. Between lines the focus is at the field's top left corner."""

    def __init__(self, bench: OpticalBench, truth: RasterSettings) -> None:
        self._bench, self._truth, self.field_um = bench, truth, truth.field_um
        lines_us = np.arange(truth.rows)[:, None] * truth.line_us
        pulses = truth.columns if truth.triggers == "pixel" else 1
        self._pulses_s = np.ravel(lines_us + np.arange(pulses) * truth.pixel_us) / 1e6
        self._first_us = truth.delay_us if truth.triggers == "line" else 0  # from a line's pulse to its pixels
        self._pixels_s = np.ravel(lines_us + self._first_us + np.arange(truth.columns + 1) * truth.pixel_us) / 1e6

    def focus_um(self, times_s: Floats) -> Floats:
        truth = self._truth
        row, along_us = np.divmod(times_s * 1e6 % truth.frame_us, truth.line_us)
        x, y = (along_us - self._first_us) / (truth.columns * truth.pixel_us), (row + 0.5) / truth.rows
        return np.asarray(np.array([x, y]) * ((x < 1) & (y < 1)) * np.array(truth.field_um)[:, None])

    def markers_s(self, after_s: float, until_s: float) -> Floats:
        pulses_s = self._every_frame(self._pulses_s, after_s, until_s)
        return pulses_s[:0] if self._bench.is_unplugged("scanner") else pulses_s

    def pixels_s(self, after_s: float, until_s: float) -> Floats:
        return self._every_frame(self._pixels_s, after_s, until_s)

    def _every_frame(self, offsets_s: Floats, after_s: float, until_s: float) -> Floats:
        frame_s = self._truth.frame_us / 1e6
        starts_s = np.arange(after_s // frame_s, until_s // frame_s + 1) * frame_s
        near_s = [
            start_s + between(offsets_s, after_s - start_s - 1e-6, until_s - start_s + 1e-6) for start_s in starts_s
        ]
        return between(np.concatenate(near_s), after_s, until_s)
