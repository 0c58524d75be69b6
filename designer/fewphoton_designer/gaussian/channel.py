"""The measurement Φy + noise of a mixture source: its posterior, its information and Theorem 1's gradient.

Arrays are laid out (component, row, sample), so that the long axis is the contiguous one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewphoton_designer.arrays import Floats
from fewphoton_designer.errors import InputError
from fewphoton_designer.gaussian.mixture import ClassMixture
from fewphoton_designer.tables import as_table

BATCH = 2000  # samples at a time, which bounds the memory


@dataclass(frozen=True)
class Information:
    class_nats: float  # I(X; Ỹ)
    signal_nats: float  # I(Y; Ỹ)

    def itm(self, beta: float) -> float:
        return self.class_nats - beta * self.signal_nats


def noise_covariance(noise: ArrayLike, rows: int) -> Floats:
    """The (rows, rows) covariance meant by one variance, a variance for each row, or a matrix."""
    given = np.asarray(noise, dtype=float)
    if given.shape not in ((), (rows,), (rows, rows)) or not np.isfinite(given).all():
        raise InputError(f"The noise must be one finite variance, {rows} of them, or a {rows} × {rows} covariance.")
    covariance = given if given.ndim == 2 else np.eye(rows) * given
    if not np.allclose(covariance, covariance.T, atol=0) or np.linalg.eigvalsh(covariance)[0] <= 0:
        raise InputError("The noise must be positive, or a symmetric and positive definite covariance.")
    return covariance


class Channel:
    """A source seen through an (m, n) matrix with additive Gaussian noise. Measurements have one sample a row."""

    def __init__(self, mixture: ClassMixture, matrix: ArrayLike, noise: ArrayLike) -> None:
        self.mixture = mixture
        self.matrix = as_table(matrix, "matrix")
        if self.matrix.shape[1] != mixture.means.shape[1]:
            raise InputError(f"The matrix needs {mixture.means.shape[1]} columns, one for each feature.")
        self.noise = noise_covariance(noise, len(self.matrix))
        self._centres = (mixture.means @ self.matrix.T)[:, :, None]
        self._cross = self.matrix @ mixture.covariances  # ΦΣ
        self._roots = np.linalg.cholesky(self._cross @ self.matrix.T + self.noise)
        self._whiteners = np.linalg.inv(self._roots)
        self._half_log_dets = np.log(np.diagonal(self._roots, axis1=1, axis2=2)).sum(axis=1)

    def class_probabilities(self, measurements: ArrayLike) -> Floats:
        """(samples, classes)"""
        shares = [self._posterior(batch)[0] for batch in self._batches(measurements)]
        return (self.mixture.membership @ np.hstack(shares)).T

    def classify(self, measurements: ArrayLike) -> NDArray[Any]:
        return np.asarray(self.mixture.classes[self.class_probabilities(measurements).argmax(axis=1)])

    def reconstruct(self, measurements: ArrayLike) -> Floats:
        """(samples, n), the posterior mean of the signal, which has the least mean square error."""
        signals = []
        for shares, scores in map(self._posterior, self._batches(measurements)):
            corrections = np.tensordot(shares[:, None] * scores, self._cross, ((0, 1), (0, 1)))
            signals.append(shares.T @ self.mixture.means + corrections)
        return np.vstack(signals)

    def information(self, rng: np.random.Generator, draws: int = 20_000) -> Information:
        """By Monte Carlo, from I(Y; Ỹ) = I(component; Ỹ) + I(Y; Ỹ | component), whose last term is exact."""
        mixture = self.mixture
        shares = np.hstack([self._posterior(batch)[0] for batch in self._batches(self._draw(rng, draws).T)])
        about_class = _entropy(mixture.priors) - _entropy(mixture.membership @ shares) / draws
        about_component = _entropy(mixture.weights) - _entropy(shares) / draws
        given_component = mixture.weights @ self._half_log_dets - np.linalg.slogdet(self.noise)[1] / 2
        return Information(about_class, float(about_component + given_component))

    def gradient(self, beta: float, rng: np.random.Generator, draws: int = 500) -> Floats:
        """Theorem 1's ΛΦẼ − βΛΦE, by Monte Carlo.

        ΛΦ times a component's posterior mean is Λỹ minus its score. Λỹ cancels in both terms, so a tiny noise
        costs no precision, and no n × n matrix is formed.
        """
        mixture = self.mixture
        shares, scores = self._posterior(self._draw(rng, draws))
        class_sums = np.tensordot(mixture.membership, shares[:, None] * scores, 1)
        class_scores = class_sums / (mixture.membership @ shares).clip(1e-300)[:, None]
        pulls = ((1 - beta) * class_sums.sum(axis=0) - class_scores)[mixture.owners] + beta * scores
        pulls *= shares[:, None] / draws
        gains = pulls @ scores.mT - beta * mixture.weights[:, None, None] * (self._whiteners.mT @ self._whiteners)
        return np.asarray(pulls.sum(axis=2).T @ mixture.means + (gains @ self._cross).sum(axis=0))

    def mmse_matrices(self, rng: np.random.Generator, draws: int = 20_000) -> tuple[Floats, Floats]:
        """Theorem 1's Ẽ and E, each (n, n), by Monte Carlo."""
        mixture = self.mixture
        explained = self._whiteners @ self._cross
        signal_error = np.tensordot(mixture.weights, mixture.covariances - explained.mT @ explained, 1)
        class_error = np.zeros_like(signal_error)
        for shares, scores in map(self._posterior, self._batches(self._draw(rng, draws).T)):
            means = mixture.means[:, :, None] + self._cross.mT @ scores
            offsets = means - (shares[:, None] * means).sum(axis=0)
            weighted = shares[:, None] * offsets
            signal_error += (weighted @ offsets.mT).sum(axis=0) / draws
            sums = np.tensordot(mixture.membership, weighted, 1)
            class_error += (sums / (mixture.membership @ shares).clip(1e-300)[:, None] @ sums.mT).sum(axis=0) / draws
        return class_error, signal_error

    def _posterior(self, measured: Floats) -> tuple[Floats, Floats]:
        """Each component's probability (K, samples), and its score C⁻¹(ỹ − Φμ) as (K, m, samples)."""
        white = self._whiteners @ (measured - self._centres)
        log_prior = np.log(self.mixture.weights) - self._half_log_dets
        log_joint = log_prior[:, None] - np.einsum("kms,kms->ks", white, white) / 2
        shares = np.exp((log_joint - log_joint.max(axis=0)).clip(-200))  # Subnormal numbers would be slow.
        return shares / shares.sum(axis=0), self._whiteners.mT @ white

    def _draw(self, rng: np.random.Generator, draws: int) -> Floats:
        """(m, draws), stratified over the components."""
        edges = np.cumsum(self.mixture.weights)[:-1]
        chosen = np.searchsorted(edges, (np.arange(draws) + rng.random()) / draws)
        normal = rng.standard_normal((draws, len(self.matrix), 1))
        return np.ascontiguousarray((self._centres[chosen] + self._roots[chosen] @ normal)[:, :, 0].T)

    def _batches(self, measurements: ArrayLike) -> list[Floats]:
        table = as_table(measurements, "measurements")
        if table.shape[1] != len(self.matrix):
            raise InputError(f"Each measurement needs {len(self.matrix)} values, one for each row of the matrix.")
        return [np.ascontiguousarray(table[start : start + BATCH].T) for start in range(0, len(table), BATCH)]


def _entropy(probabilities: Floats) -> float:
    return float(-np.sum(probabilities * np.log(probabilities)))
