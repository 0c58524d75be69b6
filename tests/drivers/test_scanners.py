"""The scanners' drivers, on a scene whose counts are known exactly."""

from dataclasses import replace

import numpy as np
import pytest

from fewphoton_drivers.configuration import build_instrument
from fewphoton_drivers.contract import frames, played, scanned
from fewphoton_drivers.doctor import examine
from fewphoton_drivers.errors import ConfigurationError, DeviceError, LimitError, TriggerError
from fewphoton_drivers.scanning import Path
from fewphoton_drivers.simulation.bench import Fault
from tests.drivers.benches import DARK_HZ, SCANNING, Chequers, noiseless, tables

GALVOS = [each for each in SCANNING if "galvo" in each]
PIEZO = {"um_per_volt": [102.4, 102.4], "centre_v": [5, 5], "limits_v": [0, 10], "max_slew_v_per_ms": 0.1}
PIEZO |= {"settle_us": 5000, "lag_us": 2000, "sample_rate_hz": 20_000}


def is_right(bench, path, slack=1.01):
    batch = scanned(bench.instrument, path)
    assert batch.dwell_s == pytest.approx(path.dwell_s, abs=bench.instrument.scan_limits.time_step_s)
    return batch.counts == pytest.approx(bench.expected(path, batch.dwell_s), abs=slack)


def lines(bench, masks, dwell_s, columns):
    """Each mask over a line of its own, in the scene's three rows in turn."""
    x_um, y_um = bench.instrument.scanner.frame_um(3, columns)
    size = len(masks) * columns
    return Path(
        np.resize(x_um, size), np.resize(y_um, size), np.repeat(masks, columns), np.repeat(dwell_s, columns), columns
    )


@pytest.mark.parametrize("devices", GALVOS)
def test_more_lines_and_masks_than_one_sequence_holds(devices):
    rng = np.random.default_rng(0)
    bench = Chequers(devices, rng.random((300, 8)) < 0.5)
    assert is_right(bench, lines(bench, rng.integers(5, size=300), rng.choice([4e-6, 5e-5, 1.1e-4], 300), 8))
    visits = Path(*rng.random((2, 900)) * 1024, np.arange(900) % 300, rng.uniform(4e-6, 3e-4, 900))
    assert is_right(bench, visits)
    assert played(bench.instrument, [1, 0], 0.01).counts == pytest.approx(
        bench.expected(Path(*np.array([[512.0, 512.0], [512, 512]]), np.array([1, 0]), None), 0.01), abs=1.01
    )


@pytest.mark.parametrize("devices", GALVOS[:2])
def test_a_line_that_outlasts_an_exposure_comes_in_parts_that_can_be_cancelled(devices):
    bench = Chequers(devices, scanner={"sample_rate_hz": 50_000})
    path = lines(bench, [0, 1], [0.3, 0.2], 12)
    assert is_right(bench, path)
    assert max(piece.dwell_s.sum() for piece in bench.instrument.scan(path)) <= 1


@pytest.mark.parametrize("scanner", [{}, PIEZO, {"limits_v": [-4, 4], "max_slew_v_per_ms": 3}])
def test_no_command_passes_the_limits_and_every_path_ends_at_rest(scanner):
    bench, rng = Chequers("dlpc900-ni-galvo", scanner=scanner), np.random.default_rng(0)
    beam, settings = bench.instrument.ports.scanner, bench.instrument.parts.scanner
    corners = Path(*rng.choice([0, 1023.9], (2, 40)), np.zeros(40, int), np.full(40, 1e-4))
    for path in lines(bench, [0, 1, 2], [1e-4] * 3, 4), lines(bench, [0, 1, 2], [1e-4] * 3, 64), corners:
        assert is_right(bench, path)
        assert beam.volts == pytest.approx(settings.centre_v)
    assert beam.range_v == (pytest.approx(settings.limits_v[0], abs=1), pytest.approx(settings.limits_v[1], abs=1))
    assert settings.limits_v[0] <= beam.range_v[0] < beam.range_v[1] <= settings.limits_v[1]
    assert 0.9 < beam.slew_v_per_ms / settings.max_slew_v_per_ms <= 1 + 1e-9


def test_a_wrong_lag_shifts_a_sweep():
    bench = Chequers("alp-timetagger-galvo", emulator={"scanner": {"lag_us": 250}})
    assert not is_right(bench, lines(bench, [0], [1e-4], 4))


def test_the_volts_decide_what_is_seen():
    bench = Chequers("alp-timetagger-galvo", emulator={"scanner": {"um_per_volt": [128, 128]}})
    path = lines(bench, [0] * 3, [1e-4] * 3, 4)
    upside_down = bench.expected(replace(path, y_um=1024 - path.y_um), 1e-4)
    assert scanned(bench.instrument, path).counts == pytest.approx(upside_down, abs=1.01)


def test_outputs_that_a_crash_left_elsewhere_are_ramped_back():
    instrument = noiseless("dlpc900-ni-galvo")
    beam = instrument.ports.scanner
    beam.drive(np.array([[4.0, 4], [-3, -3]]), 1, None)
    beam.slew_v_per_ms = 0
    instrument.load(np.eye(8, dtype=bool))
    assert (beam.volts.tolist(), beam.slew_v_per_ms) == ([0, 0], pytest.approx(25, rel=0.02))


