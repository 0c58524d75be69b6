"""The one posterior over what the sample is, for any list of exposures.

Every candidate is weighed at two scales of its misfit and, unless the set is closed, as the centre of three kinds of
stranger. Two more hypotheses stand beside the chemicals: background with no sample, and no light at all.
"""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import gammaln, xlogy

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.inference import laplace
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.inference.whitening import FullWhitening, LowRankWhitening, Whitening
from fewphoton_designer.poisson.model.prior import TAIL_SCALES, TAIL_WEIGHTS, Misfit, Model
from fewphoton_designer.poisson.model.strangers import STRANGER_SCALES, STRANGER_WEIGHTS, misfit_parts

# Judgements: an empty holder and a closed shutter are rare, and soon show.
NO_SAMPLE_PRIOR = 0.01
NO_LIGHT_PRIOR = 3e-3
DARK_RATE_SD = 0.1  # relative; it follows the detector's temperature
SHORTLIST_NATS = 12.0  # behind the best rough fit; wide enough to keep a fouled polymer's own class
LIBRARY_KINDS = len(TAIL_SCALES)
ALL_KINDS = LIBRARY_KINDS + len(STRANGER_WEIGHTS)
LEAST_RECONSTRUCTED_WEIGHT = 1e-4


# Slow to work out, and forgotten with the model.
_PARTS: WeakKeyDictionary[Model, dict[int, list[Misfit]]] = WeakKeyDictionary()


def _kinds(model: Model, candidate: int, closed_set: bool) -> tuple[Floats, list[Misfit]]:
    """Independent parts of the misfit, and how much of each one's variance each kind has: (kinds, parts)."""
    if closed_set:
        return TAIL_SCALES[:, None] ** 2, [model.misfit(candidate)]
    scales = np.vstack([np.pad(TAIL_SCALES[:, None], ((0, 0), (0, 3))), STRANGER_SCALES])
    parts = _PARTS.setdefault(model, {})
    if candidate not in parts:
        parts[candidate] = misfit_parts(model, candidate)
    return scales**2, parts[candidate]


class MaskedModel:
    """A model as it appears through one set of masks."""

    def __init__(self, model: Model, passed: Floats) -> None:
        self.model, self.passed = model, passed
        self.own_hz = model.own_hz @ passed.T + 1e-30
        self.backgrounds_hz = model.backgrounds_hz @ passed.T
        self.baseline_hz = model.baseline_hz @ passed.T
        rough = [model.background_misfit(index).through(passed) for index in range(len(model.backgrounds_hz))]
        self.background_covariance = np.reshape([each @ each.T for each in rough], (-1, len(passed), len(passed)))
        self.directions_hz = model.directions_hz @ passed.T
        self._covariances: dict[tuple[int, bool], Floats] = {}

    @cached_property
    def misfit_features(self) -> Floats:
        """(candidates, masks, features)."""
        return np.array([self.model.misfit(candidate).through(self.passed) for candidate in range(len(self.own_hz))])

    def covariances(self, candidate: int, closed_set: bool) -> Floats:
        """(kinds, masks, masks) at unit brightness."""
        if (candidate, closed_set) not in self._covariances:
            shares, parts = _kinds(self.model, candidate, closed_set)
            grams = [features @ features.T for features in (part.through(self.passed) for part in parts)]
            self._covariances[candidate, closed_set] = np.tensordot(shares, grams, 1)
        return self._covariances[candidate, closed_set]


