"""What earlier releases stored still opens."""

import numpy as np
import pytest

from fewphoton.store.folder import known_formats
from tests.service import kept, toy

each_format = pytest.mark.parametrize("folder", kept.FOLDERS, ids=lambda folder: folder.name)
INFERRED_AGAIN = ("posterior", "abundances", "spectrum_hz", "spectrum_sd_hz")  # whenever a monitor's run is shown


def require_all_of(then, now, place, **within):
    """A later version may add fields. What is worked out when a record is shown may differ in its last digits."""
    if isinstance(then, dict):
        for name, value in then.items():
            inferred = {"rel": 1e-3, "abs": 1e-6} if then.get("monitor_id") and name in INFERRED_AGAIN else within
            require_all_of(value, now[name], f"{place}.{name}", **inferred)
    elif isinstance(then, list):
        for index, pair in enumerate(zip(then, now, strict=True)):
            require_all_of(*pair, f"{place}[{index}]", **within)
    else:
        within = within or {"rel": 1e-12, "abs": 0}
        assert now == then or (isinstance(then, float) and now == pytest.approx(then, **within)), place


def test_every_format_is_kept():
    assert [folder.name for folder in kept.FOLDERS] == sorted(known_formats()), "Run: python -m tests.service.kept"


@each_format
def test_every_record_opens_whole_and_the_work_goes_on(folder, tmp_path):
    with kept.opened(tmp_path, folder, require_tokens=True) as (api, replies):
        api.headers["Authorization"] = f"Bearer {kept.TOKEN}"
        for path, reply in replies.items():
            require_all_of(reply, api.ok("GET", path), path)
        assert "Idempotency-Key" in toy.problem(api.post("/scans", json={}, headers={"Idempotency-Key": "kept"}), 422)
        assert len(api.ok("GET", "/runs", metadata="well=A1", search="probe")["items"]) == 1
        assert len(api.ok("GET", "/instrument")["calibration_ids"]) == 2

        for made in replies.get("/maps", {"items": []})["items"]:
            again = api.make(f"/maps/{made['id']}/reinfer", model_id=made["model_id"])
            if again["property"]:
                assert again["mean_value"] == pytest.approx(25, abs=2)
            else:
                assert {share["chemical"] for share in again["shares"]} >= set(toy.RATES)

        (run,) = (reply for reply in replies.values() if reply.get("status") == "waiting")
        rng = np.random.default_rng(1)
        while run["status"] == "waiting":
            counts = toy.counts_for(run["next"], toy.RATES["beta"], rng)
            run = api.ok("POST", f"/runs/{run['id']}/counts", {"counts": counts})
        assert run["chemical"] == "beta"

        *_, mixtures, naming = (design["id"] for design in replies["/designs"]["items"])
        fractions = [one["fraction"] for one in api.make("/runs", design_id=mixtures)["abundances"]]
        assert sorted(fractions) == pytest.approx([0, 0.3, 0.7], abs=0.07)
        api.show(toy.RATES["gamma"])
        monitor = api.make("/monitors", design_id=naming, max_runs=1)
        run = api.ok("GET", f"/runs/{monitor['last_run_id']}")
        assert (run["chemical"], run["started_by"]) == ("gamma", "robot")


@each_format
def test_a_design_file_imports_and_measures(api, folder):
    design = kept.import_design(api, folder)
    assert api.make("/runs", design_id=design["id"])["chemical"] == "alpha"
    api.show(0.65 * toy.RATES["beta"] + 0.35 * toy.RATES["gamma"])
    assert [part["chemical"] for part in api.make("/runs", design_id=design["id"])["components"]] == ["beta", "gamma"]
