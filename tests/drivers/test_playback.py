from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewphoton_drivers.errors import LimitError
from fewphoton_drivers.instrument import Limits
from fewphoton_drivers.playback import clock_time_s, fit, play_all
from fewphoton_drivers.simulation import Simulator

FREE = Limits(1e-4, 0.5, 1e-6, False, 7, 400, 1e-4, 0.0, 1e-3, 0.0)
SHARED = replace(FREE, shared_dwell=True)


def joined(limits, mask, dwell_s):
    return [np.concatenate(part) for part in zip(*fit(limits, mask, dwell_s), strict=True)]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.floats(1e-7, 3), min_size=1, max_size=20), st.sampled_from([FREE, SHARED]))
def test_any_list_fits_the_limits_and_the_total(wanted_s, limits):
    lists = fit(limits, range(len(wanted_s)), wanted_s)
    mask, dwell_s = joined(limits, range(len(wanted_s)), wanted_s)
    assert all(0 < len(part) <= 7 for part, _ in lists)
    assert set(mask) == set(range(len(wanted_s)))
    assert 1e-4 - 1e-12 <= dwell_s.min() <= dwell_s.max() <= 0.5 + 1e-12
    assert dwell_s * 1e6 == pytest.approx(np.rint(dwell_s * 1e6))
    assert sum(wanted_s) - len(mask) * 2e-6 <= dwell_s.sum() <= max(sum(wanted_s), len(wanted_s) * 1e-4) + 1e-8
    assert not limits.shared_dwell or np.ptp(dwell_s) == 0


def test_a_list_within_the_limits_is_unchanged():
    mask, dwell_s = joined(FREE, [2, 0, 2], [0.3, 0.0007, 1e-4])
    assert mask.tolist() == [2, 0, 2]
    assert dwell_s == pytest.approx([0.3, 0.0007, 1e-4], rel=1e-12)


def test_a_shared_dwell_repeats_masks_interleaved():
    mask, dwell_s = joined(SHARED, [5, 6], [0.04, 0.02])
    assert mask.tolist() == [5, 6, 5]
    assert dwell_s == pytest.approx([0.02] * 3)


def test_entries_without_dwell_are_dropped():
    assert joined(FREE, [0, 1], [0, 0.1])[0].tolist() == [1]
    assert fit(SHARED, [0], [0]) == fit(FREE, [], []) == []


def test_lists_end_in_time_to_cancel():
    lists = fit(replace(FREE, max_list_time_s=0.35), range(6), [0.1, 0.1, 0.1, 0.5, 0.1, 0.1])
    assert [part.tolist() for part, _ in lists] == [[0, 1, 2], [3], [4, 5]]


@pytest.mark.parametrize("dwell_s", [[-1], [np.nan], [np.inf], [1e12], [1, 1]])
def test_impossible_lists_are_refused(dwell_s):
    with pytest.raises(LimitError):
        fit(FREE, [0], dwell_s)


def test_the_clock_time_is_what_the_simulator_takes():
    simulator = Simulator()
    simulator.load(np.ones((2, 256), bool))
    assert sum(len(batch.counts) for batch in play_all(simulator, [0, 1], [150, 1e-3])) == 4
    assert simulator.clock_s == pytest.approx(150.001 + 4 * 105e-6 + 2e-3, abs=1e-5)
    assert simulator.clock_s == pytest.approx(clock_time_s(simulator.description.limits, [0, 1], [150, 1e-3]))
