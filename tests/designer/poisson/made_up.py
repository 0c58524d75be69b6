"""Synthetic models and spectra that are small enough for exact answers and quick tests."""

import numpy as np

from fewphoton_designer import poisson
from fewphoton_designer.poisson.axis import centres

DETECTOR = poisson.Detector(dark_rate_hz=200, leakage=0.003)
TIMING = poisson.Timing(mask_capacity=160)
EDGES = np.linspace(400, 1800, 97)
SHIFT = centres(EDGES)
GLOW = np.exp(-np.linspace(0, 2, len(SHIFT))) / np.exp(-np.linspace(0, 2, len(SHIFT))).sum()


def spectrum(bands, shift_cm1=SHIFT, total=1e5):
    heights = 0.03 + sum(height * np.exp(-0.5 * ((shift_cm1 - top) / 16) ** 2) for top, height in bands.items())
    return heights * total / heights.sum()


BANDS = {
    "a": {520: 1, 800: 0.6, 1050: 0.4, 1450: 0.8},
    "b": {560: 0.7, 880: 1, 1100: 0.5, 1450: 0.8},
    "c": {700: 1, 1000: 0.8, 1250: 0.3, 1600: 0.5},
    "d": {640: 0.5, 940: 0.4, 1320: 1, 1710: 0.6},
}
SPECTRA = {name: spectrum(bands) for name, bands in BANDS.items()}
RELATIVE_OF_A = spectrum({520: 0.6, 770: 0.6, 1050: 0.7, 1450: 0.8})
ALIEN = spectrum({460: 1, 1170: 0.7, 1530: 0.5})
BLANK = spectrum({450: 1, 480: 1, 1080: 0.8, 1110: 0.6})


def library(rows=SPECTRA, shift_cm1=SHIFT):
    return [poisson.Spectrum(name, shift_cm1, row) for name, row in (rows.items() if isinstance(rows, dict) else rows)]


def learn(rows=SPECTRA, **options):
    return poisson.learn_model(library(rows), poisson.Channels(EDGES), poisson.ModelOptions(**options))


def tiny_model(own_hz, log_sd, backgrounds_hz=(), log_mean=0.0, log_cov=(), directions_hz=(), priors=None):
    """Exactly these factors and directions, and no roughness."""
    candidates, channels = len(own_hz) + 1, len(own_hz[0])
    backgrounds_hz = np.reshape(backgrounds_hz, (-1, channels))
    directions_hz = np.reshape(directions_hz, (-1, channels))
    return poisson.Model(
        task="identify",
        chemicals=tuple("abc"[: len(own_hz)]),
        priors=np.array(priors or [1 / len(own_hz)] * len(own_hz)),
        edges_cm1=np.arange(channels + 1) * 100.0,
        usable=np.ones(channels, bool),
        spectra_hz=np.array(own_hz, float),
        own_hz=np.vstack([own_hz, np.ones(channels)]),
        steady_hz=np.array(own_hz, float),
        backgrounds_hz=backgrounds_hz,
        blank_count=0,
        background_roughness=0.0,
        glow_swell=0.0,
        brightness_log_sd=np.full(candidates, log_sd),
        background_log_mean=np.full((candidates, len(backgrounds_hz)), log_mean),
        background_log_cov=np.reshape(log_cov, (len(backgrounds_hz),) * 2),
        directions_hz=np.tile(directions_hz, (candidates, 1, 1)),
        roughness_hz=np.full((candidates, channels), 1e-7),
        wing_count=0,
        wide_directions_hz=np.zeros((candidates, 0, channels)),
        wide_roughness_hz=np.zeros((candidates, channels)),
        scatter_log_sd=0.0,
        bleaching_sd=0.0,
        laser_drift_sd=0.0,
    )


def run(
    model, design, light, seed=0, mode="adaptive", max_exposure_s=1.0, detector=DETECTOR, timing=TIMING, **criteria
):
    """`light` is a spectrum, or gives one for the exposure so far. Returns the result, the trips and their counts."""
    measurement = poisson.Measurement(
        model, design, detector, timing, mode, poisson.Criteria(**criteria), max_exposure_s
    )
    rng, elapsed_s, trips = np.random.default_rng(seed), 0.0, []
    while (trip := measurement.next_exposures()) is not None:
        times_s = elapsed_s + np.cumsum(trip.dwell_s) - trip.dwell_s / 2
        spectra_hz = np.array([light(time_s) for time_s in times_s]) if callable(light) else light
        rates_hz = (detector.passed(design.bank[trip.mask]) * spectra_hz).sum(1) + detector.dark_rate_hz
        counts = detector.draw_counts(rates_hz, trip.dwell_s, rng)
        measurement.record(trip, counts)
        elapsed_s += trip.dwell_s.sum()
        trips.append((trip, counts))
    return measurement.result(), trips


def exposure_s(trips):
    return sum(trip.dwell_s.sum() for trip, _ in trips)


def finite_differences(function, point, step=1e-4):
    slopes = np.zeros(point.shape)
    for index in np.ndindex(point.shape):
        nudge = np.zeros(point.shape)
        nudge[index] = step
        slopes[index] = (function(point + nudge) - function(point - nudge)) / (2 * step)
    return slopes
