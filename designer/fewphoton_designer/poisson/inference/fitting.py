"""Hypotheses fitted to the counts: roughly, to choose among them, and then in full."""

from dataclasses import dataclass

import numpy as np

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.inference import laplace
from fewphoton_designer.poisson.inference.counts import MaskCounts, deviance_residuals
from fewphoton_designer.poisson.inference.masked import DARK_RATE_SD, Centres, MaskedModel, shared_covariance
from fewphoton_designer.poisson.inference.scaling import fitted_scales
from fewphoton_designer.poisson.inference.whitening import FullWhitening, LowRankWhitening, Whitening
from fewphoton_designer.poisson.model.prior import LIBRARY_KINDS

SAMPLED_NATS = 7.0  # behind the best, Laplace's error of a fraction of a nat is under 0.1% of the posterior


@dataclass(frozen=True, eq=False)
class Fits:
    """A *pair* is a row of counts with a centre. Its kinds are fitted side by side."""

    amounts: Floats  # (pairs, factors): a first estimate, at which the misfit is sized
    misfit_scale: Floats  # (pairs, kinds): the brightness that the misfit is in proportion to
    to_residuals: Floats  # (pairs, masks): turns photons a second into residuals
    problems: laplace.Problems  # (pairs × kinds, ...), like the rest
    whitening: Floats  # (..., masks, masks)
    mode: laplace.Fit
    draws: laplace.Draws

    @property
    def log_evidence(self) -> Floats:
        """(pairs, kinds)."""
        return self.draws.log_evidence.reshape(self.misfit_scale.shape)


def _problems(
    masked: MaskedModel, summed: MaskCounts, row: Ints, centres: Centres, whitening: Whitening, kinds: int = 1
) -> laplace.Problems:
    live_s = summed.live_s[row]
    backgrounds_hz = np.broadcast_to(masked.backgrounds_hz, (len(row), *masked.backgrounds_hz.shape))
    response = np.concatenate([centres.own_hz[:, None], backgrounds_hz], axis=1) * live_s[:, None]
    return laplace.Problems(
        counts=summed.counts[row].repeat(kinds, axis=0),
        response=response.repeat(kinds, axis=0),
        dark=(summed.dark_rate_hz * live_s).repeat(kinds, axis=0),
        whitening=whitening,
        brightness_log_sd=centres.brightness_log_sd.repeat(kinds),
        background_log_mean=centres.background_log_mean.repeat(kinds, axis=0),
        background_precision=np.asarray(np.linalg.inv(masked.model.background_log_cov), float),
    )


def rough_fit(masked: MaskedModel, summed: MaskCounts, row: Ints, centres: Centres) -> laplace.Fit:
    """Each pair as the wide kind, whose roughness is taken as independent.

    The directions stay whole: a contaminant that shows in many masks must count as one surprise, not many.
    """
    live_s = summed.live_s[row]
    signal = (centres.own_hz + np.exp(centres.background_log_mean) @ masked.backgrounds_hz) * live_s
    # The median backgrounds, at a brightness that matches the counts.
    brightness = (np.maximum(summed.counts.sum(1) - summed.dark_counts, 0)[row] + 1) / (signal.sum(1) + 1)
    signal, dark = signal * brightness[:, None], summed.dark_rate_hz * live_s
    reach = brightness[:, None] * live_s / np.sqrt(signal + dark)
    unsteady = (masked.model.bleaching_sd / 4 * summed.lateness * signal) ** 2 + (DARK_RATE_SD * dark) ** 2
    variances = reach**2 * centres.white_variance + unsteady / (signal + dark)
    whitening = LowRankWhitening(variances, reach[:, None] * centres.directions_hz)
    start = np.column_stack([np.log(brightness), centres.background_log_mean])
    return laplace.fit(_problems(masked, summed, row, centres, whitening), start)


def full_fit(
    masked: MaskedModel,
    summed: MaskCounts,
    row: Ints,
    centres: Centres,
    scores: Floats,
    covariance: Floats,
    log_priors: Floats,
    last_is_alien: bool = False,
) -> Fits:
    """From the rough fit's scores, with (pairs, kinds, masks, masks) of misfit at unit brightness, which is used up.

    `log_priors`, (pairs, kinds), only tell which fits are too far behind to be worth sampling.
    """
    amounts, kinds = laplace.amounts_of(scores), covariance.shape[1]
    own_hz, baseline_hz = amounts[:, :1] * centres.own_hz, amounts[:, :1] * centres.baseline_hz
    signal_hz = own_hz + amounts[:, 1:] @ masked.backgrounds_hz
    to_residuals = np.sqrt(summed.live_s[row] / (signal_hz + summed.dark_rate_hz))
    misfit_scale = np.repeat(amounts[:, :1], kinds, axis=1)
    if last_is_alien:  # its light may all have been taken for background
        misfit_scale[:, -1] = np.sqrt(amounts[:, 0] * signal_hz.sum(1) / centres.own_hz.sum(1))
    both_ways = to_residuals[:, :, None] * to_residuals[:, None]
    covariance *= misfit_scale[..., None, None] ** 2 * both_ways[:, None]
    shared = shared_covariance(masked, summed, own_hz, baseline_hz, amounts[:, 1:]) * both_ways
    log_other_scales = np.zeros(misfit_scale.shape)
    if log_sd := masked.model.scatter_log_sd:
        backgrounds = (
            np.linalg.cholesky(masked.model.background_log_cov).T * amounts[:, None, 1:] @ masked.backgrounds_hz
        )
        free = np.concatenate([signal_hz[:, None], backgrounds], axis=1) * to_residuals[:, None]
        residuals = deviance_residuals(summed.counts[row], (signal_hz + summed.dark_rate_hz) * summed.live_s[row])
        rest = np.eye(len(masked.passed)) + shared + free.mT @ free
        least = np.where(np.arange(kinds) < LIBRARY_KINDS, 0, 1)  # a stranger is never nearer than its kind says
        scales, log_other_scales = fitted_scales(covariance, rest, residuals, log_sd, least)
        misfit_scale *= scales
        covariance *= scales[..., None, None] ** 2
    covariance += shared[:, None]
    whitening = FullWhitening(covariance.reshape(-1, *covariance.shape[2:]))
    whitening.log_determinant += log_other_scales.ravel()
    problems = _problems(masked, summed, row, centres, whitening, kinds)
    mode = laplace.fit(problems, scores.repeat(kinds, axis=0))
    log_weights, best = mode.log_evidence.reshape(-1, kinds) + log_priors, np.full(len(summed.counts), -np.inf)
    np.maximum.at(best, row, log_weights.max(1))
    draws = laplace.sample(problems, mode, np.flatnonzero(log_weights >= best[row, None] - SAMPLED_NATS))
    return Fits(amounts, misfit_scale, to_residuals, problems, whitening.matrix, mode, draws)
