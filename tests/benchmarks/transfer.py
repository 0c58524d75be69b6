"""Libraries that were not recorded on the instrument: other backgrounds, another spectrometer, and its calibration.

python -m tests.benchmarks.transfer
"""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np

from fewphoton_designer import poisson
from fewphoton_designer.calibration.response import fit_response
from fewphoton_designer.poisson.axis import centres
from tests.benchmarks import libraries, pages
from tests.benchmarks.libraries import DETECTOR, NO_DELAYS, RATE_HZ, Samples
from tests.benchmarks.trust import GLOW

SAMPLES = 78
SPELLINGS = {"Acetonitrile": "acetonitrile", "Toluene": "toluene", "n-Butanol": "1-Butanol", "n-Heptane": "Heptane"}
CALIBRANTS = ("toluene", "acetonitrile", "cyclohexane")


def rows_for(model, named_samples):
    design = poisson.design_masks(model, DETECTOR, NO_DELAYS, poisson.DesignGoal())
    for name, samples in named_samples.items():
        runs = libraries.measure(model, design, samples.spectra_hz)
        right, named = runs.field("chemical") == samples.labels, runs.field("chemical") != ""
        shares = (f"{each.mean():.1%}" for each in (right, named & ~right))
        yield [name, len(right), *shares, f"{runs.exposure_s.mean() * RATE_HZ:,.0f}"]


def backgrounds():
    library, rows = libraries.solvents(), []
    samples, wing = library.test.draw(SAMPLES, np.random.default_rng(0)), np.exp(-np.arange(256) / 12)
    for name, shape in [("as much again of fluorescence", GLOW), ("as much again of the laser's wing", wing)]:
        added_hz = np.outer(library.train.spectra_hz.sum(1), shape / shape.sum())
        spoiled = replace(library, train=replace(library.train, spectra_hz=library.train.spectra_hz + added_hz))
        rows += rows_for(spoiled.model(), {f"13 solvents, whose library has {name}": samples})
    return rows + plastics()


def plastics():
    """Learned on two objects of every three, of the plastics that have six or more."""
    edges_cm1 = np.linspace(200, 1800, 257)
    objects = libraries.read("plastics", edges_cm1)
    objects = replace(objects, spectra_hz=objects.spectra_hz / objects.spectra_hz.sum(1, keepdims=True))
    common, tested = (objects.labels[:, None] == objects.labels).sum(1) >= 6, np.arange(len(objects.labels)) % 3 == 0
    library = libraries.Library("", edges_cm1, objects[common & ~tested], objects[common & tested]).at(RATE_HZ)
    return list(rows_for(library.model(), {"Everyday plastics, tested on other objects": library.test}))


def two_spectrometers():
    library, rng = libraries.compounds(), np.random.default_rng(0)
    edges_cm1, solvents = library.edges_cm1, libraries.read("solvents", library.edges_cm1)
    labels = np.array([SPELLINGS.get(label, label) for label in solvents.labels])
    solvents = Samples(labels, RATE_HZ * solvents.spectra_hz / solvents.spectra_hz.sum(1, keepdims=True))
    shared = np.isin(labels, library.train.labels)
    known, strangers = solvents[shared].draw(SAMPLES, rng), solvents[~shared].draw(SAMPLES // 2, rng)
    cases = {"Wasatch's 74 compounds, and 9 of them from B&W Tek's": known, "… and 4 solvents that it lacks": strangers}
    rows = list(rows_for(library.model(), cases))

    scans = [
        poisson.Spectrum(name, centres(edges_cm1), spectrum_hz, 0.3 * np.sqrt(spectrum_hz), True)
        for name, spectrum_hz in zip(labels.tolist(), solvents.spectra_hz, strict=True)
        if name in CALIBRANTS
    ]
    fit = fit_response(library.spectra(), scans, edges_cm1, np.ones(256, bool))
    channels = poisson.Channels(edges_cm1, (), fit.blur_channels, fit.throughput, fit.shift_cm1)
    model = poisson.learn_model(library.spectra(), channels, poisson.ModelOptions(photon_rate_hz=RATE_HZ))
    return rows + list(rows_for(model, {"… the 9, with the response calibrated on 3 of them": known}))


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        rows = [row for part in [pool.submit(backgrounds), pool.submit(two_spectrometers)] for row in part.result()]
    header = ["Library and samples", "Runs", "Named rightly", "Wrongly", "Mean photons"]
    pages.write_section("results.md", "transfer", pages.table(header, rows))
