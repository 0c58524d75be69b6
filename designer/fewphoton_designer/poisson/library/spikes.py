"""Cosmic-ray spikes. Each function returns the light that the spikes add, zero elsewhere."""

import numpy as np
from scipy.ndimage import binary_dilation, median_filter

from fewphoton_designer.arrays import Floats

COARSEST_STEP_CM1 = 4.0  # on a coarser axis real bands are as narrow as spikes
MAD_TO_SD = 1.4826


def lone_spikes(shift_cm1: Floats, intensity: Floats) -> Floats:
    """Peaks one or two points wide, on an axis that is fine enough to resolve real bands."""
    if np.median(np.diff(shift_cm1)) > COARSEST_STEP_CM1:
        return np.zeros(len(intensity))
    shoulders = median_filter(intensity, 5, mode="nearest")
    excess = intensity - shoulders
    noise = MAD_TO_SD * np.median(abs(np.diff(intensity))) / np.sqrt(2)
    shoulder_height = abs(shoulders - median_filter(intensity, 21, mode="nearest"))
    return np.where(excess > np.maximum(12 * noise + 5 * shoulder_height, 0.03 * np.ptp(shoulders)), excess, 0.0)


def replicate_spikes(rows: Floats) -> Floats:
    """Narrow peaks that stand far outside what three or more spectra of one chemical share."""
    totals = rows.sum(1, keepdims=True)
    typical = np.median(rows / totals, axis=0)
    residual = rows / totals - typical
    excess = residual - median_filter(residual, (1, 7), mode="nearest")
    noise = MAD_TO_SD * (np.median(abs(excess), axis=1, keepdims=True) + np.median(abs(excess), axis=0))
    tall = excess > np.maximum(10 * noise, 0.2 * typical + 0.05 * typical.mean())
    # A spike is gone two channels from its top; a band that only this spectrum has is not.
    beside = np.maximum(np.roll(residual, 2, axis=1), np.roll(residual, -2, axis=1))
    tops = tall & (beside < 0.15 * residual) & (tall.sum(0) <= max(1, len(rows) // 20))
    spikes: Floats = np.where(binary_dilation(tops, np.ones((1, 3), bool)), np.maximum(excess, 0), 0) * totals
    return spikes
