"""Dark rate and leakage, from the rates with every mirror on and every mirror off.

Those are dark + light and dark + leakage × light, so each unknown needs the other known, or no light.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.optics import Detector, is_saturated

SIGMAS = 5
MOST_LEAKAGE = 0.2
LARGEST_LEAKAGE_SD = 5e-4


class Estimate(NamedTuple):
    value: float
    sd: float


@dataclass(frozen=True)
class Levels:
    off_hz: Estimate
    on_hz: Estimate

    @property
    def switched_hz(self) -> Estimate:
        return Estimate(self.on_hz.value - self.off_hz.value, float(np.hypot(self.on_hz.sd, self.off_hz.sd)))

    def dark_hz(self, leakage: float) -> Estimate:
        """Under any light, if the leakage is known."""
        leaked = leakage / (1 - leakage)
        sd_hz = np.hypot((1 + leaked) * self.off_hz.sd, leaked * self.on_hz.sd)
        return Estimate(max(self.off_hz.value - leaked * self.switched_hz.value, 0), float(sd_hz))

    def unlit_dark_hz(self) -> Estimate:
        """Whatever the leakage, as long as hardly any light reaches the mirrors."""
        if abs(self.switched_hz.value) > SIGMAS * self.switched_hz.sd + 0.5 * self.off_hz.value:
            raise InputError(f"Light reaches the mirrors: {self._in_words()}. Block the laser, and calibrate again.")
        if self.off_hz.value == 0:
            raise InputError("There are no counts, not even dark ones. Check the detector, or raise exposure_s.")
        return self.off_hz

    def leakage(self, dark_hz: Estimate) -> Estimate:
        light_hz, noise_hz = self.on_hz.value - dark_hz.value, float(np.hypot(self.off_hz.sd, dark_hz.sd))
        if light_hz * LARGEST_LEAKAGE_SD < noise_hz:
            raise InputError(
                f"There is too little light to measure the leakage: {self._in_words()}. "
                "Switch the laser on and put a bright sample in, or raise exposure_s."
            )
        leakage = Estimate((self.off_hz.value - dark_hz.value) / light_hz, noise_hz / light_hz)
        if leakage.value < -SIGMAS * leakage.sd:
            raise InputError(f"The dark rate is no longer {dark_hz.value:.0f} counts/s. Calibrate it again first.")
        if leakage.value > MOST_LEAKAGE:
            raise InputError(f"The mirrors hardly switch the light: {self._in_words()}. Run `fewphoton doctor`.")
        return Estimate(max(leakage.value, 0), leakage.sd)

    def _in_words(self) -> str:
        return f"{self.on_hz.value:,.0f} counts/s with all mirrors on, and {self.off_hz.value:,.0f} with all off"


def levels(dwell_s: Floats, counts: Floats, detector: Detector) -> Levels:
    """From the totals with all off, then all on. Corrected for dead time and afterpulsing."""
    if is_saturated(detector, counts, dwell_s):
        raise InputError("The detector saturated. Shut out room light, or lower the laser power, and try again.")
    corrected, live_s = detector.corrected(counts, dwell_s)
    return Levels(*map(Estimate, (corrected / live_s).tolist(), (np.sqrt(corrected + 1) / live_s).tolist()))
