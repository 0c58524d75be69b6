"""Which few amounts are above zero, under the likelihood exp(pull·x − ½ x·gram·x).

A beam search finds the likely subsets. Each is then integrated over its positive amounts by drawing them one after
another from truncated Gaussians (Geweke, Hajivassiliou and Keane's method), with fixed draws.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp

from fewphoton_designer.arrays import Bools, Floats, Ints

# With these the evidence and the moments agree with quadrature in the tests.
SUBSETS = 24
DRAWS = 16
TOTAL_PRECISION = 0.5  # of the half-normal prior on the summed amount, which is about 1
LESSER_PRECISION = 3.0  # keeps the draws of an amount that the counts leave open near to fractions
GIVE_UP_NATS = 2.5  # larger subsets are not tried once a size has fallen this far behind
_HALF_LOG_2PI = np.log(2 * np.pi) / 2


class Subsets(NamedTuple):
    members: Ints  # (problems, subsets, size); beyond a subset's own size they repeat its first, with no amount
    amounts: Floats  # (problems, subsets, draws, size)
    log_weights: Floats  # (problems, subsets, draws), prior included; they sum to the evidence


def log_mass(precision: Floats, pull: Floats) -> Floats:
    """Of exp(pull x − ½ precision x²), over x > 0."""
    height = pull / np.sqrt(precision)
    mass: Floats = height**2 / 2 + log_ndtr(height) - np.log(precision) / 2 + _HALF_LOG_2PI
    return mass


def _ridged(gram: Floats, members: Ints, real: Bools | bool = True) -> Floats:
    """Each subset's own part of the Gram matrix, as the precision of its draws."""
    problem, size = np.arange(len(gram))[:, None, None, None], members.shape[2]
    both = np.broadcast_to(real, members.shape)
    part = gram[problem, members[..., None], members[..., None, :]] * (both[..., None] & both[..., None, :])
    ridged: Floats = part + np.diag([TOTAL_PRECISION, *[LESSER_PRECISION] * (size - 1)])
    return ridged


def _extended(gram: Floats, pull: Floats, members: Ints) -> Floats:
    """(problems, subsets, amounts): roughly the log mass of each subset with one more member."""
    problem = np.arange(len(gram))[:, None, None]
    precision, cross, own_pull = _ridged(gram, members), gram[problem, members], pull[problem, members]
    covariance = np.linalg.inv(precision)
    mean, slide = covariance @ own_pull[..., None], covariance @ cross
    left = np.maximum(np.diagonal(gram, axis1=1, axis2=2)[:, None] - (cross * slide).sum(2), 0) + LESSER_PRECISION
    new_pull = pull[:, None] - (cross * mean).sum(2)
    means = mean - slide * np.maximum(new_pull / left, 0)[:, :, None]
    variances = np.diagonal(covariance, axis1=2, axis2=3)[..., None] + slide**2 / left[:, :, None]
    gaussian = ((mean[..., 0] * own_pull).sum(2) - np.linalg.slogdet(precision)[1]) / 2
    positive = (log_ndtr(means / np.sqrt(variances)) + _HALF_LOG_2PI).sum(2)
    mass: Floats = gaussian[..., None] + positive + log_mass(left, new_pull)
    return mass


def _best(values: Floats) -> tuple[Ints, Ints]:
    """An index to the largest few of each row."""
    return np.arange(len(values))[:, None], np.argsort(-values, axis=1, kind="stable")[:, :SUBSETS]


