import csv
import json
from threading import Event

import numpy as np
import pytest

from fewphoton_designer import poisson
from tests.service import toy
from tests.service.toy import counts_for, problem

FIXED = {"mode": "fixed", "closed_set": True}


@pytest.mark.parametrize("mode", ["fixed", "sequential", "adaptive"])
def test_a_run_names_the_sample_and_keeps_its_evidence(api, ids, mode):
    api.ok("PUT", "/instrument/sample", {"library_id": ids.library, "chemical": "BETA"})
    run = api.make("/runs", design_id=ids.design, mode=mode, closed_set=mode == "fixed")
    assert (run["verdict"], run["chemical"], run["simulated"], run["synthetic"]) == ("identified", "beta", True, False)
    assert (run["model_id"], run["simulator"], run["closed_set"]) == (ids.model, toy.SIMULATOR, mode == "fixed")
    assert run["software_version"] == api.ok("GET", "/health")["version"]
    assert run == api.ok("GET", f"/runs/{run['id']}")

    mask, dwell_s, counts = np.array([list(exposure.values()) for exposure in run["exposures"]]).T
    expected = (np.where(run["masks"], 1, 0.003) @ toy.RATES["beta"] + 200)[mask.astype(int)] * dwell_s
    assert np.all(abs(counts - expected) < 5 * np.sqrt(expected + 1))
    assert (run["exposure_s"], run["photons"]) == (pytest.approx(dwell_s.sum()), counts.sum())


def test_a_stranger_has_no_name_and_darkness_no_verdict(api, ids):
    api.show(toy.STRANGER)
    stranger = api.make("/runs", design_id=ids.design)
    api.show([0] * toy.CHANNELS)
    dark = api.make("/runs", design_id=ids.design, max_exposure_s=0.2)
    assert [(run["verdict"], run["chemical"]) for run in (stranger, dark)] == [("unknown", ""), ("inconclusive", "")]
    assert dark["exposure_s"] <= 0.2 * (1 + 1e-9)


def test_inferring_a_runs_counts_again_gives_its_answer(api, ids):
    run = api.make("/runs", design_id=ids.design)
    again = api.make(f"/runs/{run['id']}/reinfer", model_id=ids.model)
    assert (again["source_run_id"], again["exposures"], again["verdict"]) == (run["id"], run["exposures"], "identified")
    assert again["spectrum_hz"] == pytest.approx(run["spectrum_hz"])

    others = [{"chemical": name, "probability": 1} for name in ("beta", "gamma")]
    without_alpha = api.make("/models", library_id=ids.library, priors=others)
    other = api.make(f"/runs/{run['id']}/reinfer", model_id=without_alpha["id"])
    assert (other["chemical"], [row["chemical"] for row in other["posterior"]]) == ("", ["beta", "gamma"])
    assert api.ok("GET", f"/runs/{run['id']}") == run


def test_a_large_batch_answers_like_single_rows(api, ids):
    design, rng = api.ok("GET", f"/designs/{ids.design}"), np.random.default_rng(0)
    plan = [
        {"mask": mask, "dwell_s": dwell_s} for mask, dwell_s in zip(design["masks"], design["dwell_s"], strict=True)
    ]
    truth = rng.choice(list(toy.RATES), 260).tolist()
    counts = [counts_for(plan, toy.RATES[name], rng) for name in truth]
    results = api.ok("POST", f"/designs/{ids.design}/infer", {"counts": counts, "closed_set": True})["results"]
    assert [result["chemical"] for result in results] == truth
    (last,) = api.ok("POST", f"/designs/{ids.design}/infer", {"counts": counts[-1], "closed_set": True})["results"]
    assert last["spectrum_hz"] == pytest.approx(results[-1]["spectrum_hz"], rel=1e-3)
    assert last["closed_set"]


