"""The posterior of the amounts in a mixture.

The rates are linear in the amounts, and many amounts are zero, which a Gaussian in their logs describes badly. So
each amount is either absent or exponential, and expectation propagation finds the posterior's mean and covariance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, erfcx, expit, logit, softmax

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.inference.masked import MaskedModel, shared_covariance
from fewphoton_designer.poisson.inference.whitening import inverse_root, log_diagonal
from fewphoton_designer.poisson.model.mixtures import (
    GLOW_SHARES,
    GLOW_WEIGHTS,
    factors_hz,
    mixture_prior,
    prior_moments,
)
from fewphoton_designer.poisson.model.prior import TAIL_SCALES, Model
from fewphoton_designer.poisson.model.strangers import foreign_bands

FOREIGN_PRIOR = 0.1  # a judgement, like the prior of strangers
FOREIGN_SHARE = 0.25  # of the library chemicals' light
# Set by trial so that eight masks cover the errors of fluorescent sugar mixtures, in `tests.benchmarks.trust`.
ERROR_BAR_GLOW_WEIGHTS = np.array([0.2, 0.25, 0.55])
# The same for samples of the wide kind, which are taken to have at least a faint background.
WIDE_GLOW_SHARES = GLOW_SHARES[1:]
WIDE_WEIGHTS = np.array([0.005, 0.005])
ERROR_BAR_WIDE_WEIGHTS = np.array([0.05, 0.05])
# With these the moments and the evidence agree with quadrature in the tests.
SWEEPS = 25
DAMPING = 0.5


@dataclass(frozen=True, eq=False)
class Mixture:
    model: Model
    amounts: Floats  # (rows, factors)
    covariance: Floats  # (rows, factors, factors), allowing for any fluorescence that the counts leave open
    likely_covariance: Floats  # the same, with fluorescence as rare as it usually is
    shot_share: Floats  # (rows, factors): of the noise in each amount, the part that more light would remove
    fit_probability: Floats  # (rows,): of a misfit at least this large
    foreign: Floats  # (rows,): the chance of bands that the library lacks; the amounts suppose that there are none

    def fractions(self, covariance: Floats) -> tuple[Floats, Floats]:
        """(rows, chemicals), and their standard deviations under one of the covariances."""
        count = len(self.model.chemicals)
        total = self.amounts[:, :count].sum(1, keepdims=True)
        fractions = self.amounts[:, :count] / total
        slopes = (np.eye(count) - fractions[..., None]) / total[..., None]
        return fractions, np.sqrt(((slopes @ covariance[:, :count, :count]) * slopes).sum(-1))

    @property
    def only_background(self) -> Bools:
        """The chemicals' light is within its error of none, and the backgrounds' is not."""
        light_hz, count = factors_hz(self.model).sum(1), len(self.model.chemicals)
        own_hz = self.amounts[:, :count] @ light_hz[:count]
        own_sd_hz = np.sqrt(self.likely_covariance[:, :count, :count] @ light_hz[:count] @ light_hz[:count])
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


def _with_prior(mean: Floats, variance: Floats, present: Floats) -> tuple[Floats, Floats, Floats]:
    """Mean, variance and log mass of a Gaussian that is 1 at zero times the prior, whose slab has mean 1."""
    sd = np.sqrt(variance)
    height = (mean - variance) / sd
    # Mills' ratio in logs; erfcx overflows where the amount is surely present.
    near = np.log(np.sqrt(np.pi / 2) * erfcx(-np.minimum(height, 20) / np.sqrt(2)))
    log_mills = np.where(height < 20, near, (height**2 + np.log(2 * np.pi)) / 2)
    hazard = np.exp(-log_mills)
    far = np.minimum(height, -30)  # there the direct forms lose their digits
    slab_mean = sd * np.where(height > -30, height + hazard, -1 / far + 2 / far**3)
    slab_variance = variance * np.where(height > -30, 1 - hazard * (height + hazard), 1 / far**2)
    log_odds = logit(present) + np.log(sd) + log_mills
    chance, log_mass = expit(log_odds), np.log1p(-present) + np.logaddexp(0, log_odds)
    return chance * slab_mean, chance * (slab_variance + (1 - chance) * slab_mean**2), log_mass


def propagate(precision: Floats, pull: Floats, present: Floats) -> tuple[Floats, Floats, Floats]:
    """Posterior mean, covariance and log evidence for rows of the likelihood exp(pull·x − ½ x·precision·x)."""
    mean, variance = prior_moments(present, np.ones_like(present))
    site_precision, site_pull = np.tile(1 / variance, (len(pull), 1)), np.tile(mean / variance, (len(pull), 1))
    for _ in range(SWEEPS):
        covariance = np.asarray(np.linalg.inv(precision + site_precision[..., None] * np.eye(len(present))), float)
        marginal, all_pull = np.diagonal(covariance, axis1=1, axis2=2), pull + site_pull
        centre = (covariance @ all_pull[..., None])[..., 0]
        cavity_precision = np.maximum(1 / marginal - site_precision, 1e-6)
        cavity_pull = centre / marginal - site_pull
        mean, variance, log_mass = _with_prior(cavity_pull / cavity_precision, 1 / cavity_precision, present)
        # A site may not take information away, nor pin an amount down so hard that the matrix turns singular.
        wanted = np.clip(1 / (variance + 1e-300) - cavity_precision, 0.1, 1e4 * cavity_precision + 10 / present)
        site_pull += DAMPING * (mean * (wanted + cavity_precision) - cavity_pull - site_pull)
        site_precision += DAMPING * (wanted - site_precision)
    sites = log_mass - (centre**2 / marginal + np.log(marginal)) / 2
    log_evidence = (sites + centre * all_pull / 2).sum(1) + np.linalg.slogdet(covariance)[1] / 2
    return np.maximum(mean, 1e-12), covariance, log_evidence


def _unmix_given(
    masked: MaskedModel, summed: MaskCounts, glow_share: float, is_wide: bool, foreign_share: float
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Amounts, their covariance, the fit's chi-square, the log evidence, and the amounts' shares of shot noise."""
    model, count = masked.model, len(masked.model.chemicals)
    present, unit = mixture_prior(model, glow_share)
    response_hz = np.vstack([masked.own_hz[:-1], masked.backgrounds_hz])
    signal_hz = summed.counts / summed.live_s - summed.dark_rate_hz
    # The prior is scaled to the light seen: it is about proportions, not about the laser's power.
    typical = (present * unit) @ response_hz @ summed.live_s.T
    brightness = (np.maximum(summed.counts.sum(1) - summed.dark_counts, 0) + 1) / (typical + 1)
    units = brightness[:, None] * unit
    amounts, rate_hz = present * units, (summed.counts + 1) / summed.live_s
    foreign = foreign_bands(model, foreign_share).covariance(summed.passed)
    light_hz = amounts[:, :count] @ model.own_hz[:-1].sum(1)
    for _ in range(2):  # the noise depends on the amounts
        own, backgrounds = np.hsplit(amounts, [count])
        features = TAIL_SCALES[0] * np.tensordot(own, masked.misfit_features[:count], 1)
        noise = shared_covariance(masked, summed, own @ masked.own_hz[:-1], np.zeros_like(rate_hz), backgrounds)
        noise += features @ features.mT + (rate_hz / summed.live_s)[..., None] * np.eye(len(summed.passed))
        if is_wide:
            features = np.tensordot(own, masked.wide_features[:count], 1)
            noise += features @ features.mT
        noise += light_hz[:, None, None] ** 2 * foreign
        whitening = inverse_root(noise)
        design, target = whitening @ (response_hz * units[..., None]).mT, (whitening @ signal_hz[..., None])
        scaled, covariance, log_evidence = propagate(design.mT @ design, (design.mT @ target)[..., 0], present)
        amounts = scaled * units
        rate_hz = np.maximum(amounts @ response_hz + summed.dark_rate_hz, 0.5 / summed.live_s)
    log_evidence += log_diagonal(whitening) - (target**2).sum((1, 2)) / 2
    chi_square = ((target - design @ scaled[..., None]) ** 2).sum((1, 2))
    estimator = covariance @ design.mT
    from_shot = ((estimator @ whitening) ** 2 @ (rate_hz / summed.live_s)[..., None])[..., 0]
    shot_share = from_shot / ((estimator**2).sum(2) + 1e-300)
    return amounts, covariance * units[:, None] * units[..., None], chi_square, log_evidence, shot_share


