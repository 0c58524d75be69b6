"""Bad input gets a problem document that names the cause, and stores nothing."""

import pytest

from fewphoton import limits
from tests.service import toy
from tests.service.toy import problem


@pytest.fixture(autouse=True)
def nothing_is_stored(api):
    def newest():
        kinds = ("models", "designs", "runs", "sweeps", "scans", "monitors")
        return [api.ok("GET", f"/{kind}", limit=1, count=True)["total"] for kind in kinds]

    before = newest()
    yield
    assert newest() == before


@pytest.mark.parametrize("content", [b"", b"label,1,2,3,4\na,1,2,3,4\nb,1,2,3,4,5,6\n"])
def test_an_unreadable_file(api, content):
    before = api.ok("GET", "/libraries")
    assert "toy.csv" in problem(api.upload(content), 422)
    assert api.ok("GET", "/libraries") == before


def test_an_unknown_upload_field(api):
    assert "laser" in problem(api.upload(laser="785"), 422)


@pytest.mark.parametrize(
    ("content", "fields", "options", "cause"),
    [
        (toy.csv({"alpha": toy.RATES["alpha"]}), {}, {"task": "quantify"}, "at least 2 chemicals"),
        (toy.csv(x=toy.CENTRES + 2500), {}, {}, "range"),
        (None, {"x_unit": "nm"}, {}, "laser_nm"),
        (None, {}, {"priors": {"chemical": "alfa", "probability": 1}}, "alpha"),
        (None, {}, {"priors": [{"chemical": name, "probability": 1} for name in ("beta", "Beta", "alpha")]}, "twice"),
        (None, {}, {"blanks": "glass"}, "glass"),
    ],
    ids=["one chemical to quantify", "out of range", "wavelengths", "misspelt prior", "double prior", "missing blank"],
)
def test_a_library_that_cannot_make_a_model(api, content, fields, options, cause):
    library = api.library(content, **fields)
    assert cause in problem(api.post("/models", json={"library_id": library["id"], **options}), 422)


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/designs", {"n_mask": 3}, "n_mask is not a field"),
        ("/designs", {"n_masks": 0}, "n_masks"),
        ("/designs", {"n_masks": True}, "n_masks"),
        ("/designs", {"exposure_s": limits.EXPOSURE_S + 1}, "3600"),
        ("/designs", {"masks": [[1, 0]], "dwell_s": 1}, "needs 32"),
        ("/designs", {"masks": [[1] * 32]}, "dwell_s"),
        ("/designs", {"masks": [1] * 32, "dwell_s": 1e-8}, "shortest dwell"),
        ("/designs", {"masks": [[2] * 32], "dwell_s": 1}, "masks[0][0]"),
        ("/sweeps", {"beta": list(range(30)), "n_masks": list(range(1, 30))}, "at most 200"),
    ],
)
def test_a_bad_goal(api, ids, path, body, cause):
    assert cause in problem(api.post(path, json={"model_id": ids.model, **body}), 422)


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ("[[1,-1]]", "[0][1]"),
        ("[[1,NaN]]", "[0][1]"),
        ("[[1.5,1]]", "[0][0]"),
        ("[[1,1],[1]]", "counts[1]"),
        ("[]", "1"),
    ],
)
def test_bad_counts(api, ids, counts, cause):
    body = {"content": f'{{"counts": {counts}}}', "headers": {"Content-Type": "application/json"}}
    assert cause in problem(api.post(f"/designs/{ids.slow}/infer", **body), 422)


@pytest.mark.parametrize("change", [{"channels": 33}, {"range_cm1": [410, 2010]}])
@pytest.mark.parametrize("path", ["/runs", "/monitors"])
def test_a_design_made_for_other_channels(api, ids, path, change):
    api.ok("PUT", "/instrument/simulator", change)
    assert "other channels" in problem(api.post(path, json={"design_id": ids.design}), 409)


