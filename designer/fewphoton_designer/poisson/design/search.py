"""The search for masks and dwell times that maximise the metric."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.ascent import Adam
from fewphoton_designer.poisson.design.information import Metric, metric
from fewphoton_designer.poisson.inference.closed_form import Projection
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.timing import Timing

DRAWS = 192
MASK_RATE = 0.08
DWELL_RATE = 0.02
STARTS = 4
HEAT_STEPS = 120
FINAL_STEPS = 450
# With fewer errors than this, a batch of draws holds too few close calls to steer by.
LEAST_ERROR_RATE = 0.015
PAPER_STEPS = 1000
PAPER_DRAWS = 100


@dataclass(frozen=True, eq=False)
class SearchProblem:
    """What a search works to."""

    model: Model
    detector: Detector
    timing: Timing
    beta: float
    exposure_s: float  # at most
    error_rate: float | None  # the search shortens the exposure to hold this; None keeps it
    rng: np.random.Generator
    on_step: Callable[[], None]

    def evaluate(self, masks: Floats, dwell_s: Floats, draws: int) -> Metric:
        plan = Projection(self.model, self.detector, masks, dwell_s, searching=True)
        rates_hz = plan.draw_rates_hz(self.model.draw_chemicals(draws, self.rng), self.rng)
        return metric(plan, self.rng.poisson(rates_hz * dwell_s).astype(float), self.beta)


class Climb:
    """Projected Adam steps on grey masks and on the logits of their shares of the exposure."""

    def __init__(self, problem: SearchProblem, masks: Floats) -> None:
        self.problem, self.masks = problem, masks * problem.model.usable
        self.logits = np.zeros(len(masks))
        self.exposure_s = problem.exposure_s
        if problem.error_rate is not None:
            self.exposure_s = min(self.exposure_s, 3000 / np.median(problem.model.mean_hz.sum(1)))
        self._mask_steps, self._dwell_steps = Adam(MASK_RATE), Adam(DWELL_RATE)
        self.nats = self.error_rate = 0.0

    @property
    def dwell_s(self) -> Floats:
        # An exposure shorter than the device can play still shows which masks are best.
        least_s = min(self.problem.timing.min_dwell_s, 0.7 * self.exposure_s / len(self.masks))
        dwell_s: Floats = least_s + softmax(self.logits) * (self.exposure_s - least_s * len(self.masks))
        return dwell_s

    def step(self, pace: float = 1.0, to_corners: float = 0.0) -> None:
        problem, dwell_s = self.problem, self.dwell_s
        found = problem.evaluate(self.masks, dwell_s, DRAWS)
        self.masks += pace * self._mask_steps.step(found.by_masks) + to_corners * np.sign(self.masks - 0.5)
        self.masks = np.clip(self.masks, 0, problem.model.usable)
        shares, by_dwell = softmax(self.logits), found.by_log_dwell / dwell_s
        self.logits += pace * self._dwell_steps.step(shares * (by_dwell - shares @ by_dwell))
        if problem.error_rate is not None:
            change = np.clip(found.error_rate / problem.error_rate - 1, -1, 1)
            self.exposure_s = min(self.exposure_s * np.exp(0.04 * change), problem.exposure_s)
        self.nats += 0.05 * (found.nats - self.nats)
        self.error_rate += 0.05 * (found.error_rate - self.error_rate)
        problem.on_step()

    def heat(self) -> "Climb":
        for _ in range(HEAT_STEPS):
            self.step()
        return self

    def finish(self) -> tuple[Bools, Floats]:
        """Slow down, push the masks to black and white, and settle the dwell times on those."""
        for done in np.linspace(0, 1, FINAL_STEPS):
            self.step(pace=1 - 0.8 * done, to_corners=0.5 if done > 0.9 else 0.02 * max(done - 0.5, 0))
        return self.masks > 0.5, self.dwell_s

    def clock_s(self) -> float:
        """Time to the error rate aimed at, supposing that it falls as the square of the exposure from here."""
        problem = self.problem
        behind = 1.0 if problem.error_rate is None else np.sqrt(max(self.error_rate, 1e-9) / problem.error_rate)
        return problem.timing.clock_s(np.maximum(self.dwell_s * behind, problem.timing.min_dwell_s))


def start(problem: SearchProblem, count: int) -> Climb:
    return Climb(problem, 0.3 + 0.2 * problem.rng.random((count, problem.model.channels))).heat()


def search(problem: SearchProblem, counts: list[int]) -> tuple[Bools, Floats]:
    """The best of several starts, with each of these numbers of masks."""
    climbs = [start(problem, count) for count in counts]
    if problem.error_rate is None or all(climb.exposure_s > 0.95 * problem.exposure_s for climb in climbs):
        return max(climbs, key=lambda climb: climb.nats - 1e-3 * len(climb.masks)).finish()
    # Of two plans that are about as quick, the one with fewer masks is the easier to use.
    return min(climbs, key=lambda climb: climb.clock_s() * len(climb.masks) ** 0.05).finish()


def paper_recipe(problem: SearchProblem, count: int, step_size: float) -> Bools:
    """Section 5.4 of Wang et al.: a logistic link, plain gradient steps, equal dwell times and a threshold at 0.5."""
    links = problem.rng.standard_normal((count, problem.model.channels))
    dwell_s = np.full(count, problem.exposure_s / count)
    for _ in range(PAPER_STEPS):
        masks = expit(links) * problem.model.usable
        gradient = problem.evaluate(masks, dwell_s, PAPER_DRAWS).by_masks / max(1, abs(problem.beta))
        links += step_size * gradient * masks * (1 - masks)
        problem.on_step()
    return (links > 0) & problem.model.usable
