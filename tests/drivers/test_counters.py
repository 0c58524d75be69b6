import socket
import warnings
from dataclasses import replace
from threading import Thread

import numpy as np
import pytest
import serial
from serial import rfc2217

from fewphoton_drivers.configuration import build_instrument
from fewphoton_drivers.contract import played
from fewphoton_drivers.counters import serial_link
from fewphoton_drivers.counters.sr400 import preset_us, settable_us
from fewphoton_drivers.counters.tdc1 import decode
from fewphoton_drivers.errors import DeviceError
from fewphoton_drivers.ports import Ports
from fewphoton_drivers.simulation.emulated_sr400 import kept
from tests.drivers.benches import DARK_HZ, EIGHT_CHANNELS, IDEAL, PAIRINGS, noiseless, tables

ALL_ON = np.ones((1, 8), bool)


def connected(pairing, rate_hz=8e4, **changes):
    instrument = noiseless(pairing, **changes)
    instrument.set_sample(np.full(8, rate_hz / 8))
    instrument.load(ALL_ON)
    return instrument


def test_the_vendors_tdc1_capture_holds_two_events():
    ticks, inputs = decode(bytes.fromhex("11EF0180 11EF0100 A12BCA2C 11EF0100 11EF0180 11EF0100 A1FAA509"))
    assert inputs.tolist() == [0, 0, 1, 0, 0, 0, 1]
    assert (2 * ticks[inputs > 0]).tolist() == [315_400_890, 815_423_402]


def test_the_tdc1_keeps_time_through_wraps_in_total_darkness():
    instrument = connected("dlpc900-tdc1", 0, emulator={"detector": {"dark_rate_hz": 0}})
    assert played(instrument, [0] * 12, np.linspace(0.1, 0.49, 12)).counts.tolist() == [0] * 12


def test_the_tdc1_refuses_light_that_it_might_not_keep_up_with():
    assert played(connected("alp-tdc1", 3.9e6), [0], 0.01).counts == pytest.approx(39_002, abs=1)
    with pytest.raises(DeviceError, match="Reduce the light"):
        played(connected("alp-tdc1", 2e7), [0], 0.01)


def test_the_tdc1_fails_a_list_that_its_port_could_not_hold(monkeypatch):
    monkeypatch.setattr(serial_link, "ASKED_BUFFER_BYTES", 2**16)
    instrument = connected("alp-tdc1", 1e6)
    assert played(instrument, [0], 0.2).counts == pytest.approx(200_040, abs=1)
    link, stalls_s = instrument.counter._link, iter([0, 0, 0.03, *[0] * 999])
    read_block = link.read_block
    monkeypatch.setattr(link, "read_block", lambda: instrument.bench.clock.sleep(next(stalls_s)) or read_block())
    with pytest.raises(DeviceError, match="did not keep up"):
        played(instrument, [0], 0.2)


def test_a_port_can_be_an_rfc2217_server():
    def serve(listener):
        with listener.accept()[0] as connection, connection.makefile("wb", 0) as replies:
            manager = rfc2217.PortManager(serial.serial_for_url("loop://"), replies)
            while data := connection.recv(1024):
                replies.write(b"".join(manager.filter(data)).upper())

    with socket.create_server(("127.0.0.1", 0)) as listener, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # pyserial's own
        Thread(target=serve, args=[listener], daemon=True).start()
        link = serial_link.SerialLink("counter", Ports(), f"rfc2217://127.0.0.1:{listener.getsockname()[1]}", 5)
        link.open()
        assert link.ask("hello\n", 1, b"\n") == ["HELLO"]
        link.close()


def test_an_sr400_is_set_up_from_whatever_it_was_left_with():
    instrument = noiseless("alp-sr400", counter={"discriminator_level_v": 0.0026})
    device = instrument.ports.counter
    device.terminator, device.settings["GM1"] = "\n", 1
    instrument.load(ALL_ON)
    assert played(instrument, [0] * 3, 0.01).counts.tolist() == [2] * 3
    assert device.settings["DL0"] == pytest.approx(0.0026)


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_the_mirrors_settling_is_not_counted_unless_it_outlasts_settle_us(pairing):
    assert played(connected(pairing, 1e6), [0], 1e-4).counts == pytest.approx(100, abs=1)
    assert played(connected(pairing, 1e6, emulator={"mirrors_settle_us": 40}), [0], 1e-4).counts == pytest.approx(
        80, abs=1
    )


