"""Alignments, plays, the doctor and faults, on the toy simulator."""

import numpy as np
import pytest

from tests.service import toy

ALPHA_HZ = toy.RATES["alpha"]


@pytest.fixture(autouse=True)
def mended(api):
    yield
    api.ok("PUT", "/instrument/faults", {})
    for alignment in api.ok("GET", "/alignments", status="running")["items"]:
        api.ok("POST", f"/alignments/{alignment['id']}/cancel")


def test_an_alignment_shows_the_rate_and_gives_way_to_the_next_and_to_a_cancel(api, ids):
    band_hz = ALPHA_HZ[(toy.CENTRES > 500) & (toy.CENTRES < 650)].sum()
    started = []
    for body, light_hz in [({}, 1e5), ({"pattern": "off"}, 0), ({"pattern": "band", "band_cm1": [510, 640]}, band_hz)]:
        started.append(f"/alignments/{api.ok('POST', '/alignments', body | {'dwell_s': 1})['id']}")
        expected_hz = 200 + light_hz + 0.003 * (1e5 - light_hz)
        shown = api.until(started[-1], lambda alignment: alignment["readings"])
        assert shown["rate_hz"] == pytest.approx(expected_hz, abs=5 * expected_hz**0.5)
    assert api.ok("GET", "/instrument")["state"] == "busy"
    assert shown["id"] in toy.problem(api.post("/instrument/doctor"), 409)
    run = api.ok("POST", "/runs", {"design_id": ids.design})
    assert api.ok("POST", started[-1] + "/cancel")["rates_hz"]
    assert [api.ok("GET", path)["status"] for path in started] == ["cancelled"] * 3
    assert api.ok("GET", f"/runs/{run['id']}", wait=30)["chemical"] == "alpha"


def test_an_alignment_ends_by_itself_and_keeps_to_the_wall_clock(api):
    assert 1 <= api.make("/alignments", dwell_s=0.05, duration_s=0.2)["readings"] <= 5


def test_a_play_gives_raw_counts_for_each_mask_even_past_the_capacity(api):
    api.ok("PUT", "/instrument/simulator", {"mask_capacity": 5})
    masks, dwell_s = np.eye(toy.CHANNELS, dtype=int), np.linspace(1, 2, toy.CHANNELS).round(3)
    played = api.ok("GET", "/plays/" + api.make("/plays", masks=masks.tolist(), dwell_s=dwell_s.tolist())["id"])
    mean = (200 + 300 + 0.997 * ALPHA_HZ) * dwell_s
    assert np.abs((played["counts"] - mean) / np.sqrt(mean)).max() < 5
    assert played["dwell_s"] == pytest.approx(dwell_s)
    assert (played["masks"], played["photons"]) == (masks.tolist(), sum(played["counts"]))


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("/plays", {"masks": [[1, 0]], "dwell_s": 1}, "needs 32"),
        ("/plays", {"masks": [[1] * 32], "dwell_s": 1e-8}, "shortest dwell"),
        ("/plays", {"masks": [[1] * 32], "dwell_s": [1, 1]}, "one dwell_s for each"),
        ("/alignments", {"pattern": "band", "band_cm1": [3000, 3100]}, "outside"),
        ("/alignments", {"band_cm1": [500, 600]}, "with the pattern band"),
        ("/calibrations", {"kind": "dark", "standard": "polystyrene"}, "does not use standard"),
        ("/calibrations", {"kind": "response"}, "needs library_id"),
        ("/calibrations", {"kind": "axis", "max_exposure_s": 1e-6}, "Raise max_exposure_s"),
    ],
)
def test_what_cannot_be_done_is_refused_and_not_stored(api, path, body, message):
    before = api.ok("GET", path)
    assert message in toy.problem(api.post(path, json=body), 422)
    assert api.ok("GET", path) == before


def test_a_fault_fails_the_run_with_its_counts_and_the_next_run_reconnects(api, ids):
    api.ok("PUT", "/instrument/faults", {"lose_reply_after": 2})
    run = api.ok("POST", "/runs", {"design_id": ids.design, "mode": "fixed"}, wait=30)
    assert (run["status"], len(run["exposures"]), run["chemical"]) == ("failed", 2, "")
    state = api.ok("GET", "/instrument")
    assert (state["state"], state["connected"], state["fault"]) == ("fault", False, run["error"])
    assert "did not reply" in run["error"]
    assert api.ok("GET", "/instrument/faults")["lose_reply_after"] is None
    assert api.make("/runs", design_id=ids.design)["chemical"] == "alpha"
    state = api.ok("GET", "/instrument")
    assert (state["state"], state["connected"], state["fault"]) == ("idle", True, run["error"])


@pytest.mark.parametrize(
    ("faults", "failed"),
    [({}, []), ({"unplugged": True}, ["masks load"]), ({"laser_off": True}, ["light follows the mask"])],
)
def test_the_doctor_names_the_broken_link(api, faults, failed):
    api.ok("PUT", "/instrument/faults", faults)
    diagnosis = api.ok("POST", "/instrument/doctor")
    assert [finding["link"] for finding in diagnosis["findings"] if finding["status"] == "failed"] == failed
    assert diagnosis["ok"] == (not failed)


def test_a_rebuild_keeps_the_options_and_the_users_own_masks(api, ids):
    priors = [{"chemical": "alpha", "probability": 0.75}, {"chemical": "beta", "probability": 0.25}]
    model = api.make("/models", library_id=ids.library, priors=priors, photon_rate_hz=5e4, allow_for=[])
    masks = [[int(rate > 3000) for rate in toy.RATES[name]] for name in ("alpha", "beta")]
    design = api.make("/designs", model_id=model["id"], masks=masks, dwell_s=[0.01, 0.02])
    api.ok("PUT", "/instrument/simulator", {"range_cm1": [420, 2020]})
    assert "Rebuild it" in toy.problem(api.post("/runs", json={"design_id": design["id"]}), 409)
    rebuilt = api.make(f"/designs/{design['id']}/rebuild")
    assert (rebuilt["rebuilt_from"], rebuilt["dwell_s"]) == (design["id"], design["dwell_s"])
    assert rebuilt["masks"] == masks
    relearned = api.ok("GET", f"/models/{rebuilt['model_id']}")
    assert relearned["range_cm1"] == [420, 2020]
    assert all(relearned[name] == model[name] for name in ("priors", "photon_rate_hz", "allow_for"))
