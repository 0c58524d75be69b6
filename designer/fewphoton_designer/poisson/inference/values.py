"""The posterior of a value. For each kind of sample the rates are Gaussian about a free brightness."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import chdtrc, softmax

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.inference.masked import DARK_RATE_SD
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.model.values import (
    GROSS_KINDS,
    KINDS,
    LIKE_KINDS,
    added_light,
    calibration_of,
    variation,
)

UNEXPLAINED_BELOW = 1e-5  # chance of so poor a fit for a sample like the calibration's
RATIO_SDS = 2.5


@lru_cache(maxsize=4)
def _parts(model: Model) -> list[tuple[Floats, Floats]]:
    """Directions and white variances: of each kind's own light, and then of what each adds."""
    added = [(added_light(model, kind), np.zeros(model.channels)) for kind in KINDS]
    return [*(variation(model, kind) for kind in KINDS), *added]


class MaskedKinds:
    """A model that predicts, as it appears through one set of masks.

    Arrays that start with (2, kinds) have the sample's own light at unit brightness, and then the added light.
    """

    def __init__(self, model: Model, passed: Floats) -> None:
        self.model, self.passed = model, passed
        self.shapes_hz = np.array([model.own_hz[0], model.directions_hz[0, 0]])  # the mean, and the slope
        self.response_hz: Floats = passed @ self.shapes_hz.T  # (masks, 2)
        cross = [passed @ each.T @ each + passed * white for each, white in _parts(model)]
        self.cross = np.reshape(cross, (2, len(KINDS), *passed.shape))  # covariances of the masks with the channels
        self.covariances: Floats = self.cross @ passed.T

    @cached_property
    def summed_covariances(self) -> Floats:
        """(kinds, masks, masks), with both lights at unit brightness."""
        return np.asarray(self.covariances.sum(0))

    @cached_property
    def variances(self) -> Floats:
        """(2, kinds, channels)."""
        return np.reshape([(each**2).sum(0) + white for each, white in _parts(self.model)], (2, len(KINDS), -1))


@dataclass(frozen=True, eq=False)
class ValuePosterior:
    """Arrays start with (rows, kinds). The two amounts are the brightness, and that times the standard value."""

    masked: MaskedKinds
    weights: Floats
    amounts: Floats
    covariance: Floats
    shot_variance: Floats  # the part of the standard value's that more light would remove
    chi_square: Floats
    scales: Floats  # (rows, kinds, 2): the squared levels that the own and the added light were taken at
    precision: Floats  # of the rates, (rows, kinds, masks, masks)
    residuals_hz: Floats

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats]:
        """Of the standard value, if the sample is not grossly foreign: mean, variance and shot variance."""
        standard, brightness = self.amounts[..., 1] / self.amounts[..., 0], self.amounts[..., :1]
        slopes = np.stack([-standard, np.ones_like(standard)], axis=-1) / brightness
        variance = np.vecdot((self.covariance @ slopes[..., None])[..., 0], slopes)
        # A ratio whose divisor may be near zero is far less sure than its slopes say, though no less than the prior.
        variance /= np.maximum(1 - RATIO_SDS**2 * self.covariance[..., 0, 0] / brightness[..., 0] ** 2, 1e-3)
        variance = np.minimum(variance, [kind.value**2 for kind in KINDS])
        weights = (self.weights + 1e-300) * (np.arange(len(KINDS)) < len(KINDS) - GROSS_KINDS)
        weights /= weights.sum(1, keepdims=True)
        mean = np.vecdot(weights, standard)
        apart = np.vecdot(weights, (standard - mean[:, None]) ** 2)
        return mean, np.vecdot(weights, variance) + apart, np.vecdot(weights, self.shot_variance) + apart

    @cached_property
    def value(self) -> Floats:
        known = calibration_of(self.masked.model)
        return known.mean + known.spread * self._moments[0]

    @cached_property
    def sd(self) -> Floats:
        """With the calibration's own error, which grows with the distance from its middle."""
        known, (standard, variance, _) = calibration_of(self.masked.model), self._moments
        own = known.spread**2 * variance + known.unexplained_sd**2
        return np.asarray(np.sqrt(own + (own - self.shot_sd**2) * np.maximum(standard**2 - 1, 0) / known.samples))

    @cached_property
    def shot_sd(self) -> Floats:
        return np.asarray(calibration_of(self.masked.model).spread * np.sqrt(np.minimum(*self._moments[1:])))

    @cached_property
    def stranger(self) -> Floats:
        """(rows,): the chance that the sample is unlike the calibration's."""
        fit = chdtrc(max(len(self.masked.passed) - 1, 1), self.chi_square[:, :LIKE_KINDS].min(1))
        return np.where(fit < UNEXPLAINED_BELOW, 1, np.minimum(self.weights[:, LIKE_KINDS:].sum(1), 1))

    def spectrum(self, row: int) -> tuple[Floats, Floats]:
        """Mean and standard deviation, under the likeliest kind."""
        masked, at = self.masked, (row, kind := int(self.weights[row].argmax()))
        cross = np.tensordot(self.scales[at], masked.cross[:, kind], 1)
        gain = cross.T @ self.precision[at]
        left = masked.shapes_hz.T - gain @ masked.response_hz
        variance = self.scales[at] @ masked.variances[:, kind] - np.vecdot(gain, cross.T)
        variance += np.vecdot(left @ self.covariance[at], left)
        mean_hz = self.amounts[at] @ masked.shapes_hz + gain @ self.residuals_hz[at]
        return np.maximum(mean_hz, 0), np.sqrt(np.maximum(variance, 0))


