"""How much of the other library chemicals the counts leave room for.

It rests on the profile likelihood, over every way to share the impurity among them. The prior has no part in it, as
that would call most samples pure before any light had been counted.
"""

import numpy as np
from scipy.optimize import brentq, nnls
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.inference.blends.linear import Linear
from fewphoton_designer.poisson.inference.blends.subsets import LESSER_PRECISION
from fewphoton_designer.poisson.inference.blends.weighing import Blends
from fewphoton_designer.poisson.inference.whitening import LowRankWhitening

LIMIT_STEP = 1e-3  # the limit is rounded up to this


class Impurity:
    """Of one chemical, in one row of counts."""

    def __init__(self, blends: Blends, chemical: int) -> None:
        self._blends, self._chemical = blends, chemical
        self._others = np.arange(len(blends.fractions)) != chemical
        self._kinds = [blends.linear(kind) for kind in range(len(blends.kind_weights))]
        self._best = [_nonnegative(kind.columns, kind.target) for kind in self._kinds]
        self._log_weights, self._known = np.log(blends.kind_weights + 1e-300), dict[float, Floats]()

    def _fit_at(self, kind: Linear, share: float) -> tuple[Floats, float]:
        """The other chemicals' amounts when they make up this share, and the chi-square."""
        columns = share * kind.columns[self._others] + (1 - share) * kind.columns[self._chemical]
        amounts, chi_square = _nonnegative(columns, kind.target)
        return share * amounts, chi_square

    def _sigmas(self, share: float) -> Floats:
        """(kinds,): how far this share lies above the best fit's."""
        if share not in self._known:
            sigmas = []
            for kind, (amounts, least) in zip(self._kinds, self._best, strict=True):
                above = share * amounts.sum() >= amounts[self._others].sum()
                sigmas.append(max(self._fit_at(kind, share)[1] - least, 0) ** 0.5 * (1 if above else -1))
            self._known[share] = np.array(sigmas)
        return self._known[share]

    def chance_within(self, share: float) -> float:
        """The confidence with which the impurity is at most this share."""
        return float(self._blends.kind_weights @ ndtr(self._sigmas(share)))

    def limit(self, confidence: float) -> float:
        """The least share that is ruled out."""
        goal = ndtri(confidence)
        if self.chance_within(1) <= confidence:
            return 1.0
        if self.chance_within(LIMIT_STEP) >= confidence:
            return LIMIT_STEP

        def sigmas_over(share: float) -> float:
            """Nearly straight, unlike the chance, so its root takes few steps."""
            log_beyond = np.logaddexp.reduce(self._log_weights + log_ndtr(-self._sigmas(share)))
            return float(-ndtri_exp(min(log_beyond, -1e-12)) - goal)  # rounding can lift a certainty above 1

        share = brentq(sigmas_over, LIMIT_STEP, 1, xtol=LIMIT_STEP / 10)
        return round(float(np.ceil(share / LIMIT_STEP)) * LIMIT_STEP, 6)

    def hardest(self, share: float) -> Floats:
        """(chemicals,): the fractions with this share of impurity that are the least ruled out."""
        amounts = self._fit_at(self._kinds[self._blends.kind_weights.argmax()], share)[0]
        return np.insert(share * amounts / (amounts.sum() + 1e-300), self._chemical, 1 - share)


def _nonnegative(columns: Floats, target: Floats) -> tuple[Floats, float]:
    amounts, distance = nnls(columns.T, target, maxiter=100 * len(columns))
    return amounts, float(distance) ** 2


def resolutions(blends: Blends, known: Bools) -> Floats:
    """(chemicals,): the standard deviation with which each fraction is measured, beside those that are known."""
    variances = np.zeros(len(known))
    for kind, weight in enumerate(blends.kind_weights):
        columns = blends.linear.columns[kind]
        rest = LowRankWhitening(np.zeros((1, columns.shape[1])), columns[None, known])(columns[None])[0]
        variances += weight / (np.vecdot(rest, rest) + LESSER_PRECISION)
    return np.where(known, 0, np.sqrt(variances))
