"""The measured libraries on a simulated reference instrument, and runs against it in process."""

import time
from dataclasses import dataclass, replace

import numpy as np

from fewphoton.formats import read_files
from fewphoton_designer import poisson
from fewphoton_designer.poisson.axis import centres
from tests import measured

DETECTOR = poisson.Detector(dark_rate_hz=200, leakage=0.003)
NO_DELAYS = poisson.Timing()
RATE_HZ = 1e5
BRIGHTNESS_SPREAD = 0.25
STEADY = {"brightness_spread": BRIGHTNESS_SPREAD, "allow_for": ()}  # a model that knows the test's conditions
SYNONYMS = {"2-Propanol", "2-Butanone", "Citric Acid", "Citric Acid Monohydrate"}


@dataclass(frozen=True)
class Samples:
    labels: np.ndarray
    spectra_hz: np.ndarray

    def __getitem__(self, which):
        return Samples(self.labels[which], self.spectra_hz[which])

    def means_hz(self):
        return np.array([self.spectra_hz[self.labels == label].mean(0) for label in np.unique(self.labels)])

    def draw(self, count, rng):
        """Every chemical in turn, any of its spectra, at a gamma-distributed brightness."""
        names = np.resize(np.unique(self.labels), count)
        rows = [rng.choice(np.flatnonzero(self.labels == name)) for name in names]
        shape = BRIGHTNESS_SPREAD**-2
        return Samples(names, self.spectra_hz[rows] * rng.gamma(shape, 1 / shape, (count, 1)))


@dataclass(frozen=True)
class Library:
    name: str
    edges_cm1: np.ndarray
    train: Samples
    test: Samples

    def at(self, rate_hz):
        """With the median chemical at this rate."""
        factor = rate_hz / np.median(self.train.means_hz().sum(1))
        train, test = (Samples(each.labels, each.spectra_hz * factor) for each in (self.train, self.test))
        return replace(self, train=train, test=test)

    def spectra(self):
        pairs = zip(self.train.labels.tolist(), self.train.spectra_hz, strict=True)
        return [poisson.Spectrum(label, centres(self.edges_cm1), spectrum_hz) for label, spectrum_hz in pairs]

    def model(self, **options):
        return poisson.learn_model(self.spectra(), poisson.Channels(self.edges_cm1), poisson.ModelOptions(**options))


def read(name, edges_cm1):
    (file,) = read_files([(f"{name}.csv.gz", (measured.data_dir() / f"{name}.csv.gz").read_bytes())])
    # The sugars are raw CCD counts, whose offset shows below the edge filter.
    rows = [
        poisson.rebin(each.x, each.y - (np.median(each.y[each.x < 250]) if "sugar" in name else 0), edges_cm1)
        for each in file.spectra
    ]
    return Samples(np.array([each.chemical for each in file.spectra]), np.maximum(rows, 0))


def solvents(channels=256):
    edges_cm1 = np.linspace(200, 3200, channels + 1)
    return Library("13 solvents", edges_cm1, *[read("solvents", edges_cm1)] * 2).at(RATE_HZ)


def compounds():
    """Made equally bright, as their exposures differed."""
    edges_cm1 = np.linspace(302, 2303, 257)
    samples = read("compounds", edges_cm1)
    samples = samples[~np.isin(samples.labels, list(SYNONYMS))]
    samples = Samples(samples.labels, samples.spectra_hz / samples.spectra_hz.sum(1, keepdims=True))
    return Library("74 compounds", edges_cm1, samples, samples).at(RATE_HZ)


def spliced(count):
    """Synthetic chemicals, each a measured compound's lower part with another's upper part, moved along the axis."""
    library, rng = compounds(), np.random.default_rng(0)
    low, high = library.train.spectra_hz[rng.integers(len(library.train.labels), size=(2, count))]
    spectra_hz = [np.roll(np.r_[a[:90], b[90:]], rng.integers(-20, 20)) for a, b in zip(low, high, strict=True)]
    samples = Samples(np.array([f"c{index}" for index in range(count)]), np.array(spectra_hz))
    return Library(f"{count} synthetic chemicals", library.edges_cm1, samples, samples)


def sugars(tested="sugars-day2", exposure_ratio=10):
    """Learned on one day and tested on the next."""
    edges_cm1 = np.linspace(300, 1600, 257)
    test = read(tested, edges_cm1)
    test = Samples(test.labels, test.spectra_hz * exposure_ratio)
    return Library("Sugars", edges_cm1, read("sugars-day1", edges_cm1), test).at(RATE_HZ)


def polymers():
    """Learned on every other particle and tested on the rest."""
    edges_cm1 = np.linspace(250, 3200, 257)
    samples = read("polymers", edges_cm1)
    return Library("Polymers", edges_cm1, samples[::2], samples[1::2]).at(RATE_HZ)


def rates_hz(masks, spectra_hz):
    return DETECTOR.rates_hz(masks, spectra_hz)


def fixed_results(model, design, spectra_hz, rng, **criteria):
    counts = rng.poisson(rates_hz(design.masks, spectra_hz) * design.dwell_s)
    exposures = poisson.Exposures(np.arange(len(design.masks)), design.dwell_s)
    return poisson.infer(model, DETECTOR, design.masks, exposures, counts, poisson.Criteria(**criteria))


@dataclass(frozen=True)
class Runs:
    results: list
    exposure_s: np.ndarray
    clock_s: np.ndarray

    def field(self, name):
        return np.array([getattr(result, name) for result in self.results])


def measure(model, design, spectra_hz, mode="adaptive", timing=NO_DELAYS, max_exposure_s=1.0, seed=0, **criteria):
    """One run for each spectrum. The clock counts the instrument's time and the computer's."""
    rng, results, spent = np.random.default_rng(seed), [], np.zeros((len(spectra_hz), 2))
    for row, bank_hz in enumerate(rates_hz(design.bank, spectra_hz)):
        started_s = time.process_time()
        run = poisson.Measurement(model, design, DETECTOR, timing, mode, poisson.Criteria(**criteria), max_exposure_s)
        while (trip := run.next_exposures()) is not None:
            run.record(trip, rng.poisson(bank_hz[trip.mask] * trip.dwell_s))
            spent[row] += trip.dwell_s.sum(), timing.clock_s(trip.dwell_s)
        results.append(run.result())
        spent[row, 1] += time.process_time() - started_s
    return Runs(results, *spent.T)
