"""From the posterior to a name, or to the reason for none."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.inference import advice
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.inference.judgement import (
    PosteriorJudgement,
    background_share,
    fault_of,
    rows_at_a_time,
    verdict_of,
)
from fewphoton_designer.poisson.inference.posterior import ALL_KINDS, MaskedModel, posterior
from fewphoton_designer.poisson.inference.results import Reason, Result
from fewphoton_designer.poisson.inference.stability import sample_changed
from fewphoton_designer.poisson.model.likeness import inseparable
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.options import Criteria

EMPTY_ABOVE = 0.9  # giving up on no light or no sample names nothing, so it needs less than an identification
NO_LIGHT_PATIENCE_PHOTONS = 2e4  # that a typical chemical would have sent; the stated photon rate may be far too high


@dataclass(frozen=True)
class Identity(Result):
    """`posterior` is each chemical's chance of being the sample."""


class Identification(PosteriorJudgement):
    def __init__(self, masked: MaskedModel, counts: MaskCounts, criteria: Criteria) -> None:
        super().__init__(masked, counts, criteria)
        self.posterior = posterior(masked, counts, criteria.closed_set)
        self.ranking, self.probabilities = self.posterior.ranking, self.posterior.probabilities
        self.stranger = self.posterior.stranger
        likeliest = self.posterior.weights.sum(2).argmax(1)
        amounts = self.posterior.amounts[self.posterior.candidate == likeliest[self.posterior.row]]
        own = amounts[:, :1]
        share = background_share(
            masked, own * masked.baseline_hz[likeliest], own * masked.own_hz[likeliest], amounts[:, 1:]
        )
        self.changed = sample_changed(counts, share, self.stranger >= criteria.confidence)

    def reason(self, row: int) -> Reason:
        confidence, no_light = self.criteria.confidence, self.posterior.no_light[row]
        probabilities, (best, second) = self.probabilities[row] * (1 - no_light), self.ranking[row, :2]
        families = self.posterior.weights[row].sum(1) * (1 - no_light)
        if fault := fault_of(self.counts, row, no_light, self.changed[row]):
            return fault
        if probabilities[best] >= confidence:
            return ""
        if probabilities[-1] > 0.5:
            return "no_sample"
        if self.stranger[row] * (1 - no_light) >= confidence:
            return "no_match"
        if families[[best, second]].sum() > 0.9 > families[best] and inseparable(self.model, best, second):
            return "look_alike"
        unchecked = probabilities[best] >= confidence * probabilities.sum() and not self.criteria.closed_set
        return "unchecked" if unchecked else "too_few_photons"

    def is_final(self, row: int) -> bool:
        reason = self.reason(row)
        if reason == "no_light":
            waited = self.counts.live_s[row].sum() * np.median(self.model.spectra_hz.sum(1)) > NO_LIGHT_PATIENCE_PHOTONS
            return bool(waited and self.posterior.no_light[row] > EMPTY_ABOVE)
        if reason == "no_sample":
            return bool(self.probabilities[row, -1] > EMPTY_ABOVE)
        return reason not in ("too_few_photons", "unchecked")

    def belief(self, row: int) -> Floats:
        chances: Floats = self.probabilities[row, :-1]
        return chances

    def results(self) -> Iterator[Identity]:
        spectrum_hz, spectrum_sd_hz = self.posterior.spectrum()
        amount, square = (moment[:, :-1] for moment in self.posterior.own_amounts())
        fraction = (amount + 1e-300) / (amount + 1e-300).sum(1, keepdims=True)
        success = advice.IDENTIFIED_IN_CLOSED_SET if self.criteria.closed_set else advice.IDENTIFIED
        for row, ranking in enumerate(self.ranking):
            reason, (best, second) = self.reason(row), (self.model.chemicals[index] for index in ranking[:2])
            yield Identity(
                verdict=verdict_of(reason, "identified"),
                reason=reason,
                advice=advice.ADVICE.get(reason, success).format(best=best, second=second),
                chemical="" if reason else best,
                best_match=best,
                confidence=min(float(self.probabilities[row, ranking[0]]), 1.0),
                stranger_probability=min(float(self.stranger[row] + self.probabilities[row, -1]), 1.0),
                posterior=np.minimum(self.probabilities[row, :-1], 1),
                spectrum_hz=spectrum_hz[row],
                spectrum_sd_hz=spectrum_sd_hz[row],
                amount=amount[row],
                amount_sd=np.sqrt(np.maximum(square[row] - amount[row] ** 2, 0)),
                fraction=fraction[row],
                # The sample is one chemical, so each fraction is really 0 or 1.
                fraction_sd=np.sqrt(np.maximum(fraction[row] * (1 - fraction[row]), 0)),
            )


def judge(model: Model, counts: MaskCounts, criteria: Criteria) -> Iterator[Identification]:
    """In batches of rows."""
    masked, start = MaskedModel(model, counts.passed), 0
    fits_a_row = float(len(model.own_hz) * ALL_KINDS)
    while start < len(counts.counts):
        rows = counts.rows(slice(start, start := start + rows_at_a_time(fits_a_row, len(counts.passed))))
        yield (batch := Identification(masked, rows, criteria))
        # Telling counts make short shortlists, and so leave room for more rows.
        fits_a_row = max(len(batch.posterior.whitening) / len(rows.counts), fits_a_row / 2, len(model.own_hz) / 2)
