"""The sample's spectrum under the posterior."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.inference.posterior import Posterior
from fewphoton_designer.poisson.model.blends import blend_kinds
from fewphoton_designer.poisson.model.prior import LIBRARY_KINDS, Model, per_candidate

LEAST_WEIGHT = 1e-4  # of the hypotheses that are left out, together


class Reconstruction:
    """In photons a second, (rows, channels). The mean alone is much the cheaper, and is all that a verdict may need."""

    def __init__(self, found: Posterior) -> None:
        self._found = found

    @cached_property
    def _parts(self) -> list["_OfKind | _OfBlends"]:
        found, model = self._found, self._found.masked.model
        shortlist, weights = found.shortlist, found.pair_weights()
        weighty = weights > LEAST_WEIGHT / len(model.own_hz)
        parts: list[_OfKind | _OfBlends] = []
        for candidate in np.unique(shortlist.candidate[weighty.any(1)]):
            for kind, chosen in enumerate(weighty.T & (shortlist.candidate == candidate)):
                if chosen.any():
                    parts.append(_OfKind(found, np.flatnonzero(chosen), kind, weights[chosen, kind, None]))
        blended = np.flatnonzero(found.blended + found.near_blend > LEAST_WEIGHT)
        return parts + [_OfBlends(found, row) for row in blended.tolist()]

    def _averaged(self, values: Iterable[Floats]) -> Floats:
        rows = len(self._found.weights)
        sums, total = np.zeros((rows, self._found.masked.model.channels)), np.zeros((rows, 1))
        for part, value in zip(self._parts, values, strict=True):
            sums[part.rows] += part.weights * value
            total[part.rows] += part.weights
        return sums / total

    @cached_property
    def _signed_mean_hz(self) -> Floats:
        return self._averaged(part.mean_hz for part in self._parts)

    @cached_property
    def mean_hz(self) -> Floats:
        return np.maximum(self._signed_mean_hz, 0)

    @cached_property
    def sd_hz(self) -> Floats:
        squares = self._averaged(part.variance() + part.mean_hz**2 for part in self._parts)
        return np.sqrt(np.maximum(squares - self._signed_mean_hz**2, 0))


def _variances(model: Model, fractions: Floats) -> Floats:
    """(kinds, channels), of a blend's misfit."""
    shares, parts = blend_kinds(model, fractions)
    variances: Floats = shares @ [part.variance() for part in parts]
    return variances


@per_candidate
def _variances_around(model: Model, chemical: int) -> Floats:
    """The same where the blends were weighed around one chemical, as most are."""
    return _variances(model, (np.arange(len(model.chemicals)) == chemical).astype(float))


class _OfBlends:
    """The spectrum of one row if it is a blend, or a stranger near one."""

    def __init__(self, found: Posterior, row: int) -> None:
        self.rows, self.weights = row, found.blended[row] + found.near_blend[row]
        self._model, self._blends = model, blends = found.masked.model, found.blends[row]
        self._stranger = found.near_blend[row] / self.weights
        self._weighted = blends.weights[..., None] * blends.amounts
        self._amounts = blends.summed(self._weighted.sum(1))
        self._own_hz, self._background_hz = self._amounts @ model.own_hz[:-1], blends.backgrounds @ model.backgrounds_hz
        self.mean_hz = self._own_hz + self._background_hz

    def variance(self) -> Floats:
        """The misfit and the backgrounds' shapes count with their whole prior variance, which errs on the wide side."""
        model, blends, stranger = self._model, self._blends, self._stranger
        there, place = np.unique(blends.members, return_inverse=True)
        squares = np.zeros((len(there), len(there)))
        np.add.at(squares, (place[..., None], place[:, None]), self._weighted.mT @ blends.amounts)
        of_amounts = ((squares @ model.own_hz[there]) * model.own_hz[there]).sum(0) - self._own_hz**2
        main = int(blends.fractions.argmax())
        kinds = _variances_around(model, main) if blends.fractions[main] == 1 else _variances(model, blends.fractions)
        misfit = (1 - stranger) * blends.kind_weights @ kinds[:LIBRARY_KINDS] + stranger * kinds[LIBRARY_KINDS]
        of_backgrounds = (model.glow_swell * self._background_hz) ** 2
        variance: Floats = of_amounts + self._amounts.sum() ** 2 * misfit + of_backgrounds
        return variance


class _OfKind:
    """The spectra of these pairs, which share a candidate, if each is of this kind.

    A spectrum is linear in the amounts, and in what the residuals say of the misfit.
    """

    def __init__(self, found: Posterior, pairs: Ints, kind: int, weights: Floats) -> None:
        model, fits, candidate = found.masked.model, found.fits, found.shortlist.candidate[pairs[0]]
        self.rows, self.weights = found.shortlist.row[pairs], weights
        self._draws, self._which = fits.draws, pairs * len(found.kinds.weights) + kind
        cross, variance = (each[kind] for each in found.masked.on_channels(candidate, found.kinds))
        squared_scale = fits.misfit_scale[pairs, kind, None] ** 2
        self._to_misfit = fits.whitening[self._which] * (squared_scale * fits.to_residuals[pairs])[:, None]
        self._factors_hz, self._cross = np.vstack([model.own_hz[candidate], model.backgrounds_hz]), cross
        self._prior_variance = squared_scale * variance
        of_draws = fits.draws.weights[self._which, None]
        self._amounts = of_draws @ fits.draws.amounts[self._which]
        self._residuals = of_draws @ fits.draws.residuals[self._which]
        self.mean_hz = self._amounts[:, 0] @ self._factors_hz + (self._residuals @ self._to_misfit)[:, 0] @ cross

    def variance(self) -> Floats:
        draws, which, to_misfit = self._draws, self._which, self._to_misfit
        apart = [draws.amounts[which] - self._amounts, (draws.residuals[which] - self._residuals) @ to_misfit]
        terms, basis = np.concatenate(apart, axis=-1), np.vstack([self._factors_hz, self._cross])
        covariance = (draws.weights[which, :, None] * terms).mT @ terms
        covariance[:, len(self._factors_hz) :, len(self._factors_hz) :] -= to_misfit.mT @ to_misfit
        variance: Floats = np.einsum("pbc,bc->pc", covariance @ basis, basis) + self._prior_variance
        return variance
