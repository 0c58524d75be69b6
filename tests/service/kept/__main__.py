"""Makes one record of every kind from the toy's synthetic spectra, on the simulator."""

import gzip
import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from fewphoton.api.server import running
from fewphoton.settings import Settings
from fewphoton.store import Database, back_up, digest_of, now, tables
from fewphoton.store.folder import known_formats
from tests.service import toy
from tests.service.kept import TOKEN

KINDS = [
    *("libraries", "models", "designs", "runs", "monitors", "scans", "scores", "sweeps", "audits"),
    *("calibrations", "alignments", "plays", "maps", "batches"),
]


def calibrate(api):
    """The standard's bands need more channels than the toy has, so these belong to another instrument."""
    api.ok("PUT", "/instrument/simulator", toy.SIMULATOR | {"channels": 128, "range_cm1": [300, 1700]})
    api.ok("PUT", "/instrument/sample", {"standard": "cyclohexane"})
    for kind in ("axis", "check"):
        api.make("/calibrations", kind=kind)
    api.ok("PUT", "/instrument/simulator", toy.SIMULATOR)
    for kind, brightness in [("dark", 0), ("leakage", 1)]:
        api.show(toy.RATES["alpha"], brightness=brightness)
        api.make("/calibrations", kind=kind)


def make_records(api):
    calibrate(api)
    api.library(toy.map_csv())
    library = api.library(synthetic="true")["id"]
    model = api.make("/models", library_id=library)["id"]
    design = api.make("/designs", model_id=model, exposure_s=0.1)["id"]
    scans = []
    for chemical in ("beta", "alpha"):
        api.show(toy.RATES[chemical])
        scans.append({"scan_id": api.make("/scans", sample=chemical)["id"]})
        for _ in range(5):
            run = api.make("/runs", design_id=design, mode="fixed", sample=chemical)
    api.make(f"/designs/{design}/audits")
    api.make(f"/designs/{design}/scores", library_id=library)
    api.make(f"/runs/{run['id']}/reinfer", model_id=model, closed_set=True)
    api.make("/sweeps", model_id=model, n_masks=[2, 3], exposure_s=0.01)
    api.make("/monitors", design_id=design, mode="sequential", max_runs=1)
    api.make("/alignments", duration_s=0.1)
    api.make("/plays", masks=[[1] * toy.CHANNELS], dwell_s=0.01)
    labelled = {"design_id": design, "sample": "Probe µ", "notes": "a\nb", "metadata": {"key": "well", "value": "A1"}}
    api.post("/runs?wait=100", json=labelled, headers={"Idempotency-Key": "kept"}).raise_for_status()
    batch = api.ok(
        "POST", "/batches", {"design_id": design, "samples": [{"sample": "A", "expect": "alpha"}, {"sample": "B"}]}
    )
    run = api.make(f"/batches/{batch['id']}/runs")
    api.ok("POST", f"/runs/{run['id']}/amendments", {"notes": "cracked lid", "reason": "Seen later"})
    api.ok("PUT", "/instrument/faults", {"lose_reply_after": 1})
    api.ok("POST", "/runs", {"design_id": design}, wait=100)

    api.ok("PUT", "/instrument/sample", {"library_id": library, "scene": [["alpha", "beta"], ["", "gamma"]]})
    api.make("/maps", design_id=design, rows=8, columns=10)
    api.show(toy.STRANGER)
    api.make("/runs", design_id=design)
    api.ok("POST", f"/libraries/{library}/versions", {"add": {"scan_id": api.make("/scans")["id"], "chemical": "new"}})
    mixtures = api.make("/designs", model_id=api.make("/models", library_id=library, task="quantify")["id"])
    api.show(0.3 * toy.RATES["alpha"] + 0.7 * toy.RATES["beta"])
    api.make("/runs", design_id=mixtures["id"])
    api.make("/calibrations", kind="response", library_id=library, scans=scans)

    calibration = api.library(toy.calibration_csv(), synthetic="true")["id"]
    values = api.make("/models", library_id=calibration, task="predict", property="alpha")["id"]
    predicting = {"design_id": api.make("/designs", model_id=values)["id"]}
    api.show(toy.blend(25))
    api.make("/runs", **predicting)
    api.make("/maps", **predicting, rows=4, columns=5)
    api.show(0.3 * toy.RATES["alpha"] + 0.7 * toy.RATES["beta"])
    api.make(
        "/monitors", design_id=mixtures["id"], max_runs=2, interval_s=0, limits={"chemical": "beta", "at_most": 0.5}
    )

    waiting = api.ok("POST", "/runs", {"design_id": design, "external": True})
    counts = toy.counts_for(waiting["next"], toy.RATES["beta"], np.random.default_rng(0))
    assert api.ok("POST", f"/runs/{waiting['id']}/counts", {"counts": counts})["status"] == "waiting"
    return design


def replies(api):
    paths = [f"/{kind}/{item['id']}" for kind in KINDS for item in api.ok("GET", f"/{kind}")["items"]]
    paths += [f"{path}/spectra" for path in paths if path.startswith("/libraries")]
    paths += [f"{path}/pixels" for path in paths if path.startswith("/maps")]
    paths += [*(f"/{kind}" for kind in KINDS), "/instrument/simulator", "/instrument/sample"]
    answered = {path: api.ok("GET", path) for path in paths}
    for reply in (each for each in answered.values() if each.get("monitor_id")):
        for name in ("spectrum_hz", "spectrum_sd_hz", "posterior", *["abundances"] * (not reply["components"])):
            del reply[name]  # not stored, but worked out from the counts
    return answered


if __name__ == "__main__":
    target = Path(__file__).with_name(known_formats()[0])
    if target.exists():
        sys.exit(f"{target} is kept as it is. A new format needs a migration.")
    with tempfile.TemporaryDirectory() as scratch:
        with closing(Database(folder := Path(scratch))) as database, database.writing() as connection:
            token = {"digest": digest_of(TOKEN), "name": "robot", "role": "operator", "created_at": now()}
            connection.execute(tables.tokens.insert(), token)
        settings = Settings(data_dir=folder, port=0, workers=1)
        with running(settings) as url, toy.Api(url, headers={"Authorization": f"Bearer {TOKEN}"}) as api:
            design = api.get(f"/exports/designs/{make_records(api)}").raise_for_status().content
            answered = json.dumps(replies(api)).encode()
        target.mkdir()
        (target / "database.sqlite.gz").write_bytes(gzip.compress(back_up(folder).read_bytes()))
        (target / "replies.json.gz").write_bytes(gzip.compress(answered))
        (target / "design.fewphoton").write_bytes(design)
