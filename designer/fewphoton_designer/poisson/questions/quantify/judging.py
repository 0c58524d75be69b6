"""From the amounts in a mixture to its fractions, or to the reason for none."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.inference import advice
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.inference.judgement import (
    Judgement,
    background_share,
    fault_of,
    rows_at_a_time,
    verdict_of,
)
from fewphoton_designer.poisson.inference.posterior import MaskedModel, log_no_light
from fewphoton_designer.poisson.inference.results import Reason, Result
from fewphoton_designer.poisson.inference.stability import sample_changed
from fewphoton_designer.poisson.inference.unmixing import Mixture, unmix
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.options import Criteria

LOOSEST_PRECISION = 0.1  # a fraction that is less sure than this says little more than the prior
NO_LIGHT_BELOW = 0.005  # of the light that a typical mixture gives
SPARE_MASKS_TO_CHECK = 4  # beyond the amounts; with fewer, foreign bands are taken for library ones
UNEXPLAINED_BELOW = 1e-4  # chance of so poor a fit for a true mixture of the library


@dataclass(frozen=True)
class Composition(Result):
    """`posterior` is each chemical's chance of being the main component."""


class Quantification(Judgement):
    def __init__(self, masked: MaskedModel, counts: MaskCounts, criteria: Criteria) -> None:
        super().__init__(masked, counts, criteria)
        self.mixture: Mixture = unmix(masked, counts)
        self.fraction, self.fraction_sd = self.mixture.fractions()
        amounts, backgrounds = np.hsplit(self.mixture.amounts, [len(self.model.chemicals)])
        share = background_share(masked, amounts @ masked.baseline_hz[:-1], amounts @ masked.own_hz[:-1], backgrounds)
        expected = counts.live_s @ (self.model.priors @ masked.own_hz[:-1])
        excess = counts.counts.sum(1) - 2 * counts.dark_counts
        self.no_light = (log_no_light(counts) > -8 - len(counts.passed)) & (excess + 5 < NO_LIGHT_BELOW * expected)
        foreign = np.where(self.mixture.fit_probability < UNEXPLAINED_BELOW, 1, self.mixture.foreign)
        self.stranger = foreign * (not criteria.closed_set)
        self.changed = sample_changed(counts, share, self.stranger >= criteria.confidence)

    def reason(self, row: int) -> Reason:
        if fault := fault_of(self.counts, row, float(self.no_light[row]), self.changed[row]):
            return fault
        if self.stranger[row] >= self.criteria.confidence:
            return "no_match"
        if self.mixture.only_background[row]:
            return "no_sample"
        precise = self.fraction_sd[row].max() <= (self.criteria.precision or LOOSEST_PRECISION)
        return "" if precise and self.stranger[row] < 0.5 else "too_few_photons"

    def _checked(self, row: int) -> bool:
        return bool(self.stranger[row] <= 1 - self.criteria.confidence)

    def is_final(self, row: int) -> bool:
        can_check = len(self.counts.passed) > self.mixture.amounts.shape[1] + SPARE_MASKS_TO_CHECK
        reason = self.reason(row)
        return reason != "too_few_photons" if reason else self._checked(row) or not can_check

    def belief(self, row: int) -> Floats:
        fractions: Floats = self.fraction[row]
        return fractions

    def results(self) -> Iterator[Composition]:
        spectrum_hz, spectrum_sd_hz = self.mixture.spectrum()
        count = len(self.model.chemicals)
        for row, fraction in enumerate(self.fraction):
            reason, stranger = self.reason(row), float(self.stranger[row])
            success = advice.QUANTIFIED if self._checked(row) else advice.QUANTIFIED_UNCHECKED
            largest = self.mixture.chance_of_largest(row) * (1 - stranger)
            yield Composition(
                verdict=verdict_of(reason, "quantified"),
                reason=reason,
                advice=advice.ADVICE.get(reason, success),
                chemical="",
                best_match=self.model.chemicals[fraction.argmax()],
                confidence=float(largest[fraction.argmax()]),
                stranger_probability=stranger,
                posterior=largest,
                spectrum_hz=spectrum_hz[row],
                spectrum_sd_hz=spectrum_sd_hz[row],
                amount=self.mixture.amounts[row, :count],
                amount_sd=np.sqrt(np.diag(self.mixture.covariance[row])[:count]),
                fraction=fraction,
                fraction_sd=self.fraction_sd[row],
            )


def judge(model: Model, counts: MaskCounts, criteria: Criteria) -> Iterator[Quantification]:
    """In batches of rows."""
    masked, size = MaskedModel(model, counts.passed), rows_at_a_time(len(model.own_hz), len(counts.passed))
    for start in range(0, len(counts.counts), size):
        yield Quantification(masked, counts.rows(slice(start, start + size)), criteria)
