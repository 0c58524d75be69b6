"""What several spectra of one chemical teach: its typical spectrum, and how samples of it differ."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.sparse.linalg import svds

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.library.binning import Library
from fewphoton_designer.poisson.library.shapes import bernstein, position

# Set by trial on the sugars, polymers and plastics, whose replicates are the only measured ones at hand.
SHARED_DIRECTIONS = 8
OWN_DIRECTIONS = 1
STRAY_DIRECTIONS = 16
# The other chemicals' variation counts as this many replicates of one's own. Few libraries have as many, so
# a class whose few samples happened to scatter widely does not take in the others'.
POOL_WEIGHT = 60
FOLDS = 5
STEADY_QUANTILE = 0.25  # a band is the chemical's own if three replicates in four have it
USUAL_WITHIN = 1.6  # times the median replicate's squared distance from the typical spectrum
STRAY_FROM = 3.0
STRAY_INFLATION = 2.0  # of their directions, since the next sample may have more of the same dye
STRAY_SHARE = 0.15  # of the samples, at least
ANYWHERE_SHARE = 0.5  # of the strays' unexplained variance, since the next dye's bands may be anywhere


class Variation(NamedTuple):
    directions: Floats  # (owners, directions, channels), each one standard deviation
    scatter: Floats  # (owners, channels): what the directions leave unexplained in unseen spectra


@dataclass(frozen=True, eq=False)
class Replicates:
    """One entry for each chemical, then for each blank. Variations are in photons a second."""

    typical_hz: Floats  # (owners, channels)
    steady_hz: Floats  # the same without the bands that only some replicates have
    brightness_log_sd: Floats  # (owners,)
    usual: Variation
    stray: Variation  # what the odd dyed, filled or fouled sample adds; any chemical's may, so it favours none


def _brightness(rows: Floats, typical: Floats, smooth: Floats) -> Floats:
    """Each row's scale against the typical one, judged on the bands, so that a background or a contaminant is not."""
    lit = np.maximum(typical, 0)
    by_total = np.maximum(rows, 0).sum(1) / lit.sum() + 1e-9
    basis = np.vstack([typical, smooth * lit.mean()])
    # A featureless spectrum has no bands to judge by; the ridge leaves its scale with the total.
    ridge = np.diag(np.r_[0, np.full(len(smooth), 1e-2 * lit.sum() / len(smooth))])
    weights = np.tile(1 / (lit + lit.mean()), (len(rows), 1))
    for _ in range(4):
        weighted = basis * weights[:, None]
        fit = np.linalg.solve(weighted @ basis.T + ridge, weighted @ rows[..., None])[..., 0]
        misfit = (rows - fit @ basis) ** 2 / (lit + lit.mean())
        weights = 1 / (lit + lit.mean()) / (1 + misfit / (4 * misfit.mean(1, keepdims=True) + 1e-300))
    scale: Floats = np.clip(fit[:, 0], by_total / 5, by_total * 3)
    return scale


def _typical(rows: Floats, smooth: Floats) -> tuple[Floats, Floats, Floats]:
    """Their mean, in which strays count for little; each row's scale against it; and how far each strays."""
    typical = rows.mean(0)
    for _ in range(3):
        scale = _brightness(rows, typical, smooth)
        scale /= scale.mean()
        distance = ((rows / scale[:, None] - typical) ** 2).sum(1) + 1e-300
        distance /= np.median(distance)
        weights = np.minimum(USUAL_WITHIN / distance, 1)
        typical = weights @ rows / (weights @ scale)
    return typical, scale, distance


def _leading(residuals: Floats, count: int) -> tuple[Floats, Floats]:
    """Singular values and right vectors, padded with zeros to `count`."""
    if min(residuals.shape) > 20 * count and residuals.any():
        _, values, vectors = svds(residuals, count, v0=np.ones(min(residuals.shape)))
    else:
        _, values, vectors = np.linalg.svd(residuals, full_matrices=False)
    real = values[:count] > 1e-9
    missing = count - len(real)
    return np.pad(values[:count] * real, (0, missing)), np.pad(vectors[:count] * real[:, None], ((0, missing), (0, 0)))


def _unseen(residuals: Floats, owners: Ints, count: int) -> Floats:
    """What so many directions, learned without it, leave of each residual."""
    unseen, sizes = residuals.copy(), np.bincount(owners)
    for fold in range(min(FOLDS, len(residuals))):
        held = np.arange(len(residuals)) % FOLDS == fold
        # Few spectra of one chemical would give away the held one, as their residuals sum to zero.
        told = np.isin(owners, owners[held]) & (sizes[owners] < FOLDS)
        known = _leading(residuals * ~(held | told)[:, None], count)[1]
        unseen[held] -= residuals[held] @ known.T @ known
    return unseen


