"""What stands between one row of counts and its answer, and whether more light could remove it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.inference.results import Limit
from fewphoton_designer.poisson.model.blends import blend_relatives, usual_variation
from fewphoton_designer.poisson.model.learning import has_scatter
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.model.strangers import foreign_bands_in
from fewphoton_designer.poisson.scans import usable_bands

# Set by trial on the polymers and on the drums near their limit, in `tests.benchmarks.trust` and `purity`.
LEAST_COUNTS = 2000  # with fewer, the fit is too rough to say what more light would do
AMPLE_COUNTS = 1e8
AMPLE_STRETCH = 100  # of the exposure so far, if that is more
SHOT_LIMITED_ABOVE = 0.5  # the share of a doubling of the light that still comes back as evidence
SPECTROMETER_BANDS = 128


class Strangers(NamedTuple):
    """The strangers that are least ruled out."""

    relatives: tuple[float, ...]  # (chemicals,): the fractions that may be relatives of the library's
    foreign_share: float = 0.0  # of the light, from an impurity that the library lacks
    foreign_region: tuple[int, int] = (0, 1)  # where its bands are: which one, and of how many


@dataclass(frozen=True, eq=False)
class Doubts:
    """The best fit by the library, and the rivals to it that still have to be ruled out."""

    model: Model
    amounts: Floats  # (chemicals,)
    backgrounds: Floats  # (backgrounds,)
    rivals: Floats  # (rivals, chemicals): their amounts less the best fit's, over its total
    chances: Floats  # (rivals,)
    strangers: Strangers
    stranger: float  # their chance
    wide: float  # the chance that the sample is of the wide kind

    @property
    def fractions(self) -> Floats:
        fractions: Floats = self.amounts / self.amounts.sum()
        return fractions

    def shot_variance_s(self, passed: Floats, dark_rate_hz: float) -> Floats:
        """(masks,): of each rate after one second, at unit brightness."""
        light_hz = self.amounts @ self.model.own_hz[:-1] + self.backgrounds @ self.model.backgrounds_hz
        variance: Floats = (passed @ light_hz + dark_rate_hz) / self.amounts.sum() ** 2 + 1e-9
        return variance

    def offsets_hz(self, passed: Floats) -> Floats:
        """(rivals, masks), at unit brightness."""
        return self.rivals @ self.model.own_hz[:-1] @ passed.T

    def _nats(self, passed: Floats, dark_rate_hz: float, dwell_s: Floats, stretches: Sequence[float]) -> Floats:
        """(stretches, rivals + 1): the evidence against each rival and the strangers, if the best fit is the truth."""
        covariances = rate_covariances(self.model, self.fractions, self.wide, self.strangers, passed)
        shot, offsets_hz = self.shot_variance_s(passed, dark_rate_hz) / dwell_s, self.offsets_hz(passed)
        floor = 1e-9 * np.diag(covariances[0])
        usual, strange = covariances[:, None] + np.array([np.diag(shot / each + floor) for each in stretches])
        ratio = np.linalg.solve(strange, usual)
        against_strangers = np.trace(ratio, axis1=1, axis2=2) - len(shot) - np.linalg.slogdet(ratio)[1]
        against_rivals = (np.linalg.solve(usual, offsets_hz.T) * offsets_hz.T).sum(1)
        nats: Floats = np.column_stack([against_rivals, against_strangers]) / 2
        return nats

    def limit(self, counts: MaskCounts, row: int, confidence: float) -> Limit:
        """What keeps more light from settling it. Empty while light is the limit."""
        if (seen := counts.counts[row].sum()) < LEAST_COUNTS:
            return ""
        chances, stretch = np.append(self.chances, self.stranger), max(AMPLE_STRETCH, AMPLE_COUNTS / seen)
        now, doubled, ample = self._nats(counts.passed, counts.dark_rate_hz, counts.live_s[row], [1, 2, stretch])

        def is_hopeless(nats: Floats) -> bool:
            return bool(chances @ np.exp(np.minimum(now - nats, 0)) > 1 - confidence)

        returns = chances @ np.log2((doubled + 1e-9) / (now + 1e-9)) / (chances.sum() + 1e-300)
        if returns > SHOT_LIMITED_ABOVE or not is_hopeless(ample):
            return ""
        bands = counts.detector.passed(usable_bands(self.model.usable, SPECTROMETER_BANDS))
        by_spectrometer = self._nats(
            bands, counts.dark_rate_hz, np.full(len(bands), counts.live_s[row].sum()), [stretch]
        )
        return floor_of(self.model, self.fractions) if is_hopeless(by_spectrometer[0]) else "too_few_masks"


def rate_covariances(model: Model, fractions: Floats, wide: float, strangers: Strangers, passed: Floats) -> Floats:
    """(2, masks, masks) at unit brightness: for samples of these fractions, and for the strangers."""
    differs = blend_relatives(model, np.array(strangers.relatives))
    if strangers.foreign_share:
        light_hz = strangers.foreign_share * fractions @ model.own_hz[:-1].sum(1)
        differs = foreign_bands_in(model, light_hz, *strangers.foreign_region)
    usual = usual_variation(model, fractions, wide).covariance(passed)
    return np.array([usual, usual + differs.covariance(passed)])


def floor_of(model: Model, fractions: Floats) -> Limit:
    """What sets the noise in ample light."""
    return "library_scatter" if has_scatter(model, fractions) else "model_floor"
