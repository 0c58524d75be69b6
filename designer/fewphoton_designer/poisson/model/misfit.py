"""How a sample's spectrum may differ from its model: along a few directions, and band by band."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.library import shapes

ROUGHNESS_WIDTH_CM1 = 10.0  # about that of a liquid's band
LEAST_HEIGHT = 1e-4  # of a bump; what is cut off is 1e-8 of its variance


class Bumps:
    """What roughness is made of: one independent amount for each stretch of the axis that is as wide as a band."""

    def __init__(self, edges_cm1: Floats) -> None:
        heights = shapes.bumps(edges_cm1, ROUGHNESS_WIDTH_CM1)
        self.heights: Floats = np.where(heights > LEAST_HEIGHT, heights, 0)  # (channels, bumps)
        # Each covers a few channels, so sparse products are several times quicker.
        self.to_channels, self.from_channels = csr_array(self.heights), csr_array(self.heights.T)

    @cached_property
    def _white_share(self) -> float:
        return float((self.heights.sum(0) ** 2).sum() / len(self.heights))

    def as_white(self, roughness_hz: Floats) -> Floats:
        """Variances, independent between channels, that match a roughness under a wide mask."""
        return roughness_hz**2 * self._white_share

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """(count, channels), with unit variance in each."""
        return rng.standard_normal((count, self.heights.shape[1])) @ self.heights.T


@dataclass(frozen=True, eq=False)
class Misfit:
    """A Gaussian over signed changes to one spectrum."""

    directions_hz: Floats  # (directions, channels), each one standard deviation
    roughness_hz: Floats  # (channels,)
    bumps: Bumps

    def _bumps_through(self, passed: Floats) -> Floats:
        """(bumps, masks)."""
        rates_hz: Floats = self.bumps.from_channels @ np.multiply(passed.T, self.roughness_hz[:, None], order="C")
        return rates_hz

    def through(self, passed: Floats) -> Floats:
        """(masks, features), whose Gram matrix is the covariance of the masks' rates."""
        return np.concatenate([self.directions_hz @ passed.T, self._bumps_through(passed)]).T

    def covariance(self, passed: Floats) -> Floats:
        """(masks, masks)."""
        features = self.through(passed)
        return features @ features.T

    def plus(self, other: "Misfit", share: float) -> "Misfit":
        """With this share of an independent one's variance."""
        directions_hz = np.vstack([self.directions_hz, np.sqrt(share) * other.directions_hz])
        return Misfit(directions_hz, np.sqrt(self.roughness_hz**2 + share * other.roughness_hz**2), self.bumps)

    def variance(self) -> Floats:
        """(channels,)."""
        variance: Floats = np.vecdot(self.directions_hz.T, self.directions_hz.T) + self.roughness_hz**2
        return variance

    def across(self, passed: Floats) -> Floats:
        """(masks, channels): the covariance of the masks' rates with the spectrum."""
        rough = (self.bumps.to_channels @ self._bumps_through(passed)).T * self.roughness_hz
        covariance: Floats = passed @ self.directions_hz.T @ self.directions_hz + rough
        return covariance

    def on_channels(self) -> Floats:
        """The same features, (channels, features)."""
        return np.hstack([self.directions_hz.T, self.roughness_hz[:, None] * self.bumps.heights])
