"""From a map's counts to each pixel's value, or to the reason for none."""

import numpy as np
from scipy.special import expit, ndtr

from fewphoton_designer.arrays import Floats, Singles
from fewphoton_designer.poisson.imaging.gaussians import log_densities
from fewphoton_designer.poisson.imaging.mapper import MapProblem
from fewphoton_designer.poisson.imaging.pixels import (
    EMPTY,
    NO_NAME,
    OUT_OF_RANGE,
    PREDICTED,
    UNKNOWN,
    UNSURE,
    Pixels,
    empty_below,
)
from fewphoton_designer.poisson.imaging.smoothing import Speck, smoothed
from fewphoton_designer.poisson.imaging.tally import PixelCounts, Tally
from fewphoton_designer.poisson.inference.values import MaskedKinds
from fewphoton_designer.poisson.model.values import KINDS, LIKE_KINDS, calibration_of, is_beyond

SHARED_AMONG = 10  # pixels, whose light together the masks are weighed for
TILE_SIDE = 6
MOST_TILES = 200  # that show which kinds of sample the map has
OPEN_SD = 10.0  # of the brightness and the standard value, which only keeps them finite
SPECK_SD = 3.0  # in spreads of the calibration
STRANGER_PRIOR = 0.02


def _log_evidence(masked: MaskedKinds, counts: Floats, live_s: Floats, dark_hz: float, spreads: Floats) -> Floats:
    """(covariances, rows), for (covariances, masks, masks) about a free brightness."""
    mean_hz, slope_hz = masked.response_hz.T
    light = np.maximum((counts - dark_hz * live_s).sum(1, keepdims=True), 1)
    slopes = live_s * light / (live_s @ mean_hz[:, None] + 1e-300)
    free = np.outer(mean_hz, mean_hz) + SPECK_SD**2 * np.outer(slope_hz, slope_hz)
    expected = slopes * mean_hz + dark_hz * live_s
    return np.array([log_densities(counts, expected, slopes, free + each, 0 * counts) for each in spreads])


