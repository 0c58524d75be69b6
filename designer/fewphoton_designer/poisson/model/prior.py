"""The prior over spectra.

A sample of chemical c has the spectrum y = Ψ exp(z) + exp(z₀) ε. The factors Ψ are its own spectrum and the shared
backgrounds. z₀ is the log brightness, and the backgrounds' scores are Gaussian about it. ε is Gaussian and signed:
a few named directions, and roughness on the scale of a band. A sample of the *wide* kind has more of it, and a second
such term as well: it is dyed or fouled, or the library is from another spectrometer.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Any, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.polynomial import laguerre
from numpy.typing import NDArray

from fewphoton_designer.arrays import Bools, Floats, Ints
from fewphoton_designer.poisson import packing
from fewphoton_designer.poisson.library import shapes
from fewphoton_designer.poisson.model.misfit import Bumps, Misfit
from fewphoton_designer.poisson.options import Task

T = TypeVar("T")
# Heavy tails: most samples vary less than ε says, and a few much more. Set by trial on replicates.
TAIL_SCALES = np.array([0.7, 1.9])
TAIL_WEIGHTS = np.array([0.85, 0.15])
TAIL_SHARES = np.column_stack(
    [TAIL_SCALES**2, [0, 1]]
)  # (kinds, 2): of the usual misfit's variance, and the wide one's
LIBRARY_KINDS = len(TAIL_SCALES)  # among a hypothesis's kinds these come first, and then the strangers
# Now and then the light level is nothing like the library's. That must not count for or against any chemical.
ODD_BRIGHTNESS_SHARE = 0.01
ODD_BRIGHTNESS_LOG_SD = 2.5
# A Gaussian stands in for a background's log-normal amount without its far tail. Its mean and its standard deviation
# are at most so many medians, plus this share of the candidate's own light.
MOST_BACKGROUND_MEAN = (1.5, 0.02)
MOST_BACKGROUND_SD = (1.7, 0.1)
WING_DIRECTIONS = 2
WING_SHAPE_SD = 0.4
_OF_CANDIDATES = (
    *("own_hz", "brightness_log_sd", "background_log_mean"),
    *("directions_hz", "roughness_hz", "wide_directions_hz", "wide_roughness_hz"),
)


@dataclass(frozen=True)
class Calibration:
    """What a model that predicts knows of its property. Numbers are in the property's unit."""

    property: str
    unit: str
    mean: float
    spread: float  # the standard deviation among the calibration's samples
    low: float
    high: float
    samples: int
    unexplained_sd: float  # the part of the cross-validated error that the model's own scatter does not account for
    allows_fluorescence: bool


