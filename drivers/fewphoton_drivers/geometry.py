"""Where the spectrum lies on the mirrors. Lengths are in mirrors; (0, 0) is the chip's top left corner."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from fewphoton_drivers.devices import Table

MAX_SHIFT_CM1 = 20_000


class Geometry(Table):
    """A strip, along which `position` runs from 0 at the lowest Raman shift to `length`."""

    channels: int = Field(256, ge=2, le=4096)
    centre: tuple[float, float]  # column, row
    length: int = Field(ge=2, le=10_000)
    height: int = Field(ge=1, le=10_000)
    angle_deg: float = Field(0.0, ge=-90, le=90)  # positive when the strip's right end is lower
    direction: Literal["ascending", "descending"] = "ascending"  # of the shift, from left to right
    curvature: float = 0.0  # how far the slit image's ends lie from its middle, towards higher shifts
    inverted: bool = False  # "off" mirrors send light to the detector
    axis_cm1: tuple[float, ...] = Field(min_length=2, max_length=8)  # shift = a0 + a1 × position + ...
    excluded_cm1: tuple[tuple[float, float], ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.channels > self.length:
            raise ValueError(f"{self.channels} channels do not fit a length of {self.length} mirrors")
        if max(map(abs, self.axis_cm1)) > MAX_SHIFT_CM1 or np.abs(self.edges_cm1).max() > MAX_SHIFT_CM1:
            raise ValueError(f"axis_cm1 goes past {MAX_SHIFT_CM1:g} cm-1; write its terms with a decimal point")
        if np.diff(self.shift_cm1(np.arange(self.length + 1))).min() <= 0:
            raise ValueError('axis_cm1 must rise along the strip; for a mirrored one set direction = "descending"')
        if any(low >= high for low, high in self.excluded_cm1):
            raise ValueError("each band of excluded_cm1 is [lower, upper]")
        if len(self.excluded_channels) == self.channels:
            raise ValueError("excluded_cm1 leaves no channel")
        return self

    def shift_cm1(self, position: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(np.polyval(self.axis_cm1[::-1], np.asarray(position, dtype=np.float64)))

    @property
    def boundaries(self) -> NDArray[np.int64]:
        """Positions of the channels' edges: whole mirrors, so that the stated edges are the real ones."""
        return np.arange(self.channels + 1) * self.length // self.channels

    @property
    def edges_cm1(self) -> NDArray[np.float64]:
        return self.shift_cm1(self.boundaries)

    @property
    def excluded_channels(self) -> tuple[int, ...]:
        """Every channel that touches an excluded band."""
        edges = self.edges_cm1
        touched = np.zeros(self.channels, np.bool_)
        for low, high in self.excluded_cm1:
            touched |= (edges[1:] > low) & (edges[:-1] < high)
        return tuple(np.flatnonzero(touched).tolist())

    def locate(self, position: ArrayLike, across: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Column and row of the light at `position`, `across` mirrors from the strip's middle line."""
        offset = np.asarray(across, dtype=np.float64)
        along = (np.asarray(position) - self.length / 2 + self._bow(offset)) * self._sign
        cos, sin = np.cos(np.radians(self.angle_deg)), np.sin(np.radians(self.angle_deg))
        return self.centre[0] + along * cos - offset * sin, self.centre[1] + along * sin + offset * cos

    def fits(self, columns: int, rows: int) -> bool:
        """Whether the strip's middle line is on the chip. Its corners may be cut off."""
        column, row = self.locate([0.5, self.length - 0.5], 0)
        return bool(min(*column, *row) >= 0 and column.max() <= columns and row.max() <= rows)

    def channel_map(self, columns: int, rows: int) -> NDArray[np.int16]:
        """(rows, columns): each mirror's channel, or `channels` for one that must never pass light."""
        channel_at = np.full(self.length + 2, self.channels, np.int16)
        channel_at[1:-1] = np.repeat(np.arange(self.channels), np.diff(self.boundaries))
        channel_at[np.isin(channel_at, self.excluded_channels)] = self.channels
        cos, sin = np.cos(np.radians(self.angle_deg)), np.sin(np.radians(self.angle_deg))
        right = np.arange(columns) + 0.5 - self.centre[0]
        channel_map = np.empty((rows, columns), np.int16)
        for first in range(0, rows, 32):  # in slices that stay in the cache
            down = np.arange(first, min(first + 32, rows))[:, None] + 0.5 - self.centre[1]
            across = down * cos - right * sin
            position = (right * cos + down * sin) * self._sign + self.length / 2 - self._bow(across)
            channel = channel_at[np.clip(position + 1, 0, self.length + 1).astype(np.intp)]
            channel_map[first : first + 32] = np.where(np.abs(across) <= self.height / 2, channel, self.channels)
        return channel_map

    @property
    def _sign(self) -> int:
        return 1 if self.direction == "ascending" else -1

    def _bow(self, across: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.curvature * (2 * across / self.height) ** 2
