"""Masks that minimise the variance of estimated amounts: for mixtures, and Wilcox's optimised binary filters."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fewphoton_designer.arrays import Bools, Floats, Progress
from fewphoton_designer.ascent import Adam
from fewphoton_designer.poisson.model.mixtures import factors_hz, mixture_prior, prior_moments
from fewphoton_designer.poisson.model.prior import TAIL_SCALES, Model
from fewphoton_designer.poisson.optics import Detector

# Set by trial on the sugar mixtures of `tests.benchmarks.trust`.
STEPS = 900
MASK_RATE = 0.04
DWELL_RATE = 0.03
# The fluorescence that masks are designed against. Too few masks cannot measure it, and only keep an eye on it.
MEASURED_GLOW_SHARE = 0.1
WATCHED_GLOW_SHARE = 0.003
GLOW_IMPORTANCE = 0.5  # of its share of the light, beside a fraction


@dataclass(frozen=True, eq=False)
class LinearProblem:
    """Amounts of factors, with a Gaussian prior, seen through shot noise at a typical spectrum."""

    factors_hz: Floats  # (factors, channels)
    prior_variance: Floats  # (factors,)
    wanted: Floats  # (quantities, factors): the combinations whose summed variance counts
    typical_hz: Floats  # (channels,)
    white_variance: Floats  # (channels,)
    detector: Detector

    def variances(self, masks: Bools | Floats, dwell_s: Floats) -> tuple[Floats, Floats, Floats]:
        """Of each quantity; then the gradient of their sum in the masks, and in the dwell times."""
        passed = self.detector.passed(masks)
        rate_hz = self.detector.rates_hz(masks, self.typical_hz) + 1e-9
        response, rough = passed @ self.factors_hz.T, passed * self.white_variance
        weighted = np.linalg.solve(np.diag(rate_hz / dwell_s) + rough @ passed.T, response)
        reach = np.linalg.solve(response.T @ weighted + np.diag(1 / self.prior_variance), self.wanted.T)
        estimator = weighted @ reach
        by_noise = estimator @ estimator.T
        by_passed = np.outer(np.diag(by_noise) / dwell_s, self.typical_hz) + 2 * by_noise @ rough
        by_passed -= 2 * estimator @ reach.T @ self.factors_hz
        by_dwell = -np.diag(by_noise) * rate_hz / dwell_s**2
        return (self.wanted * reach.T).sum(1), by_passed * (1 - self.detector.leakage), by_dwell

    def best_shares(self, masks: Bools, exposure_s: float) -> Floats:
        """Of the exposure. Each goes with the root of what its shot noise adds to the variance."""
        shares = np.full(len(masks), 1 / len(masks))
        for _ in range(10):
            shares = shares * np.sqrt(-self.variances(masks, shares * exposure_s)[2]) + 1e-12
            shares = 0.98 * shares / shares.sum() + 0.02 / len(masks)
        return shares


def fractions_problem(model: Model, detector: Detector, masks: int) -> LinearProblem:
    """The fractions of a typical mixture, for a plan of this many masks."""
    count = len(model.chemicals)
    enough = masks >= count + len(model.backgrounds_hz)
    mean, variance = prior_moments(*mixture_prior(model, MEASURED_GLOW_SHARE if enough else WATCHED_GLOW_SHARE))
    directions_hz = TAIL_SCALES[0] * np.tensordot(mean[:count], model.directions_hz[:count], 1)
    factors = np.vstack([factors_hz(model), directions_hz])
    wanted = np.pad(np.eye(count) - mean[:count, None], ((0, 0), (0, len(factors) - count)))
    if enough:
        # Inference weighs a clean sample against a fluorescent one, so the counts must tell which it is.
        glow_share = np.zeros(len(factors))
        glow_share[count : len(mean) - model.blank_count] = GLOW_IMPORTANCE / (mean @ factors_hz(model)).sum()
        wanted = np.vstack([wanted, glow_share])
    white_variance = (TAIL_SCALES[0] * mean[:count] @ np.sqrt(model.white_variance[:count])) ** 2
    prior_variance = np.append(variance, np.ones(len(directions_hz)))
    return LinearProblem(factors, prior_variance, wanted, mean @ factors_hz(model), white_variance, detector)


def filters_problem(model: Model, detector: Detector) -> LinearProblem:
    """The criterion of Wilcox et al. (2012): the unbiased estimate of the pure chemicals' amounts."""
    count, spectra_hz = len(model.chemicals), model.spectra_hz
    return LinearProblem(
        spectra_hz, np.full(count, 1e8), np.eye(count), spectra_hz.mean(0), 0 * spectra_hz[0], detector
    )


def least_variance_masks(
    problem: LinearProblem, masks: Floats, usable: Bools, exposure_s: float, progress: Progress
) -> tuple[Bools, Floats]:
    """Descend from these masks. Returns the binary masks and their shares of the exposure."""
    logits, mask_steps, dwell_steps = np.zeros(len(masks)), Adam(MASK_RATE), Adam(DWELL_RATE)
    for done in np.linspace(0, 1, STEPS):
        shares = 0.995 * softmax(logits) + 0.005 / len(masks)
        variances, by_masks, by_dwell = problem.variances(masks, shares * exposure_s)
        masks = masks + (1 - 0.8 * done) * mask_steps.step(-by_masks / variances.sum())
        masks = np.clip(masks + (0.5 if done > 0.9 else 0.03 * max(done - 0.5, 0)) * np.sign(masks - 0.5), 0, usable)
        logits += dwell_steps.step(-shares * (by_dwell - shares @ by_dwell) / variances.sum())
        progress(done)
    return masks > 0.5, shares
