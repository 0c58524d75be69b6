"""Exporting a long history: `python -m tests.benchmarks.exporting [RUNS]`. The runs are copies of one simulated run."""

import sqlite3
import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

from fewphoton.store.database import FILE_NAME
from tests.benchmarks.service import peak_memory, timed
from tests.service import toy


def copy_the_last_run(folder, count):
    copies = "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < :count)"
    with closing(sqlite3.connect(folder / FILE_NAME)) as database, database:
        (last,) = database.execute("SELECT max(number) FROM records").fetchone()
        columns = "kind, status, created_at, parent_id, monitor_id, verdict, chemical, words"
        for table, key, values in [
            ("records", "number", f":last + n, printf('run-%014x', n), {columns}"),
            ("contents", "record", ":last + n, progress, error, finished_at, summary, detail, arrays"),
            ("tags", "record", "key, value, :last + n"),
        ]:
            insert = f"{copies} INSERT INTO {table} SELECT {values} FROM copies, {table} WHERE {key} = :last"
            database.execute(insert, {"count": count, "last": last})


def download(api, format):
    with api.stream("GET", "/exports/runs", params={"format": format}, timeout=None) as reply:
        print(f"{format}: {sum(map(len, reply.raise_for_status().iter_bytes())) / 1e6:.0f} MB")


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 200_000
    with tempfile.TemporaryDirectory() as folder:
        with toy.serving(folder) as (api, _):
            api.ok("PUT", "/instrument/simulator", toy.SIMULATOR)
            model = api.make("/models", library_id=api.library()["id"])
            design = api.make("/designs", model_id=model["id"], n_masks=8, exposure_s=0.01)
            api.show(toy.RATES["alpha"])
            api.make("/runs", design_id=design["id"], mode="fixed", metadata={"key": "well", "value": "A1"})
        copy_the_last_run(Path(folder), runs - 1)
        with toy.serving(folder) as (api, process):
            api.ok("GET", "/health")
            print(f"Memory before: {process.memory_info().rss / 1e6:.0f} MB")
            for format in ("csv", "hdf5", "json"):
                with peak_memory(process, format):
                    timed(f"{runs:,} runs as {format}", process, partial(download, api, format), 1)