def _usual(residuals: Floats, owners: Ints, sizes: Ints) -> Variation:
    """Each owner's own, leaning on the others' where it has few replicates."""
    (values, shared), unseen = _leading(residuals, SHARED_DIRECTIONS), _unseen(residuals, owners, SHARED_DIRECTIONS)
    directions = np.zeros((len(sizes), SHARED_DIRECTIONS + OWN_DIRECTIONS, residuals.shape[1]))
    scatter, pooled_scatter = np.zeros_like(directions[:, 0]), (unseen**2).mean(0)
    for owner, size in enumerate(sizes):
        own, trust = residuals[owners == owner], (size - 1) / (size - 1 + POOL_WEIGHT)
        scores = own @ shared.T
        variance = trust * (scores**2).sum(0) / size + (1 - trust) * values**2 / len(residuals)
        directions[owner, :SHARED_DIRECTIONS] = np.sqrt(variance)[:, None] * shared
        if size > 1:
            own_values, own_vectors = _leading(own - scores @ shared, OWN_DIRECTIONS)
            directions[owner, SHARED_DIRECTIONS:] = np.sqrt(trust / size) * own_values[:, None] * own_vectors
        scatter[owner] = trust * (unseen[owners == owner] ** 2).sum(0) / size + (1 - trust) * pooled_scatter
    return Variation(directions, np.sqrt(gaussian_filter1d(scatter, 1.0)))


def _stray(excess: Floats, owners: Ints) -> Variation:
    """One for all owners."""
    strays = excess.any(1)
    if not strays.any():
        return Variation(np.zeros((1, 0, excess.shape[1])), np.zeros_like(excess[:1]))
    count, excess = max(strays.sum(), STRAY_SHARE * len(excess)), excess[strays]
    values, vectors = _leading(excess, STRAY_DIRECTIONS)
    scatter = gaussian_filter1d((_unseen(excess, owners[strays], STRAY_DIRECTIONS) ** 2).sum(0) / count, 1.0)
    scatter += ANYWHERE_SHARE * (scatter.mean() - scatter)
    return Variation(STRAY_INFLATION * (values[:, None] * vectors)[None] / np.sqrt(count), np.sqrt(scatter)[None])


def learn_replicates(library: Library, rows_hz: Floats) -> Replicates:
    """From a row for each of the library's spectra."""
    sizes, typical_hz = np.bincount(library.owner), library.means(rows_hz)
    log_sd, steady_hz = np.zeros(len(sizes)), typical_hz.copy()
    if sizes.max() == 1:
        none = Variation(np.zeros((len(sizes), 0, rows_hz.shape[1])), np.zeros_like(typical_hz))
        return Replicates(typical_hz, steady_hz, log_sd, none, none)

    smooth = bernstein(position(library.edges_cm1, library.usable), 3) * library.usable
    residuals, distances = np.zeros_like(rows_hz), np.ones((len(rows_hz), 1))
    for owner in np.flatnonzero(sizes > 1).tolist():
        members = library.owner == owner
        typical_hz[owner], scale, distances[members, 0] = _typical(rows_hz[members], smooth)
        steady_hz[owner] = np.quantile(rows_hz[members] / scale[:, None], STEADY_QUANTILE, axis=0)
        log_sd[owner] = np.log(scale).std(ddof=1)
        # A new sample differs from the mean of n by more than those n do.
        inflation = np.sqrt((sizes[owner] + 1) / (sizes[owner] - 1))
        residuals[members] = (rows_hz[members] / scale[:, None] - typical_hz[owner]) * inflation
    totals_hz, repeated = np.maximum(typical_hz, 0).sum(1, keepdims=True), sizes[library.owner] > 1
    owners, distances = library.owner[repeated], distances[repeated]
    residuals = residuals[repeated] / totals_hz[owners]

    def in_hz(shares: Variation) -> Variation:
        return Variation(shares.directions * totals_hz[:, None], shares.scatter * totals_hz * library.usable)

    usual = _usual(residuals * np.sqrt(np.minimum(USUAL_WITHIN / distances, 1)), owners, sizes)
    stray = _stray(residuals * np.sqrt(np.maximum(1 - STRAY_FROM / distances, 0)), owners)
    return Replicates(typical_hz, steady_hz, log_sd, in_hz(usual), in_hz(stray))