@dataclass(frozen=True, eq=False)
class Posterior:
    """A *pair* is a row of counts with a candidate that is on its shortlist. Its kinds are fitted side by side."""

    masked: MaskedModel
    closed_set: bool
    row: Ints  # (pairs,)
    candidate: Ints  # (pairs,)
    log_weights: Floats  # (rows, candidates, kinds), given that there is light
    no_light: Floats  # (rows,), a probability
    amounts: Floats  # (pairs, factors): a first estimate, at which the misfit is sized
    misfit_scale: Floats  # (pairs, kinds): the brightness that the misfit is in proportion to
    to_residuals: Floats  # (pairs, masks): turns photons a second into residuals
    whitening: Floats  # (pairs × kinds, masks, masks)
    draws: laplace.Draws  # (pairs × kinds, ...)

    @cached_property
    def weights(self) -> Floats:
        return np.exp(self.log_weights)

    @cached_property
    def probabilities(self) -> Floats:
        """(rows, candidates)."""
        return np.exp(self.log_candidates)

    @cached_property
    def ranking(self) -> Ints:
        """(rows, chemicals), the likeliest first."""
        return np.argsort(-self.log_candidates[:, :-1], axis=1)

    @cached_property
    def stranger(self) -> Floats:
        """(rows,), a probability."""
        chance: Floats = self.weights[..., LIBRARY_KINDS:].sum((1, 2))
        return chance

    @cached_property
    def log_candidates(self) -> Floats:
        """(rows, candidates): that the sample is that candidate itself, and no stranger."""
        logs: Floats = np.logaddexp.reduce(self.log_weights[..., :LIBRARY_KINDS], axis=-1)
        return logs

    def own_amounts(self) -> tuple[Floats, Floats]:
        """Mean and mean square of each candidate's score, (rows, candidates), counting its strangers with it."""
        moments = np.zeros((2, *self.weights.shape[:2]))
        for power in (1, 2):
            given_kind = (self.draws.weights * self.draws.amounts[..., 0] ** power).sum(1).reshape(len(self.row), -1)
            moments[power - 1, self.row, self.candidate] = (given_kind * self.weights[self.row, self.candidate]).sum(1)
        return moments[0], moments[1]

    def spectrum(self) -> tuple[Floats, Floats]:
        """Mean and standard deviation, (rows, channels)."""
        model, kinds = self.masked.model, self.weights.shape[2]
        weights = self.weights[self.row, self.candidate]
        weights = weights * (weights > LEAST_RECONSTRUCTED_WEIGHT / len(model.own_hz))
        first, second = np.zeros((2, len(self.weights), model.channels))
        for candidate in np.unique(self.candidate[weights.any(1)]):
            shares, parts = _kinds(model, candidate, self.closed_set)
            features = [part.on_channels() for part in parts]
            cross = np.tensordot(shares, [self.masked.passed @ each @ each.T for each in features], 1)
            variance = shares @ [(each**2).sum(1) for each in features]
            for kind in np.flatnonzero(weights[self.candidate == candidate].any(0)):
                pairs = np.flatnonzero((self.candidate == candidate) & (weights[:, kind] > 0))
                mean, spread = self._spectrum_given(candidate, pairs * kinds + kind, cross[kind], variance[kind])
                first[self.row[pairs]] += weights[pairs, kind, None] * mean
                second[self.row[pairs]] += weights[pairs, kind, None] * (spread + mean**2)
        total = np.bincount(self.row, weights.sum(1))[:, None]
        mean = first / total
        return np.maximum(mean, 0), np.sqrt(np.maximum(second / total - mean**2, 0))

    def _spectrum_given(self, candidate: int, fits: Ints, cross: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """`cross` is the misfit's covariance between masks and channels, and `variance` that in each channel."""
        model, draws = self.masked.model, self.draws
        squared_scale = self.misfit_scale.ravel()[fits, None] ** 2
        to_misfit = (
            self.whitening[fits] * (squared_scale * self.to_residuals[fits // self.misfit_scale.shape[1]])[:, None]
        )
        # The spectrum is linear in the amounts and in what the residuals say of the misfit.
        terms = np.concatenate([draws.amounts[fits], draws.residuals[fits] @ to_misfit], axis=-1)
        basis = np.vstack([model.own_hz[candidate], model.backgrounds_hz, cross])
        weights = draws.weights[fits, :, None]
        centre = (weights * terms).sum(1)
        terms -= centre[:, None]
        covariance = (weights * terms).mT @ terms
        covariance[:, -len(cross) :, -len(cross) :] -= to_misfit.mT @ to_misfit
        return centre @ basis, ((covariance @ basis) * basis).sum(1) + squared_scale * variance


def log_no_light(summed: MaskCounts) -> Floats:
    """Dark counts alone, at about the stated rate or, less likely, well off it."""
    counts, total, live_s = summed.counts, summed.counts.sum(1), summed.live_s
    shape = np.array([[DARK_RATE_SD**-2], [2.0]])
    rate_s = shape / (summed.dark_rate_hz + 1.0)
    of_total = gammaln(total + shape) - gammaln(shape) + shape * np.log(rate_s)
    of_total += np.log([[0.8], [0.2]]) - (total + shape) * np.log(rate_s + live_s.sum(1))
    log_evidence: Floats = (xlogy(counts, live_s) - xlogy(counts, counts) + counts).sum(1) + np.logaddexp(*of_total)
    return log_evidence


def _problems(
    masked: MaskedModel, summed: MaskCounts, row: Ints, candidate: Ints, whitening: Whitening
) -> laplace.Problems:
    model, live_s = masked.model, summed.live_s[row]
    backgrounds_hz = np.broadcast_to(masked.backgrounds_hz, (len(row), *masked.backgrounds_hz.shape))
    return laplace.Problems(
        counts=summed.counts[row],
        response=np.concatenate([masked.own_hz[candidate, None], backgrounds_hz], axis=1) * live_s[:, None],
        dark=summed.dark_rate_hz * live_s,
        whitening=whitening,
        brightness_log_sd=model.brightness_log_sd[candidate],
        background_log_mean=model.background_log_mean[candidate],
        background_precision=np.asarray(np.linalg.inv(model.background_log_cov), float),
    )


def _first_fit(masked: MaskedModel, summed: MaskCounts, candidates: int) -> laplace.Fit:
    """Every row under every candidate, at the wider scale of its misfit, whose roughness is taken as independent.

    The directions stay whole: a contaminant that shows in many masks must count as one surprise, not many.
    """
    model, (row, candidate) = masked.model, np.divmod(np.arange(len(summed.counts) * candidates), candidates)
    live_s, backgrounds_hz = summed.live_s[row], np.exp(model.background_log_mean) @ masked.backgrounds_hz
    signal = (masked.own_hz + backgrounds_hz)[candidate] * live_s
    # The median backgrounds, at a brightness that matches the counts.
    brightness = (np.maximum(summed.counts.sum(1) - summed.dark_counts, 0)[row] + 1) / (signal.sum(1) + 1)
    signal, dark = signal * brightness[:, None], summed.dark_rate_hz * live_s
    reach = TAIL_SCALES[-1] * brightness[:, None] * live_s / np.sqrt(signal + dark)
    variances = reach**2 * (model.white_variance @ masked.passed.T**2)[candidate]
    variances += ((model.bleaching_sd / 4 * summed.lateness * signal) ** 2 + (DARK_RATE_SD * dark) ** 2) / (
        signal + dark
    )
    whitening = LowRankWhitening(variances, reach[:, None] * masked.directions_hz[candidate])
    start = np.column_stack([np.log(brightness), model.background_log_mean[candidate]])
    return laplace.fit(_problems(masked, summed, row, candidate, whitening), start)


def shared_covariance(
    masked: MaskedModel, summed: MaskCounts, own_hz: Floats, baseline_hz: Floats, backgrounds: Floats
) -> Floats:
    """What any kind has beside its own misfit: rough and bleaching backgrounds, a drifting laser and dark rate."""
    model, background_hz = masked.model, backgrounds @ masked.backgrounds_hz
    bleaching = model.bleaching_sd * (background_hz + baseline_hz) * summed.lateness
    laser = model.laser_drift_sd * (background_hz + own_hz) * summed.lateness
    trends = np.stack([bleaching, laser, np.full_like(laser, DARK_RATE_SD * summed.dark_rate_hz)], axis=-1)
    covariance: Floats = trends @ trends.mT + np.tensordot(backgrounds**2, masked.background_covariance, 1)
    return covariance


def posterior(masked: MaskedModel, summed: MaskCounts, closed_set: bool) -> Posterior:
    """Every hypothesis weighed against each row of counts."""
    model, rows = masked.model, len(summed.counts)
    log_priors = np.log(model.priors if closed_set else np.append(model.priors, NO_SAMPLE_PRIOR))
    first = _first_fit(masked, summed, len(log_priors))
    rank = first.log_evidence.reshape(rows, -1) + log_priors
    # Where nothing fits, the first fit ranks poorly, so the shortlist grows.
    margin = SHORTLIST_NATS + first.chi_square.reshape(rows, -1).min(1, keepdims=True) / 2
    listed = rank >= rank[:, : len(model.priors)].max(1, keepdims=True) - margin
    row, candidate = np.nonzero(listed)
    scores = first.scores[listed.ravel()]
    amounts = laplace.amounts_of(scores)

    kind_weights = (
        TAIL_WEIGHTS if closed_set else np.append(TAIL_WEIGHTS * (1 - STRANGER_WEIGHTS.sum()), STRANGER_WEIGHTS)
    )
    kinds = len(kind_weights)
    own_hz, baseline_hz = amounts[:, :1] * masked.own_hz[candidate], amounts[:, :1] * masked.baseline_hz[candidate]
    signal_hz = own_hz + amounts[:, 1:] @ masked.backgrounds_hz
    to_residuals = np.sqrt(summed.live_s[row] / (signal_hz + summed.dark_rate_hz))
    misfit_scale = np.repeat(amounts[:, :1], kinds, axis=1)
    if not closed_set:
        # An alien's light may all have been taken for background.
        misfit_scale[:, -1] = np.sqrt(amounts[:, 0] * signal_hz.sum(1) / masked.own_hz[candidate].sum(1))
    present, place = np.unique(candidate, return_inverse=True)
    covariance = np.array([masked.covariances(each, closed_set) for each in present])[place]
    covariance *= misfit_scale[..., None, None] ** 2
    covariance += shared_covariance(masked, summed, own_hz, baseline_hz, amounts[:, 1:])[:, None]
    covariance *= (to_residuals[:, :, None] * to_residuals[:, None])[:, None]
    whitening = FullWhitening(covariance.reshape(-1, *covariance.shape[2:]))

    problems = _problems(masked, summed, row.repeat(kinds), candidate.repeat(kinds), whitening)
    draws = laplace.sample(problems, laplace.fit(problems, scores.repeat(kinds, axis=0)))
    log_weights = np.full((rows, len(model.own_hz), kinds), -np.inf)
    log_weights[row, candidate] = (
        draws.log_evidence.reshape(-1, kinds) + log_priors[candidate, None] + np.log(kind_weights)
    )
    if not closed_set:
        # Background has no bands for a relative or a cousin to differ in.
        log_weights[:, -1, LIBRARY_KINDS:-1] = -np.inf
        # Aliens are much alike whichever candidate they are centred on, so the shortlist's stand for all.
        log_weights[..., -1] -= np.log(listed @ np.exp(log_priors))[:, None]
    log_light = np.logaddexp.reduce(log_weights.reshape(rows, -1), axis=1)
    log_dark = log_no_light(summed) + np.log(NO_LIGHT_PRIOR)
    no_light = np.exp(log_dark - np.logaddexp(log_dark, log_light))
    log_weights -= log_light[:, None, None]
    return Posterior(
        masked,
        closed_set,
        row,
        candidate,
        log_weights,
        no_light,
        amounts,
        misfit_scale,
        to_residuals,
        whitening.matrix,
        draws,
    )
