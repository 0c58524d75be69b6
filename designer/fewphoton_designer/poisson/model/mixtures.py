"""The prior over mixtures: each chemical and background is absent, or there in an exponential amount."""

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.model.prior import TAIL_SCALES, Model

# Set by trial on the sugar mixtures of `tests.benchmarks.trust`, with and without added fluorescence.
TYPICAL_COMPONENTS = 4
MOST_PRESENCE = 0.8
GLOW_PRESENCE = 0.7  # of each fluorescence polynomial
WING_PRESENCE = 0.05
BLANK_PRESENCE = 0.95
# Clean, faintly and strongly fluorescent samples: how common, and a polynomial's mean share of the light.
GLOW_WEIGHTS = np.array([0.94, 0.04, 0.02])
GLOW_SHARES = np.array([1e-4, 0.025, 0.2])


def mixture_prior(model: Model, glow_share: float) -> tuple[Floats, Floats]:
    """For the chemicals, then the backgrounds: the chance of being present, and the mean amount if so."""
    glows = len(model.backgrounds_hz) - model.blank_count
    present = np.minimum(model.priors * TYPICAL_COMPONENTS, MOST_PRESENCE)
    own_hz = model.own_hz[:-1].sum(1)
    # Each chemical is expected to give as much light, as the library's exposures may have differed.
    unit = 1 / own_hz / (present / own_hz).sum()
    glow_hz = glow_share * (present * unit) @ own_hz
    counts = [glows - model.wing_count, model.wing_count, model.blank_count]
    return (
        np.concatenate([present, np.repeat([GLOW_PRESENCE, WING_PRESENCE, BLANK_PRESENCE], counts)]),
        np.concatenate([unit, np.full(glows, glow_hz), np.ones(model.blank_count)]),
    )


def prior_moments(present: Floats, mean_if_present: Floats) -> tuple[Floats, Floats]:
    """Mean and variance of each amount."""
    return present * mean_if_present, present * (2 - present) * mean_if_present**2


def factors_hz(model: Model) -> Floats:
    """(chemicals + backgrounds, channels): the light from a unit amount of each."""
    return np.vstack([model.own_hz[:-1], model.backgrounds_hz])


def draw_mixtures(model: Model, draws: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Fractions and spectra of mixtures that are about as bright as the library."""
    (present, mean), count = mixture_prior(model, 1.0), len(model.chemicals)
    there = rng.random((draws, len(present))) < present
    there[np.arange(draws), model.draw_chemicals(draws, rng)] = True
    amounts = there * rng.exponential(mean, there.shape)
    glows = slice(count, len(present) - model.blank_count)
    amounts[:, glows] *= rng.choice(GLOW_SHARES, (draws, 1), p=GLOW_WEIGHTS)
    amounts[:, :count] /= amounts[:, :count].sum(1, keepdims=True)
    rough = model.bumps.draw(draws, rng)
    misfit_hz = rough * (amounts[:, :count] @ model.roughness_hz[:count])
    for direction in model.directions_hz[:count].swapaxes(0, 1):
        misfit_hz += rng.standard_normal((draws, 1)) * (amounts[:, :count] @ direction)
    return amounts[:, :count], np.maximum(amounts @ factors_hz(model) + TAIL_SCALES[0] * misfit_hz, 0)
