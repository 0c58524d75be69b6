"""What a pixel may be, and the light that each of those sends through the masks on this map.

The *entries* are the chemicals, then a dark substrate, a glowing one, and any strangers that the map has turned up.
"""

from functools import cache

import numpy as np
from scipy.optimize import nnls

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.imaging.mapper import MapProblem
from fewphoton_designer.poisson.model.strangers import foreign_bands

# Set by trial on the scenes of `tests.benchmarks.maps`.
FIRST_SPILL = 0.06
FIRST_SHAPE = 5.0
GLOW_SHAPE = 1.5  # of the gamma distribution of a glow's brightness, which is wide
GLOW_SHARE = 0.3  # of a typical chemical's light, beyond the background that every pixel has
OWN_BRIGHTNESS_SD = 0.3  # of one chemical's against the map's
OWN_BACKGROUND_SD = 0.1  # of a chemical's light, for each background, beyond the one that all share
WIDE_SCALE = 0.7
LEAST_ERROR = 0.02  # relative, of a rate that many pixels have measured
LEAST_LIGHT = 0.02  # of the spectrum's mean; no mask is taken to be darker


class Palette:
    def __init__(self, problem: MapProblem) -> None:
        self.model = model = problem.model
        # The last "mask" has every mirror on.
        self.passed = np.vstack([problem.detector.passed(problem.masks), np.ones(model.channels)])
        self.dark_hz = problem.detector.dark_rate_hz + 1e-3
        self.chemicals = len(model.chemicals)
        self.dark, self.glow, self.first_stranger = range(self.chemicals, self.chemicals + 3)
        self.own_hz = self.passed @ model.own_hz[:-1].T  # (masks, chemicals)
        self.flat = self.passed @ model.usable / model.usable.sum()
        backgrounds = self.passed @ model.backgrounds_hz.T
        self.backgrounds = backgrounds / backgrounds[-1]  # (masks, backgrounds), each of unit light
        self.foreign = foreign_bands(model, 1.0).through(self.passed)  # (masks, features), of unit light
        self.typical_hz = float(np.median(self.own_hz[-1]))
        self.spill, self.shape = FIRST_SPILL, FIRST_SHAPE
        self.misfit_hz = cache(self._misfit_hz)
        self.light_hz = np.zeros((len(self.passed), self.first_stranger))  # (masks, entries)
        self.shares = np.append(model.priors, [0, 0])  # (entries,), of the map
        self.start(1.0, 0.0)

    @property
    def entries(self) -> int:
        return self.light_hz.shape[1]

    @property
    def answers(self) -> Ints:
        """(entries,): equal for those that give one answer, as both substrates do, and all strangers."""
        entry = np.arange(self.entries)
        return np.where(entry == self.glow, self.dark, np.minimum(entry, self.first_stranger))

    @property
    def shapes(self) -> Floats:
        """(entries,): of the gamma distribution of a pixel's brightness."""
        return np.where(np.arange(self.entries) == self.glow, GLOW_SHAPE, self.shape)

    def start(self, brightness: float, background_share: float) -> None:
        """The library as it is, with the model's usual background at this share of a typical chemical's light."""
        usual = np.exp(self.model.background_log_mean[:-1]).mean(0) * self.model.backgrounds_hz.sum(1)
        self.brightness = np.full(self.chemicals, brightness)
        self.background_hz = usual / (usual.sum() + 1e-300) * background_share * brightness * self.typical_hz
        self.light_hz[:, : self.chemicals] = self.as_in_library_hz()
        self.light_hz[:, self.glow] = self._plain_glow_hz()

    def as_in_library_hz(self) -> Floats:
        """(masks, chemicals): with the map's brightnesses and its shared background, and nothing else learned."""
        light_hz: Floats = self.own_hz * self.brightness + (self.backgrounds @ self.background_hz)[:, None]
        return light_hz

    def _plain_glow_hz(self) -> Floats:
        own_hz = self.model.own_hz[-1]
        extra_hz = GLOW_SHARE * np.median(self.brightness) * self.typical_hz * (self.passed @ own_hz) / own_hz.sum()
        glow_hz: Floats = self.backgrounds @ self.background_hz + extra_hz
        return glow_hz

    def _misfit_hz(self, chemical: int) -> Floats:
        """(masks, features) at unit brightness: how all of a chemical's pixels may differ from the library."""
        return self.model.misfit(chemical).plus(self.model.wide_misfit(chemical), WIDE_SCALE**2).through(self.passed)

    def free_backgrounds_hz(self, chemical: int, share: float) -> Floats:
        """(masks, backgrounds): each may vary by this share of the chemical's light, and by half of what all have."""
        light_hz = self.brightness[chemical] * self.own_hz[-1, chemical]
        features_hz: Floats = self.backgrounds * (share * light_hz + self.background_hz / 2)
        return features_hz

    def learn(self, seen_hz: Floats, weights: Floats) -> None:
        """From each entry's rates as its pixels show them, (masks, entries), and one over their variances."""
        weights = weights / (1 + weights * (LEAST_ERROR * self.light_hz) ** 2)
        counts = (weights * self.light_hz**2).sum(0)
        present = np.flatnonzero(counts[: self.chemicals] > 1)
        if len(present):
            self._learn_shared(seen_hz, weights, present, counts[present])
        self.light_hz[:, : self.chemicals] = self.as_in_library_hz()
        for chemical in present.tolist():
            own_hz, brightness = self.own_hz[:, chemical, None], self.brightness[chemical]
            features_hz = [brightness * OWN_BRIGHTNESS_SD * own_hz, brightness * self.misfit_hz(chemical)]
            features_hz.append(self.free_backgrounds_hz(chemical, OWN_BACKGROUND_SD))
            seen = seen_hz[:, chemical], weights[:, chemical]
            self.light_hz[:, chemical] = self._moved(self.light_hz[:, chemical], np.hstack(features_hz), *seen)
        glow_hz = self._plain_glow_hz()
        any_glow_hz = np.column_stack([3 * glow_hz, glow_hz[-1] / 2 * self.backgrounds])
        self.light_hz[:, self.glow] = self._moved(glow_hz, any_glow_hz, seen_hz[:, self.glow], weights[:, self.glow])
        for stranger in range(self.first_stranger, self.entries):
            self.light_hz[:, stranger] = self.stranger_hz(seen_hz[:, stranger], weights[:, stranger])

    def _learn_shared(self, seen_hz: Floats, weights: Floats, present: Ints, counts: Floats) -> None:
        """Each chemical's brightness, and the background that all have."""
        mask, place = np.nonzero(weights[:, present])
        chemical, roots = present[place], np.sqrt(weights[mask, present[place]])
        own_hz = self.own_hz[mask, chemical, None] * (place[:, None] == np.arange(len(present)))
        level = np.exp(np.average(np.log(self.brightness[present]), weights=np.minimum(counts, 100)))
        design = np.hstack([own_hz, self.backgrounds[mask] * self.typical_hz]) * roots[:, None]
        expected = np.append(np.full(len(present), level), np.zeros(len(self.background_hz)))
        prior = np.diag(np.where(expected > 0, 1 / OWN_BRIGHTNESS_SD, 1) / level)
        target = np.append(seen_hz[mask, chemical] * roots, prior @ expected)
        fit = nnls(np.vstack([design, prior]), target, maxiter=50 * len(expected))[0]
        self.brightness[:] = level
        self.brightness[present] = np.maximum(fit[: len(present)], level / 5)
        self.background_hz = fit[len(present) :] * self.typical_hz

    def _moved(self, mean_hz: Floats, features_hz: Floats, seen_hz: Floats, weights: Floats) -> Floats:
        """(masks,): the posterior mean of a Gaussian with these (masks, features)."""
        seen = np.flatnonzero(weights)
        roots = np.sqrt(weights[seen])
        scaled = features_hz[seen] * roots[:, None]
        pull = np.linalg.solve(scaled @ scaled.T + np.eye(len(seen)), (seen_hz[seen] - mean_hz[seen]) * roots)
        least_hz = np.minimum(mean_hz / 3, LEAST_LIGHT * mean_hz[-1] * self.flat)
        return np.asarray(np.maximum(mean_hz + features_hz @ (scaled.T @ pull), least_hz))

    def stranger_hz(self, seen_hz: Floats, weights: Floats) -> Floats:
        """(masks,): the light of a substance that may have bands anywhere, from its rates and their weights."""
        flat_hz = self.flat * np.median(self.brightness) * self.typical_hz
        return self._moved(flat_hz, np.column_stack([flat_hz, flat_hz[-1] * self.foreign]), seen_hz, weights)

    def add(self, stranger_hz: Floats) -> None:
        self.light_hz, self.shares = np.column_stack([self.light_hz, stranger_hz]), np.append(self.shares, 0)

    def distances(self, light_hz: Floats) -> Floats:
        """(entries,): from this light, the root of the chi-square that a photon earns through the best mask."""
        shares = self.light_hz / (self.light_hz[-1] + 1e-300)
        return np.asarray(2 * abs(np.sqrt(light_hz / light_hz[-1])[:, None] - np.sqrt(shares)).max(0))
