"""Raw counts, checked, corrected for the detector and summed for each distinct mask."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import MOST_COUNTS, Detector, is_saturated
from fewphoton_designer.poisson.timing import Exposures


@dataclass(frozen=True, eq=False)
class MaskCounts:
    """Rows are samples that were measured with one list of exposures."""

    detector: Detector
    exposures: Exposures  # indexing the distinct masks
    raw: Floats  # (rows, exposures)
    passed: Floats  # (masks, channels)
    counts: Floats  # (rows, masks)
    live_s: Floats  # (rows, masks)
    lateness: Floats  # (masks,): mean time of each mask's exposures, from -0.5 at the start to 0.5 at the end
    saturated: Bools  # (rows,)

    @property
    def dark_rate_hz(self) -> float:
        """Never zero, so that no count is impossible."""
        return self.detector.dark_rate_hz + 1e-9

    @property
    def dark_counts(self) -> Floats:
        counts: Floats = self.dark_rate_hz * self.live_s.sum(1)
        return counts

    def rows(self, which: slice) -> Self:
        return replace(self, **{name: getattr(self, name)[which] for name in ("raw", "counts", "live_s", "saturated")})


def check_plan(model: Model, masks: Bools, exposures: Exposures) -> None:
    """Raise `InputError` unless the exposures can be played from these masks, on the model's channels."""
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


def checked_counts(counts: ArrayLike, length: int) -> Floats:
    """As (rows, length)."""
    try:
        table = np.atleast_2d(np.asarray(counts, float))
    except (ValueError, OverflowError):
        raise InputError(f"Each row of counts must be {length} numbers, one for each exposure.") from None
    if table.ndim != 2 or table.shape[1] != length:
        raise InputError(f"Each row of counts needs {length} values, one for each exposure, not {table.shape[-1]}.")
    wrong = ~((table >= 0) & (table <= MOST_COUNTS) & (table == np.round(table)))
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(
            f"Count {column + 1} of row {row + 1} is {table[row, column]:g}. "
            f"Send raw photon counts: whole numbers from 0 to {MOST_COUNTS:g}, with nothing subtracted."
        )
    return table


def sum_by_mask(detector: Detector, masks: Bools, exposures: Exposures, counts: Floats) -> MaskCounts:
    """From raw counts of (rows, exposures), and the (masks, channels) that the exposures index."""
    used, which = np.unique(exposures.mask, return_inverse=True)
    distinct = Exposures(which, exposures.dwell_s)
    dwell_s, totals = distinct.summed(exposures.dwell_s), distinct.summed(counts)
    middle = (np.cumsum(exposures.dwell_s) - exposures.dwell_s / 2) / dwell_s.sum() - 0.5
    corrected, live_s = detector.corrected(totals, dwell_s)
    return MaskCounts(
        detector=detector,
        exposures=distinct,
        raw=counts,
        passed=detector.passed(masks[used]),
        counts=corrected,
        live_s=live_s,
        lateness=distinct.summed(middle * exposures.dwell_s) / dwell_s,
        saturated=is_saturated(detector, totals, dwell_s),
    )


def deviance_residuals(counts: Floats, expected: Floats) -> Floats:
    """Signed roots of the Poisson deviance: near standard normal, and -½ their square is the exact log likelihood."""
    excess = counts - expected
    deviance = counts * np.log(np.maximum(counts, 1e-9) / expected) - excess
    residuals: Floats = np.copysign(np.sqrt(2 * abs(deviance)), excess)
    return residuals


def residual_slopes(counts: Floats, expected: Floats, residuals: Floats) -> Floats:
    """How fast each deviance residual falls as more counts are expected."""
    slopes: Floats = np.divide(counts / expected - 1, residuals, out=expected**-0.5, where=abs(residuals) > 0.1)
    return slopes
