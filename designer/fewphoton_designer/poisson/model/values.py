"""The model that predicts a value, and the kinds of sample that it may meet."""

from typing import NamedTuple

import numpy as np

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.library import shapes
from fewphoton_designer.poisson.library.known_values import KnownValues
from fewphoton_designer.poisson.model import instruments
from fewphoton_designer.poisson.model.backgrounds import GLOW_DEGREE
from fewphoton_designer.poisson.model.learning import CALIBRATED_WIDE, Tolerances
from fewphoton_designer.poisson.model.misfit import Bumps
from fewphoton_designer.poisson.model.prior import Calibration, Model
from fewphoton_designer.poisson.model.regression import Validated
from fewphoton_designer.poisson.model.strangers import foreign_bands
from fewphoton_designer.poisson.options import ModelOptions

DOUBTFUL_SAMPLES = 4  # the error was measured on few samples, and chosen as the least, so this many fewer count
BEYOND_SDS = 2.0


class Kind(NamedTuple):
    """A way in which a sample may differ from the calibration's. Each number but the first is a standard deviation."""

    weight: float
    value: float = 1.0  # in spreads of the calibration
    scatter: float = 1.0  # times the calibration's
    glow: float = 0.0  # fluorescence gained or lost, as a share of the light
    optics: float = 0.0  # times the usual difference between two spectrometers
    foreign: float = 0.0  # the light of a substance that the calibration lacks, as a share


# Judgements, tried on the sugar mixtures and the made-up tablets of `tests.benchmarks.values`.
KINDS = (
    Kind(0.8),
    Kind(0.06, scatter=2.5),
    Kind(0.02, value=5),  # beyond the range, which must not be drawn back towards the mean
    Kind(0.02, glow=0.1),
    Kind(0.003, value=1.5, glow=2.0),
    Kind(0.003, value=1.5, glow=0.2, optics=1.0),
    Kind(0.02, glow=0.05, foreign=0.025),
    Kind(0.03, value=2, glow=0.2, foreign=0.08),
    Kind(0.02, value=3, scatter=2.5, glow=0.5, foreign=0.25),
    Kind(0.02, value=5, scatter=2.5, glow=1.0, foreign=1.0),
)
LIKE_KINDS = 6  # those first ones get a value
GROSS_KINDS = 3  # those last ones a run rules out; the one between would take far more light than the value does


def calibration_of(model: Model) -> Calibration:
    if model.calibration is None:
        raise InputError("The model has no calibration, and so predicts no value.")
    return model.calibration


def is_beyond(known: Calibration, value: Floats, sd: Floats) -> Bools:
    """Whether each value is outside the calibration's range by more than its error."""
    return (value + BEYOND_SDS * sd < known.low) | (value - BEYOND_SDS * sd > known.high)


def value_model(known: KnownValues, found: Validated, options: ModelOptions, tolerances: Tolerances) -> Model:
    library, fit, drift = known.library, found.fit, "drift" in options.allow_for
    edges_cm1, usable, samples = library.edges_cm1, library.usable, int(known.sample.max()) + 1
    components, scatter = fit.components(found.components)
    whole = np.zeros((3 + len(components), len(usable)))
    whole[:, usable] = np.vstack([fit.mean, scatter, fit.slope, components])
    # Light may leak in from where the calibration says nothing.
    own_hz, scatter_hz = np.where(usable, whole[:2], fit.mean.mean())[:, None]
    drifts = [each for each in instruments.drift_directions(own_hz, edges_cm1, usable) if drift]
    optics, optics_roughness_hz = instruments.other_spectrometer(own_hz, edges_cm1, usable)
    other = (CALIBRATED_WIDE if library.calibrated else 1.0) * drift * library.imported.any()
    inflated = found.error**2 * samples / (samples - DOUBTFUL_SAMPLES)
    none = np.zeros((0, len(usable)))
    return Model(
        task=options.task,
        chemicals=(),
        priors=np.zeros(0),
        edges_cm1=edges_cm1,
        usable=usable,
        spectra_hz=none,
        own_hz=own_hz,
        steady_hz=none,
        backgrounds_hz=none,
        blank_count=0,
        wing_count=0,
        background_roughness=0.0,
        glow_swell=0.0,
        brightness_log_sd=np.sqrt(np.log1p([options.brightness_spread**2])),
        background_log_mean=np.zeros((1, 0)),
        background_log_cov=np.zeros((0, 0)),
        directions_hz=np.vstack([whole[2:], *(tolerances.drift_scale * each for each in drifts)])[None],
        roughness_hz=scatter_hz / np.sqrt(Bumps(edges_cm1).as_white(np.ones(1))),
        wide_directions_hz=np.vstack([*drifts, *(other * each for each in optics)])[None],
        wide_roughness_hz=other * optics_roughness_hz,
        scatter_log_sd=0.0,
        bleaching_sd=0.0,
        laser_drift_sd=tolerances.laser_drift_sd * drift,
        calibration=Calibration(
            property=options.property,
            unit=options.unit,
            mean=found.mean,
            spread=found.spread,
            low=float(known.values.min()),
            high=float(known.values.max()),
            samples=samples,
            unexplained_sd=float(np.sqrt(max(inflated - found.explained_error**2, 0))),
            allows_fluorescence="fluorescence" in options.allow_for,
        ),
    )


def added_light(model: Model, kind: Kind) -> Floats:
    """(directions, channels) of fluorescence and foreign bands, for a sample with the calibration's light in all."""
    light_hz = float(model.own_hz[0] @ model.usable)
    glows = shapes.bernstein(shapes.position(model.edges_cm1, model.usable), GLOW_DEGREE) * model.usable
    glow_hz = kind.glow * calibration_of(model).allows_fluorescence * light_hz * glows / glows.sum()
    directions_hz = np.vstack([glow_hz, foreign_bands(model, kind.foreign * light_hz).on_channels().T])
    return directions_hz[directions_hz.any(1)]


def variation(model: Model, kind: Kind) -> tuple[Floats, Floats]:
    """Of the sample's own light, but for its brightness and value: (directions, channels), and white variances."""
    directions_hz = np.vstack([kind.scatter * model.directions_hz[0, 1:], kind.optics * model.wide_directions_hz[0]])
    roughness_hz = np.hypot(kind.scatter * model.roughness_hz[0], kind.optics * model.wide_roughness_hz[0])
    return directions_hz[directions_hz.any(1)], model.white(roughness_hz)


def draw_samples(model: Model, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Values as a reference method would give them, and spectra, of samples like the calibration's."""
    known, (directions_hz, white_variance) = calibration_of(model), variation(model, KINDS[0])
    standard = rng.uniform(-np.sqrt(3), np.sqrt(3), count)
    spectra_hz = model.own_hz + np.outer(standard, model.directions_hz[0, 0])
    spectra_hz += rng.standard_normal((count, len(directions_hz))) @ directions_hz
    spectra_hz += rng.standard_normal(spectra_hz.shape) * np.sqrt(white_variance)
    return rng.normal(known.mean + known.spread * standard, known.unexplained_sd), np.maximum(spectra_hz, 0)
