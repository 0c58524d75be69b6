"""Calibrates the emulated bench that differs from its file, and identifies the measured solvents before and after."""

import tempfile
from pathlib import Path

import numpy as np

from fewphoton import Client
from fewphoton.api.server import running
from fewphoton.settings import Settings
from fewphoton_drivers.configuration import open_instrument
from tests.measured import data_dir

UNCALIBRATED = Path(__file__).parents[2] / "deploy/instruments/emulated-uncalibrated.toml"
SCANNED = ("Toluene", "ethanol", "Acetonitrile")
REPEATS = 10


def axis_error_channels(client, instrument):
    true_cm1 = instrument.bench.geometry.edges_cm1
    return np.abs(client.instrument().edges_cm1 - true_cm1).max() / np.diff(true_cm1).mean()


def calibrate_optics(client):
    client.set_standard("cyclohexane", brightness=0)
    client.calibrate("dark")
    client.set_standard("cyclohexane")
    client.calibrate("leakage")
    return client.calibrate("axis")


def calibrate_response(client, library):
    scans = {}
    for chemical in SCANNED:
        client.set_sample(library, chemical)
        scans[chemical] = client.scan()
    return client.calibrate_response(library, scans)


def identify(client, library, design, repeats):
    """Default runs of every chemical: the shares named rightly and wrongly, and the runs."""
    runs = []
    for chemical in library.chemicals:
        client.set_sample(library, chemical)
        runs += [client.measure(design, sample=chemical) for _ in range(repeats)]
    right = np.mean([run.chemical == run.sample for run in runs])
    return right, np.mean([run.verdict == "identified" for run in runs]) - right, runs


def main():
    instrument = open_instrument(UNCALIBRATED)
    with (
        tempfile.TemporaryDirectory() as folder,
        running(Settings(data_dir=folder, port=0, workers=1), instrument) as url,
        Client(url) as client,
    ):
        library = client.import_library(data_dir() / "solvents.csv.gz")
        design = client.design(client.learn(library))
        print("| Calibrated | Axis error | Runs | Right | Wrong | Median exposure |\n|---|---|---|---|---|---|")
        steps = {
            "Nothing": None,
            "Dark, leakage, axis": lambda: calibrate_optics(client),
            "And response": lambda: calibrate_response(client, library),
        }
        for name, step in steps.items():
            if step:
                step()
                design = client.rebuild(design)
            right, wrong, runs = identify(client, library, design, REPEATS if name == "And response" else 2)
            error, exposure_s = axis_error_channels(client, instrument), np.median([run.exposure_s for run in runs])
            print(f"| {name} | {error:.2f} channels | {len(runs)} | {right:.1%} | {wrong:.1%} | {exposure_s:.2f} s |")
        print("\nMissed:", [(run.sample, run.verdict) for run in runs if run.chemical != run.sample])
        print("\n".join(made.outcome for made in client.calibrations()))


if __name__ == "__main__":
    main()
