"""The search for masks and dwell times that maximise the metric."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.ascent import Adam
from fewphoton_designer.poisson.design.exposure import AMPLE_PHOTONS
from fewphoton_designer.poisson.design.information import Metric, metric
from fewphoton_designer.poisson.design.neighbours import some_neighbours
from fewphoton_designer.poisson.design.problem import DesignProblem
from fewphoton_designer.poisson.design.trials import closed_form_trials
from fewphoton_designer.poisson.inference.closed_form import Projection
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.scans import usable_bands
from fewphoton_designer.poisson.timing import Timing

# Set by trial for the fewest photons in `tests.benchmarks.photons`, within a few seconds of design.
DRAWS = 192
MASK_RATE = 0.08
DWELL_RATE = 0.02
STARTS = 4
HEAT_STEPS = 120
FINAL_STEPS = 450
FIRST_PHOTONS = 3000  # where the exposure starts
EXPOSURE_RATE = 0.04  # the most that its logarithm moves in a step
SMOOTHING = 0.05  # of the running means by which starts are compared
NATS_A_MASK = 1e-3  # what one more mask must add, or
MASKS_POWER = 0.05  # how their number weighs against time on the clock
LASTING_ERROR_BANDS = 48  # twice the most sorting masks
# With fewer errors than this, a batch of draws holds too few close calls to steer by.
LEAST_ERROR_RATE = 0.015
# The paper's recipe.
PAPER_STEPS = 1000
PAPER_DRAWS = 100


@dataclass(frozen=True, eq=False)
class SearchAim:
    """What a search works to."""

    model: Model
    detector: Detector
    timing: Timing
    beta: float
    exposure_s: float  # at most
    error_rate: float | None  # the search shortens the exposure to hold this; None keeps it
    rng: np.random.Generator
    on_step: Callable[[], None]

    def evaluate(self, model: Model, masks: Floats, dwell_s: Floats, draws: int) -> Metric:
        plan = Projection(model, self.detector, masks, dwell_s, searching=True)
        rates_hz = plan.draw_rates_hz(model.draw_chemicals(draws, self.rng), self.rng)
        return metric(plan, self.rng.poisson(rates_hz * dwell_s).astype(float), self.beta)


def _lasting_error_rate(model: Model, detector: Detector) -> float:
    """That of a scan in ample light. A search that tried to get under it would run to where it cannot steer."""
    bands = usable_bands(model.usable, LASTING_ERROR_BANDS, "raster")
    dwell_s = np.full(len(bands), AMPLE_PHOTONS / np.median(model.mean_hz.sum(1)) / len(bands))
    return float(1 - closed_form_trials(model, detector, bands, dwell_s, 1000, 0)[1].max(1).mean())


def aim_for(problem: DesignProblem, steps: int) -> SearchAim:
    """For searches of this many steps in all, which are the first half of a design's progress."""
    model, detector, goal = problem.model, problem.detector, problem.goal
    done, progress, error_rate = itertools.count(1), problem.stage(0, 0.5), None
    if goal.exposure_s is None or not goal.beta:
        wanted = 0 if goal.exposure_s else 1 - goal.target_accuracy
        error_rate = max(wanted, LEAST_ERROR_RATE) + _lasting_error_rate(model, detector)

    def on_step() -> None:
        progress(next(done) / steps)

    return SearchAim(model, detector, problem.timing, goal.beta, goal.longest_s, error_rate, problem.rng, on_step)


