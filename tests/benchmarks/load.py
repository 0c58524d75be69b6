"""20 clients measure as fast as they can beside all other work: `python -m tests.benchmarks.load [RUNS]`."""

import json
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path

import numpy as np

from fewphoton.store.folder import FILE_NAME
from tests.benchmarks.kills import archiving
from tests.benchmarks.pages import table, write_section
from tests.benchmarks.service import HEADER, row, solvents, timed
from tests.service import toy

CLIENTS = 20
ARCHIVE_EVERY_S = 60


def measure(url, request, runs):
    """With the standard library's client, which leaves more of the machine to the service."""
    statuses = Counter()
    with closing(HTTPConnection(url.removeprefix("http://"))) as connection:
        for _ in range(runs):
            connection.request(
                "POST", "/api/v1/runs?wait=100", json.dumps(request), {"Content-Type": "application/json"}
            )
            statuses[json.load(connection.getresponse())["status"]] += 1
    return statuses


def keep_designing(url, model_id, over):
    designs = 0
    with toy.Api(url) as api:
        while not over.is_set():
            api.make("/designs", model_id=model_id, n_masks=10, exposure_s=0.012, seed=designs)
            designs += 1
    return designs


def keep_mapping_and_batching(url, design_id, over):
    """Gives the maps, and the runs of batches."""
    maps, runs, samples = 0, 0, [{"sample": f"vial {number}"} for number in range(5)]
    with toy.Api(url) as api:
        while not over.is_set():
            api.make("/maps", design_id=design_id, rows=32, columns=32, closed_set=True)
            batch = api.ok(
                "POST", "/batches", {"design_id": design_id, "samples": samples, "run_settings": {"mode": "fixed"}}
            )
            maps, runs = maps + 1, runs + len([api.make(f"/batches/{batch['id']}/runs") for _ in samples])
    return maps, runs


def keep_archiving(folder, over):
    """Gives the archives."""
    (shelf := folder / "archives").mkdir()
    while not over.wait(ARCHIVE_EVERY_S):
        before = datetime.now().astimezone() - timedelta(seconds=ARCHIVE_EVERY_S / 2)
        with archiving(folder, shelf, before) as archiver:
            assert archiver.wait() == 0
    return list(shelf.iterdir())


def done_in(files):
    """The number of different runs and maps that are done."""
    ids = set()
    for file in files:
        with closing(sqlite3.connect(file)) as database:
            ids |= set(database.execute("SELECT id FROM records WHERE kind IN ('run', 'map') AND status = 'done'"))
    return len(ids)


def under_load(api, process, folder, runs):
    (design, request), over = solvents(api), threading.Event()
    waiting = api.ok("POST", "/runs", request | {"external": True})  # which is never archived
    paths = {"/instrument": [], "/health": [], f"/runs/{waiting['id']}": []}
    started, used_mb = time.perf_counter(), []
    with ThreadPoolExecutor(CLIENTS + 3) as pool:
        clients = [pool.submit(measure, api.url, request, runs // CLIENTS) for _ in range(CLIENTS)]
        designs = pool.submit(keep_designing, api.url, design["model_id"], over)
        others = pool.submit(keep_mapping_and_batching, api.url, design["id"], over)
        archives = pool.submit(keep_archiving, folder, over)
        try:
            while not all(client.done() for client in clients):
                for path, taken_s in paths.items():
                    taken_s.append(timed(lambda path=path: api.get(path).raise_for_status()))
                    time.sleep(0.05)
                used_mb.append(process.memory_info().rss / 1e6)
        finally:
            over.set()
        yield row(f"{runs:,} fixed runs by {CLIENTS} clients", time.perf_counter() - started, "s")
    yield row("Designs computed meanwhile", designs.result(), "")
    maps, batched = others.result()
    yield row("Maps of 32 × 32 pixels and batches of 5 samples meanwhile, of each", maps, "")
    yield row("Archives made meanwhile", len(archives.result()), "")
    lost = runs + maps + batched - done_in([folder / FILE_NAME, *archives.result()])
    yield row("Runs and maps that are in neither the database nor an archive", lost, "")
    failed = runs - sum(client.result()["done"] for client in clients)
    yield row("Runs that were refused or failed", failed, "")
    for name, taken_s in zip(["/instrument", "/health", "/runs/{id}"], paths.values(), strict=True):
        yield row(f"`GET {name}`, 99th percentile of {len(taken_s):,}", 1e3 * np.quantile(taken_s, 0.99), "ms")
    _, early_mb, *_, late_mb = map(np.median, np.array_split(used_mb, 10))
    yield row("The service's memory in the second tenth of that time", early_mb, "MB")
    yield row("Its growth by the last tenth", late_mb - early_mb, "MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data_dir, toy.serving(data_dir) as (api, process):
        rows = list(under_load(api, process, Path(data_dir), int(sys.argv[1]) if sys.argv[1:] else 20_000))
    write_section("operations.md", "load", table(HEADER, rows))
