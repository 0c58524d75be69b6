"""The sample's light and the detector's statistics, shared by the simulator and the emulated bench."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewphoton_drivers.errors import ConfigurationError

MAX_RATE_HZ = 1e14  # keeps every count within 64 bits


@dataclass(frozen=True)
class Light:
    """What the sample sends towards the mirrors."""

    rates_hz: NDArray[np.float64]  # (2, bins): the steady part, and the part that bleaches
    half_life_s: float = 1.0
    since_s: float = 0.0

    def unbleached(self, start_s: NDArray[np.float64], dwell_s: NDArray[np.float64]) -> NDArray[np.float64]:
        """The share of the bleaching part that is left, averaged over each exposure."""
        decay_hz = np.log(2) / self.half_life_s
        left = np.exp(-decay_hz * np.maximum(start_s - self.since_s, 0))
        return np.asarray(left * -np.expm1(-decay_hz * dwell_s) / (decay_hz * dwell_s))


def checked_sample(
    spectrum_hz: ArrayLike, bleaching_hz: ArrayLike | None, half_life_s: float, edges_cm1: ArrayLike
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The steady and bleaching rates as (2, bins), and the bins' edges."""
    edges = np.asarray(edges_cm1, dtype=np.float64)
    if edges.ndim != 1 or len(edges) < 2 or not np.isfinite(edges).all() or np.diff(edges).min() <= 0:
        raise ConfigurationError("edges_cm1 must be two or more finite shifts in ascending order.")
    if not 1e-9 <= half_life_s <= 1e9:
        raise ConfigurationError(f"half_life_s must be between 1e-9 and 1e9, not {half_life_s}.")
    rates_hz = np.zeros((2, len(edges) - 1))
    for row, (name, given) in enumerate([("spectrum_hz", spectrum_hz), ("bleaching_hz", bleaching_hz)]):
        if given is None:
            continue
        values = np.asarray(given, dtype=np.float64)
        if values.shape != rates_hz[row].shape:
            raise ConfigurationError(f"{name} needs {len(edges) - 1} values, one a channel, not {values.size}.")
        if not (values.min() >= 0 and values.max() <= MAX_RATE_HZ and values.sum() <= MAX_RATE_HZ):
            raise ConfigurationError(f"{name} must hold rates from 0 up, summing to at most {MAX_RATE_HZ:g} Hz.")
        rates_hz[row] = values
    return rates_hz, edges


def rebinned(rates_hz: NDArray[np.float64], edges: NDArray[np.float64], new_edges: ArrayLike) -> NDArray[np.float64]:
    """Each row's photons shared among other bins, whose edges may ascend or descend."""
    below = np.pad(np.cumsum(rates_hz, axis=1), ((0, 0), (1, 0)))
    return np.abs(np.diff([np.interp(np.asarray(new_edges, dtype=np.float64), edges, row) for row in below]))


def blurred(rates_hz: NDArray[np.float64], sd_bins: float) -> NDArray[np.float64]:
    """Each row under a Gaussian line shape. The ends reflect, so no photon is lost."""
    if sd_bins < 0.05:
        return rates_hz
    from scipy.ndimage import gaussian_filter1d  # slow to import

    return np.asarray(gaussian_filter1d(rates_hz, sd_bins, axis=1, mode="reflect"))


def detected(
    rate_hz: NDArray[np.float64],
    dwell_s: NDArray[np.float64],
    dead_time_s: float,
    afterpulsing: float,
    rng: np.random.Generator,
) -> NDArray[np.int64]:
    """Counts from photons arriving at random, at a cost that does not grow with their number.

    With x = rate × dead time, a non-paralysable detector's count has mean rate × dwell / (1 + x) and Fano
    factor 1 / (1 + x)². The binomial here has that mean, and that variance to within one trial.
    """
    if dead_time_s < 1e-15:
        counts = rng.poisson(rate_hz * dwell_s)
    else:
        busy = rate_hz * dead_time_s
        trials = np.ceil(dwell_s / dead_time_s * (1 + busy) / (2 + busy))
        counts = rng.binomial(trials.astype(np.int64), np.minimum(rate_hz * dwell_s / (1 + busy) / trials, 1))
    return counts + rng.binomial(counts, afterpulsing) if afterpulsing else counts
