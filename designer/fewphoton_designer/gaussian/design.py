"""The search for the matrix with the largest ITM, I(X; Ỹ) − β I(Y; Ỹ)."""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from fewphoton_designer.arrays import Floats
from fewphoton_designer.errors import InputError
from fewphoton_designer.gaussian.channel import Channel, Information, noise_covariance
from fewphoton_designer.gaussian.climb import (
    Constraint,
    check_rows,
    climb,
    energy,
    full_energy,
    matrix_power,
    orthonormal,
)
from fewphoton_designer.gaussian.mixture import ClassMixture, fit_mixture
from fewphoton_designer.gaussian.rivals import lda, pca
from fewphoton_designer.tables import as_table

FAINTEST_MODE = 0.1  # signal variance over noise variance; a fainter mode does not count towards the rank
MOST_FEATURES = 256  # wider tables are designed for within their leading principal components
STARTS = 4


@dataclass(frozen=True)
class Projection:
    matrix: Floats  # (m, n)
    reduced: Floats  # (rank, n), the modes that rise above the noise (at least one), at full energy
    noise: Floats  # (m, m)
    information: Information  # of `matrix`, on fresh draws from the mixture
    collapsed: bool  # β is so large that the best matrix is 0, and `matrix` holds the last mode to vanish

    @property
    def rank(self) -> int:
        return len(self.reduced)


def design_projection(
    mixture: ClassMixture,
    rows: int,
    beta: float = 0.0,
    constraint: Constraint = "energy",
    *,
    noise: ArrayLike | None = None,
    steps: int = 300,
    seed: int = 0,
) -> Projection:
    """Climb Theorem 1's gradient a short way from several starts, then `steps` further from the best of them.

    `noise` is a variance, one for each row, or a covariance. By default it is negligible, as suits feature design.
    """
    check_rows(rows, mixture.means.shape[1])
    if constraint not in get_args(Constraint):
        raise InputError(f"The constraint must be one of {', '.join(get_args(Constraint))}, not {constraint!r}.")
    if not np.isfinite(beta) or steps < 1:
        raise InputError("β must be finite and the steps at least 1. For recovery alone, use β = -1000.")
    if len(mixture.classes) < 2 and beta >= 0:
        raise InputError("There is only one class, so nothing to tell apart. Add another, or use β < 0 for recovery.")
    within = mixture.within_covariance
    covariance = noise_covariance(1e-6 * np.diag(within).min() if noise is None else noise, rows)
    rng = np.random.default_rng(seed)
    bottleneck = beta > 0 and constraint == "energy"
    # For β ≤ 0 more energy never hurts, so the limit is met exactly.
    held: Constraint = "fixed_energy" if constraint == "energy" and beta <= 0 else constraint

    def slope(matrix: Floats) -> Floats:
        return Channel(mixture, matrix, covariance).gradient(beta, rng, 256) / (1 + abs(beta))

    def itm(matrix: Floats) -> float:
        return Channel(mixture, matrix, covariance).information(np.random.default_rng(seed), 4000).itm(beta)

    starts = [lda(mixture, rows), pca(mixture, rows)]
    starts += [orthonormal(rng.standard_normal(starts[0].shape) @ within) for _ in range(STARTS - 2)]
    if bottleneck:
        starts = [_near_the_noise(start, within, covariance) for start in starts]
    matrix = starts[0]
    if not (bottleneck and beta >= 1):
        matrix = max((climb(slope, start, held, within, covariance, steps // 4) for start in starts), key=itm)
        matrix = climb(slope, matrix, held, within, covariance, steps)
    # At low noise the ITM of β = 0 depends on the row space alone. Choose its best-conditioned basis.
    if beta <= 0 and itm(orthonormal(matrix)) >= itm(matrix) - 1e-3 * (1 - beta):
        matrix = orthonormal(matrix)
    modes, ratios = _modes(matrix, mixture.total_covariance, covariance)
    reduced = full_energy(modes[: max(1, int(np.sum(ratios > FAINTEST_MODE)))])
    # A design that is faint although it spends its energy is so because of the noise, not because of β.
    collapsed = bottleneck and (beta >= 1 or bool(ratios[0] <= FAINTEST_MODE and energy(matrix) < 0.9))
    if collapsed:
        # As the signal fades, I(X; Ỹ) / I(Y; Ỹ) tends to Fisher's ratio, so his direction is the last to go.
        reduced = lda(mixture, 1)
        matrix = full_energy(np.pad(reduced, ((0, rows - 1), (0, 0))))
    return Projection(matrix, reduced, covariance, Channel(mixture, matrix, covariance).information(rng), collapsed)


def design_from_samples(
    samples: ArrayLike,
    labels: ArrayLike,
    rows: int,
    beta: float = 0.0,
    constraint: Constraint = "energy",
    *,
    components: int = 5,
    noise: ArrayLike | None = None,
    steps: int = 300,
    seed: int = 0,
) -> Projection:
    """Fit the mixture to labelled samples (one a row), and design for it."""
    table = as_table(samples, "samples")
    check_rows(rows, table.shape[1])
    basis = None
    if table.shape[1] > MOST_FEATURES:
        # An orthonormal basis preserves both constraints.
        basis = np.linalg.svd(table - table.mean(axis=0), full_matrices=False)[2][: min(MOST_FEATURES, len(table) - 1)]
        if rows > len(basis):
            raise InputError(f"A table of this size supports at most {len(basis)} rows. Ask for fewer.")
        table = table @ basis.T
    # Numbered by their first rows, the classes get the same random draws however they are spelled.
    _, first_rows, indices = np.unique(np.asarray(labels), return_index=True, return_inverse=True)
    mixture = fit_mixture(table, first_rows[indices], components, seed=seed)
    found = design_projection(mixture, rows, beta, constraint, noise=noise, steps=steps, seed=seed)
    return found if basis is None else replace(found, matrix=found.matrix @ basis, reduced=found.reduced @ basis)


def _near_the_noise(matrix: Floats, within: Floats, noise: Floats) -> Floats:
    """A bottleneck's optimum has signal and noise of like size, which can be orders of magnitude below full energy."""
    faint = matrix_power(noise, 0.5) @ matrix_power(matrix @ within @ matrix.T, -0.5) @ matrix
    return min(faint, full_energy(faint), key=lambda candidate: float(np.sum(candidate**2)))


def _modes(matrix: Floats, total: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """The combinations of rows with uncorrelated outputs, and their ratios of signal to noise, strongest first."""
    white = matrix_power(noise, -0.5) @ matrix
    ratios, combinations = np.linalg.eigh(white @ total @ white.T)
    return combinations.T[::-1] @ white, ratios[::-1]
