"""The service on configured instruments, through the real drivers on emulated devices."""

import tomllib
from contextlib import contextmanager

import numpy as np
import pytest
from typer.testing import CliRunner

from fewphoton import Client
from fewphoton.api.server import running
from fewphoton.cli import app
from fewphoton.client import ServiceError
from fewphoton.settings import Settings
from fewphoton_drivers.configuration import build_instrument
from tests.benchmarks import calibration
from tests.benchmarks.calibration import UNCALIBRATED
from tests.drivers.benches import noiseless
from tests.service import toy


@contextmanager
def served(folder, instrument=None, **settings):
    with running(Settings(data_dir=folder, port=0, workers=1, **settings), instrument) as url, Client(url) as client:
        yield client


def uncalibrated_tables():
    """With an SR400, since emulating every timestamp of a long scan is slow. The benchmark keeps the file's TDC1."""
    return tomllib.loads(UNCALIBRATED.read_text()) | {"counter": {"driver": "sr400", "port": "emulated"}}


def small_bench(name="Small", true_axis_cm1=(130, 2.4), throughput=1, dark_rate_hz=450, **geometry):
    """The uncalibrated bench with fewer channels, and its truth open to change."""
    tables = uncalibrated_tables() | {"name": name}
    tables["geometry"] |= {"channels": 128, "angle_deg": 0, **geometry}
    tables["emulator"] |= {"throughput": [throughput], "geometry": {"axis_cm1": true_axis_cm1}}
    tables["emulator"]["detector"]["dark_rate_hz"] = dark_rate_hz
    return build_instrument(tables)


def command(client, *words):
    return CliRunner().invoke(app, [*map(str, words), "--url", client.url])


def test_excluded_channels_stay_off_and_a_design_for_other_exclusions_is_refused(tmp_path):
    def bench(*excluded_cm1):
        geometry = {"channels": toy.CHANNELS, "length": 640, "height": 8, "axis_cm1": [400, 2.5]}
        return noiseless("alp-sr400", geometry | {"excluded_cm1": excluded_cm1})

    with served(tmp_path, bench([560, 640])) as client:  # where alpha has one of its two bands
        library = client.import_library(("toy.csv", toy.csv()))
        model = client.learn(library)
        design = client.design(model, n_masks=4, exposure_s=0.05)
        client.set_sample(library, "alpha")
        run = client.measure(design, closed_set=True)
        assert (run.chemical, model.excluded_channels, run.instrument.excluded_channels) == ("alpha", [3, 4], [3, 4])
        assert not np.vstack([design.masks, run.masks])[:, 3:5].any()
        with pytest.raises(ServiceError, match="does not cover"):
            client.design(model, masks=np.ones((1, toy.CHANNELS), int), dwell_s=0.01)
    with served(tmp_path, bench()) as client:
        with pytest.raises(ServiceError, match="with 2 excluded"):
            client.measure(design)
        with pytest.raises(ServiceError, match="excludes other channels"):
            client.reinfer(run, client.learn(library))


def test_the_service_starts_and_keeps_records_with_the_devices_unplugged(tmp_path):
    instrument = small_bench()
    instrument.bench.unplugged.add("counter")
    with served(tmp_path, instrument) as client:
        assert client.libraries() == [] != client.import_library(("toy.csv", toy.csv())).chemicals
        client.set_standard("cyclohexane")  # it takes its turn after the devices have been tried
        health = client.request("GET", "/health").json()
        assert (health["status"], health["device"]) == ("degraded", "fault")
        with pytest.raises(ServiceError) as failed:
            client.play(np.ones((1, 128), bool), 0.01)
        assert str(failed.value) in command(client, "instrument").output
        diagnosed = command(client, "doctor")
        assert diagnosed.exit_code == 1
        assert "failed  counter" in diagnosed.output
        instrument.bench.unplugged.clear()
        assert command(client, "standard", "cyclohexane").exit_code == command(client, "doctor").exit_code == 0
        assert client.instrument().state == "idle"


