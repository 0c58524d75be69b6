"""Gradient ascent of a matrix under the paper's constraints."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.ascent import Adam
from fewphoton_designer.errors import InputError

Constraint = Literal["energy", "fixed_energy", "orthonormal"]
"""tr(ΦΦᵀ) ≤ m, tr(ΦΦᵀ) = m, or ΦΦᵀ = I."""


def check_rows(rows: int, features: int) -> None:
    if not 1 <= rows <= features:
        raise InputError(f"Ask for 1 to {features} rows, as there are {features} feature(s); {rows} is out of range.")


def matrix_power(symmetric: Floats, power: float) -> Floats:
    values, vectors = np.linalg.eigh(symmetric)
    return np.asarray(vectors * values.clip(values[-1] * 1e-16) ** power @ vectors.T)


def orthonormal(matrix: Floats) -> Floats:
    """The nearest matrix with orthonormal rows."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return np.asarray(left @ right)


def energy(matrix: Floats) -> float:
    return float(np.sum(matrix**2) / len(matrix))


def full_energy(matrix: Floats) -> Floats:
    return np.asarray(matrix / np.sqrt(energy(matrix)))


def climb(
    gradient: Callable[[Floats], Floats],
    start: Floats,
    constraint: Constraint,
    within: Floats,
    noise: Floats,
    steps: int,
    rate: float = 0.4,
) -> Floats:
    """Adam, in coordinates where the within-class covariances of both signal and measurement are white.

    A plain step is far too long along the features that vary most and too short along the rest. Here each row
    moves by about `rate` of its own spread at first, whatever the units, and by less and less from then on.
    """
    whitener = matrix_power(within, -0.5)
    adam = Adam(rate / np.sqrt(start.shape[1]))
    matrix = start
    for step in range(steps):
        slope = gradient(matrix)
        outward = slope @ matrix.T
        # Near the limit counts as on it, or noisy steps would hop on and off.
        held = constraint == "fixed_energy" or (energy(matrix) > 0.9 and np.trace(outward) > 0)
        if constraint == "orthonormal":
            slope = slope - (outward + outward.T) / 2 @ matrix
        elif held:
            slope = slope - np.trace(outward) / np.sum(matrix**2) * matrix
        spread = matrix_power(matrix @ within @ matrix.T + noise, 0.5)
        matrix = matrix + (1 - step / steps) ** 2 * spread @ adam.step(spread @ slope @ whitener) @ whitener
        if constraint == "orthonormal":
            matrix = orthonormal(matrix)
        elif held or energy(matrix) > 1:
            matrix = full_energy(matrix)
    return matrix
