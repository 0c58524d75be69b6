"""The service's overheads: a run over REST, memory, disk, a long history and a large import.

python -m tests.benchmarks.service [STORED_RUNS]
"""

import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil

from fewphoton.store.folder import FILE_NAME
from tests import measured
from tests.benchmarks.kills import archiving
from tests.benchmarks.pages import table, write_section
from tests.service.toy import serving

RUNS = 200
HEADER = ["What", "Figure"]


def row(what, value, unit):
    return [what, f"{value:,.{int(isinstance(value, float) and abs(value) < 10)}f} {unit}".strip()]


@contextmanager
def peak_memory(process):
    """Resident memory summed over the service and its workers, which counts shared libraries in each."""
    memory, stop = SimpleNamespace(peak_mb=0), threading.Event()

    def watch():
        while not stop.is_set():
            with suppress(psutil.Error):
                used_mb = sum(each.memory_info().rss for each in [process, *process.children()]) / 1e6
                memory.peak_mb = max(memory.peak_mb, used_mb)
            stop.wait(0.05)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield memory
    finally:
        stop.set()
        thread.join()


def timed(call, times=1):
    """The median, in seconds on the clock."""
    taken_s = []
    for _ in range(times):
        started = time.perf_counter()
        call()
        taken_s.append(time.perf_counter() - started)
    return np.median(taken_s)


def stored_bytes(folder):
    with closing(sqlite3.connect(folder / FILE_NAME)) as database:
        return database.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]


def copy_the_last_run(folder, count):
    copies = "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < :count)"
    with closing(sqlite3.connect(folder / FILE_NAME)) as database, database:
        (last,) = database.execute("SELECT max(number) FROM records").fetchone()
        columns = "kind, status, created_at, parent_id, series_id, verdict, chemical, name, words || ' ' || n"
        for name, key, values in [
            ("records", "number", f":last + n, printf('run-%014x', n), {columns}"),
            (
                "contents",
                "record",
                ":last + n, progress, error, finished_at, started_by, summary, detail, arrays, packed",
            ),
            ("tags", "record", "key, value, :last + n"),
        ]:
            insert = f"{copies} INSERT INTO {name} SELECT {values} FROM copies, {name} WHERE {key} = :last"
            database.execute(insert, {"count": count, "last": last})


def solvents(api):
    """A model of the measured solvents, with one of them in the simulator, and the request for a fixed run."""
    files = {"files": ("solvents.csv.gz", (measured.data_dir() / "solvents.csv.gz").read_bytes())}
    library = api.post("/libraries", data={"name": "solvents"}, files=files).json()
    model = api.make("/models", library_id=library["id"])
    design = api.make("/designs", model_id=model["id"], n_masks=10, exposure_s=0.012)
    api.ok("PUT", "/instrument/sample", {"library_id": library["id"], "chemical": library["chemicals"][0]})
    labels = {"sample": "vial", "metadata": {"key": "well", "value": "A1"}}
    return design, {"design_id": design["id"], "mode": "fixed", **labels}


def runs_and_history(api, process, folder, stored):
    with peak_memory(process) as memory:
        design, run = solvents(api)
        designs = [api.ok("POST", "/designs", {"model_id": design["model_id"], "seed": seed}) for seed in (1, 2)]
        for one in designs:
            assert api.ok("GET", f"/designs/{one['id']}", wait=100)["status"] == "done"
    yield row("Peak memory with the workers: learning, then two default designs at once", memory.peak_mb, "MB")
    before = stored_bytes(folder)
    yield row("A fixed run over REST, stored", 1e3 * timed(lambda: api.make("/runs", **run), RUNS), "ms")
    yield row("That run on disk", (stored_bytes(folder) - before) / RUNS / 1e3, "kB")

    quantifying = api.make(
        "/designs", model_id=api.make("/models", library_id=design["library_id"], task="quantify")["id"]
    )
    first, second, *_ = api.ok("GET", f"/libraries/{design['library_id']}")["chemicals"]
    monitors = [
        ("that identifies", designs[0], [first]),
        ("on a mixture of two, under a design that identifies", designs[0], [first, second]),
        ("that quantifies", quantifying, [first]),
    ]
    for what, made, chemicals in monitors:
        mixture = [{"chemical": chemical, "fraction": 1 / len(chemicals)} for chemical in chemicals]
        api.ok("PUT", "/instrument/sample", {"library_id": design["library_id"], "mixture": mixture})
        before = stored_bytes(folder)
        api.make("/monitors", design_id=made["id"], interval_s=0, max_runs=RUNS)
        yield row(f"A monitor's run {what}, on disk", (stored_bytes(folder) - before) / RUNS / 1e3, "kB")

    last = api.make("/runs", **run, closed_set=True)
    copy_the_last_run(folder, stored - (1 + len(monitors)) * RUNS - 1)
    common = {"design_id": design["id"], "verdict": last["verdict"], "chemical": last["chemical"]}
    indexed = [{}, common, {"metadata": "well=A1"}, {"metadata": "well=H12"}, {"status": "failed"}]
    for what, filters in {
        f"A page of {stored:,} runs, by indexed fields or metadata": [*indexed, {"status": "running"}],
        "The same by words or time, with no match": [{"search": "nowhere"}, {"until": "2000-01-01T00:00:00"}],
        "The same by words with no match, and filters that every run passes": [
            {**common, "search": "nowhere"},
            {**common, "metadata": "well=A1", "search": "nowhere"},
        ],
    }.items():
        yield row(what, 1e3 * max(timed(partial(api.ok, "GET", "/runs", **where), 9) for where in filters), "ms")

    started, used_mb = time.perf_counter(), [process.memory_info().rss / 1e6]
    with api.stream("GET", "/exports/runs", timeout=None) as reply:
        used_mb += [process.memory_info().rss / 1e6 for _ in reply.raise_for_status().iter_bytes()]
    yield row("Exporting them all as CSV", time.perf_counter() - started, "s")
    yield row("The service's growth in memory meanwhile", max(used_mb) - used_mb[0], "MB")

    before, waits_s = datetime.now().astimezone() + timedelta(seconds=1), []
    with archiving(folder, folder, before) as archiver:
        while archiver.poll() is None:
            waits_s.append(timed(lambda: api.make("/runs", **run)))
    assert archiver.returncode == 0
    yield row("Archiving them all, while a client measures", sum(waits_s), "s")
    yield row("That client's slowest run", 1e3 * max(waits_s), "ms")


def large_import(api, process, folder, _):
    rng, path = np.random.default_rng(0), folder / "large.csv"
    with path.open("w") as file:
        print("label", *range(200, 2200), sep=",", file=file)
        for index in range(10_000):
            print(f"c{index % 50}", *(rng.integers(10**6, size=2000) / 100).tolist(), sep=",", file=file)
    with peak_memory(process) as memory, path.open("rb") as file:
        yield row("Importing 10,000 synthetic spectra of 2,000 points", timed(lambda: api.library(file)), "s")
    yield row("Peak memory with the workers meanwhile", memory.peak_mb, "MB")


if __name__ == "__main__":
    rows = []
    for benchmark in (runs_and_history, large_import):
        with tempfile.TemporaryDirectory() as data_dir, serving(data_dir) as (api, process):
            rows += benchmark(api, process, Path(data_dir), int(sys.argv[1]) if sys.argv[1:] else 200_000)
    write_section("operations.md", "service", table(HEADER, rows))
