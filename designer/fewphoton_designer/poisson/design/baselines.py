"""The field's other ways to choose masks, for comparison."""

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, Progress
from fewphoton_designer.poisson.design.least_variance import filters_problem, least_variance_masks
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector


def random_masks(model: Model, count: int, rng: np.random.Generator) -> Bools:
    """(count, channels), each with about half of the usable channels on."""
    return (rng.random((count, model.channels)) < 0.5) & model.usable


def optimised_binary_filters(model: Model, detector: Detector, progress: Progress) -> tuple[Bools, Floats]:
    """One mask for each chemical, and its share of the exposure."""
    start = (np.linalg.pinv(model.spectra_hz).T > 0).astype(float)
    exposure_s = 1e6 / model.spectra_hz.sum(1).mean()  # any will do: with no prior the masks do not depend on it
    return least_variance_masks(filters_problem(model, detector), start, model.usable, exposure_s, progress)
