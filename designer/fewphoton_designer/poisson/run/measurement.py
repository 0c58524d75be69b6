"""One run, as a state machine: it hands out exposures, takes their counts, and knows when it is over."""

import numpy as np
from numpy.typing import ArrayLike

from fewphoton_designer.arrays import Floats, Ints
from fewphoton_designer.errors import InputError
from fewphoton_designer.poisson.design.plan import Design
from fewphoton_designer.poisson.inference.counts import checked_counts, sum_by_mask
from fewphoton_designer.poisson.inference.results import Result
from fewphoton_designer.poisson.inference.verdicts import Identification, Quantification, check_plan, judge
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector, is_saturated
from fewphoton_designer.poisson.options import Criteria, Mode
from fewphoton_designer.poisson.run import trips
from fewphoton_designer.poisson.run.checking_trips import checking_trip
from fewphoton_designer.poisson.run.tracker import Tracker
from fewphoton_designer.poisson.timing import Exposures, Timing

CHECK_FROM = 0.9  # the leader's chance at which checking begins; checking goes on to sort as well
LOOK_FOR_LIGHT_FROM = 0.3  # chance that there is none
CYCLES_A_PLAN = 6


class Measurement:
    """Everything that it does follows from what was recorded, so replaying the trips rebuilds it."""

    def __init__(
        self,
        model: Model,
        design: Design,
        detector: Detector,
        timing: Timing,
        mode: Mode,
        criteria: Criteria,
        max_exposure_s: float,
    ) -> None:
        if not 0 < criteria.confidence < 1:
            raise InputError("confidence must be between 0 and 1.")
        self._adaptive = mode == "adaptive" and model.task == "identify"
        least_s = (
            design.dwell_s.sum()
            if mode == "fixed"
            else timing.min_dwell_s * (1 if self._adaptive else len(design.dwell_s))
        )
        if not max_exposure_s >= least_s * (1 - 1e-9):
            raise InputError(f"In {mode} mode this design takes at least {least_s:g} s. Raise max_exposure_s to that.")
        self._model, self._design, self._detector, self._timing = model, design, detector, timing
        self._mode, self._criteria, self._max_exposure_s = mode, criteria, max_exposure_s
        self._played = Exposures(np.zeros(0, int), np.zeros(0))
        self._counts = np.zeros(0)
        self._elapsed_s = self._judged_at_s = 0.0
        self._judgement: Identification | Quantification | None = None  # of everything recorded, once asked for
        self._tracker = (
            Tracker(model, design, detector, criteria.closed_set)
            if mode != "fixed" and model.task == "identify"
            else None
        )
        self._checking = self._replayed = False
        self._cycles = 0
        self._next = self._first_trip()

    def next_exposures(self) -> Exposures | None:
        """Indices into the design's bank, or None when the run is over."""
        return self._next

    def record(self, exposures: Exposures, counts: ArrayLike) -> None:
        """The raw counts of one trip, with the dwell times that were really used."""
        check_plan(self._model, self._design.bank, exposures)
        row = checked_counts(counts, len(exposures))[0]
        self._played = Exposures(
            np.append(self._played.mask, exposures.mask), np.append(self._played.dwell_s, exposures.dwell_s)
        )
        self._counts = np.append(self._counts, row)
        self._elapsed_s, self._judgement = float(self._played.dwell_s.sum()), None
        if self._tracker:
            for mask, photons, live_s in zip(
                exposures.mask, *self._detector.corrected(row, exposures.dwell_s), strict=True
            ):
                self._tracker.update(mask, photons, live_s)
        saturated = is_saturated(self._detector, row, exposures.dwell_s) and self._judged().reason(0) == "saturated"
        self._next = None if self._mode == "fixed" or saturated else self._within_limit(self._plan())

    @property
    def belief(self) -> Floats:
        """Each chemical's chance so far, strangers aside; for a mixture, its fraction."""
        if self._tracker:
            return self._tracker.chances[: len(self._model.chemicals)]
        if not len(self._played):
            return self._model.priors
        judgement = self._judged()
        belief: Floats = (
            judgement.fraction[0] if isinstance(judgement, Quantification) else judgement.probabilities[0, :-1]
        )
        return belief

    @property
    def progress(self) -> float:
        """Only a rough guide, as the run's length is not known beforehand."""
        expected_s = min(self._design.dwell_s.sum(), self._max_exposure_s) / 3
        return 1.0 if self._next is None else self._elapsed_s / (self._elapsed_s + expected_s)

    def result(self) -> Result:
        if not len(self._played):
            raise InputError("Nothing has been measured yet.")
        return next(self._judged().results())

    def _judged(self) -> Identification | Quantification:
        if self._judgement is None:
            counts = sum_by_mask(self._detector, self._design.bank, self._played, self._counts[None])
            self._judgement = next(judge(self._model, counts, self._criteria))
        return self._judgement

    def _opening(self) -> tuple[float, Exposures]:
        return trips.opening(self._model, self._design, self._detector, self._timing, self._criteria.confidence)

    def _first_trip(self) -> Exposures | None:
        if self._mode == "fixed":
            return trips.there_and_back(np.arange(len(self._design.dwell_s)), self._design.dwell_s, self._timing)
        if not self._adaptive:
            return self._within_limit(self._cycle())
        typical_s, opening = self._opening()
        costly_trips = self._timing.round_trip_s > typical_s / 5
        return self._within_limit(opening if costly_trips else self._sorting())

    def _plan(self) -> Exposures | None:
        if not self._due():
            return self._sorting() if self._adaptive else self._cycle()
        judgement, self._judged_at_s = self._judged(), self._elapsed_s
        if judgement.is_final(0):
            return self._replay() if judgement.reason(0) == "no_match" else None
        if not isinstance(judgement, Identification) or not self._tracker:
            return self._cycle()
        log_candidates = judgement.posterior.log_candidates[0, : len(self._tracker.log_weights)]
        self._tracker.log_weights = np.maximum(log_candidates, log_candidates.max() - 25)
        self._checking = judgement.stranger[0] > np.sort(judgement.probabilities[0])[:-1].sum()
        if judgement.posterior.no_light[0] > LOOK_FOR_LIGHT_FROM:
            return self._look_for_light()
        if self._adaptive and not self._checking:
            return self._sorting()
        if not self._adaptive or not self._design.check_masks.size:
            return self._cycle()
        trip = checking_trip(self._design, self._timing, judgement, self._played)
        return None if trip is None else self._in_turn(trip.mask, trip.dwell_s)

    def _due(self) -> bool:
        """Whether the full posterior might now end the run or change its course."""
        if not self._tracker or self._checking:
            return True
        first_check = not self._criteria.closed_set and not self._judged_at_s
        threshold = self._criteria.confidence * (CHECK_FROM if first_check else 1)
        overdue = self._elapsed_s > max(2 * self._judged_at_s, 3 * self._opening()[0])
        return bool(overdue or self._tracker.chances.max() >= threshold)

    def _sorting(self) -> Exposures:
        assert self._tracker
        longest_s = max(self._elapsed_s, self._opening()[0] / 4, self._timing.round_trip_s)
        return trips.sorting_trip(self._tracker, self._timing, self._criteria.confidence, self._elapsed_s, longest_s)

    def _cycle(self) -> Exposures:
        """The whole plan once, short enough that a drifting laser lights all its masks alike."""
        dwell_s, timing = self._design.dwell_s, self._timing
        to_go_s = dwell_s.sum()
        if self._tracker and self._criteria.closed_set:
            to_go_s = 2 * self._opening()[0] * dwell_s.sum() / self._design.sorting_dwell_s.sum()
        overhead_s = timing.clock_s(0 * dwell_s)
        length_s = max(
            min(to_go_s, dwell_s.sum()) / CYCLES_A_PLAN,
            trips.CYCLE_GROWTH * self._elapsed_s,
            trips.trip_length_s(2 * overhead_s, to_go_s),
        )
        dwell_s = timing.shared_out(dwell_s, min(length_s, self._max_exposure_s - self._elapsed_s))
        return self._in_turn(np.arange(len(dwell_s)), dwell_s)

    def _look_for_light(self) -> Exposures:
        """The brightest mask against the darkest, which needs no trust in the dark rate."""
        self._checking = True
        masks = self._design.bank if self._adaptive else self._design.masks
        light_hz = masks @ (self._model.priors @ self._model.mean_hz[:-1])
        dwell_s = self._timing.playable(np.full(2, self._elapsed_s / 4))
        return self._in_turn(np.array([light_hz.argmax(), light_hz.argmin()]), dwell_s)

    def _in_turn(self, mask: Ints, dwell_s: Floats) -> Exposures:
        """Every other cycle runs backwards, which cancels a steady drift."""
        self._cycles += 1
        order = 1 if self._cycles % 2 else -1
        return Exposures(mask[::order], dwell_s[::order])

    def _replay(self) -> Exposures | None:
        """Before a sample is called unknown, its early masks are shown again, in case it was swapped."""
        if self._replayed:
            return None
        self._replayed = self._checking = True
        early = np.cumsum(self._played.dwell_s) - self._played.dwell_s <= 0.7 * self._elapsed_s
        dwell_s = self._played.summed(self._played.dwell_s * early)
        return Exposures(np.flatnonzero(dwell_s), self._timing.playable(dwell_s[dwell_s > 0]))

    def _within_limit(self, trip: Exposures | None) -> Exposures | None:
        left_s = self._max_exposure_s - self._elapsed_s
        if trip is None or trip.dwell_s.sum() <= left_s * (1 + 1e-9):
            return trip
        count = min(len(trip), int(left_s / self._timing.min_dwell_s + 1e-9))
        not_worth_it = left_s < 0.005 * self._max_exposure_s or (count < len(trip) and not self._adaptive)
        if count == 0 or (len(self._played) and not_worth_it):
            return None
        return Exposures(trip.mask[:count], self._timing.shared_out(trip.dwell_s[:count], left_s))