def test_an_external_run_ends_in_a_verdict_whatever_the_instrument_is_doing(api, ids):
    api.ok("PUT", "/instrument/simulator", {"channels": 64})
    run, rng, sent = (
        api.ok("POST", "/runs", {"design_id": ids.design, "external": True}, wait=50),
        np.random.default_rng(0),
        [],
    )
    while run["status"] == "waiting":
        counts = counts_for(run["next"], toy.RATES["gamma"], rng)
        sent += counts
        run = api.ok("POST", f"/runs/{run['id']}/counts", {"counts": counts[0] if len(counts) == 1 else counts})
    assert (run["chemical"], run["next"], run["simulated"], run["instrument"]) == ("gamma", [], False, None)
    assert [exposure["counts"] for exposure in run["exposures"]] == sent
    assert "not waiting" in problem(api.post(f"/runs/{run['id']}/counts", json={"counts": counts}), 409)


def test_an_external_run_survives_bad_and_repeated_counts(api, ids):
    run = api.ok("POST", "/runs", {"design_id": ids.design, "external": True})
    path, counts = f"/runs/{run['id']}", counts_for(run["next"], toy.RATES["gamma"], np.random.default_rng(0))
    assert "next" in problem(api.post(f"{path}/counts", json={"counts": [*counts, 1]}), 422)
    assert api.ok("GET", path) == run
    first, retried = (api.ok("POST", f"{path}/counts", {"counts": counts, "trip": 0}) for _ in range(2))
    assert (retried, first["trips"]) == (first, 1)
    assert "trips" in problem(api.post(f"{path}/counts", json={"counts": [n + 1 for n in counts], "trip": 0}), 409)
    cancelled = api.ok("POST", f"{path}/cancel")
    assert (cancelled["status"], cancelled["next"], cancelled["exposures"]) == ("cancelled", [], first["exposures"])


def test_runs_queue_in_order_and_a_cancelled_one_keeps_its_counts(api, ids):
    live = api.slow_run(ids.slow)
    assert (live["status"], live["verdict"], len(live["posterior"])) == ("running", "", 3)
    queued = api.ok("POST", "/runs", {"design_id": ids.design}, wait=0.05)
    assert queued["status"] == "queued"
    instrument = api.ok("GET", "/instrument")
    assert (instrument["current_id"], instrument["queued"]) == (live["id"], 1)
    assert [run["id"] for run in api.ok("GET", "/runs", status="running")["items"]] == [live["id"]]

    cancelled = api.ok("POST", f"/runs/{live['id']}/cancel")
    assert (cancelled["status"], cancelled["verdict"], cancelled["posterior"]) == ("cancelled", "", [])
    assert cancelled["exposures"][: len(live["exposures"])] == live["exposures"]
    done = api.ok("GET", f"/runs/{queued['id']}", wait=50)
    assert done["chemical"] == "alpha"
    assert api.ok("POST", f"/runs/{done['id']}/cancel") == done


def test_a_sample_change_waits_for_queued_runs_unless_it_is_at_once(api, ids):
    api.ok("PUT", "/instrument/simulator", {"realtime": True})
    queued = [api.ok("POST", "/runs", {"design_id": ids.design, **FIXED}) for _ in range(2)]
    api.show(toy.RATES["beta"])
    assert [api.ok("GET", f"/runs/{run['id']}")["chemical"] for run in queued] == ["alpha", "alpha"]
    live = api.slow_run(ids.slow)
    api.show([0] * toy.CHANNELS, at_once=True)
    api.until(f"/runs/{live['id']}", lambda run: run["exposures"][-1]["counts"] < 100)


def test_events_follow_a_run_to_its_end(api, ids):
    live, seen = api.slow_run(ids.slow), []
    with api.sse(f"/runs/{live['id']}/events") as events:
        for event in events:
            seen.append(json.loads(event.data))
            if len(seen) == 2:
                api.ok("POST", f"/runs/{live['id']}/cancel")
    assert seen[0]["photons"] < seen[1]["photons"]
    assert seen[-1] == api.ok("GET", f"/runs/{live['id']}")


