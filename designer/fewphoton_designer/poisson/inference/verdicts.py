"""From counts to verdicts."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.inference import advice
from fewphoton_designer.poisson.inference.counts import MaskCounts, checked_counts, sum_by_mask
from fewphoton_designer.poisson.inference.posterior import (
    ALL_KINDS,
    LIBRARY_KINDS,
    MaskedModel,
    Posterior,
    log_no_light,
    posterior,
)
from fewphoton_designer.poisson.inference.results import Reason, Result, Verdict
from fewphoton_designer.poisson.inference.stability import sample_changed
from fewphoton_designer.poisson.inference.unmixing import Mixture, unmix
from fewphoton_designer.poisson.model.likeness import inseparable
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.options import Criteria
from fewphoton_designer.poisson.timing import Exposures

BATCH_VALUES = 700_000  # in the largest array of a batch
LOOSEST_PRECISION = 0.1  # a fraction that is less sure than this says little more than the prior
EMPTY_ABOVE = 0.9  # giving up on no light or no sample names nothing, so it needs less than an identification
NO_LIGHT_PATIENCE_PHOTONS = 2e4  # that a typical chemical would have sent; the stated photon rate may be far too high
NO_LIGHT_BELOW = 0.005  # of the light that a typical mixture gives
SPARE_MASKS_TO_CHECK = 4
UNEXPLAINED_BELOW = 1e-4  # chance of so poor a fit for a true mixture of the library


def _background_share(masked: MaskedModel, own_baseline_hz: Floats, own_hz: Floats, backgrounds: Floats) -> Floats:
    background_hz = backgrounds @ masked.backgrounds_hz
    share: Floats = (own_baseline_hz + background_hz) / (own_hz + background_hz + 1e-30)
    return share


def _fault(counts: MaskCounts, row: int, no_light: float, changed: bool) -> Reason:
    return (
        "saturated" if counts.saturated[row] else "sample_changed" if changed else "no_light" if no_light > 0.5 else ""
    )


def _verdict(reason: Reason, success: Verdict) -> Verdict:
    return success if not reason else "unknown" if reason == "no_match" else "inconclusive"


class Identification:
    """The verdicts on a few rows of counts. Their spectra are reconstructed only on request."""

    def __init__(self, masked: MaskedModel, counts: MaskCounts, criteria: Criteria) -> None:
        self.counts, self.criteria, self.model = counts, criteria, masked.model
        self.posterior: Posterior = posterior(masked, counts, criteria.closed_set)
        self.ranking = np.argsort(-self.posterior.log_candidates[:, :-1], axis=1)
        self.probabilities = np.exp(self.posterior.log_candidates)
        self.stranger = self.posterior.weights[..., LIBRARY_KINDS:].sum((1, 2))
        likeliest = self.posterior.weights.sum(2).argmax(1)
        amounts = self.posterior.amounts[self.posterior.candidate == likeliest[self.posterior.row]]
        own = amounts[:, :1]
        share = _background_share(
            masked, own * masked.baseline_hz[likeliest], own * masked.own_hz[likeliest], amounts[:, 1:]
        )
        self.changed = sample_changed(counts, share, self.stranger >= criteria.confidence)

    def reason(self, row: int) -> Reason:
        confidence, no_light = self.criteria.confidence, self.posterior.no_light[row]
        probabilities, (best, second) = self.probabilities[row] * (1 - no_light), self.ranking[row, :2]
        families = self.posterior.weights[row].sum(1) * (1 - no_light)
        if fault := _fault(self.counts, row, no_light, self.changed[row]):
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
        """Whether more counts would be wasted."""
        reason = self.reason(row)
        if reason == "no_light":
            waited = self.counts.live_s[row].sum() * np.median(self.model.spectra_hz.sum(1)) > NO_LIGHT_PATIENCE_PHOTONS
            return bool(waited and self.posterior.no_light[row] > EMPTY_ABOVE)
        if reason == "no_sample":
            return bool(self.probabilities[row, -1] > EMPTY_ABOVE)
        return reason not in ("too_few_photons", "unchecked")

    def results(self) -> Iterator[Result]:
        spectrum_hz, spectrum_sd_hz = self.posterior.spectrum()
        amount, square = (moment[:, :-1] for moment in self.posterior.own_amounts())
        fraction = (amount + 1e-300) / (amount + 1e-300).sum(1, keepdims=True)
        success = advice.IDENTIFIED_IN_CLOSED_SET if self.criteria.closed_set else advice.IDENTIFIED
        for row, ranking in enumerate(self.ranking):
            reason, (best, second) = self.reason(row), (self.model.chemicals[index] for index in ranking[:2])
            yield Result(
                verdict=_verdict(reason, "identified"),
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


class Quantification:
    """The same for mixtures."""

    def __init__(self, masked: MaskedModel, counts: MaskCounts, criteria: Criteria) -> None:
        self.counts, self.criteria, self.model = counts, criteria, masked.model
        self.mixture: Mixture = unmix(masked, counts)
        self.fraction, self.fraction_sd = self.mixture.fractions()
        amounts, backgrounds = np.hsplit(self.mixture.amounts, [len(self.model.chemicals)])
        share = _background_share(masked, amounts @ masked.baseline_hz[:-1], amounts @ masked.own_hz[:-1], backgrounds)
        expected = counts.live_s @ (self.model.priors @ masked.own_hz[:-1])
        excess = counts.counts.sum(1) - 2 * counts.dark_counts
        self.no_light = (log_no_light(counts) > -8 - len(counts.passed)) & (excess + 5 < NO_LIGHT_BELOW * expected)
        foreign = np.where(self.mixture.fit_probability < UNEXPLAINED_BELOW, 1, self.mixture.foreign)
        self.stranger = foreign * (not criteria.closed_set)
        self.changed = sample_changed(counts, share, self.stranger >= criteria.confidence)

    def reason(self, row: int) -> Reason:
        if fault := _fault(self.counts, row, float(self.no_light[row]), self.changed[row]):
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

    def results(self) -> Iterator[Result]:
        spectrum_hz, spectrum_sd_hz = self.mixture.spectrum()
        count = len(self.model.chemicals)
        for row, fraction in enumerate(self.fraction):
            reason, stranger = self.reason(row), float(self.stranger[row])
            success = advice.QUANTIFIED if self._checked(row) else advice.QUANTIFIED_UNCHECKED
            largest = self.mixture.chance_of_largest(row) * (1 - stranger)
            yield Result(
                verdict=_verdict(reason, "quantified"),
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


def judge(model: Model, counts: MaskCounts, criteria: Criteria) -> Iterator[Identification | Quantification]:
    """In batches of rows that are small enough to keep memory flat."""
    masked, masks, start = MaskedModel(model, counts.passed), len(counts.passed), 0
    fits_a_row = len(model.own_hz) * (ALL_KINDS if model.task == "identify" else 1.0)
    while start < len(counts.counts):
        size = max(1, int(BATCH_VALUES / (fits_a_row * masks * max(masks, 128))))
        rows = counts.rows(slice(start, start := start + size))
        if model.task == "quantify":
            yield Quantification(masked, rows, criteria)
            continue
        yield (batch := Identification(masked, rows, criteria))
        # Telling counts make short shortlists, and so leave room for more rows.
        fits_a_row = max(len(batch.posterior.whitening) / len(rows.counts), fits_a_row / 2, len(model.own_hz) / 2)


def check_plan(model: Model, masks: Bools, exposures: Exposures) -> None:
    if masks.ndim != 2 or masks.shape[1] != model.channels:
        raise InputError(
            f"The masks have {masks.shape[-1]} channels and the model {model.channels}. Use a model on theirs."
        )
    if not 0 < len(exposures.mask) == len(
        exposures.dwell_s
    ) or not 0 <= exposures.mask.min() <= exposures.mask.max() < len(masks):
        raise InputError("Give at least one exposure, each with one of the masks and a dwell time.")
    if not np.all(np.isfinite(exposures.dwell_s) & (exposures.dwell_s > 0)):
        raise InputError("Every dwell time must be above zero.")


def infer(
    model: Model,
    detector: Detector,
    masks: Bools,
    exposures: Exposures,
    counts: ArrayLike,
    criteria: Criteria = Criteria(),
) -> list[Result]:
    """One result for each row of raw counts, which are in the order of the exposures."""
    check_plan(model, masks, exposures)
    summed = sum_by_mask(detector, masks, exposures, checked_counts(counts, len(exposures)))
    return [result for batch in judge(model, summed, criteria) for result in batch.results()]