def unmix(masked: MaskedModel, summed: MaskCounts) -> Mixture:
    """Each level of fluorescence, with and without the wide misfit, weighed by its evidence."""
    cases = [(share, False) for share in GLOW_SHARES]
    if masked.model.wide_directions_hz.size:
        cases += [(share, True) for share in WIDE_GLOW_SHARES]
    log_priors, log_open_priors = (
        np.log(np.concatenate(each)[: len(cases), None])
        for each in [(GLOW_WEIGHTS, WIDE_WEIGHTS), (ERROR_BAR_GLOW_WEIGHTS, ERROR_BAR_WIDE_WEIGHTS)]
    )
    fits = (_unmix_given(masked, summed, *case, 0) for case in cases)
    amounts, covariances, chi_squares, log_evidence, shot_shares = map(np.array, zip(*fits, strict=True))
    # Most samples are clean, which serves the estimate. Its error bars allow for whatever the counts cannot rule out.
    open_minded = softmax(log_evidence + log_open_priors, axis=0)
    log_evidence += log_priors
    weights = softmax(log_evidence, axis=0)
    with_foreign = [_unmix_given(masked, summed, *case, FOREIGN_SHARE)[3] for case in cases]
    foreign_odds = np.logaddexp.reduce(with_foreign + log_priors) - np.logaddexp.reduce(log_evidence)
    mean = (weights[..., None] * amounts).sum(0)
    apart = amounts - mean
    squares = covariances + apart[..., None] * apart[:, :, None]
    covariance, likely = ((each[..., None, None] * squares).sum(0) for each in (open_minded, weights))
    shot_share = (open_minded[..., None] * shot_shares).sum(0)
    # The masks outnumber the true degrees of freedom, which errs towards accepting a real mixture.
    fit_probability = chdtrc(len(summed.passed), chi_squares.min(0))
    return Mixture(
        masked.model, mean, covariance, likely, shot_share, fit_probability, expit(foreign_odds + logit(FOREIGN_PRIOR))
    )
