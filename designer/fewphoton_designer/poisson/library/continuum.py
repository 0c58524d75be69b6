"""What lies under a spectrum's bands: an offset, fluorescence and the laser's wing."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from scipy.ndimage import gaussian_filter1d, grey_opening
from scipy.optimize import nnls

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.axis import centres
from fewphoton_designer.poisson.library import shapes

KNOT_SPACING_CM1 = 450.0  # a finer spline climbs into clusters of bands
# Overlapping bands stand on a pedestal, which is chemistry. It is what rises above a stiffer curve, close to the bands.
STIFF_KNOT_SPACING_CM1 = 1500.0
PEDESTAL_WIDTH_CM1 = 200.0
MOST_PEDESTAL = 0.6  # of the bands' mean height thereabouts
WING_LENGTHS_CM1 = 10 * 1.25 ** np.arange(12)
QUIET_SHARE = 0.3  # of the channels, which are taken to hold no band
QUIET_QUANTILE_SD = 0.385 * np.sqrt(6)  # that quantile of white noise's second differences
LEAST_NOISE = 0.003  # of the bands' height, below which the fit need not go
LIFT = 0.03  # how hard bands pull the curve up, against the channels that hold it down
SWEEPS = 14
ROWS_AT_A_TIME = 256
WIDEST_BAND_CM1 = 100.0


class Continuum(NamedTuple):
    """Each is (spectra, channels), and zero where a spectrum has no data."""

    smooth: Floats
    wing: Floats


def white_noise(rows: Floats, covered: Bools) -> Floats:
    """(spectra,): the standard deviation from channel to channel, judged where there are no bands."""
    inner = np.pad(covered[:, 2:] & covered[:, 1:-1] & covered[:, :-2], ((0, 0), (1, 1)))
    bends = np.sort(np.where(inner, np.pad(abs(np.diff(rows, 2)), ((0, 0), (1, 1))), np.inf), axis=1)
    quiet = bends[np.arange(len(rows)), (QUIET_SHARE * inner.sum(1)).astype(int)]
    return np.where(np.isfinite(quiet), quiet / QUIET_QUANTILE_SD, 0)


def band_contrast(spectrum: Floats, width_cm1: float) -> float:
    """The height of the tallest band over the mean level, for channels of this width."""
    smoothed = gaussian_filter1d(spectrum, 1.0, mode="nearest")
    under = grey_opening(smoothed, max(3, round(WIDEST_BAND_CM1 / width_cm1)), mode="nearest")
    return float((smoothed - under).max() / spectrum.mean())


def _splines(shift_cm1: Floats, spacing_cm1: float) -> Floats:
    pieces = max(1, round(np.ptp(shift_cm1) / spacing_cm1))
    knots = np.pad(np.linspace(shift_cm1[0], shift_cm1[-1], pieces + 1), 3, mode="edge")
    return np.asarray(BSpline.design_matrix(shift_cm1, knots, 3).toarray())


def _under(basis: Floats, rows: Floats, noise: Floats) -> Floats:
    """(rows, shapes): non-negative amounts of (channels, shapes), for curves through the noise and below the bands."""
    weights, ridge = np.ones_like(rows), 1e-10 * np.eye(basis.shape[1])
    for sweep in range(SWEEPS):
        weighted = basis.T * weights[:, None]
        roots = np.linalg.cholesky(weighted @ basis + ridge)
        targets = np.linalg.solve(roots, weighted @ rows[..., None])[..., 0]
        amounts = np.array([nnls(root.T, target, maxiter=1000)[0] for root, target in zip(roots, targets, strict=True)])
        above = np.maximum(rows - amounts @ basis.T, 0)
        # The width starts wide, so that the curve sinks into place and does not catch on one low point.
        width = np.maximum(2 * noise, above.max(1) * max(0.3 * 0.5**sweep, LEAST_NOISE))[:, None] + 1e-300
        weights = 1 / (1 + (above / width) ** 4) + LIFT / (1 + above / width)
    return amounts


def _continuum(rows: Floats, noise: Floats, shift_cm1: Floats) -> Continuum:
    """Of rows that have data at all of these shifts."""
    splines, stiff = _splines(shift_cm1, KNOT_SPACING_CM1), _splines(shift_cm1, STIFF_KNOT_SPACING_CM1)
    wings = shapes.wings(shift_cm1, WING_LENGTHS_CM1).T
    # A baseline that was already subtracted may have left the spectrum below zero.
    floor = np.minimum(rows.min(1, keepdims=True), 0)
    of_splines, of_wings = np.hsplit(_under(np.hstack([splines, wings]), rows - floor, noise), [splines.shape[1]])
    smooth, wing = of_splines @ splines.T, of_wings @ wings.T
    rise = smooth - _under(stiff, smooth, 0 * noise) @ stiff.T
    nearby = gaussian_filter1d(rows - floor - smooth - wing, PEDESTAL_WIDTH_CM1 / np.median(np.diff(shift_cm1)))
    return Continuum(smooth + floor - np.maximum(np.minimum(rise, MOST_PEDESTAL * nearby), 0), wing)


def continuum_of(rows: Floats, covered: Bools, edges_cm1: Floats) -> Continuum:
    """Adding a smooth curve or a wing to a row adds the same here, so its bands stay as they were."""
    smooth, wing = np.zeros((2, *rows.shape))
    noise, (spans, span_of) = white_noise(rows, covered), np.unique(covered, axis=0, return_inverse=True)
    for index, span in enumerate(spans):
        members = np.flatnonzero(span_of == index)
        for part in np.split(members, range(ROWS_AT_A_TIME, len(members), ROWS_AT_A_TIME)):
            place = np.ix_(part, span)
            smooth[place], wing[place] = _continuum(rows[place], noise[part], centres(edges_cm1)[span])
    return Continuum(smooth, wing)
