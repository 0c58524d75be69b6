"""How much of the other library chemicals the counts leave room for.

It rests on the profile likelihood, over every way to share the impurity among them. The prior has no part in it, as
that would call most samples pure before any light had been counted.
"""

from math import ceil, copysign

import numpy as np
from scipy.optimize import nnls
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.inference.blends.subsets import LESSER_PRECISION
from fewphoton_designer.poisson.inference.blends.weighing import Blends
from fewphoton_designer.poisson.inference.whitening import LowRankWhitening

LIMIT_STEPS = 1000  # from 0 to 1; the limit is rounded up to the next
FIRST_GUESS = 0.1


class Impurity:
    """Of one chemical, in one row of counts."""

    def __init__(self, blends: Blends, chemical: int) -> None:
        self._blends, self._chemical = blends, chemical
        self._others = np.arange(len(blends.fractions)) != chemical
        self._own, self._rest = blends.linear.columns[:, chemical], blends.linear.columns[:, self._others]
        fits = map(_nonnegative, blends.linear.columns, blends.linear.target)
        self._best = [(amounts @ self._others / (amounts.sum() + 1e-300), least) for amounts, least in fits]
        self._log_weights, self._known = np.log(blends.kind_weights + 1e-300), dict[float, float]()

    def _fit_at(self, kind: int, share: float) -> tuple[Floats, float]:
        """The other chemicals' amounts when they make up this share, and the chi-square."""
        columns = share * self._rest[kind] + (1 - share) * self._own[kind]
        amounts, chi_square = _nonnegative(columns, self._blends.linear.target[kind])
        return share * amounts, chi_square

    def _sigmas(self, share: float) -> float:
        """How far this share lies above the best fit's, over both kinds. It is nearly straight, unlike the chance."""
        if share not in self._known:
            sigmas = []
            for kind, (best_share, least) in enumerate(self._best):
                sigmas.append(copysign(max(self._fit_at(kind, share)[1] - least, 0) ** 0.5, best_share - share))
            log_beyond = np.logaddexp.reduce(self._log_weights + log_ndtr(sigmas))
            self._known[share] = -float(ndtri_exp(min(log_beyond, -1e-12)))  # rounding can lift a certainty above 1
        return self._known[share]

    def chance_within(self, share: float) -> float:
        """The confidence with which the impurity is at most this share."""
        return float(ndtr(self._sigmas(share)))

    def limit(self, confidence: float) -> float:
        """The least share that is ruled out, in whole steps. Secants start from the shares that were tried before."""
        goal, low, high = ndtri(confidence), 0, LIMIT_STEPS
        while high - low > 1:
            nearest = sorted((abs(sigmas - goal), share, sigmas) for share, sigmas in self._known.items())
            step = ceil(LIMIT_STEPS * _secant(goal, *((share, sigmas) for _, share, sigmas in nearest[:2])))
            step = min(max(step, low + 1), high - 1) if low <= step <= high else (low + high) // 2
            low, high = (low, step) if self._sigmas(step / LIMIT_STEPS) >= goal else (step, high)
        return high / LIMIT_STEPS

    def hardest(self, share: float) -> Floats:
        """(chemicals,): the fractions with this share of impurity that are the least ruled out."""
        amounts = self._fit_at(int(self._blends.kind_weights.argmax()), share)[0]
        return np.insert(share * amounts / (amounts.sum() + 1e-300), self._chemical, 1 - share)


def _secant(goal: float, nearest: tuple[float, float] | None = None, other: tuple[float, float] = (0, 0)) -> float:
    """The share at which a line through two (share, sigmas) meets the goal. Negative if it does not rise."""
    if nearest is None:
        return FIRST_GUESS
    (share, sigmas), run, rise = nearest, nearest[0] - other[0], nearest[1] - other[1]
    return min(share + (goal - sigmas) * run / rise, 1) if run * rise > 1e-12 else -1


def _nonnegative(columns: Floats, target: Floats) -> tuple[Floats, float]:
    amounts, distance = nnls(columns.T, target, maxiter=100 * len(columns))
    return amounts, float(distance) ** 2


def resolutions(blends: Blends, known: Bools) -> Floats:
    """(chemicals,): the standard deviation with which each fraction is measured, beside those that are known."""
    columns = blends.linear.columns
    rest = LowRankWhitening(np.zeros_like(columns[:, 0]), columns[:, known])(columns)
    return np.where(known, 0, np.sqrt(blends.kind_weights @ (1 / (np.vecdot(rest, rest) + LESSER_PRECISION))))
