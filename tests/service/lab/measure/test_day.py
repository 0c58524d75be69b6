"""A day's samples: batches, amendments, alarms and exact searches."""

import pytest

from tests.service import toy
from tests.service.toy import problem

BLEND = 0.7 * toy.RATES["alpha"] + 0.3 * toy.RATES["beta"]


def test_a_batch_keeps_every_try_and_fails_if_one_sample_does(api, ids):
    samples = [{"sample": "A", "notes": "listed"}, {"sample": "B", "expect": "BETA"}]
    request = {"design_id": ids.design, "samples": samples, "run_settings": {"expect": "alpha"}}
    slip = request | {"samples": [*samples, {"sample": "C", "expect": "gama"}]}
    assert "Sample 3, 'C'" in problem(api.post("/batches", json=slip), 422)
    path = f"/batches/{api.ok('POST', '/batches', request)['id']}"

    assert api.make(f"{path}/runs", notes="typed")["notes"] == "listed\ntyped"
    assert [api.ok("GET", path)[name] for name in ("outcome", "next_index")] == ["", 1]
    assert api.make(f"{path}/runs")["outcome"] == api.ok("GET", path)["outcome"] == "fail"
    assert "Name one" in problem(api.post(f"{path}/runs"), 409)
    assert "no sample 'Z'" in problem(api.post(f"{path}/runs", json={"sample": "Z"}), 422)
    api.show(toy.RATES["beta"])
    api.make(f"{path}/runs", sample="b")
    batch = api.ok("GET", path)
    assert (batch["outcome"], batch["n_passed"], batch["samples"][1]["other_runs"][0]["outcome"]) == ("pass", 2, "fail")
    assert api.ok("POST", f"{path}/samples", {"samples": {"sample": "C"}})["outcome"] == ""
    problem(api.delete(path), 409)


@pytest.mark.parametrize("kind", ["runs", "scans", "maps"])
def test_an_amendment_keeps_the_original_and_changes_nothing_else(api, ids, kind):
    request = {
        "runs": {"design_id": ids.design},
        "scans": {},
        "maps": {"design_id": ids.design, "rows": 2, "columns": 2},
    }
    made = api.make(f"/{kind}", sample="mistyped", **request[kind])
    path = f"/{kind}/{made['id']}"
    problem(api.post(f"{path}/amendments", json={"sample": "right"}), 422)
    for name in ("nearly right", "right"):
        api.ok("POST", f"{path}/amendments", {"sample": name, "reason": "A slip"})
    amended = api.ok("GET", path)
    assert [one["was"] for one in amended["amendments"]] == ["mistyped", "nearly right"]
    assert amended | {"amendments": []} == made | {"sample": "right"}
    assert [len(api.ok("GET", f"/{kind}", sample=name)["items"]) for name in ("RIGHT", "mistyped")] == [1, 0]


def test_a_monitor_is_silent_only_while_its_runs_show_that_all_is_well(api, ids):
    model = api.make("/models", library_id=ids.library, task="quantify")
    design = api.make("/designs", model_id=model["id"], exposure_s=1, method="raster")

    def alarm(rates, design_id=design["id"], **request):
        api.show(rates)
        monitor = api.make("/monitors", design_id=design_id, max_runs=2, interval_s=0, **request)
        raised = api.ok("GET", "/runs", monitor_id=monitor["id"], alarm=True)["items"]
        assert monitor["n_alarms"] == len(raised) == 2 * monitor["alarm"]
        return monitor["last_alarm"]

    assert alarm(BLEND, limits={"chemical": "Beta", "at_least": 0.2, "at_most": 0.4}) == ""
    assert "over its limit of 20%" in alarm(BLEND, limits={"chemical": "beta", "at_most": 0.2})
    assert "under its limit of 80%" in alarm(BLEND, limits={"chemical": "alpha", "at_least": 0.8})
    assert "not checked" in alarm(toy.STRANGER, limits={"chemical": "beta", "at_most": 0.2})
    assert alarm(toy.RATES["beta"], ids.design, expect="beta") == ""
    assert alarm(toy.RATES["gamma"], ids.design, expect="beta") == "The sample is not beta."
    unknown = {"design_id": design["id"], "limits": {"chemical": "delta", "at_most": 0.1}}
    assert "delta" in problem(api.post("/monitors", json=unknown), 422)


def test_a_chemical_is_found_by_its_whole_name_and_among_components(api):
    spectra = dict(zip(["ethanol", "methanol", "water"], toy.RATES.values(), strict=True))
    model = api.make("/models", library_id=api.library(toy.csv(spectra))["id"])
    design = api.make("/designs", model_id=model["id"], exposure_s=0.1)["id"]
    for sample, rates in (spectra | {"blend": BLEND}).items():
        api.show(rates)
        api.make("/runs", design_id=design, sample=sample)
    page = api.ok("GET", "/runs", design_id=design, chemical="Ethanol", count=True, limit=1)
    rest = api.ok("GET", "/runs", design_id=design, chemical="Ethanol", before=page["next_before"])
    assert (page["total"], [run["sample"] for run in page["items"] + rest["items"]]) == (2, ["blend", "ethanol"])
