"""Predicting a value, beside partial least squares on whole spectra.

python -m tests.benchmarks.values
"""

import csv
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from sklearn.cross_decomposition import PLSRegression
from threadpoolctl import threadpool_limits

from fewphoton_designer import poisson
from fewphoton_designer.poisson.axis import centres
from tests import measured
from tests.benchmarks import libraries, pages
from tests.benchmarks.libraries import DETECTOR, NO_DELAYS, RATE_HZ

PHOTONS = (1e4, 1e5, 1e6, 1e7)
MASKS = 12
REPEATS = 6
READ_NOISE = 4.0  # electrons a channel
MOST_COMPONENTS = 15
RUNS = 40


@dataclass(frozen=True)
class Case:
    name: str
    edges_cm1: np.ndarray
    spectra_hz: np.ndarray
    values: np.ndarray
    tested: np.ndarray

    def model(self, known=None):
        known = ~self.tested & (True if known is None else known)
        rows = enumerate(zip(self.spectra_hz[known], self.values[known].tolist(), strict=True))
        spectra = [poisson.Spectrum(str(n), centres(self.edges_cm1), row, value=value) for n, (row, value) in rows]
        options = poisson.ModelOptions("predict", property="value")
        return poisson.learn_model(spectra, poisson.Channels(self.edges_cm1), options)

    def samples(self, rng):
        """Each tested one several times, at a varying brightness."""
        shape, rows = libraries.BRIGHTNESS_SPREAD**-2, np.flatnonzero(self.tested).repeat(REPEATS)
        return self.spectra_hz[rows] * rng.gamma(shape, 1 / shape, (len(rows), 1)), self.values[rows]


def case_of(name, edges_cm1, spectra_hz, values):
    return Case(
        name, edges_cm1, spectra_hz * RATE_HZ / np.median(spectra_hz.sum(1)), values, np.arange(len(values)) % 3 == 0
    )


def wells(sugar):
    edges_cm1 = np.linspace(300, 1600, 257)
    mixed = libraries.read("sugar-mixtures", edges_cm1)
    with (measured.data_dir() / "sugar-mixtures-truth.csv").open() as file:
        truth = {line["label"]: 100 * float(line[sugar]) for line in csv.DictReader(file)}
    values = np.array([truth[label] for label in mixed.labels])
    return case_of(f"{sugar.capitalize()} in the sugar mixtures", edges_cm1, mixed.spectra_hz, values)


def tablets(count=120):
    """Synthetic: a strong scatterer in varying excipients, with fluorescence, drift and an error of the reference."""
    rng, library = np.random.default_rng(0), libraries.compounds()
    names = ["acetaminophen", "lactose", "sucrose", "calcium carbonate", "Polyethylene Glycol"]
    pure_hz = np.array([library.train.spectra_hz[library.train.labels == name][0] for name in names])
    active, along = rng.uniform(0.05, 0.08, count), np.linspace(0, 1, pure_hz.shape[1])
    excipients = np.array([0.6, 0.25, 0.1, 0.05]) * rng.lognormal(0, 0.15, (count, 4))
    excipients *= ((1 - active) / excipients.sum(1))[:, None]
    mixed_hz = np.column_stack([3 * active, excipients]) @ pure_hz
    mixed_hz = np.array([CubicSpline(along, row)(along + rng.normal(0, 0.05) / len(along)) for row in mixed_hz])
    glow = np.exp(-along * rng.normal(1.5, 0.3, (count, 1)))
    mixed_hz += RATE_HZ * rng.lognormal(0, 0.5, (count, 1)) * glow / glow.sum(1, keepdims=True)
    recorded = rng.poisson(5 * np.maximum(mixed_hz, 0) * rng.lognormal(0, 0.3, (count, 1)))
    return case_of("Active in synthetic tablets", library.edges_cm1, recorded, 100 * rng.normal(active, 0.001))


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def least_squares_error(case, photons, read_noise):
    """It learns from counts as noisy as the test's, divided by their sum. Its components are cross-validated."""
    rng = np.random.default_rng(1)

    def seen(spectra_hz):
        counts = rng.normal(rng.poisson(spectra_hz * photons / RATE_HZ), read_noise)
        return counts / counts.sum(1, keepdims=True)

    rows = np.flatnonzero(~case.tested).repeat(REPEATS)
    known, values, fold = seen(case.spectra_hz[rows]), case.values[rows], np.arange(len(rows)) // REPEATS % 5

    def fitted(count, which):
        return PLSRegression(count, scale=False).fit(known[which], values[which])

    def held_out_error(count):
        return rms(
            np.hstack([fitted(count, fold != n).predict(known[fold == n]) - values[fold == n] for n in range(5)])
        )

    spectra_hz, truth = case.samples(rng)
    best = fitted(min(range(1, MOST_COMPONENTS + 1), key=held_out_error), slice(None))
    return rms(best.predict(seen(spectra_hz)) - truth)


