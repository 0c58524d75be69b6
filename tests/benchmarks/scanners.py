"""A map through each scanner's real drivers, on the emulators' clock, and how fast a TDC1's port is read.

`python -m tests.benchmarks.scanners [NAME ...]` runs some of the rows.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time

import numpy as np
from scipy.spatial import KDTree

from fewphoton import Client
from fewphoton.api.server import running
from fewphoton.settings import Settings
from fewphoton_drivers.configuration import build_instrument
from fewphoton_drivers.counters import tdc1
from fewphoton_drivers.counters.serial_link import SerialLink
from fewphoton_drivers.ports import Ports
from tests.drivers.benches import tables

SIDE = 256
GRAIN_PIXELS = 200
GALVOS = [f"{mirrors}-{counter}-galvo" for mirrors in ("dlpc900", "alp") for counter in ("ni", "timetagger", "tdc1")]
ROWS = [*GALVOS, "dlpc900-timetagger-external", "dlpc900-tdc1-stage"]
RASTER = {"rows": SIDE, "columns": SIDE, "pixel_us": 10, "line_us": 3000, "frame_us": 776_000}


def grains(chemicals, rows, columns, grain_pixels=GRAIN_PIXELS):
    rng = np.random.default_rng(1)
    middles = rng.random((rows * columns // grain_pixels, 2)) * (rows, columns)
    nearest = KDTree(middles).query(np.indices((rows, columns)).transpose(1, 2, 0) + 0.5)[1]
    return rng.choice(chemicals, len(middles))[nearest]


def mapped(devices):
    """The demo's design, at its brightness, with default settings."""
    instrument = build_instrument(tables(devices, scanner=RASTER if "external" in devices else {}))
    with (
        tempfile.TemporaryDirectory() as folder,
        running(Settings(data_dir=folder, port=0, workers=1, demo=True), instrument) as url,
        Client(url) as client,
    ):
        (design,) = client.designs()
        truth = grains(client.get_library(design.library_id).chemicals, SIDE, SIDE)
        client.set_sample(design.library_id, scene=truth.tolist())
        estimate, started_s = client.estimate_map(design, SIDE, SIDE), time.perf_counter()
        made = client.map(design, SIDE, SIDE)
        computing_s = time.perf_counter() - started_s
        right = np.mean(client.pixels(made).chemical == truth)
    times = f"{made.clock_s:,.0f} s | {estimate.clock_s:,.0f} s | {computing_s:.0f} s | {made.exposure_s:.0f} s"
    print(f"| {devices} | {times} | {made.photons / SIDE**2:.0f} | {right:.2%} |", flush=True)


def port_speed():
    """Events a second from a pseudo-terminal that another process fills, beside busy Python threads."""

    def spin():
        while not stop.is_set():
            pass

    theirs, ours = os.openpty()
    link, stop = SerialLink("TDC1", Ports(), os.ttyname(ours), 1), threading.Event()
    link.open()
    filler = [sys.executable, "-c", "import os\nwhile True: os.write(1, bytes(2**16))"]
    with subprocess.Popen(filler, stdout=theirs) as process:
        for busy in range(3):
            with tdc1.short_turns():
                start_s, size = time.perf_counter(), 0
                while time.perf_counter() < start_s + 2:
                    size += len(link.read_block())
            print(f"A TDC1's port, beside {busy} busy threads: {size / 4 / 2 / 1e6:.1f} million events a second")
            threading.Thread(target=spin).start()
        stop.set()
        process.kill()


if __name__ == "__main__":
    print(
        "| Devices | Clock | Estimate | Computing | Exposure | Photons a pixel | Named rightly |\n" + "|---" * 7 + "|"
    )
    for name in sys.argv[1:] or [*ROWS, "port"]:
        port_speed() if name == "port" else mapped(name)
