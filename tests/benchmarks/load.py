"""20 clients measure as fast as they can while designs are computed: `python -m tests.benchmarks.load [RUNS]`."""

import json
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import numpy as np

from tests.benchmarks.pages import table, write_section
from tests.benchmarks.service import HEADER, row, solvents, timed
from tests.service import toy

CLIENTS = 20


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


def under_load(api, process, runs):
    (design, request), over = solvents(api), threading.Event()
    paths = {"/instrument": [], "/health": [], f"/runs/{api.make('/runs', **request)['id']}": []}
    started, used_mb = time.perf_counter(), []
    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        clients = [pool.submit(measure, api.url, request, runs // CLIENTS) for _ in range(CLIENTS)]
        designs = pool.submit(keep_designing, api.url, design["model_id"], over)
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
    failed = runs - sum(client.result()["done"] for client in clients)
    yield ["Runs that were refused or failed", failed, "None", "**missed**" if failed else "met"]
    for name, taken_s in zip(["/instrument", "/health", "/runs/{id}"], paths.values(), strict=True):
        yield row(f"`GET {name}`, 99th percentile of {len(taken_s):,}", 1e3 * np.quantile(taken_s, 0.99), "ms", 50)
    _, early_mb, *_, late_mb = map(np.median, np.array_split(used_mb, 10))
    yield row("The service's memory in the second tenth of that time", early_mb, "MB")
    yield row("Its growth by the last tenth", late_mb - early_mb, "MB", 20)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data_dir, toy.serving(data_dir) as (api, process):
        rows = list(under_load(api, process, int(sys.argv[1]) if sys.argv[1:] else 20_000))
    write_section("operations.md", "load", table(HEADER, rows))
