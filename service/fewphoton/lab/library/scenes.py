"""Scenes for the simulator, made of a library's chemicals."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial import KDTree

from fewphoton.lab.library import demo_spectra
from fewphoton.lab.library.libraries import spelled
from fewphoton.schemas.libraries import LibraryDetails
from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.axis import centres
from fewphoton_drivers.simulation import Scene

TABLET_CELLS = 512  # along each side
TABLET_RADIUS = 0.48  # of the field
GRAINS, FOREIGN_GRAINS = 260, 4
SPECKS, SPECK_CELLS = 60, 4
MOST_INGREDIENTS = 8
BRIGHTNESS_SHAPE = 16.0


def named(rows: Sequence[Sequence[str]], spectra_hz: Mapping[str, Floats], library: LibraryDetails) -> Scene:
    """From a name for each cell, which is empty for nothing."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    index, dark_hz = {name: place for place, name in enumerate(names)}, 0 * next(iter(spectra_hz.values()))
    substances_hz = np.array([spectra_hz[spelled(name, library)] if name else dark_hz for name in names])
    substance = np.array([[index[name] for name in row] for row in rows])
    return Scene(substances_hz, substance, np.ones(substance.shape))


def tablet(spectra_hz: Mapping[str, Floats], library: LibraryDetails, edges_cm1: Floats) -> Scene:
    """Round, with grains and specks of the library's first few chemicals, and some grains of chalk. Always the same."""
    rng, ingredients = np.random.default_rng(0), [name for name in spectra_hz if name not in library.blanks]
    known_hz = np.array([spectra_hz[name] for name in ingredients[:MOST_INGREDIENTS]])
    foreign_hz = demo_spectra.lorentzians(demo_spectra.CHALK, centres(edges_cm1))
    substances_hz = np.vstack([known_hz, foreign_hz * np.median(known_hz.sum(1)) / foreign_hz.sum(), 0 * foreign_hz])

    places = (np.indices((TABLET_CELLS, TABLET_CELLS)).transpose(1, 2, 0) + 0.5) / TABLET_CELLS
    middles = rng.random((GRAINS, 2))
    middles[:FOREIGN_GRAINS] = 0.25 + middles[:FOREIGN_GRAINS] / 2
    grain, of_grain = KDTree(middles).query(places)[1], rng.integers(len(known_hz), size=GRAINS)
    of_grain[:FOREIGN_GRAINS] = len(known_hz)
    substance, brightness = of_grain[grain], rng.gamma(BRIGHTNESS_SHAPE, 1 / BRIGHTNESS_SHAPE, GRAINS)[grain]
    for row, column in rng.integers(TABLET_CELLS // SPECK_CELLS, size=(SPECKS, 2)) * SPECK_CELLS:
        substance[row : row + SPECK_CELLS, column : column + SPECK_CELLS] = rng.integers(len(known_hz))
    substance[np.linalg.norm(places - 0.5, axis=2) > TABLET_RADIUS] = len(known_hz) + 1
    return Scene(substances_hz, substance, brightness)
