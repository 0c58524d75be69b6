"""From the posterior of a value to that value, or to the reason for none."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor, log10

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.design.exposure import AMPLE_PHOTONS
from fewphoton_designer.poisson.inference.advice import ADVICE, MORE_MASKS
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.inference.judgement import (
    Judgement,
    fault_of,
    is_dark,
    is_spent,
    rows_at_a_time,
    verdict_of,
)
from fewphoton_designer.poisson.inference.results import Limit, Reason, Result
from fewphoton_designer.poisson.inference.stability import sample_changed
from fewphoton_designer.poisson.inference.values import MaskedKinds, value_posterior
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.model.values import GROSS_KINDS, KINDS, calibration_of, is_beyond
from fewphoton_designer.poisson.options import Criteria

FEWEST_MASKS_TO_CHECK = 20  # with fewer, foreign bands are taken for the calibration's own variation
_ADVICE: dict[Reason, str] = {
    **ADVICE,
    "no_match": (
        "The sample is unlike those of the calibration, so it gets no value. Check that it is the right material. "
        "If it is, add samples like it to the library, or check the instrument's calibration."
    ),
    "library_scatter": (
        "The calibration allows no better, so more light will not help. Ask for less, or improve the calibration."
    ),
    "too_few_masks": MORE_MASKS,
}
_UNCHECKED = (
    "This takes it as given that the sample is like those of the calibration: these counts cannot check that. "
    "An adaptive run of a design with the default number of masks does."
)


@dataclass(frozen=True)
class Prediction(Result):
    """`confidence` is the chance that the sample is like the calibration's. Arrays over chemicals are empty."""

    value: float | None  # None unless it is predicted, like `value_sd`
    value_sd: float | None
    out_of_range: bool  # the value is clearly beyond those of the calibration
    property: str
    unit: str


class Valuation(Judgement):
    def __init__(self, masked: MaskedKinds, counts: MaskCounts, criteria: Criteria) -> None:
        super().__init__(masked.model, counts, criteria)
        self._known, self.found = calibration_of(self.model), value_posterior(masked, counts, criteria.closed_set)
        # A value that is less sure than the calibration's spread says no more than its mean does.
        self._precision = min(criteria.precision or np.inf, self._known.spread)
        self._stranger = self.found.stranger * (not criteria.closed_set)
        self._dark = is_dark(counts, masked.response_hz[:, 0])
        may_bleach = np.tile(
            counts.passed @ self.model.baseline_hz[0] / (masked.response_hz[:, 0] + 1e-30), (len(counts.counts), 1)
        )
        self._changed = sample_changed(counts, may_bleach, self._stranger >= criteria.confidence)

    def _plain_reason(self, row: int) -> Reason:
        """Before asking whether more light would help."""
        if fault := fault_of(self.counts, row, float(self._dark[row]), self._changed[row]):
            return fault
        if self._stranger[row] >= self.criteria.confidence:
            return "no_match"
        return "" if self.found.sd[row] <= self._precision and self._stranger[row] < 0.5 else "too_few_photons"

    def reason(self, row: int) -> Reason:
        reason = self._plain_reason(row)
        return self.limit(row) or reason if reason == "too_few_photons" else reason

    def _checked(self, row: int) -> bool:
        """Each foreign kind must have lost nearly all its prior, or a rare one would pass without being looked for."""
        left = self.found.weights[row, -GROSS_KINDS:] / [kind.weight for kind in KINDS[-GROSS_KINDS:]]
        return bool(left.max() <= 1 - self.criteria.confidence)

    def is_final(self, row: int) -> bool:
        if reason := self._plain_reason(row):
            return reason != "too_few_photons"
        return self._checked(row) or len(self.counts.passed) < FEWEST_MASKS_TO_CHECK

    def is_spent(self, row: int, precision: float) -> bool:
        """Whether more light would not bring the value to this precision. Next to none says nothing of that."""
        sd, is_informed = self.found.sd[row], self.found.sd[row] < self._known.spread / 2
        is_ample = is_informed or self.counts.counts[row].sum() > AMPLE_PHOTONS / 10
        return bool(is_ample and is_spent(sd, (self.found.shot_sd[row] / sd) ** 2, precision))

    def limit(self, row: int) -> Limit:
        if not self.is_spent(row, self._precision):
            return ""
        return "library_scatter" if len(self.counts.passed) >= FEWEST_MASKS_TO_CHECK else "too_few_masks"

    def is_unexpected(self, row: int) -> bool:
        return self._plain_reason(row) == "no_match"

    def belief(self, row: int) -> Floats:
        return np.zeros(0)

    def _advice(self, row: int, beyond: bool) -> str:
        known, reason, value, sd = self._known, self.reason(row), self.found.value[row], self.found.sd[row]
        digits, unit = 1 - floor(log10(sd)), f" {known.unit}".rstrip()
        stated = f"{round(value, digits):z.{max(digits, 0)}f} ± {round(sd, digits):.{max(digits, 0)}f}{unit}"
        if not reason:
            outside = f" That is beyond the calibration's {known.low:g} to {known.high:g}{unit}, and may be far off."
            return f"{known.property} is {stated}.{outside * beyond}" + f" {_UNCHECKED}" * (not self._checked(row))
        if self._plain_reason(row) != "too_few_photons":
            return _ADVICE[reason]
        if self._stranger[row] >= 0.5:
            return f"The sample may be unlike those of the calibration. {_ADVICE[reason]}"
        if sd > known.spread:
            return f"The counts say next to nothing of {known.property}. {_ADVICE[reason]}"
        return f"{known.property} is known only as {stated}, not ± {self._precision:.3g}. {_ADVICE[reason]}"

    def results(self) -> Iterator[Prediction]:
        none, beyond = np.zeros(0), is_beyond(self._known, self.found.value, self.found.sd)
        for row, (value, sd) in enumerate(zip(self.found.value.tolist(), self.found.sd.tolist(), strict=True)):
            reason, (spectrum_hz, spectrum_sd_hz) = self.reason(row), self.found.spectrum(row)
            yield Prediction(
                verdict=verdict_of(reason, "predicted"),
                reason=reason,
                advice=self._advice(row, bool(beyond[row])),
                chemical="",
                best_match="",
                confidence=float(1 - self._stranger[row]),
                stranger_probability=float(self._stranger[row]),
                posterior=none,
                spectrum_hz=spectrum_hz,
                spectrum_sd_hz=spectrum_sd_hz,
                amount=none,
                amount_sd=none,
                fraction=none,
                fraction_sd=none,
                components=(),
                value=None if reason else value,
                value_sd=None if reason else sd,
                out_of_range=bool(beyond[row] and not reason),
                property=self._known.property,
                unit=self._known.unit,
            )


def judge(model: Model, counts: MaskCounts, criteria: Criteria) -> Iterator[Valuation]:
    """In batches of rows."""
    masked, size = MaskedKinds(model, counts.passed), rows_at_a_time(len(KINDS) / 4, len(counts.passed))
    for start in range(0, len(counts.counts), size):
        yield Valuation(masked, counts.rows(slice(start, start + size)), criteria)
