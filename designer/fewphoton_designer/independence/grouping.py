"""Three ways to sort components into groups of given sizes. A grouping holds each component's group number."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.optimize import linear_sum_assignment

from fewphoton_designer.arrays import Floats, Ints

Cost = Callable[[Ints], float]


def in_order(sizes: Sequence[int]) -> Ints:
    return np.repeat(np.arange(len(sizes)), sizes)


def greedy_swaps(cost: Cost, start: Ints, most_sweeps: int = 8) -> Ints:
    """Swap two components of different groups whenever that lowers the cost, until no swap does."""
    best, lowest = start, cost(start)
    for _ in range(most_sweeps):
        before = lowest
        for first, second in combinations(range(len(start)), 2):
            if best[first] != best[second]:
                trial = best.copy()
                trial[[first, second]] = best[[second, first]]
                if (value := cost(trial)) < lowest:
                    best, lowest = trial, value
        if lowest == before:
            break
    return best


def cross_entropy_search(cost: Cost, start: Ints, rng: np.random.Generator, most_rounds: int = 40) -> Ints:
    """Draw groupings from a table of preferences, and move the table towards the cheapest twentieth of them."""
    slots, count = np.sort(start), len(start)
    groups = np.eye(slots[-1] + 1)
    preferences = np.full((count, len(groups)), 1 / len(groups))
    best, lowest, stale = start, cost(start), 0
    for _ in range(most_rounds):
        scores = np.log(preferences) + rng.gumbel(size=(40 * count, *preferences.shape))
        drawn = np.array([_fill(score, slots) for score in scores])
        costs = np.array([cost(grouping) for grouping in drawn])
        elite = drawn[np.argsort(costs)[: 2 * count]]
        stale += 1
        if costs.min() < lowest:
            best, lowest, stale = elite[0], costs.min(), 0
        if stale == 5:
            break
        # Groups of one size can trade numbers. Left so, equivalent groupings would average to no preference.
        preferences = 0.4 * preferences + 0.6 * np.mean([groups[_renumbered(each, best)] for each in elite], axis=0)
    return best


def normalised_cut(dependence: Floats, sizes: Sequence[int], rng: np.random.Generator, starts: int = 20) -> Ints:
    """Cut the graph of pairwise dependence: cluster its spectral embedding at the given sizes, then mend by swaps."""
    scale = 1 / np.sqrt(dependence.sum(axis=1) + 1e-300)
    embedding = np.linalg.eigh(dependence * np.outer(scale, scale))[1][:, -len(sizes) :]
    embedding /= np.linalg.norm(embedding, axis=1, keepdims=True) + 1e-300
    slots, found = in_order(sizes), []
    for _ in range(starts):
        centres = rng.choice(embedding, len(sizes), replace=False)
        for _ in range(5):
            grouping = _fill(embedding @ centres.T, slots)
            centres = np.array([embedding[grouping == group].mean(axis=0) for group in range(len(sizes))])
        found.append(_mended(dependence, grouping))
    # With unequal sizes those starts can all put a cluster in the wrong slot. So also match clusters to slots by size.
    for method in ("single", "average"):
        tree = linkage(dependence.max() - dependence[np.triu_indices(len(slots), 1)], method)
        clusters = np.eye(len(sizes))[cut_tree(tree, len(sizes))[:, 0]]
        matched = clusters[:, np.argsort(clusters.sum(axis=0))[np.argsort(np.argsort(sizes))]]
        found.append(_mended(dependence, _fill(matched, slots)))
    return min(found, key=lambda grouping: dependence[grouping[:, None] != grouping].sum())


def _fill(scores: Floats, slots: Ints) -> Ints:
    """The grouping with the largest total score (components, groups) that fills every slot."""
    return np.asarray(slots[linear_sum_assignment(scores[:, slots], maximize=True)[1]])


def _renumbered(grouping: Ints, like: Ints) -> Ints:
    sizes = np.bincount(like)
    overlap = np.zeros((len(sizes), len(sizes)))
    np.add.at(overlap, (grouping, like), 1)
    overlap[sizes[:, None] != sizes] = -np.inf
    return np.asarray(linear_sum_assignment(overlap, maximize=True)[1][grouping])


def _mended(dependence: Floats, grouping: Ints) -> Ints:
    """Make the swap that lowers the cut most, until none does."""
    while True:
        ties = dependence @ (grouping[:, None] == grouping)  # of each component to each component's group
        moves = ties - np.diag(ties)[:, None]
        gains = moves + moves.T - 2 * dependence
        first, second = np.unravel_index(gains.argmax(), gains.shape)
        if gains[first, second] <= 1e-12 * dependence.max():
            return grouping
        grouping[[first, second]] = grouping[[second, first]]
