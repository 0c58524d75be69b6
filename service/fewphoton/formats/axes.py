"""Checks that make a series of numbers a spectrum."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from fewphoton.formats.spectra import (
    MAX_POINTS,
    MAX_SPECTRA,
    MAX_VALUES,
    Floats,
    Indices,
    Known,
    Position,
    Refusal,
    Trace,
    limit,
)

MANY_POINTS = 8  # So many numbers in order are no accident.


def disorder(x: Floats) -> int | None:
    """The first point at which x stops rising or falling. A rare repeat is only rounding."""
    steps = np.sign(np.diff(x))
    wrong = steps != (1 if np.nansum(steps) >= 0 else -1)
    if np.count_nonzero(steps == 0) <= len(x) // 50:
        wrong &= steps != 0
    return int(wrong.argmax()) + 1 if wrong.any() else None


def is_axis(x: Floats) -> bool:
    x = x[~np.isnan(x)]
    return len(x) > 1 and disorder(x) is None


def is_counter(x: Floats) -> bool:
    return len(x) > 1 and x[0] in (0, 1) and bool(np.all(np.diff(x) == 1))


def unevenness(x: Floats) -> float:
    """By how much a step typically differs from the next, as the logarithm of their ratio."""
    steps = np.abs(np.diff(x[~np.isnan(x)]))
    return float(np.median(np.abs(np.diff(np.log(steps[steps > 0]))))) if np.count_nonzero(steps) > 1 else np.inf


def is_calibration(x: Floats) -> bool:
    """It rises or falls as smoothly as an axis does, and as no spectrum does."""
    return len(x) >= MANY_POINTS and is_axis(x) and unevenness(x) < 0.1


def could_be_nm(x: Floats) -> bool:
    """Within the reach of a grating spectrometer's detector."""
    return bool(np.nanmin(x) > 150 and np.nanmax(x) < 2600)


def raster(count: int, columns: int, pitch: Position = (1, 1)) -> list[Position]:
    """The positions of a map that is stored row after row."""
    return [(place % columns * pitch[0], place // columns * pitch[1]) for place in range(count)]


def _why_disordered(x: Floats, point: int) -> str:
    if np.ptp(x) == 0:
        return f"the axis is {x[0]:g} throughout. Calibrate the spectrometer, and export it again."
    turn = f"the axis repeats or turns back, from {x[point - 1]:g} to {x[point]:g}."
    if x[point] != x[point - 1] and point > 2 and is_axis(x[point : point + 3]) and is_axis(x[[0, point, -1]]):
        return f"{turn} If these are overlapping windows, stitch them into one spectrum before you export it."
    return f"{turn} Give each spectrum one axis that rises or falls throughout."


class Tracer:
    """Makes checked traces. Points with no x or no y are dropped at the ends, and refused in between."""

    def __init__(self) -> None:
        self._dropped = 0
        self._sound_axis: Floats | None = None

    def on_one_axis(self, x: ArrayLike, ys: ArrayLike, positions: Sequence[Position] = ()) -> list[Trace]:
        """From spectra that follow each other in `ys`."""
        axis = np.asarray(x, float)
        limit(np.size(ys), MAX_VALUES, "values")
        limit(np.size(ys) / len(axis), MAX_SPECTRA, "spectra")
        rows = np.asarray(ys, float).reshape(-1, len(axis))
        places: Sequence[Position | None] = positions or [None] * len(rows)
        if len(rows) > 1 and np.isfinite(rows).all() and all(math.isfinite(sum(place)) for place in positions):
            first = self.trace(axis, rows[0])  # The others can differ from it in nothing that is checked.
            if first.x is axis:
                return [Trace(axis, y, position=place) for y, place in zip(rows, places, strict=True)]
        return [self.trace(axis, y, position=place) for y, place in zip(rows, places, strict=True)]

    def trace(
        self,
        x: Floats,
        y: Floats,
        name: str = "",
        lines: Indices | int | None = None,
        position: Position | None = None,
        says: str = "",
        properties: tuple[Known, ...] = (),
    ) -> Trace:
        """`lines` is the spectrum's line in the file, or each point's."""
        first = 0

        def refuse(point: int, cause: str) -> Refusal:
            return Refusal(cause, lines[first + point] if isinstance(lines, np.ndarray) else lines)

        limit(len(x), MAX_POINTS, "points in a spectrum")
        present = ~(np.isnan(x) | np.isnan(y))
        if np.count_nonzero(present) < 2:
            raise refuse(0, "a spectrum has fewer than two points. Export it again, or leave it out.")
        if not present.all():
            first, last = np.flatnonzero(present)[[0, -1]].tolist()
            self._dropped = max(self._dropped, len(x) - (last + 1 - first))
            x, y = x[first : last + 1], y[first : last + 1]
        for point in np.flatnonzero(~(np.isfinite(x) & np.isfinite(y)))[:1].tolist():
            where = f"the value at {x[point]:g}" if np.isfinite(x[point]) else "a value of the axis"
            raise refuse(point, f"{where} is missing or infinite. Fill it in, or leave the point out.")
        if x is not self._sound_axis and (point := disorder(x)) is not None:
            raise refuse(point, _why_disordered(x, point))
        self._sound_axis = x
        return Trace(x, y, name, position if position and math.isfinite(sum(position)) else None, says, properties)

    @property
    def notes(self) -> list[str]:
        note = f"Up to {self._dropped} points at a spectrum's ends had no value, and were left out."
        return [note] if self._dropped else []
