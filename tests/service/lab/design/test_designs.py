import numpy as np
import pytest

from tests.service import toy
from tests.service.toy import problem

QUICK = {"n_masks": 3, "closed_set": True}


@pytest.mark.usefixtures("computed_afresh")
def test_a_sweep_point_is_the_design_with_that_goal(api, ids):
    sweep = api.make("/sweeps", model_id=ids.model, exposure_s=[2e-5, 1e-3], **QUICK)
    brief, long = sweep["points"]
    assert brief["predicted_accuracy"] < 0.9 < long["predicted_accuracy"]
    design = api.make("/designs", model_id=ids.model, **brief["goal"])
    assert {name: design[name] for name in brief} == brief
    assert not design["target_met"]
    right = [cell["probability"] for cell in design["confusion"] if cell["chemical"] == cell["answer"]]
    assert np.mean(right) == pytest.approx(design["predicted_accuracy"], abs=0.03)


def test_own_masks_are_taken_as_they_are(api, ids):
    masks = [(rates_hz > 3000).astype(int).tolist() for rates_hz in toy.RATES.values()]
    design = api.make("/designs", model_id=ids.model, masks=masks, dwell_s=[0.01, 0.02, 0.03])
    assert (design["masks"], design["dwell_s"]) == (masks, pytest.approx([0.01, 0.02, 0.03]))
    assert api.make("/runs", design_id=design["id"], mode="fixed", closed_set=True)["chemical"] == "alpha"


def test_a_design_keeps_the_detector_that_it_was_made_for(api, ids):
    def light_hz(**options):
        body = {"counts": [150_000, 150_000], **options}
        return sum(api.ok("POST", f"/designs/{ids.slow}/infer", body)["results"][0]["spectrum_hz"])

    before = light_hz()
    api.ok("PUT", "/instrument/simulator", {"dark_rate_hz": 1000})
    assert light_hz() == before
    assert light_hz(detector={"dark_rate_hz": 1000, "leakage": 0.003}) < 0.7 * before


def test_a_design_is_scored_on_another_library_by_name(api, ids):
    swapped = {"Gamma": toy.RATES["gamma"], "beta": toy.RATES["alpha"], "other": toy.STRANGER}
    score = api.make(f"/designs/{ids.design}/scores", library_id=api.library(toy.csv(swapped))["id"])
    assert score["predicted_accuracy"] == pytest.approx(0.5, abs=0.05)
    likely = {(cell["chemical"], cell["answer"]) for cell in score["confusion"] if cell["probability"] > 0.9}
    assert likely == {("gamma", "gamma"), ("beta", "alpha")}
    unrelated = api.library(toy.csv({"x": toy.STRANGER, "y": toy.STRANGER}))
    assert "shares" in problem(api.post(f"/designs/{ids.design}/scores", json={"library_id": unrelated["id"]}), 422)


def test_the_curve_rises_and_beats_random_masks(api, ids):
    design = api.make("/designs", model_id=ids.model, exposure_s=3e-4, **QUICK)
    points = api.ok("GET", f"/designs/{design['id']}/curve")["points"]
    assert points[0]["accuracy"] < 0.6 < 0.99 < points[-1]["accuracy"]
    (planned,) = [point for point in points if point["exposure_s"] == pytest.approx(design["exposure_s"])]
    assert planned["accuracy"] > planned["random_accuracy"] + 0.05


def test_the_curves_random_masks_keep_to_the_channels_that_the_library_covers(api):
    half = toy.CHANNELS // 2
    library = api.library(toy.csv({name: rates[:half] for name, rates in toy.RATES.items()}, toy.CENTRES[:half]))
    model = api.make("/models", library_id=library["id"], allow_for=[])
    design = api.make("/designs", model_id=model["id"], n_masks=8, exposure_s=0.01, method="random")
    # These masks are random too, so both curves reach the same height.
    last = api.ok("GET", f"/designs/{design['id']}/curve")["points"][-1]
    assert last["random_accuracy"] == pytest.approx(last["accuracy"], abs=0.01)
    assert last["random_accuracy"] > 0.99


def test_a_long_sweep_stalls_no_run_and_can_be_cancelled(api, ids):
    sweep = api.ok("POST", "/sweeps", {"model_id": ids.model, "beta": np.linspace(-1, 0, 200).tolist()})
    api.until(f"/sweeps/{sweep['id']}", lambda sweep: sweep["status"] == "running")
    assert api.make("/runs", design_id=ids.design)["chemical"] == "alpha"
    assert api.ok("GET", f"/sweeps/{sweep['id']}")["status"] == "running"
    assert api.ok("POST", f"/sweeps/{sweep['id']}/cancel")["status"] == "cancelled"