def test_the_rotated_bench_is_calibrated_and_then_identifies_the_measured_solvents(tmp_path, data_dir):
    instrument = build_instrument(uncalibrated_tables())
    with served(tmp_path, instrument) as client:
        library = client.import_library(data_dir / "solvents.csv.gz")
        assert calibration.axis_error_channels(client, instrument) > 3
        calibration.calibrate_optics(client)
        assert calibration.axis_error_channels(client, instrument) < 0.5
        response = calibration.calibrate_response(client, library)
        model = client.learn(client.revise_library(library, name="A later version"))
        assert model.response_id == response.id
        client.set_sample(library, "methanol")
        expected_hz = next(each.spectrum_hz.sum() for each in model.spectra if each.chemical == "methanol")
        assert client.play(np.ones((1, 256), bool), 0.1).counts[0] == pytest.approx(0.1 * expected_hz, rel=0.08)
        right, wrong, _ = calibration.identify(
            client, library, client.design(model, n_masks=8, exposure_s=0.5), repeats=2
        )
        assert (right >= 0.95, wrong) == (True, 0)


def polystyrene_in(client, library):
    """Where a model has its bands at 1001.4 and 1031.8 cm-1, taken together, and its light where there is no band."""
    model = client.learn(library)
    shift_cm1, spectrum_hz = model.shift_cm1, model.spectra[0].spectrum_hz
    near = abs(shift_cm1 - 1010) < 70
    return np.average(shift_cm1[near], weights=spectrum_hz[near] ** 2), spectrum_hz[abs(shift_cm1 - 2200) < 300].mean()


def test_calibrations_last_and_keep_to_their_instrument_and_scans_follow_them(tmp_path):
    def scanned_library(client):
        scans = {}
        for standard in ("polystyrene", "cyclohexane"):
            client.set_standard(standard)
            scans[standard] = client.scan()
        return client.library_from_scans("Standards", scans)

    with served(tmp_path, small_bench()) as client:
        guessed = scanned_library(client)
        with pytest.raises(ServiceError, match="dark rate first"):
            client.calibrate("leakage")
        assert "does not look like polystyrene" in command(client, "calibrate", "axis", "polystyrene").output
        assert client.instrument().calibration == []
        calibration.calibrate_optics(client)
        calibrated, measured = client.instrument(), scanned_library(client)
        assert calibrated.detector.dark_rate_hz == pytest.approx(450, abs=35)
        assert calibrated.detector.leakage == pytest.approx(0.008, abs=0.001)
        assert [age.kind for age in calibrated.calibration] == ["dark", "leakage", "axis"]
        assert command(client, "calibrate", "check").exit_code == 0

    drifted = small_bench(true_axis_cm1=(160, 2.4), throughput=0.6, dark_rate_hz=1500)
    with served(tmp_path, drifted) as client:
        assert client.instrument().edges_cm1.tolist() == calibrated.edges_cm1.tolist()
        client.set_standard("cyclohexane")
        check = client.calibrate("check")
        assert [reading.value for reading in check.readings] == pytest.approx([-1.25, -0.4, 2.3], rel=0.25)
        assert not any(reading.passed for reading in check.readings)
        assert client.instrument().calibration_ids == calibrated.calibration_ids
        client.calibrate("axis")
        for library in (guessed, measured):
            peak_cm1, floor_hz = polystyrene_in(client, library)
            assert peak_cm1 == pytest.approx(1010, abs=6)
            assert floor_hz < 100  # the configured leakage would leave over 400

    for other in (small_bench(name="Another"), small_bench(centre=[950, 540])):
        with served(tmp_path, other) as client:
            state = client.instrument()
            assert (state.calibration, state.edges_cm1[0], state.detector.dark_rate_hz) == ([], 200, 200)
            assert client.calibrations()


def test_masks_from_a_file_are_played_and_a_file_is_examined_without_a_service(api, tmp_path):
    rows = [[0.5] + [1] * toy.CHANNELS, [2] + [0] * toy.CHANNELS]
    (tmp_path / "masks.csv").write_text("\n".join(";".join(map(str, row)).replace(".", ",") for row in rows))
    lines = command(api, "play", tmp_path / "masks.csv").output.splitlines()
    assert [float(line.split()[2]) for line in lines[2:]] == pytest.approx([50_100, 1000], rel=0.15)
    assert "Leave out --dwell-s" in command(api, "play", tmp_path / "masks.csv", "--dwell-s", 1).output
    assert CliRunner().invoke(app, ["doctor", "--config", str(UNCALIBRATED)]).exit_code == 0
    assert "cannot be read" in CliRunner().invoke(app, ["doctor", "--config", str(tmp_path / "no.toml")]).output