class Climb:
    """Projected Adam steps on grey masks and on the logits of their shares of the exposure."""

    def __init__(self, aim: SearchAim, masks: Floats) -> None:
        self.aim, self.masks = aim, masks * aim.model.usable
        self.logits = np.zeros(len(masks))
        self.exposure_s = aim.exposure_s
        if aim.error_rate is not None:
            self.exposure_s = min(self.exposure_s, FIRST_PHOTONS / np.median(aim.model.mean_hz.sum(1)))
        self._mask_steps, self._dwell_steps = Adam(MASK_RATE), Adam(DWELL_RATE)
        self.nats = self.error_rate = 0.0

    @property
    def dwell_s(self) -> Floats:
        # An exposure shorter than the device can play still shows which masks are best.
        least_s = min(self.aim.timing.min_dwell_s, 0.7 * self.exposure_s / len(self.masks))
        dwell_s: Floats = least_s + softmax(self.logits) * (self.exposure_s - least_s * len(self.masks))
        return dwell_s

    def step(self, pace: float = 1.0, to_corners: float = 0.0) -> None:
        aim, dwell_s = self.aim, self.dwell_s
        model = some_neighbours(aim.model, aim.detector.passed(self.masks) * dwell_s[:, None], aim.rng)
        found = aim.evaluate(model, self.masks, dwell_s, DRAWS)
        self.masks += pace * self._mask_steps.step(found.by_masks) + to_corners * np.sign(self.masks - 0.5)
        self.masks = np.clip(self.masks, 0, aim.model.usable)
        shares, by_dwell = softmax(self.logits), found.by_log_dwell / dwell_s
        self.logits += pace * self._dwell_steps.step(shares * (by_dwell - shares @ by_dwell))
        if aim.error_rate is not None:
            change = np.clip(found.error_rate / aim.error_rate - 1, -1, 1)
            self.exposure_s = min(self.exposure_s * np.exp(EXPOSURE_RATE * change), aim.exposure_s)
        self.nats += SMOOTHING * (found.nats - self.nats)
        self.error_rate += SMOOTHING * (found.error_rate - self.error_rate)
        aim.on_step()

    def heat(self) -> "Climb":
        for _ in range(HEAT_STEPS):
            self.step()
        return self

    def finish(self, steps: int) -> tuple[Bools, Floats]:
        """Slow down, push the masks to black and white, and settle the dwell times on those."""
        for done in np.linspace(0, 1, steps):
            self.step(pace=1 - 0.8 * done, to_corners=0.5 if done > 0.9 else 0.02 * max(done - 0.5, 0))
        return self.masks > 0.5, self.dwell_s

    def clock_s(self) -> float:
        """Time to the error rate aimed at, supposing that it falls as the square of the exposure from here."""
        aim = self.aim
        behind = 1.0 if aim.error_rate is None else np.sqrt(max(self.error_rate, 1e-9) / aim.error_rate)
        return aim.timing.clock_s(np.maximum(self.dwell_s * behind, aim.timing.min_dwell_s))


def _start(aim: SearchAim, count: int) -> Climb:
    return Climb(aim, 0.3 + 0.2 * aim.rng.random((count, aim.model.channels))).heat()


def search(aim: SearchAim, counts: list[int], final_steps: int) -> tuple[Bools, Floats]:
    """The best of several starts, with each of these numbers of masks."""
    climbs = [_start(aim, count) for count in counts]
    if aim.error_rate is None or all(climb.exposure_s > 0.95 * aim.exposure_s for climb in climbs):
        return max(climbs, key=lambda climb: climb.nats - NATS_A_MASK * len(climb.masks)).finish(final_steps)
    # Of two plans that are about as quick, the one with fewer masks is the easier to use.
    return min(climbs, key=lambda climb: climb.clock_s() * len(climb.masks) ** MASKS_POWER).finish(final_steps)


def paper_recipe(aim: SearchAim, count: int, step_size: float) -> Bools:
    """Section 5.4 of Wang et al.: a logistic link, plain gradient steps, equal dwell times and a threshold at 0.5."""
    links = aim.rng.standard_normal((count, aim.model.channels))
    dwell_s = np.full(count, aim.exposure_s / count)
    for _ in range(PAPER_STEPS):
        masks = expit(links) * aim.model.usable
        gradient = aim.evaluate(aim.model, masks, dwell_s, PAPER_DRAWS).by_masks / max(1, abs(aim.beta))
        links += step_size * gradient * masks * (1 - masks)
        aim.on_step()
    return (links > 0) & aim.model.usable
