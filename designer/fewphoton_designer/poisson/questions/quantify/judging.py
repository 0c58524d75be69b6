"""From the amounts in a mixture to its fractions, or to the reason for none."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.inference.advice import ADVICE, MORE_MASKS
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.inference.doubts import floor_of
from fewphoton_designer.poisson.inference.judgement import (
    Judgement,
    background_share,
    fault_of,
    is_dark,
    is_spent,
    rows_at_a_time,
    verdict_of,
)
from fewphoton_designer.poisson.inference.masked import MaskedModel, masked_model
from fewphoton_designer.poisson.inference.results import Component, Limit, Reason, Result, components_of
from fewphoton_designer.poisson.inference.stability import sample_changed
from fewphoton_designer.poisson.inference.unmixing import Mixture, unmix
from fewphoton_designer.poisson.model.prior import TAIL_SCALES, Model
from fewphoton_designer.poisson.options import Criteria

LOOSEST_PRECISION = 0.1  # a fraction that is less sure than this says little more than the prior
SPARE_MASKS_TO_CHECK = 4  # beyond the amounts; with fewer, foreign bands are taken for library ones
UNEXPLAINED_BELOW = 1e-4  # chance of so poor a fit for a true mixture of the library
QUANTIFIED = "A mixture of the library's chemicals explains the counts."
QUANTIFIED_UNCHECKED = (
    "These fractions take it as given that the sample holds only the library's chemicals: "
    "these counts cannot check that. An adaptive run of a design with the default number of masks does."
)


@dataclass(frozen=True)
class Composition(Result):
    """`posterior` is each chemical's chance of being the main component."""


class Quantification(Judgement):
    def __init__(self, masked: MaskedModel, counts: MaskCounts, criteria: Criteria) -> None:
        super().__init__(masked.model, counts, criteria)
        self._precision = criteria.precision or LOOSEST_PRECISION
        self.mixture: Mixture = unmix(masked, counts)
        self.fraction, self.fraction_sd = self.mixture.fractions(self.mixture.covariance)
        # A precision that was asked for is held to the error bars. Otherwise the counts need only be informative.
        judged = self.mixture.covariance if criteria.precision else self.mixture.likely_covariance
        self._judged_sd = self.mixture.fractions(judged)[1]
        amounts, backgrounds = np.hsplit(self.mixture.amounts, [len(self.model.chemicals)])
        share = background_share(masked, amounts @ masked.baseline_hz[:-1], amounts @ masked.own_hz[:-1], backgrounds)
        self.no_light = is_dark(counts, self.model.priors @ masked.own_hz[:-1])
        foreign = np.where(self.mixture.fit_probability < UNEXPLAINED_BELOW, 1, self.mixture.foreign)
        self.stranger = foreign * (not criteria.closed_set)
        self.changed = sample_changed(counts, share, self.stranger >= criteria.confidence)

    def _is_precise(self, row: int) -> bool:
        return bool(self._judged_sd[row].max() <= self._precision)

    def _plain_reason(self, row: int) -> Reason:
        """Before asking whether more light would help."""
        if fault := fault_of(self.counts, row, float(self.no_light[row]), self.changed[row]):
            return fault
        if self.stranger[row] >= self.criteria.confidence:
            return "no_match"
        if self.mixture.only_background[row]:
            return "no_sample"
        return "" if self._is_precise(row) and self.stranger[row] < 0.5 else "too_few_photons"

    def reason(self, row: int) -> Reason:
        reason = self._plain_reason(row)
        return self.limit(row) or reason if reason == "too_few_photons" else reason

    def _checked(self, row: int) -> bool:
        return bool(self.stranger[row] <= 1 - self.criteria.confidence)

    def _has_spare_masks(self) -> bool:
        return len(self.counts.passed) > len(self.mixture.amounts.T) + SPARE_MASKS_TO_CHECK

    def is_final(self, row: int) -> bool:
        reason = self._plain_reason(row)
        return reason != "too_few_photons" if reason else self._checked(row) or not self._has_spare_masks()

    def limit(self, row: int) -> Limit:
        worst = self._judged_sd[row].argmax()
        if not is_spent(self._judged_sd[row, worst], self.mixture.shot_share[row, worst], self._precision):
            return ""
        return floor_of(self.model, self.fraction[row]) if self._has_spare_masks() else "too_few_masks"

    def is_unexpected(self, row: int) -> bool:
        return self._plain_reason(row) == "no_match"

    def _advice(self, row: int) -> str:
        reason, reached = self.reason(row), f"The fractions are known to ± {100 * self.fraction_sd[row].max():.2g}%."
        if not reason:
            return f"{QUANTIFIED if self._checked(row) else QUANTIFIED_UNCHECKED} {reached}"
        sentence = ADVICE[reason].format(best="these chemicals")
        if self._plain_reason(row) != "too_few_photons" or self._is_precise(row):
            return sentence
        if reason == "too_few_masks":
            sentence = MORE_MASKS
        return f"{reached} That is short of the {100 * self._precision:.3g}% asked for. {sentence}"

    def _components(self, row: int) -> tuple[Component, ...]:
        """Any of the chemicals might be the ghost, so each must stand out by more than chance would let one of them."""
        if self._plain_reason(row) not in ("", "too_few_photons") or self.stranger[row] >= 0.5:
            return ()
        fraction, sd = self.fraction[row], self.fraction_sd[row]
        sigmas = -ndtri((1 - self.criteria.confidence) / len(fraction))
        # Shot noise is Gaussian, but a misfit has heavy tails.
        shot_share = self.mixture.shot_share[row, : len(fraction)]
        sigmas *= np.sqrt(shot_share + (1 - shot_share) * TAIL_SCALES[-1] ** 2)
        return components_of(self.model.chemicals, fraction > sigmas * sd, fraction, sd)

    def belief(self, row: int) -> Floats:
        fractions: Floats = self.fraction[row]
        return fractions

    def results(self) -> Iterator[Composition]:
        spectrum_hz, spectrum_sd_hz = self.mixture.spectrum()
        count = len(self.model.chemicals)
        for row, fraction in enumerate(self.fraction):
            reason, stranger = self.reason(row), float(self.stranger[row])
            largest = self.mixture.chance_of_largest(row) * (1 - stranger)
            yield Composition(
                verdict=verdict_of(reason, "quantified"),
                reason=reason,
                advice=self._advice(row),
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
                components=self._components(row),
            )


def judge(model: Model, counts: MaskCounts, criteria: Criteria) -> Iterator[Quantification]:
    """In batches of rows."""
    masked, size = masked_model(model, counts.passed), rows_at_a_time(len(model.own_hz), len(counts.passed))
    for start in range(0, len(counts.counts), size):
        yield Quantification(masked, counts.rows(slice(start, start + size)), criteria)
