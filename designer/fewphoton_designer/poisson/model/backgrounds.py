"""The backgrounds that any sample may have, whatever it is: fluorescence or an offset, the laser's wing, and blanks."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import nnls

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.axis import centres
from fewphoton_designer.poisson.library import shapes
from fewphoton_designer.poisson.library.binning import MOST_BACKGROUND

# Set by trial so that the changed conditions of `tests.benchmarks.trust` and `transfer` keep their names.
GLOW_DEGREE = 4
LEAST_GLOW_SHARE = 0.008  # of the chemical's own light: the median of each polynomial
USUAL_GLOW_SHARE = 0.7  # of all of them; the library's own is believed only halfway from this
GLOW_COMMON_LOG_SD = 1.3
GLOW_OWN_LOG_SD = 0.9
WING_LENGTH_CM1 = 50.0
WING_SHARE = 3e-4
WING_LOG_SD = 3.0
BLANK_LOG_SD = 0.9
EMPTY_GLOW_SHARE = 0.064  # of a typical chemical's light, for each polynomial with no sample and no blank


class Backgrounds(NamedTuple):
    """As `Model` has them."""

    shapes_hz: Floats
    log_mean: Floats
    log_cov: Floats
    wing_count: int


def _glow_shares(glow: Floats, smooth_hz: Floats, own_hz: Floats) -> Floats:
    """(polynomials,): one prior for every chemical, from the whole library, so that a background favours none."""
    if not len(glow):
        return np.zeros(0)
    shares = nnls(glow.T, np.median(smooth_hz / own_hz.sum(1, keepdims=True), axis=0), maxiter=1000)[0]
    total = shares.sum() + 1e-9
    shares = (shares + shares.mean() / 2) / 1.5 / total * np.sqrt(min(total, MOST_BACKGROUND) * USUAL_GLOW_SHARE)
    return np.asarray(shares + LEAST_GLOW_SHARE)


def backgrounds_of(
    own_hz: Floats, aside_hz: Floats, blanks_hz: Floats, edges_cm1: Floats, usable: Bools, fluorescence: bool
) -> Backgrounds:
    """For (chemicals, channels) of their own light, and of the smooth light that was set aside from under it."""
    glow = (shapes.bernstein(shapes.position(edges_cm1, usable), GLOW_DEGREE) * usable)[
        : (GLOW_DEGREE + 1) * fluorescence
    ]
    lengths_cm1 = np.full(int(fluorescence), WING_LENGTH_CM1)
    wing = shapes.wings(np.maximum(centres(edges_cm1), centres(edges_cm1)[usable][0]), lengths_cm1) * usable
    smooth = np.vstack([glow, wing]) + 1e-9
    smooth /= smooth.sum(1, keepdims=True)

    shares = np.append(_glow_shares(smooth[: len(glow)], aside_hz, own_hz), np.full(len(wing), WING_SHARE))
    light_hz = own_hz.sum(1)
    empty = np.maximum(shares, 0 if len(blanks_hz) else EMPTY_GLOW_SHARE * (np.arange(len(shares)) < len(glow)))
    log_smooth = np.log(np.vstack([np.outer(light_hz, shares), np.median(light_hz) * empty]))
    log_blanks = np.zeros((len(log_smooth), len(blanks_hz)))
    log_blanks[-1] = -2.0  # the last candidate's own light is the first blank already
    log_cov = block_diag(
        GLOW_COMMON_LOG_SD**2 + GLOW_OWN_LOG_SD**2 * np.eye(len(glow)),
        WING_LOG_SD**2 * np.eye(len(wing)),
        BLANK_LOG_SD**2 * np.eye(len(blanks_hz)),
    )
    return Backgrounds(np.vstack([smooth, blanks_hz]), np.hstack([log_smooth, log_blanks]), log_cov, len(wing))
