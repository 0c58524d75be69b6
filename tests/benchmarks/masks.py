"""Accuracy and reconstruction error against the number of masks, after Figure 3 of Wang et al.; and rank against β.

python -m tests.benchmarks.masks
"""

import numpy as np

from fewphoton_designer import poisson
from tests.benchmarks import libraries, pages
from tests.benchmarks.libraries import DETECTOR, RATE_HZ, STEADY

MASK_COUNTS = [1, 2, 3, 4, 6, 8, 10]
WAYS = {"β = 0": {}, "β = −0.5": {"beta": -0.5}, "β = −1000": {"beta": -1000}, "random": {"method": "random"}}
SEEDS = 3
SAMPLES = 600
PHOTONS = 2000


def designed(model, **goal):
    no_bank = poisson.Timing(mask_capacity=goal["n_masks"])
    return poisson.design_masks(model, DETECTOR, no_bank, poisson.DesignGoal(exposure_s=PHOTONS / RATE_HZ, **goal))


def tested(library, model, seed, **goal):
    rng = np.random.default_rng(seed)
    samples = library.test.draw(SAMPLES, rng)
    results = libraries.fixed_results(
        model, designed(model, seed=seed, **goal), samples.spectra_hz, rng, closed_set=True
    )
    errors = ((np.array([result.spectrum_hz for result in results]) - samples.spectra_hz) ** 2).sum(1)
    return np.mean([result.best_match for result in results] == samples.labels), np.mean(
        errors / (samples.spectra_hz**2).sum(1)
    )


def figure_3():
    figure, axes = pages.panels(2, 2, sharex=True)
    for column, library in zip(axes.T, (libraries.sugars(), libraries.polymers()), strict=True):
        model = library.model(**STEADY)
        for (name, goal), marker in zip(WAYS.items(), "osD^", strict=True):
            scores = [
                [tested(library, model, seed, n_masks=count, **goal) for seed in range(SEEDS)] for count in MASK_COUNTS
            ]
            for panel, values in zip(column, np.mean(scores, axis=1).T, strict=True):
                panel.plot(MASK_COUNTS, values, marker=marker, label=name)
            print(library.name, name, np.mean(scores, axis=1).T.round(3).tolist(), flush=True)
        column[0].set(title=f"{library.name}, simulated counts", ylabel="Accuracy")
        column[1].set(xlabel="Masks", ylabel="Fractional error of the spectrum", yscale="log")
    axes[0, 0].legend()
    figure.savefig(pages.DOCS / "figures" / "masks.png", dpi=110)


def table_9():
    model, rows = libraries.solvents().model(**STEADY), []
    for beta in (0.1, 0.5, 0.7, 0.9, 1.0):
        design = designed(model, n_masks=16, beta=beta)
        rows.append([beta, design.reduced.rank, f"{design.score.accuracy:.3f}", f"{design.reduced.accuracy:.3f}"])
    pages.write_section("results.md", "rank", pages.table(["β", "Rank", "Accuracy", "With the reduced set"], rows))


if __name__ == "__main__":
    table_9()
    figure_3()
