"""Photons and time on the clock to a right answer, for every method, beside the limit.

python -m tests.benchmarks.photons
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from fewphoton_designer import poisson
from tests.benchmarks import libraries, pages
from tests.benchmarks.libraries import BRIGHTNESS_SPREAD, DETECTOR, RATE_HZ, STEADY

DLPC900_LIKE = poisson.Timing(min_dwell_s=105e-6, time_step_s=1e-6, switch_time_s=105e-6, round_trip_s=2e-3)
ACCURACY, CONFIDENCE, MASKS, RUNS = 0.95, 0.99, 10, 1500
STEP_SIZES = (3, 10, 30, 100, 300)
CLOCK_RUNS = 520


def plain_posterior(library, counts, means):
    """A judge that shares nothing with the product: each training spectrum a hypothesis, of gamma brightness."""
    shape, member = BRIGHTNESS_SPREAD**-2, library.train.labels[:, None] == np.unique(library.train.labels)
    log_evidence = counts @ np.log(means + 1e-12).T - (shape + counts.sum(1, keepdims=True)) * np.log(
        shape + means.sum(1)
    )
    return softmax(log_evidence - np.log(member @ member.sum(0)), axis=1) @ member


def exposure_for_accuracy(library, rates_of):
    """`rates_of` gives the counts that spectra would give in one second of the whole plan."""
    samples, bounds = library.test.draw(6000, np.random.default_rng(0)), [1e-5, 30.0]
    for _ in range(11):
        exposure_s = np.sqrt(bounds[0] * bounds[1])
        counts = np.random.default_rng(1).poisson(rates_of(samples.spectra_hz) * exposure_s)
        chances = plain_posterior(library, counts, rates_of(library.train.spectra_hz) * exposure_s)
        bounds[int(np.mean(np.unique(samples.labels)[chances.argmax(1)] == samples.labels) >= ACCURACY)] = exposure_s
    return bounds[1]


def ideal_stopping_exposure(library):
    """For a spectrometer with no dark counts that records every photon's channel, and looks after each one."""
    rng, stopped_s = np.random.default_rng(0), []
    for spectrum_hz in library.test.draw(RUNS, rng).spectra_hz:
        counts, elapsed_s = np.zeros((1, len(spectrum_hz))), 0.0
        while plain_posterior(library, counts, library.train.spectra_hz * elapsed_s).max() < CONFIDENCE:
            step_s = max(1 / RATE_HZ, elapsed_s / 30)
            counts, elapsed_s = counts + rng.poisson(spectrum_hz * step_s), elapsed_s + step_s
        stopped_s.append(elapsed_s)
    return np.mean(stopped_s)


def judging_s(model, design, library):
    """The computer's share of a fixed run."""
    spectra_hz = library.test.draw(50, np.random.default_rng(4)).spectra_hz
    runs = libraries.measure(model, design, spectra_hz, "fixed", max_exposure_s=100, closed_set=True)
    return np.mean(runs.clock_s - runs.exposure_s)


def fixed_plan(library, model, **goal):
    """Photons, and milliseconds on the clock, for the accuracy aimed at."""
    design = poisson.design_masks(model, DETECTOR, libraries.NO_DELAYS, poisson.DesignGoal(**goal))
    shares = design.dwell_s / design.dwell_s.sum()
    exposure_s = exposure_for_accuracy(
        library, lambda spectra_hz: libraries.rates_hz(design.masks, spectra_hz) * shares
    )
    # The other methods' usual decoders take next to no time.
    computing_s = 0 if "method" in goal else judging_s(model, design, library)
    return exposure_s * RATE_HZ, 1e3 * (DLPC900_LIKE.clock_s(DLPC900_LIKE.shared_out(shares, exposure_s)) + computing_s)


