"""The simulator's scanner, through the seam."""

from dataclasses import replace

import numpy as np
import pytest

from fewphoton_drivers.errors import LimitError
from fewphoton_drivers.playback import play_all
from fewphoton_drivers.scanning import Path
from fewphoton_drivers.simulation import Scene, Simulator, SimulatorSettings
from tests.drivers.test_simulator import IDEAL

BRIGHTNESS = np.array([[1.0, 2, 3], [4, 5, 6]])
CELLS = Path(np.tile([5.0, 15, 25], 2), np.repeat([5.0, 15], 3), np.zeros(6, int), np.full(6, 0.1))


def scanning(**settings):
    simulator = Simulator(SimulatorSettings(**IDEAL | {"channels": 2, "field_um": (30, 20), "focus_um": 0} | settings))
    simulator.set_scene(Scene(np.array([[1e7, 0.0]]), np.zeros((2, 3), int), BRIGHTNESS), [200, 1700, 3200])
    simulator.load(np.eye(2, dtype=bool))
    return simulator


def test_x_runs_along_a_row_and_y_down_and_the_focus_then_rests():
    simulator = scanning()
    simulator.move_to(25, 5)
    assert next(play_all(simulator, [0], [0.1])).counts == pytest.approx(3e6, rel=0.01)
    (piece,) = simulator.scan(CELLS)
    assert piece.counts == pytest.approx(1e6 * BRIGHTNESS.ravel(), rel=0.01)
    assert next(play_all(simulator, [0], [0.1])).counts == pytest.approx(5e6, rel=0.01)


def test_pieces_are_numbered_and_leave_no_gap():
    length = 150_000
    pieces = list(scanning().scan(Path(*np.ones((2, length)), np.zeros(length, int), np.full(length, 2e-4))))
    assert [piece.number for piece in pieces] == [0, 1, 2]
    assert [*(piece.first for piece in pieces), length] == [0, *np.cumsum([len(piece.counts) for piece in pieces])]


@pytest.mark.parametrize(("line_length", "overheads_s"), [(0, 6 * 0.03), (3, 2 * 0.05)])
def test_the_clock_counts_moves_or_flybacks(line_length, overheads_s):
    simulator = scanning(move_time_s=0.03, flyback_s=0.05, round_trip_s=1)
    list(simulator.scan(replace(CELLS, line_length=line_length)))
    assert simulator.clock_s == pytest.approx(1 + 0.6 + overheads_s)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"x_um": CELLS.x_um + 6}, "outside the scanner's range"),
        ({"y_um": CELLS.y_um * np.nan}, "outside the scanner's range"),
        ({"line_length": 2}, "whole lines"),
        ({"dwell_s": np.full(6, 1e-5)}, "A dwell must be"),
    ],
)
def test_a_path_that_cannot_be_played_is_refused_before_anything_moves(changes, cause):
    with pytest.raises(LimitError, match=cause):
        scanning().scan(replace(CELLS, **changes))
