"""The posterior of the amounts in a mixture.

The rates are linear in the amounts, and many amounts are zero, which a Gaussian in their logs describes badly. So
each amount is either absent or exponential, and expectation propagation finds the posterior's mean and covariance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, erfcx, expit, logit

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.model import Model
from fewphoton_designer.poisson.posterior import Sight, shared_covariance
from fewphoton_designer.poisson.tally import Tally

TYPICAL_COMPONENTS = 4
GLOW_PRESENCE = 0.25
GLOW_SHARE = 0.2  # mean of a fluorescence polynomial that is present, relative to all the light
SWEEPS = 25
DAMPING = 0.5


def mixture_prior(model: Model) -> tuple[Floats, Floats]:
    """For the chemicals, then the backgrounds: the chance of being present, and the mean amount if so."""
    count, glows = len(model.chemicals), len(model.backgrounds_hz) - model.blank_count
    present = np.minimum(model.priors * TYPICAL_COMPONENTS, 0.8)
    light_hz = model.priors @ model.own_hz[:-1].sum(1)
    return (
        np.concatenate([present, np.full(glows, GLOW_PRESENCE), np.full(model.blank_count, 0.95)]),
        np.concatenate(
            [np.full(count, 1 / present.sum()), np.full(glows, GLOW_SHARE * light_hz), np.ones(model.blank_count)]
        ),
    )


def prior_moments(present: Floats, mean_if_present: Floats) -> tuple[Floats, Floats]:
    return present * mean_if_present, present * (2 - present) * mean_if_present**2


def factors_hz(model: Model) -> Floats:
    return np.vstack([model.own_hz[:-1], model.backgrounds_hz])


@dataclass(frozen=True, eq=False)
class Mixture:
    model: Model
    amounts: Floats  # (rows, factors)
    covariance: Floats  # (rows, factors, factors)
    fit_probability: Floats  # (rows,): of a misfit at least this large

    def fractions(self) -> tuple[Floats, Floats]:
        count = len(self.model.chemicals)
        total = self.amounts[:, :count].sum(1, keepdims=True)
        fractions = self.amounts[:, :count] / total
        slopes = (np.eye(count) - fractions[..., None]) / total[..., None]
        return fractions, np.sqrt(((slopes @ self.covariance[:, :count, :count]) * slopes).sum(-1))

    @property
    def only_background(self) -> Bools:
        """The chemicals' light is within its error of none, and the backgrounds' is not."""
        light_hz, count = factors_hz(self.model).sum(1), len(self.model.chemicals)
        own_hz = self.amounts[:, :count] @ light_hz[:count]
        own_sd_hz = np.sqrt(self.covariance[:, :count, :count] @ light_hz[:count] @ light_hz[:count])
        only: Bools = (own_hz < 3 * own_sd_hz) & (own_hz + 3 * own_sd_hz < 0.3 * self.amounts @ light_hz)
        return only

    def spectrum(self) -> tuple[Floats, Floats]:
        factors, count = factors_hz(self.model), len(self.model.chemicals)
        misfit = np.sqrt((self.model.directions_hz**2).sum(1) + self.model.roughness_hz**2)[:count]
        variance = ((self.covariance @ factors) * factors).sum(1) + (self.amounts[:, :count] @ misfit) ** 2
        return self.amounts @ factors, np.sqrt(variance)

    def chance_of_largest(self, row: int) -> Floats:
        """That each chemical is the main component."""
        count = len(self.model.chemicals)
        values, vectors = np.linalg.eigh(self.covariance[row, :count, :count])
        normal = np.random.default_rng(0).standard_normal((400, count))
        draws = self.amounts[row, :count] + (normal * np.sqrt(np.maximum(values, 0))) @ vectors.T
        return np.bincount(draws.argmax(1), minlength=count) / len(draws)


def _with_prior(mean: Floats, variance: Floats, present: Floats) -> tuple[Floats, Floats]:
    """Mean and variance of a Gaussian times the prior, in units where a present amount has mean 1."""
    sd = np.sqrt(variance)
    height = (mean - variance) / sd
    # Mills' ratio in logs; erfcx overflows where the amount is surely present.
    log_mills = np.where(height < 20, np.log(np.sqrt(np.pi / 2) * erfcx(-np.minimum(height, 20) / np.sqrt(2))), 200)
    hazard = np.exp(-log_mills)
    far = np.minimum(height, -30)  # there the direct forms lose their digits
    slab_mean = sd * np.where(height > -30, height + hazard, -1 / far + 2 / far**3)
    slab_variance = variance * np.where(height > -30, 1 - hazard * (height + hazard), 1 / far**2)
    chance = expit(logit(present) + np.log(sd) + log_mills)
    return chance * slab_mean, chance * (slab_variance + (1 - chance) * slab_mean**2)


def propagate(precision: Floats, pull: Floats, present: Floats) -> tuple[Floats, Floats]:
    """Posterior mean and covariance for a Gaussian likelihood in its natural form, batched over rows."""
    mean, variance = prior_moments(present, np.ones_like(present))
    site_precision, site_pull = np.tile(1 / variance, (len(pull), 1)), np.tile(mean / variance, (len(pull), 1))
    for _ in range(SWEEPS):
        covariance = np.linalg.inv(precision + site_precision[..., None] * np.eye(len(present)))
        marginal = np.diagonal(covariance, axis1=1, axis2=2)
        mean = (covariance @ (pull + site_pull)[..., None])[..., 0]
        cavity_precision = np.maximum(1 / marginal - site_precision, 1e-6)
        cavity_pull = mean / marginal - site_pull
        mean, variance = _with_prior(cavity_pull / cavity_precision, 1 / cavity_precision, present)
        # A site may not take information away, nor pin an amount down so hard that the matrix turns singular.
        wanted = np.clip(1 / (variance + 1e-300) - cavity_precision, 0.1, 1e4 * cavity_precision + 10 / present)
        site_pull += DAMPING * (mean * (wanted + cavity_precision) - cavity_pull - site_pull)
        site_precision += DAMPING * (wanted - site_precision)
    return np.maximum(mean, 1e-12), covariance


def unmix(sight: Sight, tally: Tally) -> Mixture:
    model, count = sight.model, len(sight.model.chemicals)
    present, unit = mixture_prior(model)
    response_hz = np.vstack([sight.own_hz[:-1], sight.backgrounds_hz])
    signal_hz = tally.counts / tally.live_s - tally.dark_rate_hz
    # The prior is scaled to the light seen: it is about proportions, not about the laser's power.
    typical = (present * unit) @ response_hz @ tally.live_s.T
    brightness = (np.maximum(tally.counts.sum(1) - tally.dark_counts, 0) + 1) / (typical + 1)
    units = brightness[:, None] * unit
    amounts, rate_hz = present * units, (tally.counts + 1) / tally.live_s
    for _ in range(2):  # the noise depends on the amounts
        own, backgrounds = np.hsplit(amounts, [count])
        features = np.tensordot(own, sight.misfit_features[:count], 1)
        noise = shared_covariance(sight, tally, own @ sight.own_hz[:-1], own @ sight.baseline_hz[:-1], backgrounds)
        noise += features @ features.mT + (rate_hz / tally.live_s)[..., None] * np.eye(len(tally.passed))
        whitening = np.linalg.inv(np.linalg.cholesky(noise))
        design, target = whitening @ (response_hz * units[..., None]).mT, (whitening @ signal_hz[..., None])
        scaled, covariance = propagate(design.mT @ design, (design.mT @ target)[..., 0], present)
        amounts = scaled * units
        rate_hz = np.maximum(amounts @ response_hz + tally.dark_rate_hz, 0.5 / tally.live_s)
    chi_square = ((target - design @ scaled[..., None]) ** 2).sum((1, 2))
    # The masks outnumber the true degrees of freedom, which errs towards accepting a real mixture.
    fit_probability = chdtrc(len(tally.passed), chi_square)
    return Mixture(model, amounts, covariance * units[:, None] * units[..., None], fit_probability)