def methods(library):
    model, samples = library.model(**STEADY), library.test.draw(RUNS, np.random.default_rng(2))
    goal = {"n_masks": MASKS, "target_accuracy": ACCURACY}
    design = poisson.design_masks(model, DETECTOR, libraries.NO_DELAYS, poisson.DesignGoal(**goal))
    plan = partial(fixed_plan, library, model, exposure_s=design.dwell_s.sum())
    found = {
        "Raster scan": plan(method="raster", exposure_s=1.0),
        "Hadamard": plan(method="hadamard", exposure_s=1.0),
        "10 random masks": sorted(plan(method="random", seed=seed) for seed in range(3))[1],
        "Optimised binary filters": plan(method="ob"),
        "The paper's recipe, best step size": min(plan(method="paper", step_size=size) for size in STEP_SIZES),
        "10 designed masks": plan(n_masks=MASKS),
        "Ideal spectrometer": (exposure_for_accuracy(library, lambda spectra_hz: spectra_hz) * RATE_HZ, None),
    }
    for mode in ("sequential", "adaptive"):
        runs = libraries.measure(model, design, samples.spectra_hz, mode, closed_set=True)
        timed = libraries.measure(model, design, samples.spectra_hz[:CLOCK_RUNS], mode, DLPC900_LIKE, closed_set=True)
        found[mode.title()] = runs.exposure_s.mean() * RATE_HZ, 1e3 * timed.clock_s.mean()
    found["Ideal spectrometer, stopping"] = ideal_stopping_exposure(library) * RATE_HZ, None
    return found, np.mean(runs.field("best_match") == samples.labels), runs.exposure_s.std() * RATE_HZ / RUNS**0.5


def on_the_clock(rate_hz):
    library = libraries.solvents().at(rate_hz)
    model, samples = library.model(**STEADY), library.test.draw(CLOCK_RUNS, np.random.default_rng(3))
    goals = [poisson.DesignGoal(count, closed_set=True, max_exposure_s=100) for count in (None, 2, 3, 4, 6, 10)]
    designs = [poisson.design_masks(model, DETECTOR, DLPC900_LIKE, goal) for goal in goals]

    def mean_clock_s(design, mode):
        return libraries.measure(
            model, design, samples.spectra_hz, mode, DLPC900_LIKE, 100, closed_set=True
        ).clock_s.mean()

    fixed = min(mean_clock_s(design, "fixed") for design in designs if design.target_met)
    sequential = min(mean_clock_s(design, "sequential") for design in designs if design.target_met)
    adaptive = mean_clock_s(designs[0], "adaptive")
    ratio = adaptive / min(fixed, sequential)
    return [f"{rate_hz:,.0f}", *(f"{1e3 * each:,.1f}" for each in (fixed, sequential, adaptive)), f"{ratio:.2f}"]


def plot(names, columns):
    figure, axes = pages.panels(1, len(names), sharey=True)
    for panel, name, (found, *_) in zip(axes, names, columns, strict=True):
        colours = [
            "0.75" if "Ideal" in way else "C0" if way in ("10 designed masks", "Sequential", "Adaptive") else "0.4"
            for way in found
        ]
        panel.bar_label(
            panel.barh(list(found), [photons for photons, _ in found.values()], color=colours), fmt="{:,.0f}", padding=2
        )
        panel.set(title=name, xscale="log", xlim=(10, 3e6), xlabel="Photons at the mirrors (simulated)")
    axes[0].invert_yaxis()
    figure.savefig(pages.DOCS / "figures" / "photons.png", dpi=100)


if __name__ == "__main__":
    cases = [libraries.solvents(), libraries.sugars(), libraries.compounds()]
    with ProcessPoolExecutor(2, initializer=threadpool_limits, initargs=(1,)) as pool:
        columns, clocks = pool.map(methods, cases[::-1]), pool.map(on_the_clock, [1e3, 1e5, 1e7])
        columns, clocks = list(columns)[::-1], list(clocks)
    names = [case.name for case in cases]
    rows = [
        [
            way,
            *(
                f"{found[way][0]:,.0f}" + (f" ({found[way][1]:,.0f} ms)" if found[way][1] else "")
                for found, *_ in columns
            ),
        ]
        for way in columns[0][0]
    ]
    ideal = [found["Ideal spectrometer, stopping"][0] for found, *_ in columns]
    over = [
        f"{found['Adaptive'][0] / least:.1f} ± {error / least:.1f}"
        for (found, _, error), least in zip(columns, ideal, strict=True)
    ]
    rows += [
        ["Adaptive over that ideal", *over],
        ["Adaptive accuracy", *(f"{accuracy:.3f}" for _, accuracy, _ in columns)],
    ]
    pages.write_section("results.md", "photons", pages.table(["", *names], rows))
    header = ["Photons a second", "Best fixed, ms", "Best sequential, ms", "Adaptive, ms", "Adaptive over the best"]
    pages.write_section("results.md", "clock", pages.table(header, clocks))
    plot(names, columns)
