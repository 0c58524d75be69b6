"""What several spectra of one chemical teach: its typical spectrum, and how samples of it differ."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.sparse.linalg import svds

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.library.binning import Library
from fewphoton_designer.poisson.library.shapes import bernstein, position

# Set by trial on the sugars and polymers, whose replicates are the only measured ones at hand.
SHARED_DIRECTIONS = 8
OWN_DIRECTIONS = 4
POOL_WEIGHT = 6  # the other chemicals' variation counts as this many replicates of one's own
FOLDS = 5


@dataclass(frozen=True, eq=False)
class Replicates:
    """One entry for each chemical, then for each blank."""

    mean_hz: Floats  # (owners, channels)
    brightness_log_sd: Floats  # (owners,)
    directions_hz: Floats  # (owners, directions, channels), each one standard deviation
    scatter_hz: Floats  # (owners, channels): what the directions leave unexplained in unseen spectra


def _brightness(rows: Floats, smooth: Floats) -> Floats:
    """Each row's scale against their mean, judged on the bands, so that a background or a contaminant is not."""
    mean = rows.mean(0)
    by_total = rows.sum(1) / mean.sum()
    basis = np.vstack([mean, smooth * mean.mean()])
    # A featureless spectrum has no bands to judge by; the ridge leaves its scale with the total.
    ridge = np.diag(np.r_[0, np.full(len(smooth), 1e-2 * mean.sum() / len(smooth))])
    weights = np.tile(1 / (mean + mean.mean()), (len(rows), 1))
    for _ in range(4):
        weighted = basis * weights[:, None]
        fit = np.linalg.solve(weighted @ basis.T + ridge, weighted @ rows[..., None])[..., 0]
        misfit = (rows - fit @ basis) ** 2 / (mean + mean.mean())
        weights = 1 / (mean + mean.mean()) / (1 + misfit / (4 * misfit.mean(1, keepdims=True) + 1e-300))
    scale: Floats = np.clip(fit[:, 0], by_total / 3, by_total * 3)
    return scale


def _leading(residuals: Floats, count: int) -> tuple[Floats, Floats]:
    """Singular values and right vectors, padded with zeros to `count`."""
    if min(residuals.shape) > 20 * count and residuals.any():
        _, values, vectors = svds(residuals, count, v0=np.ones(min(residuals.shape)))
    else:
        _, values, vectors = np.linalg.svd(residuals, full_matrices=False)
    real = values[:count] > 1e-9
    missing = count - len(real)
    return np.pad(values[:count] * real, (0, missing)), np.pad(vectors[:count] * real[:, None], ((0, missing), (0, 0)))


def learn_replicates(library: Library) -> Replicates:
    sizes = np.bincount(library.owner)
    smooth = bernstein(position(library.edges_cm1, library.usable), 3) * library.usable
    mean_hz = np.array([library.rows_of(owner).mean(0) for owner in range(len(sizes))])
    totals_hz = mean_hz.sum(1, keepdims=True)
    log_sd = np.zeros(len(sizes))
    if sizes.max() == 1:
        return Replicates(mean_hz, log_sd, np.zeros((len(sizes), 0, mean_hz.shape[1])), np.zeros_like(mean_hz))

    residuals = np.zeros_like(library.rows_hz)
    for owner in np.flatnonzero(sizes > 1).tolist():
        rows = library.rows_of(owner)
        scale = _brightness(rows, smooth)
        log_sd[owner] = np.log(scale).std(ddof=1)
        # A new sample differs from the mean of n by more than those n do.
        inflation = np.sqrt((len(rows) + 1) / (len(rows) - 1))
        residuals[library.owner == owner] = (rows / scale[:, None] - mean_hz[owner]) / totals_hz[owner] * inflation
    owners, residuals = library.owner[sizes[library.owner] > 1], residuals[sizes[library.owner] > 1]

    values, shared = _leading(residuals, SHARED_DIRECTIONS)
    unseen = residuals.copy()
    for fold in range(min(FOLDS, len(residuals))):
        held = np.arange(len(residuals)) % FOLDS == fold
        # Few spectra of one chemical would give away the held one, as their residuals sum to zero.
        told = np.isin(owners, owners[held]) & (sizes[owners] < FOLDS)
        known = _leading(residuals * ~(held | told)[:, None], SHARED_DIRECTIONS)[1]
        unseen[held] -= residuals[held] @ known.T @ known

    directions = np.zeros((len(sizes), SHARED_DIRECTIONS + OWN_DIRECTIONS, mean_hz.shape[1]))
    scatter, pooled_scatter = np.zeros_like(mean_hz), (unseen**2).mean(0)
    for owner, size in enumerate(sizes):
        own, trust = residuals[owners == owner], (size - 1) / (size - 1 + POOL_WEIGHT)
        scores = own @ shared.T
        variance = trust * (scores**2).sum(0) / size + (1 - trust) * values**2 / len(residuals)
        directions[owner, :SHARED_DIRECTIONS] = np.sqrt(variance)[:, None] * shared
        if size > 1:
            own_values, own_vectors = _leading(own - scores @ shared, OWN_DIRECTIONS)
            directions[owner, SHARED_DIRECTIONS:] = np.sqrt(trust / size) * own_values[:, None] * own_vectors
        scatter[owner] = trust * (unseen[owners == owner] ** 2).sum(0) / size + (1 - trust) * pooled_scatter
    scatter_hz = np.sqrt(gaussian_filter1d(scatter, 1.0)) * totals_hz * library.usable
    return Replicates(mean_hz, log_sd, directions * totals_hz[:, None], scatter_hz)