def test_a_bank_larger_than_the_mirrors_is_played_with_reloads(api, ids):
    api.ok("PUT", "/instrument/simulator", {"mask_capacity": 10})
    raster = api.make("/designs", model_id=ids.model, method="raster", exposure_s=1)
    run = api.make("/runs", design_id=raster["id"], mode="fixed")
    counts = np.zeros(toy.CHANNELS)
    for exposure in run["exposures"]:
        counts[np.argmax(run["masks"][exposure["mask"]])] += exposure["counts"]
    assert np.corrcoef(counts, toy.RATES["alpha"])[0, 1] > 0.98


def test_quantifying_stops_at_the_precision_asked_for(api, ids):
    model = api.make("/models", library_id=ids.library, task="quantify")
    design = api.make("/designs", model_id=model["id"], n_masks=6, exposure_s=0.01)
    mixture = [{"chemical": "alpha", "fraction": 0.7}, {"chemical": "gamma", "fraction": 0.3}]
    api.ok("PUT", "/instrument/sample", {"library_id": ids.library, "mixture": mixture})
    rough, fine = (api.make("/runs", design_id=design["id"], precision=precision) for precision in (0.08, 0.02))
    assert fine["verdict"] == "quantified"
    assert [part["fraction"] for part in fine["abundances"]] == pytest.approx([0.7, 0, 0.3], abs=0.06)
    assert max(part["sd"] for part in fine["abundances"]) <= 0.02
    assert rough["exposure_s"] < fine["exposure_s"]


def test_history_is_filtered_and_paged(api, ids):
    labels = {"sample": "Vial <b>7</b>", "metadata": {"key": "power_mw", "value": 12.5}}
    made = [api.make("/runs", design_id=ids.design, **FIXED, **labels)["id"] for _ in range(3)]
    api.make("/runs", design_id=ids.design, **FIXED)
    where = {"search": "vial", "metadata": "power_mw=12.5", "chemical": "alpha", "design_id": ids.design, "limit": 2}
    first = api.ok("GET", "/runs", **where)
    second = api.ok("GET", "/runs", **where, before=first["next_before"])
    assert [run["id"] for run in first["items"] + second["items"]] == made[::-1]
    assert second["next_before"] == ""
    assert first["items"][0]["sample"] == labels["sample"]
    assert "spectrum_hz" not in first["items"][0]


def test_a_monitor_stores_and_streams_each_run_and_lets_others_through(api, ids):
    monitor, seen = api.ok("POST", "/monitors", {"design_id": ids.design, **FIXED, "interval_s": 0.02}), []
    path = f"/monitors/{monitor['id']}"
    with api.sse(f"{path}/runs/events") as events:
        for event in events:
            seen.append(json.loads(event.data))
            if len(seen) == 2:
                assert api.make("/runs", design_id=ids.design)["monitor_id"] == ""
                assert api.ok("POST", f"{path}/cancel")["status"] == "cancelled"
    stored = [run["id"] for run in api.ok("GET", "/runs", monitor_id=monitor["id"], limit=1000)["items"]][::-1]
    assert [run["id"] for run in seen] == stored
    assert (seen[0]["chemical"], api.ok("GET", path)["n_runs"]) == ("alpha", len(stored))
    assert [run["id"] for run in api.ok("GET", f"{path}/runs", after=stored[0], limit=1000)["items"]] == stored[1:]


def test_a_goal_that_the_design_missed_is_still_what_quantified_means(api, ids):
    model = api.make("/models", library_id=ids.library, task="quantify")
    design = api.make("/designs", model_id=model["id"], method="raster", exposure_s=0.01, precision=1e-5)
    run = api.make("/runs", design_id=design["id"], max_exposure_s=3600)
    assert (design["target_met"], run["precision"]) == (False, 1e-5)
    assert (run["verdict"], run["reason"], run["exposure_s"] < 1000) == ("inconclusive", "model_floor", True)
    assert [part["chemical"] for part in run["components"]] == ["alpha"]
    assert "identifies" in problem(api.post("/runs", json={"design_id": design["id"], "expect": "alpha"}), 422)


