"""Runs, spectra and masks as files, read back by other readers."""

import csv
import io
import json
import zipfile

import h5py
import httpx2
import numpy as np
import pytest
from PIL import Image
from scipy.io import loadmat

from fewphoton import Client, ServiceError
from fewphoton.formats import read_files
from fewphoton.lab.exchange import history
from tests.service import toy
from tests.service.toy import problem

AWKWARD = '=HYPERLINK("x")\r\n##END=\0é'


@pytest.fixture
def runs(api, ids, request, monkeypatch):
    """Three runs, the last one unanswered, and the filter that finds them. They take two batches to export."""
    monkeypatch.setattr(history, "_RUNS_AT_A_TIME", 2)
    tags = [{"key": "test", "value": request.node.name}, {"key": "@x", "value": "-1.5"}]
    made = [api.make("/runs", design_id=ids.design, sample=AWKWARD, metadata=tags)]
    api.show(toy.RATES["beta"])
    made.append(api.make("/runs", design_id=ids.design, mode="fixed", metadata=tags[:1]))
    made.append(api.ok("POST", "/runs", {"design_id": ids.design, "external": True, "metadata": tags[:1]}))
    api.make("/runs", design_id=ids.design)
    return made, {"metadata": f"test={request.node.name}"}


def table(api, **query):
    reply = api.get("/exports/runs", params=query)
    assert reply.headers["content-disposition"] == 'attachment; filename="runs.csv"'
    return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"), newline="")))


def test_csv(api, runs):
    made, where = runs
    rows = table(api, **where)
    for row, run in zip(rows, made, strict=True):
        same = row.keys() & run.keys() - {"sample", "instrument", "components", "amendments"}
        assert {"id", "chemical", "simulated", "synthetic", "model_id", "software_version", "photons"} <= same
        for name in same:
            assert row[name] == ("" if run[name] is None else str(run[name])) or float(row[name]) == run[name]
    assert [row["chemical"] for row in rows] == ["alpha", "beta", ""]
    (alone,) = made[0]["components"]
    assert (rows[0]["components"], rows[2]["components"]) == (f"alpha {alone['fraction']:.4f} ± {alone['sd']:.4f}", "")
    assert (rows[0]["sample"], rows[0]["metadata:@x"], rows[0]["dark_rate_hz"]) == ("'" + AWKWARD, "-1.5", "200.0")
    assert [row["id"] for row in table(api, **where, chemical="Beta")] == [made[1]["id"]]
    assert [row["id"] for row in table(api, id=[made[2]["id"], made[0]["id"]])] == [made[0]["id"], made[2]["id"]]


def test_csv_has_a_column_for_each_fraction(api, ids):
    model = api.make("/models", library_id=ids.library, task="quantify")
    design = api.make("/designs", model_id=model["id"], exposure_s=1, method="raster")
    api.show(0.3 * toy.RATES["alpha"] + 0.7 * toy.RATES["gamma"])
    run = api.make("/runs", design_id=design["id"], mode="fixed")
    (row,) = table(api, design_id=design["id"])
    assert float(row["fraction:gamma"]) == run["abundances"][2]["fraction"] == pytest.approx(0.7, abs=0.1)
    assert float(row["fraction_sd:alpha"]) == run["abundances"][0]["sd"]


def test_json(api, ids, runs):
    made, where = runs
    file = api.ok("GET", "/exports/runs", format="json", **where)
    assert file["runs"] == made
    sources = [[one["id"] for one in file[kind]] for kind in ("libraries", "models", "designs")]
    assert sources == [[ids.library], [ids.model], [ids.design]]


def test_hdf5(api, ids, runs):
    made, where = runs
    with h5py.File(io.BytesIO(api.get("/exports/runs", params={"format": "hdf5", **where}).content)) as file:
        assert file["runs/id"].asstr()[:].tolist() == [run["id"] for run in made]
        assert file["runs/sample"].asstr()[0] == AWKWARD.replace("\0", "\ufffd")
        assert file["runs/simulated"][:].tolist() == [1, 1, 0]
        assert file["metadata/run"][:].tolist() == [0, 0, 1, 2]
        assert json.loads(file["setups"][file["runs/setup"].asstr()[0]][()])["simulator"] == made[0]["simulator"]
        answers, bank = file[f"models/{ids.model}"], file[f"designs/{ids.design}/masks"][:]
        assert answers["run"][:].tolist() == [0, 1]
        for number, run in enumerate(made[:2]):
            own = file["exposures/run"][:] == number
            assert file["exposures/counts"][own].tolist() == [one["counts"] for one in run["exposures"]]
            assert bank[file["exposures/mask"][own]].tolist() == [run["masks"][one["mask"]] for one in run["exposures"]]
            assert answers["spectrum_hz"][number].tolist() == run["spectrum_hz"]
            assert answers["posterior"][number].tolist() == [one["probability"] for one in run["posterior"]]


