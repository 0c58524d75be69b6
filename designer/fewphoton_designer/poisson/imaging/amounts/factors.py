"""What a pixel's light is made of, and the masks that best part it."""

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, no_progress
from fewphoton_designer.poisson.design.combs import combs, with_comb_shares
from fewphoton_designer.poisson.design.least_variance import LinearProblem, least_variance_masks
from fewphoton_designer.poisson.design.plan import merged
from fewphoton_designer.poisson.library import shapes
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector

# Set by trial on the emulsion of `tests.benchmarks.maps`.
GLOW_DEGREE = 2  # single pixels have too few counts for more
SPARE_MASKS = 2
SHAPED_AT_PHOTONS = 30_000  # more than a pixel gets, since neighbours share theirs
BACKGROUND_SD = 0.1  # of a typical chemical's light
COMBS = 4
COMB_SHARE = 0.1  # of the exposure


def typical_hz(model: Model) -> float:
    return float(np.median(model.own_hz[:-1].sum(1)))


def factors_hz(model: Model) -> Floats:
    """(factors, channels): the chemicals, then the backgrounds, each with a typical chemical's light."""
    glows, blanks = np.split(model.backgrounds_hz, [len(model.backgrounds_hz) - model.blank_count])
    smooth = shapes.bernstein(shapes.position(model.edges_cm1, model.usable), GLOW_DEGREE) * model.usable
    factors = np.vstack([model.own_hz[:-1], smooth if len(glows) else glows, blanks])
    scaled: Floats = factors * typical_hz(model) / factors.sum(1, keepdims=True)
    return scaled


def _problem(model: Model, detector: Detector) -> LinearProblem:
    factors, count = factors_hz(model), len(model.chemicals)
    variance = np.where(np.arange(len(factors)) < count, 1 / count, BACKGROUND_SD**2)
    rough = (np.sqrt(model.white_variance[:-1]) * (typical_hz(model) / model.own_hz[:-1].sum(1, keepdims=True))).mean(0)
    return LinearProblem(factors, variance, np.eye(count, len(factors)), factors[:count].mean(0), rough**2, detector)


def amount_masks(model: Model, detector: Detector, most: int) -> Bools:
    """Those for the least summed variance of the chemicals' light, and then the combs."""
    problem, rng = _problem(model, detector), np.random.default_rng(0)
    start = 0.3 + 0.2 * rng.random((min(len(problem.factors_hz) + SPARE_MASKS, most), model.channels))
    found = least_variance_masks(problem, start, model.usable, SHAPED_AT_PHOTONS / typical_hz(model), no_progress)
    masks = np.vstack([merged(*found)[0], combs(model, COMBS)])
    return masks[masks.any(1)][:most]


def dwell_shares(model: Model, detector: Detector, masks: Bools, closed_set: bool) -> Floats:
    """(masks,)."""
    shares = _problem(model, detector).best_shares(masks, SHAPED_AT_PHOTONS / typical_hz(model))
    return with_comb_shares(model, masks, shares, COMBS, COMB_SHARE * (not closed_set))
