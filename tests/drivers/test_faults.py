from collections import Counter
from threading import Event

import numpy as np
import pytest

from fewphoton_drivers.errors import DeviceError, TriggerError
from fewphoton_drivers.playback import play_all
from fewphoton_drivers.simulation.bench import Fault
from tests.drivers.benches import DARK_HZ, PAIRINGS, noiseless

SPECTRUM_HZ = 3137.0 * 2 ** np.arange(8)  # every mask has its own rate
REPLIES = ["lost", "late", "garbled", "stale"]
TRIGGERS = ["missed_trigger", "extra_trigger"]


def possible_faults(pairing):
    replies = REPLIES if "sr400" in pairing or "tdc1" in pairing else ["lost"]
    counter = [*replies, *TRIGGERS, "overflow", "unplugged"] + ["garbled_command"] * ("sr400" in pairing)
    mirrors = [*(REPLIES if "dlpc900" in pairing else ["lost", "garbled"]), "unplugged"]
    return [(kind, "counter") for kind in counter] + [(kind, "mirrors") for kind in mirrors]


def lit(pairing, **changes):
    instrument = noiseless(pairing, **changes)
    instrument.set_sample(SPECTRUM_HZ)
    return instrument


def run(instrument, rng, lists=3):
    """Like an adaptive run: one load, then short lists. Every count handed over must be right."""
    masks = rng.random((rng.integers(2, 7), 8)) < 0.5
    instrument.load(masks)
    for _ in range(lists):
        order = rng.integers(len(masks), size=rng.integers(1, 5))
        for batch in play_all(instrument, order, rng.uniform(1e-3, 3e-3, len(order))):
            assert batch.counts == pytest.approx((masks[batch.mask] @ SPECTRUM_HZ + DARK_HZ) * batch.dwell_s, abs=1.01)


def is_released(instrument):
    return not instrument.ports.mirrors.is_open and not instrument.ports.counter.is_open


def faulty_run(instrument, pairing, seed):
    """One or two faults at random moments. Returns those that struck, and the error."""
    rng = instrument.bench.rng = np.random.default_rng(seed)
    bench, choices = instrument.bench, possible_faults(pairing)
    picked = [choices[index] for index in rng.choice(len(choices), 1 + (rng.random() < 0.3), replace=False)]
    if {kind for kind, _ in picked} == set(TRIGGERS):  # an SR400 cannot tell this pair from none
        picked.pop()
    chances = {"extra_trigger": 3, "missed_trigger": 6, "overflow": 3, "unplugged": 80}
    bench.faults = [Fault(kind, side, int(rng.integers(chances.get(kind, 24)))) for kind, side in picked]
    start_s, error = instrument.clock_s, None
    try:
        run(instrument, rng)
    except DeviceError as raised:
        error = raised
    assert instrument.clock_s - start_s < 15
    struck = set(picked) - {(fault.kind, fault.side) for fault in bench.faults}
    bench.faults, bench.unplugged = [], set()
    return struck, error


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_seeded_faults_give_no_wrong_count_and_no_hang(pairing):
    """125 runs for each pairing in which a fault really strikes."""
    instrument, failures, runs, seed = lit(pairing), Counter(), 0, 0
    while runs < 125:
        seed += 1
        struck, error = faulty_run(instrument, pairing, seed)
        assert struck or error is None
        runs += bool(struck)
        if error is not None:
            failures.update(struck)
            assert error.remedy
            assert not instrument.ports.counter.is_open
        if seed % 2 or (struck and error is None):
            instrument.close()
        instrument.bench.clock.sleep(10)
        if error is not None and seed % 3 == 0:
            run(instrument, np.random.default_rng(seed), lists=1)
    assert set(failures) == set(possible_faults(pairing))
    instrument.close()
    assert is_released(instrument)


@pytest.mark.parametrize("pairing", PAIRINGS)
@pytest.mark.parametrize(
    ("kind", "side", "cause"),
    [
        ("missed_trigger", "counter", "saw 2 triggers for 3 masks"),
        ("extra_trigger", "counter", "(4|too many) triggers for 3 masks"),
        ("overflow", "counter", "overflowed|overflow 2"),
        ("lost", "counter", "did not reply|cannot be accessed"),
        ("unplugged", "counter", "disconnected|cannot be accessed|not connected"),
        ("unplugged", "mirrors", "DLPC900 is disconnected|ALP has been removed"),
    ],
)
def test_a_fault_is_named_and_everything_is_released(pairing, kind, side, cause):
    instrument = lit(pairing)
    instrument.load(np.eye(8, dtype=bool))
    instrument.bench.faults.append(Fault(kind, side))
    with pytest.raises(DeviceError, match=cause):
        list(play_all(instrument, [1, 2, 3], [2e-3] * 3))
    assert is_released(instrument)
    assert not instrument.ports.mirrors.running or side == "mirrors"
    instrument.bench.unplugged.clear()
    run(instrument, np.random.default_rng(0))


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_a_long_list_keeps_its_counts_so_far_with_the_mirrors_stopped_between(pairing):
    instrument = lit(pairing)
    instrument.load(np.eye(8, dtype=bool))
    instrument.bench.faults.append(Fault("missed_trigger", after=12))
    batches = play_all(instrument, [0, 1] * 10, [0.1] * 20)
    assert next(batches).counts[:2] == pytest.approx((SPECTRUM_HZ[:2] + DARK_HZ) * 0.1, abs=1)
    assert not instrument.ports.mirrors.running
    with pytest.raises(TriggerError):
        list(batches)


@pytest.mark.parametrize("pairing", ["dlpc900-sr400", "alp-tdc1"])
def test_a_late_reply_does_not_reach_the_next_run(pairing):
    instrument, rng, failures = lit(pairing), np.random.default_rng(0), 0
    for after in range(6):
        instrument.bench.faults = [Fault("late", after=after)]
        for _ in range(3):
            try:
                run(instrument, rng)
            except DeviceError:
                failures += 1
    assert failures >= 3


@pytest.mark.parametrize("pairing", PAIRINGS)
@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("dwell_s", [1e-4, 0.02, 0.3])
@pytest.mark.parametrize("kind", TRIGGERS)
def test_a_trigger_fault_shows_however_long_the_dwell(pairing, size, dwell_s, kind):
    instrument = lit(pairing)
    instrument.load(np.eye(8, dtype=bool))
    instrument.bench.faults.append(Fault(kind))
    with pytest.raises(TriggerError):
        next(play_all(instrument, range(size), [dwell_s] * size))


@pytest.mark.parametrize(
    ("pairing", "side"), [("alp-sr400", "counter"), ("alp-tdc1", "counter"), ("dlpc900-ni", "mirrors")]
)
def test_a_first_reply_that_is_lost_is_asked_for_again(pairing, side):
    instrument = lit(pairing)
    instrument.bench.faults.append(Fault("lost", side))
    run(instrument, np.random.default_rng(0))
    assert not instrument.bench.faults


def test_a_library_call_that_hangs_is_left_behind(monkeypatch):
    instrument, release = lit("alp-tdc1", mirrors={"timeout_s": 0.5}), Event()
    instrument.load(np.eye(8, dtype=bool))
    monkeypatch.setitem(instrument.ports.mirrors._functions, "AlpProjStart", lambda: release.wait(30) and 0)
    with pytest.raises(DeviceError, match="did not return from Run"):
        list(play_all(instrument, [1], [1e-3]))
    release.set()
    assert is_released(instrument)
