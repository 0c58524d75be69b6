"""Checks that make a series of numbers a spectrum."""

import numpy as np

from fewphoton.formats.spectra import MAX_POINTS, Floats, Indices, Refusal, Trace, limit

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


class Tracer:
    """Makes checked traces. Points with no x or no y are dropped at the ends, and refused in between."""

    def __init__(self) -> None:
        self._dropped = 0
        self._sound_axis: Floats | None = None

    def trace(self, x: Floats, y: Floats, name: str = "", lines: Indices | int | None = None) -> Trace:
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
            cause = f"the axis repeats or turns back, from {x[point - 1]:g} to {x[point]:g}."
            raise refuse(point, f"{cause} Give each spectrum one axis that rises or falls throughout.")
        self._sound_axis = x
        return Trace(x, y, name)

    @property
    def notes(self) -> list[str]:
        note = f"Up to {self._dropped} points at a spectrum's ends had no value, and were left out."
        return [note] if self._dropped else []
