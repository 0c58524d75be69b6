"""Photons, time on the clock and computing for a chemical map, beside the published method and two spectrometers.

python -m tests.benchmarks.maps
"""

import resource
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np
from matplotlib.colors import ListedColormap
from scipy.ndimage import gaussian_filter, uniform_filter
from scipy.optimize import nnls

from fewphoton.formats.images import drawing
from fewphoton_designer import poisson
from fewphoton_designer.poisson import imaging
from tests.benchmarks import grains, libraries, pages
from tests.benchmarks.libraries import DETECTOR, Samples
from tests.benchmarks.photons import DLPC900_LIKE, plain_posterior

SIDE, ACCURACY = 256, 0.99
GALVANOMETER = imaging.Scanner(move_time_s=300e-6, flyback_s=500e-6, min_sweep_dwell_s=1e-6)
READ_NOISE, CCD_READOUT_S = 4.0, 1e-3  # electrons a channel, and seconds a spectrum
SMOOTHINGS = (0.3, 0.4, 0.5, 0.6, 0.8)  # in pixels
PUREST_PIXELS = [(23, 25), (23, 0), (39, 6), (5, 0)]
SPECTROMETER_PIXELS = 8000  # each is judged alone, so some stand for all


@cache
def prepared(rate_hz, timing):
    model = grains.tablet(32, rate_hz).library.model()
    return model, poisson.design_masks(model, DETECTOR, timing, poisson.DesignGoal())


def clock_for(sample, timed=True):
    return imaging.Clock(
        sample.grid, *((DLPC900_LIKE, GALVANOMETER) if timed else (libraries.NO_DELAYS, imaging.Scanner()))
    )


def ours(sample, rate_hz, timed, **options):
    clock = clock_for(sample, timed)
    return grains.make_map(sample, *prepared(rate_hz, clock.timing), clock, **options)


def least(is_enough, low, high, steps=10):
    for _ in range(steps):
        middle = np.sqrt(low * high)
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high


class Filters:
    """Optimised binary filters, one for each chemical, with least squares and the largest amount as the name."""

    def __init__(self, sample):
        model = sample.library.model(**libraries.STEADY)
        design = poisson.design_masks(
            model, DETECTOR, libraries.NO_DELAYS, poisson.DesignGoal(method="ob", exposure_s=1)
        )
        self.sample, self.shares = sample, design.dwell_s / design.dwell_s.sum()
        light_hz = DETECTOR.rates_hz(design.masks, sample.spectra.spectra_hz) - DETECTOR.dark_rate_hz
        self.light_hz = sample.seen(light_hz, np.arange(sample.grid.size))
        self.unmix = np.linalg.pinv(
            DETECTOR.rates_hz(design.masks, sample.library.train.means_hz()) - DETECTOR.dark_rate_hz
        )

    def names(self, pixel_s, smoothing=0):
        counts = np.random.default_rng(1).poisson((self.light_hz + DETECTOR.dark_rate_hz) * self.shares * pixel_s)
        amounts = (counts / (self.shares * pixel_s) - DETECTOR.dark_rate_hz) @ self.unmix
        amounts = amounts.reshape(self.sample.grid.rows, self.sample.grid.columns, -1)
        return gaussian_filter(amounts, (smoothing, smoothing, 0)).argmax(2).ravel()

    def pixel_s(self, rate_hz, smoothing):
        def is_enough(pixel_s):
            return np.mean(self.names(pixel_s, smoothing) == self.sample.truth) >= ACCURACY

        return least(is_enough, 10 / rate_hz, 1e4 / rate_hz)

    def clock_s(self, pixel_s):
        clock = clock_for(self.sample)
        return clock.clock_s(clock.sweeps(np.arange(SIDE), np.arange(len(self.shares)), self.shares * pixel_s))


def spectrometer_names(sample, pixels, pixel_s, read_noise):
    rng, train = np.random.default_rng(1), sample.library.train
    counts = rng.poisson(sample.seen(sample.spectra.spectra_hz, pixels) * pixel_s)
    if not read_noise:
        return plain_posterior(sample.library, counts, train.spectra_hz * pixel_s).argmax(1)
    # Each chemical's best weighted fit, at any brightness.
    counts, means = rng.normal(counts, read_noise), train.means_hz() * pixel_s
    variances = means + read_noise**2
    fitted = (counts @ (means / variances).T) ** 2 / (means**2 / variances).sum(1)
    return (counts**2 @ (1 / variances).T - fitted + np.log(variances).sum(1)).argmin(1)


