"""How long the designer takes and how much memory it needs.

python -m tests.benchmarks.speed
"""

import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from fewphoton_designer import poisson
from tests.benchmarks import libraries, pages
from tests.benchmarks.libraries import DETECTOR, NO_DELAYS, STEADY

TEN_MASKS = poisson.DesignGoal(n_masks=10, exposure_s=0.01)


def timed(call, *arguments):
    started = time.process_time()
    return call(*arguments), time.process_time() - started


def design_s(model, goal=TEN_MASKS):
    return timed(poisson.design_masks, model, DETECTOR, NO_DELAYS, goal)[1]


def step_s(library, model):
    """The median time to take one trip's counts and choose the next exposure."""
    design, rng, taken_s = poisson.design_masks(model, DETECTOR, NO_DELAYS, TEN_MASKS), np.random.default_rng(0), []
    for bank_hz in libraries.rates_hz(design.bank, library.test.draw(74, rng).spectra_hz):
        run = poisson.Measurement(model, design, DETECTOR, NO_DELAYS, "adaptive", poisson.Criteria(closed_set=True), 1)
        while (trip := run.next_exposures()) is not None:
            taken_s.append(timed(run.record, trip, rng.poisson(bank_hz[trip.mask] * trip.dwell_s))[1])
    return np.median(taken_s)


def classified_a_second(library, model):
    design, rng = poisson.design_masks(model, DETECTOR, NO_DELAYS, TEN_MASKS), np.random.default_rng(0)
    rates_hz = libraries.rates_hz(design.masks, library.test.draw(2000, rng).spectra_hz)
    counts = rng.poisson(np.tile(rates_hz * design.dwell_s, (100, 1)))
    return len(counts) / timed(poisson.classify, model, DETECTOR, design.masks, design.dwell_s, counts)[1]


def five_hundred():
    library = libraries.spliced(500)
    model, samples = library.model(), library.test
    design, taken_s = timed(poisson.design_masks, model, DETECTOR, NO_DELAYS, TEN_MASKS)
    named = libraries.measure(model, design, samples.spectra_hz[:20]).field("chemical")
    return taken_s, np.mean(named == samples.labels[:20]), np.mean((named != "") & (named != samples.labels[:20]))


def with_peak_memory(call):
    with ProcessPoolExecutor(1) as pool:
        future, peak = pool.submit(call), 0
        while not future.done():
            peak = max([peak, *(child.memory_info().rss for child in psutil.Process().children())])
            time.sleep(0.2)
        return future.result(), peak


def measurements():
    solvents, fine, compounds = libraries.solvents(), libraries.solvents(2560), libraries.compounds()
    for options in (STEADY, {}):
        few, many = solvents.model(**options), compounds.model(**options)
        base_s = design_s(few)
        yield {
            "Design 10 masks, 13 chemicals": f"{base_s:.1f} s",
            "The same on 2,560 channels": f"{design_s(fine.model(**options)) / base_s:.1f} times as long",
            "Design 10 masks, 74 chemicals": f"{design_s(many):.1f} s",
            "Update and choose, 74 chemicals (median)": f"{1e3 * step_s(compounds, many):.2f} ms",
            "`classify`, 13 chemicals and 10 masks": f"{classified_a_second(solvents, few):,.0f} rows a second",
        }


if __name__ == "__main__":
    with threadpool_limits(1):
        (taken_s, right, wrong), peak = with_peak_memory(five_hundred)
        steady, default = measurements()
    table = pages.table(["", "Steady model", "Default model"], [[name, steady[name], default[name]] for name in steady])
    large = (
        f"With 500 synthetic chemicals a design of 10 masks takes {taken_s:.0f} s, with a peak of {peak / 1e6:.0f} MB. "
        f"Of 20 default runs, {right:.0%} were named rightly and {wrong:.0%} wrongly."
    )
    pages.write_section("results.md", "speed", f"{table}\n\n{large}")
