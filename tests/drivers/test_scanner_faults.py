"""Passes over a known scene, struck by faults. A count that is handed over is that of its own pixel and mask."""

from collections import Counter

import numpy as np
import pytest

from fewphoton_drivers.contract import frames, scanned
from fewphoton_drivers.errors import DeviceError, TriggerError
from fewphoton_drivers.simulation.bench import Fault
from tests.drivers.benches import SCANNING, Chequers
from tests.drivers.test_faults import TRIGGERS, is_released, possible_faults

OF_SCANNERS = {
    "galvo": [*((kind, side) for kind in TRIGGERS for side in ("scanner", "mirrors")), ("underflow", "scanner")],
    "stage": [("stalled", "scanner"), ("nudged", "scanner")],
    "external": [(kind, "scanner") for kind in TRIGGERS],
}


def faults_of(devices):
    kind = devices.split("-")[-1]
    cables = [("unplugged", "scanner")] + [("lost", "scanner")] * (kind != "external")
    return possible_faults(devices) + OF_SCANNERS[kind] + cables


def some_path(bench, rng):
    scanner = bench.instrument.scanner
    dwell_s = scanner.min_sweep_dwell_s * rng.integers(1, 3) if scanner.raster else rng.uniform(1e-4, 5e-4)
    path = frames(scanner, rng.integers(len(bench.masks), size=2).tolist(), dwell_s, swept=rng.random() < 0.5)
    return path if path.line_length else path[np.sort(rng.choice(len(path), 12 if scanner.min_sweep_dwell_s else 3))]


def a_pass(bench, rng):
    path = some_path(bench, rng)
    bench.instrument.load(bench.masks)
    for piece in bench.instrument.scan(path):
        expected = bench.expected(path[piece.first : piece.first + len(piece.counts)], piece.dwell_s)
        # A pixel that is added up over two frames is rounded twice.
        assert piece.counts == pytest.approx(expected, abs=2.01)


def is_at_rest(instrument):
    scanner = instrument.ports.scanner
    instrument.bench.clock.sleep(0.01)
    return not np.any(getattr(scanner, "volts", 0)) and not getattr(scanner, "is_moving", False)


@pytest.mark.parametrize("devices", SCANNING)
def test_seeded_faults_misplace_no_count_and_never_hang(devices):
    """125 passes for each in which one or two faults really strike."""
    bench, choices = Chequers(devices), faults_of(devices)
    instrument, failures, passes, seed = bench.instrument, Counter(), 0, 0
    while passes < 125:
        seed += 1
        rng = instrument.bench.rng = np.random.default_rng(seed)
        picked = {choices[seed % len(choices)], *([choices[rng.integers(len(choices))]] * (rng.random() < 0.3))}
        if "sr400" in devices and {kind for kind, _ in picked} == set(TRIGGERS):  # it cannot tell this pair from none
            continue
        chances = {"scanner": 12, "mirrors": 4, "counter": 4}
        faults = instrument.bench.faults = [
            Fault(*each, int(rng.integers(chances[each[1]]) * rng.random())) for each in sorted(picked)
        ]
        start_s, error = instrument.clock_s, None
        try:
            a_pass(bench, rng)
        except DeviceError as raised:
            error = raised
        assert instrument.clock_s - start_s < 20
        struck = picked - {(fault.kind, fault.side) for fault in faults}
        assert struck or error is None
        assert is_at_rest(instrument) or "scanner" in instrument.bench.unplugged or len(struck) > 1
        instrument.bench.faults, instrument.bench.unplugged = [], set()
        passes += bool(struck)
        if error is not None:
            failures.update(struck)
            assert error.remedy
            assert not instrument.ports.counter.is_open
            instrument.bench.clock.sleep(10)
            instrument.load(bench.masks)
    # An extra pulse may come while it is ignored, and a stale reply may be an empty one.
    assert set(failures) >= {each for each in choices if each[0] not in ("stale", "late")}
    instrument.close()
    assert is_released(instrument)
    if devices.endswith("galvo"):
        assert instrument.ports.scanner.slew_v_per_ms <= 25 * (1 + 1e-9)
        assert np.abs(instrument.ports.scanner.range_v).max() <= 5


@pytest.mark.parametrize("devices", [each for each in SCANNING if "stage" not in each])
def test_a_marker_that_is_lost_and_one_too_many_do_not_cancel_out(devices):
    bench = Chequers(devices)
    bench.instrument.bench.faults = [Fault(kind, "scanner", 10) for kind in TRIGGERS]
    with pytest.raises(TriggerError, match="marker"):
        scanned(bench.instrument, frames(bench.instrument.scanner, [0], 1e-4))


@pytest.mark.parametrize("devices", [each for each in SCANNING if "galvo" in each])
def test_mirrors_that_miss_a_cue_fail_the_pass(devices):
    bench = Chequers(devices)
    bench.instrument.bench.faults = [Fault("missed_trigger", "mirrors", 1)]
    with pytest.raises(TriggerError, match="2 triggers came for 3 masks"):
        scanned(bench.instrument, frames(bench.instrument.scanner, [0], 1e-4))
