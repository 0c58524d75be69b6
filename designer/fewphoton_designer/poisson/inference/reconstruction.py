"""The sample's spectrum under the posterior."""

import numpy as np

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.inference.blends.weighing import Blends
from fewphoton_designer.poisson.inference.fitting import Fits
from fewphoton_designer.poisson.inference.posterior import Posterior
from fewphoton_designer.poisson.model.blends import blend_kinds
from fewphoton_designer.poisson.model.prior import LIBRARY_KINDS, Model, per_candidate

LEAST_WEIGHT = 1e-4  # of the hypotheses that are left out, together


def spectrum_of(found: Posterior) -> tuple[Floats, Floats]:
    """Mean and standard deviation in photons a second, (rows, channels)."""
    model, kinds = found.masked.model, found.weights.shape[2]
    weights = found.weights[found.row, found.candidate]
    weights = weights * (weights > LEAST_WEIGHT / len(model.own_hz))
    first, second = np.zeros((2, len(found.weights), model.channels))
    for candidate in np.unique(found.candidate[weights.any(1)]):
        cross, variance = found.masked.on_channels(candidate, found.kinds)
        for kind in np.flatnonzero(weights[found.candidate == candidate].any(0)):
            pairs = np.flatnonzero((found.candidate == candidate) & (weights[:, kind] > 0))
            mean, spread = _given_kind(model, found.fits, candidate, pairs * kinds + kind, cross[kind], variance[kind])
            first[found.row[pairs]] += weights[pairs, kind, None] * mean
            second[found.row[pairs]] += weights[pairs, kind, None] * (spread + mean**2)
    total = np.bincount(found.row, weights.sum(1))
    for row, blends in enumerate(found.blends):
        if (weight := found.blended[row] + found.near_blend[row]) > LEAST_WEIGHT:
            mean, spread = _given_blend(model, blends, found.near_blend[row] / weight)
            first[row] += weight * mean
            second[row] += weight * (spread + mean**2)
            total[row] += weight
    mean = first / total[:, None]
    return np.maximum(mean, 0), np.sqrt(np.maximum(second / total[:, None] - mean**2, 0))


def _variances(model: Model, fractions: Floats) -> Floats:
    """(kinds, channels), of a blend's misfit."""
    shares, parts = blend_kinds(model, fractions)
    variances: Floats = shares @ [part.variance() for part in parts]
    return variances


@per_candidate
def _variances_around(model: Model, chemical: int) -> Floats:
    """The same where the blends were weighed around one chemical, as most are."""
    return _variances(model, (np.arange(len(model.chemicals)) == chemical).astype(float))


def _given_blend(model: Model, blends: Blends, stranger: float) -> tuple[Floats, Floats]:
    """The misfit and the backgrounds' shapes count with their whole prior variance, which errs on the wide side."""
    weighted = blends.weights[..., None] * blends.amounts
    there, place = np.unique(blends.members, return_inverse=True)
    amounts, squares = blends.spread_out(weighted.sum(1)).sum(0), np.zeros((len(there), len(there)))
    np.add.at(squares, (place[..., None], place[:, None]), weighted.mT @ blends.amounts)
    own_hz, background_hz = amounts @ model.own_hz[:-1], blends.backgrounds @ model.backgrounds_hz
    variance = ((squares @ model.own_hz[there]) * model.own_hz[there]).sum(0) - own_hz**2
    main = int(blends.fractions.argmax())
    kinds = _variances_around(model, main) if blends.fractions[main] == 1 else _variances(model, blends.fractions)
    misfit = (1 - stranger) * blends.kind_weights @ kinds[:LIBRARY_KINDS] + stranger * kinds[LIBRARY_KINDS]
    variance += amounts.sum() ** 2 * misfit
    return own_hz + background_hz, variance + (model.glow_swell * background_hz) ** 2


def _given_kind(
    model: Model, fits: Fits, candidate: int, which: Ints, cross: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """`cross` is the misfit's covariance between masks and channels, and `variance` that in each channel."""
    draws, squared_scale = fits.draws, fits.misfit_scale.ravel()[which, None] ** 2
    to_misfit = (
        fits.whitening[which] * (squared_scale * fits.to_residuals[which // fits.misfit_scale.shape[1]])[:, None]
    )
    # The spectrum is linear in the amounts and in what the residuals say of the misfit.
    terms = np.concatenate([draws.amounts[which], draws.residuals[which] @ to_misfit], axis=-1)
    basis = np.vstack([model.own_hz[candidate], model.backgrounds_hz, cross])
    weights = draws.weights[which, :, None]
    centre = (weights * terms).sum(1)
    terms -= centre[:, None]
    covariance = (weights * terms).mT @ terms
    covariance[:, -len(cross) :, -len(cross) :] -= to_misfit.mT @ to_misfit
    return centre @ basis, ((covariance @ basis) * basis).sum(1) + squared_scale * variance
