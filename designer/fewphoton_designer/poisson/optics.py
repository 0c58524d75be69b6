"""From light on the mirrors to counts: the one forward model."""

from dataclasses import dataclass

import numpy as np

from fewphoton_designer.arrays import Bools, Floats

MOST_COUNTS = 1e13  # in one exposure
SATURATED_BUSY_SHARE = 0.5  # beyond this a real detector no longer follows the dead-time formula


@dataclass(frozen=True)
class Detector:
    dark_rate_hz: float = 0.0
    leakage: float = 0.0
    dead_time_s: float = 0.0  # non-paralysable
    afterpulsing: float = 0.0

    def passed(self, masks: Bools | Floats) -> Floats:
        """The share of each channel's light that reaches the detector."""
        shares: Floats = self.leakage + (1 - self.leakage) * masks
        return shares

    def busy_share(self, counts: Floats, dwell_s: Floats) -> Floats:
        return self.dead_time_s * counts / (1 + self.afterpulsing) / dwell_s

    def corrected(self, counts: Floats, dwell_s: Floats) -> tuple[Floats, Floats]:
        """Counts and live time that are Poisson in the true rate.

        Afterpulses add variance as well as counts, so both are scaled down by the excess.
        """
        excess = 1 + self.afterpulsing / (1 + self.afterpulsing) ** 2
        live_s = dwell_s * np.maximum(1 - self.busy_share(counts, dwell_s), 0.01)
        return counts / (1 + self.afterpulsing) / excess, live_s / excess

    def draw_counts(self, rate_hz: Floats, dwell_s: Floats, rng: np.random.Generator) -> Floats:
        """Raw counts with the right mean. Dead time narrows real ones a little, so predictions err on the safe side."""
        measured_hz = rate_hz / (1 + self.dead_time_s * rate_hz) * (1 + self.afterpulsing)
        return rng.poisson(np.minimum(measured_hz * dwell_s, MOST_COUNTS / 2)).astype(float)


def is_saturated(detector: Detector, counts: Floats, dwell_s: Floats) -> Bools:
    """For each row. A handful of counts may bunch by chance, so those do not show it."""
    saturated: Bools = np.any((detector.busy_share(counts, dwell_s) > SATURATED_BUSY_SHARE) & (counts > 20), axis=-1)
    return saturated