@dataclass(frozen=True, eq=False)
class Model:
    """A *candidate* is a chemical or, as the last one, background with no sample.

    A model with a `calibration` has no chemicals. Its one candidate is the typical calibration sample, whose first
    direction is the change that goes with one `spread` of the value.

    Stored models are keyed by these fields' names, so renaming one takes a new format in `packing`.
    """

    task: Task
    chemicals: tuple[str, ...]
    priors: Floats  # (chemicals,)
    edges_cm1: Floats
    usable: Bools  # (channels,); masks keep the others off
    spectra_hz: Floats  # (chemicals, channels), as in the library
    own_hz: Floats  # (candidates, channels), without the blanks
    steady_hz: Floats  # (chemicals, channels): the own spectrum without what only some replicates have
    backgrounds_hz: Floats  # (backgrounds, channels): fluorescence shapes, the wing, then blanks
    blank_count: int
    wing_count: int
    background_roughness: float  # relative
    glow_swell: float  # relative size of the broad humps that real fluorescence has and the shapes lack
    brightness_log_sd: Floats  # (candidates,); the mean brightness is 1
    background_log_mean: Floats  # (candidates, backgrounds), relative to the brightness
    background_log_cov: Floats  # (backgrounds, backgrounds)
    directions_hz: Floats  # (candidates, directions, channels), each one standard deviation of ε
    roughness_hz: Floats  # (candidates, channels)
    wide_directions_hz: Floats  # like those two, for what only the wide kind has
    wide_roughness_hz: Floats
    scatter_log_sd: float  # how much the size of ε varies from sample to sample, beyond the two kinds
    bleaching_sd: float  # relative change of the background in the course of a run
    laser_drift_sd: float  # and of all the light
    calibration: Calibration | None = None

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return packing.to_arrays(self)

    @classmethod
    def from_arrays(cls, arrays: packing.Arrays) -> Self:
        values = packing.from_arrays(arrays)
        if "wing_count" not in values:  # format 1
            none = {"wide_directions_hz": values["directions_hz"][:, :0], "wide_roughness_hz": 0 * values["own_hz"]}
            values |= {"wing_count": 0, "scatter_log_sd": 0.0, **none}
        values.setdefault("steady_hz", values["own_hz"][:-1])
        if values.get("calibration"):
            values["calibration"] = Calibration(**values["calibration"])
        return cls(**{**values, "chemicals": tuple(values["chemicals"])})

    @property
    def channels(self) -> int:
        return len(self.usable)

    @cached_property
    def bumps(self) -> Bumps:
        return Bumps(self.edges_cm1)

    @cached_property
    def swells(self) -> Floats:
        """Bumps that are too wide to be bands."""
        return shapes.bumps(self.edges_cm1, shapes.BASELINE_WINDOW_CM1)

    @cached_property
    def baseline_hz(self) -> Floats:
        return shapes.baseline(self.own_hz, self.edges_cm1)

    @cached_property
    def bands_hz(self) -> Floats:
        return (self.own_hz - self.baseline_hz) * self.usable

    def _at_most(self, amounts: Floats, medians: float, share: float) -> Floats:
        of_own = self.own_hz.sum(1, keepdims=True) / self.backgrounds_hz.sum(1)
        return np.asarray(np.minimum(amounts, medians * np.exp(self.background_log_mean) + share * of_own))

    @cached_property
    def background_mean(self) -> Floats:
        return self._at_most(
            np.exp(self.background_log_mean + np.diag(self.background_log_cov) / 2), *MOST_BACKGROUND_MEAN
        )

    @cached_property
    def mean_hz(self) -> Floats:
        """Each candidate's mean spectrum."""
        return self.own_hz + self.background_mean @ self.backgrounds_hz

    @cached_property
    def loadings_hz(self) -> Floats:
        """(candidates, loadings, channels) with the covariance of backgrounds, then directions, at unit brightness."""
        covariance, log_variance = np.expm1(self.background_log_cov), np.diag(self.background_log_cov)
        relative_sd = np.sqrt(np.diag(covariance))
        sd = self._at_most(relative_sd * np.exp(self.background_log_mean + log_variance / 2), *MOST_BACKGROUND_SD)
        backgrounds = (np.linalg.cholesky(covariance).T / relative_sd * sd[:, None, :]) @ self.backgrounds_hz
        wide_hz = np.sqrt(TAIL_WEIGHTS[-1]) * self.wide_directions_hz
        return np.concatenate([backgrounds, self.directions_hz, wide_hz], axis=1)

    def white(self, roughness_hz: Floats) -> Floats:
        return self.bumps.as_white(roughness_hz)

    @cached_property
    def mean_roughness_hz(self) -> Floats:
        """(candidates, channels): over both kinds, as it goes with the loadings."""
        roughness_hz: Floats = np.sqrt(self.roughness_hz**2 + TAIL_WEIGHTS[-1] * self.wide_roughness_hz**2)
        return roughness_hz

    @cached_property
    def white_variance(self) -> Floats:
        """(candidates, channels)."""
        return self.white(self.mean_roughness_hz)

    @cached_property
    def widest(self) -> tuple[Floats, Floats]:
        """All the wide kind's directions, (candidates, directions, channels), and its white variance."""
        directions_hz = np.concatenate([TAIL_SCALES[-1] * self.directions_hz, self.wide_directions_hz], axis=1)
        return directions_hz, self.white(np.hypot(TAIL_SCALES[-1] * self.roughness_hz, self.wide_roughness_hz))

    def among(self, chemicals: Ints) -> Self:
        """As if the library had only these, each as likely as the next."""
        candidates = np.append(chemicals, -1)
        each = {name: getattr(self, name)[chemicals] for name in ("spectra_hz", "steady_hz")}
        each |= {name: getattr(self, name)[candidates] for name in _OF_CANDIDATES}
        names = tuple(self.chemicals[index] for index in chemicals)
        part = replace(self, chemicals=names, priors=np.full(len(names), 1 / len(names)), **each)
        known = {name: getattr(self, name)[candidates] for name in ("mean_hz", "loadings_hz", "white_variance")}
        vars(part).update(known, bumps=self.bumps)
        return part

    def misfit(self, candidate: int) -> Misfit:
        return Misfit(self.directions_hz[candidate], self.roughness_hz[candidate], self.bumps)

    def wide_misfit(self, candidate: int) -> Misfit:
        return Misfit(self.wide_directions_hz[candidate], self.wide_roughness_hz[candidate], self.bumps)

    @cached_property
    def background_misfits(self) -> list[Misfit]:
        return [self._background_misfit(index) for index in range(len(self.backgrounds_hz))]

    def _background_misfit(self, index: int) -> Misfit:
        background_hz, blanks_from = self.backgrounds_hz[index], len(self.backgrounds_hz) - self.blank_count
        changes = (index < blanks_from) * self.glow_swell * self.swells.T
        if blanks_from - self.wing_count <= index < blanks_from:  # it may fall faster or slower, with the same light
            lengths = np.log(background_hz.max() / background_hz)
            changes = WING_SHAPE_SD * laguerre.lagvander(lengths, WING_DIRECTIONS).T[1:]
        return Misfit(changes * background_hz, self.background_roughness * background_hz, self.bumps)

    def rough(self, roughness_hz: Floats) -> Misfit:
        return Misfit(np.zeros((0, self.channels)), roughness_hz, self.bumps)

    def draw_scores(self, candidates: Ints, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Brightness (draws,), and the backgrounds' amounts relative to it (draws, backgrounds)."""
        log_sd = self.brightness_log_sd[candidates]
        brightness = np.exp(log_sd * rng.standard_normal(len(candidates)) - log_sd**2 / 2)
        normal = rng.standard_normal((len(candidates), len(self.backgrounds_hz)))
        return brightness, np.exp(
            self.background_log_mean[candidates] + normal @ np.linalg.cholesky(self.background_log_cov).T
        )

    def draw_spectra(self, candidates: Ints, rng: np.random.Generator) -> Floats:
        """One sample's spectrum for each entry of `candidates`."""
        brightness, backgrounds = self.draw_scores(candidates, rng)
        scales = np.sqrt(rng.choice(TAIL_SHARES, len(candidates), p=TAIL_WEIGHTS)).T[..., None]
        parts = (self.directions_hz, self.roughness_hz), (self.wide_directions_hz, self.wide_roughness_hz)
        misfit = np.zeros((len(candidates), self.channels))
        for scale, (directions_hz, roughness_hz) in zip(scales, parts, strict=True):
            misfit += scale * self.bumps.draw(len(candidates), rng) * roughness_hz[candidates]
            for direction in directions_hz.swapaxes(0, 1):
                misfit += scale * rng.standard_normal((len(candidates), 1)) * direction[candidates]
        return brightness[:, None] * np.maximum(
            self.own_hz[candidates] + misfit + backgrounds @ self.backgrounds_hz, 1e-12
        )

    def draw_chemicals(self, count: int, rng: np.random.Generator) -> Ints:
        """In proportion to the priors, with less scatter than independent draws have."""
        return np.searchsorted(np.cumsum(self.priors[:-1]), (np.arange(count) + rng.random()) / count)


def per_candidate(work: Callable[[Model, int], T]) -> Callable[[Model, int], T]:
    """Keeps what is slow to work out for a candidate, and forgets it with the model."""
    kept: WeakKeyDictionary[Model, dict[int, T]] = WeakKeyDictionary()

    @wraps(work)
    def remembered(model: Model, candidate: int) -> T:
        known = kept.setdefault(model, {})
        if candidate not in known:
            known[candidate] = work(model, candidate)
        return known[candidate]

    return remembered
