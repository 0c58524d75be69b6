"""Sets the Gaussian-noise design beside Wang et al. (2017), in docs/gaussian.md. Name parts to run only those."""

import sys
import time
from collections import defaultdict
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from fewphoton_designer.gaussian import Channel, design_projection, fit_mixture, ida, lda, pca, renyi
from tests.benchmarks.gaussian_published import PUBLISHED, RANKS
from tests.benchmarks.pages import DOCS, panels, table, write_section
from tests.measured import data_dir

PAGE = "gaussian.md"
NOISE = 1e-6
SEEDS = range(5)
ROWS = range(1, 6)
RIVALS = {"IDA": ida, "LDA": lda, "Rényi": renyi, "PCA": pca}
COLUMNS = ["IDA", "LDA", "Rényi", 0, -1000, -10, -5, -2, -1.5, -1, -0.5]  # in the paper's order


@cache
def load(name):
    cells = np.loadtxt(data_dir() / f"{name}.csv.gz", delimiter=",", dtype=str, skiprows=1)
    return cells[:, 1:].astype(float), cells[:, 0]


@cache
def fitted(data, components, seed):
    return fit_mixture(*load(f"{data}-train"), components, seed=seed)


def error_percent(estimates, samples):
    return 100 * np.mean(np.sum((estimates - samples) ** 2, axis=1) / np.sum(samples**2, axis=1))


def score(data, mixture, matrix):
    """Accuracy and fractional error on the test set, measured with the noise that the design expects."""
    samples, labels = load(f"{data}-test")
    measured = samples @ matrix.T + np.random.default_rng(0).normal(0, NOISE**0.5, (len(samples), len(matrix)))
    channel = Channel(mixture, matrix, NOISE)
    return np.mean(channel.classify(measured) == labels), error_percent(channel.reconstruct(measured), samples)


@cache
def trial(data, components, constraint, method, rows, seed):
    """Accuracy, error and CPU seconds of a rival's matrix, or of the ITM's if the method is a β."""
    if method in RIVALS and constraint != "energy":
        return trial(data, components, "energy", method, rows, seed)
    mixture = fitted(data, components, seed)
    began = time.process_time()
    if method in RIVALS:
        matrix = RIVALS[method](mixture, rows)
    else:
        matrix = design_projection(mixture, rows, method, constraint, noise=NOISE, seed=seed).matrix
    seconds = time.process_time() - began
    return *score(data, mixture, matrix), seconds


def median(*case):
    return np.median([trial(*case, seed) for seed in SEEDS], axis=0)


def title(method):
    return method if method in RIVALS else f"β = {method}"


def linear_pca_error(rows):
    train, test = load("satellite-train")[0], load("satellite-test")[0]
    mean = train.mean(axis=0)
    axes = np.linalg.svd(train - mean, full_matrices=False)[2][:rows]
    return error_percent(mean + (test - mean) @ axes.T @ axes, test)


def satellite():
    sections, seconds = [], []
    for number, published in PUBLISHED.items():
        constraint, components = ("orthonormal" if number in (3, 4) else "energy"), (1 if number > 4 else 5)
        is_error = number % 2 == 0
        lines = []
        for method, papers in zip(COLUMNS, np.transpose(published), strict=True):
            cases = [("satellite", components, constraint, method, rows) for rows in ROWS]
            seconds += [trial(*case, seed)[2] for case in cases for seed in SEEDS if method not in RIVALS]
            cells = []
            for case, paper in zip(cases, papers, strict=True):
                ours = round(median(*case)[int(is_error)], 4)
                worse = ours > paper if is_error else ours < paper
                cells.append(f"**{ours:.4f}** ({paper:.4f})" if worse else f"{ours:.4f} ({paper:.4f})")
            lines.append([title(method), *cells])
        lines.append(
            ["PCA", *(f"{median('satellite', components, 'energy', 'PCA', m)[int(is_error)]:.4f}" for m in ROWS)]
        )
        heading = f"Table {number}: {'error in %' if is_error else 'accuracy'}, {constraint}, {components} per class"
        sections.append(f"#### {heading}\n\n{table(['Rows', *ROWS], lines)}")
    write_section(PAGE, "satellite", "\n\n".join(sections))

    accuracy = np.array([median("satellite", 5, "energy", 0, rows)[0] for rows in ROWS])
    error, decoded = (np.array([median("satellite", 5, "energy", m, rows)[1] for rows in ROWS]) for m in (-1000, "PCA"))
    linear = np.array([linear_pca_error(rows) for rows in ROWS])

    def listed(values):
        return ", ".join(f"{value:.4g}" for value in values)

    comparisons = [
        ("Accuracy at β = 0, 1 to 5 rows", accuracy, "The paper's", np.array(PUBLISHED[1])[:, 3]),
        ("Error in % at β = -1000, 1 to 5 rows", error, "The paper's", np.array(PUBLISHED[2])[:, 4]),
        ("The same, 3 to 5 rows", error[2:], "PCA's, decoded linearly", linear[2:]),
        ("The same, 3 to 5 rows", error[2:], "PCA's, decoded by the mixture", decoded[2:]),
    ]
    lines = [[name, listed(ours), f"{whose}: {listed(theirs)}"] for name, ours, whose, theirs in comparisons]
    slowest = f"The slowest of {len(seconds) // 2} designs takes {max(seconds):.4g} CPU seconds."
    write_section(PAGE, "targets", f"{table(['Satellite', 'Ours', 'For comparison'], lines)}\n\n{slowest}")


