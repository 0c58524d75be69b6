"""The evidence for blends, on the scale of the pure chemicals' own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.inference.blends.linear import Linear, linearised
from fewphoton_designer.poisson.inference.blends.subsets import (
    LESSER_PRECISION,
    SUBSETS,
    TOTAL_PRECISION,
    likely_subsets,
    log_mass,
)
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.inference.fitting import Fits, full_fit, rough_fit
from fewphoton_designer.poisson.inference.masked import MaskedModel
from fewphoton_designer.poisson.inference.whitening import LowRankWhitening
from fewphoton_designer.poisson.model.blends import (
    BLEND_KIND_WEIGHTS,
    MOST_COMPONENTS,
    blend_kinds,
    hosts_within,
    log_size_priors,
    scatter_limits,
)
from fewphoton_designer.poisson.model.prior import LIBRARY_KINDS

POOL = 16  # chemicals among which subsets are searched
MOST_MOVES = 3
LEFT_OUT_NATS = 50.0
MOVED_CHI_SQUARE = 9.0  # a centre whose neighbourhood has a blend this much better is moved there


@dataclass(frozen=True, eq=False)
class Blends:
    """For one row of counts. Draws from the posterior over blends of library chemicals, which holds no pure ones."""

    fractions: Floats  # (chemicals,): the centre that they were weighed around
    backgrounds: Floats  # and its backgrounds' amounts
    linear: Linear  # around the centre, for each library kind
    kind_weights: Floats  # (library kinds,), summing to one
    members: Ints  # (subsets, size)
    amounts: Floats  # (subsets, draws, size), in units of the library's spectra
    weights: Floats  # (subsets, draws), summing to one
    hidden_in: Ints  # (subsets, draws): the chemical whose own scatter would hide the rest, or -1
    log_evidence: float  # prior included
    log_stranger_evidence: Floats  # (2,): with all the components only relatives of the library's, or the lesser ones

    def spread_out(self, values: Floats) -> Floats:
        """(subsets, chemicals), from values for each member."""
        dense = np.zeros((len(self.members), len(self.fractions)))
        np.add.at(dense, (np.arange(len(dense))[:, None], self.members), values)
        return dense

    def summed(self, values: Floats) -> Floats:
        """(chemicals,): the same, added up over the subsets."""
        return np.asarray(np.bincount(self.members.ravel(), values.ravel(), len(self.fractions)), float)

    @cached_property
    def drawn_fractions(self) -> Floats:
        shares: Floats = self.amounts / self.amounts.sum(2, keepdims=True)
        return shares

    def best_fractions(self) -> Floats:
        """(chemicals,): the mean in the likeliest subset."""
        best = self.weights.sum(1).argmax()
        mean = self.weights[best] @ self.drawn_fractions[best]
        return np.bincount(self.members[best], mean / mean.sum(), len(self.fractions)).astype(float)


def _pool(linear: Linear, fractions: Floats, log_priors: Floats) -> Ints:
    """(fits, chemicals): the centre's own, and those that would best join them."""
    if fractions.shape[1] <= POOL:
        return np.broadcast_to(np.arange(fractions.shape[1]), fractions.shape)
    largest = np.argsort(-fractions, axis=1)[:, :MOST_COMPONENTS, None]
    own = np.take_along_axis(linear.columns * (fractions > 0)[..., None], largest, 1)
    rest = LowRankWhitening(np.zeros_like(linear.target), own)
    columns, target = rest(linear.columns), rest(linear.target[:, None])
    masses = log_mass((columns**2).sum(2) + LESSER_PRECISION, (columns @ target.mT)[..., 0]) + log_priors
    return np.argsort(-np.where(fractions > 0, np.inf, masses), axis=1, kind="stable")[:, :POOL]


