"""A fit's neighbourhood, in which whitened residuals are linear in the chemicals' amounts."""

from typing import Any, NamedTuple

import numpy as np

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.inference import laplace
from fewphoton_designer.poisson.inference.counts import deviance_residuals, residual_slopes
from fewphoton_designer.poisson.inference.fitting import Fits
from fewphoton_designer.poisson.inference.masked import MaskedModel
from fewphoton_designer.poisson.inference.whitening import LowRankWhitening

SECANT_SIGMAS = 3.0  # where a rival is about to be ruled out, and so where the slopes should be right
FURTHEST_SECANT = 0.4  # of the light


class Linear(NamedTuple):
    """The chi-square of amounts x, in units of `total`, is ‖target − x · columns‖². Backgrounds are integrated out."""

    columns: Floats  # (..., chemicals, masks)
    target: Floats  # (..., masks)
    total: Floats  # (...,): the fit's own amount

    def __call__(self, which: Any) -> "Linear":
        return Linear(*(values[which] for values in self))


def linearised(masked: MaskedModel, live_s: Floats, fits: Fits, which: Ints, fractions: Floats) -> Linear:
    """Around the fits with these indices, whose live times are (fits, masks) and centres (fits, chemicals)."""
    problems, scores = fits.problems, fits.mode.scores[which]
    amounts, counts = laplace.amounts_of(scores), problems.counts[which]
    factors = amounts[..., None] * problems.response[which]
    expected = factors.sum(1) + problems.dark[which]
    residuals = deviance_residuals(counts, expected)
    slopes = residual_slopes(counts, expected, residuals)[:, None]

    chemicals = masked.own_hz[:-1] * (amounts[:, :1] * live_s)[:, None]
    # A rival that fills a dark mask also makes it noisier. The tangent would rule that rival out too soon.
    change = chemicals * (factors[:, :1].sum(2) / chemicals.sum(2))[..., None] - factors[:, :1]
    sigmas = np.sqrt((change**2 / expected[:, None]).sum(2, keepdims=True))
    reach = SECANT_SIGMAS / np.maximum(sigmas, SECANT_SIGMAS / FURTHEST_SECANT)
    chemicals *= slopes / np.sqrt(1 + 2 / 3 * reach * change / expected[:, None])

    backgrounds = factors[:, 1:] * slopes
    to_prior = (problems.background_log_mean[which] - scores[:, 1:])[:, None]
    target = residuals[:, None] + fractions[:, None] @ chemicals - to_prior @ backgrounds
    matrix = fits.whitening[which].mT
    spread = np.linalg.cholesky(masked.model.background_log_cov).T @ backgrounds @ matrix
    white = LowRankWhitening(np.zeros_like(expected), spread)(np.concatenate([chemicals, target], axis=1) @ matrix)
    return Linear(white[:, :-1], white[:, -1], amounts[:, 0])
