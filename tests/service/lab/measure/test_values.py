"""A value from calibration samples, over REST: from the library to runs, monitors, maps and files."""

import csv
import io

import h5py
import numpy as np
import pytest
import tifffile

from tests.service import toy


@pytest.fixture(scope="module")
def design(service):
    api = service[0]
    api.ok("PUT", "/instrument/simulator", toy.SIMULATOR)
    model = api.make("/models", library_id=api.library(toy.calibration_csv())["id"], task="predict", property="ALPHA")
    return api.make("/designs", model_id=model["id"], precision=1.5)


def values_in(api, library, name="alpha"):
    listed = api.ok("GET", f"/libraries/{library['id']}/values", property=name)["values"]
    return {each["chemical"]: each["value"] for each in listed}


def join(api, library, table):
    return api.post(f"/libraries/{library['id']}/values", files={"file": ("assays.csv", table.encode())})


def test_a_run_gives_a_value_and_every_export_has_it(api, design):
    report = api.ok("GET", f"/models/{design['model_id']}")["report"]["value_validation"]
    assert (report["samples"], len(report["points"]), report["low"], report["high"]) == (16, 32, 10, 40)
    assert report["error"] < design["best_value_sd"] * 2 < 1.5
    api.show(toy.blend(23))
    run = api.make("/runs", design_id=design["id"])
    assert (run["verdict"], run["property"], run["unit"], run["precision"]) == ("predicted", "alpha", "% w/w", 1.5)
    assert abs(run["value"] - 23) < 3 * run["value_sd"] <= 4.5
    assert api.ok("GET", f"/runs/{run['id']}") == run
    assert sum(run["spectrum_hz"]) == pytest.approx(1e5, rel=0.05)
    (row,) = csv.DictReader(io.StringIO(api.get("/exports/runs", params={"id": run["id"]}).text))
    with h5py.File(io.BytesIO(api.get("/exports/runs", params={"id": run["id"], "format": "hdf5"}).content)) as file:
        assert float(row["value"]) == file["runs/value"][0] == run["value"]
    batch = api.ok("POST", "/batches", {"design_id": design["id"], "samples": {"sample": "A"}})
    measured = api.make(f"/batches/{batch['id']}/runs")
    assert str(measured["value"]) in api.get(f"/exports/batches/{batch['id']}").text
    api.show(toy.STRANGER)
    run = api.make("/runs", design_id=design["id"])
    assert (run["verdict"], run["value"], run["value_sd"]) == ("unknown", None, None)


@pytest.mark.parametrize(
    ("percent", "limit", "alarm"),
    [
        (23, {"at_least": 15, "at_most": 30}, ""),
        (35, {"at_most": 30}, "over its limit of 30"),
        (12, {"at_least": 15}, "under its limit of 15"),
        (29.7, {"at_most": 30, "at_least": 29.5}, "its limit of"),
        (70, {"at_least": 15}, "beyond the calibration"),
    ],
)
def test_a_monitor_raises_the_alarm_unless_the_value_is_shown_to_be_within_its_limits(
    api, design, percent, limit, alarm
):
    api.show(toy.blend(percent))
    monitor = api.make("/monitors", design_id=design["id"], max_runs=1, limits=limit)
    assert (monitor["alarm"], alarm in monitor["last_alarm"]) == (bool(alarm), True)


def test_a_map_has_values_in_every_form(api, design):
    api.ok("PUT", "/instrument/sample", {"library_id": design["library_id"], "scene": [["S02", "S12", ""]]})
    made = api.make("/maps", design_id=design["id"], rows=8, columns=24)
    pixels = api.ok("GET", f"/maps/{made['id']}/pixels")
    value = np.array(pixels["value"], float).reshape(8, 3, 8)
    assert value[:, :2].mean((0, 2)) == pytest.approx([14, 34], abs=1.5)
    assert (np.isnan(value[:, 2]).all(), pixels["states"][pixels["state"][-1]]) == (True, "empty")
    assert made["mean_value"] == pytest.approx(np.nanmean(value))
    files = {
        kind: api.get(f"/exports/maps/{made['id']}", params={"format": kind}) for kind in ("tiff", "csv", "png", "hdf5")
    }
    assert all(reply.is_success for reply in files.values())
    assert tifffile.imread(io.BytesIO(files["tiff"].content))[0, 0, 0] == pytest.approx(value[0, 0, 0], rel=1e-5)
    rows = list(csv.DictReader(io.StringIO(files["csv"].text)))
    assert (float(rows[0]["value"]), rows[-1]["value"]) == (value[0, 0, 0], "")
    assert api.ok("GET", f"/maps/{made['id']}/particles")["n_particles"] == 0


