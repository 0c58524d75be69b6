"""Pixels' numbers with less shot noise, by what the map itself shows of how pixels go with their neighbours.

A Gaussian mixture is fitted to each pixel's noisy values together with the means of two rings around it. Its parts
come to stand for the insides of phases and for their borders, and more are added for specks. The shot noise is
known, so Tweedie's formula turns that density into the posterior mean and variance of the true values.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.ndimage import convolve
from scipy.special import softmax

from fewphoton_designer.arrays import Bools, Floats, Singles

# Set by trial on the emulsion and the tablet of `tests.benchmarks.maps`.
RINGS = (np.array([[0.6, 1, 0.6], [1, 0, 1], [0.6, 1, 0.6]]), np.pad(np.zeros((3, 3)), 1, constant_values=1.0))
PIXELS_A_PARAMETER = 2.0
MOST_PARTS = 16
MOST_FITTED = 12_000  # pixels
STEPS = 8
LEAST_SIGNAL = 0.02  # of the noise's variance, in any direction
SPECK_SHARE = 0.05
NEGLIGIBLE_CHANCE = 1e-12
VALUES_AT_A_TIME = 2**17  # stays in the processor's cache
FEWEST_AT_A_TIME = 256  # pixels

Noise = Callable[[Floats], Floats]
"""The covariance of a pixel's measured values, for its true ones."""


class Speck(NamedTuple):
    """What a lone pixel may hold."""

    mean: Floats
    covariance: Floats


class _Part(NamedTuple):
    log_weight: float  # with the density's normalisation
    mean: Floats
    whitening: Floats  # (features, features)
    correction: Floats  # (features, values): from whitened features to the expected noise
    variance: Floats  # (values,)


def _with_rings(image: Singles, measured: Bools) -> Singles:
    """(pixels, 3 × values), from (rows, columns, values)."""
    mean, parts = image[measured].mean(0), [image]
    for ring in RINGS:
        weight = convolve(measured.astype(np.float32), ring, mode="constant")[..., None] + np.float32(1e-6)
        parts.append(mean + convolve((image - mean) * measured[..., None], ring[..., None], mode="constant") / weight)
    return np.concatenate(parts, axis=2).reshape(measured.size, -1)


def _part(weight: float, mean: Floats, covariance: Floats, noise: Floats, pixels: float) -> _Part:
    """Few pixels may seem to vary by less than they do, so the fewer there are, the more signal is assumed."""
    ring_noises = (noise * (ring**2).sum() / ring.sum() ** 2 for ring in RINGS)
    to_noise_units = np.linalg.inv(np.linalg.cholesky(block_diag(noise, *ring_noises)))
    variances, axes = np.linalg.eigh(to_noise_units @ covariance @ to_noise_units.T)
    whitening = to_noise_units.T @ axes / np.sqrt(np.maximum(variances, 1 + LEAST_SIGNAL + len(mean) / pixels))
    correction = whitening[: len(noise)].T @ noise
    log_weight = np.log(weight) + np.linalg.slogdet(whitening)[1]
    return _Part(log_weight, mean, whitening, correction, np.diag(noise) - (correction**2).sum(0))


def _parts(features: Floats, chances: Floats, noise_at: Noise) -> list[_Part]:
    """From each pixel's chances of the parts, (pixels, parts)."""
    parts = []
    for weights in chances.T[chances.sum(0) >= min(1, chances.sum(0).max())]:
        mean = weights @ features / weights.sum()
        held = np.flatnonzero(weights > NEGLIGIBLE_CHANCE)
        spread = (features[held] - mean) * np.sqrt(weights[held, None] / weights.sum())
        covariance = spread.T @ spread
        parts.append(_part(weights.mean(), mean, covariance, noise_at(mean[: len(mean) // 3]), weights.sum()))
    return parts


def _speck_parts(features: Floats, specks: Sequence[Speck], noise_at: Noise) -> Iterator[_Part]:
    """A speck has nothing to do with its rings."""
    rings = features[:, features.shape[1] // 3 :]
    of_rings = (rings - rings.mean(0)).T @ (rings - rings.mean(0)) / len(rings)
    for mean, covariance in specks:
        noise = noise_at(mean)
        apart = block_diag(covariance + noise, of_rings)
        yield _part(SPECK_SHARE / len(specks), np.append(mean, rings.mean(0)), apart, noise, len(features))


def _whitened(features: Floats | Singles, parts: list[_Part]) -> Iterator[tuple[slice, Floats, Floats]]:
    """Some pixels at a time: which, (parts, pixels, features), and their chances of the parts, (parts, pixels)."""
    log_weights, whitenings = np.array([[p.log_weight] for p in parts]), np.array([p.whitening for p in parts])
    centres = np.array([[part.mean] for part in parts]) @ whitenings
    step = max(FEWEST_AT_A_TIME, VALUES_AT_A_TIME // centres.size)
    for rows in (slice(start, start + step) for start in range(0, len(features), step)):
        white = features[rows].astype(float) @ whitenings
        white -= centres
        yield rows, white, softmax(log_weights - np.vecdot(white, white) / 2, axis=0)


def _first_chances(local: Floats, parts: int) -> Floats:
    """By k-means, from pixels that are spread far apart."""
    rng, centres = np.random.default_rng(0), [local.mean(0)]
    for _ in range(parts - 1):
        distances = np.min([((local - centre) ** 2).sum(1) for centre in centres], axis=0) + 1e-300
        centres.append(local[rng.choice(len(local), p=distances / distances.sum())])
    means = np.array(centres)
    for _ in range(STEPS):
        chances = np.eye(parts)[((means**2).sum(1) - 2 * local @ means.T).argmin(1)]
        means = chances.T @ local / (chances.sum(0)[:, None] + 1e-300)
    return np.asarray(chances)


def smoothed(image: Singles, measured: Bools, noise_at: Noise, specks: Sequence[Speck]) -> tuple[Singles, Singles]:
    """Posterior means and variances, (pixels, values), from (rows, columns, values) in units of like size.

    Pixels that are not measured get nonsense.
    """
    features, values, rng = _with_rings(image, measured), image.shape[2], np.random.default_rng(0)
    fitted = features[rng.permutation(np.flatnonzero(measured))[:MOST_FITTED]].astype(float)
    count = int(np.clip(len(fitted) / (PIXELS_A_PARAMETER * features.shape[1] ** 2 / 2), 1, MOST_PARTS))
    chances = _first_chances(fitted[:, :values] + 2 * fitted[:, values : 2 * values], count)
    for _ in range(STEPS):
        parts = _parts(fitted, chances, noise_at)
        chances = np.hstack([each for *_, each in _whitened(fitted, parts)]).T
    parts += _speck_parts(fitted, specks, noise_at)

    mean, variance = np.zeros((2, len(features), values), np.float32)
    corrections, variances = np.array([part.correction for part in parts]), np.array([part.variance for part in parts])
    for rows, white, chances in _whitened(features, parts):
        noises = white @ corrections
        noise = np.einsum("kp,kpv->pv", chances, noises)
        mean[rows] = features[rows, :values] - noise
        variance[rows] = chances.T @ variances + np.einsum("kp,kpv->pv", chances, (noises - noise) ** 2)
    return mean, np.maximum(variance, 0)
