"""Exporting a long history: `python -m tests.benchmarks.exporting [RUNS]`. The runs are copies of one simulated run."""

import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.benchmarks.service import copy_the_last_run, peak_memory, timed
from tests.service import toy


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
                with peak_memory(process) as memory:
                    cpu_s = sum(process.cpu_times()[:2])
                    clock_s = timed(partial(download, api, format))
                cpu_s = sum(process.cpu_times()[:2]) - cpu_s
                print(f"{runs:,} runs: {clock_s:.1f} s, {cpu_s:.1f} s of CPU, at most {memory.peak_mb:.0f} MB")
