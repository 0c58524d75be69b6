"""From a library to a model: what the spectra show, and allowances for what they cannot."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.ndimage import gaussian_filter1d

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.axis import centres
from fewphoton_designer.poisson.library import shapes
from fewphoton_designer.poisson.library.binning import Library
from fewphoton_designer.poisson.library.replicates import learn_replicates
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.options import ModelOptions

# No sample matches its library spectrum better than this, relative to each channel and to the mean channel.
LEAST_ROUGHNESS = 0.015
LEAST_ROUGHNESS_OF_MEAN = 0.01
UNCOVERED_ROUGHNESS = 5.0  # light may leak in from where the library says nothing
LEAST_BRIGHTNESS_LOG_SD = 0.02

# Backgrounds and drift, set by trial so that the changed conditions of `tests.benchmarks.trust` keep their names.
GLOW_DEGREE = 4
GLOW_MEDIAN_SHARE = 0.008  # of the chemical's own light, for each polynomial
GLOW_COMMON_LOG_SD = 1.4
GLOW_OWN_LOG_SD = 0.9
GLOW_SWELL = 0.3
BACKGROUND_ROUGHNESS = 0.02
BLANK_LOG_SD = 0.9
BLEACHING_SD = 0.5
DRIFT_STEP_CM1 = 8.0  # or one channel if that is wider
DRIFT_SD_STEPS = 0.17
THROUGHPUT_TILT_SD = 0.04  # from the middle of the range to its ends


@dataclass(frozen=True)
class Tolerances:
    """How generous the allowances are, which depends on what they cost the question that is asked."""

    drift_scale: float  # of the shifts and the tilt
    laser_drift_sd: float  # relative, in the course of a run
    baseline_sd: float  # the library's own background may be weaker in the sample


def _drift_directions(own_hz: Floats, library: Library) -> list[Floats]:
    """Copies shifted left and right, which between them also broaden or sharpen, and a tilt of the throughput."""
    shift_cm1, usable = centres(library.edges_cm1), library.usable
    step_cm1 = np.maximum(DRIFT_STEP_CM1, np.diff(library.edges_cm1))
    shifted = [
        np.array([np.interp(shift_cm1 + sign * step_cm1, shift_cm1[usable], row[usable]) for row in own_hz])
        for sign in (-1, 1)
    ]
    tilt = THROUGHPUT_TILT_SD * (2 * shapes.position(library.edges_cm1, usable) - 1)
    return [*(DRIFT_SD_STEPS * (copy - own_hz) * usable for copy in shifted), tilt * own_hz]


def _without_blanks(spectra_hz: Floats, blanks_hz: Floats) -> Floats:
    """Take out as much of each blank as fits under the spectrum: it may or may not have been measured with it."""
    own_hz = spectra_hz
    for blank in gaussian_filter1d(blanks_hz, 1.0):
        lit = blank > 0.5 * blank.mean()
        share = np.quantile(gaussian_filter1d(own_hz, 1.0)[:, lit] / blank[lit], 0.02, axis=1, keepdims=True)
        own_hz = own_hz - 0.95 * np.minimum(share, 1) * blank
    return np.maximum(own_hz, 1e-3 * spectra_hz)


def _least_roughness_hz(spectra_hz: Floats, usable: Bools) -> Floats:
    mean_hz = spectra_hz[..., usable].mean(-1, keepdims=True)
    floor_hz = np.where(usable, LEAST_ROUGHNESS_OF_MEAN, UNCOVERED_ROUGHNESS) * mean_hz
    least_hz: Floats = np.hypot(LEAST_ROUGHNESS * spectra_hz, floor_hz)
    return least_hz


def has_scatter(model: Model, fractions: Floats | Bools) -> bool:
    """Whether the library's spectra of these (chemicals,) are less sure than any model takes a sample to be."""
    least_hz = fractions @ _least_roughness_hz(model.spectra_hz, model.usable)
    learned_hz = fractions @ model.roughness_hz[:-1]
    return bool(np.median((learned_hz / least_hz)[model.usable]) > np.sqrt(2))


