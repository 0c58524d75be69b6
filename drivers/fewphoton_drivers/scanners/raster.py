"""Another maker's scanner, which runs frame after frame by itself and sends a pulse for each line or pixel.

One mask is shown for whole frames. The longer pause before a frame tells which line is the first, and then every
pulse must be where the raster has it.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fewphoton_drivers.devices import Schedule
from fewphoton_drivers.errors import TriggerError
from fewphoton_drivers.marks import CHECK_MARKERS, CLOCK_ERROR, Marking, Marks
from fewphoton_drivers.pair import MAX_LIST_TIME_S, Pair
from fewphoton_drivers.ports import Ports
from fewphoton_drivers.scanners.driver import Counted, ScannerDriver, ScannerSettings
from fewphoton_drivers.scanning import Path, Scanner

LONGEST_SHOWING_US = 3e6  # that a DLPC900 is known to hold a mask for
REARM_US = 0.5  # a pixel's gate ends this long before the next pulse
TOLERANCE = 0.25  # of a pixel
REMEDY = f"Check that the scanner runs with the raster under [scanner]. {CHECK_MARKERS}"


class RasterSettings(ScannerSettings):
    triggers: Literal["line", "pixel"]
    rows: int = Field(ge=2, le=4096)
    columns: int = Field(ge=1, le=4096)
    pixel_us: float = Field(ge=1)
    line_us: float = Field(gt=0)  # from the start of one to the start of the next
    frame_us: float = Field(gt=0)  # likewise
    delay_us: float = Field(0.0, ge=0)  # from a pulse until its pixel, or its line's first, begins

    @property
    def gate_us(self) -> float:
        return self.pixel_us if self.triggers == "line" else self.pixel_us - self.delay_us - REARM_US

    @property
    def pause_us(self) -> float:
        """The longest time with no pulse."""
        return self.frame_us - (self.rows - 1) * self.line_us

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.gate_us < REARM_US:
            raise ValueError("with pixel triggers, delay_us must leave a microsecond of pixel_us")
        if self.line_us < self.columns * self.pixel_us + self.delay_us + REARM_US:
            raise ValueError("line_us must be longer than delay_us and the line's pixels together")
        if self.frame_us < self.rows * self.line_us + 2 * self.pixel_us + 4 * CLOCK_ERROR * self.line_us:
            raise ValueError("frame_us must leave a pause of some pixels after the last line, to tell the first by")
        if self.frame_us + 4 * self.pause_us > LONGEST_SHOWING_US:
            raise ValueError(
                "a frame and four of its pauses must take under 3 s; scan faster, as frames are added up anyway"
            )
        return self


class Raster(ScannerDriver):
    Settings = RasterSettings

    def __init__(self, settings: RasterSettings, ports: Ports, pair: Pair) -> None:
        self._settings, self._clock, self._pair, self._counter = settings, ports.clock, pair, pair.marking_counter
        self._gate_s, self._pause_s, self._frame_s = (
            each / 1e6 for each in (settings.gate_us, settings.pause_us, settings.frame_us)
        )
        self._frames_a_showing = max(int((MAX_LIST_TIME_S - 4 * self._pause_s) / self._frame_s), 1)
        by_line = settings.triggers == "line"
        each, pulses = (settings.columns + 1, 1) if by_line else (2, settings.columns)
        self._marking = Marking(0, 0, each, settings.delay_us / 1e6, self._gate_s, is_endless=True)
        self._pulses_a_frame, self._marks_a_line = pulses * settings.rows, pulses * each
        self._opens = np.arange(settings.columns) * (1 if by_line else 2)  # among a line's marks
        pulses_s = (np.arange(settings.rows)[:, None] * settings.line_us + np.arange(pulses) * settings.pixel_us) / 1e6
        marks_s = np.ravel(pulses_s[..., None] + self._marking.offsets_s)
        self._steps_s = np.diff(marks_s, append=marks_s[0] + self._frame_s)  # from each mark of a frame to the next

        showing_s = pair.limits.round_trip_s + pair.limits.readout_time_s + 4 * self._pause_s
        idle_s = (self._frame_s + showing_s / self._frames_a_showing) / settings.rows - settings.columns * self._gate_s
        switch_s = showing_s * (1 - 1 / self._frames_a_showing)  # the rest is in every frame's share
        self.description = Scanner(settings.field_um, 0.0, idle_s, self._gate_s, (settings.rows, settings.columns))
        self.scan_limits = replace(
            pair.limits,
            min_dwell_s=self._gate_s,
            time_step_s=self._gate_s,
            shared_dwell=False,
            switch_time_s=switch_s,
            round_trip_s=0.0,
            readout_time_s=0.0,
        )

    def open(self) -> None:
        """Only its pulses are connected."""

    def initialise(self) -> str:
        settings = self._settings
        return f"{settings.rows} rows of {settings.columns} pixels, known by their {settings.triggers} triggers"

    def close(self) -> None:
        """It is not ours to stop."""

    def scan(self, path: Path) -> Iterator[Counted]:
        pixels = self._settings.rows * self._settings.columns
        for mask, dwell_s in zip(path.mask[::pixels], path.dwell_s[::pixels], strict=True):
            frames, counts = max(round(dwell_s / self._gate_s), 1), np.zeros(pixels, np.int64)
            for done in range(0, frames, self._frames_a_showing):
                if done:
                    yield np.zeros(0), counts[:0]
                counts += self._frames(int(mask), min(frames - done, self._frames_a_showing))
            yield np.full(pixels, frames * self._gate_s), counts

    def _frames(self, mask: int, frames: int) -> NDArray[np.int64]:
        """Each pixel's counts, added up over so many frames. They may begin at any line."""
        # The mirrors may start in a pause, and then the first and last lines are seen only in part.
        shown_s = frames * self._frame_s * (1 + CLOCK_ERROR) + 3 * self._pause_s + self._pair.timing.settle_us / 1e6
        shown_us, timing = np.array([int(shown_s * 1e6) + 1]), self._pair.timing
        exposure_us = np.maximum(shown_us, timing.min_exposure_us)
        schedule = Schedule(np.array([mask]), timing.settle_us, shown_us, exposure_us, exposure_us + timing.dark_us)
        pulses = int((shown_s + self._pause_s + self._settings.timeout_s) / self._frame_s + 1) * self._pulses_a_frame
        marking = replace(self._marking, duration_s=shown_s, pulses=pulses)
        self._pair.mirrors.prepare(schedule)
        self._counter.arm_marks(marking)
        self._clock.sleep(self._pause_s)  # for a mark from before the mask
        with self._pair.running():
            marks = self._counter.collect_marks(marking)

        if not len(marks):
            raise TriggerError("No trigger came from the scanner.", REMEDY)
        if marks.triggers[-1] != 1:
            raise TriggerError(f"The counter saw {marks.triggers[-1]} triggers for one mask.")
        before = int(marks.triggers.argmax()) - 1
        settled_s, ends_s = marks.time_s[before + 1] + timing.settle_us / 1e6, marks.time_s[before] + shown_s
        place = self._places(marks)
        starts = np.flatnonzero((place % self._marks_a_line == 0) & (marks.time_s >= settled_s))
        starts = starts[starts + self._marks_a_line <= np.searchsorted(marks.time_s, ends_s)][
            : frames * self._settings.rows
        ]
        if len(starts) < frames * self._settings.rows:
            raise TriggerError(f"The scanner gave {len(starts)} of {frames * self._settings.rows} lines.", REMEDY)
        lines = np.diff(marks.photons)[starts[:, None] + self._opens].reshape(frames, self._settings.rows, -1)
        return np.asarray(np.roll(lines.sum(0), place[starts[0]] // self._marks_a_line, axis=0).ravel())

    def _places(self, marks: Marks) -> NDArray[np.int64]:
        """Each mark's number within its frame. Raises unless all of them fit the raster."""
        steps_s, settings = np.diff(marks.time_s), self._settings
        place = (np.arange(len(marks)) - (int(steps_s.argmax()) + 1)) % len(self._steps_s)
        wrong = marks.first_out_of_time(self._steps_s[place], TOLERANCE * settings.pixel_us / 1e6)
        if wrong is not None:
            line, pause_us = (
                place[wrong - 1] // self._marks_a_line,
                (steps_s[wrong - 1] * 1e6, self._steps_s[place[wrong - 1]] * 1e6),
            )
            raise TriggerError(
                f"A frame does not have its {settings.rows} lines of {settings.columns} pixels: near line {line + 1}, "
                "a step took {:.6g} µs in place of {:.6g}.".format(*pause_us),
                REMEDY,
            )
        return np.asarray(place)
