"""Blends, impurities and verification under default settings.

python -m tests.benchmarks.purity
"""

import csv
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from tests import measured
from tests.benchmarks import libraries, pages
from tests.benchmarks.libraries import RATE_HZ, Samples
from tests.benchmarks.trust import default_design

SAMPLES = 52
SHARES = (0.5, 0.25, 0.1)
LIMIT = 0.1
KEPT_SOLVENTS = slice(None, None, 2)  # the others are the foreign impurities


def blends(main, others, share, rng, count=SAMPLES):
    """Each of `main` in turn with this share of a random other, and the labels of both."""
    drawn = main.draw(count, rng)
    second = [rng.choice(np.flatnonzero(others.labels != label)) for label in drawn.labels]
    pure_hz = main.means_hz()[np.searchsorted(np.unique(main.labels), drawn.labels)]
    brightness = drawn.spectra_hz.sum(1, keepdims=True) / pure_hz.sum(1, keepdims=True)
    spectra_hz = (1 - share) * drawn.spectra_hz + share * brightness * others.spectra_hz[second]
    return Samples(drawn.labels, spectra_hz), others.labels[second]


def listed(result):
    return {part.chemical for part in result.components}


def caught(name, library, others):
    model, design = default_design(library)
    rng, rows = np.random.default_rng(5), []
    for share in SHARES:
        samples, seconds = blends(library.test, others, share, rng)
        runs = libraries.measure(model, design, samples.spectra_hz)
        verdicts, truths = runs.field("verdict"), [{*pair} for pair in zip(samples.labels, seconds, strict=True)]
        limits = np.array([result.impurity_at_most or 0 for result in runs.results])
        named = verdicts == "identified"
        shares = [
            named,
            named & (limits < share),
            [listed(result) == truth for result, truth in zip(runs.results, truths, strict=True)],
            [bool(listed(result) - truth) for result, truth in zip(runs.results, truths, strict=True)],
            verdicts == "unknown",
            verdicts == "inconclusive",
        ]
        photons = f"{runs.exposure_s.mean() * RATE_HZ:,.0f}"
        rows.append([name, f"{share:.0%}", *(f"{np.mean(each):.0%}" for each in shares), photons])
    return rows


def drums(name, library, foreign, cases):
    model, design = default_design(library)
    rng, rows = np.random.default_rng(6), []
    for share, of_library in cases:
        samples, _ = blends(library.test, library.test if of_library else foreign, share, rng, SAMPLES // 2)
        runs = [
            libraries.measure(
                model, design, light[None], max_exposure_s=10, seed=seed, expect=label, max_impurity=LIMIT
            )
            for seed, (label, light) in enumerate(zip(samples.labels.tolist(), samples.spectra_hz, strict=True))
        ]
        outcomes = np.concatenate([run.field("outcome") for run in runs])
        drum = f"{share:.0%} of a {'library' if of_library else 'foreign'} solvent" if share else "Pure"
        photons = f"{np.median([run.exposure_s for run in runs]) * RATE_HZ:,.0f}"
        rows.append(
            [name, drum, *(f"{np.mean(outcomes == word):.0%}" for word in ("pass", "fail", "undecided")), photons]
        )
    return rows


def real_mixtures(repeats=4):
    library = libraries.solvents()
    pure, mixed = (libraries.read(name, library.edges_cm1) for name in ("solvents", "solvent-mixtures"))
    with (measured.data_dir() / "solvent-mixtures-truth.csv").open() as file:
        parts = [(line["label"], line["chemical"]) for line in csv.DictReader(file)]
    truths = [{chemical for label, chemical in parts if label == name} for name in mixed.labels.repeat(repeats)]
    spectra_hz = mixed.spectra_hz.repeat(repeats, axis=0) * library.train.spectra_hz.sum() / pure.spectra_hz.sum()
    runs = libraries.measure(*default_design(library), spectra_hz, max_exposure_s=10)
    found = [listed(result) for result in runs.results]
    right = sum(len(one & truth) for one, truth in zip(found, truths, strict=True))
    return (
        f"Of {len(found)} runs, {np.sum(runs.field('verdict') == 'mixture')} gave `mixture` and "
        f"{np.sum(runs.field('verdict') == 'identified')} a name. They listed {right} of the {sum(map(len, truths))} "
        f"components and {sum(map(len, found)) - right} absent ones, from a median of "
        f"{np.median(runs.exposure_s) * RATE_HZ:,.0f} photons."
    )


def only(library, which):
    return replace(library, train=library.train[which], test=library.test[which])


if __name__ == "__main__":
    solvents, compounds = libraries.solvents(), libraries.compounds()
    seven, foreign = only(solvents, KEPT_SOLVENTS), solvents.test[1::2]
    ethanol = solvents.test.labels == "ethanol"
    with ProcessPoolExecutor(2, initializer=threadpool_limits, initargs=(1,)) as pool:
        second = [
            pool.submit(caught, "Another of 13 solvents", solvents, solvents.test),
            pool.submit(caught, "Another of 74 compounds", compounds, compounds.test),
            pool.submit(caught, "A solvent not among 7", seven, foreign),
        ]
        verified = [
            pool.submit(drums, "13 solvents", solvents, None, [(0, True), (0.05, True), (0.12, True), (1, True)]),
            pool.submit(drums, "7 solvents", seven, foreign, [(0.12, False), (0.25, False)]),
            pool.submit(
                drums, "Ethanol alone", only(solvents, ethanol), solvents.test[~ethanol], [(0, False), (0.25, False)]
            ),
        ]
        real = pool.submit(real_mixtures)
        header = ["Second chemical", "Share", "Named as one", "With a limit below the share", "Both listed"]
        header += ["An absent one listed", "`unknown`", "`inconclusive`", "Mean photons"]
        pages.write_section("results.md", "blends", pages.table(header, [r for part in second for r in part.result()]))
        header = ["Library", "The drum", "`pass`", "`fail`", "`undecided`", "Median photons"]
        pages.write_section("results.md", "drums", pages.table(header, [r for part in verified for r in part.result()]))
        pages.write_section("results.md", "real", real.result())
