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
from pathlib import Path

import httpx2

from fewphoton.store.folder import FILE_NAME
from tests.benchmarks.pages import write_section
from tests.service import kept, toy


@dataclass
class Outcome:
    reported: dict = field(default_factory=dict)  # the reply of each path that said it was done
    interrupted: int = 0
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


def check(api, seen, outcome):
    for path, then in seen.items():
        now = api.get(path).json()
        if then.get("status", "done") == "done":
            outcome.reported[path] = then
            sound = now == then
        else:
            interrupted = now.get("error", "").startswith("Interrupted")
            outcome.interrupted += interrupted
            sound = interrupted or now["status"] == "done"
        if not sound:
            outcome.faults.append(path)
    outcome.faults += [run["id"] for run in api.ok("GET", "/runs", status="queued")["items"]]


def survive(folder, kills, longest_s=1.5):
    outcome, seen, rng, design = Outcome(), {}, random.Random(0), None
    for _ in range(kills):
        with toy.serving(folder, stderr=subprocess.DEVNULL) as (api, process), ThreadPoolExecutor(6) as clients:
            check(api, seen, outcome)
            design, seen, first_done = design or kept.import_design(api), {}, threading.Event()
            api.show(toy.RATES["alpha"])
            load = [("/runs", {"design_id": design["id"], "mode": mode}) for mode in ("fixed", "fixed", "adaptive")]
            load += [("/scans", {"precision": 0.1}), ("/libraries", None)]
            load += [("/designs", {"model_id": design["model_id"], "n_masks": 2, "exposure_s": 0.01})]
            busy = [clients.submit(keep_busy, api.url, *job, seen, first_done) for job in load]
            first_done.wait(30)
            time.sleep(rng.uniform(0, longest_s))
            process.kill()
            for client in busy:
                client.result()
    with toy.serving(folder, stderr=subprocess.DEVNULL) as (api, _):
        check(api, outcome.reported | seen, outcome)
    with closing(sqlite3.connect(folder / FILE_NAME)) as database:
        outcome.faults += [finding for (finding,) in database.execute("PRAGMA integrity_check") if finding != "ok"]
    return outcome


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 100
    with tempfile.TemporaryDirectory() as scratch:
        found = survive(Path(scratch), count)
    text = (
        f"Over {count} kills, {len(found.reported):,} records were reported done and {found.interrupted:,} were marked "
        f"as interrupted. Lost, changed or left unfinished: {len(found.faults)}."
    )
    write_section("operations.md", "kills", text)
    sys.exit("\n".join(found.faults) or 0)
