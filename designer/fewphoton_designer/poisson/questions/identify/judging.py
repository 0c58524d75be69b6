"""From counts to a name, to the components of a mixture, or to the reason for neither."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.inference.doubts import Doubts
from fewphoton_designer.poisson.inference.judgement import PosteriorJudgement, background_share, rows_at_a_time
from fewphoton_designer.poisson.inference.masked import MaskedModel, masked_model
from fewphoton_designer.poisson.inference.posterior import ALL_KINDS, posterior
from fewphoton_designer.poisson.inference.reconstruction import Reconstruction
from fewphoton_designer.poisson.inference.results import Limit, Reason, Result, components_of
from fewphoton_designer.poisson.inference.stability import sample_changed
from fewphoton_designer.poisson.model.learning import with_continuum_kept
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.model.strangers import FOREIGN_REGIONS, Kinds
from fewphoton_designer.poisson.options import Criteria
from fewphoton_designer.poisson.questions.identify.finding import Finding, Outcome
from fewphoton_designer.poisson.questions.identify.wording import advice_on

LEAST_FOREIGN_SHARE = 0.05  # less would be lost in the roughness that any sample is allowed


@dataclass(frozen=True)
class Identity(Result):
    """`posterior` is each chemical's chance of being the sample. It sums to 1 with the other two probabilities."""

    mixture_probability: float
    impurity_at_most: float | None  # the share of other library chemicals that is not ruled out
    outcome: Outcome  # empty unless a chemical was expected


def _kinds(model: Model, criteria: Criteria) -> Kinds:
    """A drum is also held to its limit on an impurity that the library lacks."""
    if not (criteria.expect and criteria.max_impurity):
        return Kinds(criteria.closed_set)
    share, expected = max(criteria.max_impurity, LEAST_FOREIGN_SHARE), model.chemicals.index(criteria.expect)
    return Kinds(foreign_regions=FOREIGN_REGIONS, foreign_share=share, foreign_in=expected)


class Identification(PosteriorJudgement):
    def __init__(self, masked: MaskedModel, counts: MaskCounts, criteria: Criteria) -> None:
        super().__init__(masked.model, counts, criteria)
        self.posterior = found = posterior(masked, counts, _kinds(self.model, criteria))
        likeliest = np.logaddexp.reduce(found.log_weights, axis=2).argmax(1)
        amounts = found.amounts(np.arange(len(likeliest)), likeliest)
        own = amounts[:, :1]
        share = background_share(
            masked, own * masked.baseline_hz[likeliest], own * masked.own_hz[likeliest], amounts[:, 1:]
        )
        changed = sample_changed(counts, share, found.stranger + found.mixture >= criteria.confidence)
        self.spectra = Reconstruction(found)
        self.findings = [
            Finding(found, counts, row, criteria, bool(each), self.spectra) for row, each in enumerate(changed)
        ]

    def reason(self, row: int) -> Reason:
        return self.findings[row].reason

    def is_final(self, row: int) -> bool:
        return self.findings[row].is_final

    def limit(self, row: int) -> Limit:
        return self.findings[row].limit

    def is_unexpected(self, row: int) -> bool:
        return self.findings[row].verdict in ("unknown", "mixture")

    def doubts(self, row: int) -> Doubts:
        return self.findings[row].doubts

    def belief(self, row: int) -> Floats:
        chances: Floats = self.findings[row].probabilities[:-1]
        return chances

    def results(self) -> Iterator[Identity]:
        names, spectra = self.model.chemicals, self.spectra
        for finding, spectrum_hz, spectrum_sd_hz in zip(self.findings, spectra.mean_hz, spectra.sd_hz, strict=True):
            contents, chances = finding.stated_contents(), np.minimum(finding.probabilities, 1)
            components = components_of(names, finding.listed, contents.fraction, contents.fraction_sd)
            yield Identity(
                verdict=finding.verdict,
                reason=finding.reason,
                advice=advice_on(finding, components),
                chemical=names[finding.best] if finding.verdict == "identified" else "",
                best_match=names[finding.best],
                confidence=float(chances[finding.best]),
                stranger_probability=min(finding.stranger + float(chances[-1]), 1.0),
                mixture_probability=min(finding.mixture, 1.0),
                posterior=chances[:-1],
                spectrum_hz=spectrum_hz,
                spectrum_sd_hz=spectrum_sd_hz,
                amount=contents.amount,
                amount_sd=contents.amount_sd,
                fraction=contents.fraction,
                fraction_sd=contents.fraction_sd,
                components=components,
                impurity_at_most=finding.impurity_at_most,
                outcome=finding.outcome,
            )


def judge(model: Model, counts: MaskCounts, criteria: Criteria) -> Iterator[Identification]:
    """In batches of rows."""
    model = with_continuum_kept(model) if criteria.max_impurity else model
    masked, start = masked_model(model, counts.passed), 0
    fits_a_row = float(len(model.own_hz) * max(ALL_KINDS, len(_kinds(model, criteria).weights)))
    while start < len(counts.counts):
        rows = counts.rows(slice(start, start := start + rows_at_a_time(fits_a_row, len(counts.passed))))
        yield (batch := Identification(masked, rows, criteria))
        # Telling counts make short shortlists, and so leave room for more rows.
        fits_a_row = max(len(batch.posterior.fits.whitening) / len(rows.counts), fits_a_row / 2, len(model.own_hz) / 2)
