"""Whole spectra measured with the mirrors, a channel or a Hadamard code at a time."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy.linalg import hadamard

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.optics import Detector, is_saturated

ScanMethod = Literal["raster", "hadamard"]


def scan_masks(channels: int, method: ScanMethod) -> Bools:
    """A Hadamard scan has the smallest power of two that is enough; its first mask has every mirror on."""
    if method == "raster":
        return np.eye(channels, dtype=bool)
    masks: Bools = hadamard(1 << (channels - 1).bit_length())[:, :channels] > 0
    return masks


def solve_scan(masks: Bools, dwell_s: Floats, counts: Floats, detector: Detector) -> tuple[Floats, Floats]:
    """The spectrum and its standard deviation, from each mask's total dwell and raw counts.

    It is unbiased, so channels with no light scatter about zero.
    """
    return scan_solver(masks, detector)(dwell_s, counts)


def scan_solver(masks: Bools, detector: Detector) -> Callable[[Floats, Floats], tuple[Floats, Floats]]:
    """`solve_scan` for one sweep after another, with the masks inverted only once."""
    passed = detector.passed(masks)
    unmixing = np.linalg.solve(passed.T @ passed, passed.T)

    def solve(dwell_s: Floats, counts: Floats) -> tuple[Floats, Floats]:
        if is_saturated(detector, counts, dwell_s):
            raise InputError(
                "The detector saturated during the scan. Lower the laser power or add a filter, and scan again."
            )
        corrected, live_s = detector.corrected(np.asarray(counts, float), dwell_s)
        spectrum_hz = unmixing @ (corrected / live_s - detector.dark_rate_hz)
        return spectrum_hz, np.sqrt(unmixing**2 @ ((corrected + 1) / live_s**2))

    return solve


def usable_bands(usable: Bools, most: int, method: ScanMethod = "raster") -> Bools:
    """A scan of the usable channels in at most so many masks, for which neighbouring ones are scanned together."""
    count = int(usable.sum())
    bands = min(count, most if method == "raster" else 1 << (most.bit_length() - 1))
    band_of = np.maximum(np.cumsum(usable) - 1, 0) * bands // count
    masks: Bools = scan_masks(bands, method)[:, band_of] & usable
    return masks
