"""Kills the service at random moments under load: `python -m tests.benchmarks.kills [KILLS]`."""

import random
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import httpx2

from fewphoton.api.server import running
from fewphoton.settings import Settings
from fewphoton.store import restore
from fewphoton.store.folder import FILE_NAME
from tests.benchmarks.pages import write_section
from tests.service import kept, scene, toy


@dataclass
class Outcome:
    reported: dict = field(default_factory=dict)  # the reply of each path that said it was done
    interrupted: int = 0
    archived: int = 0
    faults: list = field(default_factory=list)


def keep_busy(url, path, body, seen, first_done):
    """Until the service is gone. `seen` takes the latest reply about each record."""
    with toy.Api(url) as api, suppress(httpx2.TransportError):
        while True:
            record = api.ok("POST", path, body) if body else api.library()
            seen[own := f"{path}/{record['id']}"] = record
            while record.get("status") in ("queued", "running"):
                seen[own] = record = api.ok("GET", own, wait=10)
            first_done.set()


def keep_batching(url, design_id, seen):
    with toy.Api(url) as api, suppress(httpx2.TransportError):
        while True:
            batch = api.ok("POST", "/batches", {"design_id": design_id, "samples": [{"sample": "A"}, {"sample": "B"}]})
            for _ in batch["samples"]:
                run = api.make(f"/batches/{batch['id']}/runs")
                seen[f"/runs/{run['id']}"] = run
            path = f"/batches/{batch['id']}"
            seen[path] = api.ok("GET", path)


def archiving(folder, shelf, before):
    """As a process of its own, to be killed. `before` is a local time, of which whole seconds count."""
    date = f"{before:%Y-%m-%dT%H:%M:%S}"
    command = [sys.executable, "-m", "fewphoton", "archive", shelf, "--before", date, "--data-dir", folder]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def check_archives(shelf, wanted, outcome):
    """What the service no longer has must be in one of them, as it was reported."""
    for file in sorted(shelf.glob("*.sqlite")):
        restore(folder := shelf / file.stem, file)
        with running(Settings(data_dir=folder, port=0)) as url, toy.Api(url) as api:
            with closing(sqlite3.connect(file)) as database:
                ids = {record_id for (record_id,) in database.execute("SELECT id FROM records")}
            for path in [path for path in wanted if path.rpartition("/")[2] in ids]:
                if api.ok("GET", path) == wanted[path]:
                    del wanted[path]
                    outcome.archived += 1
    outcome.faults += wanted


def check(api, seen, outcome):
    """Gives those that are gone."""
    gone = {}
    for path, then in seen.items():
        now = api.get(path).json()
        if now.get("status") == 404:
            gone[path] = then
            continue
        if then.get("status", "done") == "done":
            outcome.reported[path] = then
            sound = now == then
        else:
            interrupted = now.get("error", "").startswith("Interrupted")
            outcome.interrupted += interrupted
            sound = interrupted or now["status"] == "done"
        if not sound:
            outcome.faults.append(path)
    outcome.faults += [work["id"] for work in api.ok("GET", "/work")["items"]]
    return gone


def survive(folder, kills, longest_s=1.5):
    outcome, seen, rng, design = Outcome(), {}, random.Random(0), None
    (shelf := folder / "archives").mkdir()
    for number in range(kills):
        before = datetime.now().astimezone()  # so only what has been checked once is archived
        with toy.serving(folder, stderr=subprocess.DEVNULL) as (api, process), ThreadPoolExecutor(8) as clients:
            outcome.faults += check(api, seen, outcome)
            design, seen, first_done = design or kept.import_design(api), {}, threading.Event()
            api.show(toy.RATES["alpha"])
            load = [("/runs", {"design_id": design["id"], "mode": mode}) for mode in ("fixed", "fixed", "adaptive")]
            load += [("/scans", {"precision": 0.1}), ("/libraries", None), ("/maps", scene.request(design["id"]))]
            load += [("/designs", {"model_id": design["model_id"], "n_masks": 2, "exposure_s": 0.01})]
            busy = [clients.submit(keep_busy, api.url, *job, seen, first_done) for job in load]
            busy.append(clients.submit(keep_batching, api.url, design["id"], seen))
            first_done.wait(30)
            if number % 2:
                with archiving(folder, shelf, before) as archiver:
                    if number % 4 == 1:
                        archiver.stdout.readline()  # the file is written, and its records are being removed
                    time.sleep(rng.uniform(0, 0.1 if number % 4 == 1 else 6))
                    archiver.kill()
            time.sleep(rng.uniform(0, longest_s))
            process.kill()
            for client in busy:
                client.result()
    with toy.serving(folder, stderr=subprocess.DEVNULL) as (api, _):
        outcome.faults += check(api, seen, outcome)
        gone = check(api, dict(outcome.reported), outcome)
    check_archives(shelf, gone, outcome)
    with closing(sqlite3.connect(folder / FILE_NAME)) as database:
        outcome.faults += [finding for (finding,) in database.execute("PRAGMA integrity_check") if finding != "ok"]
    return outcome


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 100
    with tempfile.TemporaryDirectory() as scratch:
        found = survive(Path(scratch), count)
    text = (
        f"Over {count} kills, {len(found.reported):,} records were reported done and {found.interrupted:,} were marked "
        f"as interrupted. {found.archived:,} of the first were found again in an archive. "
        f"Lost, changed or left unfinished: {len(found.faults)}."
    )
    write_section("operations.md", "kills", text)
    sys.exit("\n".join(found.faults) or 0)
