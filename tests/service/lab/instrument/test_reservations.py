import time

import pytest
from typer.testing import CliRunner

from fewphoton import Client, ServiceError
from fewphoton.cli import app
from tests.service import toy
from tests.service.toy import problem


@pytest.fixture
def robot(api):
    with Client(api.url) as client:
        yield client
        client.release(force=True)


def test_others_are_refused_whatever_uses_or_changes_the_instrument(api, ids, robot):
    uses = [
        ("POST", "/runs", {"design_id": ids.design}),
        ("POST", "/monitors", {"design_id": ids.design}),
        ("POST", "/scans", {}),
        ("POST", "/calibrations", {"kind": "dark"}),
        ("POST", "/alignments", {}),
        ("POST", "/plays", {"masks": [[1] * toy.CHANNELS], "dwell_s": 0.001}),
        ("POST", "/instrument/doctor", {}),
        ("POST", "/instrument/reservation", {}),
        ("DELETE", "/instrument/reservation", None),
        ("PUT", "/instrument/simulator", {"seed": 2}),
        ("PUT", "/instrument/faults", {"laser_off": True}),
        ("PUT", "/instrument/sample", {"spectrum_hz": [1] * toy.CHANNELS, "at_once": True}),
    ]
    with robot.reserved("plate 7") as held:
        for method, path, body in uses:
            assert "reserved by plate 7" in problem(api.request(method, path, json=body), 409), path
        shown = api.get("/instrument")
        assert (shown.json()["reservation"]["holder"], held.key in shown.text) == ("plate 7", False)
        assert robot.measure(ids.design).chemical == "alpha"
        assert [run.chemical for run in robot.monitor(ids.design, max_runs=1)] == ["alpha"]
        external = api.ok("POST", "/runs", {"design_id": ids.design, "external": True})
        api.ok("POST", f"/runs/{external['id']}/cancel")

        robot.simulator(realtime=True)
        slow = robot.measure(ids.slow, mode="fixed", wait=False)
        assert api.ok("POST", f"/runs/{slow.id}/cancel")["status"] == "cancelled"
    assert api.ok("GET", "/instrument")["reservation"] is None
    assert api.make("/runs", design_id=ids.design)["chemical"] == robot.measure(ids.design).chemical


def test_it_is_renewed_expires_and_then_tells_its_holder(api, ids, robot):
    first, renewed = robot.reserve("plate 7"), robot.reserve(duration_s=0.01)
    assert (renewed.key, renewed.holder) == (first.key, "plate 7")
    time.sleep(0.02)
    assert api.make("/runs", design_id=ids.design)["chemical"] == "alpha"
    for use in (lambda: robot.measure(ids.design), robot.reserve):
        with pytest.raises(ServiceError, match="reservation has ended"):
            use()
    assert robot.reserve().key != first.key


def test_a_monitor_must_end_first(api, ids, robot):
    monitor = api.ok("POST", "/monitors", {"design_id": ids.design, "interval_s": 100})
    with pytest.raises(ServiceError, match=monitor["id"]):
        robot.reserve()


def test_from_the_command_line(api, ids, robot):
    def fewphoton(*words, key=""):
        return CliRunner().invoke(app, words, env={"FEWPHOTON_URL": api.url, "FEWPHOTON_RESERVATION": key})

    key = fewphoton("reserve", "plate 7").stdout.strip()
    assert "plate 7" in fewphoton("measure", "--design", ids.design).stderr
    assert "plate 7" in fewphoton("instrument").stdout
    assert "alpha" in fewphoton("measure", "--design", ids.design, key=key).stdout
    assert [fewphoton("release", *force).exit_code for force in ([], ["--force"])] == [1, 0]
    assert api.ok("GET", "/instrument")["reservation"] is None
