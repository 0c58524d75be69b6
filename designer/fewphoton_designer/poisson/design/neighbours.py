"""A large library's search takes each step on a few chemicals, and on those that its masks confuse them with."""

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.inference.whitening import inverse_root
from fewphoton_designer.poisson.model.prior import Model

# Set by trial for the shortest plans on the large libraries of `tests.benchmarks.computing`.
WHOLE_UP_TO = 48
CHEMICALS_A_STEP = 36
NEIGHBOURHOOD = 4


def some_neighbours(model: Model, sensing_s: Floats, rng: np.random.Generator) -> Model:
    """For (masks, channels) of the time for which each channel is counted."""
    if len(model.chemicals) <= WHOLE_UP_TO:
        return model
    means = model.mean_hz[:-1] @ sensing_s.T + 1e-12
    drawn = rng.choice(len(means), CHEMICALS_A_STEP // NEIGHBOURHOOD, p=model.priors)
    loadings = model.loadings_hz[drawn] @ sensing_s.T
    white = (sensing_s * model.white_variance[drawn, None]) @ sensing_s.T
    covariance = loadings.mT @ loadings + white + means[drawn, None] * np.eye(len(sensing_s))
    white_means = means @ inverse_root(covariance).mT
    # At whatever brightness suits each rival best.
    own = white_means[np.arange(len(drawn)), drawn, None]
    explained = np.vecdot(white_means, own) ** 2 / np.vecdot(white_means, white_means)
    return model.among(np.unique(np.argpartition(-explained, NEIGHBOURHOOD)[:, :NEIGHBOURHOOD]))
