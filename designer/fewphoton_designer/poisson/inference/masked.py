"""A model as it appears through one set of masks."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.inference.counts import MaskCounts
from fewphoton_designer.poisson.model.misfit import Misfit
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.model.strangers import Kinds

DARK_RATE_SD = 0.1  # relative; it follows the detector's temperature
MOST_KEPT_VALUES = 2_000_000


class Centres(NamedTuple):
    """What hypotheses are centred on, through the masks: candidates, or blends of them. Each is at unit brightness."""

    own_hz: Floats  # (centres, masks)
    baseline_hz: Floats
    white_variance: Floats  # this and the directions are the wide kind's
    directions_hz: Floats  # (centres, directions, masks)
    brightness_log_sd: Floats  # (centres,)
    background_log_mean: Floats  # (centres, backgrounds)


class MaskedModel:
    def __init__(self, model: Model, passed: Floats) -> None:
        self.model, self.passed = model, np.asfortranarray(passed)  # as the misfits read it
        self.own_hz = model.own_hz @ passed.T + 1e-30
        self.backgrounds_hz = model.backgrounds_hz @ passed.T
        self.baseline_hz = model.baseline_hz @ passed.T
        rough = [misfit.covariance(self.passed) for misfit in model.background_misfits]
        self.background_covariance = np.reshape(rough, (-1, len(passed), len(passed)))
        self._known: dict[Hashable, Floats] = {}

    @cached_property
    def white_variance(self) -> Floats:
        """(candidates, masks), of the wide kind."""
        variance: Floats = self.model.widest[1] @ self.passed.T**2
        return variance

    def pure(self, candidates: Ints) -> Centres:
        model, there = self.model, np.flatnonzero(np.bincount(candidates))
        place = np.searchsorted(there, candidates)
        return Centres(
            own_hz=self.own_hz[candidates],
            baseline_hz=self.baseline_hz[candidates],
            white_variance=self.white_variance[candidates],
            directions_hz=(model.widest[0][there] @ self.passed.T)[place],
            brightness_log_sd=model.brightness_log_sd[candidates],
            background_log_mean=model.background_log_mean[candidates],
        )

    def blended(self, fractions: Floats) -> Centres:
        """For (centres, chemicals)."""
        there = np.flatnonzero(fractions.any(0))
        fractions, parts = fractions[:, there], self.pure(there)
        mixed = Centres(*(np.tensordot(fractions, values, 1) for values in parts))
        return mixed._replace(white_variance=(fractions @ np.sqrt(parts.white_variance)) ** 2)

    @cached_property
    def misfit_features(self) -> Floats:
        """(candidates, masks, features)."""
        return np.array([self.model.misfit(candidate).through(self.passed) for candidate in range(len(self.own_hz))])

    @cached_property
    def wide_features(self) -> Floats:
        """The same for what only the wide kind has."""
        return np.array([self.model.wide_misfit(each).through(self.passed) for each in range(len(self.own_hz))])

    def covariances_of(self, shares: Floats, parts: Sequence[Misfit]) -> Floats:
        """(kinds, masks, masks), for (kinds, parts) of each part's variance."""
        grams = np.array([part.covariance(self.passed) for part in parts])
        return (shares @ grams.reshape(len(parts), -1)).reshape(-1, *grams.shape[1:])

    def covariances(self, candidate: int, kinds: Kinds) -> Floats:
        """Those of a candidate's kinds."""
        key = "masks", candidate, kinds
        return self._kept(key, lambda: self.covariances_of(*kinds.misfits(self.model, candidate)))

    def on_channels(self, candidate: int, kinds: Kinds) -> tuple[Floats, Floats]:
        """The same misfits' covariances between masks and channels, and their variances in each channel."""

        def both() -> Floats:
            shares, parts = kinds.misfits(self.model, candidate)
            return np.tensordot(shares, [np.vstack([part.across(self.passed), part.variance()]) for part in parts], 1)

        stacked = self._kept(("channels", candidate, kinds), both)
        return stacked[:, :-1], stacked[:, -1]

    def _kept(self, key: Hashable, work: Callable[[], Floats]) -> Floats:
        if (values := self._known.get(key)) is None:
            values = work()
            if len(self._known) * values.size > MOST_KEPT_VALUES:
                self._known = {}
            self._known[key] = values
        return values


def masked_model(model: Model, passed: Floats) -> MaskedModel:
    """The same one again for the same masks, which a run's later trips and a fixed plan's runs often have."""
    return _masked_model(model, passed.astype(float).tobytes())


@lru_cache(maxsize=2)
def _masked_model(model: Model, passed: bytes) -> MaskedModel:
    return MaskedModel(model, np.frombuffer(passed).reshape(-1, model.channels))


def shared_covariance(
    masked: MaskedModel, summed: MaskCounts, own_hz: Floats, baseline_hz: Floats, backgrounds: Floats
) -> Floats:
    """What any kind has beside its own misfit: rough and bleaching backgrounds, a drifting laser and dark rate."""
    model, background_hz = masked.model, backgrounds @ masked.backgrounds_hz
    bleaching = model.bleaching_sd * (background_hz + baseline_hz) * summed.lateness
    laser = model.laser_drift_sd * (background_hz + own_hz) * summed.lateness
    trends = np.stack([bleaching, laser, np.full_like(laser, DARK_RATE_SD * summed.dark_rate_hz)], axis=-1)
    covariance: Floats = trends @ trends.mT + np.tensordot(backgrounds**2, masked.background_covariance, 1)
    return covariance


def log_no_light(summed: MaskCounts) -> Floats:
    """Dark counts alone, at about the stated rate or, less likely, well off it."""
    counts, total, live_s = summed.counts, summed.counts.sum(1), summed.live_s
    shape = np.array([[DARK_RATE_SD**-2], [2.0]])
    rate_s = shape / (summed.dark_rate_hz + 1.0)
    of_total = gammaln(total + shape) - gammaln(shape) + shape * np.log(rate_s)
    of_total += np.log([[0.8], [0.2]]) - (total + shape) * np.log(rate_s + live_s.sum(1))
    log_evidence: Floats = (xlogy(counts, live_s) - xlogy(counts, counts) + counts).sum(1) + np.logaddexp(*of_total)
    return log_evidence
