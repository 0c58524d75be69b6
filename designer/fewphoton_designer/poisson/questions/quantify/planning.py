"""The fixed plan that measures fractions."""

import numpy as np

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.design import search
from fewphoton_designer.poisson.design.combs import combs
from fewphoton_designer.poisson.design.exposure import Reaches, shortest_exposure_s
from fewphoton_designer.poisson.design.least_variance import fractions_problem, least_variance_masks
from fewphoton_designer.poisson.design.plan import merged, with_added
from fewphoton_designer.poisson.design.problem import DesignProblem
from fewphoton_designer.poisson.options import FRACTION_PRECISION

# Set by trial on the sugar mixtures of `tests.benchmarks.trust`.
SPARE_MASKS = 4  # beyond the chemicals and backgrounds
SEARCH_PHOTONS = 1e5  # at which masks are shaped, where the goal gives no exposure
CHECKING_MASKS = 16
CHECKING_SHARE = 0.25  # of the exposure
CHECKING_PHOTONS = 2e4
PRECISION_IN_HAND = 0.8  # for dimmer and less typical mixtures
NEAR_THE_FLOOR = 1.05  # of the precision in ample light


def fraction_masks(problem: DesignProblem) -> tuple[Bools, Floats]:
    """The masks that leave the fractions the least variance, and their shares of the exposure."""
    model, goal, most = problem.model, problem.goal, problem.most_masks
    wanted = most if goal.n_masks else min(most, len(model.chemicals) + len(model.backgrounds_hz) + SPARE_MASKS)
    linear = fractions_problem(model, problem.detector, wanted)
    exposure_s = goal.exposure_s or min(goal.longest_s, SEARCH_PHOTONS / linear.typical_hz.sum())
    found = []
    for attempt in range(search.STARTS):
        start = 0.3 + 0.2 * problem.rng.random((wanted, model.channels))
        progress = problem.stage(attempt / search.STARTS / 2, (attempt + 1) / search.STARTS / 2)
        found.append(least_variance_masks(linear, start, model.usable, exposure_s, progress))
    masks, shares = merged(*min(found, key=lambda plan: linear.variances(plan[0], plan[1] * exposure_s)[0].sum()))
    if problem.wants_checking and (spare := min(CHECKING_MASKS, most - len(masks))) > 0:
        return with_added(masks, shares, combs(model, spare), CHECKING_SHARE)
    return masks, shares


def precise_exposure_s(problem: DesignProblem, masks: Bools, shares: Floats) -> float:
    """The shortest that reaches the precision or, if none does, that does about as well as the longest."""
    model = problem.model
    linear = fractions_problem(model, problem.detector, len(masks))

    def worst_sd(dwell_s: Floats) -> float:
        return float(np.sqrt(linear.variances(masks, dwell_s)[0][: len(model.chemicals)].max()))

    def is_precise(longest_s: Floats) -> Reaches:
        target = max(
            PRECISION_IN_HAND * (problem.goal.precision or FRACTION_PRECISION), NEAR_THE_FLOOR * worst_sd(longest_s)
        )
        return lambda dwell_s: worst_sd(dwell_s) <= target

    checking_s = CHECKING_PHOTONS / np.median(model.spectra_hz.sum(1)) / CHECKING_SHARE
    return shortest_exposure_s(problem, shares, is_precise, checking_s if problem.wants_checking else 0)
