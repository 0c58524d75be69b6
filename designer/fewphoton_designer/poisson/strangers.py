"""Substances that are not in the library, as random distortions of those that are.

Each chemical has three kinds beside it. A *relative* differs as its homologues do, in the heights and places of
some bands; it is the hardest to rule out, so it sets the photons that checking takes. A *cousin* differs several
times as much, or is seen through other optics. An *alien* has bands anywhere.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from fewphoton_designer.poisson import shapes
from fewphoton_designer.poisson.model import Misfit, Model

STRANGER_WEIGHTS = np.array([0.1, 0.1, 0.1])  # prior of relatives, cousins and aliens; the rest is the library's
RELATIVE_DISTANCE = 0.22  # root mean square relative change of the bands, weighted by their light
NEIGHBOUR_SHARE = 0.3  # of a relative's variance lies along the differences to the nearest chemicals
NEIGHBOURS = 4
PROFILE_SHARE = 0.5
OVER_ROUGHNESS = 3.0  # a chemical whose own samples scatter has relatives that differ by this much more
COUSIN_SCALE = 2.5
COUSIN_THROUGHPUT_SD = 0.3
ALIEN_SD = 1.5
PROFILE_WIDTH_CM1 = 25.0


def relative_difference(model: Model, look: int) -> Misfit:
    own_hz = model.own_hz[look]
    bands_hz = (model.own_hz - model.baseline_hz) * model.usable
    band_share = bands_hz.sum(1) / model.own_hz.sum(1)
    # Only bands tell chemicals apart, but one with few bands has relatives with as many as the library's others.
    share = max(band_share[look], np.median(band_share[:-1]))
    telling_hz = (bands_hz[look] + share * model.baseline_hz[look]) * model.usable + 1e-9 * own_hz

    others = np.delete(bands_hz[:-1], look, axis=0) if look < len(model.chemicals) else bands_hz[:-1]
    others = others / (others.sum(1, keepdims=True) + 1e-300) * share * own_hz.sum()
    # Differences of roots, so that a neighbour's band where this chemical is dark does not outweigh all else.
    differences = np.sqrt(others + share * model.baseline_hz[look]) - np.sqrt(telling_hz)
    distance = (differences**2).sum(1) + 1e-4 * telling_hz.sum()
    nearest = np.argsort(distance)[:NEIGHBOURS]
    closeness = distance[nearest] ** -2 / np.sum(distance[nearest] ** -2)
    differences = differences[nearest] * np.sqrt(closeness / distance[nearest])[:, None]

    # Relatives differ where the library's own near neighbours do, and somewhat everywhere.
    profile = gaussian_filter1d((differences**2).sum(0), PROFILE_WIDTH_CM1 / np.diff(model.edges_cm1).mean())
    profile = PROFILE_SHARE * profile / (profile.sum() + 1e-300) + (1 - PROFILE_SHARE) * telling_hz / telling_hz.sum()
    size_hz = RELATIVE_DISTANCE * np.sqrt(telling_hz * telling_hz.sum())
    rough_hz = size_hz * np.sqrt((1 - NEIGHBOUR_SHARE) * profile)
    roughness_hz = np.hypot(rough_hz, OVER_ROUGHNESS * model.roughness_hz[look] * model.usable)
    return Misfit(size_hz * np.sqrt(NEIGHBOUR_SHARE) * differences, roughness_hz, model.bumps)


def stranger_misfits(model: Model, look: int) -> list[Misfit]:
    """How each kind differs from the look, in the order of the weights."""
    own_hz, usual, relative = model.own_hz[look], model.misfit(look), relative_difference(model, look)
    throughput = COUSIN_THROUGHPUT_SD * shapes.bernstein(shapes.position(model.edges_cm1, model.usable), 2)
    cousin = usual + relative.scaled(COUSIN_SCALE) + Misfit(throughput * own_hz, 0 * own_hz, model.bumps)
    return [usual + relative, cousin, cousin + model.rough(ALIEN_SD * np.hypot(own_hz, 1.5 * own_hz.mean()))]
