"""An instrument that failed its check gives no answers, and a doubtful calibration is not in force."""

import csv
import io
from contextlib import contextmanager

from fewphoton.api.server import running
from fewphoton.settings import Settings
from tests.service import toy
from tests.service.toy import problem

WIDE = toy.SIMULATOR | {"channels": 128, "range_cm1": [200, 3200], "blur_channels": 0.5}
WHY = {"reason": "The night shift needs it."}


@contextmanager
def served(folder):
    with running(Settings(data_dir=folder, port=0, workers=1)) as url, toy.Api(url) as api:
        api.ok("PUT", "/instrument/simulator", WIDE)
        yield api


def own_design(api):
    model = api.make("/models", library_id=api.library()["id"])
    masks = [[int(channel // 15 == band) for channel in range(128)] for band in range(1, 5)]  # inside the toy library
    return {"design_id": api.make("/designs", model_id=model["id"], masks=masks, dwell_s=[0.01] * 4)["id"]}


def checked(api, standard, brightness=1):
    api.ok("PUT", "/instrument/sample", {"standard": standard, "brightness": brightness})
    api.ok("POST", "/calibrations", {"kind": "check", "standard": standard}, wait=60)
    return api.ok("GET", "/instrument")["check"]["state"]


def test_a_failure_stands_until_the_same_standard_passes_or_it_is_overridden_and_outlasts_a_restart(tmp_path):
    with served(tmp_path) as api:
        design = own_design(api)
        assert api.make("/runs", **design)["check_state"] == "due"
        assert "nothing to override" in problem(api.post("/instrument/override", json=WHY), 409)
        assert checked(api, "cyclohexane") == api.make("/runs", **design)["check_state"] == "passed"
        batch = api.ok("POST", "/batches", {**design, "samples": {"sample": "1"}})
        assert checked(api, "cyclohexane", brightness=0) == checked(api, "polystyrene") == "failed"
        starts = {"/runs": design, "/monitors": design, "/maps": {**design, "rows": 4, "columns": 4}}
        for path, body in (starts | {f"/batches/{batch['id']}/runs": {}}).items():
            assert "check on cyclohexane did not pass" in problem(api.post(path, json=body), 409)

    with served(tmp_path) as api:
        problem(api.post("/runs", json=design), 409)
        problem(api.post("/instrument/override", json={"reason": " "}), 422)
        api.ok("POST", "/instrument/override", WHY)
        run = api.make("/runs", **design)
        assert run["instrument"]["check"]["override"] | {"at": ""} == WHY | {"by": "local", "at": ""}
        (row,) = csv.DictReader(io.StringIO(api.get("/exports/runs", params={"id": run["id"]}).text))
        assert (row["check_state"], WHY["reason"] in row["check"]) == ("overridden", True)
        assert checked(api, "cyclohexane") == "passed"

        api.ok("PUT", "/instrument/faults", {"unplugged": True})
        api.ok("POST", "/instrument/doctor")
        api.ok("PUT", "/instrument/faults", {})
        assert "connection test did not pass" in problem(api.post("/runs", json=design), 409)
        api.ok("POST", "/instrument/doctor")

        # A run that waits behind a check is judged by that check.
        api.ok("PUT", "/instrument/simulator", {"realtime": True})
        check = api.ok("POST", "/calibrations", {"kind": "check", "exposure_s": 100})
        api.until(f"/calibrations/{check['id']}", lambda now: now["status"] == "running")
        waiting = api.ok("POST", "/runs", design)
        api.ok("POST", f"/calibrations/{check['id']}/cancel")
        ended = api.ok("GET", f"/runs/{waiting['id']}", wait=60)
        assert (ended["status"], ended["verdict"], ended["photons"]) == ("failed", "", 0)


def test_a_value_far_from_the_one_in_force_waits_to_be_confirmed_and_can_be_withdrawn(tmp_path):
    def detector():
        return api.ok("GET", "/instrument")["detector"]

    def standings():
        return [one["standing"] for one in api.ok("GET", "/calibrations")["items"]]

    with served(tmp_path) as api:
        first = api.make("/calibrations", kind="dark")
        design = own_design(api)
        api.ok("PUT", "/instrument/faults", {"saturated": True})
        far = api.make("/calibrations", kind="dark")
        api.ok("PUT", "/instrument/faults", {})
        assert (standings(), detector()["dark_rate_hz"]) == (["unconfirmed", "in_force"], first["dark_rate_hz"])
        assert api.ok("GET", f"/designs/{design['design_id']}")["outdated"] == []

        api.ok("POST", f"/calibrations/{far['id']}/confirm", WHY)
        assert detector()["dark_rate_hz"] == far["dark_rate_hz"] > 2000
        assert "dark rate has changed" in api.ok("GET", f"/designs/{design['design_id']}")["outdated"][0]
        api.ok("POST", f"/calibrations/{far['id']}/withdraw", WHY)
        assert "withdrawn already" in problem(api.post(f"/calibrations/{far['id']}/confirm", json=WHY), 409)
        assert api.ok("GET", f"/designs/{design['design_id']}")["outdated"] == []
        assert detector()["dark_rate_hz"] == first["dark_rate_hz"]

        api.ok("PUT", "/instrument/sample", {"standard": "cyclohexane"})
        api.make("/calibrations", kind="leakage")
        api.ok("POST", f"/calibrations/{first['id']}/withdraw", WHY)
    with served(tmp_path) as api:
        assert standings() == ["withdrawn"] * 3  # the leakage was worked out from that dark rate
        assert (detector()["dark_rate_hz"], detector()["leakage"]) == (200, 0.003)