def row(sample, photons, clock_s, best, named=None, among=slice(None)):
    truth, is_speck = sample.truth[among], sample.is_speck[among]
    found = np.mean(((best if named is None else named) == truth)[is_speck])
    return {"photons": photons, "clock_s": clock_s, "right": np.mean((best == truth)[truth >= 0]), "specks": found}


def others(rate_hz):
    sample, rows = grains.tablet(SIDE, rate_hz), {}
    filters, size = Filters(sample), sample.grid.size
    smoothed = min((filters.pixel_s(rate_hz, each), each) for each in SMOOTHINGS)
    for name, (pixel_s, smoothing) in [("", (filters.pixel_s(rate_hz, 0), 0)), (", smoothed", smoothed)]:
        found = row(sample, pixel_s * rate_hz, filters.clock_s(pixel_s), filters.names(pixel_s, smoothing))
        rows[f"OB filters and least squares{name}"] = found
    pixels = np.random.default_rng(0).choice(size, SPECTROMETER_PIXELS, replace=False)
    for name, noise, readout_s in [("CCD spectrometer", READ_NOISE, CCD_READOUT_S), ("Ideal spectrometer", 0, 0)]:

        def is_enough(pixel_s, noise=noise):
            return np.mean(spectrometer_names(sample, pixels, pixel_s, noise) == sample.truth[pixels]) >= ACCURACY

        pixel_s = least(is_enough, 5 / rate_hz, 5e3 / rate_hz, 8)
        best = spectrometer_names(sample, np.arange(size), pixel_s, noise)
        clock_s = size * max(pixel_s, readout_s, GALVANOMETER.min_sweep_dwell_s) + SIDE * GALVANOMETER.flyback_s
        rows[name] = row(sample, pixel_s * rate_hz, clock_s, best)
    return rows


def on_the_clock(rate_hz):
    sample, rows = grains.tablet(SIDE, rate_hz), {}

    @cache
    def within(limit_s, closed_set=True):
        return ours(sample, rate_hz, True, clock_s=limit_s, closed_set=closed_set)

    whole_s = within(np.inf).spent.clock_s
    limit_s = least(lambda each_s: np.mean(within(each_s).best == sample.truth) >= ACCURACY, whole_s / 4, whole_s, 7)
    for name, made in [
        ("closed set, with a time limit", within(limit_s)),
        ("closed set", within(np.inf)),
        ("default", within(np.inf, False)),
    ]:
        photons = made.spent.exposure_s * rate_hz / sample.grid.size
        rows[f"fewphoton, {name}"] = row(sample, photons, made.spent.clock_s + made.computing_s, made.best)
    return rows


def fewest_photons(side, closed_set):
    """In a process of its own, so that the memory is this map's."""
    sample = grains.tablet(side, foreign=not closed_set)
    made, truth = ours(sample, 1e5, False, closed_set=closed_set), sample.truth
    found = row(sample, made.spent.exposure_s * 1e5 / sample.grid.size, None, made.best, made.named)
    foreign = "none there" if closed_set else f"{np.mean(made.named[truth < 0] >= 0):.2%}"
    wrong = np.mean(((made.named >= 0) & (made.named != truth))[truth >= 0])
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    figures = [f"{found['photons']:.0f}", f"{np.mean((made.named == truth)[truth >= 0]):.2%}", f"{wrong:.2%}"]
    costs = [f"{made.computing_s:.1f}", f"{peak_gb:.2f}"]
    return [
        f"{side} × {side}, {'closed set' if closed_set else 'default'}",
        *figures,
        f"{found['specks']:.0%}",
        foreign,
        *costs,
    ]


