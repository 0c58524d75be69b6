"""The samples that steer a beam along part of a path, with the pulses that mark its counts and cue its masks.

A *stroke* is one straight movement with its exposures: a swept line, or a visit, which stands still. A *showing* is
the strokes under one mask. Times are whole samples.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fewphoton_drivers.devices import GUARD_US, Schedule
from fewphoton_drivers.marks import CLOCK_ERROR

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
PULSE_SAMPLES = 2  # a marker is high for one sample and low for at least one


@dataclass(frozen=True)
class Mechanics:
    sample_s: float
    step_v: float  # the most that an output may change in one sample
    limits_v: tuple[float, float]
    settle: int  # after a move, and at each end of a line
    lag: int  # of the beam behind its command
    cue: int  # the longest from the mirrors' pulse until their trigger
    mirrors_settle: int

    def samples_to_move(self, distance_v: Floats) -> Ints:
        """(2, moves) gives (moves,). Both axes move at once."""
        return np.asarray(np.ceil(np.abs(distance_v).max(axis=0) / self.step_v), np.int64)


@dataclass(frozen=True)
class Strokes:
    first_v: Floats  # (2, strokes): x and y of the middle of its first pixel
    pitch_v: Floats  # (2, strokes): from one pixel to the next
    pixels: Ints
    dwell: Ints
    mask: Ints
    is_cued: NDArray[np.bool_]  # it begins a showing


@dataclass(frozen=True)
class Waveform:
    volts: Floats  # (2, samples)
    lines: NDArray[np.bool_]  # (2, samples): markers to the counter, and cues to the mirrors
    schedule: Schedule
    marks: Ints  # the sample of each marker
    triggers: Ints  # how many of the mirrors' must have come before each
    opens: Ints  # for each exposure, the marker that opens it; the next one closes it


def ramp(from_v: Floats, to_v: Floats, mechanics: Mechanics) -> Floats:
    """(2, samples): straight there within the slew limit, and still until the beam has settled."""
    moving = int(mechanics.samples_to_move((to_v - from_v)[:, None])[0]) + 1
    share = np.minimum(np.arange(moving + mechanics.lag + mechanics.settle + 1) / moving, 1)
    return np.asarray(from_v[:, None] * (1 - share) + to_v[:, None] * share)


class Timetable:
    """When each stroke happens. `cued` makes the mirrors' list from the masks and how long each must stay."""

    def __init__(
        self, strokes: Strokes, from_v: Floats, mechanics: Mechanics, cued: Callable[[Ints, Ints], Schedule]
    ) -> None:
        self._strokes, self._from_v, self._mechanics = strokes, from_v, mechanics
        # A pixel outlasts its dwell where the line would otherwise be too fast. Its middle is then counted.
        spare = np.maximum(mechanics.samples_to_move(strokes.pitch_v) - strokes.dwell, 0)
        spare += spare % 2
        self._inset, self._pixel = spare // 2, strokes.dwell + spare
        self._length = self._pixel * strokes.pixels
        speed_v = strokes.pitch_v / self._pixel
        self._run_out = np.where(speed_v.any(axis=0), mechanics.settle, 0)
        self._start_v = strokes.first_v - strokes.pitch_v / 2 - speed_v * mechanics.settle
        self._end_v = self._start_v + speed_v * (mechanics.settle + self._length + self._run_out)

        moves = mechanics.samples_to_move(self._start_v - np.column_stack([from_v, self._end_v[:, :-1]]))
        gap = np.append(0, self._run_out[:-1]) + np.maximum(moves, 1) + mechanics.settle
        firsts = np.flatnonzero(strokes.is_cued)
        self._warning = mechanics.cue + mechanics.mirrors_settle
        lit = self._warning + np.add.reduceat(self._length + gap * ~strokes.is_cued, firsts)
        lit_us = np.ceil(lit * mechanics.sample_s * 1e6 * (1 + CLOCK_ERROR)).astype(np.int64) + GUARD_US
        self.schedule = cued(strokes.mask[firsts], lit_us)
        busy = np.ceil(self.schedule.period_us * 1e-6 * (1 + CLOCK_ERROR) / mechanics.sample_s).astype(np.int64)
        idle = np.maximum(np.append(0, (busy - lit)[:-1]), PULSE_SAMPLES)
        gap[firsts] = np.maximum(gap[firsts], idle + self._warning)
        self._begin = np.cumsum(gap + self._length) - self._length

    @property
    def duration_s(self) -> float:
        return float(self._begin[-1] + self._length[-1]) * self._mechanics.sample_s

    def waveform(self, rest_v: Floats) -> Waveform:
        """It ends at rest, so that the beam gets there whatever becomes of the computer."""
        strokes, mechanics, begin = self._strokes, self._mechanics, self._begin
        knots = np.column_stack([begin - mechanics.settle, begin + self._length + self._run_out]).ravel()
        knots_v = np.stack([self._start_v, self._end_v], axis=2).reshape(2, -1)
        samples = np.arange(knots[-1])
        outward_v = [
            np.interp(samples, np.append(0, knots), np.append(*axis))
            for axis in zip(self._from_v, knots_v, strict=True)
        ]
        volts = np.hstack([outward_v, ramp(self._end_v[:, -1], rest_v, mechanics)])
        np.clip(volts, *mechanics.limits_v, out=volts)  # which only the run-in and run-out of a line can reach

        stroke = np.arange(len(begin)).repeat(strokes.pixels)
        along = np.arange(len(stroke)) - (np.cumsum(strokes.pixels) - strokes.pixels)[stroke]
        opens = (begin + self._inset + mechanics.lag)[stroke] + along * self._pixel[stroke]
        cues = begin[strokes.is_cued] + mechanics.lag - self._warning
        lines = np.zeros(volts.shape, np.bool_)
        # The marks at each end of a cue show that the mirrors answered it, and nothing else.
        lines[0, np.concatenate([opens, opens + strokes.dwell[stroke], cues, cues + mechanics.cue])] = True
        lines[1, cues[:, None] + np.arange(mechanics.cue)] = True
        marks = np.flatnonzero(lines[0])
        return Waveform(volts, lines, self.schedule, marks, np.searchsorted(cues, marks), np.searchsorted(marks, opens))
