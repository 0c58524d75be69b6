"""Galvanometers or a piezo on two analog outputs of an NI card.

The outputs' clock times everything: one digital line marks the counts, and another cues the mirrors.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

import numpy as np

from fewphoton_drivers.daqmx import CALL_TIME_S
from fewphoton_drivers.devices import CuedMirrors
from fewphoton_drivers.errors import ConfigurationError, TriggerError
from fewphoton_drivers.marks import CHECK_MARKERS, Marking, Marks
from fewphoton_drivers.pair import MAX_LIST_TIME_S, Pair
from fewphoton_drivers.ports import Ports
from fewphoton_drivers.scanners.driver import Counted, ScannerDriver
from fewphoton_drivers.scanners.outputs import AnalogSettings, Outputs
from fewphoton_drivers.scanners.waveform import (
    PULSE_SAMPLES,
    Floats,
    Ints,
    Mechanics,
    Strokes,
    Timetable,
    Waveform,
)
from fewphoton_drivers.scanning import Path, Scanner

USUAL_JUMP = 0.1  # of the field, from one visit to the next under the same mask
SORTED_STRETCH_S = 20.0  # so a pixel's masks are never further apart, and a drift favours none by much
CALLS_A_WAVEFORM = 8


class AnalogScanner(ScannerDriver):
    Settings = AnalogSettings

    def __init__(self, settings: AnalogSettings, ports: Ports, pair: Pair) -> None:
        if not isinstance(pair.mirrors, CuedMirrors):
            raise ConfigurationError("These mirrors cannot advance on a trigger, which this scanner needs.")
        self._settings, self._pair, self._mirrors, self._counter = settings, pair, pair.mirrors, pair.marking_counter
        sample_s, timing = 1 / settings.sample_rate_hz, pair.timing

        def samples(time_us: float) -> int:
            return max(ceil(time_us * 1e-6 / sample_s - 1e-9), PULSE_SAMPLES)

        self._mechanics = mechanics = Mechanics(
            sample_s=sample_s,
            step_v=settings.max_slew_v_per_ms * 1000 * sample_s,
            limits_v=settings.limits_v,
            settle=samples(settings.settle_us),
            lag=round(settings.lag_us * 1e-6 / sample_s),
            cue=samples(timing.trigger_in_us),
            mirrors_settle=samples(timing.settle_us),
        )
        self._outputs = Outputs(settings, ports, mechanics)
        crossing_s = sample_s * settings.field_um[0] / abs(settings.um_per_volt[0]) / mechanics.step_v
        settle_s, line_us = mechanics.settle * sample_s, 1000
        overrun_us = self._mirrors.cued(np.zeros(1, np.int64), np.array([line_us])).period_us[0] - line_us
        switch_s = (max(overrun_us, 0) + timing.trigger_in_us + timing.settle_us) / 1e6
        self.description = Scanner(
            settings.field_um,
            move_time_s=settle_s + USUAL_JUMP * crossing_s,
            flyback_s=max(2 * settle_s + crossing_s, switch_s),
            min_sweep_dwell_s=PULSE_SAMPLES * sample_s,
            positions_um=settings.positions,
        )
        self.scan_limits = replace(
            pair.limits,
            min_dwell_s=PULSE_SAMPLES * sample_s,
            time_step_s=sample_s,
            shared_dwell=False,
            switch_time_s=self.description.move_time_s,  # visits are sorted by mask, so each needs a move
            readout_time_s=0.0,
            round_trip_s=pair.limits.round_trip_s + CALLS_A_WAVEFORM * CALL_TIME_S + crossing_s,
        )

    def open(self) -> None:
        self._outputs.open()

    def initialise(self) -> str:
        return self._outputs.initialise()

    def close(self) -> None:
        self._outputs.close()

    def move_to(self, x_um: float, y_um: float) -> None:
        self._outputs.ramp_to(self._volts(np.array([x_um]), np.array([y_um]))[:, 0])

    def rest(self) -> None:
        self._outputs.ramp_to(self._outputs.rest_v)

    def quickest_order(self, path: Path) -> Ints | slice:
        """Visits by mask, where the mirrors take time to set up each mask of a sequence."""
        if path.line_length or not self._mirrors.limits.entry_time_s:
            return slice(None)
        return np.lexsort([path.mask, np.cumsum(path.dwell_s + self.description.move_time_s) // SORTED_STRETCH_S])

    def scan(self, path: Path) -> Iterator[Counted]:
        mechanics, length, first = self._mechanics, path.line_length if path.line_length > 1 else 0, 0
        dwell = np.maximum((path.dwell_s / mechanics.sample_s + 1e-4).astype(np.int64), PULSE_SAMPLES)
        overhead_s = self.description.flyback_s / length if length else self.description.move_time_s
        ends_s = np.append(0, np.cumsum(path.dwell_s + overhead_s))
        while first < len(path):
            last = max(int(np.searchsorted(ends_s, ends_s[first] + MAX_LIST_TIME_S)) - 1, first + 1)
            while True:
                order, strokes = (self._lines if length else self._visits)(path, dwell, first, last)
                timetable = Timetable(strokes, self._outputs.where_v(), mechanics, self._mirrors.cued)
                if timetable.duration_s <= 2 * MAX_LIST_TIME_S or len(order) == 1:
                    break
                last = first + len(order) // 2  # the moves are longer than usual
            counts = np.empty(len(order), np.int64)
            counts[order] = self._count(timetable.waveform(self._outputs.rest_v))
            yield dwell[first : first + len(order)] * mechanics.sample_s, counts
            first += len(order)

    @property
    def _most_showings(self) -> int:
        return self._mirrors.limits.max_list_length - 1

    def _lines(self, path: Path, dwell: Ints, first: int, last: int) -> tuple[Ints, Strokes]:
        """The leading ones of these exposures, each line or part of one under a cue of its own."""
        length = path.line_length
        last = min(last, (first // length + self._most_showings) * length)
        if last - last % length > first:
            last -= last % length
        starts = np.append(first, np.arange(first - first % length + length, last, length))
        line = starts - starts % length
        line_v, second_v = (self._volts(path.x_um[each], path.y_um[each]) for each in (line, line + 1))
        first_v, pixels = self._volts(path.x_um[starts], path.y_um[starts]), np.diff(starts, append=last)
        strokes = Strokes(first_v, second_v - line_v, pixels, dwell[starts], path.mask[starts], pixels > 0)
        return np.arange(last - first), strokes

    def _visits(self, path: Path, dwell: Ints, first: int, last: int) -> tuple[Ints, Strokes]:
        """The leading ones, sorted by mask: the beam moves sooner than the mirrors switch and are set up."""
        first_uses = np.sort(np.unique(path.mask[first:last], return_index=True)[1])
        last = min(last, first + int(first_uses[self._most_showings :].min(initial=last)))
        order = np.argsort(path.mask[first:last], kind="stable")
        visits = path[first + order]
        first_v, is_cued = self._volts(visits.x_um, visits.y_um), np.diff(visits.mask, prepend=-1) != 0
        return order, Strokes(first_v, 0 * first_v, np.ones_like(order), dwell[first + order], visits.mask, is_cued)

    def _count(self, waveform: Waveform) -> Ints:
        marking = Marking(waveform.volts.shape[1] * self._mechanics.sample_s, len(waveform.marks))
        self._outputs.load(waveform.volts, waveform.lines)
        self._mirrors.prepare(waveform.schedule)
        self._counter.arm_marks(marking)
        with self._pair.running():
            self._outputs.start()
            marks = self._counter.collect_marks(marking)
        self._outputs.finish()
        self._require_as_planned(marks, waveform)
        return np.diff(marks.photons)[waveform.opens]

    def _require_as_planned(self, marks: Marks, waveform: Waveform) -> None:
        sample_s = self._mechanics.sample_s
        if len(marks) != len(waveform.marks):
            raise TriggerError(
                f"The counter saw {len(marks)} of the scanner's {len(waveform.marks)} markers.", CHECK_MARKERS
            )
        if marks.first_out_of_time(np.diff(waveform.marks) * sample_s, sample_s / 2) is not None:
            raise TriggerError("The counter saw one of the scanner's markers where none was due.", CHECK_MARKERS)
        if (marks.triggers != waveform.triggers).any():
            raise TriggerError(
                f"The mirrors did not keep step with the scanner: {marks.triggers[-1]} triggers "
                f"came for {len(waveform.schedule.mask)} masks, and not each after its cue.",
                "Check the cables from cue_line to the mirrors and from the mirrors to the counter. "
                "If they are sound, raise trigger_in_us under [mirrors].",
            )

    def _volts(self, x_um: Floats, y_um: Floats) -> Floats:
        settings = self._settings
        off_centre_um = np.array([x_um, y_um]).T - self.description.middle_um
        return np.asarray(np.clip(off_centre_um / settings.um_per_volt + settings.centre_v, *settings.limits_v).T)
