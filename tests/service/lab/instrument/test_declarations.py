"""The three packages may not import each other, so these hold their declarations together."""

from dataclasses import fields
from typing import get_args

import numpy as np
import pytest

from fewphoton.schemas import choices, instrument, run_options
from fewphoton_designer import poisson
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