def usps():
    figure, axes = panels(2, 2, sharex=True, sharey="col")
    sizes = [3, 5, 8, 11, 15]
    for (left, right), constraint in zip(axes, ("energy", "orthonormal"), strict=True):
        for method in (0, -0.5, -1000, "LDA", "IDA", "PCA"):
            accuracy, error, _ = np.transpose([trial("usps", 5, constraint, method, rows, 0) for rows in sizes])
            style = "o--" if method in RIVALS else "o-"
            left.plot(sizes, accuracy, style, label=title(method), markersize=3)
            right.plot(sizes, error, style, markersize=3)
        left.set(title=f"USPS, {constraint}", ylabel="Accuracy", xticks=sizes)
        right.set(title=f"USPS, {constraint}", ylabel="Error (%)")
    axes[0, 0].legend()
    for axis in axes[1]:
        axis.set_xlabel("Rows")
    figure.savefig(DOCS / "figures/gaussian-usps.png", dpi=100)
    accuracy, _, seconds = median("usps", 5, "energy", 0, 11)
    write_section(
        PAGE,
        "usps",
        f"With 11 rows at β = 0 the median accuracy is {accuracy:.4f}, and a design takes {seconds:.1f} CPU seconds. "
        "The paper has 0.9131 at rank 11.",
    )


def ranks():
    sections = []
    for data, number, rows, seeds in (("satellite", 7, 36, SEEDS), ("usps", 8, 24, [0])):
        cases = [("energy", beta) for beta in (0.01, 0.03, 0.1, 0.3, 0.6, 0.8)]
        cases += [(constraint, beta) for constraint in ("energy", "fixed_energy") for beta in RANKS[data]]
        results = defaultdict(list)
        for constraint, beta in cases:
            for seed in seeds:
                mixture = fitted(data, 5, seed)
                found = design_projection(mixture, rows, beta, constraint, noise=NOISE, steps=200, seed=seed)
                singular = np.linalg.svdvals(found.matrix)
                accuracies = [score(data, mixture, matrix)[0] for matrix in (found.matrix, found.reduced)]
                results[constraint, beta].append([found.rank, np.sum(singular > singular[0] / 10), *accuracies])
        lines = []
        for (constraint, beta), values in results.items():
            rank, by_rule, full, reduced = np.median(values, axis=0)
            paper = RANKS[data].get(beta)
            shown = f"**{reduced:.4f}**" if paper and reduced < paper[2] else f"{reduced:.4f}"
            theirs = "{}, {:.4f}, {:.4f}".format(*paper) if paper else ""
            lines.append([constraint, beta, int(rank), int(by_rule), f"{full:.4f}", shown, theirs])
        header = [
            "Constraint",
            "β",
            "Rank",
            "Rank by the 10% rule",
            "Accuracy",
            "Reduced",
            "Paper: rank, accuracy, reduced",
        ]
        heading = f"Table {number}: {data}, from {rows} rows, {len(seeds)} seed(s)"
        sections.append(f"#### {heading}\n\n{table(header, lines)}")
    write_section(PAGE, "ranks", "\n\n".join(sections))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (satellite, usps, ranks)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
