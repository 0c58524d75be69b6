"""A design's file, between two installations."""

import io
import json
import zipfile

import numpy as np
import pytest

from fewphoton.formats import design_file
from fewphoton.testing import simulated_service
from tests.service import toy
from tests.service.toy import problem

KINDS = ("libraries", "models", "designs")


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    with simulated_service(tmp_path_factory.mktemp("other")) as client, toy.Api(client.url) as api:
        yield api


@pytest.fixture
def content(api, ids):
    return api.get(f"/exports/designs/{ids.design}").content


def send(api, content):
    return api.post("/imports", files={"file": ("toy.fewphoton", content)})


def edited(content, changes):
    """Each change is to an array, or to a dotted place in the manifest: a new value, a function, or None to drop it."""
    with np.load(io.BytesIO(content)) as file:
        arrays = dict(file)
    manifest = json.loads(arrays.pop("manifest.json"))
    for place, change in changes.items():
        *path, name = place.split(".")
        owner = arrays if "/" in place else manifest
        for step in path:
            owner = owner[int(step) if step.isdigit() else step]
        owner[name] = change(owner[name]) if callable(change) else change
        if change is None:
            del owner[name]
    np.savez(written := io.BytesIO(), **arrays)
    with zipfile.ZipFile(written, "a") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
    return written.getvalue()


def test_another_installation_gives_the_same_answers(api, other):
    scan = api.make("/scans")
    rows = api.library(synthetic="true")
    library = api.ok("POST", f"/libraries/{rows['id']}/versions", {"add": {"scan_id": scan["id"], "chemical": "alpha"}})
    model = api.make("/models", library_id=library["id"])
    design = api.make("/designs", model_id=model["id"], exposure_s=0.1)
    reply = api.get(f"/exports/designs/{design['id']}")
    assert f'"simulated-synthetic-{design["id"]}.fewphoton"' in reply.headers["content-disposition"]
    for _ in range(2):
        assert send(other, reply.content).json() | {"outdated": []} == design | {"fits": False}
    assert len(other.ok("GET", "/designs", model_id=model["id"])["items"]) == 1
    assert other.ok("GET", f"/libraries/{library['id']}") == library | {"earlier_id": ""}
    for path in (f"/models/{model['id']}", f"/libraries/{library['id']}/spectra"):
        assert other.ok("GET", path) == api.ok("GET", path)

    plan = [
        {"mask": mask, "dwell_s": dwell_s} for mask, dwell_s in zip(design["masks"], design["dwell_s"], strict=True)
    ]
    counts = [toy.counts_for(plan, rates, np.random.default_rng(0)) for rates in (*toy.RATES.values(), toy.STRANGER)]
    answers, runs = [], []
    assert "Rebuild it" in problem(other.post("/runs", json={"design_id": design["id"]}), 409)
    for service in (api, other):
        answers.append(service.ok("POST", f"/designs/{design['id']}/infer", {"counts": counts}))
        service.ok("PUT", "/instrument/simulator", toy.SIMULATOR)
        service.show(toy.RATES["gamma"])
        run = service.make("/runs", design_id=design["id"])
        runs.append({name: value for name, value in run.items() if name not in ("id", "created_at", "finished_at")})
    assert (answers[0], runs[0]) == (answers[1], runs[1])
    assert [result["chemical"] for result in answers[1]["results"]] == [*toy.RATES, ""]
    assert other.ok("GET", "/exports/runs", format="json")["libraries"][0]["id"] == library["id"]

    other.ok("PUT", "/instrument/simulator", {"range_cm1": [450, 1950], "channels": 30})
    rebuilt = other.make(f"/designs/{design['id']}/rebuild")
    assert other.make("/runs", design_id=rebuilt["id"])["chemical"] == "gamma"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 2}, "newer fewphoton"),
        ({"model/format_version": lambda version: version + 1}, "newer version"),
        ({"format": "other"}, "not a design file"),
        ({"model/priors": np.array([{"pickled": 1}])}, "damaged"),
        ({"model/own_hz": lambda rates: rates * np.nan}, "damaged"),
        ({"model/own_hz": lambda rates: rates[:, 1:]}, "shape of own_hz"),
        ({"model/own_hz": lambda rates: -rates}, "value of own_hz"),
        ({"model/priors": lambda priors: 2 * priors}, "value of priors"),
        ({"model/edges_cm1": np.flip}, "order of edges_cm1"),
        ({"model/background_log_cov": lambda cov: -cov}, "cannot be imported"),
        ({"model/plain": lambda text: np.append(text[:-1], np.frombuffer(b',"glow_swell":NaN}', "u1"))}, "glow_swell"),
        ({"model/usable": None}, "do not fit together"),
        ({"design/bank": lambda bank: bank * 2}, "shape of bank"),
        ({"design/dwell_s": lambda dwell_s: dwell_s * 2}, "exposure_s"),
        ({"design/check_masks": lambda masks: masks + 10**6}, "check_masks"),
        ({"spectra/y": lambda y: y[1:]}, "axis of a spectrum"),
        ({"spectra.0.chemical": "delta"}, "list of spectra"),
        ({"design.id": 'design-"\r\nX: y'}, "design.id"),
        ({"design.summary.model_id": "model-00000000000000"}, "model's id"),
        ({"design.summary.n_masks": str}, "n_masks"),
        ({"design.summary.status": "running"}, "field status"),
        ({"design.summary.chemical": 5}, "field chemical"),
        ({"design.detail.detector.leakage": 2}, "leakage"),
        ({"model.detail.blur_channels": None}, "blur_channels"),
        ({"library.summary.synthetic": True}, "synthetic"),
    ],
)
def test_a_wrong_file_is_refused_and_stores_nothing(other, content, changes, cause):
    before = [other.ok("GET", f"/{kind}") for kind in KINDS]
    detail = problem(send(other, edited(content, changes)), 422)
    assert detail.startswith("toy.fewphoton")
    assert cause in detail
    assert [other.ok("GET", f"/{kind}") for kind in KINDS] == before


def test_damage_is_refused_or_harmless(api, ids, content):
    design, rng = api.ok("GET", f"/designs/{ids.design}"), np.random.default_rng(0)
    for wrong in (b"", toy.csv(), content[: len(content) // 2], content[:-1]):
        assert "not a design file" in problem(send(api, wrong), 422)
    for place in rng.integers(len(content), size=20):
        reply = send(api, content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :])
        assert reply.status_code == 422 or reply.json() == design
    assert "import-design" in problem(api.upload(content), 422)


def test_a_changed_record_never_replaces_the_one_here_or_half_imports(api, content):
    assert send(api, edited(content, {})).status_code == 201
    for changes in ({"spectra/y": lambda y: y + 1}, {"model/spectra_hz": lambda rates: rates * 2}):
        assert "differs" in problem(send(api, edited(content, changes)), 409)
    new_model = dict.fromkeys(["model.id", "design.parent_id", "design.summary.model_id"], "model-00000000000000")
    assert "differs" in problem(send(api, edited(content, new_model)), 409)
    problem(api.get("/models/model-00000000000000"), 404)


def test_sizes_are_checked_before_memory_is_spent(content, monkeypatch):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"shape": (10**12,), "fortran_order": False, "descr": "<f8"})
    with zipfile.ZipFile(claimed := io.BytesIO(content), "a") as archive:
        archive.writestr("model/huge.npy", header.getvalue())
    with pytest.raises(ValueError, match="damaged"):
        design_file.read_bundle("a", claimed)
    monkeypatch.setattr(design_file, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ValueError, match="unpacks to more than"):
        design_file.read_bundle("a", io.BytesIO(content))
