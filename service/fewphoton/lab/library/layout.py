"""The pixels on which the spectra of an imported map are shown."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from fewphoton.schemas.libraries import MapInLibrary, ReadFile
from fewphoton.store import StoredSpectrum
from fewphoton_designer.arrays import Floats, Ints

FEWEST_POSITIONS = 4
_MOST_ACROSS = 256  # pixels, for points that lie on no raster
_REACH = 0.75  # pixels, from one's middle to the spectrum that it shows


@dataclass(frozen=True)
class Layout:
    spectrum: Ints  # (rows, columns): the nearest position, or -1
    size: Floats  # width and height, in the positions' unit


def _steps(values: Floats) -> int:
    """How many the raster takes along one axis. A stage's own readings scatter a little about each."""
    gaps = np.diff(np.sort(values))
    return int(np.count_nonzero(gaps > gaps.max() / 4))


def layout_of(positions: Floats) -> Layout:
    """From (spectra, 2). The first spectrum's row is at the top, and of several at one position the first is shown."""
    first = np.sort(np.unique(positions, axis=0, return_index=True)[1])
    places = positions[first] * [1, -1 if positions[0, 1] > np.median(positions[:, 1]) else 1]
    places -= places.min(0)
    spans, steps = places.max(0), np.array([_steps(each) for each in places.T])
    nearest = max(float(np.median(KDTree(places).query(places, [2])[0])), spans.max() / len(places))
    steps[spans < nearest / 2] = 0  # a line
    pitch = np.where(steps, spans / np.maximum(steps, 1), nearest)
    if not len(places) == len(np.unique(np.rint(places / pitch), axis=0)) >= np.prod(steps + 1) / 2:
        pitch = np.full(2, max(nearest, spans.max() / _MOST_ACROSS))
    columns, rows = np.rint(spans / pitch).astype(int) + 1
    middles = np.indices((rows, columns))[::-1].transpose(1, 2, 0)
    found = KDTree(places / pitch).query(middles, distance_upper_bound=_REACH)[1]
    return Layout(np.append(first, -1)[found], pitch * [columns, rows])


def maps_among(content: Sequence[StoredSpectrum], files: Sequence[ReadFile]) -> list[MapInLibrary]:
    positions, in_um = defaultdict(list), {file.name for file in files if file.position_unit == "um"}
    for spectrum in content:
        if spectrum.position:
            positions[spectrum.source].append(spectrum.position)
    maps = []
    for source, places in positions.items():
        if len(set(places)) >= FEWEST_POSITIONS:
            layout = layout_of(np.array(places))
            (rows, columns), (width_um, height_um) = (
                layout.spectrum.shape,
                layout.size if source in in_um else [None] * 2,
            )
            maps.append(MapInLibrary(source=source, rows=rows, columns=columns, width_um=width_um, height_um=height_um))
    return maps
