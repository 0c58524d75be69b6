"""How a run goes on: the policies that need nothing but the fixed plan and a verdict."""

from abc import ABC, abstractmethod
from typing import Generic

import numpy as np

from fewphoton_designer.arrays import Floats
from fewphoton_designer.poisson.inference.results import Limit
from fewphoton_designer.poisson.optics import is_saturated
from fewphoton_designer.poisson.run import trips
from fewphoton_designer.poisson.run.recording import Judged, Recording
from fewphoton_designer.poisson.timing import Exposures

# Set by trial on the sequential rows of `tests.benchmarks.photons`.
CYCLES_A_PLAN = 6
REPLAYED_SHARE = 0.7  # of the run, from its start
REPLAY_DWELL = 0.5  # of what those masks had
LEAST_LAST_TRIP = 0.005  # of the limit on exposure; a shorter one could change no verdict


class Policy(ABC, Generic[Judged]):
    """Chooses a run's trips. All that it does follows from the recording, so replaying the trips rebuilds it."""

    def __init__(self, run: Recording[Judged]) -> None:
        self.run = run

    @property
    @abstractmethod
    def least_exposure_s(self) -> float:
        """The shortest limit on exposure that it can work within."""

    @abstractmethod
    def first_trip(self) -> Exposures | None:
        """Indices into the design's bank."""

    @abstractmethod
    def next_trip(self, last: Exposures, counts: Floats) -> Exposures | None:
        """After a trip that the recording now holds. None ends the run."""

    def belief(self) -> Floats:
        """(chemicals,), for a live display."""
        return self.run.judgement().belief(0) if len(self.run.played) else self.run.model.priors


class FixedPolicy(Policy[Judged]):
    """The plan, once."""

    @property
    def least_exposure_s(self) -> float:
        return float(self.run.design.dwell_s.sum())

    def first_trip(self) -> Exposures:
        dwell_s = self.run.design.dwell_s
        return trips.there_and_back(np.arange(len(dwell_s)), dwell_s, self.run.timing)

    def next_trip(self, last: Exposures, counts: Floats) -> None:
        return None


class CyclingPolicy(Policy[Judged]):
    """The plan in short cycles, until the judgement is final."""

    def __init__(self, run: Recording[Judged]) -> None:
        super().__init__(run)
        self._cycles, self._replayed = 0, False

    @property
    def least_exposure_s(self) -> float:
        return self.run.timing.min_dwell_s * len(self.run.design.dwell_s)

    def first_trip(self) -> Exposures | None:
        return self._within_limit(self._opening_trip())

    def next_trip(self, last: Exposures, counts: Floats) -> Exposures | None:
        run = self.run
        if is_saturated(run.detector, counts, last.dwell_s) and run.judgement().reason(0) == "saturated":
            return None
        return self._within_limit(self._wanted_trip())

    def _opening_trip(self) -> Exposures:
        return self._cycle()

    def _wanted_trip(self) -> Exposures | None:
        judgement = self.run.judgement()
        if judgement.is_final(0):
            return self._replay() if judgement.is_unexpected(0) else None
        return None if self._is_stuck(judgement.limit(0)) else self._undecided_trip()

    def _is_stuck(self, limit: Limit) -> bool:
        """Whether this policy can do nothing about it."""
        return bool(limit)

    def _undecided_trip(self) -> Exposures | None:
        """When the judgement is not final."""
        return self._cycle()

    def _expected_s(self) -> float:
        """The exposure that the plan should take to reach a verdict."""
        return float(self.run.design.dwell_s.sum())

    def _fewest_of(self, trip: Exposures) -> int:
        """The fewest of its exposures that are worth playing when time runs out."""
        return len(trip)

    def _cycle(self) -> Exposures:
        """The whole plan once, short enough that a drifting laser lights all its masks alike."""
        run, dwell_s, to_go_s = self.run, self.run.design.dwell_s, self._expected_s()
        length_s = max(
            min(to_go_s, dwell_s.sum()) / CYCLES_A_PLAN,
            trips.CYCLE_GROWTH * run.elapsed_s,
            trips.trip_length_s(2 * run.timing.overhead_s(len(dwell_s)), to_go_s),
        )
        dwell_s = run.timing.shared_out(dwell_s, min(length_s, run.left_s))
        return self._in_turn(Exposures(np.arange(len(dwell_s)), dwell_s))

    def _in_turn(self, trip: Exposures) -> Exposures:
        """Every other cycle runs backwards, which cancels a steady drift."""
        self._cycles += 1
        order = 1 if self._cycles % 2 else -1
        return Exposures(trip.mask[::order], trip.dwell_s[::order])

    def _replay(self) -> Exposures | None:
        """Before a sample is called unknown or a mixture, its early masks are shown again, in case it was swapped."""
        if self._replayed:
            return None
        self._replayed, played = True, self.run.played
        early = np.cumsum(played.dwell_s) - played.dwell_s <= REPLAYED_SHARE * self.run.elapsed_s
        dwell_s = played.summed(played.dwell_s * early) * REPLAY_DWELL
        return Exposures(np.flatnonzero(dwell_s), self.run.timing.playable(dwell_s[dwell_s > 0]))

    def _within_limit(self, trip: Exposures | None) -> Exposures | None:
        run = self.run
        if trip is None or trip.dwell_s.sum() <= run.left_s * (1 + 1e-9):
            return trip
        count = min(len(trip), int(run.left_s / run.timing.min_dwell_s + 1e-9))
        not_worth_it = run.left_s < LEAST_LAST_TRIP * run.max_exposure_s or count < self._fewest_of(trip)
        if count == 0 or (len(run.played) and not_worth_it):
            return None
        return Exposures(trip.mask[:count], run.timing.shared_out(trip.dwell_s[:count], run.left_s))
