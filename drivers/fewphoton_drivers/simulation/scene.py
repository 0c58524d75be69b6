"""A sample whose light differs from place to place."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewphoton_drivers.errors import ConfigurationError
from fewphoton_drivers.simulation.physics import MAX_RATE_HZ, checked_sample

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

    def checked_edges(self, edges_cm1: ArrayLike) -> NDArray[np.float64]:
        """Of its spectra's bins."""
        return checked_sample(self.spectra_hz[0], None, 1.0, edges_cm1)[1]

    def seen(
        self, x_um: NDArray[np.float64], y_um: NDArray[np.float64], field_um: tuple[float, float], focus_um: float
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Substances and their weights, (5, positions). Beyond the field, the cells at its edge go on."""
        (rows, columns), (width_um, height_um) = self.substance.shape, field_um
        x, y = x_um / width_um, y_um / height_um
        row = {d: np.clip((y + d * focus_um / height_um) * rows, 0, rows - 1).astype(int) for d in (-1, 0, 1)}
        column = {d: np.clip((x + d * focus_um / width_um) * columns, 0, columns - 1).astype(int) for d in (-1, 0, 1)}
        cells = np.array([row[down] * columns + column[right] for right, down, _ in _AROUND])
        return self.substance.take(cells), self.brightness.take(cells) * np.array(_AROUND)[:, 2:]


@runtime_checkable
class SceneHolder(Protocol):
    """A simulated or emulated instrument that can look at a scene, if it has a scanner."""

    def set_scene(self, scene: Scene, edges_cm1: ArrayLike, *, blur: bool = False) -> None:
        """Replace the sample by one that fills the field. Its spectra are on these bins.

        `blur` is for spectra that still lack this instrument's line shape and throughput.
        """
