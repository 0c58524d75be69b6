"""The one posterior over what the sample is, for any list of exposures.

Every candidate is weighed at two scales of its misfit. Unless the set is closed, it is also the centre of three kinds
of stranger, and blends of the chemicals stand beside them with strangers of their own. Two more hypotheses are
background with no sample, and no light at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.inference.blends.weighing import Blends, weigh_blends
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.inference.fitting import Fits, full_fit
from fewphoton_designer.poisson.inference.masked import MaskedModel, log_no_light
from fewphoton_designer.poisson.inference.shortlist import Shortlist, shortlist
from fewphoton_designer.poisson.model.blends import hosts_within, trace_limits
from fewphoton_designer.poisson.model.learning import scatters
from fewphoton_designer.poisson.model.prior import LIBRARY_KINDS, Model
from fewphoton_designer.poisson.model.strangers import HIDDEN_FOREIGN_SHARE, STRANGER_WEIGHTS, Kinds, suspect_glow

# Judgements: an empty holder and a closed shutter are rare, and soon show.
NO_SAMPLE_PRIOR = 0.01
NO_LIGHT_PRIOR = 3e-3
ALL_KINDS = LIBRARY_KINDS + len(STRANGER_WEIGHTS)
# A chemical with a trace of others counts as that chemical, up to this many times the chance that it is pure. Beyond
# that the counts speak for the trace, and it counts as a mixture.
TRACE_ODDS = 4.0
HIDDEN_ODDS = 100.0  # the same for a blend that the chemical's own scatter could hide


@dataclass(frozen=True, eq=False)
class Posterior:
    """All probabilities but `no_light` suppose that there is light."""

    masked: MaskedModel
    kinds: Kinds
    shortlist: Shortlist
    fits: Fits
    blends: Sequence[Blends]  # one a row, or none if there can be none
    log_weights: Floats  # (rows, candidates, kinds)
    blended: Floats  # (rows,): that it is a blend of library chemicals, however slight
    near_blend: Floats  # (rows,): that it is a stranger near such a blend
    no_light: Floats  # (rows,)

    @cached_property
    def weights(self) -> Floats:
        return np.exp(self.log_weights)

    @cached_property
    def log_pure(self) -> Floats:
        """(rows, candidates): that the sample is that candidate and nothing else."""
        logs: Floats = np.logaddexp.reduce(self.log_weights[..., :LIBRARY_KINDS], axis=-1)
        return logs

    @cached_property
    def alone(self) -> list[tuple[Ints, Floats]]:
        """For each row's blends, (subsets, draws): the chemical that each may count as, and how far it does."""
        model, found = self.masked.model, []
        for row, blends in enumerate(self.blends):
            leader, hidden_in = int(self.log_pure[row, :-1].argmax()), blends.hidden_in
            host = hosts_within(trace_limits, model, blends.members, blends.drawn_fractions, leader)
            is_hidden, chances = hidden_in >= 0, blends.weights * self.blended[row]
            host, is_trace = np.where(is_hidden, hidden_in, host), (host >= 0) & ~is_hidden
            pure, hidden = np.exp(self.log_pure[row]), self._by_host(host, chances * is_hidden)
            of_hidden = _share_within(HIDDEN_ODDS * pure, hidden)
            of_traces = _share_within(TRACE_ODDS * (pure + of_hidden * hidden), self._by_host(host, chances * is_trace))
            found.append((host, is_hidden * of_hidden[host] + is_trace * of_traces[host]))
        return found

    @cached_property
    def _strayed(self) -> Floats:
        """(rows,): half the chance of blends that the counts speak for, yet a scattered chemical might mimic.

        It is counted with the strangers, so that such a sample gets neither a name nor components.
        """
        model, chance = self.masked.model, np.zeros(len(self.blended))
        for row, (blends, (_, share)) in enumerate(zip(self.blends, self.alone, strict=True)):
            beyond = (blends.weights * (1 - share))[blends.hidden_in >= 0].sum() * self.blended[row]
            if beyond and scatters(model, int(self.log_pure[row, :-1].argmax())):
                chance[row] = beyond / 2
        return chance

    def _by_host(self, host: Ints, chances: Floats) -> Floats:
        """(candidates,). A host of -1 adds to the last, so its chances must be zero."""
        candidates = self.log_pure.shape[1]
        return np.asarray(np.bincount(host.ravel() % candidates, chances.ravel(), candidates), float)

    @cached_property
    def traces(self) -> Floats:
        """(rows, candidates): the chance of the blends that count as that chemical."""
        traces = np.zeros_like(self.log_pure)
        for row, (host, share) in enumerate(self.alone):
            traces[row] = self._by_host(host, share * self.blends[row].weights * self.blended[row])
        return traces

    @cached_property
    def probabilities(self) -> Floats:
        """(rows, candidates). With `mixture` and `stranger` they sum to one."""
        chances: Floats = np.exp(self.log_pure) + self.traces
        return chances

    @cached_property
    def mixture(self) -> Floats:
        """(rows,): that it is two or more library chemicals."""
        chance: Floats = np.maximum(self.blended - self.traces.sum(1) - self._strayed, 0)
        return chance

    @cached_property
    def stranger(self) -> Floats:
        """(rows,): that it is, or holds, something that the library lacks."""
        chance: Floats = self.weights[..., LIBRARY_KINDS:].sum((1, 2)) + self.near_blend + self._strayed
        return chance

    @cached_property
    def ranking(self) -> Ints:
        """(rows, chemicals), the likeliest first."""
        return np.lexsort((-self.log_pure[:, :-1], -self.probabilities[:, :-1]))

    def amounts(self, row: Ints | int, candidate: Ints | int) -> Floats:
        """(..., factors): a first estimate of the candidate's own amount and of its backgrounds'."""
        amounts: Floats = self.fits.amounts.take(self.shortlist.pair[row, candidate], 0)
        amounts[..., 0] *= self.shortlist.brightness[row, candidate]
        return amounts

    def pair_weights(self) -> Floats:
        """(pairs, kinds): each one's chance, with that of the candidates that it stands in for."""
        listed, weights = self.shortlist.listed, np.zeros(self.fits.misfit_scale.shape)
        np.add.at(weights, self.shortlist.pair[listed], self.weights[np.nonzero(listed)])
        return weights

    def centre(self, row: int) -> tuple[Floats, Floats]:
        """The amounts of the chemicals and of the backgrounds, in the best fit by the library."""
        if self.blends and self.mixture[row] > self.probabilities[row].sum():
            blends = self.blends[row]
            return blends.best_fractions() * (blends.kind_weights @ blends.linear.total), blends.backgrounds
        best = self.ranking[row, 0]
        amounts = self.amounts(row, best)
        return amounts[0] * (np.arange(self.ranking.shape[1]) == best), amounts[1:]

    @cached_property
    def pure_amounts(self) -> tuple[Floats, Floats]:
        """Mean and mean square of each chemical's amount if the sample is pure, (rows, chemicals)."""
        draws, moments = self.fits.draws, np.zeros((2, *self.log_pure.shape))
        listed = np.nonzero(self.shortlist.listed)
        pair, brightness = self.shortlist.pair[listed], self.shortlist.brightness[listed]
        kinds = np.exp(self.log_weights[listed][:, :LIBRARY_KINDS] - self.log_pure[listed][:, None])
        for power in (1, 2):
            given_kind = np.vecdot(draws.weights, draws.amounts[..., 0] ** power).reshape(self.fits.misfit_scale.shape)
            moments[power - 1][listed] = np.vecdot(given_kind[pair, :LIBRARY_KINDS], kinds) * brightness**power
        return moments[0, :, :-1], moments[1, :, :-1]


