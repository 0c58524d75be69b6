"""How a spectrum changes when the instrument drifts, or is not the one that recorded the library.

Each direction is (spectra, channels) and one standard deviation. None of them makes or removes a band.
"""

import numpy as np
from numpy.polynomial import legendre
from scipy.ndimage import gaussian_filter1d

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.axis import centres
from fewphoton_designer.poisson.library import shapes

# Set by trial so that the changed conditions of `tests.benchmarks.trust` keep their names.
DRIFT_STEP_CM1 = 8.0  # or one channel if that is wider
DRIFT_SD_STEPS = 0.17
DRIFT_TILT_SD = 0.04  # of the throughput, from the middle of the range to its ends

# A little above how far the two spectrometers of `tests.benchmarks.transfer` differ on the nine solvents they share.
THROUGHPUT_SD = np.array([0.35, 0.25, 0.1])  # of its Legendre terms
LINE_WIDTH_CM1 = 6.0  # the standard deviation of a blur
LINE_WIDTH_SD = 0.5  # of that blur, which sharpens when negative
TAILS = ((20.0, 0.1), (70.0, 0.15))  # widths in cm-1, and the share of a band's light that may spread so far
SHIFT_SD_CM1 = 2.0
STRETCH_SD_CM1 = 2.0  # at the ends of the range
PEDESTAL_SD = 0.5  # of the broad light under clusters of bands, which a baseline correction may have taken
BAND_HEIGHT_SD = 0.04
LINE_SHAPE_SD = 0.2  # of the blur, band by band


def _shifted(spectra: Floats, edges_cm1: Floats, usable: Bools, by_cm1: Floats) -> Floats:
    shift_cm1 = centres(edges_cm1)
    return np.where(usable, [np.interp(shift_cm1 + by_cm1, shift_cm1[usable], row[usable]) for row in spectra], 0)


def drift_directions(spectra_hz: Floats, edges_cm1: Floats, usable: Bools) -> list[Floats]:
    """Copies shifted left and right, which between them also broaden or sharpen, and a tilt of the throughput."""
    step_cm1, own_hz = np.maximum(DRIFT_STEP_CM1, np.diff(edges_cm1)), spectra_hz * usable
    shifts = [DRIFT_SD_STEPS * (_shifted(own_hz, edges_cm1, usable, sign * step_cm1) - own_hz) for sign in (-1, 1)]
    return [*shifts, DRIFT_TILT_SD * (2 * shapes.position(edges_cm1, usable) - 1) * own_hz]


def other_spectrometer(spectra_hz: Floats, edges_cm1: Floats, usable: Bools) -> tuple[list[Floats], Floats]:
    """Directions for another throughput, line width and axis, and the roughness that they leave."""
    width_cm1, along = np.diff(edges_cm1), 2 * shapes.position(edges_cm1, usable) - 1
    throughputs = legendre.legvander(along, len(THROUGHPUT_SD))[:, 1:] * THROUGHPUT_SD
    steady_hz = _shifted(spectra_hz, edges_cm1, usable, 0 * width_cm1) + spectra_hz * ~usable
    blur_hz = (gaussian_filter1d(steady_hz, max(LINE_WIDTH_CM1 / width_cm1.mean(), 0.5)) - steady_hz) * usable
    ahead, behind = (_shifted(spectra_hz, edges_cm1, usable, sign * width_cm1) for sign in (1, -1))
    slope = (ahead - behind) / (2 * width_cm1)
    directions = [
        *(throughput * spectra_hz for throughput in throughputs.T),
        LINE_WIDTH_SD * blur_hz,
        *(sd * gaussian_filter1d(spectra_hz, each / width_cm1.mean()) * usable for each, sd in TAILS),
        SHIFT_SD_CM1 * slope,
        STRETCH_SD_CM1 * along * slope,
        PEDESTAL_SD * shapes.baseline(spectra_hz, edges_cm1),
    ]
    return directions, np.hypot(BAND_HEIGHT_SD * spectra_hz, LINE_SHAPE_SD * blur_hz)
