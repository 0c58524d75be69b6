"""How alike two chemicals are."""

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.model.prior import Model

LEAST_SEPARATION = 3.0  # standard deviations; below it even a typical sample cannot earn odds of 99 to 1
NATS_TO_PART = 4.6  # odds of 99 to 1


def inseparable(model: Model, candidate: int, other: int) -> bool:
    """Whether they differ by less than their own samples do, so that no exposure would tell them apart."""
    scale = model.own_hz[candidate].sum() / model.own_hz[other].sum()
    noise = np.sqrt(model.white(np.hypot(model.roughness_hz[candidate], scale * model.roughness_hz[other])) / 2)
    usual = model.loadings_hz[:, : len(model.backgrounds_hz) + model.directions_hz.shape[1]]
    loadings = np.vstack([model.own_hz[candidate], usual[candidate], scale * usual[other]]) / noise
    loadings /= np.sqrt(2)
    gap = (model.own_hz[candidate] - scale * model.own_hz[other]) / noise
    along = loadings @ gap
    explained = along @ np.linalg.solve(np.eye(len(loadings)) + loadings @ loadings.T, along)
    return bool(gap @ gap - explained < LEAST_SEPARATION**2)


def photons_to_part(spectra_hz: Floats) -> Floats:
    """(chemicals, chemicals): roughly what an ideal spectrometer needs for odds of 99 to 1, from shapes alone."""
    roots = np.sqrt(spectra_hz / spectra_hz.sum(1, keepdims=True))
    photons: Floats = NATS_TO_PART / np.maximum(4 * (1 - roots @ roots.T), 1e-9)
    return photons
