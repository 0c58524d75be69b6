"""What every question's judgement of counts provides, and the faults that all of them look for."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.inference.doubts import Doubts
from fewphoton_designer.poisson.inference.masked import MaskedModel, log_no_light
from fewphoton_designer.poisson.inference.posterior import Posterior
from fewphoton_designer.poisson.inference.results import Limit, Reason, Result, Verdict
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.options import Criteria

BATCH_VALUES = 700_000  # in the largest array of a batch, which keeps memory flat
NO_LIGHT_BELOW = 0.005  # of the light that a typical sample gives
# Shares of an estimate's variance that is shot noise. Below the first a run stops if its precision is out of reach, and
# below the second in any case. More light also lets the masks be weighed better, which REACH allows for.
SHOT_LIMITED_ABOVE = 0.3
SPENT_BELOW = 0.03
REACH = 2.0


class Judgement(ABC):
    """The verdicts on a few rows of counts. Their spectra are reconstructed only on request."""

    def __init__(self, model: Model, counts: MaskCounts, criteria: Criteria) -> None:
        self.counts, self.criteria, self.model = counts, criteria, model

    @abstractmethod
    def reason(self, row: int) -> Reason:
        """Why the question has no answer yet. Empty if it has one."""

    @abstractmethod
    def is_final(self, row: int) -> bool:
        """Whether more counts would be wasted."""

    @abstractmethod
    def limit(self, row: int) -> Limit:
        """What would keep more light through the same masks from making it final, if anything."""

    @abstractmethod
    def is_unexpected(self, row: int) -> bool:
        """Whether a sample that was swapped during the run could have led to this verdict."""

    @abstractmethod
    def belief(self, row: int) -> Floats:
        """(chemicals,): what a live display shows for each."""

    @abstractmethod
    def results(self) -> Iterator[Result]:
        """One for each row."""


class PosteriorJudgement(Judgement):
    """One that rests on the posterior over what the sample is, which a run can steer by."""

    posterior: Posterior

    @abstractmethod
    def doubts(self, row: int) -> Doubts:
        """What is left to rule out before the row is final."""


def rows_at_a_time(fits_a_row: float, masks: int) -> int:
    """The size of a batch."""
    return max(1, int(BATCH_VALUES / (fits_a_row * masks * max(masks, 128))))


def background_share(masked: MaskedModel, own_baseline_hz: Floats, own_hz: Floats, backgrounds: Floats) -> Floats:
    """(rows, masks): the share of the light that may bleach."""
    background_hz = backgrounds @ masked.backgrounds_hz
    share: Floats = (own_baseline_hz + background_hz) / (own_hz + background_hz + 1e-30)
    return share


def is_dark(counts: MaskCounts, typical_hz: Floats) -> Bools:
    """For each row, given a typical sample's rates through the masks."""
    excess = counts.counts.sum(1) - 2 * counts.dark_counts
    dark: Bools = (log_no_light(counts) > -8 - len(counts.passed)) & (
        excess + 5 < NO_LIGHT_BELOW * counts.live_s @ typical_hz
    )
    return dark


def is_spent(sd: float, shot_share: float, precision: float) -> bool:
    """Whether more light would not bring an estimate to this precision."""
    out_of_reach = sd * max(1 - REACH * shot_share, 0) ** 0.5 > precision
    return shot_share < SPENT_BELOW or (out_of_reach and shot_share < SHOT_LIMITED_ABOVE)


def fault_of(counts: MaskCounts, row: int, no_light: float, changed: bool) -> Reason:
    """What spoils a row's counts whatever the question. `no_light` is a probability."""
    return (
        "saturated" if counts.saturated[row] else "sample_changed" if changed else "no_light" if no_light > 0.5 else ""
    )


def verdict_of(reason: Reason, success: Verdict) -> Verdict:
    """`success` is the question's verdict when nothing stands against it."""
    return success if not reason else "unknown" if reason == "no_match" else "inconclusive"
