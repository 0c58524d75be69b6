"""The structure of the best matrix: water-filling (Theorem 3) and the jointly Gaussian solutions (Theorem 4)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh

from fewphoton_designer.arrays import Floats
from fewphoton_designer.errors import InputError
from fewphoton_designer.gaussian.channel import Channel, noise_covariance
from fewphoton_designer.gaussian.climb import check_rows, orthonormal


@dataclass(frozen=True)
class WaterLevels:
    """Theorem 3's view of a matrix. At an optimum, modes with power stand at the water level and the rest above it."""

    powers: Floats  # (m,) λ, the squared singular values, largest first
    steps: Floats  # (m,) f of equation 11; infinite where power would lower the ITM
    level: float  # 1/η
    misalignment: float  # ‖ΛΦE′ − ηΦ‖ / ‖ΛΦE′‖: 0 when Φ's singular vectors are eigenvectors of the noise and of E′


def water_levels(channel: Channel, beta: float, rng: np.random.Generator, draws: int = 20_000) -> WaterLevels:
    """Measure a matrix that spends all its energy against Theorem 3, for any mixture."""
    class_error, signal_error = channel.mmse_matrices(rng, draws)
    error = class_error - beta * signal_error
    left, singular, right = np.linalg.svd(channel.matrix, full_matrices=False)
    gains = np.diag(right @ error @ right.T) / np.diag(left.T @ channel.noise @ left)
    steps = np.divide(1, gains, out=np.full_like(gains, np.inf), where=gains > 0)
    slope = np.linalg.solve(channel.noise, channel.matrix @ error)
    multiplier = np.sum(slope * channel.matrix) / np.sum(singular**2)
    misalignment = np.linalg.norm(slope - multiplier * channel.matrix) / np.linalg.norm(slope)
    return WaterLevels(singular**2, steps, float(1 / multiplier) if multiplier > 0 else np.inf, float(misalignment))


def water_filling(covariance: Floats, rows: int, noise: ArrayLike) -> Floats:
    """Theorem 3 in closed form, for the recovery of one Gaussian: the strongest modes go to the quietest outputs."""
    check_rows(rows, len(covariance))
    noises, outputs = np.linalg.eigh(noise_covariance(noise, rows))
    variances, modes = np.linalg.eigh(covariance)
    steps = noises / variances[::-1][:rows].clip(variances[-1] * 1e-16)
    level = np.min((rows + np.cumsum(steps)) / np.arange(1, rows + 1))
    return np.asarray(outputs * np.sqrt((level - steps).clip(0)) @ modes.T[::-1][:rows])


def jointly_gaussian_projection(
    total: Floats, conditional: Floats, rows: int, beta: float = 0.0, noise: float = 0.0
) -> Floats:
    """Theorem 4: orthonormal rows, from the covariance of Y and that of Y given X′, for −∞ ≤ β ≤ 0.

    The two ends are in closed form. Between them the result is the better of the fixed points reached from each end.
    """
    check_rows(rows, len(total))
    if not (beta <= 0 <= noise):
        raise InputError("Theorem 4 needs β ≤ 0 and a noise variance of at least 0.")
    total, conditional = (covariance + noise * np.eye(len(total)) for covariance in (total, conditional))
    recovering = np.asarray(np.linalg.eigh(total)[1].T[::-1][:rows])
    if beta == -np.inf:
        return recovering
    # QR keeps the order, so the first row is the most discriminating one.
    classifying = np.asarray(np.linalg.qr(eigh(conditional, total)[1][:, :rows])[0].T)
    if beta == 0:
        return classifying

    def itm(matrix: Floats) -> float:
        log_dets = np.linalg.slogdet(matrix @ np.stack([total, conditional]) @ matrix.T)[1]
        return float(log_dets @ [1 - beta, -1])

    return max((_fixed_point(total, conditional, beta, start) for start in (classifying, recovering)), key=itm)


def _fixed_point(total: Floats, conditional: Floats, beta: float, matrix: Floats) -> Floats:
    """Iterate (ΦBΦᵀ)⁻¹Φ′B − βΦ′ = (1 − β)(ΦAΦᵀ)⁻¹ΦA, with A the total and B the conditional covariance.

    Φ′ = Φ is the condition for a stationary ITM. The paper's equation 13 confines the rows to generalised
    eigenvectors of A and B, which meets that condition only at β = 0 or when A and B commute.
    """
    variances, axes = np.linalg.eigh(conditional)
    for _ in range(5000):
        projected, turn = np.linalg.eigh(matrix @ conditional @ matrix.T)
        matrix = turn.T @ matrix
        pull = np.linalg.solve(matrix @ total @ matrix.T, matrix @ total)
        previous, matrix = matrix, orthonormal(pull @ axes / (variances / projected[:, None] - beta) @ axes.T)
        if np.linalg.norm(matrix - matrix @ previous.T @ previous) < 1e-9:
            break
    return matrix
