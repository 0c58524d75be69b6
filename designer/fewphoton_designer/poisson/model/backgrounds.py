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
# The library's own background is a further shape, if it has this much light and the polynomials miss it by this much.
LEAST_OWN_SHAPE_SHARE, OWN_SHAPE_MISFIT = 0.2, 0.1
OWN_SHAPE_SHARE = 0.8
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


def _of_unit_light(rows: Floats) -> Floats:
    scaled: Floats = (rows + 1e-9) / (rows + 1e-9).sum(1, keepdims=True)
    return scaled


def _glows(aside: Floats, edges_cm1: Floats, usable: Bools) -> tuple[Floats, Floats]:
    """Shapes, and their median shares of a chemical's own light, from (chemicals, channels) of such shares.

    There is one prior for every chemical, from the whole library, so that a background favours none.
    """
    glow = _of_unit_light(shapes.bernstein(shapes.position(edges_cm1, usable), GLOW_DEGREE) * usable)
    typical = np.maximum(np.median(aside, axis=0), 0)
    shares, misfit = nnls(glow.T, typical, maxiter=1000)
    total = shares.sum() + 1e-9
    shares = (2 * shares + shares.mean()) / 3 / total
    if total > LEAST_OWN_SHAPE_SHARE and misfit > OWN_SHAPE_MISFIT * np.linalg.norm(typical):
        # Samples may share the library's background, such as a solvent behind a filter's edge.
        glow = np.vstack([glow, _of_unit_light(typical[None])])
        shares = np.append((1 - OWN_SHAPE_SHARE) * shares, OWN_SHAPE_SHARE)
    return glow, shares * np.sqrt(min(total, MOST_BACKGROUND) * USUAL_GLOW_SHARE) + LEAST_GLOW_SHARE


def backgrounds_of(
    own_hz: Floats, aside_hz: Floats, blanks_hz: Floats, edges_cm1: Floats, usable: Bools, fluorescence: bool
) -> Backgrounds:
    """For (chemicals, channels) of their own light, and of the smooth light that was set aside from under it."""
    glow, shares = _glows(aside_hz / own_hz.sum(1, keepdims=True), edges_cm1, usable)
    wing = shapes.wings(np.maximum(centres(edges_cm1), centres(edges_cm1)[usable][0]), np.array([WING_LENGTH_CM1]))
    glow, shares, wing = (each[: len(each) * fluorescence] for each in (glow, shares, _of_unit_light(wing * usable)))
    smooth, shares = np.vstack([glow, wing]), np.append(shares, np.full(len(wing), WING_SHARE))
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
