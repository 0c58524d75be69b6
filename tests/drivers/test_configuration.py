import sys

import numpy as np
import pytest

from fewphoton_drivers.configuration import build_instrument, open_instrument
from fewphoton_drivers.counters.tdc1 import Tdc1
from fewphoton_drivers.doctor import doctor, examine
from fewphoton_drivers.errors import ConfigurationError, DeviceError
from fewphoton_drivers.instrument import SampleHolder
from fewphoton_drivers.ports import Ports
from fewphoton_drivers.simulation import Simulator, SimulatorFaults
from tests.drivers.benches import INSTRUMENTS, SHIPPED, noiseless, tables

TEXT = (INSTRUMENTS / "emulated-alp-tdc1.toml").read_text(encoding="utf-8")


@pytest.mark.parametrize("path", sorted(INSTRUMENTS.glob("*.toml")), ids=lambda path: path.stem)
def test_every_shipped_file_opens_without_touching_a_device(path, monkeypatch):
    for method in ["open_serial", "open_hid", "open_alp", "nidaqmx", "time_tagger", "open_zaber"]:
        monkeypatch.delattr(Ports, method)
    instrument = open_instrument(path)
    instrument.close()
    assert instrument.description.channels == 256
    assert instrument.description.simulated == isinstance(instrument, SampleHolder) == ("emulated" in path.name)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("height", "hieght", r"\[geometry\].*hieght is not a key \(did you mean height"),
        ("[emulator]", "[emulater]", "did you mean emulator"),
        ("seed = 1", "geometry.angle = 1", r"\[emulator.geometry\].*angle_deg"),
        ('"tdc1"', '"tdc2"', "one of: ni, sr400, tdc1"),
        ('port = "emulated"', "", "port is missing"),
        ('port = "emulated"', 'port = "C:\\dev"', "line 10.*Windows path"),
        ("length = 1024", "length = 1100", "runs off the chip"),
        ("length = 1024", "length = 100", "256 channels do not fit"),
        ("height = 400", "height = true", "height = True is wrong"),
        ("height = 400", "height = 400\nangle_deg = nan", "angle_deg"),
        ("height = 400", "height = 400\nexcluded_cm1 = [[0, 4000]]", "leaves no channel"),
        ("2.9296875", "-3", "descending"),
        ("2.9296875", "2,9296875", "decimal point"),
        ("2.9296875", "2,93", "decimal point"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    (path := tmp_path / "lab.toml").write_text(TEXT.replace(old, new), encoding="utf-8")
    with pytest.raises(ConfigurationError, match=rf"lab\.toml.*{message}"):
        open_instrument(path)


def test_a_file_from_notepad_reads_the_same(tmp_path):
    (path := tmp_path / "lab.toml").write_text(TEXT, encoding="utf-8-sig", newline="\r\n")
    assert open_instrument(path).description == open_instrument(INSTRUMENTS / "emulated-alp-tdc1.toml").description
    path.write_text(TEXT, encoding="utf-16")
    with pytest.raises(ConfigurationError, match="UTF-8"):
        open_instrument(path)


def test_a_lab_adds_a_driver_through_an_entry_point(tmp_path, monkeypatch):
    (info := tmp_path / "lab-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lab\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[fewphoton.counters]\nours = fewphoton_drivers.counters.tdc1:Tdc1\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert isinstance(noiseless("alp-sr400", counter={"driver": "ours"}).counter, Tdc1)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "ALP4", None)
    with pytest.raises(ConfigurationError, match=r'pip install "\.\[vialux\]"'):
        noiseless("alp-tdc1").load(np.ones((1, 8), bool))


def test_missing_real_devices_are_named(tmp_path):
    real = tables("alp-tdc1", mirrors={"library_dir": str(tmp_path)}, counter={"port": str(tmp_path / "absent")})
    del real["emulator"]
    failed = {each.link: each for each in examine(build_instrument(real)) if each.status == "failed"}
    assert list(failed) == ["mirrors found", "counter found"]
    assert "library_dir" in failed["mirrors found"].remedy
    assert "absent" in failed["counter found"].detail


def test_only_one_unambiguous_usb_board_is_opened(monkeypatch):
    boards = [{"path": path, "interface_number": number} for path, number in [(b"a", 0), (b"a1", 1), (b"b", 0)]]
    monkeypatch.setattr("hid.enumerate", lambda *_: boards)
    real = tables("dlpc900-tdc1")
    del real["emulator"]
    with pytest.raises(DeviceError, match=r"2 matching boards.*\['a', 'b'\].*usb_path"):
        build_instrument(real).load(np.ones((1, 256), bool))


@pytest.mark.parametrize("name", [*SHIPPED, "uncalibrated"])
def test_the_doctor_passes_a_sound_instrument(name):
    links = 11 if name.count("-") == 2 else 8  # with a scanner, and without
    assert [finding.status for finding in doctor(INSTRUMENTS / f"emulated-{name}.toml")] == ["ok"] * links


def test_the_doctor_reports_a_missing_file(tmp_path):
    (finding,) = doctor(tmp_path / "absent.toml")
    assert (finding.link, finding.status) == ("configuration", "failed")


LIGHT = "light follows the mask"


@pytest.mark.parametrize("pairing", ["dlpc900-sr400", "alp-tdc1"])
@pytest.mark.parametrize(
    ("truth", "bench", "link", "remedy"),
    [
        ({}, {"unplugged": {"mirrors"}}, "mirrors found", "USB cable"),
        ({}, {"unplugged": {"counter"}}, "counter found", "port"),
        ({}, {"trigger_connected": False}, "trigger arrives", "trigger cable"),
        ({"geometry": {"inverted": True}}, {}, LIGHT, "inverted"),
        ({"geometry": {"centre": [100, 100]}}, {}, LIGHT, "[geometry]"),
        ({"throughput": [0]}, {}, LIGHT, "laser"),
        ({"throughput": [0], "detector": {"dark_rate_hz": 0}}, {}, LIGHT, "detector's power"),
        ({"detector": {"dark_rate_hz": 1e5}}, {}, LIGHT, "room light"),
        ({"detector": {"dead_time_s": 1e-5}}, {}, LIGHT, "dead_time_s"),
    ],
)
def test_the_doctor_finds_the_broken_link(pairing, truth, bench, link, remedy):
    instrument = noiseless(pairing, emulator=truth)
    instrument.set_sample(np.full(8, 1e4))
    vars(instrument.bench).update(bench)
    (failed,) = [finding for finding in examine(instrument) if finding.status == "failed"]
    assert failed.link == link
    assert remedy in failed.remedy
    assert not instrument.ports.counter.is_open


def test_the_doctor_sees_a_saturated_detector():
    simulator = Simulator()
    simulator.faults = SimulatorFaults(saturated=True)
    assert "saturated" in examine(simulator)[-1].detail
