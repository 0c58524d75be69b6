"""A running belief that is cheap enough to steer by. Verdicts come from the full posterior.

Each candidate keeps a Gaussian over its brightness and loadings. An exposure's rate is taken as gamma with that mean
and variance, and the Gaussian is moved to match the gamma's update. For brightness alone this is exact.
"""

from functools import lru_cache

import numpy as np
from scipy.special import gammaln

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.design.evidence_rate import evidence_rate_hz
from fewphoton_designer.poisson.design.plan import Design
from fewphoton_designer.poisson.inference.posterior import NO_SAMPLE_PRIOR
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector

MOST_CONTENDERS = 48
LEAST_CHANCE = 1e-3  # of a contender, relative to the runner-up
LEAST_SIGNAL = 0.05  # of a candidate's mean light


@lru_cache(maxsize=4)
def _through_bank(model: Model, design: Design, detector: Detector) -> tuple[Floats, Floats]:
    """Rates of the mean and loadings (candidates, terms, bank); roughness's relative variance (candidates, bank)."""
    passed = detector.passed(design.bank)
    terms_hz = np.concatenate([model.mean_hz[:, None], model.loadings_hz], axis=1) @ passed.T
    return terms_hz, model.white_variance @ passed.T**2 / (terms_hz[:, 0] + detector.dark_rate_hz + 1e-9) ** 2


class Tracker:
    def __init__(self, model: Model, design: Design, detector: Detector, closed_set: bool) -> None:
        priors = model.priors if closed_set else np.append(model.priors, NO_SAMPLE_PRIOR)
        self._terms_hz, self._roughness = (each[: len(priors)] for each in _through_bank(model, design, detector))
        self._dark_hz = detector.dark_rate_hz + 1e-9
        self.log_weights: Floats = np.log(priors)
        spread = np.expm1(model.brightness_log_sd[: len(priors)] ** 2)
        terms = self._terms_hz.shape[1]
        self._mean = np.tile(np.eye(terms)[0], (len(priors), 1))
        self._covariance = np.eye(terms) * (1 + spread)[:, None, None]
        self._covariance[:, 0, 0] = spread
        self._counts = np.zeros(len(design.bank))

    @property
    def chances(self) -> Floats:
        weights = np.exp(np.maximum(self.log_weights - self.log_weights.max(), -300))
        chances: Floats = weights / weights.sum()
        return chances

    def update(self, mask: int, counts: float, live_s: float) -> None:
        terms_hz = np.ascontiguousarray(self._terms_hz[:, :, mask])
        reach = (self._covariance @ terms_hz[..., None])[..., 0]
        rate_hz = self._floored((self._mean * terms_hz).sum(1), self._mean[:, 0] * terms_hz[:, 0])
        variance = np.maximum((reach * terms_hz).sum(1), 0) + (self._roughness[:, mask] + 1e-9) * rate_hz**2
        shape, expected = rate_hz**2 / variance, rate_hz * live_s
        self.log_weights += gammaln(counts + shape) - gammaln(shape) - counts * np.log1p(shape / expected)
        self.log_weights -= shape * np.log1p(expected / shape)
        shrink = shape / (shape + expected)
        self._mean += reach * ((counts - expected) * shrink / rate_hz)[:, None]
        left = np.minimum(shrink**2 * (1 + counts / shape), 4)
        self._covariance -= np.einsum("ci,cj->cij", reach, reach * ((1 - left) / variance)[:, None])
        self._counts[mask] += counts

    def _floored(self, signal_hz: Floats, plain_hz: Floats) -> Floats:
        """A Gaussian can stray below zero, and light cannot."""
        return np.maximum(signal_hz, LEAST_SIGNAL * abs(plain_hz)) + self._dark_hz

    def contenders(self) -> tuple[Ints, Floats, Floats]:
        """The likeliest candidates in order, their chances, and their predicted rates through the bank."""
        chances = self.chances
        candidates = np.argsort(-chances)[:MOST_CONTENDERS]
        candidates = candidates[chances[candidates] >= LEAST_CHANCE * chances[candidates[1]]]
        terms_hz, mean = self._terms_hz[candidates], self._mean[candidates]
        rates_hz = self._floored((mean[:, None] @ terms_hz)[:, 0], mean[:, :1] * terms_hz[:, 0])
        return candidates, chances[candidates] / chances[candidates].sum(), rates_hz

    def leader(self) -> tuple[int, Floats]:
        """The likeliest candidate, and each mask's shot variance after one second at its unit brightness."""
        candidates, _, rates_hz = self.contenders()
        return int(candidates[0]), rates_hz[0] / max(self._mean[candidates[0], 0], LEAST_SIGNAL) ** 2

    def evidence_rates_hz(self, candidates: Ints, chances: Floats, rates_hz: Floats) -> Floats:
        """A mask whose counts are already as sure as the roughness allows has little more to tell."""
        nats_hz: Floats = evidence_rate_hz(chances, rates_hz) / (1 + self._counts * self._roughness[candidates[0]]) ** 2
        return np.maximum(nats_hz, 1e-12)
