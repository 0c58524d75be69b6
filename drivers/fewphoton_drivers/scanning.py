"""Exposures at positions on the sample: what a scanner can do, its path, and the counts that come back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fewphoton_drivers.errors import LimitError


@dataclass(frozen=True)
class Scanner:
    """Positions are in micrometres from the top left corner of its field, with x to the right and y downwards."""

    field_um: tuple[float, float]  # width and height
    move_time_s: float  # to go to a position and settle
    flyback_s: float  # from the end of a swept line to the start of the next
    min_sweep_dwell_s: float | None  # of a position in a swept line; None if it cannot count while it moves
    raster: tuple[int, int] | None = None  # rows and columns, if it runs by itself and gives only whole frames
    positions_um: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # by their names

    @property
    def middle_um(self) -> tuple[float, float]:
        return self.field_um[0] / 2, self.field_um[1] / 2

    @property
    def whole_frames(self) -> bool:
        return self.raster is not None

    def frame_um(self, rows: int, columns: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """x and y of the middles of pixels that fill the field, row after row."""
        row, column = np.divmod(np.arange(rows * columns), columns)
        return (column + 0.5) * self.field_um[0] / columns, (row + 0.5) * self.field_um[1] / rows

    def require_holdable(self, x_um: float, y_um: float) -> None:
        if self.raster:
            raise LimitError("This scanner runs by itself, and cannot be sent to a position.")
        self.require_within(np.array([x_um]), np.array([y_um]))

    def require_within(self, x_um: NDArray[np.float64], y_um: NDArray[np.float64]) -> None:
        for name, values, most in zip("xy", (x_um, y_um), self.field_um, strict=True):
            if not 0 <= values.min() <= values.max() <= most * (1 + 1e-9):
                reach = f"{values.min():g}" + (f" to {values.max():g}" if values.max() != values.min() else "")
                raise LimitError(f"{name} of {reach} µm is outside the scanner's range, which is 0 to {most:g} µm.")


@dataclass(frozen=True)
class Path:
    """Exposures in the order that they are played."""

    x_um: NDArray[np.float64]
    y_um: NDArray[np.float64]
    mask: NDArray[np.int64]
    dwell_s: NDArray[np.float64]
    line_length: int = 0  # so many at a time are swept with one mask and dwell; with 0 the focus stops for each

    def __len__(self) -> int:
        return len(self.mask)

    def __getitem__(self, which: slice | NDArray[np.int64]) -> "Path":
        return Path(self.x_um[which], self.y_um[which], self.mask[which], self.dwell_s[which], self.line_length)

    def require_playable_by(self, scanner: Scanner) -> None:
        if not 0 < len(self) == len(self.x_um) == len(self.y_um) == len(self.dwell_s):
            raise LimitError("A path needs one position, mask and dwell for each exposure.")
        scanner.require_within(self.x_um, self.y_um)
        if self.line_length:
            if scanner.min_sweep_dwell_s is None:
                raise LimitError("This scanner cannot count while it moves.")
            along_lines = (each.reshape(-1, self.line_length) for each in (self.y_um, self.mask, self.dwell_s))
            if len(self) % self.line_length or any(np.ptp(each, axis=1).any() for each in along_lines):
                raise LimitError("A sweep is made of whole lines along x, each with one mask and one dwell.")
            if np.abs(np.diff(self.x_um.reshape(-1, self.line_length), 2)).max(initial=0) > 1e-9 * scanner.field_um[0]:
                raise LimitError("The positions of a swept line must be evenly spaced.")
        if scanner.raster and not self._is_frames_of(scanner, *scanner.raster):
            raise LimitError(
                "This scanner gives only whole frames of {} rows and {} columns.".format(*scanner.raster),
                "Each has one mask and one dwell.",
            )

    def _is_frames_of(self, scanner: Scanner, rows: int, columns: int) -> bool:
        if self.line_length != columns or len(self) % (rows * columns):
            return False
        x_um, y_um, *shared = (
            each.reshape(-1, rows * columns) for each in (self.x_um, self.y_um, self.mask, self.dwell_s)
        )
        in_place = all(map(np.allclose, (x_um, y_um), scanner.frame_um(rows, columns)))
        return in_place and not any(np.ptp(each, axis=1).any() for each in shared)

    def overheads_s(self, scanner: Scanner, switch_time_s: float) -> NDArray[np.float64]:
        """The time before each exposure. The mirrors switch while the focus moves."""
        if self.line_length:
            moves_s = scanner.flyback_s * (np.arange(len(self)) % self.line_length == 0)
            switches_s = switch_time_s * (np.diff(self.mask, prepend=-1) != 0)
            if scanner.raster and scanner.min_sweep_dwell_s:  # every frame that is added up has its flybacks
                return np.asarray(moves_s * self.dwell_s / scanner.min_sweep_dwell_s + switches_s)
            return np.asarray(np.maximum(moves_s, switches_s))
        moved = (np.diff(self.x_um, prepend=-1) != 0) | (np.diff(self.y_um, prepend=-1) != 0)
        return np.asarray(np.maximum(scanner.move_time_s * moved, switch_time_s))


@dataclass(frozen=True)
class Piece:
    """Consecutive exposures of a path, as they really happened. An empty one is only a chance to cancel."""

    number: int  # from 0, so that a lost one shows
    first: int  # the index in the path of its first exposure
    dwell_s: NDArray[np.float64]
    counts: NDArray[np.int64]
