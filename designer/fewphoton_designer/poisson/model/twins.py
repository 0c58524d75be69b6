"""One substance under two names.

Two recordings of a substance differ by their noise, and by their spectrometers. A model that took both as they are
would promise to tell them apart, so both names get the better spectrum.
"""

from dataclasses import dataclass, replace

import numpy as np

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.model.strangers import relative_difference

ENOUGH_REPLICATES = 3  # of both, to show how their samples vary, which may itself tell them apart
NEAREST = 2  # chemicals that each is compared with
TWIN_NATS = 4.6  # for being the same, against being a relative
SLIGHT_SIZE = 0.3  # of a relative's difference, which must not be shown by as many nats
FREE_SD = 10.0  # of the brightness and the backgrounds, which is as good as any
ACROSS_SPECTROMETERS = 0.2  # of a relative's difference: what the nine solvents on two of them show beyond the optics


@dataclass(frozen=True, eq=False)
class Recordings:
    """How well each chemical's spectrum is known."""

    error_hz: Floats  # (chemicals, channels), independent between channels
    directions_hz: Floats  # (chemicals, directions, channels): its further errors
    optics_hz: Floats  # the same for how another spectrometer would change it
    spectrometer: Ints  # (chemicals,)
    replicates: Ints  # (chemicals,)


def _log_density(gap: Floats, variance: Floats, directions: Floats) -> float:
    gap, directions = gap / np.sqrt(variance), directions / np.sqrt(variance)
    inner, along = np.eye(len(directions)) + directions @ directions.T, directions @ gap
    chi_square = gap @ gap - along @ np.linalg.solve(inner, along)
    return float(-(chi_square + np.linalg.slogdet(inner)[1] + np.log(variance).sum()) / 2)


def _scale(model: Model, better: int, other: int) -> float:
    """The other's brightness against the better's, by their bands."""
    one, two = ((model.own_hz[each] - model.baseline_hz[each])[model.usable] for each in (better, other))
    one -= one.mean()
    return max(float(one @ two / (one @ one + 1e-300)), 1e-6)


def _are_twins(model: Model, known: Recordings, better: int, other: int) -> bool:
    if known.replicates[[better, other]].min() >= ENOUGH_REPLICATES:
        return False
    own_hz, usable, scale = model.own_hz[better], model.usable, _scale(model, better, other)
    smooth_hz = model.backgrounds_hz / model.backgrounds_hz.sum(1, keepdims=True) * own_hz.sum()
    free_hz = [FREE_SD * own_hz, FREE_SD * smooth_hz, known.directions_hz[better], known.directions_hz[other] / scale]
    variance = known.error_hz[better] ** 2 + (known.error_hz[other] / scale) ** 2
    relative = model.white(relative_difference(model, better).roughness_hz)
    if known.spectrometer[better] != known.spectrometer[other]:
        variance, free_hz = variance + ACROSS_SPECTROMETERS**2 * relative, [*free_hz, known.optics_hz[better]]
    gap_hz, directions_hz = (model.own_hz[other] / scale - own_hz)[usable], np.vstack(free_hz)[:, usable]
    same, related, slightly = (
        _log_density(gap_hz, (variance + size**2 * relative)[usable], directions_hz) for size in (0, 1, SLIGHT_SIZE)
    )
    return same > max(related + TWIN_NATS, slightly - TWIN_NATS)


def with_twins_alike(model: Model, known: Recordings) -> Model:
    count, shapes = len(model.chemicals), model.own_hz[:-1] - model.own_hz[:-1].mean(1, keepdims=True)
    norms = np.linalg.norm(shapes, axis=1) + 1e-300
    cosines = shapes @ shapes.T / np.outer(norms, norms) - 2 * np.eye(count)
    rank = np.argsort(np.argsort(np.linalg.norm(known.error_hz[:, model.usable], axis=1) / norms))
    nearest = np.argsort(-cosines, axis=1)[:, : min(NEAREST, count - 1)]
    source, scale = np.arange(count + 1), np.ones(count + 1)
    for other in np.argsort(rank).tolist():
        for better in nearest[other, rank[nearest[other]] < rank[other]].tolist():
            if _are_twins(model, known, better, other):
                source[other], scale[other] = source[better], scale[better] * _scale(model, better, other)
                break
    if np.array_equal(source, np.arange(count + 1)):
        return model
    names = ("own_hz", "directions_hz", "roughness_hz", "wide_directions_hz", "wide_roughness_hz")
    shared = {name: (getattr(model, name)[source].T * scale).T for name in names}
    log_mean, glows = model.background_log_mean.copy(), len(model.backgrounds_hz) - model.blank_count
    log_mean[:, :glows] = log_mean[source, :glows] + np.log(scale)[:, None]
    return replace(model, **shared, background_log_mean=log_mean, brightness_log_sd=model.brightness_log_sd[source])
