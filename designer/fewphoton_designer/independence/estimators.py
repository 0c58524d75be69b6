"""Entropy, mutual information, divergence and dependence from samples. Samples are rows, and results are in nats."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import digamma, gammaln

from fewphoton_designer.arrays import Floats
from fewphoton_designer.errors import InputError
from fewphoton_designer.tables import as_table

REPEATS = "Some samples repeat, so they have no density. Add uniform noise as wide as their rounding step."


def neighbour_entropy(samples: ArrayLike, k: int = 3) -> float:
    """Kozachenko and Leonenko's estimate, from each sample's distance to its k-th nearest neighbour."""
    table = as_table(samples, "samples")
    count, dimension = table.shape
    log_ball = dimension / 2 * np.log(np.pi) - gammaln(dimension / 2 + 1)
    return float(digamma(count) - digamma(k) + log_ball + dimension * np.log(_distances(table, k)).mean())


def spacing_entropy(values: ArrayLike) -> float:
    """RADICAL's estimate for one variable, from the gaps between sorted values that lie √N places apart."""
    table = as_table(values, "values")
    if table.shape[1] != 1 or len(table) < 4:
        raise InputError("Spacings need at least 4 values of one variable. For several, use neighbour_entropy.")
    if np.unique(table, return_counts=True)[1].max() > round(len(table) ** 0.5):
        raise InputError(REPEATS)
    return float(spacing_entropies(table.T)[0])


def spacing_entropies(rows: NDArray[np.floating]) -> Floats:
    """`spacing_entropy` of each row, unchecked, in the rows' own precision."""
    count = rows.shape[1]
    span = round(count**0.5)
    ordered = np.sort(rows)
    gaps = ordered[:, span:] - ordered[:, :-span]
    gaps += np.finfo(rows.dtype).tiny
    return np.asarray(np.log(gaps, out=gaps).mean(axis=1) + digamma(count + 1) - digamma(span))


def mutual_information(first: ArrayLike, second: ArrayLike, k: int = 3) -> float:
    """Kraskov, Stögbauer and Grassberger's first estimate, on columns scaled to unit variance."""
    parts = _standardised_pair(first, second)
    radii = np.nextafter(_distances(np.hstack(parts), k, norm=np.inf), 0)
    inside = [KDTree(part).query_ball_point(part, radii, p=np.inf, return_length=True) for part in parts]
    return float(digamma(k) + digamma(len(radii)) - digamma(inside).sum(axis=0).mean())


def label_information(labels: ArrayLike, samples: ArrayLike, k: int = 3) -> float:
    """Ross's estimate of the mutual information between a discrete label and continuous samples."""
    table = as_table(samples, "samples")
    _, indices, sizes = np.unique(np.asarray(labels), return_inverse=True, return_counts=True)
    if indices.shape != (len(table),) or sizes.min() < 2:
        raise InputError("Give one label for each sample, and at least two samples for each label.")
    orders, radii = np.minimum(k, sizes - 1), np.empty(len(table))
    for index, order in enumerate(orders):
        radii[indices == index] = _distances(table[indices == index], order)
    # Just short of the k-th neighbour of the same label; the sample itself is counted in its place.
    inside = KDTree(table).query_ball_point(table, radii * (1 - 1e-12), return_length=True)
    return float(digamma(len(table)) + np.mean(digamma(orders[indices]) - digamma(sizes[indices]) - digamma(inside)))


def divergence(samples: ArrayLike, reference: ArrayLike, k: int = 3) -> float:
    """Wang, Kulkarni and Verdú's estimate of the Kullback-Leibler divergence D(samples ‖ reference)."""
    table, other = as_table(samples, "samples"), as_table(reference, "reference samples")
    if table.shape[1] != other.shape[1]:
        raise InputError(f"The samples have {table.shape[1]} columns and the reference has {other.shape[1]}.")
    ratios = _distances(table, k, other) / _distances(table, k)
    return float(table.shape[1] * np.log(ratios).mean() + np.log(len(other) / (len(table) - 1)))


def kcca_dependence(first: ArrayLike, second: ArrayLike) -> float:
    """−½ log(1 − ρ²), for the largest regularised canonical correlation ρ under a Gaussian kernel. 0 if independent."""
    return kcca_from_features(*map(kernel_features, _standardised_pair(first, second)))


def kernel_features(table: Floats, most: int = 30, regularisation: float = 0.002) -> Floats:
    """The centred Gram matrix's eigenvectors, shrunk as KCCA asks, by incomplete Cholesky factorisation."""
    factor, residual = np.zeros((most, len(table))), np.ones(len(table))
    for rank in range(most):
        pivot = residual.argmax()
        column = np.exp(-cdist(table[[pivot]], table, "sqeuclidean")[0] / (2 * table.shape[1]))
        factor[rank] = (column - factor[:rank, pivot] @ factor[:rank]) / np.sqrt(residual[pivot])
        residual -= factor[rank] ** 2
        if residual.mean() < regularisation / 10:
            break
    factor = factor[: rank + 1] - factor[: rank + 1].mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(factor @ factor.T)
    return np.asarray(factor.T @ (vectors * np.sqrt(values.clip(0)) / (values + regularisation * len(table) / 2)))


def kcca_from_features(first: Floats, second: Floats) -> float:
    return float(-np.log1p(-(np.linalg.norm(first.T @ second, 2) ** 2)) / 2)


def _standardised_pair(first: ArrayLike, second: ArrayLike) -> list[Floats]:
    tables = as_table(first, "first samples"), as_table(second, "second samples")
    if len(tables[0]) != len(tables[1]):
        raise InputError(f"The samples must be paired, but there are {len(tables[0])} and {len(tables[1])}.")
    return [(table - table.mean(axis=0)) / np.where(np.ptp(table, axis=0), table.std(axis=0), 1) for table in tables]


def _distances(table: Floats, k: int, others: Floats | None = None, norm: float = 2) -> Floats:
    """From each row to its k-th nearest neighbour among `others`, or else among the other rows."""
    pool, order = (table, k + 1) if others is None else (others, k)
    if k < 1 or order > len(pool):
        raise InputError(f"k must be at least 1 and below the number of samples, {len(pool)}, but is {k}.")
    distances = KDTree(pool).query(table, [order], p=norm)[0][:, 0]
    if not distances.all():
        raise InputError(REPEATS)
    return np.asarray(distances)
