"""Does a model still describe the instrument? Compares real counts with the model's own, by nearest neighbours."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.errors import InputError
from fewphoton_designer.independence.estimators import label_information
from fewphoton_designer.tables import as_table

FEWEST_RUNS = 5  # of each chemical
MOST_RUNS = 2000
NEIGHBOURS = 3
POOL_PER_TWIN = 10


@dataclass(frozen=True)
class Audit:
    measured_bits: float  # what the real counts tell about the chemical
    predicted_bits: float  # the same estimate on simulated runs of the same chemicals and totals
    predicted_spread_bits: float  # its standard deviation from one simulated audit to the next
    ceiling_bits: float  # the entropy of the labels
    divergence_bits: float  # how much more a real run surprises the model than a simulated one does
    divergence_by_chemical_bits: dict[str, float]
    brightness_ratio: float  # real over simulated total counts, as a median over the runs
    p_values: dict[str, float]  # of the tests "information", "divergence" and "brightness"
    failed: tuple[str, ...]  # the tests whose p is at most a third of the false-alarm rate

    @property
    def stale(self) -> bool:
        return bool(self.failed)


def audit_counts(
    labels: Sequence[str],
    counts: ArrayLike,
    simulate: Callable[[str, int], ArrayLike],
    *,
    false_alarm: float = 0.01,
    seed: int = 0,
) -> Audit:
    """Audit runs (rows of `counts`) that all used the same masks and dwells, on samples of known identity.

    `simulate(label, n)` gives n such runs of that chemical from the model, each with a fresh draw from its prior.
    Runs that the model describes are called stale with a probability of at most `false_alarm`.

    A model allows for more variety than a few real samples show, so only departures to the bad side count: less
    information, counts where the model expects none, and totals outside its range.
    """
    real = _as_counts(counts, "counts")
    names, indices, sizes = np.unique(np.asarray(labels, dtype=str), return_inverse=True, return_counts=True)
    if indices.shape != (len(real),) or len(real) > MOST_RUNS:
        raise InputError(f"Give one label for each run, and at most {MOST_RUNS} runs.")
    if sizes.min() < FEWEST_RUNS:
        raise InputError(f"{names[sizes.argmin()]} has {sizes.min()} runs. Each chemical needs at least {FEWEST_RUNS}.")
    if not 0.002 <= false_alarm <= 0.2:
        raise InputError("The false-alarm rate must be from 0.002 to 0.2.")
    rng = np.random.default_rng(seed)
    twins = max(399, math.ceil(4 / false_alarm) - 1)
    families = np.empty((len(real), 1 + twins, real.shape[1]))  # each real run, then its twins
    brightness = np.empty((3, len(real)))
    for index, name in enumerate(names):
        pool = _as_counts(simulate(str(name), POOL_PER_TWIN * twins), "simulated counts")
        if pool.shape != (wanted := (POOL_PER_TWIN * twins, real.shape[1])):
            raise InputError(f"The simulation of {name} must give counts of shape {wanted}, not {pool.shape}.")
        pool = pool[np.argsort(pool.sum(axis=1), kind="stable")]
        chosen = indices == index
        families[chosen] = [_family(run, pool, twins, rng) for run in real[chosen]]
        brightness[:, chosen] = _brightness(real[chosen].sum(axis=1), pool.sum(axis=1))
    # Spreading each count over its own unit cell breaks ties and changes neither information nor divergence.
    # The square root then gives Poisson noise the same width at every level.
    points = np.sqrt(families + rng.random(families.shape))
    bits = np.array([label_information(indices, points[:, each], NEIGHBOURS) for each in range(1 + twins)]) / np.log(2)
    surprise = np.array([_surprise_bits(family) for family in points])
    ratios, scores, shared = brightness
    # At worst every run shares one brightness, and only the shot noise averages out.
    brightness_score = scores.mean() / np.sqrt(shared.mean() + (1 - shared.mean()) / len(real))
    p_values = {
        "information": float(np.mean(bits <= bits[0] + 1e-9)),
        "divergence": float(np.mean(surprise.sum(axis=0) >= surprise.sum(axis=0)[0])),
        "brightness": float(2 * ndtr(-abs(brightness_score))),
    }
    ceiling = float(sizes @ np.log2(len(real) / sizes) / len(real))
    bits = bits.clip(0, ceiling)  # With few runs the estimate can overshoot what is possible.
    return Audit(
        measured_bits=float(bits[0]),
        predicted_bits=float(bits[1:].mean()),
        predicted_spread_bits=float(bits[1:].std()),
        ceiling_bits=ceiling,
        divergence_bits=float(surprise[:, 0].mean()),
        divergence_by_chemical_bits={
            str(name): float(surprise[indices == i, 0].mean()) for i, name in enumerate(names)
        },
        brightness_ratio=float(np.median(ratios)),
        p_values=p_values,
        failed=tuple(test for test, p in p_values.items() if p <= false_alarm / 3),
    )


def _as_counts(values: ArrayLike, name: str) -> Ints:
    table = as_table(values, name)
    if table.min() < 0 or (table % 1).any() or table.sum(axis=1).max() >= 1e9:
        raise InputError(f"The {name} must be whole numbers from 0 up, with fewer than 10⁹ in a run.")
    return table.astype(np.int64)


def _family(run: Ints, pool: Ints, twins: int, rng: np.random.Generator) -> Ints:
    """The run, then the simulated runs next above it in total (the pool is sorted), all thinned to one total.

    Given their total, Poisson counts are multinomial, and stay so when photons are dropped at random.
    """
    first = min(int(np.searchsorted(pool.sum(axis=1), run.sum())), len(pool) - twins)
    family = np.vstack([run, rng.permutation(pool[first : first + twins])])
    left = family.sum(axis=1)
    wanted = np.full(len(family), left.min())
    for column in family.T:
        left -= column
        column[:] = rng.hypergeometric(column, left, wanted)
        wanted -= column
    return family


def _brightness(totals: Ints, simulated: Ints) -> Floats:
    """For each total: its ratio to the median, its normal score, and the share of variance that is not shot noise."""
    ranks = (np.searchsorted(simulated, totals, "left") + np.searchsorted(simulated, totals, "right") + 1) / 2
    shared = np.clip(1 - simulated.mean() / max(simulated.var(), 1e-9), 0.02, 1)
    ratios = totals / max(np.median(simulated), 1)
    return np.array([ratios, ndtri(ranks / (len(simulated) + 1)), np.full(len(totals), shared)])


def _surprise_bits(family: Floats) -> Floats:
    """Each member's −log density among the others, less the mean. No member is treated differently."""
    dimension = family.shape[1]
    centred = family - family.mean(axis=0)
    root = np.linalg.cholesky(centred.T @ centred / len(family) + np.eye(dimension) / 4)
    white = centred @ np.linalg.inv(root).T
    log_distances = np.log2(np.partition(cdist(white, white), NEIGHBOURS)[:, NEIGHBOURS])
    return np.asarray(dimension * (log_distances - log_distances.mean()))