@pytest.mark.parametrize("devices", ["dlpc900-ni-galvo", "dlpc900-tdc1-stage"])
def test_a_held_position_outlasts_a_reconnection(devices):
    bench = Chequers(devices)
    instrument, there = bench.instrument, Path(np.array([900.0]), np.array([100.0]), np.array([2]), None)
    instrument.move_to(900, 100)
    instrument.close()
    instrument.load(bench.masks)
    assert played(instrument, [2], 0.01).counts == pytest.approx(bench.expected(there, 0.01), abs=1.01)
    instrument.rest()
    rests_um = instrument.bench.motion.focus_um(np.array([instrument.clock_s]))[:, 0]
    assert rests_um == pytest.approx([512, 512] if "galvo" in devices else [900, 100], abs=0.1)


def test_a_stage_is_not_moved_by_connecting_and_is_put_back_by_the_doctor():
    instrument = Chequers("dlpc900-tdc1-stage").instrument
    instrument.move_to(300, 700)
    instrument.rest()
    assert {finding.status for finding in examine(instrument)} == {"ok"}
    instrument.load(np.eye(8, dtype=bool))
    assert instrument.scanner_driver.position_um() == pytest.approx((300, 700), abs=0.1)


def test_a_stage_that_is_not_homed_measures_where_it_stands_and_goes_nowhere():
    instrument = Chequers("dlpc900-tdc1-stage").instrument
    instrument.ports.scanner.homed = False
    assert played(instrument, [0], 0.01).counts > DARK_HZ * 0.01
    with pytest.raises(DeviceError, match="home it"):
        instrument.move_to(10, 10)


def test_a_field_beyond_a_stages_travel_is_refused():
    with pytest.raises(DeviceError, match=r"needs -24 to 1000 µm of the stage's x axis"):
        Chequers("dlpc900-tdc1-stage", scanner={"corner_um": [1000, 1000]})


def test_a_stage_that_is_late_is_stopped():
    instrument = Chequers("dlpc900-tdc1-stage", scanner={"move_timeout_s": 0.01}).instrument
    with pytest.raises(DeviceError, match="did not arrive"):
        instrument.move_to(0, 0)
    instrument.bench.clock.sleep(1e-3)
    assert 0 < instrument.bench.motion.focus_um(np.array([1e6]))[0, 0] < 512


def test_a_stage_that_is_moved_during_a_run_fails_it():
    instrument = Chequers("dlpc900-tdc1-stage").instrument
    instrument.move_to(10, 10)
    instrument.bench.faults.append(Fault("nudged", "scanner"))
    with pytest.raises(DeviceError, match="50 µm from where it was sent"):
        played(instrument, [0])


@pytest.mark.parametrize("counter", ["ni", "timetagger", "tdc1"])
@pytest.mark.parametrize("triggers", ["line", "pixel"])
def test_frames_of_a_free_scanner_are_found_wherever_they_begin(counter, triggers):
    bench = Chequers(f"alp-{counter}-external", scanner={"triggers": triggers})
    scanner = bench.instrument.scanner
    for wait_s in np.linspace(0, 2.3e-3, 12):
        bench.instrument.bench.clock.sleep(wait_s)
        assert is_right(bench, frames(scanner, [1, 3], scanner.min_sweep_dwell_s))
    assert is_right(bench, frames(scanner, [2], 500 * scanner.min_sweep_dwell_s), slack=500)


@pytest.mark.parametrize(
    ("triggers", "truth"),
    [("line", {"rows": 2}), ("pixel", {"columns": 5}), ("pixel", {"columns": 3}), ("line", {"line_us": 650})],
)
def test_the_doctor_finds_a_raster_that_is_not_the_files(triggers, truth):
    bench = Chequers("alp-timetagger-external", scanner={"triggers": triggers}, emulator={"scanner": truth})
    finding = examine(bench.instrument)[-1]
    assert (finding.link, finding.status) == ("lines have their pixels", "failed")
    assert "does not have its 3 lines of 4 pixels" in finding.detail


def test_a_free_scanner_that_is_off_or_asked_for_less_than_a_frame_says_so():
    bench = Chequers("alp-ni-external")
    path = frames(bench.instrument.scanner, [0], 1e-4)
    with pytest.raises(LimitError, match="only whole frames"):
        bench.instrument.scan(path[:8])
    bench.instrument.bench.unplugged.add("scanner")
    with pytest.raises(TriggerError, match="No trigger came from the scanner"):
        scanned(bench.instrument, path)


@pytest.mark.parametrize(
    ("devices", "scanner", "cause"),
    [
        ("alp-sr400-galvo", {}, "no input for the markers"),
        ("alp-ni-galvo", {"um_per_volt": [100, 128]}, "needs -5.12 to 5.12 V on x"),
        ("alp-ni-galvo", {"um_per_volt": [128, 0]}, "on y, beyond limits_v"),
        ("alp-ni-galvo", {"limits_v": [-12, 12]}, "within ±10 V"),
        ("alp-ni-galvo", {"sample_rate_hz": 300e3}, "must divide 20 MHz"),
        ("alp-ni-galvo", {"max_slew_v_per_ms": 1e-3}, "within 2 s"),
        ("alp-ni-galvo", {"positions": {"A1": [5, 2000]}}, "'A1' is outside"),
        ("alp-ni-galvo", {"feld_um": 3}, "did you mean field_um"),
        ("alp-ni-stage", {"axes": [[1, 1], [1, 1]]}, "axes must differ"),
        ("alp-ni-external", {"frame_us": 192_000}, "must leave a pause"),
        ("alp-ni-external", {"line_us": 2000}, "line_us must be longer"),
        ("alp-ni-external", {"frame_us": 1e6}, "under 3 s"),
    ],
)
def test_a_file_that_cannot_work_is_refused(devices, scanner, cause):
    with pytest.raises(ConfigurationError, match=cause):
        build_instrument(tables(devices, scanner=scanner))
