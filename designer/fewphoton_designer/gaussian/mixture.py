"""The source model: a Gaussian mixture for each class, learned by EM."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.errors import InputError
from fewphoton_designer.tables import as_table, scikit_learn

SAMPLES_PER_COMPONENT = 30
RIDGES = np.logspace(-7, 0, 29)  # as shares of the mean variance
FOLDS = 3


@dataclass(frozen=True)
class ClassMixture:
    """K Gaussian components in n dimensions, each of which belongs to one class."""

    classes: NDArray[Any]  # the labels
    owners: Ints  # (K,) each component's index into `classes`
    weights: Floats  # (K,) sum to 1 over all classes
    means: Floats  # (K, n)
    covariances: Floats  # (K, n, n)

    @cached_property
    def membership(self) -> Floats:
        """(classes, K), 1 where the class owns the component."""
        return np.eye(len(self.classes))[:, self.owners]

    @cached_property
    def priors(self) -> Floats:
        return self.membership @ self.weights

    @cached_property
    def class_covariances(self) -> Floats:
        """(classes, n, n), each class taken as one Gaussian."""
        shares = self.membership * self.weights / self.priors[:, None]
        offsets = self.means - (shares @ self.means)[self.owners]
        spread = (shares[:, :, None] * offsets).mT @ offsets
        return np.asarray(np.tensordot(shares, self.covariances, 1) + spread)

    @cached_property
    def within_covariance(self) -> Floats:
        return np.tensordot(self.priors, self.class_covariances, 1)

    @cached_property
    def total_covariance(self) -> Floats:
        offsets = self.means - self.weights @ self.means
        return np.asarray(np.tensordot(self.weights, self.covariances, 1) + (self.weights * offsets.T) @ offsets)


def fit_mixture(
    samples: ArrayLike, labels: ArrayLike, components: int = 5, *, ridge: float | None = None, seed: int = 0
) -> ClassMixture:
    """Fit up to `components` Gaussians to each class, with at least 30 distinct samples for each Gaussian.

    `ridge` is a variance added to every feature of every component. By default it is chosen by cross-validation.
    """
    table = as_table(samples, "samples")
    if np.shape(labels) != (len(table),):
        raise InputError(f"Give one label for each of the {len(table)} samples.")
    classes, indices = np.unique(np.asarray(labels), return_inverse=True)
    if components < 1 or not (ridge is None or 0 < ridge < np.inf):
        raise InputError("The number of components and the ridge must be positive.")
    if not np.ptp(table, axis=0).any():
        raise InputError("All the samples are the same, so there is nothing to learn.")
    members = [table[indices == index] for index in range(len(classes))]
    counts = [int(np.clip(len(np.unique(rows, axis=0)) // SAMPLES_PER_COMPONENT, 1, components)) for rows in members]
    floor = _choose_ridge(table, members, counts, seed) if ridge is None else np.full(table.shape[1], ridge)
    # In units of the ridge, the one number that EM adds to the diagonal suits every feature.
    unit = np.sqrt(floor)
    fits = [_expectation_maximisation(rows / unit, count, seed) for rows, count in zip(members, counts, strict=True)]
    weights, means, covariances = (np.concatenate(part) for part in zip(*fits, strict=True))
    owners = np.repeat(np.arange(len(classes)), counts)
    priors = np.bincount(indices) / len(table)
    return ClassMixture(classes, owners, weights * priors[owners], means * unit, covariances * np.outer(unit, unit))


def _expectation_maximisation(rows: Floats, count: int, seed: int) -> tuple[Floats, Floats, Floats]:
    if count == 1:
        centred = rows - rows.mean(axis=0)
        return np.ones(1), rows.mean(axis=0)[None], (centred.T @ centred / len(rows) + np.eye(rows.shape[1]))[None]
    model = scikit_learn("mixture").GaussianMixture(count, reg_covar=1.0, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=scikit_learn("exceptions").ConvergenceWarning):
        model.fit(rows)  # A fit that is still creeping after 100 rounds is good enough to design with.
    return model.weights_, model.means_, model.covariances_


def _choose_ridge(table: Floats, members: list[Floats], counts: list[int], seed: int) -> Floats:
    """The diagonal (n,) under which k-means clusters, standing in for the components, best predict held-out samples."""
    clusters = []
    for repeated, count in zip(members, counts, strict=True):
        distinct = np.sort(np.unique(repeated, axis=0, return_index=True)[1])  # A copy would predict itself.
        rows = np.random.default_rng(seed).permutation(repeated[distinct])
        nearest = scikit_learn("cluster").KMeans(count, random_state=seed).fit_predict(rows)
        clusters += [rows[nearest == index] for index in range(count) if np.sum(nearest == index) > 1]
    if not clusters:
        return np.full(table.shape[1], 0.01 * table.var(axis=0).mean())
    ranges = np.ptp(table, axis=0)
    varying = ranges > 1e-12 * ranges.max()
    best_loss, best = np.inf, ranges
    # Features in one unit want one ridge, and features in different units want one each.
    for unit in (np.ones_like(ranges), ranges.clip(ranges[varying].min())):
        ridges = RIDGES * (table / unit).var(axis=0).mean()
        losses = sum(_held_out_losses((rows / unit)[:, varying], ridges) for rows in clusters)
        losses = losses + 2 * np.log(unit[varying]).sum() * sum(map(len, clusters))
        if losses.min() < best_loss:
            best_loss, best = losses.min(), ridges[losses.argmin()] * unit**2
    return np.asarray(best)


def _held_out_losses(rows: Floats, ridges: Floats) -> Floats:
    """Twice the negative log likelihood of a Gaussian under each ridge, up to a constant."""
    losses = np.zeros(len(ridges))
    for fold in range(min(FOLDS, len(rows))):
        held = np.arange(len(rows)) % FOLDS == fold
        centred = rows - rows[~held].mean(axis=0)
        values, vectors = np.linalg.eigh(centred[~held].T @ centred[~held] / np.sum(~held))
        variances = values.clip(0) + ridges[:, None]
        losses += (((centred[held] @ vectors) ** 2).sum(axis=0) / variances + held.sum() * np.log(variances)).sum(
            axis=1
        )
    return losses
