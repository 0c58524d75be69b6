"""From light on the mirrors to counts: the one forward model."""

from dataclasses import dataclass

import numpy as np

from fewphoton_designer.arrays import Bools, Floats

MOST_COUNTS = 1e13  # in one exposure
SATURATED_BUSY_SHARE = 0.5  # beyond this a real detector no longer follows the dead-time formula
BUNCHED_COUNTS = 20  # so few may arrive together by chance, and show no saturation


@dataclass(frozen=True)
class Detector:
    """What stands between the light on the mirrors and the counts. The defaults are those of an ideal one."""

    dark_rate_hz: float = 0.0
    leakage: float = 0.0  # the share of a channel's light that passes when its mirrors are off
    dead_time_s: float = 0.0  # non-paralysable
    afterpulsing: float = 0.0

    def passed(self, masks: Bools | Floats) -> Floats:
        """The share of each channel's light that reaches the detector."""
        shares: Floats = self.leakage + (1 - self.leakage) * masks
        return shares

    def rates_hz(self, masks: Bools | Floats, spectra_hz: Floats) -> Floats:
        """Photons and dark counts a second, (..., masks), for (masks, channels) and spectra of (..., channels)."""
        rates_hz: Floats = spectra_hz @ self.passed(masks).T + self.dark_rate_hz
        return rates_hz

    def busy_share(self, counts: Floats, dwell_s: Floats) -> Floats:
        """Of each dwell, the share for which the detector was dead."""
        return self.dead_time_s * counts / (1 + self.afterpulsing) / dwell_s

    def corrected(self, counts: Floats, dwell_s: Floats) -> tuple[Floats, Floats]:
        """Counts and live time that are Poisson in the true rate.

        Afterpulses add variance as well as counts, so both are scaled down by the excess.
        """
        excess = 1 + self.afterpulsing / (1 + self.afterpulsing) ** 2
        live_s = dwell_s * np.maximum(1 - self.busy_share(counts, dwell_s), 0.01)
        return counts / (1 + self.afterpulsing) / excess, live_s / excess

    def mean_counts(self, rate_hz: Floats, dwell_s: Floats) -> Floats:
        """Raw ones."""
        measured_hz = rate_hz / (1 + self.dead_time_s * rate_hz) * (1 + self.afterpulsing)
        return np.minimum(measured_hz * dwell_s, MOST_COUNTS / 2)

    def draw_counts(self, rate_hz: Floats, dwell_s: Floats, rng: np.random.Generator) -> Floats:
        """Raw counts with the right mean. Dead time narrows real ones a little, so predictions err on the safe side."""
        return rng.poisson(self.mean_counts(rate_hz, dwell_s)).astype(float)


def is_saturated(detector: Detector, counts: Floats, dwell_s: Floats) -> Bools:
    """For each row of raw counts, (..., exposures)."""
    saturated: Bools = np.any(
        (detector.busy_share(counts, dwell_s) > SATURATED_BUSY_SHARE) & (counts > BUNCHED_COUNTS), axis=-1
    )
    return saturated