def test_a_plan_or_scan_longer_than_its_limit(api, ids):
    run = {"design_id": ids.slow, "mode": "fixed", "max_exposure_s": 1}
    assert "max_exposure_s" in problem(api.post("/runs", json=run), 422)
    assert "max_exposure_s" in problem(api.post("/scans", json={"max_exposure_s": 1e-6}), 422)


def test_bad_simulator_settings_change_nothing(api):
    assert "range_cm1" in problem(api.put("/instrument/simulator", json={"channels": 8, "range_cm1": [9, 1]}), 422)
    assert api.ok("GET", "/instrument/simulator") == toy.SIMULATOR


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "exactly one"),
        ({"chemical": "alpha"}, "library_id"),
        ({"spectrum_hz": [1, 2]}, "32"),
        ({"spectrum_hz": -1}, "0"),
    ],
)
def test_a_bad_sample(api, body, cause):
    assert cause in problem(api.put("/instrument/sample", json=body), 422)


def test_errors_of_http_itself_are_problem_documents(api, ids, monkeypatch):
    as_json = {"Content-Type": "application/json"}
    assert "/nowhere" in problem(api.get("/nowhere"), 404)
    assert "DELETE" in problem(api.delete("/runs"), 405)
    assert "no design" in problem(api.post("/runs", json={"design_id": ids.model}), 404)
    assert "no run" in problem(api.get("/runs/x/events"), 404)
    assert "no run" in problem(api.get("/runs?before=x"), 404)
    assert "verdikt" in problem(api.get("/runs?verdikt=unknown"), 422)
    assert "since" in problem(api.get("/runs?since=0001-01-01T00:00:00%2B05:00"), 422)
    assert "wait" in problem(api.get(f"/models/{ids.model}?wait=nan"), 422)
    assert "not valid JSON" in problem(api.post("/runs", content="{", headers=as_json), 422)
    assert "Content-Type" in problem(api.post("/runs", content="{}"), 422)
    assert "sample" in problem(api.post("/scans", content=r'{"sample": "\ud800"}', headers=as_json), 422)
    monkeypatch.setattr(limits, "BODY_BYTES", 10)
    assert "larger" in problem(api.post("/runs", json={"design_id": ids.design}), 413)
    assert "larger" in problem(api.post("/runs", content=iter([b" " * 8] * 2), headers=as_json), 413)


def test_input_past_a_limit(api, ids, monkeypatch):
    infer = f"/designs/{ids.slow}/infer"
    assert "20,000" in problem(api.post(infer, json={"counts": [[1, 1]] * (limits.INFER_ROWS + 1)}), 422)
    assert "lists" in problem(api.post(infer, json={"counts": [[]] * limits.BODY_PARTS}), 413)
    assert "values" in problem(api.post(infer, json={"counts": [0] * (limits.BODY_VALUES + 2)}), 413)
    assert "items" in problem(api.post("/sweeps", json={"model_id": "x", "beta": [0] * (limits.LIST_ITEMS + 1)}), 422)
    masks = {"masks": [[1] * toy.CHANNELS] * (limits.MASKS + 1), "dwell_s": 0.001}
    assert f"{limits.MASKS:,}" in problem(api.post("/designs", json={"model_id": ids.model, **masks}), 422)
    assert f"{limits.MASKS:,}" in problem(api.post("/plays", json=masks), 422)
    assert "channels" in problem(api.put("/instrument/simulator", json={"channels": limits.CHANNELS + 1}), 422)
    monkeypatch.setattr(limits, "INFER_VALUES", 2 * (toy.CHANNELS + 3))
    assert "at most 2 rows" in problem(api.post(infer, json={"counts": [[1, 1]] * 3}), 422)
    monkeypatch.setattr(limits, "MODEL_VALUES", 2 * toy.CHANNELS)
    assert "at most 2 chemicals" in problem(api.post("/models", json={"library_id": ids.library}), 422)
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 100)
    assert "larger" in problem(api.upload(), 413)