def _share_within(allowed: Floats, chance: Floats) -> Floats:
    share: Floats = allowed / (np.maximum(chance, allowed) + 1e-300)
    return share


def _kind_priors(model: Model, short: Shortlist, kinds: Kinds) -> tuple[Kinds, Floats]:
    """The kinds, with foreign ones if any pair may hide a foreign substance, and their logs, (pairs, kinds)."""
    may_hide = np.asarray(short.candidate == kinds.foreign_in, float)
    if kinds.foreign_in is None and not kinds.closed_set:
        may_hide = suspect_glow(model, short.candidate, np.exp(short.scores[:, 1:]))
        kinds = Kinds(foreign_regions=1, foreign_share=HIDDEN_FOREIGN_SHARE) if may_hide.any() else kinds
    weights = np.tile(kinds.weights, (len(may_hide), 1))
    weights[:, kinds.foreign] *= may_hide[:, None]
    with np.errstate(divide="ignore"):
        return kinds, np.log(weights)


def posterior(masked: MaskedModel, summed: MaskCounts, kinds: Kinds) -> Posterior:
    """Every hypothesis weighed against each row of counts."""
    model, rows, closed_set = masked.model, len(summed.counts), kinds.closed_set
    log_priors = np.log(model.priors if closed_set else np.append(model.priors, NO_SAMPLE_PRIOR))
    short = shortlist(masked, summed, log_priors)
    kinds, kind_priors = _kind_priors(model, short, kinds)
    covariance = np.array([masked.covariances(each, kinds) for each in short.candidate.tolist()])
    centres, pair_priors = masked.pure(short.candidate), kind_priors + log_priors[short.candidate, None]
    fits = full_fit(masked, summed, short.row, centres, short.scores, covariance, pair_priors, not closed_set)
    log_weights = np.full((rows, len(model.own_hz), len(kinds.weights)), -np.inf)
    # A candidate's strangers fit about as well as its stand-in's, and supposing so errs towards them.
    listed = np.nonzero(short.listed)
    log_weights[listed] = (fits.log_evidence + kind_priors)[short.pair[listed]] + log_priors[listed[1], None]
    log_weights[:, : len(log_priors), :LIBRARY_KINDS] += short.log_evidence[..., None]
    if not closed_set:
        # Background has no bands for a relative or a cousin to differ in.
        log_weights[:, -1, LIBRARY_KINDS:-1] = -np.inf
        # Aliens are much alike whichever candidate they are centred on, so the shortlist's stand for all.
        log_weights[..., -1] -= np.log(short.listed @ np.exp(log_priors))[:, None]

    blends, log_blends = [], np.full((rows, 2), -np.inf)
    if not closed_set and len(model.chemicals) > 1:
        log_pure = np.logaddexp.reduce(log_weights[..., :LIBRARY_KINDS], axis=2)
        pairs = short.pair[np.arange(rows), log_pure[:, :-1].argmax(1)]
        leaders = short.candidate[pairs]
        blends = weigh_blends(masked, summed, fits, pairs, leaders, np.logaddexp.reduce(log_pure, axis=1))
        log_blends = np.array([(each.log_evidence, np.logaddexp(*each.log_stranger_evidence)) for each in blends])

    log_light = np.logaddexp.reduce(np.hstack([log_weights.reshape(rows, -1), log_blends]), axis=1)
    log_dark = log_no_light(summed) + np.log(NO_LIGHT_PRIOR)
    no_light = np.exp(log_dark - np.logaddexp(log_dark, log_light))
    log_weights -= log_light[:, None, None]
    blended, near_blend = np.exp(log_blends.T - log_light)
    return Posterior(masked, kinds, short, fits, blends, log_weights, blended, near_blend, no_light)
