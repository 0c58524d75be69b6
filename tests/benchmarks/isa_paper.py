"""Sets the subspace analysis beside the poster, and measures the audit, in docs/independence.md.

Name parts to run only those.
"""

import sys
import time
import timeit

import numpy as np
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from fewphoton_designer.independence import (
    ProjectionEnsemble,
    all_k_independent,
    amari_index,
    entropy_cost,
    fast_ica,
    geometric,
    greedy_swaps,
    group_components,
    hinton_svg,
    neighbour_entropy,
    separate,
    spherical,
)
from tests.benchmarks.pages import DOCS, panels, table, write_section
from tests.benchmarks.toy_instrument import ToyInstrument

PAGE = "independence.md"
SEEDS = range(10)
SAMPLES = [3000, 10_000, 30_000, 100_000]
FAILURE = 0.1  # One misplaced pair of components gives 0.14 at d = 50, and more below.


def pair(source, *kinds):
    return lambda dimension, samples, rng: [source(kind, dimension, samples, rng) for kind in kinds]


SOURCES = {
    "spherical": pair(spherical, "exponential", "lognormal"),
    "sphere and diagonals": pair(geometric, "sphere", "diagonals"),
    "broken line and edges": pair(geometric, "broken_line", "edges"),
}


def mixed(groups, rng):
    """Observations, and the Gaussian random matrix that mixed them from the groups, each made white first."""
    white = []
    for group in groups:
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(group.T)))
        white.append((group - group.mean(axis=0)) @ (axes / np.sqrt(variances) @ axes.T))
    sources = np.hstack(white)
    mixing = rng.standard_normal((sources.shape[1],) * 2)
    return sources @ mixing.T, mixing


def accuracy():
    figure, axes = panels(1, 3, sharey=True)
    lines = []
    for axis, (name, source) in zip(axes, SOURCES.items(), strict=True):
        for d in (2, 10, 20, 50):
            errors, seconds = np.empty((2, len(SAMPLES), len(SEEDS)))
            for size, seed in np.ndindex(errors.shape):
                rng = np.random.default_rng(seed)
                observations, mixing = mixed(source(d, SAMPLES[size], rng), rng)
                began = time.process_time()
                product = separate(observations, [d, d], seed=seed).unmixing @ mixing
                seconds[size, seed], errors[size, seed] = time.process_time() - began, amari_index(product, [d, d])
            if (name, d) == ("sphere and diagonals", 10):
                (DOCS / "figures/isa-hinton.svg").write_text(hinton_svg(product, [d, d]), encoding="utf-8")
            low, middle, high = np.percentile(errors, [25, 50, 75], axis=1)
            axis.loglog(SAMPLES, middle, "o-", label=f"d = {d}", markersize=3)
            axis.fill_between(SAMPLES, low, high, alpha=0.2)
            power = -np.polyfit(np.log(SAMPLES), np.log(middle), 1)[0]
            failures = np.sum(errors[-1] > FAILURE)
            lines.append([name, d, f"{middle[-1]:.4f}", failures, f"{power:.2f}", f"{np.median(seconds[-1]):.1f}"])
        axis.set(title=name, xlabel="Samples")
    axes[0].set_ylabel("Amari index (median and quartiles)")
    axes[0].legend()
    figure.savefig(DOCS / "figures/isa-accuracy.png", dpi=90)
    header = ["Sources", "d", "Median index", "Failures in 10", "Power c", "CPU seconds"]
    write_section(PAGE, "accuracy", table(header, lines))


def searches():
    """What each way of grouping makes of the same FastICA components."""
    cases = {f"{name}, d = 10": (source, 10) for name, source in SOURCES.items()}
    cases["all-4-independent"] = (lambda d, samples, rng: [all_k_independent(d - 1, samples, rng) for _ in range(2)], 5)
    lines = []
    for name, (source, d) in cases.items():
        errors = []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            observations, mixing = mixed(source(d, 30_000, rng), rng)
            unmixing = fast_ica(observations, seed)
            components = observations @ unmixing.T
            groupings = [
                group_components(components, [d, d], search="ncut", seed=seed),
                group_components(components, [d, d], search="ncut", dependence="kcca", seed=seed),
                greedy_swaps(entropy_cost(components, seed=seed), np.repeat([0, 1], d)),
                group_components(components, [d, d], search="greedy", seed=seed),
                group_components(components, [d, d], search="cross_entropy", seed=seed),
            ]
            errors.append([amari_index(unmixing[np.argsort(each)] @ mixing, [d, d]) for each in groupings])
        lines.append([name, *(f"{np.median(each):.3f} ({np.sum(each > FAILURE)})" for each in np.transpose(errors))])
    header = ["Sources", "NCut", "NCut on KCCA", "Greedy alone", "NCut, then greedy", "NCut, then cross-entropy"]
    write_section(PAGE, "searches", table(header, lines))


def speed():
    def milliseconds(function, *arguments, repeat=1):
        return 1000 * np.median(
            timeit.repeat(lambda: function(*arguments), timer=time.process_time, repeat=repeat, number=1)
        )

    group = spherical("exponential", 20, 100_000, np.random.default_rng(0))
    line = milliseconds(ProjectionEnsemble(group).cost, range(20), repeat=50)
    costs = {
        "Ensemble, projected to 1 dimension (spacings)": line,
        "Ensemble, projected to 5 dimensions (neighbours)": milliseconds(
            ProjectionEnsemble(group, dimension=5).cost, range(20), repeat=3
        ),
        "Neighbours in 20 dimensions, in batches of 2,000": milliseconds(
            lambda: [neighbour_entropy(batch) for batch in np.split(group, 50)]
        ),
        "Neighbours in 20 dimensions, all samples at once (100 × the search for 1% of them)": 100
        * milliseconds(KDTree(group).query, group[::100], [4]),
    }
    lines = [[name, f"{cost:,.1f}", f"{cost / line:,.0f}"] for name, cost in costs.items()]
    write_section(PAGE, "speed", table(["Cost", "CPU ms", "Ratio to the first"], lines))


def audit():
    cases = {
        "None": ({}, 300),
        "None; every sample at twice the usual brightness": ({"brightness": 2}, 100),
        "Axis shifted by 1 channel": ({"shift": 1}, 40),
        "Axis shifted by 2 channels": ({"shift": 2}, 40),
        "Axis shifted by 3 channels": ({"shift": 3}, 40),
        "Stray light, 0.2 of the signal": ({"stray": 0.2}, 40),
        "Stray light, 0.5 of the signal": ({"stray": 0.5}, 40),
    }
    lines = []
    for name, (faults, count) in cases.items():
        audits = [ToyInstrument(seed).audit(runs=20, **faults) for seed in range(count)]
        bits = np.mean([[each.measured_bits, each.predicted_bits, each.divergence_bits] for each in audits], axis=0)
        lines.append([name, f"{sum(each.stale for each in audits)} of {count}", *(f"{value:.2f}" for value in bits)])
    write_section(
        PAGE, "audit", table(["Fault", "Flagged", "Measured bits", "Predicted bits", "Divergence, bits"], lines)
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, searches, speed, audit)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
