"""The search for the shortest exposure that reaches a goal."""

from collections.abc import Callable

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.design.problem import DesignProblem

AMPLE_PHOTONS = 1e7  # shot noise has long ceased to matter
EXPOSURE_WITHIN = 1.04  # a factor; the trials that judge an exposure are no finer

Reaches = Callable[[Floats], bool]
"""Whether a plan reaches its goal with these dwell times."""


def least_that_reaches(reaches: Callable[[float], bool], low_s: float, high_s: float, within: float) -> float:
    """The least exposure in the range that reaches a goal, to within a factor; the top if none does."""
    while high_s > low_s * within:
        middle_s = np.sqrt(low_s * high_s)
        low_s, high_s = (low_s, middle_s) if reaches(middle_s) else (middle_s, high_s)
    return high_s


def shortest_exposure_s(
    problem: DesignProblem, shares: Floats, goal_given_longest: Callable[[Floats], Reaches], least_s: float = 0
) -> float:
    """For masks with these shares of it. `goal_given_longest` may ease a goal that even the longest plan misses."""
    timing = problem.timing
    shortest_s = timing.min_dwell_s * len(shares)
    ample_s = AMPLE_PHOTONS / np.median(problem.model.mean_hz.sum(1))
    longest_s = max(shortest_s, min(problem.goal.longest_s, ample_s))
    reaches = goal_given_longest(timing.shared_out(shares, longest_s))
    return least_that_reaches(
        lambda exposure_s: reaches(timing.shared_out(shares, exposure_s)),
        max(shortest_s, min(least_s, longest_s)),
        longest_s,
        EXPOSURE_WITHIN,
    )
