"""The field's other ways to choose masks, for comparison."""

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, Progress
from fewphoton_designer.poisson.design.least_variance import filters_problem, least_variance_masks
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.scans import ScanMethod, scan_masks


def random_masks(model: Model, count: int, rng: np.random.Generator) -> Bools:
    """(count, channels), each with about half of the usable channels on."""
    return (rng.random((count, model.channels)) < 0.5) & model.usable


def scanning_masks(model: Model, most: int, method: ScanMethod) -> Bools:
    """With fewer masks than channels, neighbouring channels are scanned together."""
    usable = int(model.usable.sum())
    bands = min(usable, most if method == "raster" else 1 << (most.bit_length() - 1))
    band_of = np.maximum(np.cumsum(model.usable) - 1, 0) * bands // usable
    masks: Bools = scan_masks(bands, method)[:, band_of] & model.usable
    return masks


def optimised_binary_filters(model: Model, detector: Detector, progress: Progress) -> tuple[Bools, Floats]:
    """One mask for each chemical, and its share of the exposure."""
    start = (np.linalg.pinv(model.spectra_hz).T > 0).astype(float)
    exposure_s = 1e6 / model.spectra_hz.sum(1).mean()  # any will do: with no prior the masks do not depend on it
    return least_variance_masks(filters_problem(model, detector), start, model.usable, exposure_s, progress)
