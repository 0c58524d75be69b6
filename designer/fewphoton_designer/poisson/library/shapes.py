"""Smooth shapes along the Raman shift axis."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, grey_opening
from scipy.special import comb

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.axis import centres

BASELINE_WINDOW_CM1 = 250.0  # wider than a cluster of bands
WING_REACH_CM1 = 600.0


def position(edges_cm1: Floats, usable: Bools) -> Floats:
    """0 at the first usable channel and 1 at the last."""
    shift_cm1 = centres(edges_cm1)
    along: Floats = np.clip((shift_cm1 - shift_cm1[usable][0]) / np.ptp(shift_cm1[usable]), 0, 1)
    return along


def bernstein(along: Floats, degree: int) -> Floats:
    """Non-negative polynomials that sum to one: (degree + 1, channels)."""
    order = np.arange(degree + 1)[:, None]
    polynomials: Floats = comb(degree, order) * along**order * (1 - along) ** (degree - order)
    return polynomials


def bumps(edges_cm1: Floats, width_cm1: float) -> Floats:
    """Overlapping bumps, (channels, bumps), whose sum with standard normal weights has unit variance everywhere."""
    shift_cm1 = centres(edges_cm1)
    spacing_cm1 = max(1.6 * width_cm1, float(np.diff(edges_cm1).mean()))
    tops_cm1 = np.arange(shift_cm1[0], shift_cm1[-1] + spacing_cm1, spacing_cm1)
    heights = np.exp(-0.5 * np.minimum((shift_cm1[:, None] - tops_cm1) * 1.6 / spacing_cm1, 8) ** 2)
    scaled: Floats = heights / np.linalg.norm(heights, axis=1, keepdims=True)
    return scaled


def baseline(spectra: Floats, edges_cm1: Floats) -> Floats:
    """The broad background under each spectrum's bands."""
    window = max(3, round(BASELINE_WINDOW_CM1 / np.diff(edges_cm1).mean()))
    under = gaussian_filter1d(grey_opening(spectra, (1, window), mode="nearest"), window / 6, mode="nearest")
    below: Floats = np.minimum(under, spectra)
    return below


def wings(shift_cm1: Floats, lengths_cm1: Floats) -> Floats:
    """(lengths, shifts): falls from 1 at the first shift. There are none if that is far from the laser line."""
    falls: Floats = np.exp(-np.maximum(shift_cm1 - shift_cm1[0], 0) / lengths_cm1[:, None])
    return falls[: len(falls) * int(shift_cm1[0] < WING_REACH_CM1)]
