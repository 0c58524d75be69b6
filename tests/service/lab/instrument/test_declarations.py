"""The three packages may not import each other, so these hold their declarations together."""

from dataclasses import fields, replace
from typing import get_args

import numpy as np
import pytest

from fewphoton.schemas import choices, instrument, run_options
from fewphoton_designer import poisson
from fewphoton_designer.poisson import Timing as PlannedTiming
from fewphoton_designer.poisson import imaging
from fewphoton_drivers import scanning
from fewphoton_drivers.detector import Detector
from fewphoton_drivers.simulation import Simulator, SimulatorSettings


def names(declared):
    return {field.name for field in fields(declared)}


def test_the_fields_agree():
    assert names(poisson.Detector) == set(instrument.Detector.model_fields) == names(Detector) - {"blur_channels"}
    assert names(poisson.Timing) == set(instrument.Timing.model_fields)
    assert names(poisson.Criteria) == set(run_options.Criteria.model_fields)
    assert names(SimulatorSettings) == set(instrument.SimulatorRequest.model_fields)


def test_the_choices_agree():
    for name in ("Task", "Allowance", "Method", "Mode", "Outcome"):
        assert get_args(getattr(choices, name)) == get_args(getattr(poisson, name))
    assert set(get_args(choices.Verdict)) == {"", *get_args(poisson.Verdict)}


def test_the_designer_plans_by_the_clock_that_the_instrument_keeps():
    simulator, dwell_s = Simulator(SimulatorSettings(switch_time_s=1e-3, round_trip_s=0.02)), np.array([0.1, 0.2])
    simulator.load(np.ones((1, 256), bool))
    list(simulator.play(np.zeros(2, int), dwell_s))
    timing = poisson.Timing(**{name: getattr(simulator.description.limits, name) for name in names(poisson.Timing)})
    assert timing.clock_s(dwell_s) == pytest.approx(simulator.clock_s) == pytest.approx(0.322)


@pytest.mark.parametrize("switch_time_s", [1e-4, 0.02])
def test_a_map_is_planned_by_the_scanners_own_clock(switch_time_s):
    moves = {"move_time_s": 3e-4, "flyback_s": 5e-4, "min_sweep_dwell_s": 1e-6}
    clock = imaging.Clock(imaging.Grid(4, 5), PlannedTiming(switch_time_s=switch_time_s), imaging.Scanner(**moves))
    swept = clock.sweeps(np.arange(4), np.arange(3), np.full(3, 1e-5))
    for planned, line_length in [(swept, 5), (clock.visits(swept), 0)]:
        y_um, x_um = np.divmod(planned.pixel, 5)
        path = scanning.Path(x_um, y_um, planned.mask, planned.dwell_s, line_length)
        played_s = path.overheads_s(scanning.Scanner((5, 4), **moves), switch_time_s)
        assert clock.overheads_s(planned) == pytest.approx(played_s)
    clock = replace(clock, scanner=imaging.Scanner(**moves, whole_frames=True))
    planned = clock.frames_within(np.arange(2), np.array([1e-6, 7e-6]), imaging.Budget())
    path = scanning.Path(*np.divmod(planned.pixel, 5)[::-1], planned.mask, planned.dwell_s, 5)
    played_s = path.overheads_s(scanning.Scanner((5, 4), **moves, raster=(4, 5)), switch_time_s)
    assert (
        clock.overheads_s(planned).sum()
        == pytest.approx(played_s.sum())
        == pytest.approx(8 * 4 * 5e-4 + 2 * switch_time_s)
    )
