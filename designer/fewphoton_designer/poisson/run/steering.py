"""The policies that follow a running belief about which chemical it is, and seldom ask the full posterior."""

import numpy as np

from fewphoton_designer.arrays import Bools, Floats
from fewphoton_designer.poisson.inference.judgement import PosteriorJudgement
from fewphoton_designer.poisson.inference.results import Limit
from fewphoton_designer.poisson.run import trips
from fewphoton_designer.poisson.run.checking_trips import checking_trip, first_checking_trip
from fewphoton_designer.poisson.run.policies import CyclingPolicy
from fewphoton_designer.poisson.run.recording import Recording
from fewphoton_designer.poisson.run.tracker import Tracker
from fewphoton_designer.poisson.timing import Exposures

# Set by trial on `tests.benchmarks.photons` and `trust`: asking the posterior sooner costs time, and later photons.
CHECK_FROM = 0.9  # the leader's chance at which checking begins; checking goes on to sort as well
LOOK_FOR_LIGHT_FROM = 0.3  # chance that there is none
OVERDUE_TYPICALS = 3  # of a typical sample's exposure, after which the posterior is asked however unsure the tracker is
LONGEST_LEAD_NATS = 25  # so that a rival which the shortlist dropped can come back
COSTLY_TRIP_SHARE = 0.2  # of a typical sample's exposure; a longer round trip opens with a list of masks


class SequentialPolicy(CyclingPolicy[PosteriorJudgement]):
    """The plan in cycles."""

    def __init__(self, run: Recording[PosteriorJudgement]) -> None:
        super().__init__(run)
        self._tracker = Tracker(run.model, run.design, run.detector, run.criteria.closed_set)
        self._judged_at_s = 0.0
        self._checking = False  # what is left in doubt is beyond the tracker
        self._untracked: list[tuple[Exposures, Floats]] = []  # most runs that are checking never need it again

    def belief(self) -> Floats:
        return self._tracker.chances[: len(self.run.model.chemicals)]

    def next_trip(self, last: Exposures, counts: Floats) -> Exposures | None:
        self._untracked.append((last, counts))
        if not self._checking:
            self._track()
        return super().next_trip(last, counts)

    def _track(self) -> None:
        for trip, counts in self._untracked:
            for exposure in zip(trip.mask, *self.run.detector.corrected(counts, trip.dwell_s), strict=True):
                self._tracker.update(*exposure)
        self._untracked = []

    def _sorting_trip(self) -> Exposures:
        return self._cycle()

    def _checking_trip(self) -> Exposures | None:
        return self._cycle()

    def _playable_masks(self) -> Bools:
        return self.run.design.masks

    def _wanted_trip(self) -> Exposures | None:
        if not self._due():
            return self._sorting_trip()
        self._judged_at_s, self._checking = self.run.elapsed_s, True
        return super()._wanted_trip()

    def _undecided_trip(self) -> Exposures | None:
        found = self.run.judgement().posterior
        seems_dark, rivals = found.no_light[0] > LOOK_FOR_LIGHT_FROM, np.sort(found.probabilities[0])[:-1].sum()
        self._checking = seems_dark or found.stranger[0] + found.blended[0] > rivals
        if not self._checking:
            self._track()
        log_weights = found.log_pure[0, : len(self._tracker.log_weights)]
        self._tracker.log_weights = np.maximum(log_weights, log_weights.max() - LONGEST_LEAD_NATS)
        if seems_dark:
            return self._look_for_light()
        return self._checking_trip() if self._checking else self._sorting_trip()

    def _due(self) -> bool:
        """Whether the full posterior might now end the run or change its course."""
        if self._checking:
            return True
        criteria = self.run.criteria
        first_check = not criteria.closed_set and not self._judged_at_s
        threshold = criteria.confidence * (CHECK_FROM if first_check else 1)
        overdue = self.run.elapsed_s > max(2 * self._judged_at_s, OVERDUE_TYPICALS * self._opening.typical_s)
        return bool(overdue or self._tracker.chances.max() >= threshold)

    @property
    def _opening(self) -> trips.Opening:
        run = self.run
        return trips.opening(run.model, run.design, run.detector, run.timing, run.criteria.confidence)

    def _expected_s(self) -> float:
        design = self.run.design
        if not self.run.criteria.closed_set:
            return super()._expected_s()
        return float(2 * self._opening.typical_s * design.dwell_s.sum() / design.sorting_dwell_s.sum())

    def _look_for_light(self) -> Exposures:
        """The brightest mask against the darkest, which needs no trust in the dark rate."""
        run = self.run
        light_hz = self._playable_masks() @ (run.model.priors @ run.model.mean_hz[:-1])
        dwell_s = run.timing.playable(np.full(2, run.elapsed_s / 4))
        return self._in_turn(Exposures(np.array([light_hz.argmax(), light_hz.argmin()]), dwell_s))


class AdaptivePolicy(SequentialPolicy):
    """The bank's best masks for the belief so far, then those that check the best match."""

    @property
    def least_exposure_s(self) -> float:
        return self.run.timing.min_dwell_s

    def _opening_trip(self) -> Exposures:
        costly_trips = self.run.timing.round_trip_s > COSTLY_TRIP_SHARE * self._opening.typical_s
        return self._opening.trip if costly_trips else self._sorting_trip()

    def _sorting_trip(self) -> Exposures:
        run = self.run
        longest_s = max(run.elapsed_s, self._opening.typical_s / 4, run.timing.round_trip_s)
        return trips.sorting_trip(self._tracker, run.timing, run.criteria.confidence, run.elapsed_s, longest_s)

    def _wanted_trip(self) -> Exposures | None:
        run = self.run
        may_check = run.design.check_masks.size and not (run.criteria.closed_set or self._checking or self._judged_at_s)
        if may_check and self.belief().max() >= CHECK_FROM * run.criteria.confidence:
            # Sorting masks rule out no stranger, so the posterior could only ask for this trip.
            self._checking = True
            return self._in_turn(first_checking_trip(run, *self._tracker.leader()))
        return super()._wanted_trip()

    def _checking_trip(self) -> Exposures | None:
        if not self.run.design.check_masks.size:
            return self._cycle()
        trip = checking_trip(self.run)
        return None if trip is None else self._in_turn(trip)

    def _playable_masks(self) -> Bools:
        return self.run.design.bank

    def _is_stuck(self, limit: Limit) -> bool:
        return limit not in ("", "too_few_masks") if self.run.design.check_masks.size else bool(limit)

    def _fewest_of(self, trip: Exposures) -> int:
        return 1
