"""The passes of a map that names its pixels: scouts, then the unsure pixels, and checks of regions."""

import numpy as np

from fewphoton_designer.arrays import Bools
from fewphoton_designer.poisson.design.plan import Design
from fewphoton_designer.poisson.imaging.mapper import Mapper, MapProblem
from fewphoton_designer.poisson.imaging.names import choosing, learning, sorting
from fewphoton_designer.poisson.imaging.names.checking import Checking
from fewphoton_designer.poisson.imaging.names.picture import Picture
from fewphoton_designer.poisson.imaging.passes import Budget, Pass, joined
from fewphoton_designer.poisson.imaging.pixels import Pixels
from fewphoton_designer.poisson.model.prior import Model
from fewphoton_designer.poisson.optics import Detector

# Set by trial on `tests.benchmarks.maps`.
MOST_PASSES = 60
SCOUT_SHARE, FEWEST_SCOUTS, MOST_SCOUTS = 0.005, 16, 200
SCOUT_COUNTS = 300  # from the sample; a dim one is scouted again
SCOUT_PASSES = 3
SCOUT_LINES = 8
SCOUT_BUDGET = 0.1
CHECK_FROM = 0.85  # the share of the pixels that are settled
CHECK_EVERY = 3
LATEST_CHECK = 25  # the pass from which regions are checked anyway
PIXEL_DOUBT, REGION_DOUBT = 0.3, 0.66  # of what the confidence allows
LEAST_UNSURE = 1e-3  # of the pixels; fewer are not worth a pass
LEAST_UNSURE_BY_FRAMES = 5e-3
PASS_SHARE = 0.4  # of a limit's rest, so that later passes can make use of what this one shows
LAST_SHARE = 0.05  # of the exposure so far; a rest that is smaller goes in one pass


class NameMapper(Mapper):
    def __init__(self, problem: MapProblem) -> None:
        super().__init__(problem)
        self.picture = Picture(problem, self.tally)
        self._checking, self._settled = Checking(problem, self.picture), 0.0

    @staticmethod
    def masks_for(model: Model, design: Design, detector: Detector, most: int) -> Bools:
        """Neighbouring grains and specks set two chemicals against each other, which a run's bank is not made for."""
        kept = max(len(design.dwell_s), design.check_masks.max(initial=0) + 1)
        duels = choosing.duel_masks(model, detector, max(most - kept, 0) // 2)
        return np.vstack([design.bank[:kept], duels, design.bank[kept:][::-1]])[:most]

    def update(self) -> None:
        self.picture.update()

    def pixels(self, final: bool) -> Pixels:
        if final:
            self.picture.update()
            if not self.problem.criteria.closed_set:
                self.picture.regions()
        return self.picture.pixels()

    def progress(self) -> float:
        return self._settled**2 * (1 if self.problem.criteria.closed_set else 0.7)

    def next_pass(self, design: Design, passes: int, left: Budget) -> Pass | None:
        if passes >= MOST_PASSES:
            return None
        picture, tally, clock, criteria = self.picture, self.tally, self.problem.clock, self.problem.criteria
        picture.update()
        by_frames = clock.scanner.whole_frames
        if passes < SCOUT_PASSES and not by_frames and (scouts := self._scouts(left)):
            return scouts
        is_checking = not criteria.closed_set and (self._settled > CHECK_FROM or passes >= LATEST_CHECK)
        is_checking &= passes % CHECK_EVERY == 0  # it is the costliest step to compute
        if is_checking:
            picture.regions()  # a stranger that this turns up puts pixels in doubt again
        allowed = (1 - criteria.confidence) * (0.98 if criteria.closed_set else PIXEL_DOUBT)
        doubt, patience_s = 1 - np.max(picture.chances()[1:], axis=0), sorting.PATIENCE_NATS * picture.nat_s
        patience_s = max(patience_s, 2 * sorting.SHARED_MASKS * clock.timing.min_dwell_s)
        unsure = np.flatnonzero((doubt > allowed) & (tally.pixel_s < patience_s) & ~tally.saturated)
        self._settled, wanted = 1 - len(unsure) / self.grid.size, []
        if len(unsure) > (LEAST_UNSURE_BY_FRAMES if by_frames else LEAST_UNSURE) * self.grid.size:
            sorter = sorting.Sorting(picture, tally, clock, unsure, doubt[unsure], allowed)
            if by_frames:
                return sorter.frames(left)
            if sweeps := sorter.sweeps(passes, left):
                return sweeps
            wanted.append(sorter.visits(passes))
        region_doubt = REGION_DOUBT * (1 - criteria.confidence)
        if by_frames:
            return None if criteria.closed_set else self._checking.frames(design, region_doubt, left)
        if is_checking or not (criteria.closed_set or any(wanted)):
            wanted.append(self._checking.visits(design, doubt < 0.1, region_doubt, passes))
        is_last = min(left.exposure_s, left.clock_s) < LAST_SHARE * tally.pixel_s.sum()
        return clock.visits_within(joined(wanted), left, 1 if is_last else PASS_SHARE, doubt.astype(float))

    def _scouts(self, left: Budget) -> Pass | None:
        """A few pixels, measured well enough to tell the brightness and the background before time is spent on all."""
        size, tally = self.grid.size, self.tally
        count = min(int(np.clip(SCOUT_SHARE * size, FEWEST_SCOUTS, MOST_SCOUTS)), size)
        exposure_s = sorting.SCOUT_NATS * self.picture.nat_s
        if len(tally.pixel):
            counts = learning.light_counts(tally, self.picture.palette)
            if not 0 < counts < SCOUT_COUNTS or np.count_nonzero(tally.pixel_s) > count:
                return None
            exposure_s = tally.pixel_s.max() * min(2 * SCOUT_COUNTS / counts, 8)
        wanted = sorting.scouting(self.picture, np.random.default_rng(0).choice(size, count, replace=False), exposure_s)
        budget = Budget(SCOUT_BUDGET * left.exposure_s, SCOUT_BUDGET * left.clock_s)
        clock, visits = self.problem.clock, self.problem.clock.visits_within(wanted, budget, 1, np.zeros(size))
        if visits and not len(tally.pixel) and clock.scanner.min_sweep_dwell_s and self.grid.rows >= 8 * SCOUT_LINES:
            # Where stops take most of the time, a few whole lines show more, and sooner.
            lines = (2 * np.arange(SCOUT_LINES) + 1) * self.grid.rows // (2 * SCOUT_LINES)
            swept = clock.sweeps(lines, wanted.mask[: sorting.SHARED_MASKS], wanted.dwell_s[: sorting.SHARED_MASKS])
            if clock.clock_s(swept) < clock.clock_s(visits) and swept.dwell_s.sum() < budget.exposure_s:
                return swept
        return visits
