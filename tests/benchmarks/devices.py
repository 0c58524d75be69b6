"""What the devices cost: CPU time to encode masks, and clock time on the emulators' documented timings."""

import tempfile
import time

import numpy as np

from fewphoton import Client
from fewphoton.api.server import running
from fewphoton.settings import Settings
from fewphoton_drivers.configuration import build_instrument
from fewphoton_drivers.geometry import Geometry
from fewphoton_drivers.mirrors.rle import PLANES, ImageEncoder
from fewphoton_drivers.playback import play_all
from fewphoton_drivers.simulation import Simulator, SimulatorSettings
from tests.drivers.benches import IDEAL, PAIRINGS, tables

MASKS = np.random.default_rng(0).random((400, 256)) < 0.5
STRIPS = {
    "Along the rows": {},
    "Tilted 1°, curved": {"angle_deg": 1, "curvature": 5},
    "At 45°, 100 mirrors high": {"angle_deg": 45, "length": 1280, "height": 100},
    "At 45°, 400 mirrors high": {"angle_deg": 45, "length": 1280},
}


def encoding():
    print("| Spectrum on a DLP6500 | Encoding 400 masks, CPU | Size | Upload, emulated |\n|---|---|---|---|")
    for name, keys in STRIPS.items():
        configuration = tables("dlpc900-tdc1", geometry=keys)
        start_s = time.process_time()
        encoder = ImageEncoder(Geometry(**configuration["geometry"]).channel_map(1920, 1080))
        states = np.pad(MASKS, ((0, 0), (0, 1)))
        size = sum(len(encoder.encode(states[first : first + PLANES])) for first in range(0, len(states), PLANES))
        encoding_s = time.process_time() - start_s
        instrument = build_instrument(configuration)
        instrument.load(MASKS)
        print(f"| {name} | {encoding_s * 1e3:.0f} ms | {size / 1e6:.2f} MB | {instrument.clock_s:.1f} s |")


def clock_cost(instrument, lists):
    """On the emulated clock, and in brackets as the instrument predicts it."""
    start_s = instrument.clock_s
    for each in lists:
        list(play_all(instrument, *each))
    stated_s = sum(instrument.clock_time_s(*each) for each in lists)
    return f"{(instrument.clock_s - start_s) * 1e3:.0f} ms ({stated_s * 1e3:.0f})"


def pairings():
    rng = np.random.default_rng(0)
    fixed = [(range(8), np.linspace(0.75e-3, 2.25e-3, 8))]
    adaptive = [(rng.choice(400, 3, replace=False), np.full(3, dwell_s)) for dwell_s in np.linspace(2e-4, 6e-4, 10)]
    long = [(range(8), np.full(8, 0.125))]
    print("| Pairing | Connect, load 400 | Fixed, 12 ms | Adaptive, 12 ms | Fixed, 1 s |\n|---|---|---|---|---|")
    for pairing in PAIRINGS:
        instrument = build_instrument(tables(pairing))
        instrument.set_sample(np.full(256, 1000))
        instrument.load(MASKS)
        costs = [f"{instrument.clock_s:.1f} s", *(clock_cost(instrument, each) for each in (fixed, adaptive, long))]
        print(f"| {pairing} | {' | '.join(costs)} |")


def measured(client, design, **options):
    """The run, and its time: the emulators' clock stands still while the service computes, so that is added."""
    started_s = time.perf_counter()
    run = client.measure(design, **options)
    return run, run.clock_s + time.perf_counter() - started_s


def answers():
    """The demo's ten chemicals through the service, with the design that `serve --demo` makes for each pairing."""
    print("| Pairing | First run | Fixed | Sequential | Adaptive | Identified |\n|---|---|---|---|---|---|")
    for pairing in PAIRINGS:
        instrument = build_instrument(tables(pairing))
        with (
            tempfile.TemporaryDirectory() as folder,
            running(Settings(data_dir=folder, port=0, workers=1, demo=True), instrument) as url,
            Client(url) as client,
        ):
            (design,) = client.designs()
            cells, right = [f"{measured(client, design)[1]:.1f} s"], []
            for mode in ("fixed", "sequential", "adaptive"):
                times_s = []
                for chemical in client.get_library(design.library_id).chemicals:
                    client.set_sample(design.library_id, chemical)
                    run, clock_s = measured(client, design, mode=mode)
                    times_s.append((clock_s, run.exposure_s))
                    right.append(run.chemical == chemical)
                cells.append("{:.2f} s ({:.2f})".format(*np.median(times_s, axis=0)))
            print(f"| {pairing} | {' | '.join(cells)} | {sum(right)} of {len(right)} |", flush=True)


def simulator():
    for name, flaws in [("no flaws", IDEAL), ("default flaws", {})]:
        instrument = Simulator(SimulatorSettings(**flaws))
        instrument.set_sample(np.full(256, 1000))
        instrument.load(MASKS)
        mask, dwell_s, start_s = np.arange(8), np.full(8, 1e-3), time.process_time()
        for _ in range(10_000):
            list(play_all(instrument, mask, dwell_s))
        print(f"Simulator, {name}: {(time.process_time() - start_s) * 100:.0f} µs of CPU for a list of 8")


if __name__ == "__main__":
    for section in (encoding, pairings, answers, simulator):
        section()
        print()
