"""Verdicts under default settings: changed conditions, strangers, reliability and mixtures.

python -m tests.benchmarks.trust
"""

import csv
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import nnls
from threadpoolctl import threadpool_limits

from fewphoton_designer import poisson
from tests import measured
from tests.benchmarks import libraries, pages
from tests.benchmarks.libraries import DETECTOR, NO_DELAYS, RATE_HZ

SAMPLES = 130
STRANGERS = 78
ALL_LEFT_OUT_UP_TO = 13
CLOSEST_LEFT_OUT = 4  # of a larger library
GLOW = np.exp(-np.linspace(0, 2, 256)) / np.exp(-np.linspace(0, 2, 256)).sum()
CHANGES = {
    "a fifth as bright": lambda y: y / 5,
    "five times as bright": lambda y: y * 5,
    "half as much again of fluorescence": lambda y: y + 0.5 * y.sum(1, keepdims=True) * GLOW,
    "shifted a quarter channel": lambda y: 0.75 * y + 0.25 * np.roll(y, 1, axis=1),
    "threefold slope and 20 cm⁻¹ blur": lambda y: gaussian_filter1d(y, 20 / 11.7 / 2.355) * np.geomspace(1.5, 0.5, 256),
}


def default_design(library, **options):
    model = library.model(**options)
    return model, poisson.design_masks(model, DETECTOR, NO_DELAYS, poisson.DesignGoal())


def outcomes(model, design, samples):
    """For each sample: adaptive right, wrong, mixture, unknown and photons; fixed right, wrong and photons."""
    runs = libraries.measure(model, design, samples.spectra_hz)
    fixed = libraries.fixed_results(model, design, samples.spectra_hz, np.random.default_rng(0))
    columns = []
    for names in (runs.field("chemical"), np.array([result.chemical for result in fixed])):
        columns.append([names == samples.labels, (names != samples.labels) & (names != "")])
    fixed_photons = np.full(len(fixed), design.dwell_s.sum() * RATE_HZ)
    return np.array(
        [
            *columns[0],
            *(runs.field("verdict") == word for word in ("mixture", "unknown")),
            runs.exposure_s * RATE_HZ,
            *columns[1],
            fixed_photons,
        ]
    )


def row(name, table):
    return [name, *(f"{value:,.0f}" if value > 1 else f"{value:.1%}" for value in table.mean(1))]


def members(library):
    model, design = default_design(library)
    samples = library.test.draw(SAMPLES, np.random.default_rng(1))
    changes = CHANGES if "solvents" in library.name else {}
    changed = {f"… {name}": replace(samples, spectra_hz=change(samples.spectra_hz)) for name, change in changes.items()}
    return [row(name, outcomes(model, design, each)) for name, each in {library.name: samples, **changed}.items()]