def test_a_verification_is_kept_listed_exported_and_inferred_again(api, ids):
    asked = {"design_id": ids.design, "expect": " ALPHA", "max_impurity": 0.1, "sample": "drum 9"}
    passed = api.make("/runs", **asked)
    assert (passed["outcome"], passed["expect"], passed["impurity_at_most"] <= 0.1) == ("pass", "alpha", True)
    api.show(0.7 * toy.RATES["alpha"] + 0.3 * toy.RATES["beta"])
    failed = api.make("/runs", **asked)
    assert (failed["outcome"], failed["verdict"], failed["chemical"]) == ("fail", "mixture", "")
    shares = {part["chemical"]: part["fraction"] for part in failed["components"]}
    assert shares == pytest.approx({"alpha": 0.7, "beta": 0.3}, abs=0.1)
    (listed,) = api.ok("GET", "/runs", outcome="fail", search="drum beta")["items"]
    assert (listed["id"], listed["components"]) == (failed["id"], failed["components"])
    (row,) = csv.DictReader(api.get("/exports/runs", params={"id": failed["id"]}).text.splitlines())
    assert (row["outcome"], row["max_impurity"], row["components"][:8]) == ("fail", "0.1", "alpha 0.")
    again = f"/runs/{failed['id']}/reinfer"
    assert api.make(again, model_id=ids.model, max_impurity=0.6)["outcome"] == "pass"
    assert api.make(again, model_id=ids.model, expect="")["outcome"] == ""
    assert "nearest labels are: alpha" in problem(api.post("/runs", json=asked | {"expect": "alfa"}), 422)
    assert "Leave one out" in problem(api.post("/runs", json=asked | {"closed_set": True}), 422)


def test_a_run_that_is_being_inferred_again_shows_no_belief_of_the_first(api, ids, monkeypatch):
    run, go_on, infer = api.ok("POST", "/runs", {"design_id": ids.design, "external": True}), Event(), poisson.infer
    api.ok("POST", f"/runs/{run['id']}/counts", {"counts": [1] * len(run["next"])})
    assert api.ok("POST", f"/runs/{run['id']}/cancel")["status"] == "cancelled"
    other = api.make("/models", library_id=api.library(toy.csv(dict(list(toy.RATES.items())[:2])))["id"])
    monkeypatch.setattr(poisson, "infer", lambda *given: go_on.wait(30) and infer(*given))
    again = api.ok("POST", f"/runs/{run['id']}/reinfer", {"model_id": other["id"]})
    go_on.set()
    assert (again["posterior"], len(api.ok("GET", f"/runs/{again['id']}", wait=30)["posterior"])) == ([], 2)


def test_infer_and_monitors_verify_too(api, ids):
    design, rng = api.ok("GET", f"/designs/{ids.design}"), np.random.default_rng(0)
    plan = [{"mask": mask, "dwell_s": s} for mask, s in zip(design["masks"], design["dwell_s"], strict=True)]
    alpha, beta, _ = toy.RATES.values()
    counts = [counts_for(plan, 5 * light, rng) for light in (alpha, beta, (alpha + beta) / 2)]
    results = api.ok("POST", f"/designs/{ids.design}/infer", {"counts": counts, "expect": "Alpha"})["results"]
    assert [(one["outcome"], one["verdict"]) for one in results] == [
        ("pass", "identified"),
        ("fail", "identified"),
        ("fail", "mixture"),
    ]
    monitor = api.make("/monitors", design_id=ids.design, expect="beta", max_runs=1)
    assert api.ok("GET", f"/runs/{monitor['last_run_id']}")["outcome"] == "fail"
