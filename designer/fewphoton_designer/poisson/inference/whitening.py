"""Makes residuals independent, when their covariance is the identity, from shot noise, plus a misfit's."""

from abc import ABC, abstractmethod
from copy import copy
from typing import Self

import numpy as np
from scipy.linalg.lapack import dtrtri

from fewphoton_designer.arrays import Floats, Ints


def _lower_inverse(lower: Floats) -> Floats:
    """Of (..., n, n). NumPy's inverse would not use the zeros, and takes three times as long."""
    transposed = lower.reshape(-1, *lower.shape[-2:]).copy().mT
    for upper in transposed if lower.size else ():
        upper[:] = dtrtri(upper, overwrite_c=True)[0]
    return transposed.mT.reshape(lower.shape)


def inverse_root(covariance: Floats) -> Floats:
    """The lower triangular matrices that whiten (..., n, n)."""
    return _lower_inverse(np.asarray(np.linalg.cholesky(covariance), float))


def log_diagonal(triangular: Floats) -> Floats:
    """The log determinants of (..., n, n)."""
    logs: Floats = np.log(triangular.diagonal(axis1=-2, axis2=-1)).sum(-1)
    return logs


class Whitening(ABC):
    """For a stack of fits, which is the first axis of every attribute."""

    log_determinant: Floats

    @abstractmethod
    def __call__(self, residuals: Floats) -> Floats:
        """Of (fits, any, masks)."""

    def __getitem__(self, which: Ints) -> Self:
        part = copy(self)
        vars(part).update({name: values[which] for name, values in vars(self).items()})
        return part


class FullWhitening(Whitening):
    def __init__(self, misfit_covariance: Floats) -> None:
        """Of (fits, masks, masks)."""
        self.matrix = inverse_root(misfit_covariance + np.eye(misfit_covariance.shape[-1]))
        self.log_determinant = log_diagonal(self.matrix)

    def __call__(self, residuals: Floats) -> Floats:
        white: Floats = residuals @ self.matrix.mT
        return white


class LowRankWhitening(Whitening):
    """The same without a masks × masks matrix, for a misfit of a few directions and independent variances."""

    def __init__(self, variances: Floats, directions: Floats) -> None:
        """Of (fits, masks) and (fits, directions, masks)."""
        self._scale = (1 + variances[:, None]) ** -0.5
        scaled = directions * self._scale
        values, vectors = np.linalg.eigh(scaled @ scaled.mT)
        root = np.sqrt(1 + np.maximum(values, 0))
        self._slack = vectors.mT @ scaled / np.sqrt(root * (1 + root))[..., None]
        self.log_determinant = np.log(self._scale[:, 0]).sum(1) - np.log(root).sum(1)

    def __call__(self, residuals: Floats) -> Floats:
        scaled = residuals * self._scale
        white: Floats = scaled - scaled @ self._slack.mT @ self._slack
        return white