def test_no_runs_give_an_empty_file_and_a_wrong_request_none(api, ids):
    assert table(api, search="nowhere") == []
    assert api.ok("GET", "/exports/runs", format="json", search="nowhere")["runs"] == []
    with h5py.File(io.BytesIO(api.get("/exports/runs?format=hdf5&search=nowhere").content)) as file:
        assert len(file["runs/id"]) == 0
    assert "run-0" in problem(api.get("/exports/runs?id=run-0"), 404)
    assert "verdit" in problem(api.get("/exports/runs?verdit=unknown"), 422)
    running = api.slow_run(ids.slow)
    assert [row["id"] for row in table(api, status="running")] == [running["id"]]
    assert "running" in problem(api.get(f"/exports/runs/{running['id']}/spectrum"), 409)


@pytest.mark.parametrize("kind", ["runs", "scans"])
def test_a_spectrum_reads_back_and_is_marked(api, ids, kind):
    made = api.make(f"/{kind}", sample=AWKWARD * 5, **{"design_id": ids.design} if kind == "runs" else {})
    reply = api.get(f"/exports/{kind}/{made['id']}/spectrum")
    assert reply.headers["content-disposition"] == f'attachment; filename="simulated-{made["id"]}.jdx"'
    (spectrum,) = read_files([("1.jdx", reply.content)])[0].spectra
    assert (spectrum.x.tolist(), spectrum.y.tolist()) == (made["shift_cm1"], made["spectrum_hz"])
    assert spectrum.chemical.startswith("(simulated, estimated)" if kind == "runs" else "(simulated)")


def test_masks(api, ids):
    design, path = api.ok("GET", f"/designs/{ids.design}"), f"/exports/designs/{ids.design}/masks"
    plan = (design["dwell_s"], design["masks"])
    numbers = np.loadtxt(io.BytesIO(api.get(path).content), delimiter=",", skiprows=1)
    assert (numbers[:, 0].tolist(), numbers[:, 1:].tolist()) == plan
    variables = loadmat(io.BytesIO(api.get(f"{path}?format=mat").content), squeeze_me=True)
    assert (variables["dwell_s"].tolist(), variables["masks"].tolist()) == plan
    assert (variables["shift_cm1"].tolist(), variables["synthetic"]) == (design["shift_cm1"], 0)
    with zipfile.ZipFile(io.BytesIO(api.get(f"{path}?format=images").content)) as archive:
        rows = csv.DictReader(archive.read("dwells.csv").decode().splitlines())
        for row, dwell_s, mask in zip(rows, *plan, strict=True):
            image = Image.open(io.BytesIO(archive.read(row["image"])))
            assert (image.mode, image.size, float(row["dwell_s"])) == ("1", (1920, 1080), dwell_s)
            assert (np.array(image) == np.repeat(mask, 60)).all()
    api.ok("PUT", "/instrument/simulator", {"range_cm1": [500, 2100]})
    assert "other channels" in problem(api.get(f"{path}?format=images"), 409)


def test_the_client_replaces_only_the_file_that_was_named_and_only_when_whole(api, ids, tmp_path, monkeypatch):
    def broken_off(_):
        yield b"half"
        raise httpx2.ReadError("lost")

    with Client(api.url) as client:
        first, second = (client.export_masks(ids.design, tmp_path) for _ in range(2))
        assert (first.name, second.name) == (f"{ids.design}-masks.csv", f"{ids.design}-masks-2.csv")
        with pytest.raises(ServiceError, match="no run"):
            client.export_runs(first, ["run-0"])
        with pytest.raises(ServiceError, match="no runs"):
            client.export_runs(first, [])
        with pytest.raises(ServiceError, match="Give the format"):
            client.export_runs(tmp_path / "runs.xlsx")
        monkeypatch.setattr(httpx2.Response, "iter_bytes", broken_off)
        with pytest.raises(ServiceError, match="was lost"):
            client.export_design(ids.design, first)
    assert first.read_bytes() == second.read_bytes()
    assert set(tmp_path.iterdir()) == {first, second}
