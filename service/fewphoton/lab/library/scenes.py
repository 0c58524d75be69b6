"""Scenes for the simulator, made of a library's chemicals or from an imported map."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial import KDTree

from fewphoton.errors import RefusedError
from fewphoton.lab.instrument.channels import in_words
from fewphoton.lab.library import demo_spectra
from fewphoton.lab.library.imported_maps import ImportedMap
from fewphoton.lab.library.libraries import spelled
from fewphoton.lab.library.usability import require_raman
from fewphoton.schemas.libraries import LibraryDetails
from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.axis import centres, point_edges
from fewphoton_drivers.simulation import Scene
from fewphoton_drivers.simulation.physics import rebinned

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


def imported(source: ImportedMap, edges_cm1: Floats, channels_cm1: Floats, rate_hz: float, most_across: int) -> Scene:
    """Each pixel's own spectrum, noise and all. The median pixel has this rate over the instrument's channels."""
    require_raman(source.spectra)
    rows, columns = (
        np.linspace(0, side - 1, min(side, most_across)).round().astype(int) for side in source.spectrum.shape
    )
    shown, substance = np.unique(source.spectrum[np.ix_(rows, columns)], return_inverse=True)
    own_cm1 = point_edges(source.x)
    light = rebinned(np.maximum(source.values[shown], 0) * np.diff(own_cm1), own_cm1, edges_cm1) * (shown >= 0)[:, None]
    within = (centres(edges_cm1) > channels_cm1[0]) & (centres(edges_cm1) < channels_cm1[-1])
    if not (median := np.median(light[shown >= 0] @ within)) > 0:
        raise RefusedError(f"The map has no light on the instrument's {in_words(channels_cm1)}. Check its axis.")
    return Scene(light * rate_hz / median, substance, np.ones(substance.shape))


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
