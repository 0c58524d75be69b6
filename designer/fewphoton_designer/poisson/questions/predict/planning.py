"""The fixed plan that measures a value, and how long it takes to a precision."""

import numpy as np

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.design.exposure import EXPOSURE_WITHIN, least_that_reaches
from fewphoton_designer.poisson.design.plan import Outlook, with_added
from fewphoton_designer.poisson.design.problem import DesignProblem
from fewphoton_designer.poisson.design.trials import drawn_counts
from fewphoton_designer.poisson.design.value_masks import ideal_weights, value_masks, value_problem
from fewphoton_designer.poisson.inference.values import MaskedKinds, value_posterior
from fewphoton_designer.poisson.model.values import calibration_of, draw_samples
from fewphoton_designer.poisson.scans import usable_bands

# Set by trial on the sugar mixtures and the made-up tablets of `tests.benchmarks.values`.
VALUE_MASKS = 8
CHECKING_MASKS = 40
CHECKING_SHARES = (0.3, 0.85)  # of the exposure: the least, and the most where the value itself takes little
CHECKING_PHOTONS = 3e4
USUAL_PRECISION = 0.1  # of the calibration's spread, where the goal gives none
NEAR_THE_BEST = 1.25  # or this many times what the calibration allows, if that is more
PRECISION_IN_HAND = 0.95  # for dimmer and less typical samples
MASKS_LOSE = 3.0  # times the photons of an ideal spectrometer
PHOTONS = (1e2, 1e10)  # between which an exposure is sought
DRAWS = 24
EXPOSURE_SLACK = 1.1  # about the sampling error of so few


def _exposures_s(problem: DesignProblem) -> tuple[float, float]:
    light_hz = float(problem.model.own_hz[0] @ problem.model.usable)
    return PHOTONS[0] / light_hz, PHOTONS[1] / light_hz


def _aim(problem: DesignProblem, best_sd: float) -> float:
    """The goal's precision or, if it has none within reach, one that is worth its light."""
    asked, near_the_best = problem.goal.precision, NEAR_THE_BEST * best_sd
    if asked is None:
        return max(USUAL_PRECISION * calibration_of(problem.model).spread, near_the_best)
    return max(PRECISION_IN_HAND * asked, (asked + best_sd) / 2) if asked > best_sd else near_the_best


def plan_masks(problem: DesignProblem) -> tuple[Bools, Floats, float]:
    """With their shares of the exposure, and the least that checking takes. They are shaped for the goal's light."""
    model, goal, most, known = problem.model, problem.goal, problem.most_masks, calibration_of(problem.model)
    linear, (least_s, most_s) = value_problem(model, problem.detector), _exposures_s(problem)

    def ideal_sd(exposure_s: float) -> float:
        variance = ideal_weights(linear, model.usable, exposure_s / MASKS_LOSE)[1]
        return float(np.hypot(known.spread * np.sqrt(variance), known.unexplained_sd))

    aim = _aim(problem, ideal_sd(most_s))
    likely_s = min(least_that_reaches(lambda each_s: ideal_sd(each_s) <= aim, least_s, most_s, 1.2), goal.longest_s)
    count = most if goal.n_masks else min(most, VALUE_MASKS)
    masks, shares = value_masks(
        linear, model.usable, count, goal.exposure_s or likely_s, problem.rng, problem.stage(0, 0.7)
    )
    if not (spare := problem.wants_checking * min(CHECKING_MASKS, most - len(masks))):
        return masks, shares, 0
    checking_s = CHECKING_PHOTONS / model.own_hz.sum()
    share = CHECKING_SHARES[0] if goal.exposure_s else np.clip(checking_s / (checking_s + likely_s), *CHECKING_SHARES)
    bands = usable_bands(model.usable, spare, "raster")
    return *with_added(masks, shares, bands, share), float(checking_s / share)


class Precisions:
    """The `value_sd` that runs would state through one plan's masks, against the exposure."""

    def __init__(self, problem: DesignProblem, masks: Bools, shares: Floats) -> None:
        self._problem, self._masks, self._shares = problem, masks, shares / shares.sum()
        self._masked = MaskedKinds(problem.model, problem.detector.passed(masks))
        self._spectra_hz = draw_samples(problem.model, DRAWS, np.random.default_rng(0))[1]
        self.best_sd = self._median_sd(_exposures_s(problem)[1])

    def _median_sd(self, exposure_s: float) -> float:
        dwell_s, rng = self._shares * exposure_s, np.random.default_rng(0)
        counts = drawn_counts(self._problem.detector, self._masks, dwell_s, self._spectra_hz, rng)
        return float(np.median(value_posterior(self._masked, counts, self._problem.goal.closed_set).sd))

    def _needed_s(self, sd: float) -> float:
        span_s = _exposures_s(self._problem)
        return least_that_reaches(lambda each_s: self._median_sd(each_s) <= sd, *span_s, EXPOSURE_WITHIN)

    def exposure_s(self, checking_s: float) -> float:
        """The shortest that reaches the goal, or else the longest that is allowed."""
        problem = self._problem
        wanted_s = min(max(self._needed_s(_aim(problem, self.best_sd)), checking_s), problem.goal.longest_s)
        return float(max(wanted_s, problem.timing.min_dwell_s * len(self._masks)))

    def outlook(self) -> Outlook:
        asked = self._problem.goal.precision
        return Outlook(self.best_sd, self._needed_s(asked) if asked and asked > self.best_sd else None)
