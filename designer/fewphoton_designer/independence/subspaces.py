"""Independent subspace analysis: FastICA, then the grouping of its components."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.errors import InputError
from fewphoton_designer.gaussian.climb import orthonormal
from fewphoton_designer.independence.ensemble import ProjectionEnsemble
from fewphoton_designer.independence.estimators import kcca_from_features, kernel_features, neighbour_entropy
from fewphoton_designer.independence.grouping import cross_entropy_search, greedy_swaps, normalised_cut
from fewphoton_designer.tables import as_table

Search = Literal["auto", "greedy", "cross_entropy", "ncut"]
Entropy = Literal["ensemble", "neighbours"]
Dependence = Literal["magnitude", "kcca"]

MOST_SIGNALS = 200
MOST_FOR_CROSS_ENTROPY = 12  # signals; "auto" swaps greedily above this
MOST_ATTEMPTS = 4
MOST_ICA_ROUNDS = 100
MOST_SEARCH_SAMPLES = 100_000
MOST_KERNEL_SAMPLES = 20_000
SLACK = 2.0  # The error of unmixing leaves groups a little more dependent than chance alone would.


@dataclass(frozen=True)
class Separation:
    unmixing: Floats  # (D, D), rows in the order of the groups; the sources are (x − mean) @ unmixing.T
    mean: Floats
    dependence: Floats  # (D, D), `magnitude_dependence` of the sources
    between: float  # its mean over pairs from different groups; about 1 by chance
    within: float  # its mean over pairs from one group
    independent: bool  # false when the groups are tied beyond chance: the sizes are wrong, or no such groups exist


def separate(
    observations: ArrayLike,
    sizes: Sequence[int],
    *,
    search: Search = "auto",
    entropy: Entropy = "ensemble",
    dependence: Dependence = "magnitude",
    seed: int = 0,
) -> Separation:
    """Find groups of the given sizes that vary independently, in linear mixtures with one observation a row."""
    table = as_table(observations, "observations")
    if len(sizes) < 2 or not all(isinstance(size, int | np.integer) and size > 0 for size in sizes):
        raise InputError("Give the sizes of at least two groups, as positive whole numbers.")
    if sum(sizes) != table.shape[1]:
        raise InputError(f"The group sizes add up to {sum(sizes)}, but there are {table.shape[1]} signals (columns).")
    for value, kind in ((search, Search), (entropy, Entropy), (dependence, Dependence)):
        if value not in get_args(kind):
            raise InputError(f"{value!r} is not one of {', '.join(get_args(kind))}.")
    mean = table.mean(axis=0)
    found: list[Separation] = []
    # FastICA has false optima, such as one row for each of a simplex's d + 1 corners. They leave the groups tied.
    while len(found) < MOST_ATTEMPTS and not (found and found[-1].independent):
        unmixing = fast_ica(table, seed + len(found))
        components = (table - mean) @ unmixing.T
        groups = group_components(components, sizes, search=search, entropy=entropy, dependence=dependence, seed=seed)
        order = np.argsort(groups, kind="stable")
        found.append(_judged(unmixing[order], mean, magnitude_dependence(components[:, order]), groups[order]))
    return min(found, key=lambda each: (not each.independent, each.between))


def _judged(unmixing: Floats, mean: Floats, evidence: Floats, grouping: Ints) -> Separation:
    apart = grouping[:, None] != grouping
    between, pairs = float(evidence[apart].mean()), apart.sum() // 2
    within = float(evidence[~apart].sum() / max(1, np.sum(~apart) - len(grouping)))
    loose_on_average = between < SLACK * chdtri(pairs, 1e-3) / pairs
    loose_at_worst = evidence[apart].max() < SLACK * chdtri(1, 1e-3 / pairs)
    return Separation(unmixing, mean, evidence, between, within, bool(loose_on_average and loose_at_worst))


def fast_ica(table: Floats, seed: int = 0) -> Floats:
    """The (D, D) matrix that turns centred observations into white components, as independent as can be."""
    count, signals = table.shape
    if signals > MOST_SIGNALS or count < 10 * signals:
        raise InputError(
            f"The table has {count} observations (rows) of {signals} signals (columns). "
            f"It needs at least 10 observations for each signal, and at most {MOST_SIGNALS} signals."
        )
    if not (ranges := np.ptp(table, axis=0)).all():
        raise InputError(f"Signal {ranges.argmin() + 1} never changes. Remove that column.")
    centred = table - table.mean(axis=0)
    variances, axes = np.linalg.eigh((centred / ranges).T @ (centred / ranges) / count)
    if variances[0] < 1e-14 * variances[-1]:
        raise InputError(f"Signal {np.abs(axes[:, 0]).argmax() + 1} is a combination of others. Remove that column.")
    whitener = (axes / np.sqrt(variances)).T / ranges
    white = (whitener @ centred.T).astype(np.float32)  # Single precision halves the time of the long products.
    turn = orthonormal(np.random.default_rng(seed).standard_normal((signals, signals)))
    # Inside a spherical group every rotation is as good, so the rows may go on drifting after the subspaces settle.
    for _ in range(MOST_ICA_ROUNDS):
        bent = turn.astype(np.float32) @ white
        np.tanh(bent, out=bent)
        slopes = 1 - np.vecdot(bent, bent) / count
        previous, turn = turn, orthonormal(bent @ white.T / count - slopes[:, None] * turn)
        if np.abs(np.vecdot(turn, previous)).min() > 1 - 1e-7:
            break
    return np.asarray(turn @ whitener)


def group_components(
    components: Floats,
    sizes: Sequence[int],
    *,
    search: Search = "auto",
    entropy: Entropy = "ensemble",
    dependence: Dependence = "magnitude",
    seed: int = 0,
) -> Ints:
    """Each white component's group: NCut on pairwise dependence, then a search for a lower sum of entropies."""
    rng = np.random.default_rng(seed)
    evidence = magnitude_dependence(components)
    subset = components[rng.permutation(len(components))[:MOST_SEARCH_SAMPLES]]
    graph = evidence if dependence == "magnitude" else _kernel_dependence(subset[:MOST_KERNEL_SAMPLES])
    start = normalised_cut(graph, sizes, rng)
    if search == "ncut" or max(sizes) == 1:
        return start
    entropies = entropy_cost(subset, entropy, seed)
    start_apart = start[:, None] != start

    def cost(grouping: Ints) -> float:
        # Projections also favour groups of like shape, dependent or not. So they may not part a dependent pair.
        change = np.triu((grouping[:, None] != grouping).astype(int) - start_apart)
        if np.sum(change * evidence) > 5 * np.sqrt(2 * np.count_nonzero(change)):
            return np.inf
        return entropies(grouping)

    if search == "cross_entropy" or (search == "auto" and len(start) <= MOST_FOR_CROSS_ENTROPY):
        start = cross_entropy_search(cost, start, rng)
    return greedy_swaps(cost, start)