def model_of(library: Library, options: ModelOptions, tolerances: Tolerances) -> Model:
    """What the replicates show, with the allowances that `options` asks for."""
    learned, usable, count = learn_replicates(library), library.usable, len(library.chemicals)
    spectra_hz, blanks_hz = learned.mean_hz[:count], learned.mean_hz[count:]
    fluorescence, drift = "fluorescence" in options.allow_for, "drift" in options.allow_for

    glow = shapes.bernstein(shapes.position(library.edges_cm1, usable), GLOW_DEGREE) * usable
    glow = glow[: len(glow) * fluorescence] + 1e-9
    glow /= glow.sum(1, keepdims=True)
    typical_hz = np.median(spectra_hz.sum(1))
    # The last candidate is the first blank, or with no blank a featureless glow.
    no_sample_hz = blanks_hz[0] if len(blanks_hz) else (usable + 1e-5) / usable.sum() * typical_hz * 0.02
    own_hz = np.vstack([_without_blanks(spectra_hz, blanks_hz), no_sample_hz])
    glow_hz = np.append(spectra_hz.sum(1), typical_hz * (1 if len(blanks_hz) else 8)) * GLOW_MEDIAN_SHARE
    log_mean = np.hstack([np.log(glow_hz)[:, None] * np.ones(len(glow)), np.zeros((count + 1, len(blanks_hz)))])
    log_mean[count, len(glow) :] = -2.0
    log_cov = block_diag(
        GLOW_COMMON_LOG_SD**2 + GLOW_OWN_LOG_SD**2 * np.eye(len(glow)), BLANK_LOG_SD**2 * np.eye(len(blanks_hz))
    )

    def for_candidates(learned_values: Floats) -> Floats:
        return np.concatenate([learned_values, np.zeros_like(learned_values[:1])])[: count + 1]

    allowances = [tolerances.drift_scale * each for each in _drift_directions(own_hz, library) if drift]
    if fluorescence:
        allowances.append(tolerances.baseline_sd * shapes.baseline(own_hz, library.edges_cm1))
    directions = np.concatenate(
        [*(each[:, None] for each in allowances), for_candidates(learned.directions_hz)], axis=1
    )

    noise_hz = np.array(
        [np.linalg.norm(library.noise_hz[library.owner == o], axis=0) for o in range(len(learned.mean_hz))]
    )
    noise_hz /= np.bincount(library.owner)[:, None]
    whole_hz = np.vstack([spectra_hz, no_sample_hz])
    roughness = np.sqrt(
        for_candidates(learned.scatter_hz**2 + noise_hz**2) + _least_roughness_hz(whole_hz, usable) ** 2
    )

    stated_log_sd = max(np.sqrt(np.log1p(options.brightness_spread**2)), LEAST_BRIGHTNESS_LOG_SD)
    return Model(
        task=options.task,
        chemicals=library.chemicals,
        priors=library.priors,
        edges_cm1=library.edges_cm1,
        usable=usable,
        spectra_hz=spectra_hz,
        own_hz=own_hz,
        backgrounds_hz=np.vstack([glow, blanks_hz]),
        blank_count=len(blanks_hz),
        background_roughness=BACKGROUND_ROUGHNESS,
        glow_swell=GLOW_SWELL,
        brightness_log_sd=np.maximum(for_candidates(learned.brightness_log_sd), stated_log_sd),
        background_log_mean=log_mean,
        background_log_cov=log_cov,
        directions_hz=directions[:, directions.any(axis=(0, 2))],
        roughness_hz=roughness,
        bleaching_sd=BLEACHING_SD * fluorescence,
        laser_drift_sd=tolerances.laser_drift_sd * drift,
    )
