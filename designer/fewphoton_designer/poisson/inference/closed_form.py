"""A closed-form posterior over the chemicals, for design and for large batches.

It takes each chemical as Gaussian about its mean spectrum, and parts the counts into their total, which tells the
brightness, and their shape. With no spread of shape it is the exact gamma-Poisson posterior.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from fewphoton_designer.arrays import Bools, Floats, Ints, Singles
from fewphoton_designer.poisson.inference.counts import checked_counts
from fewphoton_designer.poisson.model.prior import TAIL_SCALES, TAIL_WEIGHTS, Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.threads import each_of

NEGLIGIBLE_SPREAD = 0.5  # summed variance of shape, in units of the shot noise
CHUNK_VALUES = 60_000  # stays in the processor's cache


@dataclass(frozen=True, eq=False)
class Belief:
    """Samples are on the last axis, where the arithmetic is quickest."""

    probabilities: Singles  # (chemicals, samples)
    brightness: Singles  # (chemicals, samples)
    expected: Singles  # (chemicals, masks, samples): the counts' posterior mean
    shape_pull: Singles | None  # (chemicals, masks, samples): times the shape's covariance, its posterior mean


class Projection:
    """The chemicals through a plan, in counts at unit brightness. The masks may be grey."""

    def __init__(
        self, model: Model, detector: Detector, masks: Bools | Floats, dwell_s: Floats, searching: bool = False
    ) -> None:
        self.model, self.detector, self.dwell_s = model, detector, dwell_s
        self.sensing_s = sensing_s = detector.passed(masks) * dwell_s[:, None]
        self.mean = model.mean_hz[:-1] @ sensing_s.T + 1e-12
        self.total = self.mean.sum(1)
        self.dark = (detector.dark_rate_hz + 1e-9) * dwell_s
        loadings = model.loadings_hz[:-1]
        self.loadings = (
            (loadings.reshape(-1, model.channels) @ sensing_s.T).reshape(*loadings.shape[:2], len(sensing_s)).mT
        )
        self.brightness_variance = np.expm1(model.brightness_log_sd[:-1] ** 2)

        shot = self.mean + self.dark
        white = model.white_variance[:-1]
        spread = (((self.loadings**2).sum(2) + white @ sensing_s.T**2) / shot).sum(1)
        self.has_spread = bool(spread.max() > NEGLIGIBLE_SPREAD * (1 if searching else 0.1))
        if not self.has_spread:
            self.rough = np.zeros((*self.mean.shape, len(sensing_s)))
        elif searching:
            self.rough = (sensing_s * white[:, None]) @ sensing_s.T
        else:
            self.rough = np.array([model.rough(each).covariance(sensing_s) for each in model.mean_roughness_hz[:-1]])
        self.covariance = self.loadings @ self.loadings.mT + self.rough
        if self.has_spread:
            # What changes the total is counted with the brightness.
            self.keep_total = np.eye(len(sensing_s)) - self.mean[..., None] / self.total[:, None, None]
            self.shape_covariance = self.keep_total @ self.covariance @ self.keep_total.mT
            self.values, vectors = np.linalg.eigh(self.shape_covariance / np.sqrt(shot[..., None] * shot[:, None]))
            self.vectors = vectors.astype(np.float32)

    def draw_rates_hz(self, chemicals: Ints, rng: np.random.Generator) -> Floats:
        """(samples, masks), dark rate included."""
        model = self.model
        brightness, backgrounds = model.draw_scores(chemicals, rng)
        signal = self.mean[chemicals] + (backgrounds - model.background_mean[chemicals]) @ (
            model.backgrounds_hz @ self.sensing_s.T
        )
        if self.has_spread:
            directions = self.loadings[..., len(model.backgrounds_hz) :]
            floor = 1e-10 * self.total[:, None, None] ** 2 * np.eye(len(self.dark))
            root = np.linalg.cholesky(directions @ directions.mT + self.rough + floor)
            tails = TAIL_SCALES[(rng.random((len(chemicals), 1)) > TAIL_WEIGHTS[0]).astype(int)]
            signal += tails * (root[chemicals] @ rng.standard_normal((*signal.shape, 1)))[..., 0]
        rates_hz: Floats = (brightness[:, None] * np.maximum(signal, 0) + self.dark) / self.dwell_s
        return rates_hz

    def _brightness(self, seen: Floats) -> tuple[Floats, Floats]:
        """The total's negative binomial log likelihood, and the posterior mean brightness."""
        total, dark = self.total[:, None], self.dark.sum()
        variance = self.brightness_variance[:, None] * total**2 + self.covariance.sum((1, 2))[:, None]
        shape = (total + dark) ** 2 / variance
        rate = shape / (total + dark)
        log_likelihood = gammaln(seen + shape) - gammaln(shape) + shape * np.log(rate) - (seen + shape) * np.log1p(rate)
        light = (seen + shape) / (rate + 1)
        return log_likelihood, np.maximum(light - dark, 0.05 * light * total / (total + dark)) / total

    def _weighed(self, counts: Floats) -> tuple[Singles, Singles, Singles, Singles | None]:
        """The probabilities, the brightness, the counts expected with no change of shape, and the shrunk residuals."""
        seen = counts.sum(1)
        log_weights, fitted = self._brightness(seen)
        brightness, observed = fitted.astype(np.float32), np.ascontiguousarray(counts.T, np.float32)
        expected = self.mean.astype(np.float32)[..., None] * brightness[:, None]
        expected += self.dark.astype(np.float32)[:, None]
        shape = (
            expected * ((seen + 1e-9) / (fitted * self.total[:, None] + self.dark.sum())).astype(np.float32)[:, None]
        )
        log_ratio = np.log((observed + np.float32(1e-9)) / shape)
        log_ratio *= observed
        shrunk = None
        if self.has_spread:
            excess = observed - shape
            residuals = np.copysign(np.sqrt(2 * abs(log_ratio - excess)), excess)
            rotated = self.vectors.mT @ residuals
            widening = 1 + np.maximum(self.values, 0).astype(np.float32)[..., None] * brightness[:, None]
            shrunk = rotated / widening
            log_weights -= (rotated * shrunk + np.log(widening)).sum(1) / 2
        else:
            log_weights -= log_ratio.sum(1)
        log_weights += np.log(self.model.priors)[:, None]
        weights = np.exp(np.maximum(log_weights - log_weights.max(0), -40).astype(np.float32))
        return weights / weights.sum(0), brightness, expected, shrunk

    def belief(self, counts: Floats) -> Belief:
        """For Poisson counts of (samples, masks)."""
        probabilities, brightness, expected, shrunk = self._weighed(counts)
        if shrunk is None:
            return Belief(probabilities, brightness, expected, None)
        scale = ((self.mean + self.dark) ** -0.5).astype(np.float32)[..., None]
        pull = (self.vectors * scale) @ shrunk * np.sqrt(brightness)[:, None]
        change = self.shape_covariance.astype(np.float32) @ pull * brightness[:, None]
        return Belief(probabilities, brightness, np.maximum(expected + change, np.float32(0.1) * expected), pull)

    def probabilities(self, counts: Floats) -> Floats:
        """(samples, chemicals), for raw counts."""
        corrected, live_s = self.detector.corrected(counts, self.dwell_s)
        rates_as_counts = corrected * self.dwell_s / live_s
        size = max(32, CHUNK_VALUES // self.mean.size)
        parts = each_of(lambda start: self._weighed(rates_as_counts[start:][:size])[0], range(0, len(counts), size))
        return np.hstack(parts).T.astype(float)


def classify(model: Model, detector: Detector, masks: Bools, dwell_s: Floats, counts: ArrayLike) -> Floats:
    """Closed-set probabilities, (rows, chemicals), for many rows at once. It gives no verdicts: `infer` does."""
    return Projection(model, detector, masks, dwell_s).probabilities(checked_counts(counts, len(masks)))