def emulsion(photons=500):
    """A measured map. The library is the mean about each phase's purest pixel, and the truth a fit of all channels."""
    edges_cm1, side = np.linspace(1010, 1766, 257), 60
    cube = libraries.read("emulsion-map", edges_cm1).spectra_hz.reshape(side, side, -1)
    pure = np.array([uniform_filter(cube, (3, 3, 1))[place] for place in PUREST_PIXELS])
    phases, pixels = Samples(np.array(list("abcd")), pure), Samples(np.zeros(side**2), cube.reshape(side**2, -1))
    library = libraries.Library("Emulsion", edges_cm1, phases, pixels).at(1e5)
    pure_hz, light_hz, model = library.train.spectra_hz, library.test.spectra_hz, library.model(task="quantify")
    truth, size = np.array([nnls(pure_hz.T, each)[0] for each in light_hz]), pure_hz.sum(1) / 1e5

    kind, rng = poisson.question_of("quantify").mapper, np.random.default_rng(0)
    filters = poisson.design_masks(model, DETECTOR, libraries.NO_DELAYS, poisson.DesignGoal(method="ob", exposure_s=1))
    clock = imaging.Clock(imaging.Grid(side, side), libraries.NO_DELAYS, imaging.Scanner())
    masks, limit = kind.masks_for(model, filters, DETECTOR, 400), imaging.Budget(photons * side**2 / 1e5)
    survey = imaging.Survey(kind(imaging.MapProblem(model, masks, DETECTOR, clock, poisson.Criteria())), filters, limit)
    while (planned := survey.next_pass()) is not None:
        expected = DETECTOR.rates_hz(masks, light_hz)[planned.pixel, planned.mask] * planned.dwell_s
        survey.mapper.record(planned, rng.poisson(expected).astype(float))
    found = survey.mapper.pixels(final=True)

    dwell_s = filters.dwell_s / filters.dwell_s.sum() * photons / 1e5
    seen_hz = rng.poisson(DETECTOR.rates_hz(filters.masks, light_hz) * dwell_s) / dwell_s - DETECTOR.dark_rate_hz
    plain = seen_hz @ np.linalg.pinv(DETECTOR.rates_hz(filters.masks, pure_hz) - DETECTOR.dark_rate_hz)
    smoothed = [gaussian_filter(plain.reshape(side, side, -1), (each, each, 0)) for each in (*SMOOTHINGS, 1, 1.3)]
    errors = [
        np.sqrt(np.mean(((each.reshape(truth.shape) - truth) * size) ** 2))
        for each in (found.amount.T, plain, *smoothed)
    ]
    covered = np.mean(abs(found.amount.T - truth) <= 2 * found.amount_sd.T)
    return (
        f"At {photons} photons a pixel the RMS error is {errors[0]:.3f}, and {covered:.0%} of the amounts are within "
        f"two stated deviations.\nOB filters and least squares give {errors[1]:.3f}, or {min(errors[2:]):.3f} with the "
        "best Gaussian smoothing."
    )


def picture(side=96):
    sample = grains.tablet(side)
    made, filters = ours(sample, 1e5, False, closed_set=True), Filters(sample)
    pixel_s = made.spent.exposure_s / sample.grid.size
    smoothed = max((filters.names(pixel_s, each) for each in SMOOTHINGS), key=lambda names: sum(names == sample.truth))
    images = {"OB filters": filters.names(pixel_s), "OB filters, smoothed": smoothed, "fewphoton": made.best}
    titles = [f"{name}: {np.mean(names == sample.truth):.1%} right" for name, names in images.items()]
    figure, axes = pages.panels(1, 4)
    figure.set_size_inches(12, 3.5)
    colours = ListedColormap(drawing.COLOURS[: len(grains.INGREDIENTS)])
    for panel, title, names in zip(axes, ["The tablet", *titles], [sample.truth, *images.values()], strict=True):
        panel.imshow(names.reshape(side, side), colours, interpolation="nearest")
        panel.set(title=title, xticks=[], yticks=[])
    figure.suptitle(f"Eight chemicals from {pixel_s * 1e5:.0f} photons a pixel (measured spectra, simulated counts)")
    figure.savefig(pages.DOCS / "figures" / "map.png", dpi=100)


if __name__ == "__main__":
    rates_hz = [1e5, 1e7]
    with ProcessPoolExecutor(2) as pool:
        theirs, drawn = pool.map(others, rates_hz), pool.submit(picture)
        drawn.result()
    # Ours are timed, so they have both cores to themselves.
    columns = [found | on_the_clock(rate_hz) for found, rate_hz in zip(theirs, rates_hz, strict=True)]
    pages.write_section("results.md", "maps-amounts", emulsion())
    header, rows = [""], [[name] for name in columns[0]]
    for exponent, column in zip("⁵⁷", columns, strict=True):
        header += [f"Seconds at 10{exponent}/s", "Photons a pixel", "Right", "Specks"]
        for line, found in zip(rows, column.values(), strict=True):
            line += [
                f"{found['clock_s']:.3g}",
                f"{found['photons']:.0f}",
                f"{found['right']:.2%}",
                f"{found['specks']:.0%}",
            ]
    pages.write_section("results.md", "maps-clock", pages.table(header, rows))
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        rows = list(pool.map(fewest_photons, [256, 256, 1024, 1024], [True, False] * 2))
    header = ["Map", "Photons a pixel", "Named rightly", "Named wrongly", "Specks named", "Foreign pixels named"]
    pages.write_section("results.md", "maps-photons", pages.table([*header, "Computing, s", "Memory, GB"], rows))
