"""A sample whose light differs from place to place."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fewphoton_drivers.errors import ConfigurationError
from fewphoton_drivers.simulation.physics import MAX_RATE_HZ

SPILL = 0.16  # of the light, which comes from four points around the focus
_AROUND = ((0, 0, 1 - SPILL), *((x, y, SPILL / 4) for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))))


@dataclass(frozen=True, eq=False)
class Scene:
    """Cells that fill the scanner's field, with the first row at the top."""

    spectra_hz: NDArray[np.float64]  # (substances, bins)
    substance: NDArray[np.int64]  # (rows, columns): an index into those
    brightness: NDArray[np.float64]  # (rows, columns)

    def __post_init__(self) -> None:
        if self.substance.ndim != 2 or not self.substance.size or self.brightness.shape != self.substance.shape:
            raise ConfigurationError("A scene needs rows of cells, each with a substance and a brightness.")
        if not 0 <= self.substance.min() <= self.substance.max() < len(self.spectra_hz):
            raise ConfigurationError("A scene names a substance that it has no spectrum of.")
        brightest_hz = self.spectra_hz.sum(1).max() * self.brightness.max()
        if not (self.spectra_hz.min() >= 0 and self.brightness.min() >= 0 and brightest_hz <= MAX_RATE_HZ):
            raise ConfigurationError(f"A scene must hold rates from 0 up, summing to at most {MAX_RATE_HZ:g} Hz.")

    def seen(
        self, x: NDArray[np.float64], y: NDArray[np.float64], focus: tuple[float, float]
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Substances and their weights, (5, positions). Positions and the focus's reach are shares of the field."""
        rows, columns = self.substance.shape
        cells = np.array(
            [
                np.clip((y + down * focus[1]) * rows, 0, rows - 1).astype(int) * columns
                + np.clip((x + right * focus[0]) * columns, 0, columns - 1).astype(int)
                for right, down, _ in _AROUND
            ]
        )
        return self.substance.take(cells), self.brightness.take(cells) * np.array(_AROUND)[:, 2:]
