"""From a library to a model: what the spectra show, and allowances for what they cannot."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.library import shapes
from fewphoton_designer.poisson.library.binning import MOST_BACKGROUND, Library
from fewphoton_designer.poisson.library.replicates import learn_replicates
from fewphoton_designer.poisson.model import instruments
from fewphoton_designer.poisson.model.backgrounds import LEAST_GLOW_SHARE, backgrounds_of
from fewphoton_designer.poisson.model.prior import Model, per_candidate
from fewphoton_designer.poisson.model.twins import Recordings, with_twins_alike
from fewphoton_designer.poisson.options import ModelOptions

# No sample matches its library spectrum better than this, relative to each channel and to the mean channel.
LEAST_ROUGHNESS = 0.015
LEAST_ROUGHNESS_OF_MEAN = 0.01
UNCOVERED_ROUGHNESS = 5.0  # light may leak in from where the library says nothing
UNKNOWN_ROUGHNESS = 2.0  # the same where only this chemical has no data, and may have bands
LEAST_BRIGHTNESS_LOG_SD = 0.02
MODEST_CONTINUUM = 0.7  # of the bands' light
NO_SAMPLE_SHARE = 0.02  # of a typical chemical's light

# Set by trial so that the changed conditions of `tests.benchmarks.trust` keep their names.
GLOW_SWELL = 0.3
BACKGROUND_ROUGHNESS = 0.02
BLEACHING_SD = 0.5
SCATTER_LOG_SD = 0.5  # where replicates scatter by more than the least roughness

# What a calibrated response leaves of another spectrometer, as on the two of `tests.benchmarks.transfer`: shares of its
# directions in any sample and in the wide kind, and a multiple of its roughness in any sample.
CALIBRATED_USUAL, CALIBRATED_WIDE, CALIBRATED_ROUGHNESS = 0.2, 0.5, 1.5


@dataclass(frozen=True)
class Tolerances:
    """How generous the allowances are, which depends on what they cost the question that is asked."""

    drift_scale: float  # of the shifts and the tilt
    laser_drift_sd: float  # relative, in the course of a run
    baseline_sd: float  # the broad light that is left under the bands may be weaker in the sample
    keeps_continuum: bool  # a modest one counts as the chemical's own light, unless the counts say otherwise


def _least_roughness_hz(spectra_hz: Floats, usable: Bools) -> Floats:
    mean_hz = spectra_hz[..., usable].mean(-1, keepdims=True)
    floor_hz = np.where(usable, LEAST_ROUGHNESS_OF_MEAN, UNCOVERED_ROUGHNESS) * mean_hz
    least_hz: Floats = np.hypot(LEAST_ROUGHNESS * spectra_hz, floor_hz)
    return least_hz


def has_scatter(model: Model, fractions: Floats | Bools) -> bool:
    """Whether the library's spectra of these (chemicals,) are less sure than any model takes a sample to be."""
    there = np.flatnonzero(fractions)
    least_hz = fractions[there] @ _least_roughness_hz(model.spectra_hz[there], model.usable)
    learned_hz = fractions[there] @ model.roughness_hz[there]
    return bool(np.median((learned_hz / least_hz)[model.usable]) > np.sqrt(2))


@per_candidate
def scatters(model: Model, chemical: int) -> bool:
    """The same for one chemical alone."""
    return has_scatter(model, np.arange(len(model.chemicals)) == chemical)


def kept_continuum(library: Library, tolerances: Tolerances) -> Bools:
    """(owners,): those whose smooth background stays in their spectrum."""
    smooth_hz, bands_hz = (library.means(each).sum(1) for each in (library.smooth_hz, np.maximum(library.bands_hz, 0)))
    kept: Bools = (smooth_hz > 0) & (smooth_hz <= MOST_BACKGROUND * bands_hz) & tolerances.keeps_continuum
    return kept


@lru_cache(maxsize=4)
def with_continuum_kept(model: Model) -> Model:
    """A modest continuum is expected of the sample again, and only the wide kind may lack it.

    The shared backgrounds miss it by a little, which in ample light would pass for some percent of impurity.
    """
    aside_hz = np.pad(np.maximum(model.spectra_hz - model.own_hz[:-1], 0), ((0, 1), (0, 0)))
    if model.blank_count or np.median((aside_hz.sum(1) / model.own_hz.sum(1))[:-1]) > MODEST_CONTINUUM:
        return model
    own_hz, log_mean = model.own_hz + aside_hz, model.background_log_mean.copy()
    log_mean[:-1] = np.minimum(log_mean[:-1], np.log(LEAST_GLOW_SHARE * own_hz[:-1].sum(1, keepdims=True)))
    wide_hz = np.concatenate([model.wide_directions_hz, aside_hz[:, None]], axis=1)
    return replace(model, own_hz=own_hz, background_log_mean=log_mean, wide_directions_hz=wide_hz)


def _with_last(values: Floats, count: int) -> Floats:
    """The chemicals' entries, then the first blank's or zeros for the candidate with no sample."""
    return np.concatenate([values, np.zeros_like(values[:1])])[: count + 1]


