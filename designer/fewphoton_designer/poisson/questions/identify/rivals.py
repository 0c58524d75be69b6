"""The other explanations of a row's counts, as fractions of (rivals, chemicals) and their chances."""

import numpy as np
from scipy.special import ndtr, ndtri

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.inference.blends.weighing import Blends
from fewphoton_designer.poisson.inference.posterior import Posterior

RIVAL_CHEMICALS = 4


def _as_bright(found: Posterior, row: int, rivals: Floats, fractions: Floats) -> Floats:
    """Each scaled to the light that the best fit gives."""
    light_hz = found.masked.own_hz[:-1].sum(1)
    scaled: Floats = rivals * (fractions @ light_hz / (rivals @ light_hz + 1e-300))[:, None]
    return scaled


def rival_chemicals(found: Posterior, row: int, fractions: Floats) -> tuple[Floats, Floats]:
    """The likeliest few, each alone."""
    others = np.array([each for each in found.ranking[row, :RIVAL_CHEMICALS] if fractions[each] < 1], int)
    alone = (others[:, None] == np.arange(len(fractions))).astype(float)
    return _as_bright(found, row, alone, fractions), found.probabilities[row, others]


def rival_blends(found: Posterior, row: int, fractions: Floats) -> tuple[Floats, Floats]:
    """The mean of each subset that stands against the best fit."""
    blends, best = found.blends[row], int(fractions.argmax())
    weights = blends.weights * found.blended[row]
    if fractions[best] == 1:  # its traces stand against it only as far as they count as a mixture
        host, share = found.alone[row]
        weights = weights * (1 - share * (host == best))
    chances = weights.sum(1)
    means = blends.spread_out((weights[:, None] @ blends.drawn_fractions)[:, 0]) / (chances[:, None] + 1e-300)
    if fractions[best] < 1:  # one that only adds a little to the best blend leaves its components in no doubt
        lacks_one = ((means == 0) & (fractions > 0)).any(1)
        chances = chances * np.where(lacks_one, 1, means @ (fractions == 0))
    return _as_bright(found, row, means, fractions), chances


def imprecisions(blends: Blends, fractions: Floats, precision: float, confidence: float) -> tuple[Floats, Floats]:
    """The best blend moved along its least sure direction, by as much as `precision` would rule out."""
    best = blends.weights.sum(1).argmax()
    weights, drawn = blends.weights[best] / blends.weights[best].sum(), blends.drawn_fractions[best]
    covariance = np.cov(drawn.T, aweights=weights, ddof=0)
    worst = np.diag(covariance).argmax()
    variance, sigmas = covariance[worst, worst] + 1e-300, ndtri(confidence)
    direction = np.bincount(blends.members[best], covariance[worst] / variance, len(fractions))
    return (fractions + sigmas * precision * direction)[None], ndtr([-sigmas * precision / np.sqrt(variance)])