def test_a_design_is_scored_rebuilt_and_taken_to_another_installation(api, design, tmp_path):
    other = api.library(toy.calibration_csv())
    score = api.make(f"/designs/{design['id']}/scores", library_id=other["id"])
    assert score["predicted_value_sd"] == pytest.approx(design["predicted_value_sd"], rel=0.3)
    model = api.make("/models", library_id=other["id"], task="predict", property="alpha")
    first = api.make("/designs", model_id=model["id"], n_masks=4)
    cleared = {"name": "alpha", "values": {"chemical": "s15", "value": None}}
    api.ok("POST", f"/libraries/{other['id']}/versions", {"properties": cleared})
    rebuilt = api.make(f"/designs/{first['id']}/rebuild")
    assert api.ok("GET", f"/models/{rebuilt['model_id']}")["report"]["value_validation"]["high"] == 38

    with toy.serving(tmp_path) as (elsewhere, _):
        file = api.get(f"/exports/designs/{design['id']}").content
        imported = elsewhere.post("/imports", files={"file": file}).raise_for_status().json()
        assert values_in(elsewhere, {"id": imported["library_id"]}) == toy.KNOWN
        counts = np.rint((np.array(design["masks"]) * 0.997 + 0.003) @ toy.blend(30) + 200) * design["dwell_s"]
        (result,) = elsewhere.ok("POST", f"/designs/{design['id']}/infer", {"counts": counts.round().tolist()})[
            "results"
        ]
        assert result["value"] == pytest.approx(30, abs=0.5)


def test_values_are_joined_by_name_and_typed_in(api):
    library = api.library(toy.calibration_csv(""))
    assert "no column names a sample" in toy.problem(join(api, library, "Sample,alpha\nX1,1\nX2,2\n"), 422)
    assert "line 3" in toy.problem(join(api, library, "Sample,alpha\nS01,1\ns01,2\n"), 422)
    library = join(api, library, "Type,Sample,alpha (mg)\nround,s00,1.5\nround,S01,2\noval,S99,3\n").json()
    assert "'S99'" in " ".join(library["files"][-1]["notes"])
    assert library["properties"] == [{"name": "alpha", "unit": "mg", "n_spectra": 4, "low": 1.5, "high": 2}]
    assert "'mg'" in toy.problem(join(api, library, "Sample,alpha (g)\nS03,1\nS04,2\n"), 422)
    typed = [{"chemical": "S02", "value": -3}, {"index": 0, "value": 9}]
    revised = api.ok("POST", f"/libraries/{library['id']}/versions", {"properties": {"name": "Alpha", "values": typed}})
    assert [values_in(api, revised)[name] for name in ("S00", "S01", "S02", "S03")] == [None, 2, -3, None]
    assert values_in(api, library)["S00"] == 1.5


def test_numbered_files_are_joined_by_their_own_names(api):
    text = "\n".join(f"{x},{y}" for x, y in zip(toy.CENTRES, toy.blend(20), strict=True))
    files = [("files", (f"tablet_{number}.txt", text.encode())) for number in (1, 2, 3)]
    library = api.post("/libraries", data={"name": "tablets"}, files=files).json()
    library = join(api, library, "File,API\ntablet_1,5\ntablet_2.txt,6\ntablet_3,7\n").json()
    spectra = api.ok("GET", f"/libraries/{library['id']}/spectra")["spectra"]
    assert [each["properties"][0]["value"] for each in spectra] == [5, 6, 7]


def test_labels_that_are_numbers_prompt_the_question(api, ids):
    library = api.library(toy.csv({f"{percent} mM": toy.blend(percent) for percent in (0, 2.5, 10)}))
    assert (library["labels_may_be_values"], api.ok("GET", f"/libraries/{ids.library}")["labels_may_be_values"]) == (
        True,
        False,
    )
    asked = {"library_id": library["id"], "task": "predict", "property": "alpha"}
    assert "labels_as" in toy.problem(api.post("/models", json=asked), 422)
    library = api.ok("POST", f"/libraries/{library['id']}/versions", {"labels_as": {"name": "alpha"}})
    assert (library["labels_may_be_values"], library["properties"][0]["unit"]) == (False, "mM")
    assert list(values_in(api, library).values()) == [0, 2.5, 10]
    assert "too few samples" in toy.problem(api.post("/models", json=asked | {"library_id": library["id"]}), 422)


def test_what_makes_no_sense_for_a_value_is_refused(api, design, ids):
    of_library, of_model, of_design = (
        {"library_id": design["library_id"]},
        {"model_id": design["model_id"]},
        {"design_id": design["id"]},
    )
    for path, body, cause in [
        ("/models", of_library | {"task": "predict"}, "It has: alpha"),
        ("/models", of_library | {"task": "predict", "property": "beta"}, "no property 'beta'"),
        ("/models", of_library | {"property": "alpha"}, "together"),
        ("/designs", of_model | {"method": "ob"}, "for chemicals"),
        ("/designs", of_model | {"chemicals": "S01"}, "no chemicals"),
        ("/designs", {"model_id": ids.model, "precision": 2}, "between 0 and 1"),
        ("/runs", of_design | {"expect": "S01"}, "identifies"),
        ("/monitors", of_design | {"limits": {"chemical": "S01", "at_most": 0.5}}, "names no chemical"),
        ("/monitors", {"design_id": ids.design, "limits": {"at_most": 0.5}}, "names its chemical"),
        (f"/designs/{design['id']}/audits", {}, "known samples"),
    ]:
        assert cause in toy.problem(api.post(path, json=body), 422), body