def _stacked(allowances: list[Floats], learned: Floats) -> Floats:
    directions = np.concatenate([*(each[:, None] for each in allowances), learned], axis=1)
    return directions[:, directions.any(axis=(0, 2))]


def model_of(library: Library, options: ModelOptions, tolerances: Tolerances) -> Model:
    """What the replicates show, with the allowances that `options` asks for."""
    edges_cm1, usable, count = library.edges_cm1, library.usable, len(library.chemicals)
    fluorescence, drift = "fluorescence" in options.allow_for, "drift" in options.allow_for
    kept_hz = library.smooth_hz * kept_continuum(library, tolerances)[library.owner, None]
    learned = learn_replicates(library, library.bands_hz + kept_hz)

    # Where a chemical has no data it gets its mean level, and may have any bands.
    gaps, typical_hz = usable & (library.means(library.covered) == 0), np.maximum(learned.typical_hz, 0)
    level_hz = typical_hz.sum(1, keepdims=True) / (usable & ~gaps).sum(1, keepdims=True)
    chemicals_hz, blanks_hz = np.split(typical_hz + (gaps + 1e-5) * level_hz, [count])
    spectra_hz = (library.means(library.rows_hz) + gaps * level_hz)[:count]
    featureless_hz = (usable + 1e-5) / usable.sum() * np.median(chemicals_hz.sum(1)) * NO_SAMPLE_SHARE
    own_hz = np.vstack([chemicals_hz, blanks_hz[0] if len(blanks_hz) else featureless_hz])
    aside_hz = library.means(library.smooth_hz - kept_hz)[:count]
    backgrounds = backgrounds_of(chemicals_hz, aside_hz, blanks_hz, edges_cm1, usable, fluorescence)

    usual = [tolerances.drift_scale * each for each in instruments.drift_directions(own_hz, edges_cm1, usable) if drift]
    usual.append(fluorescence * tolerances.baseline_sd * shapes.baseline(own_hz, edges_cm1))
    sizes = np.bincount(library.owner)[:, None]
    noise = library.means(library.noise_hz**2) / sizes + (UNKNOWN_ROUGHNESS * gaps * level_hz) ** 2
    variance = _with_last(noise + learned.usual.scatter**2, count)
    least_hz = _least_roughness_hz(np.vstack([spectra_hz, own_hz[-1]]), usable)
    variance += least_hz**2

    imported = _with_last(np.ceil(library.means(library.imported))[:count, None], count) * drift
    optics, optics_roughness_hz = instruments.other_spectrometer(own_hz, edges_cm1, usable)
    left = CALIBRATED_WIDE if library.calibrated else 1.0
    if library.calibrated:
        usual += [CALIBRATED_USUAL * imported * each for each in optics]
        variance += (CALIBRATED_ROUGHNESS * imported * optics_roughness_hz) ** 2
    wide = [*(left * imported * each for each in optics), _with_last(library.means(kept_hz)[:count], count)]

    stated_log_sd = max(np.sqrt(np.log1p(options.brightness_spread**2)), LEAST_BRIGHTNESS_LOG_SD)
    model = Model(
        task=options.task,
        chemicals=library.chemicals,
        priors=library.priors,
        edges_cm1=edges_cm1,
        usable=usable,
        spectra_hz=spectra_hz,
        own_hz=own_hz,
        steady_hz=np.maximum(learned.steady_hz[:count], 0),
        backgrounds_hz=backgrounds.shapes_hz,
        blank_count=len(blanks_hz),
        wing_count=backgrounds.wing_count,
        background_roughness=BACKGROUND_ROUGHNESS,
        glow_swell=GLOW_SWELL,
        brightness_log_sd=np.maximum(_with_last(learned.brightness_log_sd, count), stated_log_sd),
        background_log_mean=backgrounds.log_mean,
        background_log_cov=backgrounds.log_cov,
        directions_hz=_stacked(usual, _with_last(learned.usual.directions, count)),
        roughness_hz=np.sqrt(variance),
        wide_directions_hz=_stacked(wide, _with_last(learned.stray.directions, count)),
        wide_roughness_hz=np.hypot(imported * optics_roughness_hz, _with_last(learned.stray.scatter, count)),
        scatter_log_sd=SCATTER_LOG_SD
        * bool(np.median((learned.usual.scatter[:count] / least_hz[:count])[:, usable]) > 1),
        bleaching_sd=BLEACHING_SD * fluorescence,
        laser_drift_sd=tolerances.laser_drift_sd * drift,
    )
    known = Recordings(
        error_hz=np.sqrt((noise + learned.usual.scatter**2 / sizes)[:count] + least_hz[:count] ** 2),
        directions_hz=_stacked(usual, _with_last(learned.usual.directions / np.sqrt(sizes)[..., None], count)),
        optics_hz=np.stack(optics, axis=1),
        spectrometer=library.spectrometer[np.unique(library.owner, return_index=True)[1]],
        replicates=sizes[:, 0],
    )
    return with_twins_alike(model, known)
