"""The candidates that a rough fit leaves in the running, and those of them that are fitted in full."""

from dataclasses import dataclass

import numpy as np

from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.inference.fitting import rough_fit
from fewphoton_designer.poisson.inference.masked import MaskedModel
from fewphoton_designer.poisson.inference.screening import worth_fitting

SHORTLIST_NATS = 12.0  # behind the best rough fit; wide enough to keep a fouled polymer's own class
MOST_FAR_BEHIND = 6  # candidates in all, where nothing fits well
# In the dark a whole library stays in the running. The best are then fitted in full, and a few stand in for the rest.
MOST_IN_FULL = 24
STAND_INS = 8


@dataclass(frozen=True, eq=False)
class Shortlist:
    """A *pair* is a row of counts with a candidate that is fitted in full."""

    row: Ints  # (pairs,)
    candidate: Ints  # (pairs,)
    scores: Floats  # (pairs, factors), of the rough fit
    pair: Ints  # (rows, candidates): its own, or the one that stands in for it; -1 if it is not in the running
    log_evidence: Floats  # (rows, candidates): that of its rough fit, less its pair's
    brightness: Floats  # (rows, candidates): that of its rough fit, over its pair's

    @property
    def listed(self) -> Bools:
        return self.pair >= 0


def _stand_ins(listed: Bools, order: Ints) -> Ints:
    """(rows, chemicals): each one itself, or one that is a little ahead of it in the order."""
    stride = np.maximum(np.ceil((listed.sum(1, keepdims=True) - MOST_IN_FULL) / STAND_INS).astype(int), 1)
    place = np.argsort(order, axis=1)
    return np.take_along_axis(order, place - np.maximum(place - MOST_IN_FULL, 0) % stride, 1)


def shortlist(masked: MaskedModel, summed: MaskCounts, log_priors: Floats) -> Shortlist:
    """`log_priors` are the chemicals', and then that of no sample unless the set is closed."""
    chemicals = len(masked.model.priors)
    row, candidate = np.nonzero(fitted := worth_fitting(masked, summed, len(log_priors)))
    first, fit = rough_fit(masked, summed, row, masked.pure(candidate)), np.zeros(fitted.shape, int)
    fit[fitted] = np.arange(len(row))
    rank = np.where(fitted, first.log_evidence[fit] + log_priors, -np.inf)
    # Where nothing fits, the first fit ranks poorly, so the shortlist grows.
    margin = SHORTLIST_NATS + np.where(fitted, first.chi_square[fit], np.inf).min(1, keepdims=True) / 2
    behind = rank[:, :chemicals].max(1, keepdims=True) - rank
    among_best = np.argsort(np.argsort(behind, axis=1), axis=1) < MOST_FAR_BEHIND
    among_best[:, chemicals:] = True
    listed = (behind <= SHORTLIST_NATS) | ((behind <= margin) & among_best)

    rows, stand_in = np.arange(len(fit))[:, None], np.tile(np.arange(len(log_priors)), (len(fit), 1))
    stand_in[:, :chemicals] = _stand_ins(listed[:, :chemicals], np.argsort(behind[:, :chemicals], axis=1))
    in_full = listed & (stand_in == np.arange(len(log_priors)))
    pair = np.where(listed, (in_full.cumsum().reshape(fit.shape) - 1)[rows, stand_in], -1)
    theirs = fit[rows, stand_in]
    return Shortlist(
        row=row[fit[in_full]],
        candidate=candidate[fit[in_full]],
        scores=first.scores[fit[in_full]],
        pair=pair,
        log_evidence=first.log_evidence[fit] - first.log_evidence[theirs],
        brightness=np.exp(first.scores[fit, 0] - first.scores[theirs, 0]),
    )
