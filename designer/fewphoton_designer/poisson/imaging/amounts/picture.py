"""From a map's counts to each pixel's amounts, and to what it mostly is."""

import numpy as np
from scipy.special import expit, ndtr

from fewphoton_designer.arrays import Floats, Singles
from fewphoton_designer.poisson.imaging.amounts.factors import factors_hz, typical_hz
from fewphoton_designer.poisson.imaging.gaussians import log_densities
from fewphoton_designer.poisson.imaging.mapper import MapProblem
from fewphoton_designer.poisson.imaging.pixels import Pixels, empty_below, states_of
from fewphoton_designer.poisson.imaging.smoothing import Speck, smoothed
from fewphoton_designer.poisson.imaging.tally import PixelCounts, Tally
from fewphoton_designer.poisson.model.prior import TAIL_SCALES, TAIL_WEIGHTS
from fewphoton_designer.poisson.model.strangers import foreign_bands

OPEN_SD = 10.0  # times the map's brightness; it only keeps amounts that the masks cannot part from being infinite
MOST_PURE_SPECKS = 24  # chemicals, up to which a speck of each alone is looked for
SPECK_BRIGHTNESS_SD, SPECK_SPILL_SD = 0.35, 0.04
TILE_SIDE = 6
STRANGER_PRIOR = 0.02
FOREIGN_SHARE = 0.5  # of a tile's light


def _strangers(problem: MapProblem, seen: PixelCounts, response_hz: Floats, misfits_hz: Floats) -> Singles:
    """(pixels,): the chance of bands that the library lacks, tile by tile."""
    model, dark_hz, tile = problem.model, problem.detector.dark_rate_hz, problem.clock.grid.tiles(TILE_SIDE)
    counts, live_s = seen.pooled(tile)
    even_hz = response_hz[:, : len(model.chemicals)].mean(1)
    brightness = np.maximum(counts - dark_hz * live_s, 0).sum(1, keepdims=True) / (live_s @ even_hz[:, None] + 1e-300)
    # The counts' roots are compared near the counts themselves, and the factors are free to take up the difference.
    weights = np.sqrt(live_s.mean(0) / (even_hz + dark_hz))
    rates_hz = np.divide(counts, live_s, out=np.full_like(counts, dark_hz), where=live_s > 0) - dark_hz
    fitted_hz = rates_hz * weights @ np.linalg.pinv(response_hz.T * weights, 1e-4) @ response_hz.T
    expected = np.maximum(fitted_hz + dark_hz, 0) * live_s
    usual = response_hz @ response_hz.T + TAIL_SCALES[-1] ** 2 * np.mean(misfits_hz @ misfits_hz.mT, axis=0)
    foreign_hz = foreign_bands(model, FOREIGN_SHARE * typical_hz(model)).through(seen.passed)
    library, foreign = (
        log_densities(counts, expected, brightness * live_s, covariance, 0 * counts)
        for covariance in (usual, usual + foreign_hz @ foreign_hz.T)
    )
    return np.asarray(expit(foreign - library + np.log(STRANGER_PRIOR))[tile], np.float32)


def _light(problem: MapProblem, seen: PixelCounts, response_hz: Floats, misfits_hz: Floats) -> tuple[Singles, Singles]:
    """(pixels, factors): each factor's light as a share of a typical chemical's, and its variance."""
    grid, dark_hz, count = problem.clock.grid, problem.detector.dark_rate_hz + 1e-3, len(problem.model.chemicals)
    rates_hz, mean_hz, dwell_s = seen.rates_hz()
    level = max((mean_hz - dark_hz).sum() / response_hz[:, :count].mean(1).sum(), 1e-3)
    weighted = response_hz.T * dwell_s / mean_hz
    open_precision = np.eye(len(weighted)) / (OPEN_SD * level) ** 2
    unresolved = np.linalg.inv(weighted @ response_hz + open_precision)
    estimator, unresolved = unresolved @ weighted, unresolved @ open_precision @ unresolved

    def noise_at(light: Floats) -> Floats:
        rate_hz = np.maximum(response_hz @ light, 0.01 * mean_hz) + dark_hz
        noise: Floats = estimator * rate_hz / dwell_s @ estimator.T + unresolved
        return noise

    image = ((rates_hz - np.float32(dark_hz)) @ estimator.T.astype(np.float32)).reshape(grid.rows, grid.columns, -1)
    mean = np.maximum(image.reshape(grid.size, -1)[seen.measured].mean(0, dtype=float), 0)
    backgrounds, alone = mean * (np.arange(len(mean)) >= count), level * np.eye(count, len(mean))
    specks = [Speck(mean, np.eye(len(mean)) * (level / 2) ** 2)]
    for each in alone if count <= MOST_PURE_SPECKS else []:
        spread = SPECK_BRIGHTNESS_SD * each + SPECK_SPILL_SD * level + backgrounds / 2
        specks.append(Speck(each + backgrounds, np.diag(spread**2)))
    light, variance = smoothed(image, seen.measured.reshape(grid.rows, -1), noise_at, specks)
    light = np.maximum(light, 0)
    # Smoothing removes no error that neighbours share: the library's misfit, and what the masks cannot part.
    variance += light[:, :count] ** 2 @ ((estimator @ misfits_hz) ** 2).sum(2).astype(np.float32)
    variance += np.diag(unresolved) / OPEN_SD**2
    light[~seen.measured], variance[~seen.measured] = light[seen.measured].mean(0), level**2
    return light, variance


def amount_pixels(problem: MapProblem, tally: Tally) -> Pixels:
    model, seen, size = problem.model, PixelCounts(problem.detector, problem.masks, tally), problem.clock.grid.size
    count, to_amount = len(model.chemicals), (typical_hz(model) / model.own_hz[:-1].sum(1)).astype(np.float32)
    light, variance = np.zeros((size, count), np.float32), np.ones((size, count), np.float32)
    stranger = np.zeros(size, np.float32)
    if len(seen.passed) and seen.measured.any():
        response_hz = seen.passed @ factors_hz(model).T
        misfits = (model.misfit(each).plus(model.wide_misfit(each), TAIL_WEIGHTS[-1]) for each in range(count))
        misfits_hz = to_amount[:, None, None] * np.array([misfit.through(seen.passed) for misfit in misfits])
        light, variance = _light(problem, seen, response_hz, TAIL_SCALES[0] * misfits_hz)
        if not problem.criteria.closed_set:
            stranger = _strangers(problem, seen, response_hz, misfits_hz)
    amount, amount_sd = light[:, :count] * to_amount, np.sqrt(variance[:, :count]) * to_amount
    rows, best = np.arange(size), amount.argmax(1)
    leads = ndtr((amount[rows, best, None] - amount) / (np.hypot(amount_sd[rows, best, None], amount_sd) + 1e-30))
    leads[rows, best] = 1
    own, own_sd = light[:, :count].sum(1), np.sqrt(variance[:, :count].max(1)) + 1e-30
    empty, known = ndtr((empty_below(own) - own) / own_sd), seen.measured * (len(seen.passed) > 0)
    stranger *= 1 - empty
    named = leads.prod(1) * (1 - empty - stranger)
    state, confidence = states_of(known * named, known * empty, known * stranger, problem.criteria.confidence)
    brightness_hz = light.sum(1) * np.float32(typical_hz(model))
    return Pixels(state, best.astype(np.int16), confidence.astype(np.float32), brightness_hz, amount.T, amount_sd.T)