def value_posterior(masked: MaskedKinds, summed: MaskCounts, closed_set: bool) -> ValuePosterior:
    live_s, response_hz, identity = summed.live_s[:, None], masked.response_hz, np.eye(len(summed.passed))
    signal_hz = summed.counts[:, None] / live_s - summed.dark_rate_hz
    light = np.maximum(summed.counts.sum(1) - summed.dark_counts, 0) + 1
    first = (light / (summed.live_s @ response_hz[:, 0] + 1e-30))[:, None] * np.ones(len(KINDS))
    scale, rate_hz = first, (summed.counts[:, None] + 1) / live_s
    drift_hz = masked.model.laser_drift_sd * summed.lateness * signal_hz
    shared = drift_hz[..., None] * drift_hz[..., None, :] + (DARK_RATE_SD * summed.dark_rate_hz) ** 2
    value_sd = np.array([kind.value for kind in KINDS])
    for _ in range(3):  # the noise depends on the brightness
        used, shot = scale, rate_hz / live_s
        scales = np.stack([used, first], axis=-1) ** 2
        noise = np.einsum("rkp,pkmn->rkmn", scales, masked.covariances) + shared + shot[..., None] * identity
        precision = np.linalg.inv(noise)
        weighted = response_hz.T @ precision
        prior = np.stack([1e-6 / used**2, 1 / (used * value_sd) ** 2], axis=-1)
        covariance = np.linalg.inv(weighted @ response_hz + prior[..., None] * np.eye(2))
        estimator = covariance @ weighted
        amounts = (estimator @ signal_hz[..., None])[..., 0]
        residuals_hz = signal_hz - amounts @ response_hz.T
        pull = (precision @ residuals_hz[..., None])[..., 0]
        scale = np.clip(amounts[..., 0], first / 20, first * 5)
        rate_hz = np.maximum(signal_hz + summed.dark_rate_hz - shot * pull, 0.5 / live_s)
    chi_square = np.vecdot(residuals_hz, pull) + np.vecdot(prior, amounts**2)
    # A kind that needs next to no sample, such as fluorescence alone, has not found one.
    chi_square += ((scale - amounts[..., 0]) ** 2 / covariance[..., 0, 0]) + 1e3 * (amounts[..., 0] < first / 20)
    volume = np.linalg.slogdet(covariance)[1] - np.linalg.slogdet(noise)[1] + np.log(prior).sum(-1)
    log_weights = np.log([kind.weight for kind in KINDS]) + (volume - chi_square) / 2
    if closed_set:
        log_weights[:, LIKE_KINDS:] = -np.inf
    amounts[..., 0] = scale
    to_value = (estimator[..., 1, :] - (amounts[..., 1:] / scale[..., None]) * estimator[..., 0, :]) / scale[..., None]
    shot_variance = np.vecdot(to_value**2, shot)
    weights = softmax(log_weights, axis=1)
    return ValuePosterior(
        masked, weights, amounts, covariance, shot_variance, chi_square, scales, precision, residuals_hz
    )
