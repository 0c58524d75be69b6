"""One map being made: it hands out passes, takes their counts, and knows when it is over."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.design.plan import Design
from fewphoton_designer.poisson.imaging.grid import Grid
from fewphoton_designer.poisson.imaging.mapper import Mapper, MapProblem
from fewphoton_designer.poisson.imaging.passes import Budget, Clock, Order, Pass
from fewphoton_designer.poisson.model.values import draw_samples

REHEARSED_SIDE = 48
GRAIN_PIXELS = 80
MOST_CHEMICALS = 8
BRIGHTNESS_SHAPE = 16.0
SPILL = 0.15


@dataclass(frozen=True)
class Spent:
    passes: int = 0
    exposure_s: float = 0.0
    clock_s: float = 0.0  # by the instrument's stated times


class Survey:
    """A map that was stopped goes on from a mapper with its counts, and from what it had `spent`."""

    def __init__(self, mapper: Mapper, design: Design, limit: Budget, spent: Spent = Spent()) -> None:
        self.mapper, self._design, self._limit, self.spent = mapper, design, limit, spent

    def next_pass(self) -> Pass | None:
        """Once the mapper has the counts of the last. None when the map is over."""
        limit, spent = self._limit, self.spent
        left = Budget(limit.exposure_s - spent.exposure_s, limit.clock_s - spent.clock_s)
        planned = self.mapper.next_pass(self._design, spent.passes, left)
        if planned is not None:
            clock_s = spent.clock_s + self.mapper.problem.clock.clock_s(planned)
            self.spent = Spent(spent.passes + 1, spent.exposure_s + float(planned.dwell_s.sum()), clock_s)
        return planned


@dataclass(frozen=True)
class Forecast:
    exposure_s: float
    clock_s: float
    passes: int
    order: Order  # of the first pass over every pixel
    revisits: bool  # whether later passes go back to single pixels


def _grains_hz(problem: MapProblem, grid: Grid, rng: np.random.Generator) -> Floats:
    """(pixels, masks): the rates of a made-up sample, with grains of the likeliest chemicals or samples."""
    model, points = problem.model, np.indices((grid.rows, grid.columns)).reshape(2, -1).T
    centres = rng.random((1 + grid.size // GRAIN_PIXELS, 2)) * (grid.rows, grid.columns)
    chemicals = np.argsort(-model.priors * (1 + 0.01 * rng.random(len(model.priors))))[:MOST_CHEMICALS]
    if model.calibration:
        spectra_hz = draw_samples(model, len(centres), rng)[1]
    else:
        spectra_hz = model.spectra_hz[np.resize(chemicals, len(centres))]
    spectra_hz *= rng.gamma(BRIGHTNESS_SHAPE, 1 / BRIGHTNESS_SHAPE, (len(centres), 1))
    rates_hz = problem.detector.rates_hz(problem.masks, spectra_hz)[KDTree(centres).query(points)[1]]
    blurred_hz: Floats = (1 - SPILL) * rates_hz + SPILL * rates_hz[grid.beside(np.arange(grid.size))].mean(1)
    return blurred_hz


def forecast(kind: type[Mapper], problem: MapProblem, design: Design, limit: Budget) -> Forecast:
    """From a rehearsal on a corner of a made-up sample, with the times of a line and a trip shrunk to match."""
    whole, rng = problem.clock, np.random.default_rng(0)
    grid = Grid(min(whole.grid.rows, REHEARSED_SIDE), min(whole.grid.columns, REHEARSED_SIDE))
    share = grid.size / whole.grid.size
    timing = replace(whole.timing, round_trip_s=whole.timing.round_trip_s * share)
    scanner = replace(whole.scanner, flyback_s=whole.scanner.flyback_s * grid.columns / whole.grid.columns)
    small = replace(problem, clock=Clock(grid, timing, scanner))
    survey, rates_hz = (
        Survey(kind(small), design, Budget(limit.exposure_s * share, limit.clock_s * share)),
        _grains_hz(small, grid, rng),
    )
    orders: list[Order] = []
    while (planned := survey.next_pass()) is not None:
        survey.mapper.record(
            planned, problem.detector.draw_counts(rates_hz[planned.pixel, planned.mask], planned.dwell_s, rng)
        )
        if orders or survey.mapper.tally.pixel_s.all():
            orders.append("pixel" if planned.order == "pixel" else whole.sweep_order(planned.dwell_s))
    spent = survey.spent
    return Forecast(
        spent.exposure_s / share, spent.clock_s / share, spent.passes, [*orders, "pixel"][0], "pixel" in orders[1:]
    )