@pytest.mark.parametrize(
    ("pairing", "counter", "cause"),
    [
        ("alp-ni", {"device": "Dev2"}, "its name in NI MAX"),
        ("alp-ni", {"counters": [0, 1, 2, 4]}, "terminals and counters"),
        ("alp-ni", {"trigger_terminal": "PIF1"}, "terminals and counters"),
        ("alp-ni", {"trigger_terminal": "PFI7"}, "saw 0 triggers"),
        ("alp-timetagger", {"detector_level_v": -0.1}, "levels go from 0 to 2.5 V"),
        ("alp-timetagger", {"trigger_input": 12}, "does not exist"),
        ("alp-timetagger", {"serial_number": "X1"}, "No TimeTagger"),
    ],
)
def test_a_wrong_setting_of_a_makers_library_is_named(pairing, counter, cause):
    with pytest.raises(DeviceError, match=cause):
        played(connected(pairing, counter=counter), [0])


@pytest.mark.parametrize("counter", ["tdc1", "ni", "timetagger"])
def test_each_trigger_is_timed(monkeypatch, counter):
    instrument = connected(f"dlpc900-{counter}")
    show = instrument.bench.show
    monkeypatch.setattr(instrument.bench, "show", lambda playlist: show(replace(playlist, period_us=[2000] * 2)))
    with pytest.raises(DeviceError, match="from where it was due"):
        played(instrument, [0, 0], 1e-3)


def test_sr400_gates_and_presets_are_ones_that_it_keeps():
    assert settable_us(np.array([83, 999, 2047, 2049, 8199, 123_456])).tolist() == [82, 996, 2047, 2048, 8192, 123_400]
    wanted_us = np.unique(np.geomspace(1, 500_000, 5000).astype(int))
    gate_us, period_us = settable_us(wanted_us), preset_us(wanted_us)
    assert [kept("GW0", each / 1e6) * 1e6 for each in gate_us] == pytest.approx(gate_us, rel=1e-9)
    assert [kept("CP2", each * 10) / 10 for each in period_us] == pytest.approx(period_us, rel=1e-9)
    assert ((0.98 * wanted_us <= gate_us) & (gate_us <= wanted_us) & (wanted_us < period_us)).all()


def test_the_sr400_emulator_keeps_one_digit_and_drops_a_line_after_an_error():
    link = connected("alp-sr400").counter._link
    assert link.ask("CP2,12;CP2;QA5\r", 2, b"\r") == ["1E1", "-1"]
    link.send("NP2001;NP7\r")
    assert link.ask("NP;SS;SS\r", 3, b"\r") == ["2000", "128", "0"]


@pytest.mark.parametrize(
    ("setting", "value", "cause"), [("echo", True, "ECHO to OFF"), ("baud", 9600, "did not reply")]
)
def test_a_wrong_front_panel_is_named(setting, value, cause):
    instrument = noiseless("alp-sr400")
    setattr(instrument.ports.counter, setting, value)
    with pytest.raises(DeviceError, match=cause):
        instrument.load(ALL_ON)


def test_a_knob_turned_during_a_run_fails_it():
    instrument = connected("alp-sr400")
    instrument.ports.counter.status |= 1
    with pytest.raises(DeviceError, match="front panel"):
        played(instrument, [0])


@pytest.mark.parametrize("baud", [300, 9600])
def test_a_slow_line_still_reads_a_long_list(baud):
    instrument = connected("alp-sr400", counter={"baud": baud})
    instrument.ports.counter.settings["SW"] = 6
    instrument.close()
    instrument.load(ALL_ON)
    assert played(instrument, [0] * 45, 0.01).counts.tolist() == [802] * 45


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_counts_are_right_from_the_shortest_dwell_to_the_longest(pairing):
    instrument = connected(pairing, 3e5)
    for dwell_s in [1e-6, 83e-6, 980e-6, 9979e-6, 0.010001, 0.0999, 0.5, 0.7]:
        batch = played(instrument, [0, 0], dwell_s)
        assert batch.counts == pytest.approx((3e5 + DARK_HZ) * batch.dwell_s, abs=1.01)


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_the_predicted_clock_time_holds_for_long_dwells(pairing):
    instrument = connected(pairing)
    start_s = instrument.clock_s
    played(instrument, [0] * 12, 0.11)
    assert instrument.clock_s - start_s == pytest.approx(instrument.clock_time_s([0] * 12, [0.11] * 12), rel=0.05)


@pytest.mark.parametrize("pairing", ["dlpc900-sr400", "alp-tdc1"])
def test_counts_carry_shot_noise(pairing):
    instrument = build_instrument(tables(pairing, geometry=EIGHT_CHANNELS, detector=IDEAL))
    instrument.set_sample(np.full(8, 5000))
    instrument.load(ALL_ON)
    counts = played(instrument, [0] * 2000, 5e-4).counts
    assert counts.mean() == pytest.approx(20.1, rel=0.02)
    assert counts.var() / counts.mean() == pytest.approx(1, abs=0.12)
