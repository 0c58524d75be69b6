"""The numerics of maps, each against an answer that is worked out another way."""

from itertools import product

import numpy as np
import pytest
from scipy import ndimage, stats

from fewphoton_designer import poisson
from fewphoton_designer.poisson.imaging import Budget, Clock, Grid, Pass, Pixels, Scanner, particles_of
from fewphoton_designer.poisson.imaging.gaussians import log_densities
from fewphoton_designer.poisson.imaging.names import evidence
from fewphoton_designer.poisson.imaging.names.field import Field
from fewphoton_designer.poisson.imaging.tally import Tally

SLOW = poisson.Timing(min_dwell_s=1e-4, time_step_s=1e-6, switch_time_s=1e-4, round_trip_s=2e-3)


def test_densities_differ_as_a_gaussians_do_where_counts_are_many():
    rng = np.random.default_rng(0)
    expected, spread = np.tile(rng.uniform(1e6, 2e6, 4), (5, 1)), 1e-3 * rng.normal(size=(4, 2))
    whole = np.diag(expected[0] + 1e5) + np.outer(expected[0], expected[0]) * (spread @ spread.T)
    counts = rng.multivariate_normal(expected[0], whole, 5)
    found = log_densities(counts, expected, expected, spread @ spread.T, np.full((5, 4), 1e5))
    exact = stats.multivariate_normal(expected[0], whole).logpdf(counts)
    assert found - found[0] == pytest.approx(exact - exact[0], abs=0.05)


@pytest.mark.parametrize("since", [0, 150, 199])
def test_batches_have_each_new_exposure_once_and_never_part_a_pixel(monkeypatch, since):
    monkeypatch.setattr(evidence, "VALUES_AT_A_TIME", 30)
    tally, pixel = Tally(40, poisson.Detector()), np.random.default_rng(0).geometric(0.15, 200).clip(max=39)
    tally.add(Pass(pixel, 0 * pixel, np.ones(200)), np.ones(200))
    batches = evidence.Batches(tally, since, 3)
    parts = [batches.exposed(*part) for part in batches.parts]
    assert np.concatenate([part.pixels for part in parts]).tolist() == sorted(set(pixel[since:]))
    found = sorted(pair for part in parts for pair in zip(part.exposures, part.pixels[part.place], strict=True))
    assert found == list(enumerate(pixel))[since:]


def test_beliefs_along_a_line_are_the_sum_over_every_arrangement_of_grains(monkeypatch):
    for name in ("SPECK_SHARE", "GRAIN_SPECKS"):
        monkeypatch.setattr(f"{Field.__module__}.{name}", 0)
    field, likelihood = Field(Grid(1, 5), np.ones(3)), np.random.default_rng(0).random((5, 3), np.float32)
    field.take_in(np.arange(5), likelihood)
    field.spread(np.arange(5), 5)
    exact = np.zeros((5, 3))
    for grains in product(range(3), repeat=5):
        exact[range(5), grains] += likelihood[range(5), grains].prod() * field.coupling ** sum(np.diff(grains) == 0)
    assert field.belief[:-1] == pytest.approx(exact / exact.sum(1, keepdims=True), abs=1e-5)


def test_neighbours_alone_never_make_a_pixel_sure():
    field, likelihood = Field(Grid(5, 5), np.ones(3)), np.tile(np.float32([1, 1e-9, 1e-9]), (25, 1))
    likelihood[12] = 1
    field.take_in(np.arange(25), likelihood)
    field.spread(np.arange(25), 3)
    assert 0.9 < field.belief[12, 0] < 0.99


def test_particles_are_those_that_scipy_labels():
    best = np.random.default_rng(0).integers(3, size=(9, 14))
    blank = np.zeros(best.size, np.float32)
    found = particles_of(Grid(9, 14), Pixels(blank.astype(np.int8), best.ravel().astype(np.int16), blank, blank))
    expected = []
    for chemical in range(3):
        labels, count = ndimage.label(best == chemical)
        for inside in (labels == label + 1 for label in range(count)):
            expected.append((chemical, inside.sum(), *np.round(ndimage.center_of_mass(inside), 6)))
    rows = zip(found.chemical_index, found.pixels, found.row.round(6), found.column.round(6), strict=True)
    assert sorted(rows) == sorted(expected)


@pytest.mark.parametrize(("switch_time_s", "order"), [(1e-4, "line"), (0.02, "frame")])
def test_masks_take_turns_line_by_line_unless_switching_is_slow(switch_time_s, order):
    clock = Clock(Grid(4, 10), poisson.Timing(switch_time_s=switch_time_s), Scanner(3e-4, 5e-4, 1e-6))
    swept = clock.sweeps(np.arange(4), np.arange(3), np.full(3, 1e-5))
    assert swept.order == order
    assert sorted(zip(swept.pixel, swept.mask, strict=True)) == list(product(range(40), range(3)))


def test_a_pass_that_is_cut_short_keeps_the_pixels_of_most_worth():
    clock = Clock(Grid(10, 10), SLOW, Scanner(3e-4, 5e-4, 1e-6))
    wanted = Pass(np.arange(100), np.zeros(100, int), np.full(100, 1e-4))
    planned = clock.visits_within(wanted, Budget(clock_s=0.0101), 1, np.arange(100.0))
    assert planned.pixel.tolist() == list(range(80, 100))
