"""Times one version of the designer on one library, for `tests.benchmarks.computing`. It prints JSON.

It is run as a script with that version on the path, so it may use only what every version has.
"""

import json
import pickle
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

from fewphoton_designer import poisson

# The simulator's defaults.
DETECTOR = poisson.Detector(dark_rate_hz=200, leakage=0.003, dead_time_s=2.8e-8, afterpulsing=0.005)
TIMING = poisson.Timing(min_dwell_s=105e-6, time_step_s=1e-6, switch_time_s=105e-6, round_trip_s=2e-3)
RUNS, ROWS = 65, 500


def timed(call):
    started = time.process_time()
    return call(), time.process_time() - started


def counted(rates_hz, dwell_s, rng):
    return rng.poisson(rates_hz / (1 + DETECTOR.dead_time_s * rates_hz) * (1 + DETECTOR.afterpulsing) * dwell_s)


def rates_of(masks, spectra_hz):
    return spectra_hz @ np.where(masks, 1, DETECTOR.leakage).T + DETECTOR.dark_rate_hz


def measured(model, design, spectrum_hz, rng):
    """The name, and the instrument's time."""
    run = poisson.Measurement(model, design, DETECTOR, TIMING, "adaptive", poisson.Criteria(), 10)
    rates_hz, clock_s = rates_of(design.bank, spectrum_hz), 0
    while (trip := run.next_exposures()) is not None:
        run.record(trip, counted(rates_hz[trip.mask], trip.dwell_s, rng))
        clock_s += TIMING.clock_s(trip.dwell_s)
    return run.result().chemical, clock_s


def model_of(edges_cm1, labels, spectra_hz):
    shift_cm1 = (edges_cm1[1:] + edges_cm1[:-1]) / 2
    spectra = [poisson.Spectrum(label, shift_cm1, y) for label, y in zip(labels.tolist(), spectra_hz, strict=True)]
    return poisson.learn_model(spectra, poisson.Channels(edges_cm1), poisson.ModelOptions())


def figures(edges_cm1, labels, spectra_hz):
    model, rng = model_of(edges_cm1, labels, spectra_hz), np.random.default_rng(0)
    design, design_s = timed(lambda: poisson.design_masks(model, DETECTOR, TIMING, poisson.DesignGoal()))
    model = poisson.Model.from_arrays(model.to_arrays())  # as a service loads it, with nothing worked out yet
    rows = np.resize(rng.permutation(len(labels)), RUNS)
    runs, runs_s = zip(
        *(timed(lambda row=row: measured(model, design, spectra_hz[row], rng)) for row in rows), strict=True
    )
    names, clocks_s = map(np.array, zip(*runs, strict=True))
    counts = counted(rates_of(design.masks, spectra_hz[rng.integers(len(labels), size=ROWS)]), design.dwell_s, rng)
    exposures = poisson.Exposures(np.arange(len(design.masks)), design.dwell_s)
    return {
        "design_s": design_s,
        "first_run_s": runs_s[0],
        "run_s": np.mean(runs_s[1:]),
        "instrument_s": clocks_s[1:].mean(),
        "right": np.mean(names == labels[rows]),
        "row_s": timed(lambda: poisson.infer(model, DETECTOR, design.masks, exposures, counts))[1] / ROWS,
    }


if __name__ == "__main__":
    with threadpool_limits(1):
        print(json.dumps(figures(*pickle.load(sys.stdin.buffer))))
