"""The service's overheads: a run over REST, memory, disk, a long history and a large import.

python -m tests.benchmarks.service
"""

import sqlite3
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from fewphoton.store.database import FILE_NAME
from tests import measured
from tests.service.toy import serving

RUNS = 300
HISTORY = 200_000


@contextmanager
def peak_memory(process, what):
    """Resident memory summed over the service and its workers, which counts shared libraries in each."""
    peak, stop = 0, threading.Event()

    def watch():
        nonlocal peak
        while not stop.wait(0.05):
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children()]))

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    print(f"Peak memory, {what}: {peak / 1e6:.0f} MB")


def timed(what, process, call, times):
    """The service's CPU time tells more than the clock on a machine that is busy with other work."""
    taken_s, cpu_s = [], sum(process.cpu_times()[:4])
    for _ in range(times):
        started = time.perf_counter()
        call()
        taken_s.append(time.perf_counter() - started)
    cpu_s = (sum(process.cpu_times()[:4]) - cpu_s) / times
    print(f"{what}: {1e3 * np.median(taken_s):.0f} ms on the clock (median), {1e3 * cpu_s:.0f} ms of CPU (mean)")


def stored_bytes(folder):
    with closing(sqlite3.connect(folder / FILE_NAME)) as database:
        return database.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]


def lengthen_history(folder, run_id):
    """Copies of one run's rows, without its arrays, which no list reads."""
    with closing(sqlite3.connect(folder / FILE_NAME)) as database, database:
        (last,) = database.execute("SELECT max(number) FROM records").fetchone()
        database.execute(
            "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ?) "
            "INSERT INTO records SELECT ? + n, printf('run-%014x', n), kind, status, created_at, parent_id, "
            "monitor_id, verdict, chemical, words || ' ' || n FROM copies, records WHERE id = ?",
            (HISTORY, last, run_id),
        )
        for table, values in [
            ("contents", "copy.number, progress, error, finished_at, summary, detail, x''"),
            ("tags", "key, value, copy.number"),
        ]:
            database.execute(
                f"INSERT INTO {table} SELECT {values} FROM records AS copy, {table}, records AS first "
                "WHERE copy.number > ? AND first.id = ? AND record = first.number",
                (last, run_id),
            )


def runs_and_history(api, process, folder):
    with peak_memory(process, "learning, two designs at once, a batch of 2,000 and runs"):
        files = {"files": ("solvents.csv.gz", (measured.data_dir() / "solvents.csv.gz").read_bytes())}
        library = api.post("/libraries", data={"name": "solvents"}, files=files).json()
        model = api.make("/models", library_id=library["id"])
        design = api.make("/designs", model_id=model["id"], n_masks=10, exposure_s=0.012)
        sweep = api.ok(
            "POST", "/sweeps", {"model_id": model["id"], "beta": [0, -0.5], "n_masks": 10, "exposure_s": 0.01}
        )
        api.ok("POST", f"/designs/{design['id']}/infer", {"counts": [[50] * design["n_masks"]] * 2000})
        api.ok("GET", f"/sweeps/{sweep['id']}", wait=100)

        api.ok("PUT", "/instrument/sample", {"library_id": library["id"], "chemical": library["chemicals"][0]})
        run = {"design_id": design["id"], "mode": "fixed", "sample": "vial", "metadata": {"key": "well", "value": "A1"}}
    before = stored_bytes(folder)
    timed("A fixed run beyond its exposure", process, lambda: api.make("/runs", **run), RUNS)
    print(f"A fixed run on disk: {(stored_bytes(folder) - before) / RUNS / 1e3:.1f} kB")

    last = api.make("/runs", **run, closed_set=True)
    lengthen_history(folder, last["id"])
    common = {"design_id": design["id"], "verdict": last["verdict"], "chemical": last["chemical"]}
    for where in [
        {},
        common,
        {"metadata": "well=A1"},
        {"metadata": "well=H12"},
        {"search": "nowhere"},
        {"until": "2000-01-01T00:00:00"},
        {"status": "failed"},
        {"status": "running"},
        {**common, "search": "nowhere"},
        {**common, "metadata": "well=A1", "search": "nowhere"},
    ]:
        timed(f"A page of {HISTORY:,} runs, {where}", process, partial(api.ok, "GET", "/runs", **where), 10)


def large_import(api, process, folder):
    rng, path = np.random.default_rng(0), folder / "large.csv"
    with path.open("w") as file:
        print("label", *range(200, 2200), sep=",", file=file)
        for row in range(10_000):
            print(f"c{row % 50}", *(rng.integers(10**6, size=2000) / 100).tolist(), sep=",", file=file)
    with peak_memory(process, "that import"), path.open("rb") as file:
        timed("Importing 10,000 spectra of 2,000 points", process, lambda: api.library(file), 1)


if __name__ == "__main__":
    for benchmark in (runs_and_history, large_import):
        with tempfile.TemporaryDirectory() as data_dir, serving(data_dir) as (api, process):
            benchmark(api, process, Path(data_dir))
