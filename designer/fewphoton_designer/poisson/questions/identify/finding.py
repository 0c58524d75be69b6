"""What the posterior makes of one row of counts: its verdict, its outcome, and what is still open."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Literal

import numpy as np
from scipy.special import ndtr, softmax

from fewphoton_designer.arrays import Bools
from fewphoton_designer.poisson.inference.blends.impurity import Impurity, resolutions
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.inference.doubts import Doubts, Strangers
from fewphoton_designer.poisson.inference.judgement import fault_of
from fewphoton_designer.poisson.inference.posterior import Posterior
from fewphoton_designer.poisson.inference.reconstruction import Reconstruction
from fewphoton_designer.poisson.inference.results import Limit, Reason, Verdict
from fewphoton_designer.poisson.model.likeness import inseparable
from fewphoton_designer.poisson.model.prior import LIBRARY_KINDS
from fewphoton_designer.poisson.options import Criteria
from fewphoton_designer.poisson.questions.identify.contents import Contents, contents_of, no_surer_than
from fewphoton_designer.poisson.questions.identify.rivals import imprecisions, rival_blends, rival_chemicals
from fewphoton_designer.poisson.questions.identify.swamping import is_swamped, varies

Outcome = Literal["", "pass", "fail", "undecided"]
EMPTY_ABOVE = 0.9  # giving up on no light or no sample names nothing, so it needs less than an identification
NO_LIGHT_PATIENCE_PHOTONS = 2e4  # that a typical chemical would have sent; the stated photon rate may be far too high
LOOK_ALIKES_ABOVE = 0.9  # the chance of one or the other, which neither has alone
# What a run works to unless it is told otherwise. Set by trial on `tests.benchmarks.purity`.
USUAL_IMPURITY = 0.25
USUAL_IMPURITY_PHOTONS = 11_000  # from the sample's bands; if that limit would take more, a looser one is stated
USUAL_PRECISION = 0.05  # of a mixture's fractions
MOST_UNLISTED = 0.03  # the share of a mixture that its components may leave over
MOST_RIVALS = 24


class Finding:
    def __init__(
        self, found: Posterior, counts: MaskCounts, row: int, criteria: Criteria, changed: bool, spectra: Reconstruction
    ) -> None:
        self.model, self.criteria = found.masked.model, criteria
        self._found, self._counts, self._row = found, counts, row
        self._blends = found.blends[row] if found.blends else None
        self._lit = 1 - found.no_light[row]
        self._fault: Reason = fault_of(counts, row, found.no_light[row], changed)
        self.probabilities, self.mixture = found.probabilities[row].copy(), float(found.mixture[row])
        self.stranger = float(found.stranger[row])
        self.best = int(found.centre(row)[0].argmax())
        if criteria.max_impurity and not self._is_sure(self.mixture) and self._is_within(self.best):
            # Whatever else may be there is within what was allowed.
            self.probabilities[self.best] += self.mixture
            self.mixture = 0.0
        if not self._fault and self._is_swamped(spectra):
            self._fault = "other_bands"

    def _is_swamped(self, spectra: Reconstruction) -> bool:
        model = self.model
        would_be_named = self._is_sure(self.probabilities[self.best]) and not self.criteria.closed_set
        if not (would_be_named and varies(model, self.best)):
            return False
        background_hz = self._found.centre(self._row)[1] @ model.backgrounds_hz
        return is_swamped(model, self.best, spectra.mean_hz[self._row] - background_hz)

    def _is_sure(self, chance: float) -> bool:
        return bool(chance * self._lit >= self.criteria.confidence)

    @cached_property
    def _impurity(self) -> Callable[[int], Impurity]:
        blends = self._found.blends[self._row]
        return cache(lambda chemical: Impurity(blends, chemical))

    def _chance_within(self, chemical: int, share: float) -> float:
        return self._impurity(chemical).chance_within(share) if self._blends else 1.0

    def _is_within(self, chemical: int) -> bool:
        """Of `max_impurity`."""
        return self._chance_within(chemical, self.criteria.max_impurity or 1) >= self.criteria.confidence

    @cached_property
    def verdict(self) -> Verdict:
        if self._fault:
            return "inconclusive"
        chances: dict[Verdict, float] = {
            "identified": self.probabilities[self.best],
            "mixture": self.mixture,
            "unknown": self.stranger,
        }
        likeliest = max(chances, key=lambda verdict: chances[verdict])
        return likeliest if self._is_sure(chances[likeliest]) and self.probabilities[-1] <= 0.5 else "inconclusive"

    @property
    def is_answered(self) -> bool:
        return self.verdict in ("identified", "mixture")

    @cached_property
    def _plain_reason(self) -> Reason:
        """Before asking whether more light would help."""
        if self.verdict != "inconclusive":
            return "" if self.is_answered else "no_match"
        if self._fault:
            return self._fault
        if self.probabilities[-1] > 0.5:
            return "no_sample"
        if self.look_alikes:
            return "look_alike"
        leads = self.probabilities[self.best] >= self.criteria.confidence * self.probabilities.sum()
        return "unchecked" if (leads or self.mixture > 0.5) and not self.criteria.closed_set else "too_few_photons"

    @property
    def reason(self) -> Reason:
        undecided = self._plain_reason in ("too_few_photons", "unchecked")
        return self.limit if undecided and self.limit else self._plain_reason

    @cached_property
    def look_alikes(self) -> tuple[int, ...]:
        """The two chemicals that no light would tell apart, if the sample or an unlisted part of it is one of them."""
        found, row = self._found, self._row
        if self.verdict == "mixture":
            chances = self.contents.presence * ~self.listed
        else:
            chances = (found.weights[row].sum(1) + found.traces[row])[:-1] * self._lit
        pair = np.argsort(-chances)[:2].tolist()
        torn = len(pair) == 2 and chances[pair].sum() > LOOK_ALIKES_ABOVE > chances[pair[0]] - chances[pair[1]]
        return tuple(pair) if torn and inseparable(self.model, *pair) else ()

    @cached_property
    def impurity_at_most(self) -> float | None:
        """Beside the best match. A mixture has one only where a limit was asked for."""
        asked = self.verdict == "mixture" and self.criteria.max_impurity
        if self.criteria.closed_set or not (self.verdict == "identified" or asked):
            return None
        if not self._blends:
            return 0.0
        limit = self._impurity(self.best).limit(self.criteria.confidence)
        # Rounding must not lift a limit that has been met above what was asked.
        return min(limit, self.criteria.max_impurity or 1) if self._is_within(self.best) else limit

    @cached_property
    def contents(self) -> Contents:
        foreign = 0.0 if self.is_answered else min(1 - self._lit * (1 - self.stranger - self.probabilities[-1]), 1)
        return contents_of(self._found, self._row, foreign)

    @cached_property
    def listed(self) -> Bools:
        """(chemicals,): those that are surely there."""
        is_named: Bools = (np.arange(len(self.model.chemicals)) == self.best) & self.is_answered
        return self.contents.presence >= self.criteria.confidence if self.verdict == "mixture" else is_named

    @property
    def unlisted_share(self) -> float:
        return float(self.contents.fraction[~self.listed].sum())

    def stated_contents(self) -> Contents:
        """With error bars that the counts alone would give."""
        if not self._blends:
            return self.contents
        known = self.listed | (np.arange(len(self.listed)) == self.best)
        least_sd = resolutions(self._blends, known)
        if self.verdict != "mixture":
            least_sd[self.best] = self._impurity(self.best).limit(ndtr(2)) / 2
        return no_surer_than(self.contents, least_sd)

    @cached_property
    def outcome(self) -> Outcome:
        criteria, found, row = self.criteria, self._found, self._row
        if not criteria.expect or self._fault:
            return "undecided" if criteria.expect else ""
        expected = self.model.chemicals.index(criteria.expect)
        if criteria.max_impurity:
            passes = self.is_answered and self.best == expected and self._is_within(expected)
            blends_that_would = found.blended[row] * self._chance_within(expected, criteria.max_impurity)
            may_pass = np.exp(found.log_pure[row, expected]) + blends_that_would
        else:
            passes, may_pass = self.verdict == "identified" and self.best == expected, self.probabilities[expected]
        fails = self._is_sure(1 - may_pass - self.probabilities[-1])
        return "pass" if passes else "fail" if fails else "undecided"

    @cached_property
    def open_impurity(self) -> float | None:
        """The limit on impurity that is still to be shown or refuted, if any."""
        asked = self.criteria.max_impurity
        if not self._blends or self.outcome in ("pass", "fail"):
            return None
        if asked:
            settled = self._is_within(self.best) or (self.verdict == "mixture" and not self.criteria.expect)
            return None if settled else asked
        if self.verdict != "identified":
            return None
        photons = self._counts.live_s[self._row].sum() * self.contents.amount @ self.model.own_hz[:-1].sum(1)
        needed = photons * ((self.impurity_at_most or 0) / USUAL_IMPURITY) ** 2
        return USUAL_IMPURITY if photons < needed < USUAL_IMPURITY_PHOTONS else None

    @property
    def _precision(self) -> float:
        """A failed drum needs only to say what is in it."""
        return self.criteria.precision or (1 if self.outcome == "fail" else USUAL_PRECISION)

    @cached_property
    def is_unresolved(self) -> bool:
        """Whether a mixture's components or fractions are not yet known well enough."""
        if self.verdict != "mixture" or self.outcome == "pass" or self.look_alikes:
            return False
        return self.unlisted_share > MOST_UNLISTED or self.contents.fraction_sd.max() > self._precision

    @cached_property
    def is_final(self) -> bool:
        if self._plain_reason == "no_light":
            sent = self._counts.live_s[self._row].sum() * np.median(self.model.spectra_hz.sum(1))
            return bool(sent > NO_LIGHT_PATIENCE_PHOTONS and 1 - self._lit > EMPTY_ABOVE)
        if self._plain_reason == "no_sample":
            return bool(self.probabilities[-1] > EMPTY_ABOVE)
        if self.is_answered:
            return not (self.open_impurity or self.is_unresolved)
        return self._plain_reason not in ("too_few_photons", "unchecked")

    @cached_property
    def limit(self) -> Limit:
        if self.is_final or self._plain_reason in ("no_light", "no_sample"):
            return ""
        return self.doubts.limit(self._counts, self._row, self.criteria.confidence)

    @cached_property
    def doubts(self) -> Doubts:
        found, row = self._found, self._row
        amounts, backgrounds = found.centre(row)
        fractions, is_blend = amounts / amounts.sum(), np.count_nonzero(amounts) > 1
        rivals = [rival_chemicals(found, row, fractions)]
        strangers = Strangers(tuple(fractions))
        if (kinds := found.kinds).foreign_regions and not is_blend:
            region = int(found.log_weights[row, self.best, LIBRARY_KINDS:].argmax()) // LIBRARY_KINDS
            if region < kinds.foreign_regions:
                strangers = Strangers(tuple(fractions), kinds.foreign_share, (region, kinds.foreign_regions))
        if blends := self._blends:
            if self.is_unresolved or not (is_blend or self.is_answered):
                rivals.append(rival_blends(found, row, fractions))
            if share := self.open_impurity:
                chance = self._chance_within(self.best, share)
                rivals.append((self._impurity(self.best).hardest(share)[None], np.array([min(chance, 1 - chance)])))
            if self.is_unresolved:
                rivals.append(imprecisions(blends, fractions, self._precision, self.criteria.confidence))
            if is_blend and blends.log_stranger_evidence.argmax():
                strangers = Strangers(tuple(fractions * (fractions < fractions.max())))
        others, chances = (np.concatenate(part) for part in zip(*rivals, strict=True))
        kept = np.argsort(-chances)[:MOST_RIVALS]
        stranger = 0.0 if self.is_answered else self.stranger
        own_kinds = (
            found.blends[row].kind_weights if is_blend else softmax(found.log_weights[row, self.best, :LIBRARY_KINDS])
        )
        rest = strangers, stranger, float(own_kinds[-1])
        return Doubts(self.model, amounts, backgrounds, others[kept] - fractions, chances[kept], *rest)
