"""The masks that leave a value the least variance under shot noise, whatever the brightness."""

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, Progress
from fewphoton_designer.poisson.design.least_variance import LinearProblem, least_variance_masks
from fewphoton_designer.poisson.design.plan import merged
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.model.values import Kind, added_light, variation
from fewphoton_designer.poisson.optics import Detector

# Set by trial on the sugar mixtures and the made-up tablets of `tests.benchmarks.values`.
DESIGNED_FOR = Kind(1.0, glow=0.02)
FREE_BRIGHTNESS_VARIANCE = 1e4


def value_problem(model: Model, detector: Detector) -> LinearProblem:
    """Its one quantity is the value, in spreads of the calibration."""
    directions_hz, white_variance = variation(model, DESIGNED_FOR)
    factors_hz = np.vstack([model.own_hz, model.directions_hz[0, :1], directions_hz, added_light(model, DESIGNED_FOR)])
    variance = np.append(FREE_BRIGHTNESS_VARIANCE, np.ones(len(factors_hz) - 1))
    return LinearProblem(factors_hz, variance, np.eye(1, len(variance), 1), model.own_hz[0], white_variance, detector)


def ideal_weights(problem: LinearProblem, usable: Bools, exposure_s: float) -> tuple[Floats, float]:
    """Of each channel in the best estimate from a spectrometer that loses no photon, and that estimate's variance."""
    weighted = problem.factors_hz * usable / (problem.typical_hz / exposure_s + problem.white_variance)
    reach = np.linalg.solve(weighted @ problem.factors_hz.T + np.diag(1 / problem.prior_variance), problem.wanted[0])
    return reach @ weighted, float(reach @ problem.wanted[0])


def value_masks(
    problem: LinearProblem, usable: Bools, count: int, exposure_s: float, rng: np.random.Generator, progress: Progress
) -> tuple[Bools, Floats]:
    """At most so many, and their shares of the exposure. They start as level sets of the ideal weights."""
    weights, above = ideal_weights(problem, usable, exposure_s)[0], np.arange(count) % 2 * 2 - 1
    levels = (np.arange(count) // 2 + 0.5) / (-(-count // 2) + 0.5)
    signed = above[:, None] * weights
    cuts = [np.quantile(np.append(row[row > 0], 0), level) for row, level in zip(signed, levels, strict=True)]
    start = 0.2 + 0.5 * (signed > np.array(cuts)[:, None]) + 0.1 * rng.random(signed.shape)
    masks, shares = least_variance_masks(problem, start, usable, exposure_s, progress)
    return merged(masks[masks.any(1)], shares[masks.any(1)]) if masks.any() else (usable[None], np.ones(1))
