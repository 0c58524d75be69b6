"""The instrument's channels along the Raman shift axis, and spectra brought onto them."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from fewphoton_designer.arrays import Floats


@dataclass(frozen=True, eq=False)
class Channels:
    """Blur, throughput and shift are applied to the library spectra that are not `local`."""

    edges_cm1: Floats
    excluded: tuple[int, ...] = ()
    blur_channels: float = 0.0
    throughput: Floats | None = None  # with it, the response counts as calibrated
    library_shift_cm1: float = 0.0  # added to their axes


def centres(edges_cm1: Floats) -> Floats:
    """(channels,), from one more edges."""
    return (edges_cm1[1:] + edges_cm1[:-1]) / 2


def point_edges(shift_cm1: Floats) -> Floats:
    """Each point stands for the stretch of axis that is nearest to it."""
    inner = centres(shift_cm1)
    return np.concatenate([[2 * shift_cm1[0] - inner[0]], inner, [2 * shift_cm1[-1] - inner[-1]]])


def rebin(shift_cm1: Floats, intensity: Floats, edges_cm1: Floats) -> Floats:
    """The mean intensity in each channel, by area, weighted by the channel's relative width.

    A spectrum that is on the channel centres passes through unchanged. Where it does not reach there is no light.
    """
    widths = np.diff(edges_cm1)
    if len(shift_cm1) == len(widths) and np.all(abs(shift_cm1 - centres(edges_cm1)) < 0.02 * widths):
        return intensity.astype(float)
    own_edges = point_edges(shift_cm1)
    area = np.concatenate([[0], np.cumsum(intensity * np.diff(own_edges))])
    binned: Floats = np.diff(np.interp(edges_cm1, own_edges, area)) / widths.mean()
    return binned


def moved(shift_cm1: Floats, intensity: Floats, by_cm1: float) -> Floats:
    """The spectrum with its bands at higher shifts, on its own axis."""
    distinct_cm1, first = np.unique(shift_cm1, return_index=True)
    return np.asarray(CubicSpline(distinct_cm1, intensity[first])(np.clip(shift_cm1 - by_cm1, *shift_cm1[[0, -1]])))
