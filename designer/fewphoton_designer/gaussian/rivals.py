"""The methods that the paper compares with. Each returns orthonormal rows, which meet either constraint."""

from collections.abc import Callable

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.gaussian.climb import climb
from fewphoton_designer.gaussian.mixture import ClassMixture
from fewphoton_designer.gaussian.theorems import jointly_gaussian_projection

Criterion = Callable[[ClassMixture, Floats], tuple[float, Floats]]


def pca(mixture: ClassMixture, rows: int) -> Floats:
    return jointly_gaussian_projection(mixture.total_covariance, mixture.within_covariance, rows, -np.inf)


def lda(mixture: ClassMixture, rows: int) -> Floats:
    """Linear discriminant analysis. Rows past the number of classes less one are arbitrary."""
    return jointly_gaussian_projection(mixture.total_covariance, mixture.within_covariance, rows)


def ida(mixture: ClassMixture, rows: int) -> Floats:
    """Information discriminant analysis, which takes each class, and all of them together, as one Gaussian."""
    return _maximise(ida_criterion, mixture, rows)


def renyi(mixture: ClassMixture, rows: int) -> Floats:
    """The most quadratic Rényi information."""
    return _maximise(renyi_criterion, mixture, rows)


def ida_criterion(mixture: ClassMixture, matrix: Floats) -> tuple[float, Floats]:
    """IDA's approximation of I(X; Ỹ) in nats, and its gradient."""
    total, total_slope = _half_log_det(matrix, mixture.total_covariance)
    each, slopes = _half_log_det(matrix, mixture.class_covariances)
    return float(total - mixture.priors @ each), total_slope - np.tensordot(mixture.priors, slopes, 1)


def renyi_criterion(mixture: ClassMixture, matrix: Floats) -> tuple[float, Floats]:
    """The logarithm of equation 18 for measurements scaled to unit covariance, and its gradient.

    Without that scaling the integral grows without bound as the measurements shrink, whatever they tell.
    """
    cross = matrix @ mixture.covariances
    projected, centres = cross @ matrix.T, mixture.means @ matrix.T
    precisions = np.linalg.inv(projected[:, None] + projected)  # of each pair of components
    gaps = centres[:, None] - centres
    scores = (precisions @ gaps[..., None])[..., 0]
    volume, volume_slope = _half_log_det(matrix, mixture.total_covariance)
    log_overlaps = (np.linalg.slogdet(precisions / (2 * np.pi))[1] - np.sum(gaps * scores, axis=2)) / 2 + volume
    contrasts = (mixture.membership - mixture.priors[:, None]) * mixture.weights
    terms = contrasts.T @ contrasts * np.exp(log_overlaps - log_overlaps.max())
    total = max(terms.sum(), 1e-100)
    gains = np.einsum("kl,klij->kij", terms, scores[..., None] * scores[..., None, :] - precisions)
    slope = (gains @ cross).sum(axis=0) - np.einsum("kl,kli->ik", terms, scores) @ mixture.means
    return float(np.log(total) + log_overlaps.max()), 2 * slope / total + volume_slope


def _half_log_det(matrix: Floats, covariances: Floats) -> tuple[Floats, Floats]:
    cross = matrix @ covariances
    projected = cross @ matrix.T
    return np.linalg.slogdet(projected)[1] / 2, np.asarray(np.linalg.solve(projected, cross), dtype=float)


def _maximise(criterion: Criterion, mixture: ClassMixture, rows: int) -> Floats:
    def slope(matrix: Floats) -> Floats:
        return criterion(mixture, matrix)[1]

    starts = lda(mixture, rows), pca(mixture, rows)
    ends = [climb(slope, s, "orthonormal", mixture.within_covariance, np.zeros((rows, rows)), 200) for s in starts]
    return max(ends, key=lambda matrix: criterion(mixture, matrix)[0])