def _around(
    masked: MaskedModel, live_s: Floats, fits: Fits, pairs: Ints, leaders: Ints, fractions: Floats, kind_weights: Floats
) -> list[Blends]:
    """Around these pairs of the fits, under their first kinds."""
    model, kinds, log_priors = masked.model, len(kind_weights), np.log(masked.model.priors)
    which = (pairs[:, None] * fits.misfit_scale.shape[1] + np.arange(kinds)).ravel()
    centres = fractions.repeat(kinds, axis=0)
    linear = linearised(masked, live_s.repeat(kinds, axis=0), fits, which, centres)
    pool = _pool(linear, centres, log_priors)
    columns = np.take_along_axis(linear.columns, pool[..., None], 1)
    pull = (columns @ linear.target[..., None])[..., 0]
    members, amounts, log_weights = likely_subsets(columns @ columns.mT, pull, log_priors[pool], log_size_priors(model))
    members, amounts = pool[np.arange(len(pool))[:, None, None], members], amounts * linear.total[:, None, None, None]
    # The centre's own evidence is known in full, which puts its neighbours' on the same scale.
    centre = (centres[:, None] @ linear.columns)[:, 0]
    at_centre = log_mass(np.vecdot(centre, centre) + TOTAL_PRECISION, np.vecdot(centre, linear.target))
    scale = fits.draws.log_evidence[which] - at_centre + np.tile(np.log(kind_weights), len(pairs))
    log_weights += scale[:, None, None]
    members, amounts = (
        members.reshape(len(pairs), -1, members.shape[2]),
        amounts.reshape(len(pairs), -1, *amounts.shape[2:]),
    )
    log_weights = log_weights.reshape(len(pairs), -1, log_weights.shape[2])
    library, found = slice(LIBRARY_KINDS * SUBSETS), []
    for index, (pair, leader) in enumerate(zip(pairs, leaders, strict=True)):
        drawn = amounts[index] / amounts[index].sum(2, keepdims=True)
        hidden_in = hosts_within(scatter_limits, model, members[index], drawn, leader)
        # A rival's own evidence stands for the blends that its scatter hides, and a chemical's strangers for theirs.
        left_out = hidden_in >= 0
        left_out[library] &= hidden_in[library] != leader
        weighed = log_weights[index] - LEFT_OUT_NATS * left_out
        log_kinds = np.logaddexp.reduce(weighed.reshape(kinds, -1), axis=1)
        total = float(np.logaddexp.reduce(log_kinds[:LIBRARY_KINDS]))
        blends = Blends(
            fractions=fractions[index],
            backgrounds=fits.amounts[pair, 1:],
            linear=linear(slice(index * kinds, index * kinds + LIBRARY_KINDS)),
            kind_weights=np.exp(log_kinds[:LIBRARY_KINDS] - total),
            members=members[index, library],
            amounts=amounts[index, library],
            weights=np.exp(weighed[library] - total),
            hidden_in=hidden_in[library],
            log_evidence=total,
            log_stranger_evidence=log_kinds[LIBRARY_KINDS:] if kinds > LIBRARY_KINDS else np.full(2, -np.inf),
        )
        found.append(blends)
    return found


def _gain_by_moving(blends: Blends) -> float:
    """In chi-square, from the centre to the best blend."""
    columns, target, _ = blends.linear(blends.kind_weights.argmax())
    ends = np.array([blends.fractions, blends.best_fractions()]) @ columns
    explained = (ends @ target) ** 2 / (np.vecdot(ends, ends) + 1e-300)
    return float(explained[1] - explained[0])


def weigh_blends(
    masked: MaskedModel, summed: MaskCounts, fits: Fits, pairs: Ints, leaders: Ints, log_pure: Floats
) -> list[Blends]:
    """For each row: the pair that fitted its leading chemical, that chemical, and the evidence for all pure ones."""
    model = masked.model
    pure = (leaders[:, None] == np.arange(len(model.chemicals))).astype(float)
    found = _around(masked, summed.live_s, fits, pairs, leaders, pure, BLEND_KIND_WEIGHTS[:LIBRARY_KINDS])
    rows = np.flatnonzero([blends.log_evidence for blends in found] > log_pure)
    for _ in range(MOST_MOVES):
        if not len(rows):
            break
        fractions = np.array([found[row].best_fractions() for row in rows])
        centres = masked.blended(fractions)
        covariance = np.array([masked.covariances_of(*blend_kinds(model, each)) for each in fractions])
        scores = rough_fit(masked, summed, rows, centres).scores
        fits = full_fit(masked, summed, rows, centres, scores, covariance, np.log(BLEND_KIND_WEIGHTS))
        moved = _around(
            masked, summed.live_s[rows], fits, np.arange(len(rows)), leaders[rows], fractions, BLEND_KIND_WEIGHTS
        )
        for row, blends in zip(rows, moved, strict=True):
            found[row] = blends
        rows = rows[[_gain_by_moving(blends) > MOVED_CHI_SQUARE for blends in moved]]
    return found
