"""How far one sample strays, where the library's replicates stray by very different amounts.

With many masks a Gaussian fits only samples that stray just as far as it expects, and any other would be put down to
a stranger. So each kind's misfit takes a free scale, and only its shape counts as evidence.
"""

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.inference.whitening import inverse_root

SCALES = np.geomspace(1 / 3, 3, 15)


def fitted_scales(
    misfit: Floats, rest: Floats, residuals: Floats, log_sd: float, least: Floats
) -> tuple[Floats, Floats]:
    """The likeliest scale of each misfit, (pairs, kinds), and the log of the evidence over all scales against it.

    `misfit` is (pairs, kinds, masks, masks), the `rest` of the covariance (pairs, masks, masks), and the residuals
    (pairs, masks). `least` is each kind's smallest scale.
    """
    whitening = inverse_root(rest)[:, None]
    values, vectors = np.linalg.eigh(whitening @ misfit @ whitening.mT)
    along = (whitening @ residuals[:, None, :, None]).mT @ vectors
    variances = 1 + SCALES[:, None] ** 2 * np.maximum(values, 0)[:, :, None]
    log_likelihood = -(along**2 / variances + np.log(variances)).sum(-1) / 2
    log_prior = np.where(least[:, None] <= SCALES * 1.001, -((np.log(SCALES) / log_sd) ** 2) / 2, -np.inf)
    log_joint = log_likelihood + log_prior - np.logaddexp.reduce(log_prior, axis=1, keepdims=True)
    best = log_joint.argmax(-1)
    return SCALES[best], np.logaddexp.reduce(log_joint, axis=-1) - np.take_along_axis(
        log_likelihood, best[..., None], -1
    )[..., 0]