def strangers(library):
    """Each chemical in turn, or in a large library those that have the closest neighbours."""
    names, shapes = np.unique(library.train.labels), np.sqrt(library.train.means_hz())
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    names = names[
        np.argsort(-np.sort(shapes @ shapes.T)[:, -2])[: None if len(names) <= ALL_LEFT_OUT_UP_TO else CLOSEST_LEFT_OUT]
    ]
    rng, tables = np.random.default_rng(2), []
    for name in names:
        model, design = default_design(replace(library, train=library.train[library.train.labels != name]))
        tables.append(
            outcomes(model, design, library.test[library.test.labels == name].draw(STRANGERS // len(names), rng))
        )
    return [row(f"{library.name}, each left out", np.hstack(tables))]


def reliability(library):
    """Stated confidence and whether the best match was right, over exposures from far too short to ample."""
    model, design = default_design(library)
    rng, stated, right = np.random.default_rng(3), [], []
    for photons in np.geomspace(100, 1e5, 7):
        samples = library.test.draw(400, rng)
        plan = replace(design, dwell_s=design.dwell_s * photons / RATE_HZ / design.dwell_s.sum())
        for closed_set in (False, True):
            results = libraries.fixed_results(model, plan, samples.spectra_hz, rng, closed_set=closed_set)
            stated.append([result.confidence for result in results])
            right.append([result.best_match for result in results] == samples.labels)
    return [(np.concatenate(stated[start::2]), np.concatenate(right[start::2])) for start in (0, 1)]


def plot_reliability(cases, curves):
    figure, axes = pages.panels(1, 2, sharey=True)
    for panel, library, both in zip(axes, cases, curves, strict=True):
        panel.plot([0, 1], [0, 1], color="0.7", linestyle="--")
        for (stated, right), label, marker in zip(both, ["default", "closed_set"], "os", strict=True):
            bins = np.digitize(stated, [0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.99])
            full = [bins == each for each in np.unique(bins) if np.sum(bins == each) >= 20]
            panel.plot(
                [stated[each].mean() for each in full],
                [right[each].mean() for each in full],
                marker=marker,
                label=label,
            )
            print(
                library.name,
                label,
                f"right at 99% or more: {right[stated >= 0.99].mean():.3f} of {np.sum(stated >= 0.99)}",
            )
        panel.set(title=f"{library.name}, simulated counts", xlabel="Stated confidence")
    axes[0].set_ylabel("How often the best match was right")
    axes[0].legend(loc="lower right")
    figure.savefig(pages.DOCS / "figures" / "reliability.png", dpi=110)


def mixtures():
    library, rng = libraries.sugars("sugar-mixtures", 1), np.random.default_rng(4)
    with (measured.data_dir() / "sugar-mixtures-truth.csv").open() as file:
        wells = {line["label"]: line for line in csv.DictReader(file)}
    model, spectra_hz = library.model(task="quantify"), np.tile(library.test.spectra_hz, (8, 1))
    truth = np.tile([[float(wells[well][name]) for name in model.chemicals] for well in library.test.labels], (8, 1))
    sugar = np.array(model.chemicals) != "water"

    filters = poisson.design_masks(model, DETECTOR, NO_DELAYS, poisson.DesignGoal(exposure_s=1.0, method="ob"))
    signal = (
        rng.poisson(libraries.rates_hz(filters.masks, spectra_hz) * filters.dwell_s) / filters.dwell_s
        - DETECTOR.dark_rate_hz
    )
    response = DETECTOR.passed(filters.masks) @ model.spectra_hz.T
    weight = np.sqrt(filters.dwell_s / response.mean(1))
    amounts = np.array([nnls(response * weight[:, None], each * weight)[0] for each in signal])
    error = (amounts / amounts.sum(1, keepdims=True) - truth)[:, sugar]
    rows = [["Optimised binary filters and least squares", "1.0", f"{np.sqrt(np.mean(error**2)):.4f}", "", ""]]

    eight, glowing = {"n_masks": 8, "exposure_s": 1.0}, spectra_hz + 0.3 * spectra_hz.sum(1, keepdims=True) * GLOW
    for name, options, goal, light in [
        ("8 masks", {}, eight, spectra_hz),
        ("8 masks, `allow_for: []`", {"allow_for": ()}, eight, spectra_hz),
        ("8 masks, 30% fluorescence added", {}, eight, glowing),
        ("Default design", {}, {}, spectra_hz),
        ("Default design, 30% fluorescence added", {}, {}, glowing),
    ]:
        model = library.model(task="quantify", **options)
        design = poisson.design_masks(model, DETECTOR, NO_DELAYS, poisson.DesignGoal(**goal))
        results = libraries.fixed_results(model, design, light, rng)
        error = (np.array([result.fraction for result in results]) - truth)[:, sugar]
        covered = abs(error) <= 2 * np.array([result.fraction_sd for result in results])[:, sugar]
        quantified = np.mean([result.verdict == "quantified" for result in results])
        rows.append(
            [
                name,
                f"{design.dwell_s.sum():.1f}",
                f"{np.sqrt(np.mean(error**2)):.4f}",
                f"{covered.mean():.0%}",
                f"{quantified:.0%}",
            ]
        )
    return rows


if __name__ == "__main__":
    cases = [libraries.solvents(), libraries.sugars(), libraries.polymers(), libraries.compounds()]
    with ProcessPoolExecutor(2, initializer=threadpool_limits, initargs=(1,)) as pool:
        mixed, curves = pool.submit(mixtures), pool.map(reliability, cases[1:3])
        parts = [*(pool.submit(members, case) for case in cases), *(pool.submit(strangers, case) for case in cases)]
        header = ["Plan", "Exposure, s", "RMS error", "Within two stated deviations", "`quantified`"]
        pages.write_section("results.md", "mixtures", pages.table(header, mixed.result()))
        plot_reliability(cases[1:3], list(curves))
        header = [
            "Samples",
            "Adaptive: named rightly",
            "Wrongly",
            "`mixture`",
            "`unknown`",
            "Mean photons",
            "Fixed: named rightly",
            "Wrongly",
            "Photons",
        ]
        pages.write_section(
            "results.md", "verdicts", pages.table(header, [line for part in parts for line in part.result()])
        )
