"""The poster's synthetic sources. Each returns (samples, dimension): one group of signals that depend on each other."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.errors import InputError

Radius = Literal["exponential", "lognormal", "uniform"]
Shape = Literal["sphere", "diagonals", "broken_line", "edges"]


def spherical(radius: Radius, dimension: int, samples: int, rng: np.random.Generator) -> Floats:
    """d-spherical: a uniform direction times a random length."""
    draw: dict[str, Callable[..., Floats]] = {
        "exponential": rng.exponential,
        "lognormal": rng.lognormal,
        "uniform": rng.uniform,
    }
    if radius not in draw:
        raise InputError(f"The radius must be one of {', '.join(draw)}, not {radius!r}.")
    return np.asarray(geometric("sphere", dimension, samples, rng) * draw[radius](size=(samples, 1)))


def geometric(shape: Shape, dimension: int, samples: int, rng: np.random.Generator) -> Floats:
    """d-geom: uniform on a sphere's surface, a cube's diagonals or edges, or the line 0 → e₁ → e₁ + e₂ → ..."""
    size = (samples, dimension)
    match shape:
        case "sphere":
            normal = rng.standard_normal(size)
            return np.asarray(normal / np.linalg.norm(normal, axis=1, keepdims=True))
        case "diagonals":
            return np.asarray(rng.choice([-1.0, 1.0], size) * rng.random((samples, 1)))
        case "broken_line":
            return np.asarray((dimension * rng.random((samples, 1)) - np.arange(dimension)).clip(0, 1))
        case "edges":
            points = rng.integers(2, size=size).astype(float)
            points[np.arange(samples), rng.integers(dimension, size=samples)] = rng.random(samples)
            return points
    raise InputError(f"The shape must be sphere, diagonals, broken_line or edges, not {shape!r}.")


def all_k_independent(k: int, samples: int, rng: np.random.Generator) -> Floats:
    """k uniform digits in base k, and their sum modulo k. Any k of these k + 1 signals are independent."""
    if k < 2:
        raise InputError("k must be at least 2.")
    digits = rng.integers(k, size=(samples, k))
    return np.column_stack([digits, digits.sum(axis=1) % k]).astype(float)
