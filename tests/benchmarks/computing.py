"""The computer's time under default settings, beside the first release's: `python -m tests.benchmarks.computing`.

It needs the project's git history.
"""

import io
import json
import os
import pickle
import resource
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tests.benchmarks import libraries, pages
from tests.service import toy

RELEASE = "25a26e6"
PROJECT = Path(__file__).parents[2]
GOALS_S = [
    ("An adaptive run", "run_s", {13: 0.03, 740: 0.15}),
    ("The first run after a start", "first_run_s", {740: 1}),
    ("A design", "design_s", {13: 2.5, 74: 10, 130: 20, 740: 90}),
    ("`infer`, for each row", "row_s", {13: 0.001}),
]
COMMAND_GOAL_S = 0.35


def environment(source, scratch):
    """In which that version is imported, and its bytecode is kept as after an install."""
    path = os.pathsep.join(str(source / part) for part in ("designer", "drivers", "service"))
    given = {"PYTHONPATH": path, "PYTHONPYCACHEPREFIX": str(scratch / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    return os.environ | given


def figures(env, library):
    given = pickle.dumps((library.edges_cm1, library.train.labels, library.train.spectra_hz))
    command = [sys.executable, "-P", Path(__file__).with_name("computed.py")]
    return json.loads(subprocess.run(command, input=given, env=env, stdout=subprocess.PIPE, check=True).stdout)


def command_s(env, folder):
    with toy.serving(folder, "--demo", env=env) as (api, _):
        used_s = []
        for _ in range(9):
            command = [sys.executable, "-m", "fewphoton", "measure", "--url", api.url]
            subprocess.run(command, env=env, capture_output=True, check=True)
            used_s.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
    return np.median(np.diff(used_s))


def seconds(*values_s):
    return [f"{float(f'{value_s:.2g}'):g} s" for value_s in values_s]


if __name__ == "__main__":
    sizes = {
        13: libraries.solvents(),
        74: libraries.compounds(),
        130: libraries.spliced(130),
        740: libraries.spliced(740),
    }
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        scratch, packed = Path(folder), subprocess.check_output(["git", "archive", RELEASE], cwd=PROJECT)
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            archive.extractall(scratch / "release", filter="data")
        versions = [environment(source, scratch) for source in (scratch / "release", PROJECT)]
        commands_s = [command_s(env, scratch / f"data {index}") for index, env in enumerate(versions)]
        then, now = pool.map(lambda env: {size: figures(env, each) for size, each in sizes.items()}, versions)
    rows = [
        [f"{what}, {size} chemicals", *seconds(then[size][name], now[size][name], goal_s)]
        for what, name, goals_s in GOALS_S
        for size, goal_s in goals_s.items()
    ]
    rows.append(["`fewphoton measure`, the command's own side", *seconds(*commands_s, COMMAND_GOAL_S)])
    runs = " ".join(
        f"With {size} chemicals a run keeps the instrument for {now[size]['instrument_s']:.2f} s, and "
        f"{now[size]['right']:.0%} are named rightly ({then[size]['right']:.0%} by 0.1.0)."
        for size in (13, 740)
    )
    pages.write_section("results.md", "computing", pages.table(["", "0.1.0", "Now", "Goal"], rows) + f"\n\n{runs}")