def _search(gram: Floats, pull: Floats, log_priors: Floats, log_sizes: Floats) -> tuple[Ints, Floats, Floats]:
    """The best subsets of two or more, padded with -1; their rough log masses; and that of all that were tried."""
    problems, count = pull.shape
    members = np.tile(np.arange(count)[:, None], (problems, 1, 1))
    masses = np.zeros((problems, count))
    found, total, going = [], np.full(problems, -np.inf), np.ones(problems, bool)
    while members.shape[2] < min(count, len(log_sizes) - 1) and going.any():
        own_priors = log_priors[np.arange(problems)[:, None, None], members].sum(2, keepdims=True)
        grown = _extended(gram, pull, members) + own_priors + log_priors[:, None] + log_sizes[members.shape[2] + 1]
        bits, new_bits = (1 << members).sum(2, keepdims=True), 1 << np.arange(count)
        possible = ((bits & new_bits) == 0) & np.isfinite(masses)[..., None] & going[:, None, None]
        grown, keys = np.where(possible, grown, -np.inf).reshape(problems, -1), (bits | new_bits).reshape(problems, -1)
        # A subset is reached once from each member. The best way puts its main member first.
        order = np.arange(problems)[:, None], np.lexsort((-grown, keys))
        grown[order] = np.where(np.diff(keys[order], prepend=-1) > 0, grown[order], -np.inf)
        problem, place = _best(grown)
        members = np.concatenate([members[problem, place // count], place[..., None] % count], axis=2)
        masses, level = grown[problem, place], np.logaddexp.reduce(grown, axis=1)
        found.append((members, masses))
        going, total = level > total - GIVE_UP_NATS, np.logaddexp(total, level)
    padded = np.full((problems, len(found), SUBSETS, len(found) + 1), -1)
    all_masses = np.full(padded.shape[:3], -np.inf)
    padded[..., 0] = 0
    for index, (members, masses) in enumerate(found):
        padded[:, index, : members.shape[1], : members.shape[2]], all_masses[:, index, : masses.shape[1]] = (
            members,
            masses,
        )
    best = _best(all_masses := all_masses.reshape(problems, -1))
    members = padded.reshape(problems, -1, len(found) + 1)[best]
    return members[..., : (members >= 0).sum(2).max()], all_masses[best], total


@cache
def _log_quantiles(position: int) -> Floats:
    """Evenly spread, in the order that is least correlated with the earlier positions'."""
    tries = np.random.default_rng(position).permuted(np.tile((np.arange(DRAWS) + 0.5) / DRAWS, (2000, 1)), axis=1)
    earlier = ndtri_exp(np.reshape([_log_quantiles(each) for each in range(position)], (-1, DRAWS)))
    quantiles: Floats = np.log(tries[((ndtri(tries) @ earlier.T) ** 2).sum(1).argmin()])
    return quantiles


def likely_subsets(gram: Floats, pull: Floats, log_priors: Floats, log_sizes: Floats) -> Subsets:
    """For (problems, amounts, amounts) and (problems, amounts), with two to 62 amounts.

    A subset's prior density over fractions is its members' `log_priors` and the entry of `log_sizes` for its size.
    """
    members, rough, rough_total = _search(gram, pull, log_priors, log_sizes)
    real, problem = members >= 0, np.arange(len(gram))[:, None, None]
    members, size = np.where(real, members, members[..., :1]), real.sum(2, keepdims=True)
    precision, own_pull = _ridged(gram, members, real), pull[problem, members] * real
    root, mean = np.linalg.cholesky(precision), np.linalg.solve(precision, own_pull[..., None])[..., 0]
    diagonal = np.diagonal(root, axis1=2, axis2=3)
    each = mean * own_pull / 2 - np.log(diagonal) + _HALF_LOG_2PI + log_priors[problem, members]
    log_weights = ((each * real).sum(2, keepdims=True) + log_sizes[size]).repeat(DRAWS, axis=2)
    steps = np.zeros((*log_weights.shape, members.shape[2]))
    for place in reversed(range(members.shape[2])):
        pushed, there = (steps @ root[..., place, None])[..., 0], real[..., place, None]
        log_positive = log_ndtr((mean * diagonal)[..., place, None] - pushed)
        normal = -ndtri_exp(log_positive + _log_quantiles(place))
        steps[..., place] = there * (normal - pushed) / diagonal[..., place, None]
        log_weights += there * log_positive
    amounts = np.maximum(mean[:, :, None] + steps, 1e-12) * real[:, :, None]
    total = amounts.sum(3)
    ridge = TOTAL_PRECISION * amounts[..., 0] ** 2 + LESSER_PRECISION * (amounts[..., 1:] ** 2).sum(3)
    log_weights += (ridge - TOTAL_PRECISION * total**2) / 2 - (size - 1) * np.log(total)
    # The subsets that were tried and not kept are taken to be like those that were.
    dropped = rough_total - np.logaddexp.reduce(rough, axis=1)
    log_weights += (dropped[:, None] - np.log(DRAWS) + np.where(np.isfinite(rough), 0, -np.inf))[..., None]
    return Subsets(members, amounts, log_weights)
