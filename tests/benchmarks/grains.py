"""Made-up tablets of measured spectra, and maps of them in process."""

import time
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from fewphoton_designer import poisson
from fewphoton_designer.poisson import imaging
from tests.benchmarks import libraries
from tests.benchmarks.libraries import DETECTOR

INGREDIENTS = [
    "acetaminophen",
    "caffeine",
    "Ibuprofen",
    "lactose",
    "sucrose",
    "glucose",
    "fructose",
    "Polyethylene Glycol",
]
FOREIGN = ["melamine", "Sodium Bicarbonate", "Alanine"]
GRAIN_PIXELS, SPECK_SHARE, FOREIGN_SHARE, SPILL = 84, 0.0065, 0.08, 0.16


@dataclass(frozen=True)
class Tablet:
    library: libraries.Library
    grid: imaging.Grid
    spectra: libraries.Samples  # that the grains are made of
    row: np.ndarray  # (pixels,): into those
    brightness: np.ndarray
    is_speck: np.ndarray

    @property
    def truth(self):
        """An index into the library's sorted names, and -1 for a foreign substance."""
        names = sorted(INGREDIENTS)
        return np.array([names.index(label) if label in names else -1 for label in self.spectra.labels])[self.row]

    def seen(self, values, pixel, column=slice(None)):
        """`values` has a row for each spectrum. Some of a pixel's light comes from the four beside it."""
        beside = self.grid.neighbours[pixel]
        places = [pixel, *np.where(beside < self.grid.size, beside, pixel[:, None]).T]
        weights = [1 - SPILL, *[SPILL / 4] * 4]
        parts = zip(weights, places, strict=True)
        return sum(weight * self.brightness[at] * values[self.row[at], column].T for weight, at in parts).T


def tablet(side, rate_hz=1e5, foreign=False, seed=7):
    everything, rng, grid = libraries.compounds(), np.random.default_rng(seed), imaging.Grid(side, side)
    known = everything.train[np.isin(everything.train.labels, INGREDIENTS)]
    library = replace(everything, train=known, test=known).at(rate_hz)
    spectra = everything.train[np.isin(everything.train.labels, INGREDIENTS + FOREIGN)]
    spectra = replace(spectra, spectra_hz=spectra.spectra_hz * library.train.spectra_hz.sum() / known.spectra_hz.sum())

    places, grains = np.indices((side, side)).reshape(2, -1).T, grid.size // GRAIN_PIXELS
    piece = KDTree(rng.uniform(0, side, (grains, 2))).query(places)[1]
    is_foreign = foreign & (rng.random(grains) < FOREIGN_SHARE)
    names = np.where(is_foreign, rng.choice(FOREIGN, grains), rng.choice(INGREDIENTS, grains))
    apart = np.flatnonzero((places % 4 == 2).all(1) & ~is_foreign[piece])
    specks = rng.choice(apart, int(SPECK_SHARE * grid.size), replace=False)
    names = [*names, *(rng.choice([each for each in INGREDIENTS if each != name]) for name in names[piece[specks]])]
    piece[specks] = grains + np.arange(len(specks))
    rows = np.array([rng.choice(np.flatnonzero(spectra.labels == name)) for name in names])
    brightness = rng.gamma(16, 1 / 16, len(rows))[piece] * rng.gamma(50, 1 / 50, grid.size)
    return Tablet(library, grid, spectra, rows[piece], brightness, piece >= grains)


@dataclass(frozen=True)
class Mapped:
    best: np.ndarray  # as `Tablet.truth`, like `named`
    named: np.ndarray
    state: np.ndarray
    spent: imaging.Spent
    computing_s: float


def make_map(sample, model, design, clock, clock_s=np.inf, **criteria):
    kind, rng, started = poisson.question_of(model.task).mapper, np.random.default_rng(1), time.perf_counter()
    masks = kind.masks_for(model, design, DETECTOR, 400)
    problem = imaging.MapProblem(model, masks, DETECTOR, clock, poisson.Criteria(**criteria))
    survey, simulating_s = imaging.Survey(kind(problem), design, imaging.Budget(clock_s=clock_s)), 0.0
    light_hz = DETECTOR.rates_hz(masks, sample.spectra.spectra_hz) - DETECTOR.dark_rate_hz
    while (planned := survey.next_pass()) is not None:
        paused, counts = time.perf_counter(), np.zeros(len(planned))
        for part in (slice(start, start + 2**16) for start in range(0, len(planned), 2**16)):
            rates_hz = sample.seen(light_hz, planned.pixel[part], planned.mask[part]) + DETECTOR.dark_rate_hz
            counts[part] = rng.poisson(rates_hz * planned.dwell_s[part])
        simulating_s += time.perf_counter() - paused
        survey.mapper.record(planned, counts)
    pixels = survey.mapper.pixels(final=True)
    order = np.append(np.argsort(np.argsort(model.chemicals)), -1)
    best, named = order[pixels.best_match_index], order[pixels.chemical_index]
    return Mapped(best, named, pixels.state, survey.spent, time.perf_counter() - started - simulating_s)
