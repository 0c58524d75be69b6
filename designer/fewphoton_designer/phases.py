"""The distinct substances in a map of whole spectra, and the pixels where each is purest.

Once backgrounds are gone and brightness is divided out, mixtures fill a simplex whose corners are the pure substances.
The corners are found by successive projections (Araújo and others, 2001), and improved by Winter's N-FINDR (1999).
"""

import numpy as np
from scipy.ndimage import grey_opening
from scipy.spatial import KDTree

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.axis import point_edges
from fewphoton_designer.poisson.library.shapes import baseline
from fewphoton_designer.poisson.library.spikes import COARSEST_STEP_CM1

MOST_BINS = 256
ROWS_AT_A_TIME = 2048
NOISE_EDGE = 3.3  # times the median singular value; pure noise reaches 3 once its baseline is gone
FAINT = 0.25  # of a bright pixel's bands; fainter ones are drawn to the middle, or their noise would be the corners
PURE_SHARE, MOST_PURE = 0.0025, 12  # of the pixels, for each substance
CANDIDATES = 500  # for each corner


def _bands(shift_cm1: Floats, spectra: Floats) -> Floats:
    """Without cosmic rays and background, on fewer bins."""
    if np.median(np.diff(shift_cm1)) <= COARSEST_STEP_CM1:
        spectra = grey_opening(spectra, (1, 3), mode="nearest")
    starts = np.arange(0, len(shift_cm1), -(-len(shift_cm1) // MOST_BINS))
    binned = np.add.reduceat(spectra, starts, axis=1) / np.diff(starts, append=len(shift_cm1))
    return np.asarray(binned - baseline(binned, point_edges(shift_cm1[starts])))


class Phases:
    def __init__(self, shift_cm1: Floats, spectra: Floats) -> None:
        """(spectra, points), in any units."""
        parts = np.split(spectra, range(ROWS_AT_A_TIME, len(spectra), ROWS_AT_A_TIME))
        bands = np.vstack([_bands(shift_cm1, part) for part in parts])
        bands /= bands.max() or 1
        powers, directions = np.linalg.eigh(bands.T @ bands)
        sizes = np.sqrt(np.maximum(powers[::-1][: len(bands)], 0))
        floor = NOISE_EDGE * np.median(sizes) if len(sizes) > 16 else 0
        self.distinct = int(np.count_nonzero(sizes > max(floor, 1e-6 * sizes[0])))
        totals = bands.sum(1, keepdims=True)
        padding = np.maximum(FAINT * np.quantile(totals, 0.9) - totals, 0) + 1e-12
        shapes = (bands + padding * bands.sum(0) / (totals.sum() or 1)) / (totals + padding)
        self._scores = shapes @ directions[:, ::-1][:, : max(self.distinct, 4)]

    def colours(self) -> Floats:
        """(spectra, 3), from 0 to 1: the three ways in which their shapes differ most."""
        centred = np.pad(self._scores - self._scores.mean(0), ((0, 0), (0, 3)))
        ways = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-4:-1]
        ways *= np.where((ways**3).sum(0) < 0, -1, 1)  # so that what is rare is bright
        low, high = np.quantile(ways, [0.005, 0.995], axis=0)
        spans = np.maximum(high - low, FAINT * (high - low).max()) + 1e-12  # a way that is only noise stays dim
        return np.asarray(np.clip((ways - low) / spans, 0, 1))

    def purest(self, count: int, among: Ints) -> list[Ints]:
        """For each substance, commonest first, the places in `among` of its purest few spectra."""
        if count > (most := min(self.distinct, len(among))):
            raise InputError(f"Only {most} different spectra stand out from this map's noise, not {count}.")
        points = self._scores[among, :count]
        each, tree = int(np.clip(PURE_SHARE * len(points), 1, MOST_PURE)), KDTree(points)
        corners = _corners(points)
        # One odd pixel must not be a corner, so each candidate stands for the mean of those most like it.
        shares = points @ np.linalg.pinv(points[corners])
        candidates = np.unique(np.argsort(-shares, axis=0)[:CANDIDATES])
        alike = tree.query(points[candidates], range(1, each + 1))[1]
        means = points[alike].mean(1)
        corners = _corners(means)
        abundance = np.clip(points @ np.linalg.pinv(means[corners]), 0, 1).sum(0)
        return [np.sort(alike[corners[place]]) for place in np.argsort(-abundance)]


def _corners(points: Floats) -> list[int]:
    """As many as there are dimensions: those that span the greatest volume."""
    corners, rest = [], points.copy()
    for _ in range(points.shape[1]):
        corners.append(int(np.argmax((rest**2).sum(1))))
        along = rest[corners[-1]] / (np.linalg.norm(rest[corners[-1]]) or 1)
        rest -= np.outer(rest @ along, along)
    for place in list(range(len(corners))) * 3:
        corners[place] = int(np.argmax(np.abs(points @ np.linalg.pinv(points[corners])[:, place])))
    return corners
