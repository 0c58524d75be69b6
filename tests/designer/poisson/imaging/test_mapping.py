"""Whole maps of synthetic grains, under what a real sample does to them."""

import numpy as np
import pytest

from fewphoton_designer import poisson
from fewphoton_designer.poisson import imaging
from tests.designer.poisson.made_up import ALIEN, DETECTOR, GLOW, SPECTRA, TIMING

SIDE = 36
GRAIN = np.add.outer(np.arange(SIDE) // 9, 2 * (np.arange(SIDE) // 12)) % 4
SPECKS = np.zeros(GRAIN.shape, bool)
SPECKS[4::9, 5::6] = True
TRUTH = np.where(SPECKS, (GRAIN + 1) % 4, GRAIN).ravel()
PURE_HZ = np.array(list(SPECTRA.values()))[TRUTH]
INSTANT, GALVANOMETER = imaging.Scanner(), imaging.Scanner(3e-4, 5e-4, 1e-6)


def mapped(model, design, spectra_hz, scanner=INSTANT, gain=lambda elapsed_s: 1, **criteria):
    kind, rng = poisson.question_of(model.task).mapper, np.random.default_rng(0)
    masks, clock = (
        kind.masks_for(model, design, DETECTOR, 160),
        imaging.Clock(imaging.Grid(SIDE, SIDE), TIMING, scanner),
    )
    problem = imaging.MapProblem(model, masks, DETECTOR, clock, poisson.Criteria(**criteria))
    survey, rates_hz, passes = (
        imaging.Survey(kind(problem), design, imaging.Budget()),
        DETECTOR.rates_hz(masks, spectra_hz),
        [],
    )
    while (planned := survey.next_pass()) is not None:
        elapsed_s = survey.spent.exposure_s - planned.dwell_s[::-1].cumsum()[::-1]
        expected = rates_hz[planned.pixel, planned.mask] * planned.dwell_s * gain(elapsed_s)
        survey.mapper.record(planned, rng.poisson(expected).astype(float))
        passes.append(planned)
    return survey.mapper.pixels(final=True), survey.spent, passes


def wrong(pixels):
    return np.mean((pixels.chemical_index >= 0) & (pixels.chemical_index != TRUTH))


@pytest.mark.parametrize(
    ("factor", "glow_hz"), [(1, 0), (0.1, 0), (20, 0), (1, 1e5)], ids=["as learned", "dim", "bright", "fluorescent"]
)
def test_brightness_and_background_come_from_the_map(model, design, factor, glow_hz):
    pixels, _, _ = mapped(model, design, factor * PURE_HZ + glow_hz * GLOW)
    assert np.mean(pixels.chemical_index == TRUTH) > 0.95
    assert wrong(pixels) < 0.005
    assert np.mean((pixels.chemical_index == TRUTH)[SPECKS.ravel()]) > 0.75
    assert np.median(pixels.brightness_hz) == pytest.approx(factor * 1e5 + glow_hz, rel=0.2)


def test_a_higher_confidence_can_be_reached(model, design):
    pixels, _, _ = mapped(model, design, PURE_HZ, confidence=0.999)
    assert np.mean(pixels.chemical_index == TRUTH) > 0.95


def test_a_fading_laser_is_not_read_as_chemistry(model, design):
    pixels, spent, _ = mapped(model, design, PURE_HZ, GALVANOMETER, lambda elapsed_s: 1 / (1 + elapsed_s / 2))
    assert spent.exposure_s > 0.5
    assert wrong(pixels) < 0.005
    assert np.mean(pixels.chemical_index == TRUTH) > 0.95


def test_a_foreign_grain_is_unknown_and_darkness_is_empty(model, design):
    spectra_hz = PURE_HZ.reshape(SIDE, SIDE, -1).copy()
    spectra_hz[:8, :8], spectra_hz[-8:, -8:] = ALIEN, 0
    state = np.array(imaging.STATES)[mapped(model, design, spectra_hz.reshape(SIDE**2, -1))[0].state.reshape(SIDE, -1)]
    assert np.mean(state[:8, :8] == "unknown") > 0.9
    assert np.mean(state[-8:, -8:] == "empty") > 0.9
    assert np.mean(state[10:-10] == "named") > 0.95


def test_lines_are_swept_where_that_is_quicker_and_never_by_a_stage(model, design):
    stage = imaging.Scanner(move_time_s=GALVANOMETER.move_time_s)
    (_, swept, sweeps), (_, stepped, steps) = (
        mapped(model, design, PURE_HZ, scanner, closed_set=True) for scanner in (GALVANOMETER, stage)
    )
    assert "line" in {planned.order for planned in sweeps}
    assert {planned.order for planned in steps} == {"pixel"}
    assert swept.clock_s < stepped.clock_s


def test_whole_frames_alone_name_the_grains_and_find_a_foreign_one(model, design):
    spectra_hz, is_foreign = PURE_HZ.copy(), np.add.outer(np.arange(SIDE) // 8, np.arange(SIDE) // 8).ravel() == 0
    spectra_hz[is_foreign] = ALIEN
    pixels, _, passes = mapped(model, design, spectra_hz, imaging.Scanner(0, 5e-4, 2e-5, whole_frames=True))
    for planned in passes:
        assert (planned.pixel.reshape(-1, SIDE**2) == np.arange(SIDE**2)).all()
        assert planned.dwell_s / 2e-5 == pytest.approx(np.rint(planned.dwell_s / 2e-5))
    assert np.mean((pixels.chemical_index == TRUTH)[~is_foreign]) > 0.98
    assert np.mean(np.array(imaging.STATES)[pixels.state[is_foreign]] == "unknown") > 0.9