def _variation(masked: MaskedKinds, counts: Floats, live_s: Floats, dark_hz: float) -> Floats:
    """(masks, masks): that of the kinds of sample that the tiles are most like, other than strangers."""
    some = np.flatnonzero(live_s.all(1))
    some = some[:: 1 + len(some) // MOST_TILES]
    log_weights = np.log([[kind.weight] for kind in KINDS])
    logs = _log_evidence(masked, counts[some], live_s[some], dark_hz, masked.summed_covariances) + log_weights
    shares = np.bincount(logs.argmax(0), minlength=len(KINDS))[:LIKE_KINDS] + np.eye(LIKE_KINDS)[0]
    return np.tensordot(shares / shares.sum(), masked.summed_covariances[:LIKE_KINDS], 1)


def _strangers(masked: MaskedKinds, counts: Floats, live_s: Floats, dark_hz: float, usual: Floats) -> Floats:
    """(rows,): the chance of bands that the calibration lacks."""
    spreads = np.array([usual + masked.summed_covariances[1], *(usual + masked.summed_covariances[LIKE_KINDS + 1 :])])
    like, *foreign = _log_evidence(masked, counts, live_s, dark_hz, spreads)
    return np.asarray(expit(np.logaddexp(*foreign) - like + np.log(STRANGER_PRIOR / 2)))


def _amounts(problem: MapProblem, masked: MaskedKinds, seen: PixelCounts, usual: Floats) -> tuple[Singles, Singles]:
    """(pixels, 2): the brightness, and that times the standard value; and their variances."""
    grid, dark_hz, response_hz = problem.clock.grid, problem.detector.dark_rate_hz + 1e-3, masked.response_hz
    rates_hz, mean_hz, dwell_s = seen.rates_hz()
    level = max((mean_hz - dark_hz).sum() / response_hz[:, 0].sum(), 1e-3)
    weighted = np.linalg.solve(level**2 * usual + np.diag(mean_hz / dwell_s / SHARED_AMONG), response_hz).T
    estimator = np.linalg.solve(weighted @ response_hz + np.eye(2) / (OPEN_SD * level) ** 2, weighted)

    def noise_at(amounts: Floats) -> Floats:
        rate_hz = np.maximum(mean_hz * amounts[0] / level, 0.01 * mean_hz) + dark_hz
        return np.asarray(estimator * rate_hz / dwell_s @ estimator.T + np.eye(2) * (1e-4 * level) ** 2)

    image = ((rates_hz - np.float32(dark_hz)) @ estimator.T.astype(np.float32)).reshape(grid.rows, grid.columns, 2)
    speck = Speck(estimator @ (mean_hz - dark_hz), np.diag([0.5, SPECK_SD]) ** 2 * level**2)
    amounts, variances = smoothed(image, seen.measured.reshape(grid.rows, -1), noise_at, [speck])
    # Smoothing removes no error that neighbours share: the samples' other variation, and what the masks cannot part.
    missed = estimator @ response_hz - np.eye(2)
    variances += amounts[:, :1] ** 2 * (np.diag(estimator @ usual @ estimator.T) + (missed**2).sum(1))
    return amounts, variances


def value_pixels(problem: MapProblem, tally: Tally) -> Pixels:
    model, size, criteria = problem.model, problem.clock.grid.size, problem.criteria
    known, seen = calibration_of(model), PixelCounts(problem.detector, problem.masks, tally)
    amounts, variances, stranger = np.zeros((size, 2), np.float32), np.ones((size, 2), np.float32), np.zeros(size)
    measured, dark_hz = seen.measured & (len(seen.passed) > 1), problem.detector.dark_rate_hz
    if measured.any():
        masked, tile = MaskedKinds(model, seen.passed), problem.clock.grid.tiles(TILE_SIDE)
        tiles = seen.pooled(tile)
        usual = _variation(masked, *tiles, dark_hz)
        amounts, variances = _amounts(problem, masked, seen, usual)
        if not criteria.closed_set:
            # A lone grain shows in its own pixel, and a faint one only in the light of many.
            stranger = _strangers(masked, seen.counts.astype(float), seen.live_s.astype(float), dark_hz, usual)
            group = 2 * tile + (stranger > 0.5)
            pooled = _strangers(masked, *seen.pooled(group), dark_hz, usual)[group]
            # A pixel whose own counts speak against its tile's is only left unsure.
            stranger = np.maximum(stranger, np.where(stranger > STRANGER_PRIOR, pooled, np.minimum(pooled, 0.5)))
    mean_hz = seen.passed @ model.own_hz[0]
    light = np.maximum(tally.pixel_counts - dark_hz * tally.pixel_s, 0)
    level, level_sd = np.array([light, np.sqrt(tally.pixel_counts + 1)]) / (seen.live_s @ mean_hz + 1e-30)
    empty = ndtr((empty_below(level[measured]) - level) / level_sd)
    brightness = np.maximum(amounts[:, 0], 1e-6).astype(float)
    standard = amounts[:, 1] / brightness
    sd = np.hypot(
        known.spread * np.sqrt(variances[:, 1] + standard**2 * variances[:, 0]) / brightness, known.unexplained_sd
    )
    value, stranger = known.mean + known.spread * standard, stranger * (1 - empty)
    chances = np.array([empty, stranger, 1 - empty - stranger]) * measured
    has_value = (chances[2] > 0.5) & (sd <= known.spread)
    answers = [*(chances[:2] >= criteria.confidence), has_value & is_beyond(known, value, sd), has_value]
    state = np.select(answers, [EMPTY, UNKNOWN, OUT_OF_RANGE, PREDICTED], UNSURE).astype(np.int8)
    confidence, brightness_hz = np.select(answers[:2], list(chances[:2]), chances[2]), level * model.own_hz.sum()
    value, sd = (np.where(has_value, each, np.nan).astype(np.float32) for each in (value, sd))
    no_match = np.full(size, NO_NAME, np.int16)
    return Pixels(
        state, no_match, confidence.astype(np.float32), brightness_hz.astype(np.float32), value=value, value_sd=sd
    )
