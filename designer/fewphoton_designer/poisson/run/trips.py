"""What to play on one trip to the instrument, weighing photons against time on the clock."""

from bisect import bisect_left
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.poisson.design.plan import Design
from fewphoton_designer.poisson.design.trials import closed_form_trials
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector
from fewphoton_designer.poisson.run.tracker import Tracker
from fewphoton_designer.poisson.timing import Exposures, Timing

# Set by trial on the photons and the clock times of `tests.benchmarks.photons`.
STEP_NATS = 0.15  # a finer step saves no more photons
LEAST_GROWTH = 0.025  # of the exposure so far, so that a hard sample takes a bounded number of trips
CYCLE_GROWTH = 0.12  # the same for trips of a whole cycle of masks
MOST_SORTING_MASKS = 6
TWO_PASSES_FROM_S = 0.02  # nothing bleaches or is swapped in less
TWO_PASSES_FROM_SWITCHES = 30  # the exposure, in units of the time that a second pass adds
OPENING_DRAWS = 800
LARGE_LIBRARY = 100  # beyond it the trials are rougher, or the first run would wait seconds for them
MOST_OPENING_MASKS = 16
FREE_TRIP_SHARE = 0.02  # of a typical sample's exposure; a shorter round trip is not worth planning for
NATS_A_MASK = 0.5  # that a mask should earn before the next takes its place on a trip


def there_and_back(mask: Ints, dwell_s: Floats, timing: Timing) -> Exposures:
    """Each mask twice, the second time in reverse order, which cancels a steady drift. Once, if that costs much."""
    cheap = dwell_s.sum() > max(TWO_PASSES_FROM_S, TWO_PASSES_FROM_SWITCHES * len(mask) * timing.entry_cost_s)
    twice = cheap & (dwell_s >= 2 * (timing.min_dwell_s + timing.time_step_s))
    first_s = np.where(twice, timing.playable(dwell_s / 2), dwell_s)
    return Exposures(np.append(mask, mask[twice][::-1]), np.append(first_s, (dwell_s - first_s)[twice][::-1]))


def trip_length_s(overhead_s: float, to_go_s: float) -> float:
    """Longer trips pay the overhead less often, and shorter ones overshoot less."""
    return float(min(np.sqrt(overhead_s * to_go_s), 4 * to_go_s))


class Opening(NamedTuple):
    typical_s: float  # the exposure that settles a typical sample by the sorting masks
    trip: Exposures  # the quickest first trip made of them


@lru_cache(maxsize=16)
def opening(model: Model, design: Design, detector: Detector, timing: Timing, confidence: float) -> Opening:
    """From trials of the plan's sorting masks at a range of exposures."""
    by_dwell = np.argsort(-design.sorting_dwell_s)[:MOST_OPENING_MASKS]
    is_large = len(model.chemicals) > LARGE_LIBRARY

    def plan(count: int, exposure_s: float) -> Exposures:
        mask = np.sort(by_dwell[:count])
        return Exposures(mask, timing.shared_out(design.sorting_dwell_s[mask], exposure_s))

    def unsettled(mask: Ints, dwell_s: Floats) -> float:
        draws = OPENING_DRAWS // 4 if is_large else OPENING_DRAWS
        chances = closed_form_trials(model, detector, design.bank[mask], dwell_s, draws, 0, searching=is_large)[1]
        return float(np.mean(chances.max(1) < confidence))

    whole, shares = np.arange(len(design.sorting_dwell_s)), design.sorting_dwell_s / design.sorting_dwell_s.sum()
    exposures_s = 30 / np.median(model.mean_hz.sum(1)) * 2.0 ** np.arange(13)
    typical_s = exposures_s[
        bisect_left(exposures_s[:-1], True, key=lambda each: unsettled(whole, shares * each) <= 0.5)
    ]
    if timing.round_trip_s < FREE_TRIP_SHARE * typical_s:
        return Opening(typical_s, plan(len(by_dwell), typical_s))

    def clock_s(trip: Exposures) -> float:
        further_s = timing.clock_s(np.full(2, max(timing.min_dwell_s, typical_s)))
        return float(timing.clock_s(trip.dwell_s) + unsettled(trip.mask, trip.dwell_s) * further_s)

    counts = np.unique(np.geomspace(min(2, len(by_dwell)), len(by_dwell), 3 if is_large else 6).round().astype(int))
    best_s, best = np.inf, plan(len(by_dwell), typical_s)
    for power, count in product(np.arange(-1, 6, 1 if is_large else 0.5), counts):
        trip = plan(count, typical_s * 2.0**power)
        if timing.clock_s(trip.dwell_s) < best_s and (taken_s := clock_s(trip)) < best_s:
            best_s, best = taken_s, trip
    return Opening(typical_s, best)


def sorting_trip(tracker: Tracker, timing: Timing, confidence: float, elapsed_s: float, longest_s: float) -> Exposures:
    """The masks that most quickly part the leading chemical from its rivals."""
    candidates, chances, rates_hz = tracker.contenders()
    nats_hz = tracker.evidence_rates_hz(candidates, chances, rates_hz)
    best_hz, to_go = nats_hz.max(), max(logit(confidence) - logit(min(chances[0], confidence)), 0) + 1
    length_s = max(
        STEP_NATS / best_hz,
        LEAST_GROWTH * elapsed_s,
        trip_length_s(timing.overhead_s(1), to_go / best_hz),
    )
    length_s = min(length_s, longest_s)
    entry_s = timing.min_dwell_s + timing.entry_cost_s
    count = int(np.clip(min(length_s * best_hz / NATS_A_MASK, 2 + length_s / entry_s / 2), 1, MOST_SORTING_MASKS))
    if timing.round_trip_s > 4 * entry_s and timing.min_dwell_s * best_hz > NATS_A_MASK:
        count = max(count, 2)
    dwell_s, masks = max(length_s / count, timing.min_dwell_s), [int(nats_hz.argmax())]
    while len(masks) < count:
        if len(masks) % 2 == 0:
            # The rivals that the last two masks will have dealt with make way for the others.
            roots = np.sqrt(rates_hz[:, masks[-2:]] * dwell_s)
            rivals = chances[1:] * np.exp(-np.minimum(((roots[1:] - roots[0]) ** 2).sum(1) / 2, 30))
            chances = np.append(chances[0], rivals / rivals.sum() * (1 - chances[0] + 1e-12))
            nats_hz = tracker.evidence_rates_hz(candidates, chances, rates_hz)
            masks.append(int(nats_hz.argmax()))
        else:
            # One mask alone is soon explained by brightness, so its partner is one that leans the other way.
            brighter = rates_hz[0] * chances[1:].sum() > chances[1:] @ rates_hz[1:]
            masks.append(int(np.argmax(nats_hz * np.where(brighter == brighter[masks[-1]], 1e-6, 1))))
    return Exposures(np.array(masks), timing.playable(np.full(count, dwell_s)))