def entropy_cost(components: Floats, entropy: Entropy = "ensemble", seed: int = 0) -> Callable[[Ints], float]:
    """The poster's J: a grouping's sum of entropies, by a fixed ensemble or by nearest neighbours."""

    def neighbours(columns: Sequence[int]) -> float:
        return neighbour_entropy(components[:, list(columns)])

    of_group = cache(ProjectionEnsemble(components, seed=seed).cost if entropy == "ensemble" else neighbours)
    return lambda grouping: sum(of_group(tuple(np.flatnonzero(grouping == group))) for group in np.unique(grouping))


def magnitude_dependence(components: Floats) -> Floats:
    """T·r² for the correlation r of each pair's magnitudes. For an independent pair it is χ² with mean 1."""
    magnitudes = np.abs(components)
    magnitudes -= magnitudes.mean(axis=0)
    # Without its linear part, a skewed signal's magnitude does not respond to a slight error of unmixing.
    magnitudes -= components * np.mean(components * magnitudes, axis=0)
    # A two-level signal's magnitude is all leakage from the others, which must not be scaled up to look like a tie.
    magnitudes /= magnitudes.std(axis=0).clip(0.1)
    evidence = (magnitudes.T @ magnitudes) ** 2 / len(components)
    np.fill_diagonal(evidence, 0)
    return np.asarray(evidence)


def _kernel_dependence(components: Floats) -> Floats:
    features = [kernel_features(column[:, None]) for column in components.T]
    graph = np.zeros((len(features), len(features)))
    for first, second in combinations(range(len(features)), 2):
        graph[first, second] = kcca_from_features(features[first], features[second])
    return graph + graph.T