def answers(results, truth):
    """Which have a value, and their errors and standard deviations."""
    value, sd = (np.array([getattr(result, name) for result in results], float) for name in ("value", "value_sd"))
    given = np.isfinite(value)
    return given, (value - truth)[given], sd[given]


def against_photons(case):
    model, rng = case.model(), np.random.default_rng(2)
    for photons in PHOTONS:
        goal = poisson.DesignGoal(n_masks=MASKS, exposure_s=photons / RATE_HZ)
        design, (spectra_hz, truth) = poisson.design_masks(model, DETECTOR, NO_DELAYS, goal), case.samples(rng)
        given, errors, sd = answers(libraries.fixed_results(model, design, spectra_hz, rng), truth)
        name = f"{case.name}, spread {case.values.std():.2g}" * (photons == PHOTONS[0])
        theirs = (f"{least_squares_error(case, photons, noise):.2f}" for noise in (0, READ_NOISE))
        yield [
            name,
            f"{photons:,.0f}",
            f"{rms(errors):.2f}",
            *theirs,
            f"{given.mean():.0%}",
            f"{np.mean(abs(errors) < 2 * sd):.0%}",
        ]


def default_runs():
    glucose, maltose = wells("glucose"), wells("maltose")
    solvents_hz = libraries.read("solvents", glucose.edges_cm1).spectra_hz
    solvents_hz = np.resize(solvents_hz * RATE_HZ / solvents_hz.sum(1, keepdims=True), glucose.spectra_hz.shape)
    glow = np.exp(-2 * np.linspace(0, 1, solvents_hz.shape[1]))
    own_hz, highest = glucose.spectra_hz, glucose.values == glucose.values.max()
    for name, known, spectra_hz in [
        ("Like the calibration's", None, own_hz),
        ("A tenth as bright", None, own_hz / 10),
        ("With 50% more light as fluorescence", None, own_hz + RATE_HZ / 2 * glow / glow.sum()),
        ("With 3% more light from a solvent", None, own_hz + 0.03 * solvents_hz),
        ("With 10% more", None, own_hz + 0.1 * solvents_hz),
        ("With 30% more", None, own_hz + 0.3 * solvents_hz),
        ("A solvent alone", None, solvents_hz),
        ("More glucose than any in the calibration", ~highest, own_hz),
        ("With sucrose, which the calibration lacked", wells("sucrose").values == 0, own_hz),
        ("With maltose, which the calibration lacked", maltose.values == 0, own_hz),
    ]:
        model, rows = glucose.model(known), np.flatnonzero(glucose.tested & (True if known is None else ~known))[:RUNS]
        design = poisson.design_masks(model, DETECTOR, NO_DELAYS, poisson.DesignGoal())
        runs = libraries.measure(model, design, spectra_hz[rows], max_exposure_s=10)
        given, errors, sd = answers(runs.results, glucose.values[rows])
        shares = [given, runs.field("out_of_range"), runs.field("verdict") == "unknown"]
        quality = [f"{rms(errors):.1f}", f"{np.mean(abs(errors) < 2 * sd):.0%}"] if given.any() else ["", ""]
        yield [
            name,
            *(f"{each.mean():.0%}" for each in shares),
            *quality,
            f"{np.median(runs.exposure_s) * RATE_HZ:,.0f}",
        ]


if __name__ == "__main__":
    threadpool_limits(1)
    header = [
        "Property, in %",
        "Photons",
        f"{MASKS} masks",
        "Ideal spectrometer",
        "CCD",
        "Given a value",
        "Within 2 sd",
    ]
    rows = [row for case in (wells("glucose"), wells("sucrose"), tablets()) for row in against_photons(case)]
    pages.write_section("results.md", "values", pages.table(header, rows))
    header = ["The sample", "Given a value", "Out of range", "`unknown`", "Error", "Within 2 sd", "Median photons"]
    pages.write_section("results.md", "valued", pages.table(header, list(default_runs())))
